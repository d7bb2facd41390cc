"""Finds a text table's separator, its column names and the notes above them."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.channels import is_electrode
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.contents import Content, content_of
from baseline_rt.recordings.limits import check_columns
from baseline_rt.recordings.units import is_voltage, scale_to_microvolts, split_unit

COMMENT = re.compile(r"^(?:%|#(?:[^A-Z]|[A-Z][a-z]|$))")  # but not a spreadsheet's #DIV/0!
MISSING = ["", "na", "n/a", "#n/a", "null", "none", "-"]
_SEPARATORS = ("\t", ";", "|", ", ", ",", " ")  # ", " is OpenBCI's, even with decimal commas
_MAX_LINES_ABOVE_DATA = 200
_NUMBER = re.compile(r"[-+]?(?:\d{1,40}(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan", re.IGNORECASE)
_DATE = r"\d{1,4}[./-](?:\d\d?|[a-z]{3})[./-]\d{1,4}"
_CLOCK = re.compile(
    rf"(?:(?:{_DATE}|\d{{8}})[ T_]+)?(?:\d\d?:)?\d\d?:\d\d(?:[.,]\d+)?"
    r" ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(r"\d:\d\d?(?:[:.,]\d|$)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_UNIT_NOTE = re.compile(r"\bunits?[\s:=,;|\"]+([^\s,;|\"]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    """A table's dialect, notes, column names, units and first rows."""

    separator: str
    decimal_comma: bool
    notes: str
    """The lines above the data, apart from the names."""
    names: list[str] | None
    units: list[str]
    """Each column's unit, or empty."""
    rows: list[list[str]]
    """The first rows of data."""
    n_lines: int
    """Lines to pass over."""

    @property
    def width(self) -> int:
        """The number of columns in use."""
        return len(self.names) if self.names else median_low(map(len, self.rows))

    @cached_property
    def contents(self) -> list[Content]:
        """What each column's first values show."""
        return [self._content(column) for column in range(self.width)]

    def values(self, column: int) -> Floats:
        """A column's first values, with NaN for any other cell."""
        return np.array([as_float(cell) for cell in self._cells(column)])

    def scale(self, name: str, column: int) -> float:
        """How many µV a channel's unit is."""
        unit = "".join(self.units[column : column + 1])
        if unit.lower() not in MISSING and not is_voltage(unit):
            raise RecordingError(
                f"The row of units gives {unit[:40]!r} for {name[:40]!r}: expected V, mV, µV or "
                "nV. Correct it, or pick other `channels`."
            )
        return scale_to_microvolts(unit, name)

    def holds_clock_text(self, column: int) -> bool:
        """Whether a column's times are written out, as in 17:15:20.087."""
        cells = [cell for cell in self._cells(column) if cell]
        return 2 * sum(_TIME_OF_DAY.search(cell) is not None for cell in cells) > len(cells)

    def _cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def _content(self, column: int) -> Content:
        if self.holds_clock_text(column):
            return Content.TIME
        cells = [cell for cell in self._cells(column) if cell.lower() not in MISSING]
        # Misspelled numbers must stay in use, so that their line is named.
        n_numbers = sum(is_number(cell) or _is_misspelled_number(cell) for cell in cells)
        if 2 * n_numbers <= len(cells) or 10 * len(cells) < len(self.rows):
            return Content.TEXT
        return content_of(self.values(column))

    def stated(self, pattern: str) -> float | None:
        """The number that follows the pattern in the notes."""
        number = r"(?: ?[(\[]hz)?\W{0,8}(\d{1,9}(?:\.\d+)?)( ?khz)?"
        match = re.search(f"(?:{pattern}){number}", self.notes, re.IGNORECASE)
        return float(match[1]) * (1000 if match[2] else 1) if match else None


def read_head(lines: Sequence[str]) -> Head:
    """Parse the first lines of a file."""
    filled = [line for line in lines if line.strip() and not COMMENT.match(line)]
    separator = _choose_separator(filled[:_MAX_LINES_ABOVE_DATA][-20:])
    rows = [split_cells(line, separator) for line in lines[: 2 * _MAX_LINES_ABOVE_DATA]]
    first = _first_data_row(rows)
    data = [row for row in rows[first:] if any(map(is_number, row))]
    width = median_low(map(len, data))
    check_columns(max(map(len, rows)))
    name_row = _name_row(rows[:first], width)
    labels = [] if name_row is None else rows[name_row]
    if labels and len(labels) < width:
        raise RecordingError(
            f"Line {first + 1} has {len(rows[first])} cells under {len(labels)} column names. "
            "If commas mark both decimals and columns, save it with another separator."
        )
    named = [split_unit(label.lstrip("#% ")) for label in labels]
    n_lines = first if name_row is None else name_row + 1
    notes = "\n".join(line for i, line in enumerate(lines[:first]) if i != name_row)
    units = [unit for _, unit in named] or [""] * width
    # A row of units stands just above the names, or between them and the samples.
    for i in range(max(0, n_lines - (1 if name_row is None else 2)), first):
        if i != name_row and len(rows[i]) <= len(units) and _is_unit_row(rows[i]):
            for column, cell in enumerate(rows[i]):
                units[column] = cell.lstrip("#% ") or units[column]
            n_lines = max(n_lines, i + 1)
    if not any(units) and (note := _UNIT_NOTE.search(notes)) and is_voltage(note[1]):
        units = [note[1]] * len(units)
    return Head(
        separator,
        _has_decimal_commas(data, separator),
        notes,
        [name for name, _ in named] or None,
        units,
        data,
        n_lines,
    )


def is_number(cell: str) -> bool:
    """With a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a time or empty."""
    return not cell or is_number(cell) or _CLOCK.fullmatch(cell) is not None


def as_float(cell: str) -> float:
    """NaN if the cell is no number."""
    return float(cell.replace(",", ".")) if is_number(cell) else math.nan


def with_plain_separator(text: str, separator: str) -> tuple[str, str]:
    """The text with one character between its cells, and that character."""
    if separator == ", ":
        return text.replace(", ", "\t").replace(",\n", "\t\n").removesuffix(","), "\t"
    if separator == " ":
        return "\n".join("\t".join(line.split()) for line in text.split("\n")), "\t"
    return text, separator


def split_cells(line: str, separator: str) -> list[str]:
    """A line's cells, without any empty ones at its end."""
    if separator == " ":
        line = line.removeprefix("# ")
    line, separator = with_plain_separator(line, separator)
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _choose_separator(lines: Sequence[str]) -> str:
    """The one that leaves the least text which is neither numbers nor times."""

    def unread(separator: str) -> int:
        rows = (split_cells(line, separator) for line in lines)
        left = [sum(len(cell) + 2 for cell in row if not is_value(cell)) for row in rows]
        return median_low(left or [0])

    present = [s for s in _SEPARATORS if 2 * sum(s in line.strip() for line in lines) > len(lines)]
    return min(present, key=unread, default=",")


def _first_data_row(rows: Sequence[list[str]]) -> int:
    counts = [sum(map(is_number, row)) for row in rows]
    usual = median_low([count for count in counts if count][-20:] or [0])
    for i, (row, count) in enumerate(zip(rows, counts, strict=True)):
        # pandas numbers the columns of a table that has no names.
        numbering = count > 2 and [cell for cell in row if cell] == [*map(str, range(count))]
        n_values = count and count + sum(map(_is_misspelled_number, row))
        if 2 * n_values > usual and not COMMENT.match(row[0]) and not numbering:
            return i
    raise RecordingError(
        "The file holds no samples: expected EDF, BDF, XDF, a zip, or UTF-8 text with "
        "rows of numbers in its first lines."
    )


def _name_row(rows: Sequence[list[str]], width: int) -> int | None:
    """The row that names electrodes or else the most columns, and is not units or notes."""

    def n_names(i: int) -> int:
        names = [cell for cell in rows[i] if cell and not is_number(cell)]
        is_note = 2 * sum(":" in name or "=" in name for name in names) > len(names)
        is_comment = bool(names) and COMMENT.match(rows[i][0]) and len(names) != width
        is_units = 2 * sum(map(is_voltage, names)) >= len(names)
        is_sample = 2 * sum(map(_is_misspelled_number, names)) > len(names)
        return 0 if is_note or is_comment or is_units or is_sample else len(names)

    wide = [i for i in range(len(rows)) if n_names(i) >= max(min(2, width), width / 3)]
    return max(
        wide, key=lambda i: (any(map(is_electrode, rows[i])), len({*rows[i]}), i), default=None
    )


def _is_unit_row(row: Sequence[str]) -> bool:
    cells = [cell.lstrip("#% ") for cell in row]
    is_note = len(cells) == 2 and cells[0].rstrip(":s").casefold() == "unit"
    return any(map(is_voltage, cells)) and not is_note and not any(map(is_electrode, cells))


def _has_decimal_commas(data: Sequence[list[str]], separator: str) -> bool:
    numbers = [cell for row in data for cell in row if is_number(cell)]
    cells = [cell for cell in numbers if "," in cell]
    if len(cells) <= sum("." in cell for cell in numbers):
        return False
    if separator == "," and all(map(_THOUSANDS.fullmatch, cells)):
        raise RecordingError(
            f"The comma in {cells[0]!r} may mark thousands or decimals. Save the numbers with a "
            "decimal point, and with no separator of thousands."
        )
    return True


def _is_misspelled_number(cell: str) -> bool:
    has_only_digits = any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))
    return has_only_digits and not re.fullmatch(_DATE, cell)
