from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baseline_rt.profiles import find_profile
from baseline_rt.sources.continuity import Continuity
from tests.sources.bench import Tap

EPOCH = 1.8e9


def run(stamps, rate_hz, chunk_rows=12, counts=None, device=None):
    tap = Tap()
    continuity = Continuity(tap, rate_hz, device and find_profile(device).counter)
    rows = np.arange(len(stamps), dtype=float)[:, None]
    for start in range(0, len(rows), chunk_rows):
        part = slice(start, start + chunk_rows)
        continuity.add(rows[part], EPOCH + stamps[part], None if counts is None else counts[part])
    return tap


def numbers_without(n_rows, first, n_lost):
    return np.delete(np.arange(n_rows + n_lost), np.s_[first : first + n_lost])


@given(st.integers(1, 1024), st.integers(100, 2000), st.integers(12, 3000))
def test_a_loss_is_found_in_its_place_whatever_the_chunks(chunk_rows, first, n_lost):
    numbers = numbers_without(3000, first, n_lost)
    tap = run(numbers / 256, 256, chunk_rows)
    assert tap.gaps == [(first, n_lost)]
    assert np.array_equal(tap.rows[:, 0], np.arange(3000))
    assert tap.stamps[-1] == pytest.approx(EPOCH + numbers[-1] / 256, abs=1e-3)


def test_steady_rows_are_never_held():
    assert [len(chunk) for chunk in run(np.arange(600) / 256, 256).chunks] == [12] * 50


@pytest.mark.parametrize("chunk_rows", [1, 5, 125])
def test_half_second_bursts_are_no_loss(chunk_rows):
    tap = run((np.arange(7500) // 125 + 1) * 0.5, 250, chunk_rows)
    assert (tap.gaps, tap.n_rows, tap.rate_problems) == ([], 7500, [])


def test_jitter_at_the_edges_of_chunks_is_no_loss():
    lateness = np.random.default_rng(0).exponential(0.02, 3000).repeat(10)
    assert run(np.arange(30_000) / 250 + lateness, 250, 10).gaps == []


def test_a_backlog_that_catches_up_is_no_loss():
    stamps = np.arange(3000) / 256
    stamps[1000:1768] = stamps[1767]
    tap = run(stamps, 256)
    assert (tap.gaps, tap.n_rows, tap.rate_problems) == ([], 3000, [])


@pytest.mark.parametrize("true_rate_hz", [245, 255.7, 257])
def test_time_follows_a_headset_whose_rate_is_not_the_nominal(true_rate_hz):
    stamps = np.arange(36_000) / true_rate_hz
    tap = run(stamps, 256)
    assert tap.gaps == []
    assert tap.stamps[-1] == pytest.approx(EPOCH + stamps[-1], abs=0.004)


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_a_clock_that_is_set_loses_no_hour(step_s):
    stamps = np.arange(3000) / 256 + step_s * (np.arange(3000) >= 1200)
    tap = run(stamps, 256)
    assert sum(n_lost for _, n_lost in tap.gaps) < 256
    assert tap.n_rows == 3000
    assert tap.stamps[-1] == pytest.approx(EPOCH + stamps[-1], abs=0.01)


@pytest.mark.parametrize("n_lost", [1, 100, 256, 300, 1000])
def test_a_cytons_counter_tells_the_loss_and_the_clock_its_whole_turns(n_lost):
    numbers = numbers_without(2000, 700, n_lost)
    stamps = (numbers // 5 + 1) * 0.02
    assert run(stamps, 250, 5, numbers % 256, "cyton").gaps == [(700, n_lost)]


def test_a_daisys_half_stale_sample_is_dropped():
    counts = np.arange(500) * 2 % 256
    counts[200] = counts[199]
    tap = run(np.arange(500) / 125, 125, 5, counts, "cyton-daisy")
    assert tap.gaps == [(200, 1)]
    assert 200 not in tap.rows


def test_a_muses_counter_finds_the_dropout_that_its_stamps_smear():
    numbers = numbers_without(2400, 1200, 240)
    stamps = numbers / 256
    stamps[1200:1212] = np.linspace(stamps[1199], stamps[1211], 13)[1:]
    assert run(stamps, 256, 12, numbers // 12, "muse-2").gaps == [(1200, 240)]


def test_a_counter_that_restarts_claims_no_more_than_a_packet():
    counts = np.arange(2400) // 12 % 100
    assert run(np.arange(2400) / 256, 256, 12, counts, "muse-2").gaps == [(1200, 12)]


def test_an_athenas_counter_is_the_low_byte_of_its_package_number():
    numbers = numbers_without(2400, 1200, 14)
    counts = numbers // 14 * 256 + numbers // 2 % 256
    assert run(numbers // 14 * 14 / 256, 256, 14, counts, "muse-s-athena").gaps == [(1200, 14)]


@pytest.mark.parametrize("ticks_a_second", [1, 1000])
def test_a_crowns_stamps_may_be_seconds_or_milliseconds(ticks_a_second):
    tap, stamps = Tap(), EPOCH + numbers_without(2000, 700, 64) / 256
    continuity = Continuity(tap, 256)
    for table in np.split(np.c_[stamps * ticks_a_second, np.zeros((2000, 2))], 125):
        continuity.add_table(table)
    assert (tap.gaps, tap.n_rows, tap.rate_problems) == ([(700, 64)], 2000, [])
    assert tap.stamps[-1] == pytest.approx(stamps[-1], abs=0.002)


def test_a_clock_that_is_still_being_fitted_shows_no_loss():
    numbers, tap = numbers_without(4000, 3000, 52), Tap()
    stamps = EPOCH + numbers / 256 + 0.15 * (numbers > 200) + 0.1 * (numbers > 600)
    continuity = Continuity(tap, 256, settling_s=5)
    for part in np.split(stamps, 80):
        continuity.add(np.zeros((50, 1)), part)
    assert (tap.gaps, tap.n_rows, tap.rate_problems) == ([(3000, 52)], 4000, [])


def stamped(how, true_rate_hz, numbers, chunk_rows=12):
    """The stamps of a sender that states 256 Hz."""
    sent_s = (numbers // chunk_rows + 1) * chunk_rows / true_rate_hz
    late_s = np.random.default_rng(0).uniform(0, 0.02, numbers[-1] + 1)[numbers // chunk_rows]
    return {
        "exactly": numbers / true_rate_hz,
        "counting back": sent_s + late_s - (chunk_rows - 1 - numbers % chunk_rows) / 256,
        "counting back evenly": sent_s - (chunk_rows - 1 - numbers % chunk_rows) / 256,
        "on arrival": sent_s + late_s,
    }[how]


STAMPINGS = ["exactly", "counting back", "counting back evenly", "on arrival"]


@pytest.mark.parametrize("how", STAMPINGS)
@pytest.mark.parametrize("true_rate_hz", [64, 128, 300, 500, 512, 1024])
def test_a_wrong_rate_is_a_problem_before_the_first_window_is_full(how, true_rate_hz):
    tap = run(stamped(how, true_rate_hz, np.arange(8000)), 256)
    ((n_rows, problem),) = tap.rate_problems
    assert n_rows < 512
    assert float(problem.split()[4]) == pytest.approx(true_rate_hz, rel=0.15)


@pytest.mark.parametrize(
    ("how", "true_rate_hz"),
    [*product(STAMPINGS, [128, 512]), ("exactly", 200), ("exactly", 300)],
)
def test_a_rate_that_goes_wrong_later_is_a_problem_within_three_seconds(how, true_rate_hz):
    numbers = np.arange(7680)
    tap = run(np.r_[stamped(how, 256, numbers), 30 + stamped(how, true_rate_hz, numbers)], 256)
    ((n_rows, _),) = tap.rate_problems
    assert 0 < n_rows - 7680 < 3 * 256


def test_a_backlog_that_is_made_up_at_a_steady_pace_is_no_wrong_rate():
    steps = np.r_[np.ones(7680), 768, np.full(1536, 0.5), np.ones(5000)] / 256
    assert run(steps.cumsum(), 256).rate_problems == []


def test_chunks_sent_twice_are_a_problem_until_that_stops():
    chunks = np.arange(12_000).reshape(-1, 12)
    numbers = np.r_[chunks[:200].repeat(2, axis=0), chunks[200:600], chunks[600:].repeat(2, axis=0)]
    rows, problems = zip(*run(numbers.ravel() / 256, 256).rate_problems, strict=True)
    assert [problem and "each sample once" in problem for problem in problems] == [True, None, True]
    assert rows[0] < 512
    assert rows[2] < 9600 + 3 * 256


@pytest.mark.parametrize("how", STAMPINGS)
@pytest.mark.parametrize("share", [0.02, 0.1, 0.2])
def test_lost_packets_are_no_wrong_rate(how, share):
    numbers = np.flatnonzero((np.random.default_rng(1).random(2000) > share).repeat(12))
    assert run(stamped(how, 256, numbers), 256).rate_problems == []


def test_with_a_counter_no_loss_is_a_wrong_rate_and_no_wrong_rate_a_loss():
    numbers = np.flatnonzero((np.arange(600) % 2 == 0).repeat(12))
    assert run(numbers / 256, 256, 12, numbers // 12, "muse-2").rate_problems == []
    numbers = np.arange(5000)
    assert "about 125" in run(numbers / 125, 250, 5, numbers % 256, "cyton").rate_problems[0][1]


def test_a_ganglions_lone_zero_is_no_loss():
    counts = np.tile([0, *np.arange(101, 201).repeat(2)], 10)
    assert run(np.arange(len(counts)) / 200, 200, 4, counts, "ganglion").gaps == []


@pytest.mark.parametrize("chunk_rows", [1, 12, 50])
def test_a_real_bluemuse_that_falls_a_second_behind_loses_nothing(real_data, chunk_rows):
    file = real_data / "recordings" / "bluemuse" / "recordmuse_debug_EEG.csv"
    stamps = np.loadtxt(file, delimiter=",", skiprows=1, usecols=1)
    tap = run(stamps - stamps[0], 256, chunk_rows)
    assert (tap.gaps, tap.n_rows, tap.rate_problems) == ([], len(stamps), [])


def test_a_sender_that_drops_half_its_samples_has_gaps_and_little_delay():
    tap = run(np.arange(6000) // 10 * 10 / 137 + np.arange(6000) % 10 / 250, 250, 10)
    assert sum(n_lost for _, n_lost in tap.gaps) > 0.7 * 6000 * (250 / 137 - 1)
    assert tap.n_rows > 6000 - 250


@given(
    st.lists(st.sampled_from([0, 0.004, 0.05, -0.6, 0.7, 5, -1e6, 1e6]), min_size=1, max_size=300),
    st.integers(1, 40),
)
def test_whatever_the_stamps_rows_come_once_and_in_order(steps, chunk_rows):
    stamps = np.cumsum([*steps, *[1 / 256] * 1000])
    tap = run(stamps, 256, chunk_rows)
    assert np.array_equal(tap.rows[:, 0], np.arange(len(stamps)))
    assert all(0 < n_lost < 3600 * 256 for _, n_lost in tap.gaps)
