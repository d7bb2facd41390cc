"""Writes a recording as BDF+, which MNE, EEGLAB and EDFbrowser open.

The file is made a block at a time, since edfio would need all of it in memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.recording import RecordedGap, Recording
from baseline_rt.recordings.formats.edf_annotations import FILLED_IN
from baseline_rt.recordings.limits import check_values
from baseline_rt.recordings.timestamps import is_unix_time

MAX_FILL_S = 60.0
_MAX_UV = 9_999_999  # the header has eight characters for each edge of a range
_LOWEST, _HIGHEST = -(2**23), 2**23 - 1
_BLOCK_VALUES = 2**19
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"


class _Annotation(NamedTuple):
    onset_s: float
    duration_s: float | None
    text: str


def bdf_chunks(recording: Recording) -> Iterator[bytes]:
    """Encode a recording. Each channel gets 24 bits over its own range.

    BDF cannot leave samples out. Lost ones repeat the last value, under the annotation by which
    MNE knows to skip them, and a gap of over a minute is shortened to one.
    """
    rate_hz, n_channels = recording.rate_hz, len(recording.channels)
    rows_per_record = round(rate_hz)
    # To the header's precision, which only a rate that is no whole number needs.
    record_s = round(rows_per_record / rate_hz, 6)
    n_filled = sum(_fill(gap, rate_hz) for gap in recording.gaps)
    check_values((n_filled - 10 * len(recording.samples)) * n_channels)  # a file of little but gaps
    n_records = math.ceil((len(recording.samples) + n_filled) / rows_per_record)

    low_uv, high_uv, held_uv = _ranges(recording)
    start_time = recording.start_time
    start = None
    if start_time and is_unix_time(start_time):
        start = datetime.fromtimestamp(start_time, UTC)
    offset_s = start.microsecond / 1e6 if start else 0.0
    texts: dict[int, bytes] = defaultdict(bytes)
    for event in [*_markers(recording), *_filled_runs(recording, np.isfinite(held_uv))]:
        record = min(int(event.onset_s / record_s), n_records - 1)
        texts[record] += _encoded(event._replace(onset_s=event.onset_s + offset_s))
    clock_bytes = len(f"+{n_records * record_s + 1:.6f}\x14\x14\0")
    text_values = math.ceil((clock_bytes + max(map(len, texts.values()), default=0)) / 3)

    signals = [
        (name, "uV", low, high, rows_per_record)
        for name, low, high in zip(recording.channels, low_uv, high_uv, strict=True)
    ]
    signals.append(("BDF Annotations", "", _LOWEST, _HIGHEST, text_values))
    yield _header(start, n_records, record_s, signals)

    record, steps_per_uv = 0, (_HIGHEST - _LOWEST) / (high_uv - low_uv)
    held_uv = np.nan_to_num(held_uv)
    for block in _blocks(recording):
        block = _held(block, held_uv)
        held_uv = block[-1]
        digital = np.rint((block - low_uv) * steps_per_uv + _LOWEST).astype("<i4")
        for rows in digital.reshape(-1, rows_per_record, n_channels):
            text = _encoded(_Annotation(record * record_s + offset_s, None, "")) + texts[record]
            values = np.ascontiguousarray(rows.T).view(np.uint8).reshape(-1, 4)[:, :3]
            yield values.tobytes() + text.ljust(3 * text_values, b"\0")
            record += 1


def _fill(gap: RecordedGap, rate_hz: float) -> int:
    return min(gap.n_lost, round(MAX_FILL_S * rate_hz))


def _blocks(recording: Recording) -> Iterator[Floats]:
    """Whole records of samples, with NaN for gaps, for lost values and after the end."""
    rows_per_record, n_channels = round(recording.rate_hz), len(recording.channels)
    parts: list[Floats] = []
    n_rows, block_rows = 0, max(_BLOCK_VALUES // n_channels, rows_per_record)
    for item in recording.play(block_rows):
        if isinstance(item, RecordedGap):
            parts.append(np.full((_fill(item, recording.rate_hz), n_channels), np.nan))
        elif isinstance(item, np.ndarray):
            parts.append(np.where(np.abs(item) <= _MAX_UV, item, np.nan))
        else:
            continue
        n_rows += len(parts[-1])
        if n_rows >= block_rows:
            rows, n_whole = np.concatenate(parts), n_rows // rows_per_record * rows_per_record
            yield rows[:n_whole]
            parts, n_rows = [rows[n_whole:]], n_rows - n_whole
    if n_rows:
        yield np.concatenate([*parts, np.full((-n_rows % rows_per_record, n_channels), np.nan)])


def _ranges(recording: Recording) -> tuple[Floats, Floats, Floats]:
    """Each channel's range in whole µV, and its first value, which is NaN if it has none."""
    low, high, first = np.full((3, len(recording.channels)), np.nan)
    for block in _blocks(recording):
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        earliest = block[np.isnan(block).argmin(axis=0), np.arange(len(first))]
        first = np.where(np.isnan(first), earliest, first)
    low, high = np.floor(np.nan_to_num(low)) - 1, np.ceil(np.nan_to_num(high)) + 1
    return np.maximum(low, -_MAX_UV), np.minimum(high, _MAX_UV), first


def _held(block: Floats, before: Floats) -> Floats:
    """Replace each NaN by its channel's last value."""
    if not np.isnan(block).any():
        return block
    rows = np.vstack([before, block])
    latest = np.maximum.accumulate(np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None]))
    return np.take_along_axis(rows, latest, axis=0)[1:]


def _filled_runs(recording: Recording, has_values: Bools) -> list[_Annotation]:
    """The runs of filled-in rows. An electrode that never gave a value does not count."""
    edges: list[int] = []
    n_rows = 0
    for block in _blocks(recording):
        is_filled = (np.isnan(block) & has_values).any(axis=1)
        edges += (np.flatnonzero(np.diff(is_filled, prepend=len(edges) % 2)) + n_rows).tolist()
        n_rows += len(block)
    runs_s = np.reshape(edges + [n_rows] * (len(edges) % 2), (-1, 2)) / recording.rate_hz
    return [_Annotation(start, stop - start, FILLED_IN) for start, stop in runs_s]


def _markers(recording: Recording) -> list[_Annotation]:
    """The markers and the shortened gaps, at their times once gaps are filled."""
    rate_hz, gaps = recording.rate_hz, sorted(recording.gaps)
    events = [(marker.sample, marker.label) for marker in recording.markers]
    events += [
        (gap.sample, f"gap of {gap.n_lost / rate_hz:.3f} s, shortened")
        for gap in gaps
        if gap.n_lost > _fill(gap, rate_hz)
    ]
    n_filled = np.cumsum([0, *(_fill(gap, rate_hz) for gap in gaps)])
    n_before = np.searchsorted([gap.sample for gap in gaps], [row for row, _ in events], "right")
    return [
        _Annotation((row + n_filled[n_gaps]) / rate_hz, None, label)
        for (row, label), n_gaps in zip(events, n_before, strict=True)
    ]


def _encoded(annotation: _Annotation) -> bytes:
    onset_s, duration_s, text = annotation
    duration = "" if duration_s is None else f"\x15{duration_s:.6f}"
    # Control characters divide the annotations.
    plain = "".join(character if character.isprintable() else " " for character in text)
    return f"{onset_s:+.6f}{duration}\x14{plain}\x14\0".encode()


def _header(
    start: datetime | None,
    n_records: int,
    record_s: float,
    signals: list[tuple[str, str, float, float, int]],
) -> bytes:
    """Each signal is a label, a unit, its range, and its number of values in a record."""
    date = f"{start:%d}-{_MONTHS.split()[start.month - 1]}-{start:%Y}" if start else "X"
    fields: list[tuple[object, int]] = [
        ("BIOSEMI", 7),
        ("X X X X", 80),
        (f"Startdate {date} X X X", 80),
        (f"{start or datetime(1985, 1, 1, tzinfo=UTC):%d.%m.%y%H.%M.%S}", 16),
        (256 * (len(signals) + 1), 8),
        ("BDF+C", 44),
        (n_records, 8),
        (f"{record_s:.7g}", 8),
        (len(signals), 4),
    ]
    rows = [
        (label, "", unit, int(low), int(high), _LOWEST, _HIGHEST, "", n_values, "")
        for label, unit, low, high, n_values in signals
    ]
    for column, width in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)):
        fields += [(row[column], width) for row in rows]
    text = "".join(f"{value!s:{width}.{width}}" for value, width in fields)
    return b"\xff" + "".join(c if c.isascii() and c.isprintable() else "_" for c in text).encode()
