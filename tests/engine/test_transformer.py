import pickle

import numpy as np
import pytest
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from pyriemann.geometry.mean import mean_riemann
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

from baseline_rt import Aligner, AlignmentTransformer, BaselineError
from tests.studies.synthetic import covariances, imagery

FEATURES = np.random.default_rng(0).normal(size=(60, 5))
BANDED = np.stack([covariances(0), covariances(1)], axis=1)
DRIFT = (1.6, 1, 0.6)


@pytest.mark.parametrize("rows", [FEATURES, covariances(0), BANDED], ids=["ema", "one", "bands"])
def test_a_row_depends_on_earlier_rows_of_its_session_alone(rows):
    fitted = AlignmentTransformer(seconds=2).fit(rows[:20])
    later = 3 * rows[20:]
    whole = fitted.transform(later)
    aligner = Aligner(rows[:20], "ema" if rows.ndim == 2 else "riemann")
    assert np.array_equal(whole, [aligner.update(row, 2) for row in later])
    assert np.array_equal(fitted.transform(later[:7]), whole[:7])
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).transform(later), whole)
    mixed = fitted.transform(later, groups=["a", "b"] * 20)
    assert np.array_equal(mixed[1::2], fitted.transform(later[1::2]))


@pytest.mark.parametrize(
    ("output", "classifier"), [("vectors", LogisticRegression()), ("matrices", MDM())]
)
def test_a_pipeline_with_pyriemann_survives_drift(output, classifier):
    steps = Covariances(), AlignmentTransformer(output=output), classifier
    assert make_pipeline(*steps).fit(*imagery(0)).score(*imagery(1, DRIFT)) > 0.9
    assert make_pipeline(Covariances(), MDM()).fit(*imagery(0)).score(*imagery(1, DRIFT)) < 0.6


def test_matrices_are_recentred_on_the_identity():
    matrices = AlignmentTransformer(output="matrices").fit(BANDED).transform(9 * BANDED)
    assert matrices.shape == BANDED.shape
    np.testing.assert_allclose(mean_riemann(matrices[30:, 1]), np.eye(3), atol=0.3)


def test_a_search_over_days_chooses_tracking():
    days = [imagery(day, gains) for day, gains in enumerate([(1, 1, 1), DRIFT, DRIFT[::-1]])]
    rows = np.log(np.concatenate([epochs for epochs, _ in days]).var(axis=2))
    labels, groups = np.concatenate([labels for _, labels in days]), np.repeat([0, 1, 2], 60)
    pipeline = clone(make_pipeline(AlignmentTransformer(), LogisticRegression()))
    grid = {"alignmenttransformer__alignment": ["zscore", "ema"]}
    search = GridSearchCV(pipeline, grid, cv=LeaveOneGroupOut())
    search.fit(rows, labels, groups=groups, alignmenttransformer__groups=groups)
    assert search.best_params_ == {"alignmenttransformer__alignment": "ema"}
    assert search.best_score_ > 0.85


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        AlignmentTransformer().transform(FEATURES)
    with pytest.raises(BaselineError, match="gives vectors"):
        AlignmentTransformer(output="matrices").fit(FEATURES)
    with pytest.raises(BaselineError, match="covariances"):
        AlignmentTransformer().fit(imagery(0)[0])
    fitted = AlignmentTransformer().fit(FEATURES)
    with pytest.raises(BaselineError, match=r"shape \(5,\)"):
        fitted.transform(FEATURES[0])
    with pytest.raises(BaselineError, match="a group for each"):
        fitted.transform(FEATURES, groups=[1, 2])
