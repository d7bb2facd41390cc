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
def test_a_steady_wrong_pace_is_doubted_soon_and_a_problem_after_ten_seconds(pace, chunk):
    check = PaceCheck(256)
    now = send(
        check, steady(pace, 4.5 / min(pace, 1), chunk)[: round(4.5 * 256 / chunk * pace) + 1]
    )
    assert (check.in_doubt, check.problem) == (True, None)
    now = send(check, steady(pace, 6 + 3 / pace * chunk / 256 * 2, chunk), now)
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
        [(seconds, 2560) for seconds in [0.1, 3, 0.2, 8, 0.1, 0.1, 5, 0.1] * 5],
    ],
    ids=["real time", "fast", "a file", "a backlog", "bursts"],
)
def test_other_senders_have_no_problem(arrivals):
    check, now = PaceCheck(256), (0.0, 0)
    for arrival in arrivals:
        now = send(check, [arrival], now)
        assert check.problem is None
