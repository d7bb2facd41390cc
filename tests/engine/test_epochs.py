"""The `epochs` and `preset` settings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sosfilt

from baseline_rt import BaselineError, Engine, Recording, Settings
from baseline_rt.engine import epochs as stage
from baseline_rt.engine.commands import Mark
from baseline_rt.engine.features.filter_design import design_filter
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.recordings.analysis import settings_for
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.recordings.replay import replay
from baseline_rt.sources.simulator import Simulator
from baseline_rt.studies.sessions import TrialSelection, cut_at_markers
from tests.studies.synthetic import muse_baseline

RATE_HZ, START = 256, 1.8e9
HEADSET = Simulator(seed=2, blinks_per_minute=0)
MUSE, SIGNAL = HEADSET.channels, HEADSET.read(30 * RATE_HZ)
ONSETS = [2000, 2030, 2030, 2177, 5000]
MARKERS = [RecordedMarker(onset, str(index)) for index, onset in enumerate(ONSETS)]


def epochs_in(messages):
    return [message for message in messages if message.type == "epoch"]


def values(epoch):
    return np.array(epoch.values, float).reshape(-1, epoch.n_channels)


def offline(signal=SIGNAL, gaps=(), markers=MARKERS, **settings):
    engine = Engine(MUSE, RATE_HZ, **{"epochs": {}, **settings})
    return epochs_in(engine.run(Recording(signal, MUSE, RATE_HZ, markers, list(gaps))))


def test_an_epoch_is_the_filtered_signal_from_its_start_to_before_its_stop():
    filtered = sosfilt(
        design_filter(RATE_HZ, (1.0, 40.0), (50.0, 60.0)), SIGNAL - SIGNAL[0], axis=0
    )
    found = offline(epochs={"start_s": -0.25, "stop_s": 0.5})
    assert [(each.t * RATE_HZ, each.label) for each in found] == MARKERS
    for epoch, onset in zip(found, ONSETS, strict=True):
        np.testing.assert_allclose(values(epoch), filtered[onset - 64 : onset + 128], atol=1e-6)
        assert (epoch.start_s, epoch.n_lost, epoch.reasons) == (-0.25, 0, [])
        assert epoch.reliability == min(epoch.quality) > 0.5


def test_a_files_end_loses_no_epoch():
    markers = [RecordedMarker(5000, "whole"), RecordedMarker(5100, "cut")]
    whole, cut = offline(SIGNAL[:5210], markers=markers)  # 26 samples into a hop
    expected = offline(markers=markers)
    np.testing.assert_array_equal(values(whole), values(expected[0]))
    assert (whole.n_lost, whole.reasons) == (0, [])
    assert whole.reliability > 0.5
    np.testing.assert_array_equal(values(cut)[:110], values(expected[1])[:110])
    assert (cut.n_lost, cut.reliability, cut.reasons[0].code) == (95, 0, "missing")


@given(st.integers(1, 700), st.lists(st.floats(-7, 6.5), min_size=5, max_size=5))
def test_neither_chunking_nor_an_early_or_late_marker_changes_an_epoch(chunk, delays_s):
    due = {
        marker: marker.sample + delay_s * RATE_HZ
        for marker, delay_s in zip(MARKERS, delays_s, strict=True)
    }
    engine, messages = Engine(MUSE, RATE_HZ, epochs={}), []
    for start in range(0, len(SIGNAL), chunk):
        messages += engine.push(SIGNAL[start : start + chunk])
        for marker in [marker for marker, row in due.items() if row < start + chunk]:
            messages += engine.apply(Mark(marker.label, None, marker.sample / RATE_HZ))
            del due[marker]
    assert sorted(epochs_in(messages), key=lambda each: each.label) == offline()


def test_the_studies_cut_the_same_values():
    gaps = [RecordedGap(1000, 77), RecordedGap(5100, 9)]
    recording = Recording(SIGNAL, MUSE, RATE_HZ, MARKERS, gaps)
    session = cut_at_markers("a", recording, TrialSelection(0, 0.8))
    assert session.n_dropped == 1
    live = offline(gaps=gaps, repair=False)[:4]
    assert np.array_equal(session.stacked(0), [values(epoch).T for epoch in live])


@pytest.mark.parametrize("n_lost", [12, 100_000])
def test_an_epoch_across_a_gap_says_so_and_invents_nothing(n_lost):
    markers = [RecordedMarker(2000, "across"), RecordedMarker(5000, "after")]
    across, after = offline(gaps=[RecordedGap(2100, n_lost)], markers=markers)
    assert across.n_lost == min(n_lost, 105)
    assert np.isnan(values(across)).all(axis=1).nonzero()[0].tolist() == [
        *range(100, 100 + across.n_lost)
    ]
    assert (across.reliability, across.reasons[0].code) == (0, "missing")
    assert (after.t * RATE_HZ, after.n_lost) == (5000 + n_lost, 0)


def test_quality_is_of_the_epochs_own_signal_and_is_not_repaired():
    signal = SIGNAL.copy()
    signal[2050:2130, [0, 3]] -= 200 * np.hanning(80)[:, None]
    markers = [RecordedMarker(row, "") for row in (1700, 2000, 2700)]
    before, struck, after = offline(signal, markers=markers)
    assert min(before.reliability, after.reliability, *struck.quality[1:3]) > 0.5
    assert struck.reliability < 0.05
    assert [reason.channels for reason in struck.reasons] == [["TP9", "TP10"]]
    assert np.ptp(values(struck)[:, 0]) > 150


def test_the_reference_applies_and_an_excluded_channel_does_not_count():
    plain, referenced = offline()[0], offline(reference=["TP10"], exclude=["AF7"])[0]
    np.testing.assert_allclose(values(referenced), values(plain) - values(plain)[:, 3:])
    assert referenced.quality[1] == 0 < 0.5 < referenced.reliability


def test_labels_are_text_and_a_marker_too_late_gets_an_empty_epoch():
    engine = Engine(MUSE, RATE_HZ, epochs={"labels": [1]})
    engine.push(SIGNAL, START)
    assert epochs_in(engine.mark("01", START - 2)) == []
    marker, epoch = engine.mark(1, START - 2)
    assert (epoch.label, epoch.t, epoch.timestamp) == ("1", marker.t, marker.timestamp)
    [old] = epochs_in(engine.mark(1, START - 25))
    assert (set(old.values), old.n_lost, old.reliability) == ({None}, 205, 0)


def test_no_signal_outlasts_a_change_of_wearer_or_enters_a_snapshot():
    engine, without = Engine(MUSE, RATE_HZ, epochs={}), Engine(MUSE, RATE_HZ)
    for each in engine, without:
        each.push(SIGNAL[:3000], START)
        each.mark("waiting")
    assert engine.snapshot().state.parts == without.snapshot().state.parts
    assert epochs_in(Engine.restore(engine.snapshot()).push(SIGNAL)) == []
    engine.change_wearer(None)
    engine.apply(Mark("late", None, 2900 / RATE_HZ))
    [late] = epochs_in(engine.push(SIGNAL))
    assert (late.label, late.n_lost) == ("late", 100)


def test_the_setting_changes_while_a_stream_runs_and_is_replayed(tmp_path):
    with RecordingEngine(tmp_path / "a.brt", MUSE, RATE_HZ, preset="ssvep", window_s=2) as engine:
        live = [engine.config(), *engine.mark("off"), *engine.reconfigure(epochs={})]
        live += engine.push(SIGNAL[:999]) + engine.mark("long")
        live += engine.reconfigure(epochs={"stop_s": 0.25}) + engine.mark("short")
        live += engine.push(SIGNAL[999:])
    assert [(e.label, len(values(e))) for e in epochs_in(live)] == [("short", 64), ("long", 205)]
    assert list(replay(engine.path)) == live


def test_too_many_waiting_markers_are_refused(monkeypatch):
    monkeypatch.setattr(stage, "MAX_WAITING", 2)
    engine = Engine(MUSE, RATE_HZ, epochs={})
    engine.mark("a"), engine.mark("b")
    with pytest.raises(BaselineError, match="already wait"):
        engine.mark("c")
    assert len(epochs_in(engine.push(SIGNAL))) == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"epochs": {"start_s": 1}}, "start_s < stop_s"),
        ({"epochs": {"stop_s": 60}}, "stop_s"),
        ({"epochs": {"stop_s": 0.0001}}, "0 samples"),
        ({"epochs": {"tmax": 1}}, "tmax"),
        ({"preset": "p300"}, "motor_imagery"),
        ({"preset": ["ssvep"]}, "motor_imagery"),
        ({"preset": "ssvep"}, "bands, window_s cannot change"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(settings, words):
    engine = Engine(MUSE, RATE_HZ)
    with pytest.raises(BaselineError, match=words):
        engine.reconfigure(**settings)
    assert engine.settings == Settings()


def test_other_settings_override_a_preset_in_any_order():
    wanted = Settings(preset="motor_imagery", alignment="whiten", window_s=4)
    assert (wanted.alignment, wanted.window_s, wanted.segment_s) == ("whiten", 4, 0.75)
    by_hand, preset = {"alignment": "whiten", "window_s": 4}, {"preset": "motor_imagery"}
    assert Settings().changed(by_hand).changed(preset) == wanted
    assert Settings().changed(preset).changed(by_hand) == wanted
    assert Settings(preset="ssvep", **by_hand).changed(preset) == wanted
    assert wanted.changed({"preset": None}) == Settings(**by_hand)
    at_default = Settings().changed({**preset, "alignment": "ema"})
    assert Settings.model_validate_json(at_default.model_dump_json()).alignment == "ema"


def test_a_baseline_is_tied_to_the_features_and_not_to_epochs_or_a_presets_name():
    baseline = muse_baseline(0, preset="ssvep", epochs={})
    spelled_out = Settings(preset="ssvep").for_features()
    assert Engine(MUSE, RATE_HZ, baseline=baseline, **spelled_out).baseline.id == baseline.id
    assert settings_for(baseline, {"preset": "motor_imagery"}).for_features() == spelled_out
