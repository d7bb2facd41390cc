"""MNE itself reads each output, and writes each input."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from baseline_rt import BaselineError, Recording, read_recording
from baseline_rt.cli.app import app
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.sources.simulator import Simulator
from baseline_rt.store.store import Store
from tests.recordings.samples import MUSE, START
from tests.recordings.test_commands import run
from tests.servers import Server

mne = pytest.importorskip("mne")
mne_bids = pytest.importorskip("mne_bids")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# After 10 s, 100 s are lost, which exports shorten to 60.
MARKERS = {"007": 5.0, "left": 75.0, "in the burst": 80.25}


def a_recording():
    """AF8 is dead, and AF7 has a second of noise."""
    samples = Simulator(seed=3, blinks_per_minute=0).read(40 * 256) * [1, 1, 0, 1]
    samples[20 * 256 : 21 * 256, 1] += np.random.default_rng(0).normal(0, 40, 256)
    markers = [RecordedMarker(round(256 * (s % 60)), label) for label, s in MARKERS.items()]
    return Recording(samples, MUSE, 256, markers, [RecordedGap(2560, 25600)], start_time=START)


def record(path, recording):
    with RecordingEngine(path, MUSE, 256) as engine:
        list(engine.run(recording))
    return path


@pytest.fixture(scope="module")
def sitting(tmp_path_factory):
    return record(tmp_path_factory.mktemp("Ada Lovelace") / "lovelace.brt", a_recording())


def check_annotations(raw, channels_of=lambda note: note.get("ch_names")):
    notes = list(raw.annotations)
    onsets = {note["description"]: note["onset"] for note in notes}
    assert {label: onsets[label] for label in MARKERS} == pytest.approx(MARKERS, abs=1e-4)
    skips = [note for note in notes if note["description"] == "BAD_ACQ_SKIP"]
    assert {(round(note["onset"], 4), round(note["duration"], 4)) for note in skips} == {(10, 60)}
    [burst] = [note for note in notes if note["onset"] == pytest.approx(80)]
    assert burst["description"].startswith("BAD_")
    assert list(channels_of(burst)) == ["AF7"]
    assert 1 <= burst["duration"] <= 1.5


def check_rejection(raw):
    assert raw.info["bads"] == ["AF8"]
    events, ids = mne.events_from_annotations(raw, {label: i for i, label in enumerate(MARKERS, 1)})
    epochs = mne.Epochs(raw, events, ids, 0, 0.5, baseline=None, preload=True)
    assert epochs.events[:, 2].tolist() == [1, 2]


def test_to_mne_has_the_values_and_makes_mne_reject_what_is_bad():
    recording = a_recording()
    raw = recording.to_mne()
    assert raw.info["meas_date"].timestamp() == START
    assert_allclose(np.delete(raw.get_data().T, slice(2560, 70 * 256), 0), recording.samples / 1e6)
    check_annotations(raw)
    check_rejection(raw)


@pytest.mark.parametrize("suffix", [".bdf", ".fif"])
def test_an_export_carries_the_assessment_and_reads_back_without_it(sitting, tmp_path, suffix):
    run("export", sitting, path := tmp_path / f"out{suffix}")
    assert list(tmp_path.iterdir()) == [path]
    raw = mne.io.read_raw(path)
    check_annotations(raw)
    if suffix == ".bdf":
        whole = raw.annotations.description == "BAD_channel"
        raw.info["bads"] = list(raw.annotations.ch_names[whole][0])
        raw.annotations.delete(whole)
    check_rejection(raw)
    back = read_recording(path)
    assert [label for _, label in back.markers if not label.startswith("gap")] == [*MARKERS]
    assert_allclose(back.samples[~back.interpolated], a_recording().samples, atol=1e-3)


def test_a_rate_that_cannot_be_assessed_is_still_converted(sitting, tmp_path, caplog):
    run("export", sitting, tmp_path / "a.bdf", "--rate-hz", 2048)
    assert mne.io.read_raw(tmp_path / "a.bdf").info["sfreq"] == 2048
    assert "none are marked" in caplog.text


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a-annot.fif"])
@pytest.mark.parametrize("start_time", [START, None])
def test_mne_lays_an_annotations_file_on_the_signal(tmp_path, name, start_time):
    recording = replace(a_recording(), start_time=start_time)
    recording.markers.append(RecordedMarker(9000, "größe, #2"))
    run("analyze", record(tmp_path / "a.brt", recording), "--annotations", tmp_path / name)
    raw = recording.to_mne().set_annotations(mne.read_annotations(tmp_path / name))
    check_annotations(raw)
    [whole] = [note for note in raw.annotations if note["description"] == "BAD_channel"]
    assert (whole["duration"], whole["ch_names"]) == (100, ("AF8",))


def test_bids_is_valid_holds_no_name_and_mne_reads_it(sitting, tmp_path):
    root, data = tmp_path / "bids", tmp_path / "data"
    with Store(data) as store:
        folder = store.recordings_folder(store.person("Ada Lovelace"))
        record(folder / "1.brt", a_recording())
        record(folder / "2.brt", Recording(Simulator().read(2560), MUSE, 256))
    run("export", sitting, "--bids", root, "--task", "cue")
    run("export", "--bids", root, "--person", "Ada Lovelace", "--data-dir", data, "--task", "cue")
    assert [path.name for path in sorted(root.rglob("*.bdf"))] == [
        f"sub-{subject}_task-cue_run-{number}_eeg.bdf"
        for subject, number in [("01", "01"), ("02", "01"), ("02", "02")]
    ]
    for path in root.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert b"lovelace" not in (str(path).encode() + content).lower()
    for subject in "01", "02":
        path = mne_bids.BIDSPath(subject, task="cue", run="01", datatype="eeg", root=root)
        raw = mne_bids.read_raw_bids(path)
        check_annotations(raw, lambda note: note["extras"]["channel"].split(","))
        check_rejection(raw)
    validator = Path(sys.executable).with_name("bids-validator-deno")
    done = subprocess.run([validator, root, "--json"], capture_output=True, text=True, check=False)
    issues = json.loads(done.stdout)["issues"]["issues"]
    assert ([each for each in issues if each["severity"] == "error"], done.returncode) == ([], 0)
    with pytest.raises(BaselineError, match="person's name"):
        run("export", "--bids", root, "--person", "Ada Lovelace", "--subject", "ada")


def test_bids_goes_on_past_a_bad_file_and_spares_a_folder_that_is_no_data_set(sitting, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("Felt sleepy.")
    arguments = ["export", str(bad), str(sitting), "--bids", str(tmp_path / "bids")]
    assert CliRunner().invoke(app, arguments).exit_code == 1
    assert [path.name[:6] for path in tmp_path.rglob("*.bdf")] == ["sub-01"]
    with pytest.raises(BaselineError, match="new or empty folder"):
        run("export", sitting, "--bids", tmp_path)


@pytest.fixture(params=[("a_raw.fif", "FIF"), ("a.set", "EEGLAB"), ("a.vhdr", "BrainVision")])
def foreign(request, tmp_path):
    name, kind = request.param
    info = mne.create_info([*MUSE, "EOG"], 256, ["eeg"] * 4 + ["eog"])
    raw = mne.io.RawArray(np.pad(a_recording().samples, [(0, 0), (0, 1)]).T / 1e6, info)
    raw.set_annotations(mne.Annotations([2, 5], 0, ["007", "left"])).crop(1)
    raw.save(tmp_path / name) if kind == "FIF" else raw.export(tmp_path / name)
    return tmp_path / name, kind


def test_mnes_formats_open_in_microvolts_with_their_markers(foreign):
    recording = read_recording(foreign[0])
    assert (recording.channels, recording.rate_hz) == (MUSE, 256)
    assert_allclose(recording.samples, a_recording().samples[256:], atol=1e-3)
    found = [(row, label.removeprefix("Comment/")) for row, label in recording.markers]
    assert found[-2:] == [(256, "007"), (1024, "left")]
    assert read_recording(foreign[0], channels=["eog", "tp9"]).channels == ["EOG", "TP9"]


def test_without_the_extra_or_in_a_zip_the_message_names_the_format(foreign, monkeypatch):
    path, kind = foreign
    with zipfile.ZipFile(zipped := path.with_suffix(".zip"), "w") as archive:
        archive.write(path, path.name)
    with pytest.raises(BaselineError, match=f"{kind}.*Unpack"):
        read_recording(zipped)
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(BaselineError, match=rf"{kind}.*\.\[mne\]"):
        read_recording(path)


def test_without_the_extra_bdf_and_annotations_are_still_written(sitting, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mne", None)
    run("export", sitting, tmp_path / "a.bdf")
    run("analyze", sitting, "--annotations", tmp_path / "a.txt")
    assert "BAD_channel,AF8" in (tmp_path / "a.txt").read_text()
    with pytest.raises(BaselineError, match="`mne` extra"):
        run("export", sitting, "--bids", tmp_path / "bids")


def test_a_persons_recordings_can_come_from_a_service_elsewhere(tmp_path):
    with Store(tmp_path / "data") as store:
        record(store.recordings_folder(store.person("ada")) / "1.brt", a_recording())
    with Server(tmp_path / "data") as server:
        run("export", "--bids", tmp_path / "bids", "--person", "ada", "--url", server.url)
    assert len(list(tmp_path.glob("bids/sub-01/eeg/*.bdf"))) == 1
