import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baseline_rt import Engine
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.feedback import FeedbackStage
from baseline_rt.engine.model import shipped_model
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import SettingsError
from baseline_rt.recordings.analysis import Analysis
from baseline_rt.settings import FeedbackSettings, Settings
from baseline_rt.sources.simulator import Simulator
from baseline_rt.studies.feedback import evaluate_feedback
from baseline_rt.studies.monitoring.study import open_study
from tests.engine.signals import MUSE, names, noise, of_type


def field(messages, name):
    return np.array([getattr(message, name) for message in of_type(messages, "feedback")], float)


def tone(seconds, hz, amplitude_uv, rate_hz=256):
    return amplitude_uv * np.sin(2 * np.pi * hz * np.arange(seconds * rate_hz) / rate_hz)[:, None]


@settings(max_examples=15)
@given(
    rate_hz=st.sampled_from([100, 128, 250, 257, 1000]),
    n_channels=st.sampled_from([1, 3, 9]),
    hop_s=st.sampled_from([0.05, 0.25, 1]),
    cuts=st.lists(st.floats(0, 1), max_size=20),
)
def test_messages_depend_on_neither_chunking_nor_later_samples(rate_hz, n_channels, hop_s, cuts):
    samples = Simulator(names(n_channels), rate_hz, blinks_per_minute=40).read(6 * rate_hz)
    samples[2 * rate_hz : 2 * rate_hz + 9] = np.nan
    whole, cut = (Engine(names(n_channels), rate_hz, hop_s=hop_s, feedback={}) for _ in range(2))
    expected, found = whole.push(samples), []
    for chunk in np.split(samples, sorted(int(share * len(samples)) for share in cuts)):
        found += cut.push(chunk)
        assert len(of_type(found, "feedback")) == np.sum(field(expected, "t") <= cut.t)
    assert found == expected
    assert len(of_type(found, "feedback")) == pytest.approx(6 * 32, rel=0.05)


def test_it_is_off_by_default_and_leaves_frames_alone():
    plain = Engine(MUSE, 256).push(noise(5))
    assert of_type(Engine(MUSE, 256, feedback={}).push(noise(5)), "frame") == plain


@pytest.mark.parametrize("rate_hz", [100, 256, 1000])
def test_a_burst_shows_at_its_power_an_eighth_of_a_second_late(rate_hz):
    samples = 0.3 * noise(20, 1, rate_hz) + 800 + tone(20, 50, 200 * (rate_hz > 100), rate_hz)
    samples[10 * rate_hz :] += tone(10, 10.5, 60, rate_hz)
    messages = Engine(["Cz"], rate_hz, feedback={}).push(samples)
    t, power_db = field(messages, "t"), field(messages, "power_db")
    assert power_db[t > 13] == pytest.approx(10 * np.log10(60**2 / 2), abs=1.5)
    assert 0.08 < t[(t > 9) & (power_db > power_db[-1] - 6)][0] - 10 < 0.16
    assert not field(messages, "held")[t > 13].any()


@pytest.mark.parametrize(
    ("feedback", "hz", "rises"),
    [
        ({}, 10, True),
        ({"direction": "down"}, 10, False),
        ({"metric": "theta/beta"}, 6, True),
        ({"metric": "theta/beta"}, 20, False),
    ],
)
def test_the_value_follows_the_metric_and_a_rhythm_is_no_artifact(feedback, hz, rises):
    samples = noise(70)
    samples[60 * 256 :] += tone(10, hz, 40)
    messages = Engine(MUSE, 256, feedback=feedback).push(samples)
    value = field(messages, "value")
    assert 0.4 < value[: 60 * 32].mean() < 0.6
    assert value[-8 * 32 :].mean() == pytest.approx(float(rises), abs=0.1)
    assert field(messages, "held")[-8 * 32 :].mean() < 0.05


@pytest.mark.parametrize("rate", [0.1, 0.6, 0.9])
def test_the_threshold_keeps_the_reward_rate_as_the_signal_grows(rate):
    samples = noise(240) * np.linspace(1, 2, 240 * 256)[:, None]
    messages = Engine(MUSE, 256, feedback={"reward_rate": rate}).push(samples)
    reward, live = field(messages, "reward"), field(messages, "held") == 0
    assert reward.mean() == pytest.approx(rate, abs=0.05)
    assert (reward == (field(messages, "value") > field(messages, "threshold")))[live].all()


@pytest.mark.parametrize("artifact", ["blink", "muscle", "frozen", "dropout"])
def test_an_artifact_holds_the_value_and_the_reward(artifact):
    samples = noise(24)
    burst = samples[20 * 256 : 21 * 256, 0]
    if artifact == "blink":
        burst += 200 * np.exp(-((np.arange(256) / 256 - 0.2) ** 2) / (2 * 0.05**2))
    elif artifact == "muscle":
        burst += np.random.default_rng(0).normal(0, 30, 256)
    else:
        burst[:] = burst[0] if artifact == "frozen" else np.nan
    messages = Engine(MUSE, 256, feedback={}).push(samples)
    t, held = field(messages, "t"), field(messages, "held") == 1
    assert held[(t > 20.3) & (t < 20.5)].all()
    assert not held[((t > 2) & (t < 20)) | (t > 23)].any()
    for name in ("value", "threshold", "reward"):
        assert not np.diff(field(messages, name))[held[1:]].any()
    elsewhere = Engine(MUSE, 256, feedback={"channels": ["tp10"]}).push(samples)
    assert not field(elsewhere, "held")[t > 2].any()


def test_lost_packets_do_not_hold_it_even_under_mains_hum():
    samples = noise(60) + tone(60, 50, 150)
    lost = np.repeat(np.random.default_rng(0).random((len(samples) // 12, 4)) < 0.02, 12, axis=0)
    whole, lossy = (
        Engine(MUSE, 256, feedback={}).push(each)
        for each in (samples, np.where(lost, np.nan, samples))
    )
    assert field(lossy, "held")[64:].mean() < 0.02
    assert np.corrcoef(field(whole, "power_db")[64:], field(lossy, "power_db")[64:])[0, 1] > 0.9


def test_a_long_hold_ends_the_reward_and_a_gap_keeps_the_clock():
    engine = Engine(MUSE, 256, feedback={})
    engine.push(noise(20))
    assert of_type(engine.push(noise(3, seed=1) + tone(3, 10, 20)), "feedback")[-1].reward
    assert not of_type(engine.gap(3600 * 256), "feedback")
    after = of_type(engine.push(noise(5)), "feedback")
    assert (after[0].held, after[0].reward, after[-1].held) == (True, False, False)
    assert after[-1].t == engine.t


def test_a_snapshot_carries_the_threshold_and_a_new_wearer_resets_it():
    engine = Engine(MUSE, 256, feedback={})
    last = of_type(engine.push(noise(60) * np.linspace(1, 2, 60 * 256)[:, None]), "feedback")[-1]
    first = Engine.restore(engine.snapshot().to_bytes()).push(noise(1))[0]
    assert (first.t, first.threshold, first.value) == (last.t + 1 / 32, last.threshold, last.value)
    assert last.threshold > 0.5
    engine.change_wearer(None)
    assert engine.push(noise(1))[0].threshold == pytest.approx(0.4)


def test_channels_that_are_set_aside_are_left_out_and_with_none_left_it_holds():
    path = FeaturePipeline(MUSE, 256, Settings(), shipped_model())
    stage = FeedbackStage(path, FeedbackSettings(channels=("TP9", "TP10")), 0)
    samples = noise(10)
    samples[:, 0] = 1000
    assert stage.push(samples)[-1].held
    stage.set_aside(np.array([True, False, False, False]))
    assert not stage.push(samples)[-1].held
    stage.set_aside(np.array([True, False, False, True]))
    assert all(message.held and np.isfinite(message.power_db) for message in stage.push(samples))


def test_the_reference_is_subtracted():
    samples = noise(10) + tone(10, 10, 40)
    plain, referenced = (
        field(Engine(MUSE, 256, reference=reference, feedback={}).push(samples), "power_db")[-1]
        for reference in ("none", "average")
    )
    assert plain > referenced + 12


@pytest.mark.parametrize(
    ("feedback", "cause"),
    [
        ({"metric": "mu"}, "'mu' is neither a band.*delta, theta"),
        ({"metric": "alpha/alpha"}, "ratio of two"),
        ({"metric": "theta/alpha/beta"}, "ratio of two"),
        ({"channels": ["Cz"]}, "names Cz, but the channels are TP9"),
        ({"channels": []}, "feedback.channels"),
        ({"direction": "left"}, "feedback.direction.*'up' or 'down'"),
        ({"reward_rate": 1}, "feedback.reward_rate.*0.95"),
        ({"band": "alpha"}, "feedback.band"),
        ("alpha", "feedback.*dictionary"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(feedback, cause):
    engine = Engine(MUSE, 256)
    with pytest.raises(SettingsError, match=cause):
        Engine(MUSE, 256, feedback=feedback)
    with pytest.raises(SettingsError, match=cause):
        engine.reconfigure(feedback=feedback)
    assert engine.settings.feedback is None


def test_a_table_of_frames_has_the_latest_feedback():
    analysis = Analysis.of_recording(Recording(noise(5), MUSE, 256), None, None, {"feedback": {}})
    messages = list(analysis.messages)
    *_, row = csv.DictReader(io.StringIO(b"".join(analysis.lines(messages, False)).decode()))
    assert float(row["feedback.value"]) == field(messages, "value")[-1]
    assert row["feedback.held"] == "false"


def test_real_alpha_is_followed_and_later_days_show_no_progress(real_data, tmp_path):
    for day in "123":
        (tmp_path / f"day{day}.edf").symlink_to(real_data / "muse-days" / f"day{day}_run2.edf")
    figures = evaluate_feedback(open_study(tmp_path, 20)).data
    assert figures["following"]["power_db"]["r at 125 ms"].value > 0.85
    lowest, highest = (figures["value"][f"{end}_mean"] for end in ("lowest", "highest"))
    assert 0.4 < lowest["baseline-rt"].value <= highest["baseline-rt"].value < 0.6
