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
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.hop_damage import N_HOP_MEASURES, HopDamage, judge_hop
from baseline_rt.settings import DEFAULT_BANDS

ARTIFACTS = faults.BLINK | faults.MUSCLE | faults.MOTION | faults.POP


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
        self._path, n_channels = path, len(path.channels)
        centres_hz = np.mean(list(DEFAULT_BANDS.values()), axis=1)
        self._state = HopDamage(
            path.pipeline,
            slope_gains=(2 * np.sin(np.pi * centres_hz / path.framing.rate_hz)) ** 2,
            levels=np.zeros((n_channels, N_HOP_MEASURES)),
            excess=np.zeros((n_channels, N_HOP_MEASURES)),
            filtered=np.zeros_like(path.pipeline.raw_uv),
            excess_db=np.zeros(n_channels),
            is_fast=np.zeros(n_channels, np.int64),
            faults=np.zeros(n_channels, np.int64),
        )
        self._judge = bind(judge_hop, self._state)
        self._repeats = path.pipeline.filters.repeats[:n_channels]

    def read(self) -> Hop:
        """The newest hop. Call it once a hop."""
        self._judge()
        state = self._state
        return Hop(
            filtered=state.filtered.copy(),
            excess_db=state.excess_db.copy(),
            is_fast=state.is_fast.astype(bool),
            faults=state.faults.copy(),
            named=self._path.reasons.copy(),
            ends_frozen=self._repeats > 1,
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
