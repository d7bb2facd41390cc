"""Rows of separators alone, which are lost samples or only spacing."""

import logging
from collections.abc import Mapping

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.recordings.layout import Columns, FileLayout
from baseline_rt.recordings.limits import check_values
from baseline_rt.recordings.timestamps import row_period

logger = logging.getLogger(__name__)


def with_lost_rows(layout: FileLayout, columns: Columns, empty: Mapping[int, int]) -> Columns:
    """The columns with a row of NaN for each empty row that stands for a lost sample.

    `empty` has the number of empty rows before each sample. They are lost samples unless the
    timestamps say otherwise. A packet counter shows every loss by itself.
    """
    n_rows, n_channels = columns.samples_uv.shape
    rows = np.array([row for row in empty if 0 < row < n_rows], np.int64)
    counts = np.array([empty[row] for row in rows], np.int64)
    if not len(rows) or layout.counter is not None:
        return columns
    is_lost = None if columns.stamps is None else _time_passed(columns.stamps, rows, counts)
    if is_lost is None:
        logger.warning(
            "%d empty rows among the samples, the first after sample %d, are taken as lost "
            "samples, since no timestamps tell. If they are only spacing, delete them.",
            counts.sum(),
            rows[0],
        )
    else:
        rows, counts = rows[is_lost], counts[is_lost]
    if not len(rows):
        return columns
    check_values((n_rows + int(counts.sum())) * (n_channels + len(columns.flags)))
    before = np.repeat(rows, counts)

    def padded(values: Floats) -> Floats:
        return np.insert(values, before, np.nan, axis=0)

    return columns._replace(
        samples_uv=padded(columns.samples_uv),
        flags={column: padded(values) for column, values in columns.flags.items()},
        markers=[
            RecordedMarker(row + int(before.searchsorted(row, "right")), label)
            for row, label in columns.markers
        ],
        stamps=None if columns.stamps is None else padded(columns.stamps),
    )


def _time_passed(stamps: Floats, rows: Ints, counts: Ints) -> Bools | None:
    """Whether the stamps leave room for each run of empty rows; None if they do not advance."""
    steps = np.diff(stamps)
    elsewhere = np.nancumsum(np.delete(steps, rows - 1))
    period = row_period(elsewhere) or row_period(stamps)
    return None if period is None else steps[rows - 1] > (1 + counts / 2) * period
