import numpy as np
import pytest
from numpy.testing import assert_allclose

from baseline_rt import Recording, read_recording
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.recordings import filling, limits
from baseline_rt.recordings.export import bdf_chunks
from baseline_rt.recordings.formats import own
from baseline_rt.recordings.recorder import RecordingEngine
from tests.recordings.samples import START, eeg

CYTON_STEP_UV = 0.02235


def test_mne_gets_every_step_of_a_cyton_with_gaps_and_markers_at_their_times(tmp_path):
    mne = pytest.importorskip("mne")
    signal = np.random.default_rng(0).integers(-(2**23), 2**23, (1100, 2)) * CYTON_STEP_UV
    recording = Recording(
        signal,
        ["Fp1", "Fp2"],
        250.0,
        markers=[RecordedMarker(600, "größe\x14\0"), RecordedMarker(1100, "end")],
        gaps=[RecordedGap(500, 250)],
        start_time=START,
    )
    (tmp_path / "a.bdf").write_bytes(b"".join(bdf_chunks(recording)))
    raw = mne.io.read_raw_bdf(tmp_path / "a.bdf", verbose="error")
    assert (raw.ch_names, raw.info["sfreq"]) == (["Fp1", "Fp2"], 250)
    assert raw.info["meas_date"].timestamp() == START
    kept = raw.get_data(reject_by_annotation="omit", units="uV", verbose="error").T
    assert np.abs(kept - signal).max() < 0.501 * CYTON_STEP_UV
    onsets = dict(
        zip(map(str.strip, raw.annotations.description), raw.annotations.onset, strict=True)
    )
    assert (onsets["größe"], onsets["end"]) == (3.4, 5.4)


@pytest.mark.parametrize("rate_hz", [128.0, 250.5, 255.97])
def test_an_export_reads_back_with_its_lost_rows_known(tmp_path, rate_hz):
    signal = eeg(1000, 3)
    signal[:3], signal[:, 2] = np.nan, np.nan
    recording = Recording(signal, ["ä" * 30, "b", "c"], rate_hz, gaps=[RecordedGap(400, 10**9)])
    (tmp_path / "a.bdf").write_bytes(b"".join(bdf_chunks(recording)))
    back = read_recording(tmp_path / "a.bdf", channels=["b"])
    assert back.rate_hz == pytest.approx(rate_hz, rel=1e-5)
    assert_allclose(back.samples[~back.interpolated, 0], signal[3:, 1], atol=1e-4)
    assert "shortened" in back.markers[0].label
    assert len(back.samples) < 1000 + 62 * rate_hz


def test_a_recording_too_long_for_memory_reads_back_and_exports_in_blocks(tmp_path, monkeypatch):
    signal = eeg(20_000, 2).astype("f4")
    signal[4990:5010, 0] = np.nan
    with RecordingEngine(tmp_path / "a.brt", ["a", "b"], 250) as engine:
        engine.push(signal[:9000], START)
        engine.gap(777)
        engine.mark("cue")
        engine.push(signal[9000:])
    in_memory = b"".join(bdf_chunks(read_recording(engine.path)))
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    monkeypatch.setattr(own, "MAPPED_FROM_BYTES", 4000)
    monkeypatch.setattr(filling, "_BLOCK_VALUES", 1000)
    recording = read_recording(engine.path)
    np.testing.assert_array_equal(recording.samples, signal)
    assert b"".join(bdf_chunks(recording)) == in_memory
    assert list(tmp_path.iterdir()) == [engine.path]


def test_a_name_that_bdf_cannot_hold_is_reported(caplog):
    list(bdf_chunks(Recording(np.zeros((256, 2)), ["Cz", "Schläfe"], 256)))
    assert "alters 'Schläfe'" in caplog.text
