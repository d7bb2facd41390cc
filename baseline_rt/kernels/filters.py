"""From raw samples to filtered ones, one hop at a time, noting what the filter would hide."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.faults import FLAT, MISSING, POP, RAILED
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import WIDTH, Lanes, aligned_zeros, load, padded, splat, store

N_NOTCHES = 2
N_SECTIONS = N_NOTCHES + 4

# Beyond the rails of any amplifier: such a value is corrupt.
MAX_SAMPLE_UV = 1e7
# A step this large would ring in the high-pass for seconds, so it is taken out of the offset.
MAX_STEP_UV = 5000.0
# Muse and Cyton. A channel frozen there is railed, even if nobody has stated the rails.
_COMMON_RAILS_UV = (1000.0, 187_500.0)

# Rows of `Filters.traits`: mean or largest squares over a hop. `diff2` is the second difference.
POWER, DIFF2_POWER, LARGEST_DIFF2, MAINS_POWER = range(4)
# Then the filtered signal's highest value, and the negative of its lowest.
HIGHEST, DEEPEST = 4, 5


class Filters(NamedTuple):
    """A cascade of two notches and four band-pass sections for each channel."""

    sections: Floats  # (N_SECTIONS, 6), as SciPy lays out second-order sections
    flat_samples: int  # a value repeated this often means a frozen channel
    rails_uv: Floats  # (2,): values at or beyond these are railed
    offset_uv: Floats  # (n_channels,)
    last_uv: Floats  # (n_channels, 2): the last sample, with and without its offset
    repeats: Ints  # (n_channels,)
    faults: Ints  # (n_channels,)
    # These have a channel in each lane.
    delays: Floats  # (N_SECTIONS + 1, 2, n_lanes); the last holds the notched value and its slope
    notched: Floats  # (hop, n_lanes): before the band-pass
    filtered: Floats  # (hop, n_lanes)
    traits: Floats  # (6, n_lanes)


def new_filters(sections: Floats, n_channels: int, hop: int, flat_samples: int) -> Filters:
    """Filters at rest, which take each channel's first value as its offset."""
    n_lanes = padded(n_channels)
    return Filters(
        sections,
        flat_samples,
        rails_uv=np.array([-np.inf, np.inf]),
        offset_uv=np.zeros(n_channels),
        last_uv=np.tile([np.nan, 0.0], (n_channels, 1)),
        repeats=np.zeros(n_channels, np.int64),
        faults=np.zeros(n_channels, np.int64),
        delays=aligned_zeros(N_SECTIONS + 1, 2, n_lanes),
        notched=aligned_zeros(hop, n_lanes),
        filtered=aligned_zeros(hop, n_lanes),
        traits=aligned_zeros(6, n_lanes),
    )


@subkernel
def filter_hop(filters: Filters, raw_uv: Floats) -> None:
    """Filter `raw_uv` `(hop, n_channels)` into `filtered`, and fill in `traits` and `faults`."""
    n_channels = raw_uv.shape[1]
    for channel in range(n_channels):
        filters.faults[channel] = _remove_offset(filters, raw_uv, channel)
    for first_channel in range(0, n_channels, WIDTH):
        _run_cascade(filters, first_channel)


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
        if not abs(value) < MAX_SAMPLE_UV:
            faults |= MISSING
            value = np.nan
        elif abs(value - previous) < MAX_STEP_UV:
            level = value - offset
        else:
            faults |= 0 if np.isnan(previous) else POP
            offset = value - level
        if value <= low_uv or value >= high_uv:
            faults |= RAILED
        previous = value
        filters.filtered[index, channel] = level
    filters.last_uv[channel, 0], filters.last_uv[channel, 1] = previous, level
    filters.offset_uv[channel], filters.repeats[channel] = offset, repeats
    return faults & ~FLAT if faults & RAILED else faults


@subkernel
def _at_common_rail(value_uv: float) -> bool:
    muse_uv, cyton_uv = _COMMON_RAILS_UV
    return abs(abs(value_uv) - muse_uv) < 1 or abs(value_uv) > cyton_uv - 1


@subkernel
def _biquad(
    sections: Floats, section: int, value: Lanes, delay: tuple[Lanes, Lanes]
) -> tuple[Lanes, tuple[Lanes, Lanes]]:
    """One step of the transposed direct form II."""
    result = sections[section, 0] * value + delay[0]
    return result, (
        sections[section, 1] * value + delay[1] - sections[section, 4] * result,
        sections[section, 2] * value - sections[section, 5] * result,
    )


@subkernel
def _delay(delays: Floats, section: int, lane: int) -> tuple[Lanes, Lanes]:
    # A dead channel would decay into denormal numbers, which are slow.
    return load(delays, (section, 0, lane)) + 1e-30, load(delays, (section, 1, lane))


@subkernel
def _run_cascade(filters: Filters, lane: int) -> None:
    # The sections are written out so that their delays stay in registers.
    sections, delays, signal = filters.sections, filters.delays, filters.filtered
    d0, d1, d2 = _delay(delays, 0, lane), _delay(delays, 1, lane), _delay(delays, 2, lane)
    d3, d4, d5 = _delay(delays, 3, lane), _delay(delays, 4, lane), _delay(delays, 5, lane)
    previous, slope = _delay(delays, N_SECTIONS, lane)
    power = diff2_power = largest_diff2 = mains_power = splat(0.0)
    highest = deepest = splat(-np.inf)
    for index in range(len(signal)):
        raw = load(signal, (index, lane))
        value, d0 = _biquad(sections, 0, raw, d0)
        value, d1 = _biquad(sections, 1, value, d1)
        store(filters.notched, (index, lane), value)
        mains, diff2 = raw - value, value - previous - slope
        previous, slope = value, value - previous
        mains_power += mains * mains
        diff2_power += diff2 * diff2
        largest_diff2 = max(largest_diff2, diff2 * diff2)
        value, d2 = _biquad(sections, 2, value, d2)
        value, d3 = _biquad(sections, 3, value, d3)
        value, d4 = _biquad(sections, 4, value, d4)
        value, d5 = _biquad(sections, 5, value, d5)
        power += value * value
        highest, deepest = max(highest, value), max(deepest, 0.0 - value)
        store(signal, (index, lane), value)
    for section, (first, second) in enumerate((d0, d1, d2, d3, d4, d5, (previous, slope))):
        store(delays, (section, 0, lane), first)
        store(delays, (section, 1, lane), second)
    store(filters.traits, (POWER, lane), power / len(signal))
    store(filters.traits, (DIFF2_POWER, lane), diff2_power / len(signal))
    store(filters.traits, (LARGEST_DIFF2, lane), largest_diff2)
    store(filters.traits, (MAINS_POWER, lane), mains_power / len(signal))
    store(filters.traits, (HIGHEST, lane), highest)
    store(filters.traits, (DEEPEST, lane), deepest)
