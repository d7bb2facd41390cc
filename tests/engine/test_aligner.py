import numpy as np
import pytest

from baseline_rt import Aligner, BaselineError, Engine
from tests.studies.synthetic import muse_recording


def rows(n, seed=0):
    mixing = np.random.default_rng(99).normal(size=(6, 6)) + 2 * np.eye(6)
    return np.random.default_rng(seed).normal(size=(n, 6)) @ mixing + 50


def aligned(aligner, stream, **keywords):
    return np.array([aligner.update(row, **keywords) for row in stream])


def test_the_fixed_alignments_do_what_they_say():
    calibration = rows(3000)
    assert (aligned(Aligner(calibration, "none"), calibration) == calibration).all()
    expected = (calibration - calibration.mean(axis=0)) / calibration.std(axis=0, ddof=1)
    np.testing.assert_allclose(aligned(Aligner(calibration, "zscore"), calibration), expected)
    whitened = aligned(Aligner(calibration, "whiten", shrinkage=1e-9), calibration)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(6), atol=1e-6)


@pytest.mark.parametrize("seconds", [0.25, 5])
def test_adaptation_is_in_seconds(seconds):
    aligner = Aligner(rows(500), start_fast=False, adaptation_s=100, shrinkage=1)
    spread, shifted = rows(500).std(axis=0), rows(500).mean(axis=0) + 0.1
    left = aligned(aligner, [shifted] * round(100 / seconds + 1), seconds=seconds)[-1]
    # The covariance shrinks meanwhile, since these rows have no spread.
    np.testing.assert_allclose(left * spread, 0.1 * np.exp(-1 + 1 / 6), rtol=0.06)


def test_ema_learns_a_new_mean_and_covariance():
    aligner = Aligner(rows(500), adaptation_s=60, shrinkage=None)
    late = aligned(aligner, 3 * rows(8000, seed=1), seconds=0.25)[-2000:]
    assert np.abs(late.mean(axis=0)).max() < 0.1
    assert np.abs(late.std(axis=0) - 1).max() < 0.25


def test_a_row_counts_as_a_frame_if_the_calibrations_rows_overlap_and_else_as_a_trial():
    recording = muse_recording(0, 70)
    messages = Engine(recording.channels, recording.rate_hz).run(recording)
    frames = np.array([message.features for message in messages if message.type == "frame"])
    for calibration, seconds in (frames, 0.25), (frames[::8], 4):
        told = aligned(Aligner(calibration, shrinkage=1), frames, seconds=seconds)
        assert np.array_equal(aligned(Aligner(calibration), frames), told)


def test_each_new_day_is_learned_within_a_few_rows():
    aligner = Aligner(rows(500))
    for offset in (5, -5):
        day = aligned(aligner, rows(200, seed=1) + offset, seconds=4)
        assert np.abs(day[20:].mean(axis=0)).max() < 0.3
        aligner.restart()


def test_freezing_and_spoiled_rows_keep_the_state():
    aligner, twin = Aligner(rows(100)), Aligner(rows(100))
    assert np.isnan(aligner.update([np.nan, 1, 2, 3, 4, 5])).all()
    aligner.reconfigure(frozen=True)
    aligned(aligner, rows(100) + 9)
    aligner.reconfigure(frozen=False)
    assert (aligned(aligner, rows(50, seed=1)) == aligned(twin, rows(50, seed=1))).all()


@pytest.mark.parametrize("alignment", ["zscore", "ema"])
def test_constant_repeated_and_few_rows_stay_finite(alignment):
    calibration = np.column_stack([rows(3), rows(3), np.full(3, 0.1)])
    assert np.abs(aligned(Aligner(calibration, alignment), [*calibration] * 200)).max() < 10


def test_singular_covariances_stay_finite():
    signal = np.random.default_rng(0).normal(size=(40, 5, 100))
    signal -= signal.mean(axis=1, keepdims=True)
    covariances = signal @ signal.mT
    aligner = Aligner(covariances[:20], "riemann")
    assert np.abs(aligned(aligner, covariances[20:])).max() < 2
    assert np.isfinite(aligner.update(np.zeros((5, 5)))).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Aligner(rows(1)), "at least two"),
        (lambda: Aligner(rows(9), "riemann"), "covariances"),
        (lambda: Aligner(rows(9) * np.nan), "row 0"),
        (lambda: Aligner(rows(9), "pca"), "alignment"),
        (lambda: Aligner(rows(9)).update([1, 2]), r"shape \(6,\)"),
        (lambda: Aligner(rows(9)).update(rows(1)[0], seconds=-1), "seconds"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(BaselineError, match=words):
        call()
