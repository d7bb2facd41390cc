"""Finds the runs of lost samples that arrive as rows of NaN."""

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.messages import Gap


def gap_message(first_sample: int, n_lost: int, rate_hz: float) -> Gap:
    """The report of one run."""
    return Gap(t=first_sample / rate_hz, n_lost=n_lost, seconds=n_lost / rate_hz)


class LossFinder:
    """Reports each run once, when it has ended."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self.run_start: int | None = None

    def scan(self, rows: Floats, first_sample: int) -> list[Gap]:
        """The runs that end within `rows`."""
        lost = np.isnan(rows).all(axis=1)
        edges = np.flatnonzero(np.diff(lost, prepend=self.run_start is not None)) + first_sample
        gaps = []
        for edge in edges.tolist():
            if self.run_start is None:
                self.run_start = edge
            else:
                gaps.append(gap_message(self.run_start, edge - self.run_start, self._rate_hz))
                self.run_start = None
        return gaps
