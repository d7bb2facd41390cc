"""A recording with no sample left out, as BDF and MNE need it.

Lost samples repeat the last value, and a gap of over a minute is shortened to one.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.recording import RecordedGap, Recording
from baseline_rt.recordings.limits import check_values
from baseline_rt.recordings.timestamps import is_unix_time

MAX_FILL_S = 60.0
MAX_UV = 9_999_999  # BDF's header has eight characters for each edge of a range
_BLOCK_VALUES = 2**19


def fill_of(gap: RecordedGap, rate_hz: float) -> int:
    """The rows that stand for a gap."""
    return min(gap.n_lost, round(MAX_FILL_S * rate_hz))


def n_filled_rows(recording: Recording) -> int:
    """The rows once gaps are filled; raises `LimitError` for a file of little but gaps."""
    n_filled = sum(fill_of(gap, recording.rate_hz) for gap in recording.gaps)
    check_values((n_filled - 10 * len(recording.samples)) * len(recording.channels))
    return len(recording.samples) + n_filled


def filled_times_s(recording: Recording, times_s: Floats) -> Floats:
    """Times on the signal's clock, moved to where they lie once long gaps are shortened."""
    rate_hz, n_lost = recording.rate_hz, 0
    clock, n_removed = [0], [0]
    for gap in sorted(recording.gaps):
        if n_over := gap.n_lost - fill_of(gap, rate_hz):
            stop = gap.sample + n_lost + gap.n_lost
            clock += [stop - n_over, stop]
            n_removed += [n_removed[-1], n_removed[-1] + n_over]
        n_lost += gap.n_lost
    return times_s - np.interp(times_s * rate_hz, clock, n_removed) / rate_hz


def start_date(recording: Recording) -> datetime | None:
    """When the recording began, if its clock was set."""
    start_time = recording.start_time
    if start_time and is_unix_time(start_time):
        return datetime.fromtimestamp(start_time, UTC)
    return None


def blocks(recording: Recording, multiple: int = 1) -> Iterator[Floats]:
    """Rows in whole `multiple`s, with NaN for gaps, for lost values and after the end."""
    n_channels = len(recording.channels)
    parts: list[Floats] = []
    n_rows, block_rows = 0, max(_BLOCK_VALUES // n_channels, multiple)
    for item in recording.play(block_rows):
        if isinstance(item, RecordedGap):
            parts.append(np.full((fill_of(item, recording.rate_hz), n_channels), np.nan))
        elif isinstance(item, np.ndarray):
            parts.append(np.where(np.abs(item) <= MAX_UV, item, np.nan))
        else:
            continue
        n_rows += len(parts[-1])
        if n_rows >= block_rows:
            rows, n_whole = np.concatenate(parts), n_rows // multiple * multiple
            yield rows[:n_whole]
            parts, n_rows = [rows[n_whole:]], n_rows - n_whole
    if n_rows:
        yield np.concatenate([*parts, np.full((-n_rows % multiple, n_channels), np.nan)])


def held_blocks(recording: Recording, multiple: int = 1) -> Iterator[Floats]:
    """The same, with each NaN replaced by its channel's last value, or else its first, or 0."""
    before = np.nan_to_num(first_values(recording))
    for block in blocks(recording, multiple):
        if np.isnan(block).any():
            rows = np.vstack([before, block])
            known = np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None])
            block = np.take_along_axis(rows, np.maximum.accumulate(known), axis=0)[1:]
        before = block[-1]
        yield block


def first_values(recording: Recording) -> Floats:
    """Each channel's first value, which is NaN if it has none."""
    first = np.full(len(recording.channels), np.nan)
    for block in blocks(recording):
        earliest = block[np.isnan(block).argmin(axis=0), np.arange(len(first))]
        first = np.where(np.isnan(first), earliest, first)
        if not np.isnan(first).any():
            break
    return first
