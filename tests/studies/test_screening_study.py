import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.datasets import open_dataset
from baseline_rt.studies.screening_study import predict_lda, study_screening, weigh_sources
from baseline_rt.studies.sessions import TrialSelection
from tests.studies.synthetic import covariances, save_imagery


def test_each_rival_weighs_the_sources_its_own_way():
    sources = [covariances(1, 2, 2000), covariances(2, 2.1, 2000), covariances(3, 16)]
    weights = weigh_sources(sources, covariances(0, n_trials=15), seed=0)
    assert weights["all"].tolist() == [1, 1, 1]
    assert weights["overlap_gate"].tolist() == [1, 1, 0]
    assert weights["screening"].tolist() == weights["nearest"].tolist() == [1, 0, 0]
    assert weights["inverse_distance"][0] / weights["inverse_distance"][2] == pytest.approx(4, 0.1)


def test_weighted_lda_is_scikit_learns_on_repeated_rows():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 3
    train = rng.normal(size=(600, 5)) + np.eye(5)[labels]
    train[300:] += 1
    weights, test = np.repeat([3, 1, 0], [300, 150, 150]), rng.normal(size=(500, 5))
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    peer.fit(train.repeat(weights, axis=0), labels.repeat(weights))
    assert np.mean(predict_lda(train, labels, weights, test) == peer.predict(test)) > 0.97


def test_screening_beats_pooling_when_most_days_are_unlike_today(tmp_path):
    unlike = (1.5, 1, 0.7)
    save_imagery(tmp_path, (1, 1, 1), 1, earlier_gains=[unlike, (1, 1, 1), unlike, unlike])
    [person] = study_screening(open_dataset(tmp_path), TrialSelection(), n_splits=3).values()
    assert person.kept_share["screening"] == pytest.approx(0.25)
    assert person.accuracy["screening"] > 0.9 > 0.7 > person.accuracy["all"]


def test_one_source_is_too_few_to_choose_from(tmp_path):
    save_imagery(tmp_path, (1, 1, 1), 1, earlier_gains=[(1, 1, 1)])
    with pytest.raises(InvalidInputError, match="has 2 in all"):
        study_screening(open_dataset(tmp_path), TrialSelection())
