"""Which columns of a table are channels, in which unit, and which rows are samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from baseline_rt.errors import RecordingError
from baseline_rt.recordings import table
from tests.recordings import samples as made
from tests.recordings.samples import START, eeg, lines

RATE = "# Sampling rate: 250\n"
THREE, EIGHT = eeg(1500, 3), eeg(1500, 8, 200_000)
NAMES = ["Fp1", "Fp2", "O1"]
OTHER_COLUMNS = {
    "a row number": lambda i: i,
    "a counter that wraps": lambda i: (i + 20) % 32,
    "seconds": lambda i: f"{i / 250:.3f}",
    "milliseconds": lambda i: 4 * i,
    "uptime with jitter": lambda i: 900 + i / 250 + i % 7 / 9000,
    "Unix milliseconds in bursts": lambda i: int(START * 1000) + i // 10 * 40,
    "a date": lambda i: made.clock(START + i / 250),
    "a date with a zone": lambda i: made.clock(START + i / 250).replace(" ", "T") + "+01:00",
    "a date of twelve hours": lambda i: f"11/14/2023 10:13:{20 + i / 250:06.3f} PM",
    "a word": lambda i: "rest",
}


@pytest.mark.parametrize("header", ["", "x,y,z,w\n"])
@pytest.mark.parametrize("position", [0, 3])
@pytest.mark.parametrize("kind", OTHER_COLUMNS)
def test_a_counter_a_time_or_text_never_becomes_a_channel(read, kind, position, header):
    rows = [[*r[:position], OTHER_COLUMNS[kind](i), *r[position:]] for i, r in enumerate(THREE)]
    recording = read(RATE + header + lines(rows))
    assert_array_equal(recording.samples, THREE)
    assert recording.gaps == []


def test_a_first_column_of_signal_is_not_taken_for_brainflows_counter(read):
    signal = eeg(600, 6)
    recording = read(lines(([*row, START + i / 250] for i, row in enumerate(signal)), "\t"))
    assert_array_equal(recording.samples, signal)
    assert recording.rate_hz == 250


def test_a_column_that_may_be_eeg_is_not_left_out_silently(read, caplog):
    text = RATE + lines([["Fp1", "S1", "Battery"], *THREE])
    assert read(text).channels == ["Fp1"]
    assert "Not taken as EEG: 'S1'." in caplog.text
    caplog.clear()
    assert read(text, channels=["EEG FP1", "s1"]).channels == ["Fp1", "S1"]
    assert caplog.text == ""


@pytest.mark.parametrize(
    "header",
    [
        "Fp1,Fp2,O1\nmV,mV,mV\n",
        "Fp1,Fp2,O1\n[mV],(mV),millivolts\n",
        "mV,mV,mV\nFp1,Fp2,O1\n",
        "Fp1,Fp2,O1,AccX,AccY,AccZ,Battery\nmV,mV,mV,g,g,g,%\n",
        "# Units: mV\nFp1,Fp2,O1\n",
        "Fp1/mV,Fp2 in mV,O1 \uff08mV\uff09\n",
    ],
)
def test_a_unit_is_found_wherever_it_stands(read, header):
    recording = read(
        RATE + header + lines([*row, 0, 0, 0, 0] if "Acc" in header else row for row in THREE)
    )
    assert recording.channels == NAMES
    assert_allclose(recording.samples, THREE * 1000)


@pytest.mark.parametrize("unit", ["\ufffdV", "?V", "ÂµV", "碌V"])
@pytest.mark.parametrize("header", ["Fp1,Fp2,O1\n{0},{0},{0}\n", "Fp1 ({0}),Fp2 ({0}),O1 ({0})\n"])
def test_a_damaged_unit_is_never_guessed(read, header, unit):
    with pytest.raises(RecordingError, match="unit of 'Fp1' is damaged"):
        read(RATE + header.format(unit) + lines(THREE))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((RATE + "Fp1,Fp2,O1\nµV,µV,µV\n" + lines(THREE)).encode("cp1252"), "Save it as UTF-8"),
        ((RATE + lines(eeg(30_000, 3)) + "# Größe\n").encode("cp1252"), "Save it as UTF-8"),
        (RATE + "Fp1,Fp2,O1\nmV,bits,mV\n" + lines(THREE), "gives 'bits' for 'Fp2'"),
        (RATE + lines([NAMES, *THREE[:9], [1, 2, 3, 4], *THREE]), "line 12 has 4 cells instead"),
        (RATE + lines([NAMES, *THREE[:9], [1, 2], *THREE]), "line 12 has 2 cells instead of 3"),
        (RATE + lines([NAMES, *THREE[:9], ["#DIV/0!"] * 3, *THREE]), "Line 12, column 1"),
        (RATE + lines([NAMES, ["\u22121.5"] * 3, *THREE]), "Line 3, column 1"),
        (RATE + lines([NAMES, *[[987, '"1,003"', 990]] * 9]), "thousands or decimals"),
        (lines([["Timestamp", "MOT.Q0", "POW.AF3.Theta"], *THREE]), "no raw EEG.*band power"),
        (lines([["TimeStamp", "Delta_TP9", "HSI_TP9"], *THREE]), "no raw EEG.*band power"),
        (b"\0\0\0\x64\0\0\0\x1f" + bytes(99), "MNE.*FIF"),
        (b"MATLAB 5.0 MAT-file" + bytes(99), "MNE.*EEGLAB"),
        ("Brain Vision Data Exchange Header File Version 1.0\n", "MNE.*BrainVision"),
        (b"PAR1" + bytes(99), "Parquet"),
    ],
    ids=range(14),
)
def test_a_refusal_names_the_true_cause(read, content, message):
    with pytest.raises(RecordingError, match=message):
        read(content)


def test_notes_and_repeated_names_among_the_samples_are_passed_over(read):
    rows = [NAMES, *THREE[:9], ["Second run"], NAMES, [*THREE[9], "a note"], *THREE[10:]]
    assert_array_equal(read(RATE + lines(rows)).samples, THREE)


@pytest.mark.parametrize("block_chars", [2000, table.BLOCK_CHARS])
@pytest.mark.parametrize(("names", "empty"), [(NAMES, ",,"), (NAMES, "NA,NA,NA"), (["O1"], '""')])
def test_rows_of_separators_are_lost_samples_and_blank_lines_nothing(
    read, caplog, monkeypatch, names, empty, block_chars
):
    monkeypatch.setattr(table, "BLOCK_CHARS", block_chars)
    monkeypatch.setattr(table, "_HEAD_CHARS", block_chars)
    signal = THREE[:, : len(names)]
    rows = [names, *signal[:700], *[[empty]] * 12, [""], *signal[700:900], ["  "], *signal[900:]]
    recording = read(RATE + lines([*rows, [empty]]))
    assert_array_equal(recording.samples, np.insert(signal, [700] * 12, np.nan, axis=0))
    assert "12 empty rows" in caplog.text


def test_a_time_column_tells_lost_rows_from_spacing(read, caplog):
    rows = [[i / 250, *row, int(i == 900)] for i, row in enumerate(THREE)]
    rows[500:502] = [[",,,,"]] * 2
    rows.insert(100, [",,,,"])
    recording = read(lines([["time", *NAMES, "Marker"], *rows]))
    assert np.flatnonzero(np.isnan(recording.samples[:, 0])).tolist() == [500, 501]
    assert (len(recording.samples), recording.markers, caplog.text) == (1500, [(900, "1")], "")


@pytest.mark.parametrize(
    ("centre_uv", "peak_uv", "rails_uv"),
    [(750, 1100, (0, 1682.815)), (725, 1450, (0, 1450)), (0, 725, (-725, 725))],
)
def test_a_muses_rails_follow_where_its_signal_lies(read, centre_uv, peak_uv, rails_uv):
    signal = eeg(600, 4, centre_uv)
    assert read(made.muse_lsl(signal)).rails_uv == ((0, 1682.815) if centre_uv else (-1000, 999.5))
    signal[99] = peak_uv
    assert read(made.muse_lsl(signal)).rails_uv == rails_uv


@pytest.mark.parametrize("names", [None, ["CP3", "C3", "F5", "PO3", "PO4", "F6", "C4", "CP4"]])
@pytest.mark.parametrize(("rate_hz", "cycle"), [(250, 25), (256, 32)])
def test_neurosity(read, rate_hz, cycle, names):
    numbers = [*range(700), *range(703, 1503)]
    rows = [
        [
            n % cycle,
            *row,
            "cue" if n == 9 else "0" * (rate_hz == 256),
            round(1000 * (START + n / rate_hz)),
        ]
        for n, row in zip(numbers, EIGHT, strict=True)
    ]
    header = [["Sample Count", *names, "Marker", "Timestamp"]] if names else []
    recording = read(lines([*header, *rows], ", "))
    assert recording.channels == (names or [f"EEG {n}" for n in range(1, 9)])
    assert_array_equal(recording.samples, EIGHT)
    assert (recording.rate_hz, recording.gaps, recording.markers) == (
        rate_hz,
        [(700, 3)],
        [(9, "cue")],
    )


def test_openvibe_with_gaps_between_its_epochs(read):
    names = [
        "Time:128Hz",
        "Epoch",
        "left",
        "right",
        "top",
        "Event Id",
        "Event Date",
        "Event Duration",
    ]
    rows = [[i / 128 + i // 128 * 10, i // 128, *row, "", "", ""] for i, row in enumerate(THREE)]
    rows[5][-3:] = "32000:32010", "0.04:0.04", "0:0"
    recording = read(lines([names, *rows]))
    assert (recording.channels, recording.rate_hz) == (["left", "right", "top"], 128)
    assert recording.gaps == [(row, 1280) for row in range(128, 1500, 128)]
    assert recording.markers == [(5, "32000"), (5, "32010")]
    with pytest.raises(RecordingError, match="spectrum or features"):
        read(lines([["Time:3x4:128", *names[1:]], *rows]))


def test_openvibe_1_states_its_rate_in_its_first_row(read):
    rows = [[i / 240, *row, "" if i else 240] for i, row in enumerate(THREE)]
    recording = read(lines([["Time (s)", *NAMES, "Sampling Rate"], *rows], ";"))
    assert (recording.channels, recording.rate_hz) == (NAMES, 240)


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "others",
    [["Battery Level", "Counter", "Validation Indicator"], ["CNT", "BAT", "VALID", "DT", "STATUS"]],
)
def test_unicorn_recorder(read, others, has_names):
    def other(name, n):
        counts = {"C": n + 1, "B": 93.333, "V": int(n != 30), "D": 4.1, "S": 7 * (n == 50)}
        return counts[name[0]]

    numbers = [*range(700), *range(705, 1505)]
    names = [f"EEG {n}" for n in range(1, 9)]
    header = [*names, *(f"{kind} {axis}" for kind in ("ACC", "GYR") for axis in "XYZ"), *others]
    rows = [
        [*row, 0.02, 0.87, -0.47, 0.6, 1.3, 0.4, *(other(name, n) for name in others)]
        for n, row in zip(numbers, EIGHT, strict=True)
    ]
    recording = read(lines([header] * has_names + rows))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (names, 250, [(700, 5)])
    assert_array_equal(recording.samples, EIGHT)
    assert np.flatnonzero(recording.interpolated).tolist() == [30]
    assert recording.markers == [(50, "7")] * ("STATUS" in others)
