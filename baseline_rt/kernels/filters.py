"""From raw samples to filtered ones, one hop at a time, noting what the filter would hide."""

from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.faults import FLAT, MISSING, POP, RAILED
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import (
    WIDTH,
    Lanes,
    aligned_zeros,
    lane_of,
    load,
    load_clipped,
    padded,
    splat,
    store,
    where,
)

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
    faults: Ints  # (n_channels,)
    # These have a channel in each lane.
    last_uv: Floats  # (n_lanes,): the last sample, or NaN if it was lost
    level_uv: Floats  # (n_lanes,): the last one that came, without its offset
    offset_uv: Floats  # (n_lanes,)
    repeats: Floats  # (n_lanes,): how often the last sample has repeated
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
        faults=np.zeros(n_channels, np.int64),
        last_uv=np.full(n_lanes, np.nan),
        level_uv=np.zeros(n_lanes),
        offset_uv=np.zeros(n_lanes),
        repeats=np.zeros(n_lanes),
        delays=aligned_zeros(N_SECTIONS + 1, 2, n_lanes),
        notched=aligned_zeros(hop, n_lanes),
        filtered=aligned_zeros(hop, n_lanes),
        traits=aligned_zeros(6, n_lanes),
    )


@subkernel
def filter_hop(filters: Filters, raw_uv: Floats) -> None:
    """Filter `raw_uv` `(hop, n_channels)` into `filtered`, and fill in `traits` and `faults`."""
    for lane in range(0, raw_uv.shape[1], WIDTH):
        _remove_offset(filters, raw_uv, lane)
        _run_cascade(filters, lane)


@subkernel
def _remove_offset(filters: Filters, raw_uv: Floats, lane: int) -> None:
    """Hold the last value through lost samples, and resume from it without a step."""
    previous, level = load(filters.last_uv, (lane,)), load(filters.level_uv, (lane,))
    offset, repeats = load(filters.offset_uv, (lane,)), load(filters.repeats, (lane,))
    low_uv, high_uv = filters.rails_uv[0], filters.rails_uv[1]
    flat = railed = missing = popped = splat(0.0)
    for index in range(len(raw_uv)):
        value = load_clipped(raw_uv, (index, lane))
        repeats = where(value == previous, repeats + 1, 0.0)
        is_frozen, is_there = repeats >= filters.flat_samples, abs(value) < MAX_SAMPLE_UV
        flat = where(is_frozen, FLAT, flat)
        railed = where(is_frozen, _if_at_common_rail(value, RAILED, railed), railed)
        missing = where(is_there, missing, MISSING)
        value = where(is_there, value, np.nan)
        railed = where(value <= low_uv, RAILED, where(value >= high_uv, RAILED, railed))
        step = abs(value - previous)
        popped = where(step >= MAX_STEP_UV, POP, popped)
        level = where(step < MAX_STEP_UV, value - offset, level)
        offset = where(step < MAX_STEP_UV, offset, where(is_there, value - level, offset))
        previous = value
        store(filters.filtered, (index, lane), level)
    store(filters.last_uv, (lane,), previous)
    store(filters.level_uv, (lane,), level)
    store(filters.offset_uv, (lane,), offset)
    store(filters.repeats, (lane,), repeats)
    faults = where(railed, railed, flat) + missing + popped
    for channel in range(lane, min(lane + WIDTH, len(filters.faults))):
        filters.faults[channel] = lane_of(faults, channel - lane)


@subkernel
def _if_at_common_rail(value_uv: Lanes, if_so: Lanes, otherwise: Lanes) -> Lanes:
    muse_uv, cyton_uv = _COMMON_RAILS_UV
    otherwise = where(abs(value_uv) > cyton_uv - 1, if_so, otherwise)
    return where(abs(abs(value_uv) - muse_uv) < 1, if_so, otherwise)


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
