"""`assess`, and the study of it."""

from dataclasses import replace

import numpy as np
import pytest

from baseline_rt import BaselineError, Recording, assess, read_recording
from baseline_rt.engine.recording import RecordedGap
from baseline_rt.sources.simulator import Simulator
from baseline_rt.studies.monitoring.study import open_study
from baseline_rt.studies.spans import evaluate_spans

HEADSET = Simulator(seed=3, blinks_per_minute=0)
CALM = Recording(HEADSET.read(60 * 256 + 20), HEADSET.channels, 256)
NOISE = np.random.default_rng(0).normal(0, 60, 256)


def damaged(row, values, channel=1):
    samples = CALM.samples.copy()
    samples[row : row + 256, channel] = values(samples[row : row + 256, channel])
    return replace(CALM, samples=samples)


def new_spans(recording):
    return [span for span in assess(recording).bad_spans if span not in assess(CALM).bad_spans]


@pytest.mark.parametrize("row", [256, 7725, 7680])
@pytest.mark.parametrize(
    ("values", "reasons"),
    [
        (lambda calm: calm + NOISE, {"muscle", "pop"}),
        (lambda calm: calm[0], {"flat"}),
        (lambda calm: np.nan, {"missing"}),
    ],
)
def test_a_second_of_damage_is_placed_on_its_channel(row, values, reasons):
    spans = new_spans(damaged(row, values))
    assert {name for span in spans for name in span.channels} == {"AF7"}
    assert reasons & {span.reason for span in spans}
    assert row / 256 - 0.25 < spans[0].start_s <= row / 256
    assert row / 256 + 1 <= spans[-1].stop_s <= row / 256 + 1.5


def test_a_dead_electrode_is_a_bad_channel_with_no_spans_of_its_own():
    assessment = assess(replace(CALM, samples=CALM.samples * [1, 1, 0, 1]))
    assert (assessment.bad_channels, assessment.reasons) == (["AF8"], {"AF8": "flat"})
    assert sum(span.stop_s - span.start_s for span in assessment.bad_spans) < 2


def test_a_long_gap_is_a_span_on_the_signals_clock_and_blames_no_channel():
    assessment = assess(replace(CALM, gaps=[RecordedGap(2560, 256 * 3600)]))
    assert assessment.bad_channels == []
    assert (10, 3610, CALM.channels, "missing") in assessment.bad_spans


@pytest.mark.parametrize("n_rows", [0, 1, 70, 600])
def test_a_short_recording_has_no_span_past_its_end(n_rows):
    spans = assess(replace(CALM, samples=CALM.samples[:n_rows])).bad_spans
    assert all(span.stop_s <= n_rows / 256 for span in spans)


def test_more_channels_than_an_engine_takes_are_judged():
    headset = Simulator([f"E{n}" for n in range(35)], 256, blinks_per_minute=0)
    samples = np.hstack([headset.read(2560), headset.read(2560)]) * (np.arange(70) != 66)
    assert assess(Recording(samples, [f"E{n}" for n in range(70)], 256)).bad_channels == ["E66"]


def test_a_path_is_refused():
    with pytest.raises(BaselineError, match="read_recording"):
        assess("muse.csv")


def test_real_bad_electrodes_are_named_and_good_ones_are_not(real_data):
    railed = assess(read_recording(real_data / "long-sittings/athena-one-railed/p01g.edf"))
    assert railed.reasons == {"AF8": "railed"}
    loose = assess(read_recording(real_data / "muse-bad-contact.edf"))
    assert {"TP9", "TP10"} <= set(loose.bad_channels)


def test_real_runs_lose_few_trials_and_their_injected_damage_is_found(real_data):
    sittings = open_study(real_data / "muse-days", 20).sittings[:6]
    data = evaluate_spans(sittings, 0, with_autoreject=False).data
    for kind in "muscle", "frozen", "broadband":
        assert data["damage"][kind]["covered"] > 0.95
        assert data["damage"][kind]["marked"] < 1.5
    assert data["marked_untouched"] < 0.03
    assert data["oddball"]["assess"]["kept"] > 0.9
    assert data["oddball"]["assess"]["auc"] > data["oddball"]["all"]["auc"] + 0.02
