"""Laws of the stream: chunking, causality, recovery, and what bad input gets."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baseline_rt import BaselineError, Engine, Recording
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker
from baseline_rt.settings import ALIGNMENTS
from tests.engine.signals import MUSE, calibrated, codes, column, names, noise, of_type


def eventful():
    samples = noise(70)
    samples[6000:6100] = np.nan
    samples[9000:9300, 1] = 5.0
    samples[10_000:, 2] *= 3
    return samples


def played(samples, cuts, alignment="ema"):
    engine = Engine(MUSE, 256, alignment=alignment)
    engine.calibrate(20)
    return [m for chunk in np.split(samples, sorted(cuts)) for m in engine.push(chunk)]


@given(st.lists(st.integers(0, 70 * 256), max_size=40), st.sampled_from(ALIGNMENTS))
def test_chunking_changes_nothing(cuts, alignment):
    whole = played(eventful(), [], alignment)
    assert {"frame", "gap", "drift", "config", "calibration"} == {m.type for m in whole}
    assert played(eventful(), cuts, alignment) == whole


@given(st.integers(3 * 256, 69 * 256), st.sampled_from(ALIGNMENTS))
def test_later_samples_change_nothing(cut, alignment):
    first = played(eventful()[:cut], [], alignment)
    assert played(eventful(), [], alignment)[: len(first)] == first


@given(
    st.sampled_from([np.nan, np.inf, -1e300, "offset", "gap"]),
    st.integers(1, 3000),
    st.integers(0, 63),
    st.sampled_from([slice(None), slice(2, 3)]),
    st.sampled_from(["ema", "riemann"]),
)
def test_the_stream_recovers(spoiler, length, phase, channels, alignment):
    clean, start = noise(50, seed=1), 1024 + phase
    repair = length > 128  # a brief loss would be filled in
    engine, twin = (calibrated(noise(30), alignment=alignment, repair=repair) for _ in range(2))
    samples = clean.copy()
    if spoiler == "gap":
        messages = engine.push(clean[:start]) + engine.gap(length)
        messages += engine.push(clean[start + length :] + 70_000)
    else:
        if spoiler == "offset":
            samples[start:, channels] += 50_000
            length = 1
        else:
            samples[start : start + length, channels] = spoiler
        messages = engine.push(samples)
    expected = twin.push(clean)

    ends = (column(messages, "t") - 30) * 256
    first_lost = start + 64 * (repair and spoiler != "offset")
    touched = (ends > first_lost) & (ends - 512 < start + length)
    assert touched.any()
    assert column(messages, "quality")[touched, 2].max() <= 0.2
    touched &= [frame.bad_channels != ["AF8"] for frame in of_type(messages, "frame")]
    assert column(messages, "reliability")[touched].max() <= 0.2
    assert not column(messages, "usable")[touched].any()
    assert b"null" not in msgspec.json.encode([column(messages, "aligned").tolist()])
    late, expected_late = of_type(messages, "frame")[-60:], of_type(expected, "frame")[-60:]
    np.testing.assert_allclose(
        column(late, "features"), column(expected_late, "features"), atol=1e-6
    )
    assert np.abs(column(late, "aligned") - column(expected_late, "aligned")).mean() < 0.3
    assert column(late, "reliability").mean() > 0.85
    assert late[-1].usable


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize(
    ("n_channels", "rate_hz", "settings"),
    [
        (1, 100, {}),
        (2, 128, {"reference": "average"}),
        (4, 200, {"reference": ["E1"]}),
        (8, 250, {"bands": {"smr": (12, 15)}}),
        (16, 125, {"reference": "average"}),
        (4, 256, {"window_s": 1, "segment_s": 0.5, "hop_s": 0.1}),
        (4, 256, {"window_s": 6, "segment_s": 2, "hop_s": 2}),
        (64, 1000, {}),
    ],
)
def test_every_alignment_suits_every_shape(alignment, n_channels, rate_hz, settings):
    samples = noise(40, n_channels, rate_hz)
    first, rest = np.split(samples, [30 * rate_hz])
    engine = calibrated(first, names(n_channels), rate_hz, alignment=alignment, **settings)
    messages = engine.push(rest)
    aligned = column(messages, "aligned")
    assert aligned.shape[1] == len(engine.config().aligned_names)
    assert np.isfinite(aligned).all()
    assert np.median(column(messages, "reliability")) > 0.5
    assert not of_type(messages, "drift")
    if alignment == "none":
        assert (aligned == column(messages, "features")).all()
    else:
        assert np.abs(aligned.mean(axis=0)).mean() < 0.75


def test_what_needs_a_baseline_is_null_until_there_is_one():
    first, *_, last = Engine(MUSE, 256).push(noise(10))
    assert (first.t, first.seq, last.t, last.seq) == (2.0, 0, 10.0, 32)
    assert [last.aligned, last.zscores, last.relative, last.distance, last.excursion] == [None] * 5
    assert codes(first) == {"unsettled": MUSE}
    assert (first.usable, last.usable) == (False, True)


def test_a_gap_advances_time_and_makes_no_frames():
    engine = Engine(MUSE, 256)
    engine.push(noise(4))
    [gap] = engine.gap(10**9)
    assert (gap.t, gap.n_lost, engine.t) == (4.0, 10**9, 4 + 10**9 / 256)
    frames = engine.push(noise(10))
    assert codes(frames[0]) == {"missing": MUSE}
    assert frames[-1].usable


def test_rows_of_nan_are_reported_as_one_gap():
    samples = noise(10)
    samples[1000:1200] = np.nan
    [gap] = of_type(Engine(MUSE, 256).push(samples), "gap")
    assert (gap.t, gap.n_lost) == (1000 / 256, 200)


def test_timestamps_and_markers_share_the_signals_clock():
    engine = Engine(MUSE, 256)
    frames = engine.push(noise(3), timestamp=1e9)
    assert [frame.timestamp for frame in frames[-2:]] == pytest.approx([1e9 - 0.25, 1e9], abs=1e-5)
    [marker] = engine.mark("cue", 1e9 - 1)
    assert marker.t == pytest.approx((3 * 256 - 1) / 256 - 1, abs=1e-5)


def test_run_honours_a_recordings_events():
    samples = noise(30)
    samples[2000, 0] = 500.0
    recording = Recording(
        samples,
        MUSE,
        256,
        markers=[RecordedMarker(5120, "cue")],
        gaps=[RecordedGap(4096, 256)],
        contact=[RecordedContact(7000, (1, 0, 0.25, np.nan))],
        rails_uv=(-500, 500),
    )
    messages = list(Engine(MUSE, 256).run(recording))
    by_time = {frame.t: codes(frame) for frame in of_type(messages, "frame")}
    assert [m.t for m in of_type(messages, "marker")] == [21.0]
    assert by_time[9.0]["railed"] == ["TP9"]
    assert 16.5 not in by_time
    assert by_time[31.0] == {"no_contact": ["AF7"], "poor_contact": ["AF8"]}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda e: e.push(np.zeros((4, 100))), "Transpose"),
        (lambda e: e.push([["a", "b", "c", "d"]]), "real numbers"),
        (lambda e: e.push([[1, 2], [1]]), "real numbers"),
        (lambda e: e.push(np.zeros((1, 4)), timestamp=np.nan), "Unix time"),
        (lambda e: e.gap(-1), "whole number"),
        (lambda e: e.calibrate(5), "20 to 600"),
        (lambda e: e.calibrate(protocol="slow"), "quick, standard"),
        (lambda e: e.cancel_calibration(), "No calibration"),
        (lambda e: e.reconfigure(hop_s=0.5), "hop_s cannot change"),
        (lambda e: e.reconfigure(alignmnt="ema"), "Unknown setting 'alignmnt'"),
        (lambda e: e.use_baseline("me.json"), "Baseline.load"),
        (lambda e: e.report_contact([1]), "each of 4"),
        (lambda e: list(e.run(Recording(noise(1), MUSE, 250))), "250 Hz"),
        (lambda _: Engine("TP9", 256), "list of channel names"),
        (lambda _: Engine(["a", "A"], 256), "its own name"),
        (lambda _: Engine(names(65), 256), "1 to 64"),
        (lambda _: Engine(MUSE, 50), "100 to 1000"),
        (lambda _: Engine(MUSE, 256, bands={"x": (8.2, 8.8)}), "falls between"),
        (lambda _: Engine(MUSE, 256, bands={"x": (45, 55)}), "outside the passband"),
        (lambda _: Engine(MUSE, 128, passband_hz=(1, 70)), "below 64"),
        (lambda _: Engine(MUSE, 256, reference=["Cz"]), "the channels are"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, words):
    engine = Engine(MUSE, 256)
    with pytest.raises(BaselineError, match=words):
        call(engine)
    assert engine.push(noise(4)) == Engine(MUSE, 256).push(noise(4))


@st.composite
def odd_settings(draw):
    hop_s, segment_s, window_s = sorted(
        draw(st.floats(*limits)) for limits in ((0.05, 2), (0.25, 4), (0.5, 10))
    )
    return {
        "hop_s": hop_s,
        "segment_s": segment_s,
        "window_s": window_s,
        "bands": draw(st.sampled_from([{"low": (0.1, 9), "top": (30, 50)}, {"one": (5, 20)}])),
        "alignment": draw(st.sampled_from(ALIGNMENTS)),
        "adaptation_s": draw(st.sampled_from([1, 300])),
    }


@given(odd_settings(), st.floats(100, 1000), st.integers(1, 9), st.integers(0, 2**32))
def test_no_settings_and_no_signal_give_a_number_that_is_not_finite(settings, rate_hz, size, seed):
    rng, engine = np.random.default_rng(seed), Engine(names(size), rate_hz, **settings)
    engine.calibrate(20)
    messages = engine.push(noise(25, size, rate_hz))
    for _ in range(6):
        samples = noise(rng.uniform(1, 25), size, rate_hz, seed)
        spoiled = rng.random(size) < rng.choice([0.3, 1])
        samples[:, spoiled] *= rng.choice([0, 1e-9, 0.3, 3, 1e4, 1e300, np.nan])
        messages += engine.push(samples) + engine.gap(int(rng.choice([0, 7, 10**6])))
    for field in ("features", "aligned", "zscores", "relative", "distance"):
        frames = [frame for frame in of_type(messages, "frame") if frame.zscores is not None]
        assert np.isfinite(column(frames, field)).all()
    for field in ("reliability", "quality", "feature_reliability"):
        assert 0 <= column(messages, field).min() <= column(messages, field).max() <= 1
    assert all(np.isfinite(alert.size_db) for alert in of_type(messages, "drift"))
