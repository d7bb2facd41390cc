"""Turns a recording into BDF+, which MNE, EEGLAB and EDFbrowser open."""

import math
from datetime import UTC, datetime

import edfio
import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import is_unix_time
from baseline_rt.recordings.formats.edf_annotations import FILLED_IN
from baseline_rt.recordings.limits import check_values

MAX_FILL_S = 60.0
_MAX_UV = 9_999_999  # the header has eight characters for each edge of a range
_MAX_LABEL_CHARS = 16


def to_bdf(recording: Recording) -> bytes:
    """Each channel gets 24 bits over its own range.

    BDF cannot leave samples out. Lost ones repeat the last value, under the annotation by which
    MNE knows to skip them, and a gap of over a minute is shortened to one.
    """
    rate_hz = recording.rate_hz
    rows_per_record = round(rate_hz)
    positions, annotations = _timeline(recording)
    n_rows = math.ceil((positions[-2] + 1) / rows_per_record) * rows_per_record
    check_values(n_rows * len(recording.channels))
    # To the header's precision, which only a rate that is no whole number needs.
    record_s = round(rows_per_record / rate_hz, 6)
    is_filled = np.zeros(n_rows, bool)
    signals = []
    for name, values in zip(recording.channels, recording.samples.T, strict=True):
        column = np.full(n_rows, np.nan)
        column[positions[:-1]] = values
        if recording.interpolated is not None:
            column[positions[:-1][recording.interpolated]] = np.nan
        is_lost = ~(np.abs(column) <= _MAX_UV)
        # One electrode that never gave a value does not make the others' samples lost.
        is_filled |= is_lost & ~is_lost.all()
        signals.append(_signal(name, _held(column, is_lost), rows_per_record / record_s))
    edges = np.flatnonzero(np.diff(is_filled, prepend=False, append=False)).reshape(-1, 2) / rate_hz
    annotations += [edfio.EdfAnnotation(start, stop - start, FILLED_IN) for start, stop in edges]
    start_time = recording.start_time
    start = (
        datetime.fromtimestamp(start_time, UTC) if start_time and is_unix_time(start_time) else None
    )
    try:
        return edfio.Bdf(
            signals,
            recording=edfio.Recording(startdate=start.date() if start else None),
            starttime=start.time() if start else None,
            data_record_duration=record_s,
            annotations=annotations,
        ).to_bytes()
    except ValueError as error:
        raise RecordingError(f"BDF cannot hold this recording: {error}") from None


def _timeline(recording: Recording) -> tuple[Ints, list[edfio.EdfAnnotation]]:
    """Where each row goes once gaps are filled, with one more for the end, and the markers."""
    rate_hz = recording.rate_hz
    max_fill = round(MAX_FILL_S * rate_hz)
    filled = np.zeros(len(recording.samples) + 1, np.int64)
    for gap in recording.gaps:
        filled[gap.sample] += min(gap.n_lost, max_fill)
    positions = np.arange(len(filled)) + filled.cumsum()
    events = [(marker.sample, marker.label) for marker in recording.markers]
    events += [
        (gap.sample, f"gap of {gap.n_lost / rate_hz:.3f} s, shortened")
        for gap in recording.gaps
        if gap.n_lost > max_fill
    ]
    return positions, [
        # Control characters divide the annotations.
        edfio.EdfAnnotation(
            positions[row] / rate_hz, None, "".join(c if c.isprintable() else " " for c in label)
        )
        for row, label in events
    ]


def _held(column: Floats, is_lost: Bools) -> Floats:
    if is_lost.all():
        return np.zeros_like(column)
    first_known = np.argmin(is_lost)
    latest = np.maximum.accumulate(np.where(is_lost, first_known, np.arange(len(column))))
    return column[latest]


def _signal(name: str, column: Floats, rate_hz: float) -> edfio.BdfSignal:
    label = "".join(c if c.isascii() and c.isprintable() else "_" for c in name)
    return edfio.BdfSignal(
        column,
        rate_hz,
        label=label[:_MAX_LABEL_CHARS],
        physical_dimension="uV",
        physical_range=(
            max(-_MAX_UV, math.floor(column.min()) - 1),
            min(_MAX_UV, math.ceil(column.max()) + 1),
        ),
    )
