import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baseline_rt.recordings.gaps import counted_gaps, find_gaps

RATE_HZ = 250
seeds = st.integers(0, 2**32 - 1)


def arrivals(numbers, seed, burst=12, jitter_s=0.03, drift=0.0):
    """Each burst is stamped when its last sample arrives, somewhat late."""
    bursts = numbers // burst
    late_s = np.random.default_rng(seed).exponential(jitter_s, bursts.max() + 1)
    return (bursts + 1) * burst / RATE_HZ * (1 + drift) + late_s[bursts]


def without(n_rows, *losses):
    return np.delete(np.arange(n_rows), [i for start, n in losses for i in range(start, start + n)])


@given(seeds, st.sampled_from([1, 12, 64, 120]), st.floats(0, 0.05), st.floats(-0.01, 0.01))
def test_bursts_jitter_and_drift_are_no_gap(seed, burst, jitter_s, drift):
    stamps = arrivals(np.arange(30_000 + seed % 200), seed, burst, jitter_s, drift)
    assert find_gaps(RATE_HZ, stamps, None, None) == []


@pytest.mark.parametrize("stall_s", [0.5, 3, 20, 60])
def test_a_backlog_that_arrives_late_is_no_gap(stall_s):
    stamps = arrivals(np.arange(30_000), 0)
    stamps[5000:] = np.maximum(stamps[5000:], stamps[5000] + stall_s)
    assert find_gaps(RATE_HZ, stamps, None, None) == []
    assert find_gaps(RATE_HZ, stamps[:5060], None, None) == []


@pytest.mark.parametrize("precision_s", [0.001, 0.1, 1, 60])
def test_rounded_stamps_are_no_gap(precision_s):
    stamps = np.arange(50_000) / RATE_HZ // precision_s * precision_s
    assert find_gaps(RATE_HZ, stamps, None, None) == []


def test_a_wild_stamp_or_a_clock_set_back_is_no_gap():
    stamps = np.arange(10_000) / RATE_HZ
    stamps[[100, 3000, 4000]] = 1e6, -1e6, np.nan
    stamps[7000:] -= 3600
    assert find_gaps(RATE_HZ, stamps, None, None) == []


@given(st.integers(1, 2000), st.integers(12, 5000), st.integers(1, 500), st.integers(12, 500))
def test_even_stamps_give_each_loss_exactly(start, n_lost, between, n_more):
    numbers = without(10_000, (start, n_lost), (start + n_lost + between, n_more))
    gaps = find_gaps(RATE_HZ, numbers / RATE_HZ, None, None)
    assert gaps == [(start, n_lost), (start + between, n_more)]


@given(seeds, st.integers(20, 400))
def test_a_dropout_is_found_through_jitter(seed, n_packets):
    numbers = without(20_000, (6000, 12 * n_packets))
    ((row, n_lost),) = find_gaps(RATE_HZ, arrivals(numbers, seed), None, None)
    assert row == 6000
    assert n_lost == pytest.approx(12 * n_packets, abs=12)


@given(seeds, st.one_of(st.integers(1, 255), st.integers(400, 5000), st.just(512)))
def test_counter_and_clock_together_count_past_the_counters_cycle(seed, n_lost):
    numbers = without(12_000, (3000, n_lost))
    stamps = arrivals(numbers, seed, burst=30, jitter_s=0.01)
    assert find_gaps(RATE_HZ, stamps, numbers % 256.0, 256) == [(3000, n_lost)]


def test_a_dropout_that_a_driver_spreads_over_a_packet_is_one_gap():
    numbers = without(6000, (2400, 600))
    stamps = numbers / RATE_HZ
    stamps[2399:2412] = np.linspace(stamps[2399], stamps[2411], 13)
    assert find_gaps(RATE_HZ, stamps, numbers // 12.0, 2**16) == [(2400, 600)]


def test_a_counter_that_restarts_after_a_reconnect_leaves_the_count_to_the_clock():
    numbers = without(6000, (2400, 600))
    counter = np.r_[np.arange(2400), np.arange(3000)] // 12.0
    assert find_gaps(RATE_HZ, numbers / RATE_HZ, counter, 2**16) == [(2400, 600)]


def test_a_short_counter_that_restarts_does_so_too():
    numbers = np.r_[np.arange(1000), np.arange(1020, 4000)]
    counter = np.r_[np.arange(1000) + 150, np.arange(2980)] % 256.0
    assert find_gaps(RATE_HZ, numbers / RATE_HZ, counter, 256) == [(1000, 20)]


@pytest.mark.parametrize(
    ("counter", "cycle"),
    [
        ([0, 2, 4, 4, 8, 10, 12], 256),  # a Daisy that lost half a sample
        ([0, *np.repeat(range(101, 201), 2)] * 3, 100),  # a Ganglion's firmware 2
        (np.repeat([*range(100), *range(100, 200)], 2), 100),
        ([np.nan, 1, 2, 3, np.nan, 5, 6, 7, 8], 256),
        (list(range(150)) * 5, 256),
        (list(range(129)) * 3, None),  # TestBench
        (np.random.default_rng(0).integers(0, 256, 500), 256),  # not a counter at all
    ],
)
def test_counters_quirks_are_no_gap(counter, cycle):
    assert counted_gaps(np.array(counter, float), cycle) == []
