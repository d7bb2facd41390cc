"""The filters' coefficients, from NumPy alone: SciPy's designers would cost the service 50 MB."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from baseline_rt.arrays import Floats
from baseline_rt.errors import SettingsError
from baseline_rt.kernels.filters import N_NOTCHES
from baseline_rt.kernels.transients import whitening_poles

_ORDER = 4
_NOTCH_QUALITY = 30.0
_PASS_THROUGH = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]


@lru_cache(maxsize=32)
def design_filter(
    rate_hz: float, passband_hz: tuple[float, float], notches_hz: tuple[float, ...]
) -> Floats:
    """Second-order sections: the notches, then the 4th-order Butterworth band-pass."""
    if passband_hz[1] >= rate_hz / 2:
        raise SettingsError(
            f"passband_hz ends at {passband_hz[1]:g} Hz, but a rate of {rate_hz:g} Hz needs it "
            f"below {rate_hz / 2:g} Hz."
        )
    notches = [_notch(notch_hz / rate_hz) for notch_hz in notches_hz if notch_hz < rate_hz / 2]
    unused = [_PASS_THROUGH] * (N_NOTCHES - len(notches))
    return np.array([*notches, *unused, *_band_pass(*(hz / rate_hz for hz in passband_hz))])


def design_envelope_filter(
    rate_hz: float, band_hz: tuple[float, float], delay_s: float, n_taps: int
) -> NDArray[np.complex128]:
    """The FIR filter that best estimates a band's analytic signal of `delay_s` ago.

    It reads the whitened signal, and is the Wiener filter for EEG with a 1/f spectrum. Its mean
    power gain within the band is 1.
    """
    frequencies_hz = np.fft.fftfreq(16 * n_taps, 1 / rate_hz).astype(np.float64)
    whitener = whitener_response(rate_hz, frequencies_hz)
    density = 1 / np.hypot(1.0, frequencies_hz)
    within = (frequencies_hz >= band_hz[0]) & (frequencies_hz <= band_hz[1])
    wanted = within * np.exp(-2j * np.pi * frequencies_hz * delay_s)
    # The floor keeps the equations well conditioned where the whitener passes nothing.
    autocorrelation = np.fft.ifft(density * np.abs(whitener) ** 2 + 1e-4).real[:n_taps]
    correlation = np.fft.ifft(density * whitener.conj() * wanted)[:n_taps]
    taps = _solve_toeplitz(autocorrelation, correlation)
    gains = np.abs(np.fft.fft(taps, len(whitener)) * whitener)[within] / 2
    return np.asarray(taps / np.sqrt(np.mean(gains**2)))


def band_pass_response(
    rate_hz: float, passband_hz: tuple[float, float], frequencies_hz: Floats
) -> NDArray[np.complex128]:
    """The frequency response of the features' filter, without its notches."""
    delay = np.exp(-2j * np.pi * frequencies_hz / rate_hz)
    sections = design_filter(rate_hz, passband_hz, ())
    stages = [np.polyval(s[2::-1], delay) / np.polyval(s[:2:-1], delay) for s in sections]
    return np.asarray(np.prod(stages, axis=0))


def whitener_response(rate_hz: float, frequencies_hz: Floats) -> NDArray[np.complex128]:
    """The frequency response of the transient detector's two high-passes."""
    delay = np.exp(-2j * np.pi * frequencies_hz / rate_hz)
    stages = [(1 + p) / 2 * (1 - delay) / (1 - p * delay) for p in whitening_poles(rate_hz)]
    return np.asarray(stages[0] * stages[1])


def _solve_toeplitz(column: Floats, target: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Levinson's recursion, which takes milliseconds where a general solver would stall streams."""
    forward, solution = np.zeros(len(column)), np.zeros_like(target)
    forward[0], solution[0] = 1 / column[0], target[0] / column[0]
    for size in range(1, len(column)):
        row = column[size:0:-1]
        error = row @ forward[:size]
        forward[: size + 1] = (forward[: size + 1] - error * forward[size::-1]) / (1 - error**2)
        solution[: size + 1] += (target[size] - row @ solution[:size]) * forward[size::-1]
    return solution


def _notch(cycles_a_sample: float) -> list[float]:
    gain = 1 / (1 + math.tan(math.pi * cycles_a_sample / _NOTCH_QUALITY))
    middle = -2 * gain * math.cos(2 * math.pi * cycles_a_sample)
    return [gain, middle, gain, 1.0, middle, 2 * gain - 1]


def _band_pass(low_cycles: float, high_cycles: float) -> list[list[float]]:
    """The analogue poles, moved to the band and through the bilinear transform."""
    low, high = math.tan(math.pi * low_cycles), math.tan(math.pi * high_cycles)
    angles = np.pi * (np.arange(_ORDER // 2) + 0.5) / _ORDER
    centres = (high - low) / 2 * 1j * np.exp(1j * angles)
    offsets = np.sqrt(centres**2 - low * high)
    sections = []
    for analogue in (*(centres + offsets), *(centres - offsets)):
        pole, gain = (1 + analogue) / (1 - analogue), (high - low) / abs(1 - analogue) ** 2
        sections.append([gain, 0.0, -gain, 1.0, -2 * pole.real, abs(pole) ** 2])
    return sections
