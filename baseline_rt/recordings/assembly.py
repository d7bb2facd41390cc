"""Turns the columns of any format into a `Recording`."""

import logging
import math

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import RecordedContact, RecordedMarker, Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.gaps import counted_gaps, find_gaps
from baseline_rt.recordings.layout import Columns, FileLayout, Hints, Rails
from baseline_rt.recordings.limits import check_events
from baseline_rt.recordings.names import describe_left_out
from baseline_rt.recordings.sampling_rate import choose_rate, warn_of_other_rate
from baseline_rt.recordings.timestamps import (
    SECONDS_IN_UNIT,
    UNIX_RANGE_S,
    is_unix_time,
    unix_unit_s,
    usual_period,
)

_DAY_S = 86_400.0  # a spreadsheet's unit of time

logger = logging.getLogger(__name__)


def assemble(layout: FileLayout, columns: Columns, hints: Hints) -> Recording:
    """Decide the rate, and find the gaps, rails and contact changes."""
    samples = columns.samples_uv
    if not len(samples):
        raise RecordingError("The file holds no samples.")
    stamps_s = _stamps_in_seconds(layout, columns, hints)
    counter = None if layout.counter is None else columns.flags[layout.counter]
    gaps = counted_gaps(counter, layout.counter_cycle)
    rate_hz = choose_rate(layout, hints.rate_hz, stamps_s, gaps)
    start_time = None
    if stamps_s is not None:
        # Otherwise they were rounded away by a spreadsheet, or are not the samples' times.
        if 0.5 < (usual_period(stamps_s) or 0) * rate_hz < 4:
            gaps = find_gaps(rate_hz, stamps_s, counter, layout.counter_cycle)
            start_time = float(stamps_s[0])
        warn_of_other_rate(rate_hz, stamps_s, gaps)
    if layout.left_out:
        logger.warning(describe_left_out(layout.left_out))
    return Recording(
        samples,
        [channel.name for channel in layout.channels],
        rate_hz,
        markers=sorted(columns.markers, key=lambda marker: marker.sample),
        gaps=gaps,
        contact=_contact_changes(layout, columns),
        rails_uv=_likeliest_rails(layout, samples),
        interpolated=_interpolated_rows(layout, columns),
        start_time=start_time if start_time and is_unix_time(start_time) else None,
    )


def markers_in(codes: Floats) -> list[RecordedMarker]:
    """An event wherever a trigger signal changes to a code other than 0."""
    codes = np.nan_to_num(codes)
    onsets = np.flatnonzero((codes != 0) & (np.diff(codes, prepend=0) != 0))
    check_events(len(onsets), "markers")
    return [RecordedMarker(int(row), f"{codes[row]:.15g}") for row in onsets]


def _stamps_in_seconds(layout: FileLayout, columns: Columns, hints: Hints) -> Floats | None:
    if columns.stamps is None:
        return None
    # In place, unless the same column is a flag too.
    stamps = columns.stamps.copy() if layout.time in layout.flags else columns.stamps
    stamps[~(np.abs(stamps) < 1e20)] = np.nan
    if layout.milliseconds is not None:
        stamps += columns.flags[layout.milliseconds] / 1000
    elif not columns.stamps_in_seconds and (period := usual_period(stamps)):
        if unit_s := unix_unit_s(float(np.nanmedian(stamps))):
            stamps *= unit_s
            stamps[stamps < UNIX_RANGE_S[0]] = np.nan  # rows that were never stamped
            return stamps
        if layout.time_in_ms:
            return stamps / 1000
        rate_hz = hints.rate_hz or layout.rate_hz or 250.0
        if rate_hz != 1000 and np.nanmedian(np.diff(stamps)) == 1:
            return None  # a "time" that counts samples
        stamps *= min(
            (*SECONDS_IN_UNIT, _DAY_S),
            key=lambda unit_s: abs(math.log(period) + math.log(unit_s * rate_hz)),
        )
    return stamps


def _interpolated_rows(layout: FileLayout, columns: Columns) -> Bools | None:
    if layout.interpolated is not None:
        rows: Bools = columns.flags[layout.interpolated] > 0
    elif layout.valid is not None:
        rows = columns.flags[layout.valid] == 0
    else:
        return None
    return rows if rows.any() else None


def _likeliest_rails(layout: FileLayout, samples: Floats) -> Rails | None:
    """Of the rails that hold the signal, those that it touches, or else the first."""
    lowest, highest = np.fmin.reduce(samples, axis=None), np.fmax.reduce(samples, axis=None)
    n_touched: dict[Rails, int] = {}
    for low, high in layout.rails_uv:
        slack = (high - low) / 1000
        # An amplifier whose range starts at zero centres its signal far above it.
        if low == 0 and highest < high / 10:
            continue
        if 0 < slack < math.inf and low - slack <= lowest and highest <= high + slack:
            n_touched[low, high] = int(lowest <= low + slack) + int(highest >= high - slack)
    return max(n_touched, key=n_touched.__getitem__, default=None)


def _contact_changes(layout: FileLayout, columns: Columns) -> list[RecordedContact]:
    sources = [layout.contact.get(channel.name) for channel in layout.channels]
    flags = {i: columns.flags[i] for i in (*sources, layout.worn) if i is not None}
    changed = np.zeros(len(columns.samples_uv), bool)
    for values in flags.values():
        # Slower flags leave the rows between them empty.
        known = np.flatnonzero(np.isfinite(values))
        changed[known[np.diff(values[known], prepend=np.inf) != 0]] = True
    rows = np.flatnonzero(changed)
    check_events(len(rows), "changes of contact")
    quality = np.full((len(rows), len(sources)), np.nan)
    for channel, source in enumerate(sources):
        if source is not None:
            levels = layout.contact_levels
            quality[:, channel] = np.interp(
                _held(flags[source], rows), [*levels], [*levels.values()]
            )
    if layout.worn is not None:
        quality[_held(flags[layout.worn], rows) == 0] = 0.0
    return [
        RecordedContact(row, tuple(values))
        for row, values in zip(rows.tolist(), quality.tolist(), strict=True)
    ]


def _held(values: Floats, rows: Ints) -> Floats:
    """The latest value known at each of the rows."""
    known = np.flatnonzero(np.isfinite(values))
    return np.append(np.nan, values[known])[np.searchsorted(known, rows, side="right")]
