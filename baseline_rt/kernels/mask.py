"""The mask: a weight for each sample of a window, 1 to keep it and 0 to leave it out."""

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.rings import later
from baseline_rt.kernels.simd import WIDTH, load, splat, store
from baseline_rt.kernels.transients import Transients, deflection_unit

# The mask deepens between these deflections. A hard limit would let a trifle change the features.
_BEGINS, _IS_FULL = 1.7, 2.7
# How far the mask reaches back from a deflection, in lengths of its mean.
LEAD = 1.2


@subkernel
def draw_mask(depths: Floats, transients: Transients, lane: int) -> None:
    """Fill the last rows of `depths` with the mask of the window in `transients`, in time order.

    A deflection is a mean of earlier samples, so it masks those and a little more: the `LEAD`,
    for which `depths` has spare rows. On either side the mask then opens over the mean's length.
    """
    whitened, length = transients.whitened, transients.mean_samples
    n_rows, slope, lead = len(whitened), 1 / length, len(depths) - len(whitened)
    row = oldest = transients.counts[0] % n_rows
    unit = deflection_unit(transients, lane) / (_IS_FULL - _BEGINS)
    total = depth = splat(0.0)
    for index in range(n_rows):
        change = load(whitened, (row, lane))
        if index >= length:
            change -= load(whitened, (oldest, lane))
            oldest = later(oldest, n_rows)
        total += change
        reached = abs(total) * unit - _BEGINS / (_IS_FULL - _BEGINS)
        depth = max(min(max(reached, 0.0), 1.0), depth - slope)
        store(depths, (index, lane), depth)
        row = later(row, n_rows)
    for index in range(n_rows, len(depths)):
        store(depths, (index, lane), depth)
    # Depths are spread back over the lead in two halves, and then faded out.
    depth = splat(0.0)
    for index in range(n_rows - 1, -1, -1):
        ahead = max(load(depths, (index + lead // 2, lane)), load(depths, (index + lead, lane)))
        depth = max(max(load(depths, (index, lane)), ahead), depth - slope)
        store(depths, (index + lead, lane), 1 - depth * depth * (3 - 2 * depth))


@subkernel
def share_mask(mask: Floats, members: Ints) -> None:
    """Give every channel the least of the members' weights."""
    for row in range(len(mask)):
        least = 1.0
        for channel in range(len(members)):
            least = min(least, mask[row, channel] if members[channel] else 1.0)
        for lane in range(0, len(members), WIDTH):
            store(mask, (row, lane), splat(least))
