import sys
from pathlib import Path

import numpy as np
import pytest

from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.studies.datasets import open_dataset
from baseline_rt.studies.sessions import TrialSelection
from tests.studies.synthetic import CHANNELS, imagery, save_epochs

EPOCHS, LABELS = imagery(0, n_trials=4)


def test_people_and_sessions_sort_by_number_and_clutter_is_ignored(tmp_path):
    for name in ("s10/day1", "s2/Day10", "s2/day9", "s2/._day9", "__MACOSX/s2/day9"):
        save_epochs(tmp_path / f"{name}.npz", EPOCHS, LABELS)
    for clutter in ("participants.tsv", "s2/README.txt", "s2/notes.docx"):
        (tmp_path / clutter).write_text("notes")
    (tmp_path / "plots").mkdir()
    people = open_dataset(tmp_path)
    assert [person.name for person in people] == ["s2", "s10"]
    assert [Path(each.name).stem for each in people[0].sessions(TrialSelection())] == [
        "day9",
        "Day10",
    ]
    assert [person.name for person in open_dataset(tmp_path / "s2")] == ["s2"]


def test_runs_are_joined_and_channels_follow_the_first_session(tmp_path):
    save_epochs(tmp_path / "ann/day1/run1.npz", EPOCHS, LABELS)
    save_epochs(tmp_path / "ann/day1/run2.npz", EPOCHS[:, ::-1], LABELS, CHANNELS[::-1])
    save_epochs(tmp_path / "ann/day2.npz", EPOCHS[:, ::-1], LABELS, CHANNELS[::-1])
    first, second = open_dataset(tmp_path)[0].sessions(TrialSelection())
    assert np.array_equal(first.stacked(1), np.concatenate([EPOCHS, EPOCHS]))
    assert np.array_equal(second.stacked(1), EPOCHS)


def test_a_folder_without_sessions_is_explained(tmp_path):
    with pytest.raises(InvalidInputError, match="holds no session"):
        open_dataset(tmp_path)
    with pytest.raises(InvalidInputError, match="not a folder"):
        open_dataset(tmp_path / "absent")


def test_a_missing_moabb_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "moabb", None)
    with pytest.raises(InvalidInputError, match="pip install moabb"):
        open_dataset("moabb:BNCI2014_004")


def test_moabbs_own_fake_data_set_loads_in_microvolts(capsys):
    pytest.importorskip("moabb", reason="the moabb extra is not installed")
    people = open_dataset("moabb:fakedataset")
    sessions = people[0].sessions(TrialSelection(0, 3))
    assert (len(people), len(sessions), sessions[0].channels) == (10, 2, CHANNELS)
    assert set(sessions[0].labels) == {"fake1", "fake2", "fake3"}
    assert sessions[0].stacked(3).shape == (120, 3, 384)
    assert 10 < sessions[0].stacked(3).std() < 20
    assert capsys.readouterr().out == ""
    with pytest.raises(NotFoundError):
        open_dataset("moabb:nothing")
