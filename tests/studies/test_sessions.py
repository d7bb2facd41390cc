import numpy as np
import pytest

from baseline_rt.engine.recording import RecordedGap
from baseline_rt.errors import InvalidInputError, RecordingError
from baseline_rt.studies.sessions import TrialSelection, cut_at_markers, read_session
from tests.studies.synthetic import RATE_HZ, as_recording, imagery, save_epochs

EPOCHS, LABELS = imagery(0, n_trials=10)


def test_a_selection_picks_span_channels_and_labels_in_any_case(tmp_path):
    path = save_epochs(tmp_path / "a.npz", EPOCHS, np.char.upper(LABELS).astype("S"))
    session = read_session(path, TrialSelection(1, 9, channels=["c4", "C3", "C4"], labels=["Left"]))
    assert session.channels == ["C4", "C3"]
    assert session.labels.tolist() == ["left"] * 5
    assert np.array_equal(session.stacked(1), EPOCHS[LABELS == "left"][:, [2, 0], RATE_HZ:])


def test_a_recording_loses_its_offset_and_keeps_its_rhythm():
    rhythm = 10 * np.sin(2 * np.pi * 10 * np.arange(4 * RATE_HZ) / RATE_HZ)
    session = cut_at_markers("a", as_recording(0 * EPOCHS + rhythm, LABELS), TrialSelection())
    trials = session.stacked(4)
    assert session.labels.tolist() == LABELS.tolist()
    assert np.abs(trials.mean(axis=2)).max() < 0.1
    assert trials.std(axis=2) == pytest.approx(10 / np.sqrt(2), rel=0.02)


def test_trials_with_a_gap_or_nan_or_past_the_end_are_counted_and_left_out():
    epochs = EPOCHS.copy()
    epochs[3, 1, 300] = np.nan
    recording = as_recording(epochs, LABELS, gaps=[RecordedGap(300, 50)])
    session = cut_at_markers("a", recording, TrialSelection(1, 4.5))
    assert session.n_dropped == 3
    assert session.labels.tolist() == np.delete(LABELS, [0, 3, 9]).tolist()


def test_a_trial_of_zeros_counts_as_lost(tmp_path):
    epochs = EPOCHS * (np.arange(10) != 4)[:, None, None]
    assert (
        read_session(save_epochs(tmp_path / "a.npz", epochs, LABELS), TrialSelection()).n_dropped
        == 1
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[:3]}, "3 labels"),
        ({"labels": LABELS.astype(object)}, "plain strings"),
        ({"epochs": EPOCHS[0]}, "shape"),
        ({"epochs": EPOCHS.astype(str)}, "of type"),
        ({"epochs": EPOCHS * np.nan}, "Every trial"),
        ({"rate_hz": 0}, "rate"),
        ({"rate_hz": [128, 256]}, "Cannot read"),
    ],
)
def test_a_faulty_archive_is_explained(tmp_path, changes, message):
    path = save_epochs(tmp_path / "a.npz", **{"epochs": EPOCHS, "labels": LABELS} | changes)
    with pytest.raises(RecordingError, match=message):
        read_session(path, TrialSelection())


def test_a_damaged_archive_is_explained_wherever_the_damage_is(tmp_path):
    path = save_epochs(tmp_path / "a.npz", EPOCHS[:2, :, :8], LABELS[:2])
    whole, n_refused = path.read_bytes(), 0
    for position in range(0, len(whole), 3):
        path.write_bytes(whole[:position] + b"\x63" + whole[position + 1 :])
        try:
            read_session(path, TrialSelection())
        except InvalidInputError:
            n_refused += 1
    assert n_refused > len(whole) / 6


def test_an_unreadable_recording_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("Felt sleepy today.")
    with pytest.raises(RecordingError, match=r"notes\.txt"):
        read_session(tmp_path / "notes.txt", TrialSelection())


def test_what_is_not_there_is_answered_with_what_is(tmp_path):
    path = save_epochs(tmp_path / "a.npz", EPOCHS, LABELS)
    with pytest.raises(InvalidInputError, match="no channel T7; it has C3, Cz, C4"):
        read_session(path, TrialSelection(channels=["T7"]))
    with pytest.raises(InvalidInputError, match="markers are: left, right"):
        read_session(path, TrialSelection(labels=["feet"]))
    with pytest.raises(InvalidInputError, match=r"has 0\.50 s"):
        read_session(path, TrialSelection(start_s=3.5)).stacked(1)
    with pytest.raises(InvalidInputError, match="start < stop"):
        TrialSelection(2, 1)
