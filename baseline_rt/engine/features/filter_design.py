"""The filter's coefficients, in closed form: SciPy's designer would cost the service 50 MB."""

import math
from functools import lru_cache

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.errors import SettingsError
from baseline_rt.kernels.filters import N_NOTCHES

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
