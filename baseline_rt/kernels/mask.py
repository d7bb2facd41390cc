"""The mask: a weight for each sample of a window, 1 to keep it and 0 to leave it out."""

import math

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import WIDTH, load, splat, store
from baseline_rt.kernels.transients import Transients, deflection_unit

# The mask deepens between these deflections. A hard limit would let a trifle change the features.
_BEGINS, _IS_FULL = 1.7, 2.7


@subkernel
def draw_mask(mask: Floats, transients: Transients, n_channels: int) -> None:
    """Fill `mask`, row for row with `transients.whitened`, which holds one window.

    A deflection is a mean of earlier samples, so it masks those and a little more. On either side
    the mask then opens over the same length.
    """
    whitened, length = transients.whitened, transients.mean_samples
    n_rows, slope, lead = len(mask), 1 / length, round(1.2 * length)
    first_row = transients.counts[0] % n_rows
    for lane in range(0, n_channels, WIDTH):
        unit = deflection_unit(transients, lane) / (_IS_FULL - _BEGINS)
        total = depth = splat(0.0)
        for index in range(n_rows):
            row = _wrapped(first_row + index, n_rows)
            total += load(whitened, (row, lane))
            if index >= length:
                total -= load(whitened, (_wrapped(first_row + index - length, n_rows), lane))
            reached = math.copysign(total, 1.0) * unit - _BEGINS / (_IS_FULL - _BEGINS)
            depth = max(max(1 - max(1 - reached, 0.0), 0.0), depth - slope)
            store(mask, (row, lane), depth)
        # Depths are spread back over the lead in two halves, and then faded out.
        for index in range(n_rows):
            row = _wrapped(first_row + index, n_rows)
            middle = _wrapped(first_row + min(index + lead // 2, n_rows - 1), n_rows)
            end = _wrapped(first_row + min(index + lead, n_rows - 1), n_rows)
            ahead = max(load(mask, (middle, lane)), load(mask, (end, lane)))
            store(mask, (row, lane), max(load(mask, (row, lane)), ahead))
        depth = splat(0.0)
        for index in range(n_rows - 1, -1, -1):
            row = _wrapped(first_row + index, n_rows)
            depth = max(load(mask, (row, lane)), depth - slope)
            store(mask, (row, lane), 1 - depth * depth * (3 - 2 * depth))


@subkernel
def _wrapped(row: int, n_rows: int) -> int:
    return row - n_rows if row >= n_rows else row


@subkernel
def share_mask(mask: Floats, members: Ints) -> None:
    """Give every channel the least of the members' weights."""
    for row in range(len(mask)):
        least = 1.0
        for channel in range(len(members)):
            least = min(least, mask[row, channel] if members[channel] else 1.0)
        for lane in range(0, len(members), WIDTH):
            store(mask, (row, lane), splat(least))
