"""Reliability, alerts and re-anchoring, on the simulator."""

import numpy as np
import pytest

from baseline_rt import Engine
from baseline_rt.sources.simulator import Simulator
from tests.engine.signals import MUSE, Wearer, calibrated, codes, column, names, noise, of_type

FAULTS = [
    ("gain", ["AF7"], "electrode_level"),
    ("noise", ["TP10"], "electrode_noise"),
    ("bridge", ["AF7", "AF8"], "bridged"),
    ("mains", ["TP9"], "mains"),
    ("flat", ["AF8"], "no_contact"),
    ("railed", ["AF8"], "no_contact"),
    ("headset_off", None, "headset_off"),
    ("other_wearer", None, "refit"),
]


def offset(messages):
    """How far each channel's reliable aligned features are from centred."""
    reliable = (column(messages, "reliability") > 0.5) & (column(messages, "repaired") == 0)
    return np.abs(column(messages, "aligned")[reliable].mean(axis=0)).reshape(4, -1).mean(axis=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("fault", "channels", "cause"), FAULTS)
def test_a_fault_is_raised_once_and_cleared_once(fault, channels, cause, seed):
    wearer = Wearer(seed)
    assert wearer.alerts(30) == []
    wearer.simulator.start(fault, channels=channels)
    assert wearer.alerts(30) == [("raised", cause, channels or MUSE)]
    assert wearer.alerts(120) == []
    assert [alert.cause for alert in wearer.engine.standing_alerts] == [cause]
    wearer.simulator.stop()
    assert wearer.alerts(30) == [("cleared", cause, channels or MUSE)]
    after = wearer.play(90)
    assert of_type(after, "drift") == []
    assert offset(after).max() < 0.6


@pytest.mark.parametrize(("fault", "channels", "cause"), [*FAULTS[:6], FAULTS[7]])
def test_a_standing_alert_hides_no_second_fault(fault, channels, cause):
    wearer = Wearer()
    wearer.simulator.start(fault, channels=channels)
    wearer.play(90)
    other = next(name for name in MUSE if name not in (channels or []))
    samples = wearer.simulator.read(30 * 256)
    samples[:, MUSE.index(other)] *= 0.4
    wearer.engine.push(samples)
    standing = [(alert.cause, alert.channels) for alert in wearer.engine.standing_alerts]
    assert standing == [(cause, channels or MUSE), ("electrode_level", [other])]


def test_noise_on_a_channel_whose_level_was_made_up_for_is_reported():
    wearer = Wearer()
    wearer.simulator.start("gain", channels=["AF7"], size=2)
    wearer.play(60)
    wearer.simulator.start("noise", channels=["AF7"])
    assert wearer.alerts(30)[-1] == ("raised", "electrode_noise", ["AF7"])


def test_electrodes_that_were_bridged_all_along_are_reported():
    engine = Engine(MUSE, 256)
    engine.calibrate(60)
    [alert] = of_type(engine.push(noise(90)[:, [0, 1, 1, 3]]), "drift")
    assert (alert.cause, alert.channels) == ("bridged", ["AF7", "AF8"])


def test_a_slow_ramp_is_one_alert():
    samples = noise(600, seed=1)
    samples[:, 0] *= np.geomspace(1, 2.2, len(samples))
    [alert] = of_type(calibrated(noise(60)).push(samples), "drift")
    assert (alert.cause, alert.channels) == ("electrode_level", ["TP9"])


def test_sensitivity_trades_small_faults_for_false_alerts():
    samples = noise(60, seed=1) * [1.25, 1, 1, 1]
    counts = [
        len(of_type(calibrated(noise(60), drift_sensitivity=its).push(samples), "drift"))
        for its in (1, 4)
    ]
    assert counts == [0, 1]


@pytest.mark.parametrize("n_channels", [1, 2, 16])
def test_other_montages_catch_a_gain(n_channels):
    engine = calibrated(noise(60, n_channels), names(n_channels))
    samples = noise(30, n_channels, seed=1)
    samples[:, -1] *= 2
    [alert] = of_type(engine.push(samples), "drift")
    assert (alert.cause, alert.channels) == ("electrode_level", names(n_channels)[-1:])
    assert alert.size_db == pytest.approx(6, abs=1.5)


@pytest.mark.parametrize("settings", [{}, {"reference": "average"}])
def test_a_gain_leaves_aligned_and_stays_in_zscores(settings):
    wearer = Wearer(**settings)
    wearer.simulator.start("gain", channels=["AF7"], size=2)
    [alert] = of_type(wearer.play(30), "drift")
    later = wearer.play(60)
    assert alert.compensated
    assert offset(later).max() < 0.6
    assert np.median(column(later, "zscores")[:, 5:10]) > 2


def test_frozen_alignment_makes_up_for_nothing_until_it_thaws():
    wearer, fixed = Wearer(frozen=True), Wearer(alignment="whiten")
    for its in (wearer, fixed):
        its.simulator.start("gain", channels=["AF7"], size=2)
    messages = wearer.play(60)
    assert (column(messages, "aligned") == column(fixed.play(60), "aligned")).all()
    assert not of_type(messages, "drift")[0].compensated
    wearer.engine.reconfigure(frozen=False)
    assert wearer.engine.standing_alerts[0].compensated
    assert offset(wearer.play(30)).max() < 0.7
    wearer.engine.reconfigure(frozen=True)
    assert wearer.engine.standing_alerts[0].compensated
    assert offset(wearer.play(30)).max() < 0.7
    assert not fixed.engine.standing_alerts[0].compensated
    for alignment in ("whiten", "zscore", "none", "riemann"):
        wearer.engine.reconfigure(alignment=alignment)
        assert not wearer.engine.standing_alerts[0].compensated


@pytest.mark.parametrize(("fault", "channels"), [("noise", ["TP10"]), ("bridge", ["AF7", "AF8"])])
def test_lasting_damage_never_becomes_normal(fault, channels):
    wearer = Wearer()
    wearer.simulator.start(fault, channels=channels)
    wearer.play(600)
    late = wearer.play(30)
    assert column(late, "quality")[:, [MUSE.index(name) for name in channels]].max() <= 0.2
    assert all(frame.bad_channels == channels for frame in of_type(late, "frame"))


def test_a_lasting_rise_in_alpha_is_no_damage():
    wearer, twin = Wearer(), Wearer()
    wearer.simulator.start("alpha")
    risen, plain = wearer.play(1200), twin.play(1200)
    assert of_type(risen, "drift") == []
    assert (column(risen, "reliability") - column(plain, "reliability")).mean() > -0.01
    for field in ("zscores", "relative"):
        assert (column(risen, field) - column(plain, field))[-400:, 2::5].mean() > 2


def test_a_baseline_from_another_day_is_recentred_within_a_minute():
    simulator = Simulator(seed=5, wearer=3)
    engine = Engine(MUSE, 256, baseline=Wearer().engine.baseline)
    assert [a.cause for a in of_type(engine.push(simulator.read(60 * 256)), "drift")] == ["refit"]
    assert offset(engine.push(simulator.read(60 * 256))).max() < 0.5


def test_a_new_calibration_clears_the_alerts():
    wearer = Wearer()
    wearer.simulator.start("gain", channels=["AF7"], size=2)
    wearer.play(30)
    wearer.engine.calibrate(20)
    assert wearer.alerts(90) == [("cleared", "electrode_level", ["AF7"])]


@pytest.mark.parametrize("kind", ["muscle", "motion", "pop", "flat", "railed", "mains"])
def test_each_artifact_is_named_before_any_calibration(kind):
    simulator, engine = Simulator(blinks_per_minute=0), Engine(MUSE, 256)
    engine.push(simulator.read(20 * 256))
    simulator.start(kind, channels=None if kind == "motion" else ["AF8"])
    frames = engine.push(simulator.read(6 * 256))[8:]
    assert np.mean(["AF8" in codes(frame).get(kind, []) for frame in frames]) >= 0.5
    if kind != "mains":
        assert np.median(column(frames, "quality")[:, 2]) < 0.2


def test_an_unrepaired_blink_spoils_delta_spares_gamma_and_leaves_the_stream_usable():
    frames = of_type(Wearer(repair=False).play(180), "frame")
    blinks = [frame for frame in frames if "blink" in codes(frame) and frame.reliability < 0.1]
    delta, *_, gamma = np.median(column(blinks, "feature_reliability")[:, :5], axis=0)
    assert len(blinks) > 100
    assert delta < 0.1
    assert gamma > 0.8
    assert all(frame.usable for frame in frames)


def test_lasting_muscle_turns_usable_off_and_on_once():
    wearer = Wearer()
    wearer.simulator.start("muscle", seconds=8)
    usable = column(wearer.play(30), "usable")
    assert np.diff(usable)[np.diff(usable) != 0].tolist() == [-1, 1]
