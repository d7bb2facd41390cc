"""A baseline's own windows as z-scores and aligned, which the dashboard draws frames against."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from baseline_rt.api import BaselineCloud
from baseline_rt.arrays import Ints
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.settings import Settings

MAX_WINDOWS = 250
# With `riemann`, a window of 64 channels has 10,000 values and costs five eigendecompositions.
_MAX_COVARIANCE_VALUES = 320_000


class CloudWorker:
    """Computes each cloud once, on one thread of its own, however many ask or give up."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "cloud")
        self._latest: WeakKeyDictionary[Baseline, tuple[object, Future[bytes]]] = (
            WeakKeyDictionary()
        )

    async def json(self, baseline: Baseline, settings: Settings) -> bytes:
        """The `BaselineCloud`, encoded."""
        key = settings.alignment, settings.shrinkage
        if baseline not in self._latest or self._latest[baseline][0] != key:
            job = self._executor.submit(lambda: msgspec.json.encode(cloud(baseline, settings)))
            self._latest[baseline] = key, job
        return await asyncio.shield(asyncio.wrap_future(self._latest[baseline][1]))

    def close(self) -> None:
        """Drop the work that has not begun."""
        self._executor.shutdown(wait=False, cancel_futures=True)


def cloud(baseline: Baseline, settings: Settings) -> BaselineCloud:
    """The baseline's cleaner windows, as z-scores and as `settings` would first align them."""
    windows, rows = baseline.windows, baseline.windows.features
    cleanness = windows.weights.mean(axis=1)
    cleaner = np.flatnonzero(cleanness >= min(np.median(cleanness), 0.8))
    if settings.alignment == "riemann":
        rows = windows.covariances
        cleaner = _thinned(cleaner, max(_MAX_COVARIANCE_VALUES // rows[0].size, 8))
    shown = _thinned(cleaner, MAX_WINDOWS)
    aligner = Aligner(rows[cleaner], settings.alignment, shrinkage=settings.shrinkage, frozen=True)
    return BaselineCloud(
        id=baseline.id,
        kind=baseline.kind,
        condition=baseline.condition,
        created_at=baseline.created_at,
        zscores=((windows.features[shown] - baseline.mean) / baseline.spread).round(3).tolist(),
        aligned=[aligner.update(row).round(3).tolist() for row in rows[shown]],
    )


def _thinned(indices: Ints, limit: int) -> Ints:
    return indices[:: -(-len(indices) // limit)]
