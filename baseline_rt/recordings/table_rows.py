"""Sorts the rows of a block of text into samples, empty rows and others, and finds faulty ones."""

from typing import NamedTuple

import numpy as np
import polars as pl

from baseline_rt.arrays import Bools, Ints
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.layout import FileLayout
from baseline_rt.recordings.table_head import COMMENT, MISSING, Head, is_value, split_cells

_NO_LETTERS = r"^\PL*\d\PL*$"


class Block(NamedTuple):
    """Consecutive rows of a table."""

    data: bytes
    separator: str
    cells: pl.DataFrame
    """The wanted cells by their column's number: text, or numbers if no sample lacks one."""
    first_line: int
    is_last: bool

    def is_text(self, column: str) -> bool:
        """Whether a column has been left as text."""
        return self.cells[column].dtype == pl.String

    def first_cell_is(self, pattern: str) -> pl.Series:
        """Which rows begin with text that matches."""
        if self.is_text("0"):
            return self.cells["0"].fill_null("").str.contains(pattern)
        return pl.repeat(False, len(self.cells), eager=True)


class RowSorter:
    """Takes one table's blocks in order."""

    def __init__(self, head: Head, layout: FileLayout) -> None:
        self._head, self._layout = head, layout
        self._eeg = list(dict.fromkeys(str(channel.column) for channel in layout.channels))
        times = [] if layout.time is None else [str(layout.time)]
        self._needed = list(dict.fromkeys([*self._eeg, *times]))
        self._min_width = max(map(int, self._needed)) + 1
        self._usual_width: int | None = None

    def sort(self, block: Block, values: pl.DataFrame) -> tuple[pl.Series, Bools]:
        """Which rows are samples, and which hold separators but no value and no marker."""
        cells = block.cells
        is_skipped = block.first_cell_is(COMMENT.pattern)
        has_eeg = _any(values, pl.col(self._eeg).is_not_null()) & ~is_skipped
        kept = _any(values, pl.col(self._needed).is_not_null()) & ~is_skipped
        if self._layout.mixed_rows and block.is_text(self._eeg[0]):
            kept &= _any(cells, pl.col(self._eeg) != "")
        lines = _Lines(block)
        if block.is_last and kept.any():
            last = kept.arg_true()[-1]
            is_whole = lines.text(last).endswith("\n") and lines.widths[last] >= self._min_width
            if not is_whole and None in values.select(self._eeg).row(last):
                kept[last] = has_eeg[last] = False  # the writer was stopped in mid-line
                is_skipped[last] = True
        is_empty = np.zeros(len(cells), bool)
        damaged = pl.Series(is_empty)
        if len(others := (~kept & ~is_skipped).arg_true()):
            is_empty[others] = self._are_empty(cells[others]) & ~lines.is_blank[others]
            damaged = damaged.scatter(others, self._are_damaged(block, others, kept))
        self._check_widths(block, lines, has_eeg.to_numpy())
        self._check_numbers(block, values, kept | damaged)
        return kept, is_empty

    def _are_empty(self, cells: pl.DataFrame) -> Bools:
        filled = ~pl.col(self._needed).str.to_lowercase().is_in(MISSING)
        markers = pl.col(map(str, self._layout.markers)).str.to_lowercase()
        is_empty: Bools = ~_any(cells, filled).to_numpy()
        if self._layout.markers:
            is_empty &= ~_any(cells, ~markers.is_in([*MISSING, "0", "0.0"])).to_numpy()
        return is_empty

    def _are_damaged(self, block: Block, rows: pl.Series, kept: pl.Series) -> pl.Series:
        """Which rows with no number are samples all the same, and not titles or repeated names."""
        cells = block.cells[rows]
        text = pl.col(self._eeg).str.to_lowercase()
        names = self._head.names or []
        first_name = "".join(names[int(self._eeg[0]) :][:1]).lower()
        repeats_names = cells[self._eeg[0]].str.to_lowercase().str.starts_with(first_name or "\n")
        is_all_text = ~_any(cells, text.fill_null("").is_in(MISSING)) & ~repeats_names
        samples = kept.arg_true()
        if self._usual_width is None:
            is_all_text &= rows > (samples[0] if len(samples) else len(kept))
        if block.is_last:
            is_all_text &= rows < (samples[-1] if len(samples) else 0)
        return is_all_text.fill_null(False) | _any(cells, text.str.contains(_NO_LETTERS))

    def _check_widths(self, block: Block, lines: "_Lines", has_eeg: Bools) -> None:
        """A sample with cells missing or added has its values in the wrong columns."""
        if not has_eeg.any():
            return
        widths = lines.widths
        if self._usual_width is None:
            self._usual_width = int(np.quantile(widths[has_eeg], 0.5, method="lower"))
        most = max(self._usual_width, self._head.width) + self._layout.optional_cells
        is_narrow = widths < self._min_width
        is_narrow[-1] &= not block.is_last
        for row in np.flatnonzero(has_eeg & (is_narrow | (widths > most))).tolist():
            added = split_cells(lines.text(row), block.separator)[most:]
            if is_narrow[row] or any(cell and is_value(cell) for cell in added):
                usual = self._head.width if self._head.names else self._usual_width
                raise RecordingError(
                    f"The rows differ in width: line {block.first_line + row:,} has {widths[row]} "
                    f"cells instead of {usual}, so its values cannot be put in their columns. "
                    "Correct or delete such lines, or export the file again."
                )

    def _check_numbers(self, block: Block, values: pl.DataFrame, is_sample: pl.Series) -> None:
        for name in (name for name in self._needed if values[name].has_nulls()):
            unread = (is_sample & values[name].is_null()).arg_true()
            text = block.cells[name].gather(unread)
            is_faulty = ~text.str.to_lowercase().is_in(MISSING)
            if block.is_last and name not in self._eeg:  # a time that was cut short
                is_faulty &= ~((unread == len(values) - 1) & text.str.contains(r"^\d"))
            if is_faulty.any():
                fault = is_faulty.arg_true()[0]
                raise RecordingError(
                    f"Line {block.first_line + unread[fault]:,}, column {int(name) + 1}: expected "
                    f"{self._expected(name)}, but found {text[fault][:40]!r}. Correct the cell, "
                    "or all that are like it."
                )

    def _expected(self, name: str) -> str:
        if name not in self._eeg:
            return "a time like those of the other rows"
        return f"a number such as -1234{',' if self._head.decimal_comma else '.'}5"


class _Lines:
    """Each row's place in the text and its number of cells, which polars does not tell."""

    def __init__(self, block: Block) -> None:
        self._data = block.data
        data = np.frombuffer(block.data, np.uint8)
        is_end, is_separator = data == ord("\n"), data == ord(block.separator)
        if b'"' in block.data:
            is_outside = ~np.logical_xor.accumulate(data == ord('"'))
            # A quotation mark inside a cell, as in 5", opens nothing.
            if np.count_nonzero(is_end[:-1] & is_outside[:-1]) + 1 == len(block.cells):
                is_end, is_separator = is_end & is_outside, is_separator & is_outside
        starts = np.append(0, np.flatnonzero(is_end[:-1]) + 1)
        if len(starts) != len(block.cells):
            raise unclosed_quote(block.first_line)
        self._bounds = np.append(starts, len(data))
        self.widths: Ints = np.diff(np.flatnonzero(is_separator).searchsorted(self._bounds)) + 1
        # pandas writes a missing value in a table of one column as "".
        is_unquoted = data[starts] != ord('"')
        has_no_text = block.first_cell_is("^$").to_numpy()
        self.is_blank: Bools = (self.widths == 1) & is_unquoted & has_no_text

    def text(self, row: int) -> str:
        return self._data[self._bounds[row] : self._bounds[row + 1]].decode()


def unclosed_quote(line: int) -> RecordingError:
    """The error for a block that cannot be split into rows and cells."""
    return RecordingError(
        f"The table cannot be split into cells after line {line:,}. "
        "Look for a quotation mark that is never closed."
    )


def _any(table: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    return table.select(pl.any_horizontal(condition).fill_null(False)).to_series()
