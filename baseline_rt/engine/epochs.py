"""The epoch stage: one `epoch` message for each marker, once its samples have come."""

import math
from bisect import insort
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.reasons import name_reasons
from baseline_rt.engine.hops import Hop, HopReader, cut, hops_under, name_artifact
from baseline_rt.errors import LimitError, SettingsError
from baseline_rt.kernels import faults
from baseline_rt.kernels.reliability import can_carry_on
from baseline_rt.messages import Epoch, Marker
from baseline_rt.settings import EARLIEST_EPOCH_S, EpochSettings

MAX_LATE_S = 10.0
MAX_WAITING = 1000
MAX_VALUES = 200_000

# The odds of damage grow by e with so much more excess.
_QUALITY_SCALE_DB = 1.5
_FAULTY_QUALITY = 0.1
# What a window says of the electrode itself, and so holds for each of its hops.
_STATES = faults.NO_CONTACT | faults.POOR_CONTACT | faults.BRIDGED
_STATES |= faults.UNSETTLED | faults.WRONG_RATE


class _Waiting(NamedTuple):
    rows: range
    marker: Marker


def epoch_rows(onset: int, start_s: float, stop_s: float, rate_hz: float) -> range:
    """The samples of an epoch whose marker is at the sample `onset`."""
    return range(onset + round(start_s * rate_hz), onset + round(stop_s * rate_hz))


class EpochStage:
    """Keeps the latest signal from sample `first_sample` on, and the markers that wait for more."""

    def __init__(self, path: FeaturePipeline, settings: EpochSettings, first_sample: int) -> None:
        n_rows = len(epoch_rows(0, settings.start_s, settings.stop_s, path.framing.rate_hz))
        if not 0 < (n_values := n_rows * len(path.channels)) <= MAX_VALUES:
            raise SettingsError(
                f"Expected epochs of 1 to {MAX_VALUES:,} values, but {n_rows} samples of "
                f"{len(path.channels)} channels make {n_values:,}. Change start_s or stop_s."
            )
        self.settings = settings
        self._path, self._first_sample = path, first_sample
        self._reader = HopReader(path)
        self._hops: dict[int, Hop] = {}
        self._n_kept = math.ceil((MAX_LATE_S - EARLIEST_EPOCH_S) / path.framing.hop_s) + 1
        self._waiting: list[_Waiting] = []

    def mark(self, marker: Marker) -> list[Epoch]:
        """Take a marker. Returns its epoch if the samples have all come."""
        settings = self.settings
        if settings.labels is not None and marker.label not in settings.labels:
            return []
        if len(self._waiting) >= MAX_WAITING:
            raise LimitError(
                f"{MAX_WAITING:,} markers already wait for their epochs' samples. Send the "
                "samples, or name fewer labels in the setting `epochs`."
            )
        rate_hz = self._path.framing.rate_hz
        rows = epoch_rows(round(marker.t * rate_hz), settings.start_s, settings.stop_s, rate_hz)
        insort(self._waiting, _Waiting(rows, marker), key=lambda each: each.rows.stop)
        return self.take_due()

    def add_hop(self) -> list[Epoch]:
        """Keep the hop that the pipeline has just processed. Returns the epochs that it ends."""
        index, hop = self._path.n_hops - 1, self._reader.read()
        hop.filtered[: max(self._first_sample - index * len(hop.filtered), 0)] = np.nan
        self._hops[index] = hop
        due = self.take_due()
        while (oldest := next(iter(self._hops))) <= index - self._n_kept:
            del self._hops[oldest]
        return due

    def awaited_samples(self) -> int:
        """How many samples in all would complete every waiting epoch."""
        hop = self._path.framing.hop
        return math.ceil(self._waiting[-1].rows.stop / hop) * hop if self._waiting else 0

    def take_due(self) -> list[Epoch]:
        """The epochs that end within the hops so far."""
        n_samples, epochs = self._path.n_hops * self._path.framing.hop, []
        while self._waiting and self._waiting[0].rows.stop <= n_samples:
            epochs.append(self._epoch(*self._waiting.pop(0)))
        return epochs

    def _epoch(self, rows: range, marker: Marker) -> Epoch:
        path = self._path
        hops = {i: self._hops[i] for i in hops_under(rows, path.framing.hop) if i in self._hops}
        values = cut({i: hop.filtered for i, hop in hops.items()}, rows, path.pipeline.raw_uv.shape)
        is_lost = np.isnan(values)
        quality, reasons = _judge(
            list(hops.values()), np.where(is_lost.any(axis=0), faults.MISSING, 0)
        )
        is_aside = path.set_aside
        quality[is_aside] = 0.0
        if (members := np.flatnonzero(path.pipeline.features.reference)).size:
            values = values - values[:, members].mean(axis=1, keepdims=True)
            quality = np.minimum(quality, quality[members].min())
        has_enough = can_carry_on(is_aside, path.pipeline.features.reference)
        return Epoch(
            t=marker.t,
            timestamp=marker.timestamp,
            label=marker.label,
            start_s=(rows.start - round(marker.t * path.framing.rate_hz)) / path.framing.rate_hz,
            n_channels=len(path.channels),
            values=_as_list(values),
            n_lost=int(is_lost.any(axis=1).sum()),
            quality=quality.tolist(),
            reliability=float(quality[~is_aside].min()) if has_enough else 0.0,
            reasons=name_reasons(reasons, path.channels),
        )


def _as_list(values: Floats) -> list[float | None]:
    listed: list[float | None] = list(values.ravel().tolist())
    for index in np.flatnonzero(np.isnan(values)).tolist():
        listed[index] = None
    return listed


def _judge(hops: list[Hop], reasons: Ints) -> tuple[Floats, Ints]:
    """Each channel's quality in its worst hop, and its reasons, beginning with those given."""
    if not hops:
        return np.zeros(len(reasons)), reasons
    for hop in hops:
        # Samples that a hop has lost may lie outside the epoch.
        reasons = reasons | hop.faults & ~faults.MISSING | hop.named & _STATES
    excess_db, named = np.array([hop.excess_db for hop in hops]), np.array([h.named for h in hops])
    quality = 1 / (1 + np.exp(np.minimum(excess_db.max(axis=0) / _QUALITY_SCALE_DB, 50)))
    quality = np.where(reasons != 0, np.minimum(quality, _FAULTY_QUALITY), quality)
    quality[reasons & faults.DEAD != 0] = 0.0
    for channel in np.flatnonzero((quality < 0.5) & (reasons == 0)):
        is_fast = hops[excess_db[:, channel].argmax()].is_fast[channel]
        reasons[channel] = name_artifact(named[:, channel], is_fast)
    return quality, reasons
