"""What is known to be no EEG without a baseline, and carrying on without a bad electrode."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from baseline_rt import Baseline, Engine, read_recording
from baseline_rt.errors import SettingsError
from baseline_rt.settings import ALIGNMENTS
from baseline_rt.sources.simulator import Simulator
from tests.engine.signals import MUSE, Wearer, calibrated, codes, column, names, noise, of_type


def white(seconds, n_channels=4, rate_hz=256):
    return np.random.default_rng(0).normal(size=(seconds * rate_hz, n_channels))


def assert_never_usable_or_learned(samples, channels, rate_hz):
    passive, calibrating = Engine(channels, rate_hz), Engine(channels, rate_hz)
    calibrating.calibrate(20)
    for engine in (passive, calibrating):
        assert not column(engine.push(samples), "usable").any()
        assert (engine.baseline, engine.take_learned()) == (None, [])
    return calibrating


@pytest.mark.parametrize("rms_uv", [0.5, 3, 20, 300])
@pytest.mark.parametrize(("n_channels", "rate_hz"), [(1, 100), (2, 128), (4, 256), (8, 1000)])
def test_white_noise_is_no_eeg(rms_uv, n_channels, rate_hz):
    samples = rms_uv * white(100, n_channels, rate_hz)
    engine = assert_never_usable_or_learned(samples, names(n_channels), rate_hz)
    assert (engine.calibration.state, engine.calibration.channels) == ("failed", names(n_channels))
    assert [alert.cause for alert in engine.standing_alerts] == ["headset_off"]


def test_white_noise_behind_a_low_pass_or_under_hum_is_not_learned():
    hum = 100 * np.sin(2 * np.pi * 50 * np.arange(100 * 256) / 256)[:, None]
    for samples in signal.lfilter(*signal.butter(4, 70, fs=256), white(100), axis=0), white(100):
        engine = Engine(MUSE, 256)
        assert not column(engine.push(5 * samples + hum), "usable")[40:].any()
        assert engine.baseline is None


@pytest.mark.parametrize(
    "name", ["desk_amplifier_noise.zip", "desk_identical_channels.zip", "cyton_resistor_bench.csv"]
)
def test_real_bench_recordings_are_no_eeg(real_data, name):
    recording = read_recording(real_data / "field-cases" / name)
    samples = np.vstack([recording.samples, recording.samples[::-1]] * 3)
    assert_never_usable_or_learned(samples, recording.channels, recording.rate_hz)


def test_swings_of_millivolts_are_unusable_and_no_blinks(real_data):
    recording = read_recording(real_data / "field-cases" / "cyton_millivolt_swings.csv")
    frames = of_type(Engine(recording.channels, 250).push(recording.samples), "frame")
    swings_uv = [
        np.ptp(recording.samples[round(f.t * 250) - 496 : round(f.t * 250)]) for f in frames
    ]
    wild = [frame for frame, its_uv in zip(frames, swings_uv, strict=True) if its_uv > 5000]
    assert len(wild) > 50
    assert not any(f.usable or f.reliability > 0.2 or "blink" in codes(f) for f in wild)


@pytest.mark.parametrize(("scale", "unit"), [(1e-6, "(V)"), (1e-3, "(mV)"), (1e3, "(nV)"), (0, "")])
def test_other_units_get_advice_within_ten_seconds(scale, unit):
    engine = Engine(MUSE, 256)
    engine.calibrate(20)
    samples = scale * Simulator().read(55 * 256)
    alert, *others = of_type(engine.push(samples), "drift")
    assert (alert.t <= 10, others) == (True, [])
    for advice in (alert.advice, engine.calibration.reason):
        assert unit in advice
        assert ("look like" in advice) == bool(unit)


@pytest.mark.parametrize("calibrates", [False, True])
def test_an_electrode_that_is_loose_from_the_start_stays_bad(calibrates):
    simulator, engine = Simulator(), Engine(MUSE, 256)
    simulator.start("loose", channels=["AF7"])
    if calibrates:
        engine.calibrate(60)
    messages = engine.push(simulator.read(300 * 256))
    [alert] = of_type(messages, "drift")
    assert (alert.t < 30, alert.channels, "reseat" in alert.advice) == (True, ["AF7"], True)
    assert column(messages, "quality")[:, 1].max() <= 0.2
    assert column(messages, "usable")[120:].mean() > 0.95
    assert Baseline.from_bytes(engine.baseline.to_bytes()).unlearned == ["AF7"]
    assert not calibrates or (engine.calibration.t, engine.calibration.channels) == (60, ["AF7"])

    # Only a passive baseline learns it unasked, and leaves the other channels' values alone.
    old = engine.baseline
    simulator.stop()
    later = engine.push(simulator.read(120 * 256))
    assert [alert.state for alert in of_type(later, "drift")] == ["cleared"]
    assert of_type(later, "frame")[-1].bad_channels == (["AF7"] if calibrates else [])
    assert (engine.baseline.mean[:5] == old.mean[:5]).all()
    assert np.abs(np.median(column(later, "zscores")[-80:], axis=0)).max() < 1.5


@pytest.mark.parametrize("onset_s", [-30, 10, 40])
def test_a_loose_electrode_never_displaces_good_values(onset_s):
    wearer = Wearer()
    old = wearer.engine.baseline
    for at_s, action in sorted([(onset_s, "loosen"), (0, "calibrate")]):
        wearer.play(90 + at_s - wearer.engine.t)
        wearer.simulator.start("loose") if action == "loosen" else wearer.engine.calibrate(60)
    wearer.play(100)
    assert (wearer.engine.calibration.state, wearer.engine.calibration.channels) == (
        "done",
        ["TP9"],
    )
    assert (wearer.engine.baseline.mean[:5] == old.mean[:5]).all()
    wearer.simulator.stop()
    assert wearer.alerts(30) == [("cleared", "electrode_noise", ["TP9"])]
    assert of_type(wearer.play(1), "frame")[-1].bad_channels == []


def test_an_electrode_that_comes_and_goes_has_one_alert():
    wearer, alerts = Wearer(), []
    for well_s in (6, 12, 15, 20, 25, 30):
        wearer.simulator.start("loose", seconds=30)
        alerts += wearer.alerts(30 + well_s)
    assert alerts == [("raised", "electrode_noise", ["TP9"])]
    assert wearer.alerts(60) == [("cleared", "electrode_noise", ["TP9"])]


def test_a_calibration_waits_for_a_headset_that_is_settling():
    samples = noise(95)
    samples[:, 0] *= np.interp(np.arange(len(samples)) / 256, [30, 45], [2.8, 1])
    engine = Engine(MUSE, 256)
    engine.calibrate(60)
    reports = of_type(engine.push(samples), "calibration")
    assert "settling" in reports[-2].reason
    assert (reports[-1].state, reports[-1].channels, reports[-1].t > 65) == ("done", [], True)
    assert np.abs(engine.baseline.mean - calibrated(noise(60)).baseline.mean).max() < 1


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_no_electrode_is_blamed_for_lost_packets(share):
    packets = Simulator().read(300 * 240).reshape(-1, 12, 4)
    is_lost = np.random.default_rng(0).random((len(packets), 1, 4)) < share
    engine = Wearer().engine
    messages = engine.push(np.where(is_lost, np.nan, packets).reshape(-1, 4))
    assert of_type(messages, "drift") == []


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_what_an_excluded_channel_carries_reaches_no_vector(alignment):
    quiet, wild = noise(40, seed=1), noise(40, seed=1)
    wild[:, 1] = 300 * white(40)[:, 0]
    first, second = (calibrated(noise(30), alignment=alignment) for _ in range(2))
    frames = [
        [*its.reconfigure(exclude=["af7"]), *its.push(x)]
        for its, x in ((first, quiet), (second, wild))
    ]
    for field in ("aligned", "zscores", "relative", "distance", "reliability", "usable"):
        np.testing.assert_allclose(*(column(its, field) for its in frames), atol=1e-9)
    last, config = of_type(frames[1], "frame")[-1], second.config()
    assert (last.bad_channels, last.usable, last.quality[1]) == (["AF7"], True, 0)
    assert last.zscores[5:10] == last.relative[5:10] == last.feature_reliability[5:10] == [0] * 5
    own = [v for name, v in zip(config.aligned_names, last.aligned, strict=True) if "AF7" in name]
    assert own == pytest.approx(
        second.baseline.mean[5:10] if alignment == "none" else [0] * len(own), abs=1e-9
    )
    assert of_type(frames[1], "drift") == []
    first.reconfigure(exclude=[])
    assert of_type(first.push(noise(5)), "frame")[-1].bad_channels == []


@pytest.mark.parametrize(
    ("keywords", "is_usable"),
    [
        ({"exclude": ["TP9", "AF7"]}, True),
        ({"exclude": ["TP9", "AF7", "AF8"]}, False),
        ({"exclude": ["TP9"], "reference": ["TP10"]}, True),
        ({"exclude": ["TP9"], "reference": ["TP9"]}, False),
        ({"exclude": ["TP9"], "reference": "average"}, False),
    ],
)
def test_a_stream_needs_half_its_channels_and_its_reference(keywords, is_usable):
    engine = Engine(MUSE, 256, **keywords)
    engine.calibrate(20)
    last = of_type(engine.push(noise(55)), "frame")[-1]
    assert (last.usable, last.reliability > 0.2) == (is_usable, is_usable)
    assert engine.calibration.state == ("done" if is_usable else "failed")
    assert set(engine.calibration.channels) >= set(keywords["exclude"])


@pytest.mark.parametrize(("exclude", "words"), [(["Cz"], "names Cz"), (MUSE, "every channel")])
def test_a_bad_exclude_is_refused_and_changes_nothing(exclude, words):
    engine = Engine(MUSE, 256)
    for attempt in (engine.reconfigure, lambda **changes: Engine(MUSE, 256, **changes)):
        with pytest.raises(SettingsError, match=words):
            attempt(exclude=exclude)
    assert engine.settings.exclude == ()


def test_feedback_on_a_bad_electrode_alone_is_held():
    wearer = Wearer(feedback={"channels": ["TP9"]})
    wearer.simulator.start("loose")
    wearer.play(120)
    assert all(message.held for message in of_type(wearer.play(10), "feedback"))


def test_a_headset_with_one_railed_electrode_is_usable(real_data):
    recording = read_recording(real_data / "long-sittings" / "athena-one-railed" / "p06f.edf")
    engine = Engine(recording.channels, recording.rate_hz)
    messages = list(engine.run(recording))
    assert [alert.channels for alert in of_type(messages, "drift")] == [["TP10"]]
    assert column(messages, "usable").mean() > 0.9
    assert engine.baseline.unlearned == ["TP10"]


def test_a_loose_electrode_in_a_baseline_of_format_1_counts_as_unlearned():
    path = Path(__file__).parents[1] / "fixtures" / "format1" / "baseline.json"
    baseline = Baseline.load(path)
    assert baseline.unlearned == []

    louder = baseline.signature._replace(
        quiet_db=baseline.signature.quiet_db + 30 * np.eye(4)[:, :1]
    )
    saved = json.loads(replace(baseline, signature=louder).to_bytes()) | {"format": 1}
    del saved["unlearned"]
    assert Baseline.from_bytes(json.dumps(saved).encode()).unlearned == baseline.channels[:1]


@settings(max_examples=8)
@given(
    fault=st.sampled_from(["loose", "gain", "alpha", "bridge", "other_wearer"]),
    cuts=st.lists(st.integers(0, 70 * 256), max_size=12),
)
def test_alerts_and_shifts_do_not_depend_on_chunking(fault, cuts):
    whole, cut = Wearer(), Wearer()
    whole.simulator.start(fault, seconds=35)
    samples = whole.simulator.read(70 * 256)
    expected = whole.engine.push(samples)
    assert of_type(expected, "drift") + of_type(expected, "shift")
    assert [
        m for chunk in np.split(samples, sorted(cuts)) for m in cut.engine.push(chunk)
    ] == expected
