import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from baseline_rt.studies.monitoring.tallies import Tally, hourly_rate


def test_the_auc_is_scikit_learns():
    rng, tally = np.random.default_rng(0), Tally()
    for person in "abcdef":
        tally.add("high", person, rng.normal(1, 1, 300).round(1))
        tally.add("low", person, rng.normal(0, 1, 200).round(1))
    scores = [*tally.pooled("high"), *tally.pooled("low")]
    auc = tally.auc("high", "low")
    assert auc.value == pytest.approx(roc_auc_score(np.arange(3000) < 1800, scores), abs=1e-3)
    assert auc.low < auc.value < auc.high


def test_intervals_resample_people_and_not_windows():
    tally = Tally()
    for person, is_true in zip("abcd", [0, 0, 1, 1], strict=True):
        tally.add("flag", person, [is_true] * 10_000)
    mean = tally.mean("flag")
    assert (mean.low, mean.value, mean.high) == (0, 0.5, 1)


def test_a_perfect_share_still_has_an_interval():
    tally = Tally()
    for person in range(10):
        tally.add("caught", str(person), True)
    assert tally.share("caught").low == pytest.approx(0.722, abs=1e-3)


def test_no_events_still_have_an_upper_rate():
    assert hourly_rate(0, 3600).high == pytest.approx(3.689, abs=1e-3)
