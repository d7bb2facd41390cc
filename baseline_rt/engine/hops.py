"""The filtered signal hop by hop, with each channel's damage, for epochs and for `assess`.

A frame's scores are about a whole window, after repair. These are about one hop as it came. They
read the pipeline's own measures: its fault bits, its detector of deflections, and its levels
against the noise floor.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.kernels import faults
from baseline_rt.kernels.filters import DIFF2_POWER, MAX_SAMPLE_UV, POWER
from baseline_rt.kernels.window_stats import HIGH_FREQUENCY, N_BANDS
from baseline_rt.settings import DEFAULT_BANDS

ARTIFACTS = faults.BLINK | faults.MUSCLE | faults.MOTION | faults.POP

# One row each for high-frequency power, the power of the filtered signal's slope, which stresses
# beta and gamma, the squared deflection, and the passband's power. The last limit is high because
# alpha and sleep raise that power too.
_FAST, _SLOPE, _SLOW, _WHOLE = range(4)
_LIMITS = 10 ** (np.array([[7.0], [9.0], [13.0], [15.0]]) / 10)
# So much of the hop before is only its filter's ringing.
_RINGING = 10 ** (np.array([[-13.0], [-10.0], [-10.0], [-4.0]]) / 10)
# A deflection on three channels in four counts for more.
_SHARED_GAIN, _MIN_SHARING_CHANNELS = 10**0.4, 3
_HARMFUL_MAINS = faults.MAINS | faults.POOR_CONTACT


class Hop(NamedTuple):
    """All but `filtered` have one entry for each channel."""

    filtered: Floats  # (hop, n_channels) in µV, before re-referencing, and NaN where lost
    excess_db: Floats  # how far the worst measure is over its limit
    is_fast: Bools  # whether a measure of fast activity outweighs the deflection
    faults: Ints  # bits of `faults` that need no weighing
    named: Ints  # the reasons of the window that ends here
    ends_frozen: Bools  # whether the last values repeat, though not yet for long enough to be flat


class HopReader:
    """Takes each hop from a pipeline that has just processed it."""

    def __init__(self, path: FeaturePipeline) -> None:
        self._path = path
        self._levels = np.zeros((len(_LIMITS), len(path.channels)))
        centres_hz = np.mean(list(DEFAULT_BANDS.values()), axis=1)
        self._slope_gains = (2 * np.sin(np.pi * centres_hz / path.framing.rate_hz)) ** 2

    def read(self) -> Hop:
        """The newest hop. Call it once a hop."""
        path, n_channels = self._path, len(self._path.channels)
        pipeline, filters = path.pipeline, path.pipeline.filters
        usual, traits = 10 ** (pipeline.quality.usual / 10), filters.traits[:, :n_channels]
        filtered = filters.filtered[:, :n_channels]
        slopes = filtered[1:] - filtered[:-1]
        levels = np.array(
            [
                traits[DIFF2_POWER] / usual[:, HIGH_FREQUENCY],
                (slopes**2).sum(axis=0) / len(slopes) / (usual[:, :N_BANDS] @ self._slope_gains),
                pipeline.repair.transients.largest[0, :n_channels] ** 2,
                traits[POWER] / usual[:, :N_BANDS].sum(axis=1),
            ]
        )
        excess = (levels - _RINGING * self._levels) / _LIMITS
        self._levels = levels
        if n_channels >= _MIN_SHARING_CHANNELS:
            slow = excess[_SLOW]
            shared = np.minimum(slow, np.sort(slow)[(n_channels - 1) // 4])
            excess[_SLOW] = np.maximum(slow, _SHARED_GAIN * shared)

        is_lost = ~(np.abs(pipeline.raw_uv) < MAX_SAMPLE_UV)
        known = filters.faults | pipeline.guidance.lasting_faults
        known |= faults.MISSING * is_lost.any(axis=0)
        known |= faults.MAINS * (path.reasons & _HARMFUL_MAINS == _HARMFUL_MAINS)
        return Hop(
            filtered=np.where(is_lost, np.nan, filtered),
            excess_db=10 * np.log10(np.maximum(excess.max(axis=0), 1e-6)),
            is_fast=np.maximum(excess[_FAST], excess[_SLOPE]) > excess[_SLOW],
            faults=known,
            named=path.reasons.copy(),
            ends_frozen=filters.repeats[:n_channels] > 1,
        )


def name_artifact(named: Ints, is_fast: bool) -> int:
    """The commonest artifact among the reasons of some windows, or else what the hops suggest."""
    bits = named[named & ARTIFACTS != 0] & ARTIFACTS
    if bits.size:
        return int(np.bincount(bits & -bits).argmax())
    return faults.MUSCLE if is_fast else faults.MOTION


def cut(hops: Mapping[int, Floats], rows: range, shape: tuple[int, ...]) -> Floats:
    """Samples `(len(rows), n_channels)` from hops of that `shape`. A missing hop gives NaN."""
    length, lost = shape[0], np.full(shape, np.nan)
    indices = hops_under(rows, length)
    joined = np.concatenate([hops.get(index, lost) for index in indices])
    return joined[rows.start - indices.start * length :][: len(rows)]


def hops_under(rows: range, length: int) -> range:
    """The numbers of the hops that hold some samples."""
    return range(rows.start // length, (rows.stop - 1) // length + 1)
