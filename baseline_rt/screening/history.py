"""After a short calibration: which earlier baselines resemble it, and their pool."""

from collections.abc import Sequence
from typing import NamedTuple

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.messages import Screening
from baseline_rt.screening.pooling import MAX_HISTORY, comparable, judge_history, pool_kept

__all__ = ["MAX_HISTORY", "HistoryOutcome", "is_short", "screen_history"]

# `baseline-rt evaluate pooling` decides this; see docs/studies.md.
POOL_BY_DEFAULT = False

_FULL_LENGTH_S = 60.0


class HistoryOutcome(NamedTuple):
    """What to announce, and the baseline to store and adopt, if there is one."""

    message: Screening
    pooled: Baseline | None


def is_short(baseline: Baseline) -> bool:
    """Whether a calibration was brief enough to gain from history."""
    is_own = baseline.kind == "explicit" and not baseline.pooled_from
    return is_own and baseline.seconds < _FULL_LENGTH_S


def screen_history(
    today: Baseline, earlier: Sequence[Baseline], *, t: float, pool: bool | None = None
) -> HistoryOutcome | None:
    """Screen `earlier`, which has the latest first. None means that there is nothing to screen.

    This blocks, so run it off the event loop.
    """
    sources = comparable(today, earlier)
    if not (verdicts := judge_history(today, sources)):
        return None
    should_pool = POOL_BY_DEFAULT if pool is None else pool
    pooled = pool_kept(today, sources, verdicts) if should_pool else None
    pooled_id = pooled.id if pooled else None
    message = Screening(t=t, baseline_id=today.id, verdicts=verdicts, pooled_id=pooled_id)
    return HistoryOutcome(message, pooled)
