import numpy as np
import pytest

from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.datasets import open_dataset
from baseline_rt.studies.deviation import study_deviation
from baseline_rt.studies.sessions import TrialSelection
from tests.studies.synthetic import save_rest_and_task


def study(folder, channels=(), **options):
    return study_deviation(
        open_dataset(folder), TrialSelection(channels=channels), **options
    ).montages


def mean(montage, method, metric="balanced_accuracy"):
    return np.mean([getattr(scores, metric) for scores in montage.scores[method]])


def test_a_change_on_one_channel_is_found_and_traced_to_it(tmp_path):
    montages = study(save_rest_and_task(tmp_path, [0.6] * 4))
    assert list(montages) == ["T7/T8", "all"]
    pair = montages["T7/T8"]
    assert mean(pair, "personal_held_out", "auc") > 0.99
    assert mean(pair, "centred_held_out") > 0.95 > 0.8 > mean(pair, "population")
    assert pair.personal_importance[:, :5].sum(axis=1).min() > 0.8
    assert pair.alpha_change_db == pytest.approx(20 * np.log10(0.6) / 2, abs=0.5)


def test_the_population_classifier_leans_on_the_channel_that_changes(tmp_path):
    [montage] = study(save_rest_and_task(tmp_path, [100] * 3), ["Cz", "T7"]).values()
    at_cz, at_t7 = montage.population_importance.mean(axis=0).reshape(2, 5).sum(axis=1)
    assert at_t7 > 0.2 > abs(at_cz)


def test_with_no_effect_only_the_published_protocol_beats_chance(tmp_path):
    [montage] = study(save_rest_and_task(tmp_path, [1] * 20), ["T7", "Cz", "T8"]).values()
    assert mean(montage, "personal", "auc") > 0.58
    # Half of the windows are rest, however many of them a fold scores.
    assert mean(montage, "personal_held_out", "accuracy") == pytest.approx(
        mean(montage, "personal_held_out")
    )
    for method in ("personal_held_out", "population", "centred_held_out"):
        assert mean(montage, method, "auc") < 0.56


def test_too_few_people_and_an_unknown_rest_are_explained(tmp_path):
    with pytest.raises(InvalidInputError, match="at least 3 people"):
        study(save_rest_and_task(tmp_path, [1] * 2))
    with pytest.raises(InvalidInputError, match="labels are rest, sums"):
        study(save_rest_and_task(tmp_path, [1] * 3), rest="relax")


def test_on_real_data_the_personal_lead_rests_on_scoring_the_baseline(real_data):
    pair = study(real_data / "sam40", ["T7", "T8"])["T7/T8"]
    assert mean(pair, "personal") == pytest.approx(0.69, abs=0.02)
    assert mean(pair, "personal_held_out") == pytest.approx(mean(pair, "population"), abs=0.03)
