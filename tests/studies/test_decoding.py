from dataclasses import replace

import numpy as np
import pytest

from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import ALIGNMENTS
from baseline_rt.studies.datasets import open_dataset
from baseline_rt.studies.decoder import RECIPES, align_sessions, measure_trials
from baseline_rt.studies.decoding import measure_drift, study_decoding
from baseline_rt.studies.sessions import TrialSelection, TrialSession
from tests.studies.synthetic import CHANNELS, RATE_HZ, imagery, save_epochs, save_imagery

RECIPE = RECIPES["filter-bank"]


def study(folder, recipe=RECIPE, **options):
    return list(
        study_decoding(open_dataset(folder), TrialSelection(0.25, 3.75), recipe, **options).values()
    )


def mean(people, measure, alignment):
    return np.mean([getattr(person, measure)[alignment] for person in people])


def session_of(epochs, labels):
    return TrialSession("a", list(epochs), labels, CHANNELS, RATE_HZ, 0)


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_tracking_rescues_a_decoder_from_drift_along_the_classes(tmp_path, recipe):
    [person] = study(save_imagery(tmp_path, (1.6, 1, 0.6), n_people=1), recipe)
    assert max(person.accuracy[fixed] for fixed in ("none", "zscore", "whiten")) < 0.6
    assert min(person.accuracy["ema"], person.accuracy["riemann"]) > 0.85
    assert person.shift["ema"] < 0.2 * person.shift["none"]
    assert person.shift["zscore"] == pytest.approx(person.shift["none"])
    assert person.drift["none"].angle_deg < 45


def test_drift_across_the_classes_is_steadied_for_no_gain(tmp_path):
    [person] = study(save_imagery(tmp_path, (1, 1.3, 1), n_people=1))
    assert person.shift["ema"] < 0.2 * person.shift["none"]
    assert person.accuracy["none"] > 0.95
    assert person.drift["none"].angle_deg > 80


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_a_trial_depends_on_no_later_trial_and_no_other_session(alignment):
    first, second = (measure_trials(session_of(*imagery(seed)), RECIPE) for seed in (0, 1))
    early = replace(second, features=second.features[:20], covariances=second.covariances[:20])
    calibration = first.rows(alignment)
    _, whole = align_sessions([first, second], calibration, alignment, RECIPE)
    [part] = align_sessions([early], calibration, alignment, RECIPE)
    assert np.array_equal(whole[:20], part)


def test_the_published_recipe_is_linear_power_and_variance():
    epochs, labels = imagery(0)
    features = measure_trials(session_of(epochs, labels), RECIPES["baseline-study"]).features
    # Cz is white noise of 25 µV² over 64 Hz.
    assert features.mean(axis=0)[3:6] == pytest.approx(25 * np.array([4, 5, 17]) / 64, rel=0.1)
    assert features[:, 9:] == pytest.approx(epochs.var(axis=2))


@pytest.mark.parametrize(("n_classes", "angle_deg"), [(2, 60), (3, 0)])
def test_the_angle_is_to_the_space_of_the_class_means(n_classes, angle_deg):
    labels = np.arange(6000) % n_classes
    means = np.array([[0, 0, 0], [3, 0, 0], [0, 3, 0]])
    train = np.random.default_rng(0).normal(size=(6000, 3)) + means[labels]
    drift = measure_drift(train, labels.astype(str), train + np.array([1, np.sqrt(3), 0]))
    assert drift.angle_deg == pytest.approx(angle_deg, abs=3)
    assert np.hypot(drift.along, drift.across) == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("classifier", ["logistic", "lda"])
def test_a_rare_class_counts_as_much_as_a_common_one(tmp_path, classifier):
    for day in (1, 2):
        epochs, labels = imagery(day, n_trials=200)
        is_used = (labels == "left") | (np.arange(200) < 40)
        save_epochs(tmp_path / f"day{day}.npz", epochs[is_used], labels[is_used])
    recipe = replace(RECIPE, classifier=classifier)
    assert study(tmp_path, recipe)[0].accuracy["ema"] > 0.9
    assert study(tmp_path, recipe, shuffle_seed=0)[0].accuracy["ema"] < 0.68


def test_a_dead_channel_does_not_stop_the_study(tmp_path):
    [person] = study(save_imagery(tmp_path, (1, 0, 1), 1, earlier_gains=[(1, 0, 1)]))
    assert min(person.accuracy.values()) > 0.8
    assert max(person.shift.values()) < 1


def test_unusable_splits_and_labels_are_explained(tmp_path):
    epochs, labels = imagery(0)
    save_epochs(tmp_path / "day1.npz", epochs, labels)
    with pytest.raises(InvalidInputError, match="has 1 in all"):
        study(tmp_path)
    save_epochs(tmp_path / "day2.npz", epochs, ["feet"] * 60)
    with pytest.raises(InvalidInputError, match="feet, which no training"):
        study(tmp_path)
    save_epochs(tmp_path / "day1.npz", epochs, ["feet"] * 60)
    with pytest.raises(InvalidInputError, match=r"got feet \(60\)"):
        study(tmp_path)


def test_real_motor_imagery_gains_from_ema_and_keeps_it_live(real_data):
    people = study(real_data / "motor-imagery", n_train=3, live=True)
    assert np.mean([person.live for person in people]) > mean(people, "accuracy", "ema") - 0.01
    assert mean(people, "accuracy", "ema") > max(mean(people, "accuracy", "none") + 0.02, 0.79)
    assert mean(people, "shift", "ema") < 0.2 * mean(people, "shift", "none")


def test_one_class_defeats_tracking_unless_it_is_frozen_after_a_mixed_opening(tmp_path):
    [person] = study(save_imagery(tmp_path, (1.6, 1, 0.6), n_people=1))
    assert max(person.one_class["none"], person.one_class["ema"]) < 0.75
    assert person.one_class["frozen"] > 0.9


def test_real_motor_imagery_gains_from_aligners_defaults(real_data):
    people = study(real_data / "motor-imagery", RECIPES["plain"], n_train=3)
    assert mean(people, "accuracy", "ema") > mean(people, "accuracy", "none") + 0.02


def test_real_motor_imagery_with_shuffled_labels_gives_chance(real_data):
    people = study(real_data / "motor-imagery", n_train=3, shuffle_seed=0)
    for alignment in ALIGNMENTS:
        assert mean(people, "accuracy", alignment) == pytest.approx(0.5, abs=0.03)
