"""The kernels against SciPy and pyRiemann."""

from itertools import combinations

import numpy as np
import pytest
from pyriemann.geometry import distance, geodesic, mean, tangentspace
from scipy import linalg, signal

from baseline_rt import Aligner, Engine, Settings
from baseline_rt.engine.features.filter_design import design_filter
from baseline_rt.engine.features.spectra import epoch_spectra
from baseline_rt.kernels import geometry
from baseline_rt.kernels.recentring import round_robin
from tests.engine.signals import calibrated, column, names, noise

FEATURE_TOLERANCE_DB = 1e-7
TANGENT_TOLERANCE = 1e-5


def scipy_filtered(samples, rate_hz, settings):
    filtered = samples - samples[0]
    for notch_hz in settings.notches_hz:
        if notch_hz < rate_hz / 2:
            filtered = signal.lfilter(*signal.iirnotch(notch_hz, 30, fs=rate_hz), filtered, axis=0)
    sections = signal.butter(4, settings.passband_hz, "bandpass", fs=rate_hz, output="sos")
    return signal.sosfilt(sections, filtered, axis=0)


def scipy_features(window, rate_hz, settings):
    length = round(settings.hop_s * rate_hz) * round(settings.segment_s / settings.hop_s)
    hertz, density = signal.welch(window, rate_hz, nperseg=length, axis=0)
    powers = [
        density[(hertz >= low) & (hertz < high)].sum(axis=0) * hertz[1]
        for low, high in settings.bands.values()
    ]
    return 10 * np.log10(np.transpose(powers).ravel())


def covariances(n, size, seed=0, n_bands=None):
    shape = (n, size, 3 * size) if n_bands is None else (n, n_bands, size, 3 * size)
    factors = np.random.default_rng(seed).normal(size=shape) * np.arange(1, size + 1)[:, None]
    return factors @ factors.mT


@pytest.mark.parametrize("rate_hz", [100, 125, 128, 200, 250, 256, 1000])
@pytest.mark.parametrize("n_channels", [1, 4, 9, 64])
def test_features_match_scipy(rate_hz, n_channels):
    samples = noise(6, n_channels, rate_hz) + 40_000
    frame = Engine(names(n_channels), rate_hz).push(samples)[-1]
    end, length = round(frame.t * rate_hz), 8 * round(rate_hz / 4)
    window = scipy_filtered(samples, rate_hz, Settings())[end - length : end]
    expected = scipy_features(window, rate_hz, Settings())
    np.testing.assert_allclose(frame.features, expected, rtol=0, atol=FEATURE_TOLERANCE_DB)


@pytest.mark.parametrize(
    "changes",
    [
        {"bands": {"mu": (8, 12), "high": (45.5, 90)}, "passband_hz": (0.5, 100)},
        {"window_s": 4, "segment_s": 2, "hop_s": 0.5, "notches_hz": [60]},
        {"reference": "average"},
        {"reference": ["e0", "E3"]},
    ],
)
def test_other_settings_match_scipy(changes):
    settings, samples = Settings().changed(changes), noise(8)
    frame = Engine(names(4), 256, settings=settings).push(samples)[-1]
    window = scipy_filtered(samples, 256, settings)[-round(256 * settings.window_s) :]
    if settings.reference != "none":
        members = window if settings.reference == "average" else window[:, [0, 3]]
        window = window - members.mean(axis=1, keepdims=True)
    expected = scipy_features(window, 256, settings)
    np.testing.assert_allclose(frame.features, expected, rtol=0, atol=FEATURE_TOLERANCE_DB)


@pytest.mark.parametrize("passband_hz", [(1.0, 40.0), (0.1, 120.0), (10.0, 12.0)])
def test_the_band_pass_is_scipys(passband_hz):
    expected = signal.butter(4, passband_hz, "bandpass", fs=256, output="sos")
    responses = [signal.sosfreqz(s)[1] for s in (design_filter(256, passband_hz, ()), expected)]
    np.testing.assert_allclose(*responses, atol=1e-8)


@pytest.mark.parametrize("n_channels", [1, 3, 11])
def test_band_covariances_match_scipys_cross_spectra(n_channels):
    epoch = noise(4, n_channels).T
    _, [by_band] = epoch_spectra([epoch], 256, Settings())
    hertz, cross = signal.csd(epoch[:, None], epoch[None], 256, nperseg=256)
    for covariance, (low, high) in zip(by_band, Settings().bands.values(), strict=True):
        expected = cross[..., (hertz >= low) & (hertz < high)].real.sum(axis=-1)
        np.testing.assert_allclose(covariance, expected, rtol=1e-9, atol=1e-9)


def test_scores_match_their_formulas():
    engine = calibrated(noise(60), alignment="whiten", shrinkage=0.2)
    messages, statistics = engine.push(noise(5, seed=1)), engine.baseline.statistics
    residuals, covariance = column(messages, "features") - statistics.mean, statistics.covariance

    def shrunk(share):
        return (1 - share) * covariance + share * np.diag(np.diag(covariance))

    whitened = residuals @ linalg.inv(linalg.sqrtm(shrunk(0.2)))
    np.testing.assert_allclose(column(messages, "aligned"), whitened, atol=1e-9)
    np.testing.assert_allclose(column(messages, "zscores"), residuals / engine.baseline.spread)
    squared = (residuals @ linalg.inv(shrunk(statistics.shrinkage)) * residuals).sum(axis=1)
    np.testing.assert_allclose(column(messages, "distance"), np.sqrt(squared), rtol=1e-9)


@pytest.mark.parametrize(("size", "n_bands"), [(1, 1), (2, 5), (5, 9), (16, 2), (64, 1)])
def test_tangent_vectors_match_pyriemanns(size, n_bands):
    rows = covariances(12, size, n_bands=n_bands)
    aligner = Aligner(rows[:10], "riemann", frozen=True)
    references = [mean.mean_riemann(rows[:10, band]) for band in range(n_bands)]
    for row in rows[10:]:
        expected = [tangentspace.tangent_space(*pair) for pair in zip(row, references, strict=True)]
        np.testing.assert_allclose(aligner.update(row), np.ravel(expected), atol=TANGENT_TOLERANCE)


def test_the_tracked_reference_follows_pyriemanns_geodesic():
    rows = covariances(60, 4)
    aligner = Aligner(rows[:20], "riemann", start_fast=False, adaptation_s=9)
    reference = mean.mean_riemann(rows[:20])
    for row in 3 * rows[20:]:
        expected = tangentspace.tangent_space(row, reference)
        np.testing.assert_allclose(aligner.update(row, 1), expected, atol=TANGENT_TOLERANCE)
        reference = geodesic.geodesic_riemann(reference, row, 0.1)


def test_geometry_matches_pyriemanns():
    matrices, weights = covariances(9, 6), np.arange(1.0, 10.0)
    expected = [distance.distance_riemann(matrix, matrices[0]) for matrix in matrices]
    np.testing.assert_allclose(
        geometry.distance_riemann(matrices, matrices[0]), expected, atol=1e-9
    )
    expected = mean.mean_riemann(matrices, sample_weight=weights)
    np.testing.assert_allclose(geometry.mean_riemann(matrices, weights), expected, atol=1e-5)


@pytest.mark.parametrize("size", range(1, 10))
def test_a_round_robin_meets_each_pair_once(size):
    rounds = round_robin(size)
    pairs = sorted(tuple(sorted(pair)) for pair in rounds.reshape(-1, 2).tolist())
    assert pairs == list(combinations(range(size), 2))
    assert all(len(set(its.ravel())) == its.size for its in rounds)
