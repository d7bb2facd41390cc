import io
import struct

import edfio
import numpy as np
import pytest
import pyxdf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from baseline_rt import read_recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.formats.edf import read_edf
from baseline_rt.recordings.formats.xdf import _gather, _load
from baseline_rt.recordings.layout import Hints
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


def test_edf_with_the_faults_of_old_writers(read, caplog):
    content = bytearray(edf(COLUMNS, annotations=[(1, "cafe")]).replace(b"cafe", b"caf\xe9"))
    content[:8], content[236:244] = b"16.09.11", b"-1      "
    content[8:1536] = content[8:1536].replace(b"  ", b"\0\0").replace(b"uV", b"\xb5V")
    recording = read(content[:-100])
    assert_allclose(recording.samples, SIGNAL[:768], atol=0.02)
    assert recording.markers == [(256, r"caf\xe9")]
    assert "annotations hold bytes that are not UTF-8" in caplog.text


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


def test_xdf_labels_in_another_encoding_stay_apart(read, caplog):
    cues = xdf_stream(2, "cues", "Markers", 0, [5001, 5002], [["grun"], ["gron"]])
    content = b"XDF:" + xdf_stream(1, "a", "EEG", 256, STAMPS, SIGNAL[:, :2], ["Ru", "Ro"]) + cues
    for plain, other in (b"grun", "grün"), (b"gron", "grön"), (b">Ru", ">Rü"), (b">Ro", ">Rö"):
        content = content.replace(plain, other.encode("latin-1"))
    recording = read(content)
    assert recording.channels == [r"R\xfc", r"R\xf6"]
    assert recording.markers == [(256, r"gr\xfcn"), (512, r"gr\xf6n")]
    assert caplog.text.count("not UTF-8") == 2
    with pytest.raises(RecordingError, match="unit of 'TP9' is damaged"):
        read(b"XDF:" + muse_stream(unit="uV").replace(b">uV<", b">\xb5V<"))


@given(
    st.sampled_from(["int8", "int16", "int32", "int64", "float32", "double64"]),
    st.lists(st.lists(st.booleans(), max_size=9), min_size=1, max_size=9),
)
def test_xdf_samples_with_and_without_stamps_are_those_of_pyxdf(kind, stamped):
    def chunk(tag, content):
        return struct.pack("<BIHI", 4, len(content) + 6, tag, 1) + content

    rng, dtype = np.random.default_rng(0), np.dtype(kind.replace("double", "float"))
    header = (
        "<info><name>a</name><type>EEG</type><channel_count>3</channel_count><nominal_srate>256"
        f"</nominal_srate><channel_format>{kind}</channel_format></info>"
    )
    content = b"XDF:" + chunk(2, header.encode()) + chunk(4, struct.pack("<dd", 0, 7))
    for flags in [*stamped, [False]]:
        rows = [
            (struct.pack("<Bd", 8, rng.uniform(0, 99)) if flag else b"\0")
            + rng.integers(-99, 99, 3).astype(dtype).tobytes()
            for flag in flags
        ]
        content += chunk(3, bytes([1, len(rows)]) + b"".join(rows))
    (theirs,), _ = pyxdf.load_xdf(io.BytesIO(content), dejitter_timestamps=False)
    stamps, values = _load(*_gather(io.BytesIO(content), None))
    assert_array_equal(values, theirs["time_series"])
    assert_allclose(stamps, theirs["time_stamps"], atol=1e-9)


@pytest.mark.parametrize(("kind", "peer"), [("edf", edfio.read_edf), ("bdf", edfio.read_bdf)])
def test_edf_values_are_those_of_edfio_to_the_last_bit(kind, peer):
    columns = dict(zip(MUSE, np.random.default_rng(0).uniform(-999, 999, (4, 76_800)), strict=True))
    content = edf(columns, kind=kind)
    theirs = np.column_stack([signal.data for signal in peer(content).signals])
    assert_array_equal(read_edf(io.BytesIO(content), Hints()).samples, theirs)
