"""Reads the wanted columns of a text table, a block at a time, so that memory holds no text."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings.layout import Columns, FileLayout
from baseline_rt.recordings.limits import MAX_LINE_CHARS, check_events, check_values
from baseline_rt.recordings.table_head import (
    COMMENT,
    is_number,
    read_head,
    with_plain_separator,
)

BLOCK_CHARS = 2**23
_HEAD_CHARS = 2**19
_MISSING = ["", "na", "n/a", "#n/a", "null", "none", "-"]
_TIME_OF_DAY = r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)"
_DAY_S = 86_400.0


class TextTable:
    """An open text table."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        start = self._read(_HEAD_CHARS)
        lines = start.split("\n")
        _check_line(max(map(len, lines)))
        self.head = read_head(lines)
        self._lines = lines
        self._n_skipped = self.head.n_lines

    def skip_first_row(self) -> None:
        """Leave out a row of numbers that is no sample."""
        self._n_skipped += 1

    def load(self, layout: FileLayout) -> Columns:
        """Read the rest of the file. Rows without EEG are left out, but their markers are kept."""
        eeg = [channel.column for channel in layout.channels]
        scales = np.array([self.head.units.get(column, 1.0) for column in eeg])
        times = [] if layout.time is None else [layout.time]
        is_clock = any(self._holds_clock_text(column) for column in times)
        numbers = {column: self._number(column) for column in (*eeg, *times, *layout.flags)}
        numbers |= {column: _time_of_day(column) for column in times if is_clock}
        # Bytes grow in place, where joining arrays would need twice the memory.
        samples = bytearray()
        others: dict[int, bytearray] = defaultdict(bytearray)
        markers = _Markers()
        n_rows = 0
        for first_line, cells, is_last in self._blocks({0, *numbers, *layout.markers}):
            values = cells.select(number.alias(str(i)) for i, number in numbers.items())
            kept = _sample_rows(layout, cells, values, first_line, is_last)
            # Titles and repeated names have no time, where an event's own row has one.
            is_data = kept if layout.time is None else kept | values[str(layout.time)].is_not_null()
            for column in layout.markers:
                markers.add(cells[str(column)].set(~is_data, None), kept, n_rows)
            values = values.filter(kept)
            n_rows += len(values)
            check_values(n_rows * len(numbers))
            block = np.column_stack([values[str(column)].to_numpy() for column in eeg])
            samples += (block * scales).tobytes()
            for column in {*times, *layout.flags}:
                others[column] += values[str(column)].to_numpy().tobytes()
        flags = {column: np.frombuffer(data) for column, data in others.items()}
        stamps = None if layout.time is None else flags.get(layout.time)
        if is_clock and stamps is not None:
            stamps[1:] += _DAY_S * np.cumsum(np.diff(stamps) < -0.75 * _DAY_S)  # past midnight
        return Columns(
            np.frombuffer(samples).reshape(-1, len(eeg)), flags, markers.found, stamps, is_clock
        )

    def _read(self, n_chars: int) -> str:
        text = self._file.read(n_chars)
        rest_of_line = self._file.readline(MAX_LINE_CHARS + 1)
        _check_line(len(rest_of_line))
        return text + rest_of_line

    def _blocks(self, wanted: set[int]) -> Iterator[tuple[int, pl.DataFrame, bool]]:
        """Each block's first line number, its wanted cells as text, and whether it is the last."""
        schema = {str(column): pl.String for column in range(max(wanted) + 1)}
        line = self._n_skipped + 1
        text = "\n".join(self._lines[self._n_skipped :])
        while text:
            following = self._read(BLOCK_CHARS)
            # Empty lines cost nothing on disk, but a whole row of cells in memory.
            if text.count("\n") * len(wanted) > len(text) + BLOCK_CHARS // 8:
                raise RecordingError(f"From line {line:,} on, most rows lack most of their cells.")
            text, separator = with_plain_separator(text, self.head.separator)
            table = pl.scan_csv(
                # The first line keeps polars from taking the block for a compressed file.
                b"\n" + text.encode(),
                has_header=False,
                skip_lines=1,
                separator=separator,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
            )
            try:
                cells = table.select(pl.col(map(str, wanted)).str.strip_chars()).collect()
            except pl.exceptions.PolarsError:
                raise RecordingError(
                    f"The table cannot be split into cells after line {line:,}. "
                    "Look for a quotation mark that is never closed."
                ) from None
            yield line, cells, not following
            line += len(cells)
            text = following

    def _holds_clock_text(self, column: int) -> bool:
        cells = [row[column] for row in self.head.rows if column < len(row)]
        return 2 * sum(map(is_number, cells)) < len(cells)

    def _number(self, column: int) -> pl.Expr:
        cell = pl.col(str(column))
        if self.head.decimal_comma:
            cell = cell.str.replace(",", ".", literal=True)
        return cell.cast(pl.Float64, strict=False)


class _Markers:
    """Collects the events of marker columns. A label that is held over rows counts once."""

    def __init__(self) -> None:
        self.found: list[RecordedMarker] = []
        self._held: dict[str, str | None] = {}

    def add(self, cells: pl.Series, kept: pl.Series, n_earlier_rows: int) -> None:
        labels = cells.str.replace(r"^(-?\d+)[.,]0*$", "$1")
        before = labels.shift(fill_value=self._held.get(cells.name))
        self._held[cells.name] = labels[-1]
        is_label = ~labels.str.to_lowercase().is_in([*_MISSING, "0", "nan"])
        is_new = (is_label & (labels.ne_missing(before) | ~kept)).fill_null(False)
        rows = (kept.cum_sum() - kept).filter(is_new)
        check_events(len(self.found) + len(rows), "markers")
        self.found += [
            RecordedMarker(n_earlier_rows + row, label)
            for row, label in zip(rows, labels.filter(is_new), strict=True)
        ]


def _check_line(n_chars: int) -> None:
    if n_chars > MAX_LINE_CHARS:
        raise LimitError(
            f"The file has a line of over {MAX_LINE_CHARS:,} characters. Expected EDF, BDF, XDF, "
            "a zip, or text with one row for each sample."
        )


def _time_of_day(column: int) -> pl.Expr:
    """Seconds since midnight. With no zone the date is of no use, so its spelling never matters."""
    parts = pl.col(str(column)).str.extract_groups(_TIME_OF_DAY).struct
    hours, minutes, seconds = (
        parts[i].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        for i in range(3)
    )
    return hours.fill_null(0) * 3600 + minutes * 60 + seconds


def _sample_rows(
    layout: FileLayout, cells: pl.DataFrame, values: pl.DataFrame, first_line: int, is_last: bool
) -> pl.Series:
    """Which rows are samples. Text where a sample's number should be is an error."""
    eeg = list(dict.fromkeys(str(channel.column) for channel in layout.channels))
    needed = list(dict.fromkeys(eeg if layout.time is None else [*eeg, str(layout.time)]))
    kept = values.select(pl.any_horizontal(pl.col(needed).is_not_null())).to_series()
    kept &= ~cells["0"].str.contains(COMMENT.pattern).fill_null(False)
    if layout.mixed_rows:
        kept &= cells.select(pl.any_horizontal(pl.col(eeg) != "").fill_null(False)).to_series()
    if is_last and kept.any():
        last = kept.arg_true()[-1]
        if None in values.select(eeg).row(last):
            kept[last] = False  # the writer was stopped in mid-line
    for name in (name for name in needed if values[name].has_nulls()):
        unread = (kept & values[name].is_null()).arg_true()
        text = cells[name].gather(unread)
        is_faulty = ~text.str.to_lowercase().is_in(_MISSING)
        if is_last:
            is_faulty &= ~((unread == len(cells) - 1) & text.str.contains(r"^\d"))  # a cut time
        if is_faulty.any():
            fault = is_faulty.arg_true()[0]
            raise RecordingError(
                f"Line {first_line + unread[fault]:,}, column {int(name) + 1}: expected a number, "
                f"but found {text[fault][:40]!r}. Correct the cell or delete the line."
            )
    return kept
