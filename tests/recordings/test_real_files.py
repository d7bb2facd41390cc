"""Files as the headsets' own programs saved them."""

import json
import zipfile

import numpy as np
import pytest

from baseline_rt import read_recording
from baseline_rt.errors import RecordingError


def with_separator(text, separator):
    return text.replace("\t", ",").replace(",", separator)


COPIES = {
    "semicolons, capitals and a byte-order mark": lambda text: (
        "\ufeff" + with_separator(text, ";").upper().replace("\n", "\r\n")
    ),
    "tabs and empty rows": lambda text: (
        "\n" + with_separator(text, "\t").replace("\n", "\n\n", 500) + "\n\n"
    ),
    "commas, small letters and old line endings": lambda text: (
        with_separator(text, ",").lower().replace("\n", "\r")
    ),
}


@pytest.fixture(scope="module")
def expected(real_data):
    folder = real_data / "recordings"
    entries = json.loads((folder / "expected.json").read_text())
    return [(folder / entry["path"], entry) for entry in entries]


def check(load, entry):
    if entry.get("refused"):
        with pytest.raises(RecordingError, match=r"no waveform|no EEG stream"):
            load()
        return None
    recording = load()
    assert (recording.channels, recording.rate_hz) == (entry["channels"], entry["rate_hz"])
    assert len(recording.samples) == entry["n_samples"], entry["path"]
    ends = [entry["first_sample_uv"], entry["last_sample_uv"]]
    np.testing.assert_allclose(recording.samples[[0, -1]], ends, atol=1e-3, rtol=0)
    return recording


def test_every_file_gives_its_known_values(expected):
    for path, entry in expected:
        check(lambda path=path: read_recording(path), entry)


@pytest.mark.parametrize("copy", COPIES)
def test_so_does_a_copy_of_each_text_file(expected, read, copy):
    for path, entry in expected:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                text = archive.read(archive.namelist()[0]).decode().replace("\r\n", "\n")
        elif path.suffix in (".csv", ".txt"):
            text = path.read_text()
        else:
            continue
        if recording := check(lambda text=text: read(COPIES[copy](text)), entry):
            original = read_recording(path)
            assert recording.gaps == original.gaps
            assert [m.sample for m in recording.markers] == [m.sample for m in original.markers]
            assert recording.contact == original.contact


def test_only_real_losses_are_gaps(expected):
    found = {
        path.stem: [round(gap.n_lost / entry["rate_hz"], 1) for gap in read_recording(path).gaps]
        for path, entry in expected
        if not entry.get("refused")
    }
    assert {name: gaps for name, gaps in found.items() if gaps} == {
        "cueing_19min_gap": [1160.4],
        "emotivpro_insight_2019": [1.5, 4.7],
        "clock_resets": [273.6],
        # In these the packet counter jumps.
        "2016_cyton_railed": [0.0, 0.1, 0.3, 0.2, 0.4, 0.4],
        "v5_cyton_two_channels_on": [0.1],  # it restarts, so the clock counts
        "v5_daisy_railed_gain1": [0.0],
        "BrainFlow-RAW_ganglion": [0.0],
    }


def test_makers_flags_and_rails_come_with_the_samples(real_data):
    folder = real_data / "recordings"
    insight = read_recording(folder / "emotiv-csv/emotivpro_insight_2019.csv")
    assert insight.interpolated.sum() == 3245
    assert {contact.quality[1] for contact in insight.contact} == {0.0}
    game = read_recording(folder / "mind-monitor/raw256_personA_game_medium_contact.zip")
    assert len(game.markers) == 64
    assert {contact.quality for contact in game.contact} == {(1, 1, 1, 1), (0.5, 1, 1, 0.5)}
    daisy = read_recording(folder / "openbci-gui/v5_daisy_railed_gain1.txt")
    assert daisy.rails_uv == (-4_500_000, 4_500_000)


FIELD_REFUSALS = {
    "xdf_says_128_is_256.xdf": "give 256 as `rate_hz`",
    "mindmonitor_osc_slow_stamps.csv": "give 256 as `rate_hz`",
    "emotivpro_no_eeg.csv": "no raw EEG.*motion, metrics, band power",
    "windows_1252_units_row.csv": "Save it as UTF-8",
    "ragged_rows.txt": "rows differ in width: line 7 ",
}


def test_users_files_give_their_values_or_the_true_cause(real_data):
    folder = real_data / "field-cases"
    for entry in json.loads((folder / "expected.json").read_text()):
        path, options = folder / entry["file"], {}
        if cause := FIELD_REFUSALS.get(path.name):
            with pytest.raises(RecordingError, match=cause):
                read_recording(path)
            if "rate_hz" not in cause:
                continue
            options = {"rate_hz": 256}
        recording = read_recording(path, **options)
        found = [recording.channels, round(recording.rate_hz, 2), len(recording.samples)]
        assert found == [entry["channels"], entry["rate_hz"], entry["n_samples"]], path.name
