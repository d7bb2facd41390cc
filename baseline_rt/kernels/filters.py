"""From raw samples to filtered ones, one hop at a time, noting what the filter would hide."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.faults import FLAT, MISSING, POP, RAILED
from baseline_rt.kernels.jit import subkernel

N_NOTCHES = 2
N_SECTIONS = N_NOTCHES + 4

# Beyond the rails of any amplifier: such a value is corrupt.
_MAX_SAMPLE_UV = 1e7
# A step this large would ring in the high-pass for seconds, so it is taken out of the offset.
_MAX_STEP_UV = 5000.0
# Muse and Cyton. A channel frozen there is railed, even if nobody has stated the rails.
_COMMON_RAILS_UV = (1000.0, 187_500.0)

# Columns of `Filters.traits`: mean or largest squares over a hop. A kink is a second difference.
POWER, KINK_POWER, LARGEST_KINK, MAINS_POWER = range(4)


class Filters(NamedTuple):
    """A cascade of two notches and four band-pass sections for each channel."""

    sections: Floats  # (N_SECTIONS, 6), as SciPy lays out second-order sections
    flat_samples: int  # a value repeated this often means a frozen channel
    rails_uv: Floats  # (2,): values at or beyond these are railed
    delays: Floats  # (n_channels, N_SECTIONS, 2)
    offset_uv: Floats  # (n_channels,)
    last_uv: Floats  # (n_channels, 4): the last raw, offset-free and notched sample, and its slope
    repeats: Ints  # (n_channels,)
    filtered: Floats  # (n_channels, hop)
    traits: Floats  # (n_channels, 4)
    faults: Ints  # (n_channels,)


def new_filters(sections: Floats, n_channels: int, hop: int, flat_samples: int) -> Filters:
    """Filters at rest, which take each channel's first value as its offset."""
    last_uv = np.zeros((n_channels, 4))
    last_uv[:, 0] = np.nan
    return Filters(
        sections,
        flat_samples,
        np.array([-np.inf, np.inf]),
        np.zeros((n_channels, N_SECTIONS, 2)),
        np.zeros(n_channels),
        last_uv,
        np.zeros(n_channels, np.int64),
        np.zeros((n_channels, hop)),
        np.zeros((n_channels, 4)),
        np.zeros(n_channels, np.int64),
    )


@subkernel
def filter_hop(filters: Filters, raw_uv: Floats) -> None:
    """Filter `raw_uv` `(hop, n_channels)` into `filtered`, and fill in `traits` and `faults`."""
    for channel in range(raw_uv.shape[1]):
        filters.faults[channel] = _remove_offset(filters, raw_uv, channel)
        _run_cascade(filters, channel)


@subkernel
def _remove_offset(filters: Filters, raw_uv: Floats, channel: int) -> int:
    """Hold the last value through lost samples, and resume from it without a step."""
    previous, level = filters.last_uv[channel, 0], filters.last_uv[channel, 1]
    offset, repeats = filters.offset_uv[channel], filters.repeats[channel]
    low_uv, high_uv = filters.rails_uv[0], filters.rails_uv[1]
    faults = 0
    for index in range(raw_uv.shape[0]):
        value = raw_uv[index, channel]
        repeats = repeats + 1 if value == previous else 0
        if repeats >= filters.flat_samples:
            faults |= RAILED if _at_common_rail(value) else FLAT
        if not abs(value) < _MAX_SAMPLE_UV:
            faults |= MISSING
            value = np.nan
        elif abs(value - previous) < _MAX_STEP_UV:
            level = value - offset
        else:
            faults |= 0 if np.isnan(previous) else POP
            offset = value - level
        if value <= low_uv or value >= high_uv:
            faults |= RAILED
        previous = value
        filters.filtered[channel, index] = level
    filters.last_uv[channel, 0], filters.last_uv[channel, 1] = previous, level
    filters.offset_uv[channel], filters.repeats[channel] = offset, repeats
    return faults & ~FLAT if faults & RAILED else faults


@subkernel
def _at_common_rail(value_uv: float) -> bool:
    muse_uv, cyton_uv = _COMMON_RAILS_UV
    return abs(abs(value_uv) - muse_uv) < 1 or abs(value_uv) > cyton_uv - 1


@subkernel
def _biquad(
    sections: Floats, section: int, value: float, delay: tuple[float, float]
) -> tuple[float, tuple[float, float]]:
    """One step of the transposed direct form II."""
    result = sections[section, 0] * value + delay[0]
    return result, (
        sections[section, 1] * value + delay[1] - sections[section, 4] * result,
        sections[section, 2] * value - sections[section, 5] * result,
    )


@subkernel
def _run_cascade(filters: Filters, channel: int) -> None:
    # The sections are written out so that their delays stay in registers.
    sections, delays, signal = filters.sections, filters.delays[channel], filters.filtered[channel]
    d0, d1 = (delays[0, 0], delays[0, 1]), (delays[1, 0], delays[1, 1])
    d2, d3 = (delays[2, 0], delays[2, 1]), (delays[3, 0], delays[3, 1])
    d4, d5 = (delays[4, 0], delays[4, 1]), (delays[5, 0], delays[5, 1])
    previous, slope = filters.last_uv[channel, 2], filters.last_uv[channel, 3]
    power = kink_power = largest_kink = mains_power = 0.0
    for index in range(len(signal)):
        value, d0 = _biquad(sections, 0, signal[index], d0)
        value, d1 = _biquad(sections, 1, value, d1)
        mains_power += (signal[index] - value) ** 2
        kink = (value - previous - slope) ** 2
        previous, slope = value, value - previous
        kink_power += kink
        largest_kink = max(largest_kink, kink)
        value, d2 = _biquad(sections, 2, value, d2)
        value, d3 = _biquad(sections, 3, value, d3)
        value, d4 = _biquad(sections, 4, value, d4)
        value, d5 = _biquad(sections, 5, value, d5)
        power += value * value
        signal[index] = value
    for section, (first, second) in enumerate((d0, d1, d2, d3, d4, d5)):
        # A dead channel would otherwise decay into denormal numbers, which are slow.
        alive = abs(first) + abs(second) > 1e-30
        delays[section, 0], delays[section, 1] = first * alive, second * alive
    filters.last_uv[channel, 2], filters.last_uv[channel, 3] = previous, slope
    filters.traits[channel, POWER] = power / len(signal)
    filters.traits[channel, KINK_POWER] = kink_power / len(signal)
    filters.traits[channel, LARGEST_KINK] = largest_kink
    filters.traits[channel, MAINS_POWER] = mains_power / len(signal)
