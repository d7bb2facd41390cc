"""Calibrations, passive baselines and baseline files."""

import json

import numpy as np
import pytest

from baseline_rt import Baseline, Engine, read_recording
from baseline_rt.errors import BaselineFormatError, BaselineMismatchError, ConflictError
from tests.engine.signals import MUSE, Wearer, calibrated, column, noise, of_type


@pytest.mark.parametrize("rate_hz", [125, 250, 256])
def test_a_calibration_reports_progress_and_ends_on_time(rate_hz):
    engine = Engine(MUSE, rate_hz)
    messages = engine.calibrate(protocol="quick") + engine.push(noise(30, rate_hz=rate_hz))
    *running, done = of_type(messages, "calibration")
    progress = [message.progress for message in running]
    assert progress == sorted(progress)
    assert 29 <= len(running) <= 32
    assert all(message.state == "running" and message.prompt for message in running)
    assert (done.state, done.baseline_ids) == ("done", [engine.baseline.id])
    assert (messages[-1].type, messages[-1].baseline_id) == ("config", engine.baseline.id)
    assert engine.take_learned() == [engine.baseline]


@pytest.mark.parametrize("condition", ["eyes_open", "eyes_closed"])
def test_the_prompt_asks_for_closed_eyes_only_in_that_condition(condition):
    [running] = Engine(MUSE, 256, condition=condition).calibrate()
    assert ("eyes closed" in running.prompt) == (condition == "eyes_closed")


def test_calm_signal_gives_zscores_of_unit_spread():
    zscores = column(calibrated(noise(60)).push(noise(300, seed=1)), "zscores")
    assert 0.9 < np.sqrt((zscores**2).mean()) < 1.1


def test_artifacts_are_left_out_of_the_baseline():
    clean = noise(60)
    spoiled = clean.copy()
    for start in range(512, len(clean), 6 * 256):
        spoiled[start : start + 64] += 300 * np.hanning(64)[:, None]
    assert np.abs(calibrated(spoiled).baseline.mean - calibrated(clean).baseline.mean).max() < 1


def test_a_calibration_runs_longer_when_signal_is_short():
    samples = noise(60)
    samples[: 15 * 256, 1] = 0
    engine = Engine(MUSE, 256)
    engine.calibrate(20)
    reports = of_type(engine.push(samples), "calibration")
    assert {tuple(r.channels) for r in reports[:-1] if r.t >= 20} == {("AF7",)}
    assert reports[-1].state == "done"
    assert 25 < reports[-1].t < 35


DEAD = [(3.0, "AF8: flat"), (187_500.0, "AF8: railed"), (np.nan, "AF8: missing")]


@pytest.mark.parametrize(("value", "words"), DEAD)
def test_a_dead_electrode_is_named_and_keeps_its_old_values(value, words):
    engine = calibrated(noise(20))
    old, samples = engine.baseline, 1.1 * noise(21, seed=1)
    samples[:, 2] = value
    engine.calibrate(20)
    engine.push(samples)
    assert (engine.calibration.state, engine.calibration.channels) == ("done", ["AF8"])
    assert words in engine.calibration.reason
    new, is_af8 = Baseline.from_bytes(engine.baseline.to_bytes()), np.arange(20) // 5 == 2
    assert ((new.mean == old.mean) == is_af8).all()
    assert ((new.spread == old.spread) == is_af8).all()
    assert new.unlearned == []


@pytest.mark.parametrize(("value", "words"), DEAD)
def test_a_dead_reference_fails_by_name_and_keeps_the_old_baseline(value, words):
    engine = calibrated(noise(20), reference="average")
    old, samples = engine.baseline, noise(55)
    samples[:, 2] = value
    engine.calibrate(20)
    engine.push(samples)
    assert (engine.calibration.state, engine.calibration.channels) == ("failed", ["AF8"])
    assert words in engine.calibration.reason
    assert engine.baseline is old


def test_a_calibration_that_gets_no_samples_fails():
    engine = Engine(MUSE, 256)
    engine.calibrate(20)
    engine.gap(100 * 256)
    engine.push(noise(1))
    assert engine.calibration.state == "failed"
    assert "missing" in engine.calibration.reason


def test_a_badly_seated_muse_fails(real_data):
    recording = read_recording(real_data / "muse-bad-contact.edf")
    engine = Engine(recording.channels, recording.rate_hz)
    engine.calibrate(60)
    list(engine.run(recording))
    assert (engine.calibration.state, engine.baseline) == ("failed", None)
    assert {"TP9", "TP10"} <= set(engine.calibration.channels)


def test_cancelling_keeps_the_old_baseline():
    engine = calibrated(noise(20))
    old = engine.baseline
    engine.calibrate(20)
    with pytest.raises(ConflictError):
        engine.calibrate(20)
    assert [message.state for message in engine.cancel_calibration()] == ["cancelled"]
    engine.push(noise(30))
    assert engine.baseline is old


@pytest.mark.parametrize("condition", ["eyes_open", "Eyes closed"])
def test_two_conditions_give_two_baselines(condition):
    engine = Engine(MUSE, 256, condition=condition)
    engine.calibrate(protocol="eyes_open_closed")
    engine.push(noise(125))
    opened, closed = engine.take_learned()
    assert (opened.condition, closed.condition) == ("eyes_open", "eyes_closed")
    assert engine.baseline is (opened if condition == "eyes_open" else closed)
    with pytest.raises(BaselineMismatchError, match="never pooled"):
        opened.pooled_with([closed])


@pytest.mark.parametrize(("start", "moves"), [(None, True), ("stand-in", True), ("named", False)])
def test_a_passive_baseline_never_outranks_a_chosen_one(start, moves):
    old = start and calibrated(noise(20, seed=1)).baseline
    engine = Engine(MUSE, 256, baseline=old, provisional=start == "stand-in")
    [config] = of_type(engine.push(noise(70)), "config")
    [passive] = engine.take_learned()
    assert passive.kind == "passive"
    assert config.baseline_id == (passive if moves else old).id
    assert config.revision == moves


def test_a_saved_baseline_gives_the_same_frames(tmp_path):
    baseline = Wearer().engine.baseline
    baseline.save(tmp_path / "me.json")
    for alignment in ("ema", "riemann"):
        first, second = (
            Engine(MUSE, 256, baseline=its, alignment=alignment).push(noise(5))
            for its in (baseline, Baseline.load(tmp_path / "me.json"))
        )
        assert first == second


def test_channel_order_and_case_do_not_matter():
    baseline, samples, order = calibrated(noise(30)).baseline, noise(5, seed=1), [2, 0, 3, 1]
    plain = Engine(MUSE, 256, baseline=baseline).push(samples)
    shuffled = Engine([MUSE[i].lower() for i in order], 256, baseline=baseline).push(
        samples[:, order]
    )
    for field in ("zscores", "relative", "aligned"):
        expected = column(plain, field).reshape(-1, 4, 5)[:, order].reshape(-1, 20)
        np.testing.assert_allclose(column(shuffled, field), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("channels", "rate_hz", "settings", "words"),
    [
        (["TP9", "AF7", "AF8", "Cz"], 256, {}, "channels.*TP10.*Cz"),
        (MUSE, 128, {}, "rate_hz: 256.*128"),
        (MUSE, 256, {"bands": {"alpha": (8, 12)}}, "bands"),
        (MUSE, 256, {"reference": "average"}, "reference: none.*average"),
    ],
)
def test_a_baseline_for_other_features_is_refused(channels, rate_hz, settings, words):
    with pytest.raises(BaselineMismatchError, match=words):
        Engine(channels, rate_hz, baseline=calibrated(noise(20)).baseline, **settings)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": 3}, "Upgrade"),
        ({"unlearned": ["Cz"]}, "unlearned channels"),
        ({"type": "other"}, "damaged"),
        ({"n_windows": 7}, "shape"),
        ({"channels": ["a", "a", "b", "c"]}, "its own name"),
        ({"pooled_from": [[]] * 6000}, "at most"),
    ],
)
def test_a_damaged_baseline_is_refused(changes, words):
    saved = json.loads(calibrated(noise(20)).baseline.to_bytes())
    with pytest.raises(BaselineFormatError, match=words):
        Baseline.from_bytes(json.dumps(saved | changes).encode())
