"""The engine's job, less quality and drift, as the best user of each other library would do it.

Each peer takes one hop `(n_samples, n_channels)` at a call and returns the features in dB.
"""

from importlib.resources import files

import numpy as np
from brainflow import data_filter
from brainflow.data_filter import DataFilter, FilterTypes, WindowOperations
from ezmsg.sigproc import filter as filters
from ezmsg.sigproc import spectrum, window
from ezmsg.util.messages.axisarray import AxisArray
from numpy.lib.stride_tricks import sliding_window_view
from pyriemann.geometry.geodesic import geodesic_riemann
from pyriemann.geometry.tangentspace import tangent_space
from scipy import fft, signal

from baseline_rt.arrays import Floats
from baseline_rt.engine.features.filter_design import design_filter
from baseline_rt.settings import Settings

# On Python 3.11 BrainFlow cannot find its own library.
data_filter.files = lambda _: files("brainflow")

SETTINGS = Settings()
_RATE = SETTINGS.hop_s / SETTINGS.adaptation_s


class Whitener:
    """EMA whitening and Mahalanobis distance, with a new whitener every `refresh_every` rows."""

    def __init__(self, n_features: int, refresh_every: int = 1) -> None:
        self._mean, self._covariance = np.zeros(n_features), np.eye(n_features)
        self._whitener = np.eye(n_features)
        self._refresh_every, self._n_rows = refresh_every, 0

    def update(self, row: Floats) -> tuple[Floats, float]:
        residual = row - self._mean
        aligned = self._whitener @ residual
        self._mean += _RATE * residual
        self._covariance *= 1 - _RATE
        self._covariance += np.outer(_RATE * residual, residual)
        self._n_rows += 1
        if self._n_rows % self._refresh_every == 0:
            values, vectors = np.linalg.eigh(self._covariance)
            self._whitener = (vectors * values**-0.5) @ vectors.T
        return aligned, float(aligned @ aligned) ** 0.5


class Peer:
    """A filtered window, and the tables for its spectrum."""

    def __init__(self, n_channels: int, rate_hz: int, refresh_every: int = 1) -> None:
        self.rate_hz = rate_hz
        self.sections = design_filter(float(rate_hz), SETTINGS.passband_hz, SETTINGS.notches_hz)
        self.delays = np.zeros((len(self.sections), n_channels, 2))
        self.window = np.zeros((n_channels, 2 * rate_hz))
        self.segments = sliding_window_view(self.window, rate_hz, axis=1)[:, :: rate_hz // 2]
        self.taper = signal.get_window("hann", rate_hz)
        bins_hz = np.arange(int(SETTINGS.passband_hz[1]))
        self.bands = np.array(
            [(bins_hz >= low) & (bins_hz < high) for low, high in SETTINGS.bands.values()], float
        ).T
        self.scale = 2 / (3 * rate_hz * (self.taper**2).sum())
        self.whitener = Whitener(n_channels * len(SETTINGS.bands), refresh_every)

    def filter(self, hop: Floats) -> None:
        filtered, self.delays = signal.sosfilt(self.sections, hop.T, zi=self.delays)
        self.slide(filtered)

    def slide(self, by_channel: Floats) -> None:
        length = by_channel.shape[1]
        self.window[:, :-length] = self.window[:, length:]
        self.window[:, -length:] = by_channel

    def spectra(self) -> Floats:
        return fft.rfft(self.segments * self.taper)[..., : len(self.bands)]

    def finish(self, powers: Floats) -> Floats:
        features_db = 10 * np.log10(powers.ravel() + 1e-12)
        self.whitener.update(features_db)
        return features_db


class TunedNumpy(Peer):
    """`sosfilt`, a strided `rfft` and `eigh`."""

    def __call__(self, hop: Floats) -> Floats:
        self.filter(hop)
        spectra = self.spectra()
        powers = (spectra.real**2 + spectra.imag**2).sum(axis=1)
        return self.finish(self.scale * powers @ self.bands)


class LazyNumpy(TunedNumpy):
    """The same, borrowing the engine's way of refreshing the whitener only now and then."""

    def __init__(self, n_channels: int, rate_hz: int) -> None:
        super().__init__(n_channels, rate_hz, refresh_every=72)


class PlainScipy(Peer):
    """`sosfilt` and `welch`."""

    def __call__(self, hop: Floats) -> Floats:
        self.filter(hop)
        _, density = signal.welch(self.window, self.rate_hz, window=self.taper)
        return self.finish(density[:, : len(self.bands)] @ self.bands)


class BrainFlow(Peer):
    """`DataFilter` keeps no state, so each update filters the whole window again."""

    def __call__(self, hop: Floats) -> Floats:
        self.slide(hop.T)
        rate_hz, kind, hann = self.rate_hz, FilterTypes.BUTTERWORTH, WindowOperations.HANNING
        densities = []
        for channel in self.window.copy():
            DataFilter.perform_bandpass(channel, rate_hz, *SETTINGS.passband_hz, 4, kind, 0)
            for notch_hz in SETTINGS.notches_hz:
                DataFilter.perform_bandstop(
                    channel, rate_hz, notch_hz - 1, notch_hz + 1, 1, kind, 0
                )
            density, _ = DataFilter.get_psd_welch(channel, rate_hz, rate_hz // 2, rate_hz, hann)
            densities.append(density[: len(self.bands)])
        return self.finish(np.array(densities) @ self.bands)


class Ezmsg(Peer):
    """ezmsg-sigproc's transformers, called directly. Like the engine, it transforms one segment."""

    def __init__(self, n_channels: int, rate_hz: int) -> None:
        super().__init__(n_channels, rate_hz)
        self._stages = (
            filters.FilterTransformer(coef_type="sos", coefs=self.sections),
            window.WindowTransformer(newaxis="step", window_dur=1, window_shift=0.25),
            spectrum.SpectrumTransformer(
                axis="time",
                window=spectrum.WindowFunction.HANNING,
                transform=spectrum.SpectralTransform.REL_POWER,
            ),
        )
        self._axes = {"time": AxisArray.TimeAxis(fs=rate_hz)}
        self._powers = np.ones((5, n_channels, len(SETTINGS.bands)))

    def __call__(self, hop: Floats) -> Floats:
        message = AxisArray(hop, dims=["time", "ch"], axes=self._axes, stream_dim="time")
        for stage in self._stages:
            message = stage(message)
        for density in message.data:
            self._powers[1:] = self._powers[:-1]
            self._powers[0] = density[: len(self.bands)].T @ self.bands
        return self.finish(self._powers[::2].mean(axis=0))


class PyRiemann(Peer):
    """The `riemann` alignment: band covariances, their tangent vectors, and a geodesic step.

    The covariances come from the tuned NumPy spectra, and each call takes all bands at once.
    """

    def __init__(self, n_channels: int, rate_hz: int) -> None:
        super().__init__(n_channels, rate_hz)
        self._reference = np.tile(10 * np.eye(n_channels), (len(SETTINGS.bands), 1, 1))
        self._ridge = 1 + 0.02 * np.eye(n_channels)
        self._edges = [(int(low), int(high)) for low, high in SETTINGS.bands.values()]

    def __call__(self, hop: Floats) -> Floats:
        self.filter(hop)
        spectra = self.spectra()
        parts = [spectra[..., low:high].reshape(len(spectra), -1) for low, high in self._edges]
        covariances = self.scale * np.array([(part @ part.conj().T).real for part in parts])
        features_db = 10 * np.log10(covariances.diagonal(axis1=1, axis2=2).T.ravel() + 1e-12)
        covariances = covariances * self._ridge + 1e-9 * np.eye(len(spectra))
        tangent_space(covariances, self._reference)
        self._reference = geodesic_riemann(self._reference, covariances, _RATE)
        return features_db
