import numpy as np
import pytest

from baseline_rt.sources.rate import PaceCheck


def send(check, arrivals, start=(0.0, 0)):
    """Each arrival is the seconds since the last, and a number of samples."""
    now, n_samples = start
    for seconds, n_rows in arrivals:
        now, n_samples = now + seconds, n_samples + n_rows
        if now >= check.due_at or n_samples >= check.due_samples:
            check.end_span(now, n_samples)
    return now, n_samples


def steady(pace, seconds, chunk):
    step_s = chunk / (256 * pace)
    jitter = np.random.default_rng(0).uniform(0, 0.03, round(seconds / step_s) + 1)
    return [(step_s + late, chunk) for late in np.diff(jitter)]


@pytest.mark.parametrize("chunk", [12, 64, 128])
@pytest.mark.parametrize("pace", [0.25, 0.5, 220 / 256, 1.2, 500 / 256, 4])
@pytest.mark.parametrize("right_for_s", [0, 21])
def test_a_steady_wrong_pace_is_a_problem_within_three_spans(pace, chunk, right_for_s):
    check = PaceCheck(256)
    now = send(check, steady(1, right_for_s, chunk))
    span_s = 2 + chunk / (256 * pace)
    now = send(check, steady(pace, (3 if right_for_s else 2.5) * span_s, chunk), now)
    assert float(check.problem.split()[0]) == pytest.approx(256 * pace, rel=0.03)
    send(check, steady(1, 7, chunk), now)
    assert (check.in_doubt, check.problem) == (False, None)


@pytest.mark.parametrize(
    "arrivals",
    [
        steady(1.02, 60, 12),
        steady(5, 60, 64),
        steady(1000, 1, 64),
        [*steady(1, 10, 12), (3, 0), *steady(3, 1.5, 12), *steady(1, 20, 12)],
        [*steady(1, 10, 12), (7, 0), *steady(2, 7, 12), *steady(1, 20, 12)],
        [(seconds, 2560) for seconds in [0.1, 3, 0.2, 8, 0.1, 0.1, 5, 0.1] * 5],
    ],
    ids=["real time", "fast", "a file", "a backlog", "a slow backlog", "bursts"],
)
def test_other_senders_have_no_problem(arrivals):
    check, now = PaceCheck(256), (0.0, 0)
    for arrival in arrivals:
        now = send(check, [arrival], now)
        assert check.problem is None


def test_a_pace_that_wavers_is_doubted_soon_and_a_problem_after_ten_seconds():
    check, wavering = PaceCheck(256), [*steady(0.6, 2, 12), *steady(0.7, 2, 12)]
    now = send(check, wavering * 2)
    assert (check.in_doubt, check.problem) == (True, None)
    send(check, wavering, now)
    assert check.problem


@pytest.mark.parametrize(("burst_s", "pause_s"), [(3, 12), (5, 10), (10, 30)])
def test_one_burst_and_a_long_pause_are_no_wrong_rate(burst_s, pause_s):
    check = PaceCheck(256)
    check.end_span(0.0, 0)
    check.end_span(pause_s, burst_s * 256)
    assert check.problem is None
