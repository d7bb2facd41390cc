import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baseline_rt import read_recording
from baseline_rt.errors import RecordingError
from tests.recordings.samples import MUSE, edf, eeg, xdf_stream

SIGNAL = eeg(1024, 4)
COLUMNS = dict(zip(MUSE, SIGNAL.T, strict=True))
STAMPS = 5000 + np.arange(1024) / 256


@pytest.mark.parametrize("kind", ["edf", "bdf"])
@pytest.mark.parametrize(("unit", "scale"), [("uV", 1), ("mV", 1e3), ("V", 1e6), ("", 1)])
def test_edf_in_any_unit(read, kind, unit, scale):
    columns = {name: values / scale for name, values in COLUMNS.items()}
    recording = read(edf(columns, 256, unit, 1000 / scale, [(1.5, "größe")], kind))
    assert (recording.channels, recording.rate_hz) == (MUSE, 256)
    assert_allclose(recording.samples, SIGNAL, atol=0.02)
    assert (recording.markers, recording.gaps) == ([(384, "größe")], [])


def test_edf_keeps_only_the_eeg_unless_told_otherwise(read):
    trigger = np.zeros(1024)
    trigger[100:120] = 5
    columns = {
        "EEG FP1-REF": SIGNAL[:, 0],
        "Fc5.": SIGNAL[:, 1],
        "EEG Fpz-Cz": SIGNAL[:, 2],
        "ECG": SIGNAL[:, 3],
        "Chin": SIGNAL[:, 3],
        "O1": SIGNAL[::4, 0],
        "Trigger": trigger,
    }
    recording = read(edf(columns, limit=500))
    assert recording.channels == ["Fp1", "FC5", "EEG Fpz-Cz"]
    assert (recording.markers, recording.rails_uv) == ([(100, "5")], (-500, 500))
    assert read(edf(columns), channels=["O1"]).rate_hz == 64
    with pytest.raises(RecordingError, match="differ in their rates"):
        read(edf(columns), channels=["O1", "Fp1"])


def test_edf_with_breaks_places_gaps_and_annotations_on_the_rows_that_remain(read):
    content = edf(COLUMNS, annotations=[(0.5, "before"), (3.5, "after")])
    for old, new in (b"EDF+C", b"EDF+D"), (b"+2\x14", b"+7\x14"), (b"+3", b"+8"):
        position = 0 if old == b"EDF+C" else 1536
        content = content[:position] + content[position:].replace(old, new)
    recording = read(content)
    assert recording.gaps == [(512, 5 * 256)]
    assert recording.markers == [(128, "before"), (896, "after")]


def test_edf_with_the_faults_of_old_writers(read):
    content = bytearray(edf(COLUMNS, annotations=[(1, "cafe")]).replace(b"cafe", b"caf\xe9"))
    content[:8], content[236:244] = b"16.09.11", b"-1      "
    content[8:1536] = content[8:1536].replace(b"  ", b"\0\0").replace(b"uV", b"\xb5V")
    recording = read(content[:-100])
    assert_allclose(recording.samples, SIGNAL[:768], atol=0.02)
    assert recording.markers == [(256, "caf\ufffd")]


def test_edf_that_mne_exports_has_its_padding_marked_and_no_invented_rails(tmp_path):
    mne = pytest.importorskip("mne")
    info = mne.create_info(["C3", "C4"], 256, "eeg")
    raw = mne.io.RawArray(SIGNAL[:1000, :2].T * 1e-6, info, verbose="error")
    raw.export(tmp_path / "a.edf", verbose="error")
    recording = read_recording(tmp_path / "a.edf")
    assert_allclose(recording.samples[:1000], SIGNAL[:1000, :2], atol=0.01)
    assert np.flatnonzero(recording.interpolated).tolist() == list(range(1000, 1024))
    assert recording.rails_uv is None


def test_edf_of_slow_signals_is_no_waveform(read):
    with pytest.raises(RecordingError, match="no waveform"):
        read(edf({"SpO2": np.zeros(10)}, rate_hz=1))


def muse_stream(number=1, name="Muse", stamps=STAMPS, **more):
    rows = np.c_[SIGNAL, np.full(1024, np.nan)]
    return xdf_stream(number, name, "EEG", 256, stamps, rows, [*MUSE, "Right AUX"], **more)


def test_xdf_puts_markers_from_another_computer_on_the_eegs_rows(read, caplog):
    stamps = STAMPS + 10 * (np.arange(1024) >= 512)
    events = [["go"], ["in the gap"], ["stop"], ["on another clock"]]
    texts = xdf_stream(2, "cues", "Markers", 0, [1, 5, 13, 1.7e9], events, offset_s=5000)
    codes = xdf_stream(3, "codes", "Markers", 0, [5000.5], [[7.0]])
    motion = xdf_stream(4, "Muse", "ACC", 52, STAMPS, SIGNAL)
    recording = read(b"XDF:" + motion + texts + muse_stream(stamps=stamps) + codes)
    assert (recording.channels, recording.rate_hz, recording.gaps) == (MUSE, 256, [(512, 2560)])
    assert_array_equal(recording.samples, SIGNAL)
    assert recording.markers == [(128, "7"), (256, "go"), (512, "in the gap"), (768, "stop")]
    assert "1 markers lie outside" in caplog.text


def test_xdf_in_the_units_of_mne_lsl(read):
    assert_allclose(read(b"XDF:" + muse_stream(unit="0")).samples, SIGNAL * 1e6)


def test_xdf_never_chooses_silently_between_two_headsets(read):
    content = b"XDF:" + muse_stream(1, "left") + muse_stream(2, "right", unit="millivolts")
    with pytest.raises(RecordingError, match=r"more than one.*1: left.*2: right"):
        read(content)
    assert_array_equal(read(content, stream="left").samples, SIGNAL)
    assert_allclose(read(content, stream=2).samples, SIGNAL * 1000)


@pytest.mark.parametrize("tail", [b"", bytes(3000)])
def test_xdf_that_a_crash_cut_short_gives_its_whole_chunks(read, tail):
    whole = b"XDF:" + xdf_stream(1, "obci_eeg1", "EEG", 250, STAMPS[:1000], SIGNAL[:1000])
    recording = read(whole + (tail or b"\x04\xff\x00\x00\x00\x03\x00"))
    assert recording.channels == ["ch0", "ch1", "ch2", "ch3"]
    assert_array_equal(recording.samples, SIGNAL[:1000])


def test_xdf_keeps_every_channel_of_type_eeg_and_names_those_that_it_cannot(read, caplog):
    labels = ["Fp1", "S1", "S2", "Right AUX"]
    content = b"XDF:" + xdf_stream(1, "a", "EEG", 256, STAMPS, SIGNAL, labels, channel_type="EEG")
    assert read(content).channels == labels[:3]
    assert "Not taken as EEG: 'Right AUX'" in caplog.text


def test_xdf_without_labels_takes_no_counter_as_a_channel(read):
    rows = np.c_[SIGNAL, np.arange(1024)]
    assert_array_equal(read(b"XDF:" + xdf_stream(1, "a", "EEG", 256, STAMPS, rows)).samples, SIGNAL)


@pytest.mark.parametrize("count", [b"1024", b"1024.0", b"1.024e3", b""])
def test_xdf_is_read_whatever_its_footer_counts(read, count):
    footer = b"<info><sample_count>%s</sample_count></info>" % count
    content = b"XDF:" + muse_stream() + struct.pack("<BIHI", 4, len(footer) + 6, 6, 1) + footer
    assert_array_equal(read(content).samples, SIGNAL)


@pytest.mark.parametrize("unit", ["µV".encode("latin-1"), "µV".encode(), "\u03bcV".encode()])
def test_edf_in_any_spelling_of_microvolts(read, unit):
    content = edf(COLUMNS).replace(b"uV ", unit.ljust(3))
    assert_allclose(read(content).samples, SIGNAL, atol=0.02)


def test_a_damaged_unit_is_not_taken_for_volts(read):
    for content in edf(COLUMNS, unit="?V"), b"XDF:" + muse_stream(unit="\ufffdV"):
        with pytest.raises(RecordingError, match="unit of 'TP9' is damaged"):
            read(content)


def test_edf_names_the_eeg_that_it_leaves_out_for_its_rate(read, caplog):
    assert read(edf({**COLUMNS, "O1": SIGNAL[::4, 0]})).channels == MUSE
    assert "Not taken as EEG: 'O1'" in caplog.text
