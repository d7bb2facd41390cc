import re
from importlib.resources import files

import numpy as np
import pytest
from brainflow import BoardShim, DataFilter, board_shim, data_filter
from numpy.testing import assert_allclose, assert_array_equal

from baseline_rt.errors import RecordingError
from baseline_rt.profiles import find_profile
from baseline_rt.recordings import table
from baseline_rt.recordings.formats.brainflow import BOARDS
from tests.recordings import samples as made
from tests.recordings.samples import MUSE, START, eeg, lines, zipped

FOUR, EIGHT = eeg(2400, 4), eeg(2400, 8, 30_000)
MUSE_TEXT = made.muse_lsl(FOUR, markers=[(10, 1), (500, 2)])


def with_decimal_commas(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        with_decimal_commas,
        lambda text: text.replace(",", "|"),
        lambda text: text.replace("Right AUX", "AUX").replace(",", "   "),
        lambda text: text.replace(",", " , ").replace("\n", " ,\r\n"),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
        lambda text: "\ufeffsep=;\nMy recording;;\nSubject;12\n;;\n" + text.replace(",", ";"),
        lambda text: text.replace("\n", "\n,,,,,,\n", 30).replace("\n", "\n# a, 1\n", 90),
        lambda text: text.replace("\n", "\ns,uV,uV,uV,uV,uV,\n", 1),
        lambda text: text.replace("\n", "\ntime,left,left,right,right,spare,event\n", 1),
        lambda text: re.sub(r"(?m)^(\d+)\.(\d{3})", r"\1\2", text),
        lambda text: text + "1700000099.0,12.5,3",
        lambda text: zipped(("a/b.csv", text), ("__MACOSX/a/._b.csv", "junk")),
    ],
)
def test_muse_lsl_however_it_was_saved_again(read, resave):
    recording = read(resave(MUSE_TEXT))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (MUSE, 256, [])
    assert_array_equal(recording.samples, FOUR)
    assert recording.markers == [(10, "1"), (500, "2")]
    assert (recording.rails_uv, recording.start_time) == ((-1000, 999.5), START)


def test_blocks_do_not_show(read, monkeypatch):
    held = [(row, 7) for row in range(100, 2000)]
    monkeypatch.setattr(table, "BLOCK_CHARS", 9000)
    monkeypatch.setattr(table, "_HEAD_CHARS", 3000)
    recording = read(made.muse_lsl(FOUR, markers=held))
    assert_array_equal(recording.samples, FOUR)
    assert recording.markers == [(100, "7")]
    with pytest.raises(RecordingError, match=r"Line 2,402, column 3: .* 'oops'"):
        read(MUSE_TEXT + "1700000010,1,oops,3,4,0,0\n" * 2)


def test_stamps_that_a_spreadsheet_rounded_away_leave_the_headsets_rate(read):
    recording = read(re.sub(r"(?m)^[\d.]+", "1.7E+09", MUSE_TEXT))
    assert (recording.rate_hz, recording.gaps, len(recording.samples)) == (256, [], 2400)


def test_empty_cells_are_lost_samples(read):
    rows = FOUR.astype(object)
    rows[5], rows[6, 1], rows[7, 2] = "", "NA", "nan"
    lost = np.isnan(read(made.muse_lsl(rows)).samples)
    assert lost.sum(axis=1)[4:9].tolist() == [0, 4, 1, 1, 0]


@pytest.mark.parametrize("n_rows", [300, 2400])
def test_a_muse_table_at_another_rate_is_not_guessed(read, n_rows):
    with pytest.raises(RecordingError, match="rate_hz"):
        read(lines([MUSE, *FOUR[:n_rows]]))
    text = made.muse_lsl(FOUR[:n_rows], numbers=range(0, 2 * n_rows, 2))
    with pytest.raises(RecordingError, match=r"about 128 Hz.*rate_hz"):
        read(text)
    assert read(text, rate_hz=128).gaps == []


def test_channels_can_be_picked_and_renamed(read):
    recording = read(MUSE_TEXT, channels=["af8", "Right AUX", "TP9"], rename={"right aux": "Oz"})
    assert recording.channels == ["AF8", "Oz", "TP9"]
    assert_array_equal(recording.samples[:, [0, 2]], FOUR[:, [2, 0]])
    assert read(MUSE_TEXT, rename=list("abcd")).channels == list("abcd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": ["Cz"]}, "no channel 'Cz'. It has 'TP9'"),
        ({"channels": "TP9"}, "a list of channel names"),
        ({"rename": {"Cz": "a"}}, "No channel 'Cz'"),
        ({"rename": {"TP9": "af7"}}, "different channel names"),
        ({"rename": ["a"]}, "Expected 4 new names"),
        ({"rate_hz": float("nan")}, "positive rate_hz"),
    ],
)
def test_a_wrong_option_is_named(read, options, message):
    with pytest.raises(RecordingError, match=message):
        read(MUSE_TEXT, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no samples"),
        ("timestamps,TP9,AF7,AF8,TP10\n", "no samples"),
        ("timestamps,X\n1,2\n2,3\n", "No column looks like EEG|sampling rate"),
        (MUSE_TEXT.replace(".", ","), "commas mark both decimals and columns"),
        (MUSE_TEXT.encode("utf-16"), "CSV UTF-8"),
        (MUSE_TEXT + "Total,1,2,3,4,5,6\n", "Line 2,402, column 1"),
        (MUSE_TEXT.replace("\n1700000001.000", "\n#REF!"), "Line 258, column 1"),
        (made.emotiv_pro([['"4,200.5"'] * 2] * 9, ["T7", "T8"]), "Line 3, column 5"),
        (zipped(("a", MUSE_TEXT), ("b", MUSE_TEXT)), "one file in the zip"),
        (zipped(("a", MUSE_TEXT))[:-100], "zip is damaged"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(RecordingError, match=message):
        read(content)


def test_mind_monitor_gives_events_fit_and_whether_it_is_worn(read):
    def flags(row):
        return int(row < 2000), 1, 2 if row < 1000 else 4, 1, 1

    events = [(0, "/muse/event/connected"), (700, "/Marker/1"), (700, "/Marker/1")]
    recording = read(made.mind_monitor(FOUR + 800, flags=flags, events=events))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (MUSE, 256, [])
    assert_allclose(recording.samples, FOUR + 800)
    assert recording.markers == events
    assert recording.contact == [(0, (1, 0.5, 1, 1)), (1000, (1, 0, 1, 1)), (2000, (0, 0, 0, 0))]
    assert recording.start_time is None


@pytest.mark.parametrize("date", [r"\1-\2-\3 ", r"\3.\2.\1 ", r"\2/\3/\1 ", r"\1-\2-\3T"])
def test_mind_monitor_across_midnight_in_any_spelling_of_dates(read, date):
    midnight = START // 86_400 * 86_400
    rows = made.mind_monitor(eeg(6000, 4, 800), start=midnight - 10).splitlines(True)
    del rows[2401:2701]
    (gap,) = read(re.sub(r"(\d{4})-(\d\d)-(\d\d) ", date, "".join(rows))).gaps
    assert gap == (2400, pytest.approx(300, abs=1))


def test_mind_monitor_from_the_first_muse_and_at_one_row_a_second(read):
    assert read(made.mind_monitor(FOUR + 800, rate_hz=220)).rate_hz == 220
    with pytest.raises(RecordingError, match=r"no waveform.*Recording Interval to Constant"):
        read(made.mind_monitor(FOUR[:50] + 800, rate_hz=1), rate_hz=256)


def test_openbci_v6_with_markers_and_lost_packets(read):
    numbers = [*range(1000), *range(1003, 2403)]
    recording = read(made.openbci_v6(EIGHT, numbers, markers=[(40, 3)]))
    assert recording.channels == [f"EXG Channel {i}" for i in range(8)]
    assert_array_equal(recording.samples, EIGHT)
    assert (recording.rate_hz, recording.rails_uv) == (250, (-187_500, 187_500))
    assert (recording.gaps, recording.markers) == ([(1000, 3)], [(40, "3")])


@pytest.mark.parametrize(
    ("title", "n_channels", "extra", "rate_hz"),
    [
        ("%OBCI Data Log - 2014-10-22_17-39-29\n", 8, [], 250),
        ("%OBCI Data Log - 2014-10-22_17-39-29\n", 16, [], 250),
        ("%OpenBCI Raw EEG Data\n%\n%Sample Rate = 125.0 Hz\n", 16, [0.1, 0.2, 0.3], 125),
        ("%OpenBCI Raw EEG Data\n%Sample Rate = 250.0 Hz\n", 8, [0, 0, 0, "12:00:53.329"], 250),
        ("%OpenBCI Raw EEG Data\n%Sample Rate = 200.0 Hz\n", 4, [0, 0, 0, "12:00:53.329"], 200),
        (
            "%OpenBCI Raw EEG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\n"
            "%Board = OpenBCI_GUI$BoardCytonSerial\n" + "0," * 13 + "0\n",
            8,
            [0, 0, 0, 1557936053329, "12:00:53.329"],
            250,
        ),
    ],
)
@pytest.mark.parametrize("point", [".", ","])
def test_openbci_generations_without_column_names(read, title, n_channels, extra, rate_hz, point):
    signal = eeg(150, n_channels)
    rows = lines(([i, *row, *extra] for i, row in enumerate(signal)), ", ")
    recording = read(title + rows.replace(".", point))
    assert_array_equal(recording.samples, signal)
    assert (recording.rate_hz, recording.gaps) == (rate_hz, [])


@pytest.mark.parametrize(("board", "board_id"), [(b, i) for b in BOARDS for i in b.ids])
def test_a_file_that_brainflow_writes_for_each_board(tmp_path, monkeypatch, read, board, board_id):
    for module in board_shim, data_filter:  # their own lookup fails on Python 3.11
        monkeypatch.setattr(module, "files", lambda _: files("brainflow"), raising=False)
    facts = BoardShim.get_board_descr(board_id)
    signal = eeg(2400, len(facts["eeg_channels"]))
    data = np.zeros((facts["num_rows"], 2400))
    data[facts["eeg_channels"]] = signal.T
    data[facts["package_num_channel"]] = np.arange(2400) // (12 if "muse" in board.profile else 1)
    data[facts["timestamp_channel"]] = START + np.arange(2400) / facts["sampling_rate"]
    data[facts["marker_channel"], 99] = 2.5
    DataFilter.write_file(data, str(tmp_path / "written"), "w")
    content = (tmp_path / "written").read_bytes()
    if board.profile in ("crown", "brainbit"):
        with pytest.raises(RecordingError, match=rf"--board.* {board_id} \("):
            read(content)
        recording = read(content, board=board_id)
    else:
        recording = read(content)
    assert_allclose(recording.samples, signal)
    assert (recording.rate_hz, recording.gaps) == (facts["sampling_rate"], [])
    assert [(m.sample, float(m.label)) for m in recording.markers] == [(99, 2.5)]
    if find_profile(board.profile).maker != "OpenBCI":
        assert recording.channels == facts["eeg_names"].split(",")


def test_brainflow_from_an_unknown_board_is_read_once_its_columns_are_given(read):
    text = lines(([i, *row, *[0] * 30, START + i / 512, 0] for i, row in enumerate(FOUR)), "\t")
    with pytest.raises(RecordingError, match=r"BrainFlow.*rate_hz"):
        read(text)
    assert_array_equal(read(text, rate_hz=512, channels=["ch2", "ch3"]).samples, FOUR[:, :2])


@pytest.mark.parametrize("profile", ["mn8", "insight", "epoc-x"])
@pytest.mark.parametrize("resave", [str, with_decimal_commas])
def test_emotiv_pro(read, profile, resave):
    channels = list(find_profile(profile).channels)
    signal = eeg(300, len(channels), 4200)
    title, names, rows = made.emotiv_pro(signal, channels, 256).split("\n", 2)
    if resave is not str:
        names = names.replace(",", ";")
    recording = read("\n".join([title, names, resave(rows)]))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (channels, 256, [])
    assert_array_equal(recording.samples, signal)
    assert np.flatnonzero(recording.interpolated).tolist() == [30]
    assert recording.markers == [(50, "7")]
    assert recording.contact == [(0, (1,) * len(channels)), (100, (0.25,) * len(channels))]


def test_emotiv_testbench_names_its_columns_in_the_first_line(read):
    title = (
        "title:a, recorded:16.09.11 10.40.19, sampling:128, subject:b, "
        "labels:COUNTER INTERPOLATED AF3 O1 RAW_CQ CQ_AF3 CQ_O1 GYROX MARKER, units:emotiv\n"
    )
    signal = eeg(400, 2, 4200)
    rows = ([i % 129, 0, *row, 500, 4, 0, 1650, 5 * (i == 9)] for i, row in enumerate(signal))
    recording = read(title + lines(rows, ", "))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (["AF3", "O1"], 128, [])
    assert_array_equal(recording.samples, signal)
    assert (recording.markers, recording.contact) == ([(9, "5")], [(0, (1, 0))])


@pytest.mark.parametrize(
    ("header", "extra", "channels", "scale"),
    [
        ("", None, ["ch1", "ch2"], 1),
        ("", lambda i: i / 200, ["ch2", "ch3"], 1),
        ("left,right\n", None, ["left", "right"], 1),
        ("# fp1,FP2\n", None, ["Fp1", "Fp2"], 1),
        (",x,y\n", lambda i: i, ["x", "y"], 1),
        ("Time (s),C3 (mV),C4 [mV]\n", lambda i: i / 200, ["C3", "C4"], 1000),
        ("time,C3,C4\ns,V,V\n", lambda i: made.clock(START + i / 200), ["C3", "C4"], 1e6),
        ("subject,EEG 1,EEG 2\n", lambda i: "someone", ["EEG 1", "EEG 2"], 1),
    ],
)
def test_a_plain_table_with_its_rate(read, header, extra, channels, scale):
    signal = eeg(300, 2)
    text = header + lines([extra(i), *row] if extra else row for i, row in enumerate(signal))
    recordings = [read(text, rate_hz=200), read("# Sampling rate: 200 Hz\n" + text)]
    if extra and extra(1) not in (1, "someone"):
        recordings.append(read(text))
    else:
        with pytest.raises(RecordingError, match="does not state its sampling rate"):
            read(text)
    for recording in recordings:
        assert (recording.channels, recording.rate_hz, recording.gaps) == (channels, 200, [])
        assert_allclose(recording.samples, signal * scale)
