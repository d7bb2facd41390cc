import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from baseline_rt import read_recording
from baseline_rt.errors import InvalidInputError
from baseline_rt.sources.simulator import Simulator
from baseline_rt.sources.simulator.faults import FaultKind

RATE_HZ = 256


def level_db(samples, low_hz, high_hz):
    hz, density = signal.welch(samples.T, RATE_HZ, nperseg=RATE_HZ, average="median")
    return 10 * np.log10(density[:, (hz >= low_hz) & (hz < high_hz)].mean(axis=1))


def with_and_without(fault, seconds=60, **options):
    faulty = Simulator()
    faulty.start(fault, **options)
    return faulty.read(seconds * RATE_HZ), Simulator().read(seconds * RATE_HZ)


@given(st.lists(st.sampled_from(FaultKind), max_size=4), st.lists(st.integers(0, 700), min_size=1))
def test_the_output_does_not_depend_on_how_it_is_read(faults, sizes):
    whole, pieces = Simulator(seed=3), Simulator(seed=3)
    for fault in faults:
        whole.start(fault, seconds=2.1)
        pieces.start(fault, seconds=2.1)
    read = np.concatenate([pieces.read(size) for size in sizes])
    np.testing.assert_array_equal(read, whole.read(sum(sizes)))


@pytest.mark.parametrize("fault", FaultKind)
def test_a_fault_changes_its_seconds_and_no_others(fault):
    faulty, clean = with_and_without(fault, 4)
    assert not np.allclose(faulty, clean)
    timed = Simulator()
    timed.start(fault, seconds=2)
    np.testing.assert_array_equal(timed.read(1024), np.concatenate([faulty[:512], clean[512:]]))
    assert timed.faults == []


def test_levels_are_a_real_muses(real_data):
    files = sorted((real_data / "muse-sittings" / "steady").glob("*.edf"))
    real = [read_recording(file).samples for file in files]
    simulated = Simulator().read(120 * RATE_HZ)
    for band in [(1, 4), (4, 8), (8, 13), (13, 30), (30, 40)]:
        median_db = np.median([level_db(samples, *band) for samples in real], axis=0)
        np.testing.assert_allclose(level_db(simulated, *band), median_db, atol=3)


def test_the_signal_is_stationary_and_partly_shared():
    samples = Simulator(blinks_per_minute=0).read(1200 * RATE_HZ)
    first, last = samples[: 300 * RATE_HZ], samples[-300 * RATE_HZ :]
    np.testing.assert_allclose(level_db(first, 1, 40), level_db(last, 1, 40), atol=0.3)
    assert 0.4 < np.corrcoef(samples.T)[0, 3] < 0.7


def test_sizes_mean_what_they_say():
    faulty, clean = with_and_without("gain", channels=["af7"], size=2)
    np.testing.assert_allclose(
        level_db(faulty, 1, 40) - level_db(clean, 1, 40), [0, 6, 0, 0], atol=0.1
    )
    faulty, clean = with_and_without("noise", size=20)
    np.testing.assert_allclose((faulty - clean).std(axis=0), [20, 0, 0, 0], atol=1)
    faulty, clean = with_and_without("alpha", 300, size=2)
    np.testing.assert_allclose(level_db(faulty, 8, 13) - level_db(clean, 8, 13), 6, atol=1.2)


def test_dead_channels_are_as_an_amplifier_gives_them():
    simulator = Simulator()
    simulator.start("flat", ["TP9"])
    simulator.start("railed", ["AF7"])
    simulator.start("bridge", ["AF8", "TP10"])
    samples = simulator.read(512)
    assert np.ptp(samples[:, 0]) == 0
    assert set(samples[:, 1]) == {999.5}
    assert np.corrcoef(samples[:, 2:].T)[0, 1] > 0.99


def test_faults_are_switched_off_by_kind_and_channel():
    simulator = Simulator()
    for fault, channel in [("pop", "TP9"), ("pop", "AF7"), ("pop", "AF7"), ("flat", "AF7")]:
        simulator.start(fault, [channel])
    simulator.stop("pop", ["TP9"])
    assert [(f.fault, *f.channels) for f in simulator.faults] == [("pop", "AF7"), ("flat", "AF7")]
    simulator.stop()
    assert simulator.faults == []


@pytest.mark.parametrize(("n_channels", "rate_hz"), [(2, 100), (16, 125), (64, 1000)])
def test_every_fault_at_once_stays_within_the_rails_of_any_montage(n_channels, rate_hz):
    simulator = Simulator([f"E{n}" for n in range(n_channels)], rate_hz, rails_uv=(0, 8400))
    for fault in set(FaultKind) - {"dropout"}:
        simulator.start(fault)
    samples = simulator.read(rate_hz)
    assert samples.shape == (rate_hz, n_channels)
    assert ((samples >= 0) & (samples <= 8400)).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["hiccup"], "'blink'"), (["flat", ["Cz"]], "TP9, AF7"), (["bridge", ["TP9"]], "two or more")],
)
def test_a_bad_fault_is_explained(arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Simulator().start(*arguments)


@pytest.mark.parametrize("seed", range(5))
def test_another_wearer_differs_clearly_on_every_channel(seed):
    simulator = Simulator(seed=seed, wearer=seed)
    before_db = level_db(simulator.read(30 * RATE_HZ), 13, 40)
    simulator.start("other_wearer")
    change_db = np.sort(level_db(simulator.read(30 * RATE_HZ), 13, 40) - before_db)
    assert (change_db * [-1, -1, 1, 1] > 3).all()
