"""Finds a text table's separator, its column names and the notes above them."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from baseline_rt.errors import RecordingError
from baseline_rt.recordings.limits import check_columns
from baseline_rt.recordings.names import is_electrode, microvolts_in, split_unit

COMMENT = re.compile(r"^(?:%|#(?:[^A-Z]|[A-Z][a-z]|$))")  # but not a spreadsheet's #DIV/0!
_SEPARATORS = ("\t", ";", "|", ", ", ",", " ")  # ", " is OpenBCI's, even with decimal commas
_MAX_LINES_ABOVE_DATA = 200
_NUMBER = re.compile(r"[-+]?(?:\d{1,40}(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan", re.IGNORECASE)
_CLOCK = re.compile(r"(?:[\d./-]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.,]\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    """The start of a table."""

    separator: str
    decimal_comma: bool
    notes: str
    """The lines above the data, apart from the names."""
    names: list[str] | None
    units: dict[int, float]
    """µV in each column's unit, where it has one."""
    rows: list[list[str]]
    """The first rows of data."""
    n_lines: int
    """Lines to pass over."""

    @property
    def width(self) -> int:
        """The number of columns in use."""
        return len(self.names) if self.names else median_low(map(len, self.rows))

    def stated(self, pattern: str) -> float | None:
        """The number that follows the pattern in the notes."""
        match = re.search(
            rf"(?:{pattern})\W{{0,8}}(\d{{1,9}}(?:\.\d+)?)", self.notes, re.IGNORECASE
        )
        return float(match[1]) if match else None


def read_head(lines: Sequence[str]) -> Head:
    """`lines` are the first of the file."""
    filled = [line for line in lines if line.strip() and not COMMENT.match(line)]
    separator = _choose_separator(filled[:_MAX_LINES_ABOVE_DATA][-20:])
    rows = [_split(line, separator) for line in lines[: 2 * _MAX_LINES_ABOVE_DATA]]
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
    units = [unit for _, unit in named]
    n_lines = first if name_row is None else name_row + 1
    if n_lines < first and _is_unit_row(rows[n_lines]):
        units, n_lines = rows[n_lines], n_lines + 1
    return Head(
        separator,
        any("," in cell and is_number(cell) for row in data for cell in row),
        "\n".join(line for i, line in enumerate(lines[:first]) if i != name_row),
        [name for name, _ in named] or None,
        {i: scale for i, unit in enumerate(units) if (scale := microvolts_in(unit))},
        data,
        n_lines,
    )


def is_number(cell: str) -> bool:
    """With a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell) is not None


def as_float(cell: str) -> float:
    """NaN if the cell is no number."""
    return float(cell.replace(",", ".")) if is_number(cell) else math.nan


def with_plain_separator(text: str, separator: str) -> tuple[str, str]:
    """The text with one character between its cells, and that character."""
    if separator == ", ":
        return text.replace(", ", "\t"), "\t"
    if separator == " ":
        return "\n".join("\t".join(line.split()) for line in text.split("\n")), "\t"
    return text, separator


def _split(line: str, separator: str) -> list[str]:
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
        rows = (_split(line, separator) for line in lines)
        left = [sum(len(cell) + 2 for cell in row if not _is_value(cell)) for row in rows]
        return median_low(left or [0])

    present = [s for s in _SEPARATORS if 2 * sum(s in line.strip() for line in lines) > len(lines)]
    return min(present, key=unread, default=",")


def _is_value(cell: str) -> bool:
    return not cell or is_number(cell) or _CLOCK.fullmatch(cell) is not None


def _first_data_row(rows: Sequence[list[str]]) -> int:
    counts = [sum(map(is_number, row)) for row in rows]
    usual = median_low([count for count in counts if count][-20:] or [0])
    for i, (row, count) in enumerate(zip(rows, counts, strict=True)):
        # pandas numbers the columns of a table that has no names.
        numbering = count > 3 and [cell for cell in row if cell] == [*map(str, range(count))]
        if 2 * count > usual and not COMMENT.match(row[0]) and not numbering:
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
        return 0 if is_note or is_comment or _is_unit_row(rows[i]) else len(names)

    wide = [i for i in range(len(rows)) if n_names(i) >= max(min(2, width), width / 3)]
    return max(
        wide, key=lambda i: (any(map(is_electrode, rows[i])), len({*rows[i]}), i), default=None
    )


def _is_unit_row(row: Sequence[str]) -> bool:
    n_units = sum(not is_number(cell) and microvolts_in(cell) is not None for cell in row)
    return 2 * n_units >= max(1, sum(map(bool, row)))
