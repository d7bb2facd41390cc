"""Reads the wanted columns of a text table, a block at a time, so that memory holds no text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings.empty_rows import with_lost_rows
from baseline_rt.recordings.layout import Columns, FileLayout
from baseline_rt.recordings.limits import MAX_LINE_CHARS, check_events, check_values
from baseline_rt.recordings.table_head import MISSING, read_head, with_plain_separator
from baseline_rt.recordings.table_rows import Block, RowSorter, unclosed_quote

BLOCK_CHARS = 2**23
_HEAD_CHARS = 2**19
_MAX_IRREGULAR_BLOCKS = 3  # after these, the rest of the file is likely to be so too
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
        scales = [self.head.scale(*channel) for channel in layout.channels]
        times = [] if layout.time is None else [layout.time]
        is_clock = any(self.head.holds_clock_text(column) for column in times)
        numbers = {i: self._number(i, i in eeg) for i in (*eeg, *times, *layout.flags)}
        numbers |= {column: _time_of_day(column) for column in times if is_clock}
        # Bytes grow in place, where joining arrays would need twice the memory.
        samples = bytearray()
        others: dict[int, bytearray] = defaultdict(bytearray)
        markers, sorter = _Markers(layout.marker_separator), RowSorter(self.head, layout)
        empty_rows: Counter[int] = Counter()  # by the sample that follows them
        n_rows = 0
        as_text = {*layout.markers, *(times if is_clock else ())}
        is_plain = not (self.head.decimal_comma or as_text & {*eeg})
        plain = {*numbers} - as_text if is_plain else set()
        for block in self._blocks({0, *numbers, *layout.markers}, plain, {*eeg, *times} & plain):
            cells = block.cells
            values = cells.select(number.alias(str(i)) for i, number in numbers.items())
            kept, is_empty = sorter.sort(block, values)
            if is_empty.any():
                empty_rows.update((n_rows + np.cumsum(kept.to_numpy())[is_empty]).tolist())
                check_events(len(empty_rows), "gaps")
            # Titles and repeated names have no time, where an event's own row has one.
            is_data = kept
            if times and layout.markers and not kept.all() and block.is_text(str(layout.time)):
                is_data = kept | cells[str(layout.time)].str.contains(r"^-?\d").fill_null(False)
            for column in layout.markers:
                markers.add(cells[str(column)].set(~is_data, None), kept, n_rows)
            values = values.filter(kept)
            n_rows += len(values)
            check_values(n_rows * len(numbers))
            rows = np.column_stack([values[str(column)].to_numpy() for column in eeg])
            rows *= scales
            samples += rows.ravel().data
            for column in {*times, *layout.flags}:
                others[column] += values[str(column)].to_numpy().tobytes()
        flags = {column: np.frombuffer(data) for column, data in others.items()}
        stamps = None if layout.time is None else flags.get(layout.time)
        if is_clock and stamps is not None:
            stamps[1:] += _DAY_S * np.cumsum(np.diff(stamps) < -0.75 * _DAY_S)  # past midnight
        columns = Columns(
            np.frombuffer(samples).reshape(-1, len(eeg)), flags, markers.found, stamps, is_clock
        )
        return with_lost_rows(layout, columns, empty_rows)

    def _read(self, n_chars: int) -> str:
        text = self._file.read(n_chars)
        rest_of_line = self._file.readline(MAX_LINE_CHARS + 1)
        _check_line(len(rest_of_line))
        return text + rest_of_line

    def _blocks(self, wanted: set[int], plain: set[int], needed: set[int]) -> Iterator[Block]:
        """The `plain` columns come as numbers from a block that lacks none of the `needed`.

        That takes half the time. Any other block comes as text, so that its faults can be named.
        """
        line, n_irregular = self._n_skipped + 1, 0
        text = "\n".join(self._lines[self._n_skipped :])
        while text:
            following = self._read(BLOCK_CHARS)
            n_chars = len(text)
            text, separator = with_plain_separator(text, self.head.separator)
            data = text.encode()
            # Empty lines cost nothing on disk, but a whole row of cells in memory.
            n_lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            if n_lines * len(wanted) > n_chars + BLOCK_CHARS // 8:
                raise RecordingError(f"From line {line:,} on, most rows lack most of their cells.")
            tries = plain and n_irregular < _MAX_IRREGULAR_BLOCKS
            cells = _split(data, separator, wanted, plain) if tries else None
            if cells is None or any(cells[str(column)].has_nulls() for column in needed):
                n_irregular += 1
                if (cells := _split(data, separator, wanted, set())) is None:
                    raise unclosed_quote(line)
            yield Block(data, separator, cells, line, not following)
            line += len(cells)
            text = following

    def _number(self, column: int, is_sample: bool) -> pl.Expr:
        cell = pl.col(str(column))
        if self.head.decimal_comma:
            if is_sample:  # beside decimal commas, a point marks thousands
                cell = pl.when(~cell.str.contains(".", literal=True)).then(cell)
            cell = cell.str.replace(",", ".", literal=True)
        return cell.cast(pl.Float64, strict=False)


class _Markers:
    """Collects the events of marker columns. A label that is held over rows counts once."""

    def __init__(self, separator: str | None) -> None:
        self._separator = separator
        self.found: list[RecordedMarker] = []
        self._held: dict[str, str | None] = {}

    def add(self, cells: pl.Series, kept: pl.Series, n_earlier_rows: int) -> None:
        labels = cells.str.replace(r"^(-?\d+)[.,]0*$", "$1")
        before = labels.shift(fill_value=self._held.get(cells.name))
        self._held[cells.name] = labels[-1]
        is_label = ~labels.str.to_lowercase().is_in([*MISSING, "0", "nan"])
        is_new = (is_label & (labels.ne_missing(before) | ~kept)).fill_null(False)
        rows = (kept.cum_sum() - kept).filter(is_new)
        check_events(len(self.found) + len(rows), "markers")
        self.found += [
            RecordedMarker(n_earlier_rows + row, label)
            for row, cell in zip(rows, labels.filter(is_new), strict=True)
            for label in (cell.split(self._separator) if self._separator else [cell])
        ]


def _split(data: bytes, separator: str, wanted: set[int], numbers: set[int]) -> pl.DataFrame | None:
    """The wanted cells; None if the text has no such rows, or one of `numbers` holds other text."""
    table = pl.scan_csv(
        # The first line keeps polars from taking the block for a compressed file.
        b"\n" + data,
        has_header=False,
        skip_lines=1,
        separator=separator,
        schema={str(i): pl.Float64 if i in numbers else pl.String for i in range(max(wanted) + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    cells = (pl.col(str(i)) if i in numbers else pl.col(str(i)).str.strip_chars() for i in wanted)
    try:
        return table.select(cells).collect()
    except pl.exceptions.PolarsError:
        return None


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
