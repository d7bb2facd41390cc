import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baseline_rt import Engine
from baseline_rt.engine.commands import Resume
from baseline_rt.errors import InvalidInputError
from tests.engine.signals import MUSE, Wearer, calibrated, codes, column, noise, of_type


def restored(engine):
    return Engine.restore(engine.snapshot().to_bytes())


@pytest.mark.parametrize("alignment", ["none", "zscore", "whiten", "ema", "riemann"])
@pytest.mark.parametrize(("frozen", "tolerance"), [(True, 1e-3), (False, 0.1)])
def test_a_restored_engine_aligns_as_the_original_does(alignment, frozen, tolerance):
    engine = calibrated(noise(30), alignment=alignment, adaptation_s=100)
    engine.push(1.2 * noise(100, seed=1))
    engine.reconfigure(frozen=frozen)
    twin, signal = restored(engine), 1.2 * noise(20, seed=2)
    assert twin.config() == engine.config()
    expected, found = (column(each.push(signal), "aligned")[-20:] for each in (engine, twin))
    np.testing.assert_allclose(found, expected, atol=tolerance)


@given(n_samples=st.integers(512, 3000))
def test_the_clock_goes_on_and_the_first_seconds_are_unsettled(n_samples):
    engine, signal = Engine(MUSE, 256), noise(20)
    engine.push(signal[:n_samples], 1.8e9)
    twin = restored(engine)
    expected, found = (of_type(each.push(signal[n_samples:]), "frame") for each in (engine, twin))
    for field in "t", "seq", "timestamp":
        assert [getattr(f, field) for f in found] == [getattr(f, field) for f in expected]
    assert all("unsettled" in codes(frame) and not frame.usable for frame in found[:6])
    assert found[-1].usable


@pytest.mark.parametrize("fault", ["gain", "noise", "loose", "flat", "bridge", "headset_off"])
def test_an_alert_stands_through_a_restore_until_its_fault_ends(fault):
    wearer = Wearer()
    wearer.simulator.start(fault)
    wearer.play(40)
    standing = wearer.engine.standing_alerts
    assert standing
    wearer.engine = restored(wearer.engine)
    assert wearer.engine.standing_alerts == standing
    assert wearer.alerts(60) == []
    wearer.simulator.stop(fault)
    wearer.play(45)
    assert wearer.engine.standing_alerts == []
    wearer.simulator.start("flat")
    assert of_type(wearer.play(20), "drift")[0].id > standing[-1].id


def test_a_fault_is_not_learned_as_a_new_passive_baseline():
    wearer = Wearer()
    wearer.engine = Engine(MUSE, 256)
    wearer.play(80)
    passive = wearer.engine.baseline
    wearer.simulator.start("gain")
    wearer.play(40)
    wearer.engine = restored(wearer.engine)
    assert wearer.alerts(120) == []
    assert (wearer.engine.baseline.id, wearer.engine.take_learned()) == (passive.id, [])


def test_a_snapshot_holds_no_sample():
    engine, signal = calibrated(noise(20)), noise(5.1, seed=1)
    engine.push(signal)
    data = engine.snapshot().to_bytes()
    assert not any(value.tobytes() in data for value in signal.ravel())


def test_a_damaged_or_foreign_snapshot_is_refused():
    snapshot = calibrated(noise(20)).snapshot()
    data = snapshot.to_bytes()
    for bad in b"", "text", data[:-1], data[:-1] + b"?":
        with pytest.raises(InvalidInputError, match="snapshot"):
            Engine.restore(bad)
    with pytest.raises(InvalidInputError, match="snapshot's channels, rate and baseline"):
        Engine(MUSE, 256).apply(Resume(snapshot.state))


@given(protocol=st.sampled_from([None, "standard", "eyes_open_closed"]), cut_s=st.integers(0, 55))
def test_learning_goes_on_from_a_snapshot_that_holds_it(protocol, cut_s):
    engine, signal = Engine(MUSE, 256), noise(200)
    if protocol:
        engine.calibrate(protocol=protocol)
    cut_s *= 2 if protocol == "eyes_open_closed" else 1
    engine.push(signal[: 256 * cut_s])
    twin = Engine.restore(engine.snapshot(learning=True).to_bytes())
    assert twin.calibration == engine.calibration
    expected, found = (
        of_type(each.push(signal[256 * cut_s :]), "config") for each in (engine, twin)
    )
    assert found[0].t == pytest.approx(expected[0].t, abs=5)  # its first seconds are unsettled
    assert twin.baseline.kind == engine.baseline.kind
    np.testing.assert_allclose(twin.baseline.mean, engine.baseline.mean, atol=0.3)
