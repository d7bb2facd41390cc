"""Turns settings in seconds and hertz into the hops and bins that the kernels work in."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.channels import find_channel
from baseline_rt.errors import InvalidInputError, SettingsError
from baseline_rt.kernels.simd import aligned_zeros, padded
from baseline_rt.kernels.welch import (
    BIN_GROUP,
    Bands,
    Features,
    Transform,
    measure_epochs,
)
from baseline_rt.settings import DEFAULT_BANDS, MAX_RATE_HZ, MIN_RATE_HZ, Settings


class Framing(NamedTuple):
    """Lengths in whole samples and hops."""

    rate_hz: float
    hop: int
    segment_hops: int
    window_hops: int

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate_hz

    @property
    def lags(self) -> Ints:
        """How many hops before a window's end each of its half-overlapping segments ends."""
        step = max(self.segment_hops // 2, 1)
        return np.arange(0, self.window_hops - self.segment_hops + 1, step, dtype=np.int64)

    def bin_at(self, frequency_hz: float) -> int:
        """The first bin at or above a frequency. Bin 0 is never used."""
        return max(math.ceil(frequency_hz * self.hop_s * self.segment_hops - 1e-9), 1)


def plan_framing(rate_hz: float, settings: Settings) -> Framing:
    """Round the hop to whole samples, and the other lengths to whole hops."""
    if not isinstance(rate_hz, Real) or not MIN_RATE_HZ <= float(rate_hz) <= MAX_RATE_HZ:
        raise InvalidInputError(
            f"Expected a rate of {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz, but got {rate_hz!r}. "
            "Resample the signal, or choose another rate on the headset."
        )
    return Framing(
        float(rate_hz),
        round(settings.hop_s * float(rate_hz)),
        round(settings.segment_s / settings.hop_s),
        round(settings.window_s / settings.hop_s),
    )


def user_bins(framing: Framing, settings: Settings) -> Ints:
    """Each of the user's bands as a range of bins."""
    for name, (start_hz, stop_hz) in settings.bands.items():
        if stop_hz > framing.rate_hz / 2:
            raise SettingsError(
                f"Band {name!r} ends at {stop_hz:g} Hz, but a rate of {framing.rate_hz:g} Hz "
                f"holds nothing above {framing.rate_hz / 2:g} Hz. Lower its upper edge."
            )
        if framing.bin_at(start_hz) == framing.bin_at(stop_hz):
            raise SettingsError(
                f"Band {name!r} ({start_hz:g}-{stop_hz:g} Hz) falls between the frequencies of a "
                f"{settings.segment_s:g} s segment. Widen it, or lengthen segment_s."
            )
    return _bins(framing, settings.bands.values())


def classic_bins(framing: Framing) -> Ints:
    """The five classic bands as ranges of at least one bin."""
    bins = _bins(framing, DEFAULT_BANDS.values())
    bins[:, 1] = np.maximum(bins[:, 1], bins[:, 0] + 1)
    return bins


def _bins(framing: Framing, bands_hz: Iterable[tuple[float, float]]) -> Ints:
    return np.array([[framing.bin_at(edge) for edge in band] for band in bands_hz], np.int64)


def channel_mask(channels: Sequence[str], names: Sequence[str], setting: str) -> Bools:
    """Which of the channels a setting names; raises `SettingsError` if it names any other."""
    found = {name: find_channel(channels, name) for name in names}
    if unknown := [name for name, column in found.items() if column is None]:
        raise SettingsError(
            f"The {setting} names {', '.join(unknown)}, but the channels are {', '.join(channels)}."
        )
    return np.array([column in found.values() for column in range(len(channels))])


def reference_shares(channels: Sequence[str], settings: Settings) -> Floats:
    """Each channel's share of the signal that is subtracted from all."""
    if settings.reference == "none":
        return np.zeros(len(channels))
    names = channels if settings.reference == "average" else settings.reference
    members = channel_mask(channels, names, "reference")
    if len(channels) == 1:
        raise SettingsError("One channel less itself is silence. Set reference to 'none'.")
    return np.asarray(members / members.sum())


@lru_cache(maxsize=32)
def _fourier_tables(hop: int, segment_hops: int, n_bins: int) -> tuple[Floats, Floats]:
    """Shared between streams, so that they stay in the processor's cache."""
    phase = -2j * np.pi * np.arange(n_bins) / (hop * segment_hops)
    middle = (hop - 1) / 2
    places = np.arange(math.ceil(hop / 2)) - middle
    # Folding adds a sample at the very middle to itself.
    basis = np.exp(np.outer(places, phase)) * np.where(places == 0, 0.5, 1.0)[:, None]
    turns = np.exp(np.outer(hop * np.arange(segment_hops) + middle, phase))
    turns[:, 0] = 0.0  # removes the segment's mean
    return _in_parts(basis), _in_parts(turns)


def _in_parts(table: NDArray[np.complex128]) -> Floats:
    parts = aligned_zeros(len(table), 2, table.shape[1])
    return np.stack([table.real, table.imag], axis=1, out=parts)


def new_transform(framing: Framing, n_channels: int, stop_bin: int) -> Transform:
    """Spectra up to `stop_bin`, whose taper needs one bin more."""
    n_padded_bins = math.ceil((stop_bin + 1) / BIN_GROUP) * BIN_GROUP
    basis, turns = _fourier_tables(framing.hop, framing.segment_hops, n_padded_bins)
    return Transform(
        basis,
        turns,
        # One-sided power is 2|X|² / (N Σw²). A Hann taper has Σw² = 3N/8, and a centre tap of ½.
        scale=math.sqrt(16 / 3) / (framing.hop * framing.segment_hops) / 2,
        hops=aligned_zeros(framing.segment_hops, n_channels, 2, n_padded_bins),
        folded=aligned_zeros(len(basis), 2, padded(n_channels)),
        untapered=aligned_zeros(2, padded(n_padded_bins + 2)),
        segment=aligned_zeros(n_channels, 2 * stop_bin),
    )


def new_bands(framing: Framing, n_channels: int, bins: Ints) -> Bands:
    """An empty ring of band powers."""
    lags = framing.lags
    return Bands(bins, lags, np.zeros((lags[-1] + 1, n_channels, len(bins))))


def new_features(framing: Framing, transform: Transform, bins: Ints, reference: Floats) -> Features:
    """Empty rings for the user's bands."""
    bands = new_bands(framing, len(reference), bins)
    spectra = aligned_zeros(len(bands.powers), *transform.segment.shape)
    n_rows = 2 * int(np.diff(bins).max()) * len(bands.lags) + 1
    by_frequency = aligned_zeros(n_rows, padded(len(reference)))
    return Features(bands, reference, spectra, np.zeros(bands.powers.shape[1:]), by_frequency)


def epoch_spectra(epochs: ArrayLike, rate_hz: float, settings: Settings) -> tuple[Floats, Floats]:
    """The engine's Welch estimate over each whole epoch, with no filter and no re-referencing.

    `epochs` is `(n, n_channels, n_samples)` in µV. Returns features `(n, n_channels * n_bands)`
    in dB and covariances `(n, n_bands, n_channels, n_channels)`.
    """
    signal = np.asarray(epochs, dtype=np.float64)
    framing = plan_framing(rate_hz, settings)
    if signal.ndim != 3 or signal.shape[2] < framing.hop * framing.segment_hops:
        raise InvalidInputError(
            f"Expected epochs (n, channels, samples) of at least {settings.segment_s:g} s, "
            f"but got the shape {signal.shape}."
        )
    n_epochs, n_channels, n_samples = signal.shape
    n_hops = n_samples // framing.hop
    framing = framing._replace(window_hops=n_hops)
    hops = signal[..., -n_hops * framing.hop :].reshape(n_epochs, n_channels, n_hops, framing.hop)
    bins = user_bins(framing, settings)
    transform = new_transform(framing, n_channels, int(bins.max()))
    features = new_features(framing, transform, bins, np.zeros(n_channels))
    powers_db = np.empty((n_epochs, n_channels, len(bins)))
    covariances = np.empty((n_epochs, len(bins), n_channels, n_channels))
    measure_epochs(transform, features, np.moveaxis(hops, 1, 3).copy(), powers_db, covariances)
    return powers_db.reshape(n_epochs, -1), covariances
