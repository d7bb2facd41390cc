"""BrainFlow's files, which have no header: the board must be told from the number of columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from baseline_rt.errors import RecordingError
from baseline_rt.profiles import find_profile
from baseline_rt.recordings.contents import Content
from baseline_rt.recordings.formats import openbci
from baseline_rt.recordings.layout import Channel, FileLayout, rails_of
from baseline_rt.recordings.table_head import Head, as_float
from baseline_rt.recordings.timestamps import is_unix_time


class _Board(NamedTuple):
    """Where a headset's values are in a row. Its profile has the rest."""

    profile: str
    ids: tuple[int, ...]
    time_column: int
    first_eeg_column: int = 1
    counter_column: int = 0


# Kept here so that reading a file needs no native library. A test compares it with BrainFlow's.
BOARDS = (
    _Board("cyton", (0,), 22),
    _Board("cyton-daisy", (2, -1), 30),
    _Board("ganglion", (1, 46), 13),
    _Board("muse-2", (38, 39, 22, 21), 6),
    _Board("muse-2016", (41, 42), 5),
    _Board("muse-s-athena", (67,), 9),
    _Board("crown", (23,), 10),
    _Board("brainbit", (7,), 10),
    _Board("brainbit", (18,), 6),
    _Board("unicorn", (8,), 17, first_eeg_column=0, counter_column=15),
)
_CROWN_COLUMNS = 12


def wrote(head: Head) -> bool:
    """Whether a table without names has a board's counter and stamps, and unused columns."""
    if Content.TIME not in head.contents or not _is_counter(head, 0):
        return False
    return any(np.ptp(head.values(column)) == 0 for column in range(head.width))


def layout(head: Head, board_id: int | None) -> FileLayout | None:
    """None if the table is no known board's."""
    time = _time_column(head)
    boards = [
        board
        for board in BOARDS
        if board.time_column == time and _is_counter(head, board.counter_column)
    ]
    if board_id is not None:
        boards = [_board(board_id, head)]
    elif len(boards) > 1 and _counts_in_packets(head):
        boards = [board for board in boards if board.profile.startswith("muse")] or boards
    if len(boards) > 1:
        raise RecordingError(
            f"BrainFlow writes {head.width} columns for more than one headset. "
            f"Give its id as `board` (--board): {_choices(boards)}."
        )
    if not boards:
        return None
    board = boards[0]
    profile = find_profile(board.profile)
    markers = range(board.time_column + 1, head.width)
    if profile.maker == "OpenBCI":
        numbered = openbci.numbered_channels(len(profile.channels))
        layout = openbci.board_layout(numbered, is_ganglion=board.profile == "ganglion")
        return replace(layout, time=board.time_column, markers=markers)
    return FileLayout(
        [Channel(name, i) for i, name in enumerate(profile.channels, board.first_eeg_column)],
        device_rates_hz=[profile.rate_hz],
        rails_uv=rails_of(profile.id),
        time=board.time_column,
        counter=0 if profile.counter else None,
        counter_cycle=profile.counter.modulus if profile.counter else None,
        markers=markers,
    )


def _time_column(head: Head) -> int | None:
    """A row ends with Unix seconds and a marker, which early versions leave out."""
    row = next((row for row in head.rows if len(row) == head.width), [])
    if len(row) == _CROWN_COLUMNS and is_unix_time(as_float(row[-2]) / 1000):
        return len(row) - 2  # a Crown's own stamps, in milliseconds
    last_two = range(max(1, len(row) - 2), len(row))
    return next((column for column in last_two if is_unix_time(as_float(row[column]))), None)


def _is_counter(head: Head, column: int) -> bool:
    """Some boards leave it at zero, or count in steps of their own."""
    values = head.values(column)
    is_whole = not (values % 1 > 0).any() and not (values < 0).any()
    return is_whole and head.contents[column] is not Content.TIME


def _board(board_id: int, head: Head) -> _Board:
    board = next((board for board in BOARDS if board_id in board.ids), None)
    if board is None:
        raise RecordingError(
            f"BrainFlow board {board_id} is not one of {_choices(BOARDS)}. Read it as a plain "
            "table instead, by giving `rate_hz` and `channels` (ch1 is the first column)."
        )
    if head.width - board.time_column not in (1, 2):
        raise RecordingError(
            f"Board {board_id} gives {board.time_column + 2} columns, but there are {head.width}."
        )
    return board


def _counts_in_packets(head: Head) -> bool:
    """A Muse gives twelve samples the same counter."""
    return 2 * len({row[0] for row in head.rows}) < len(head.rows)


def _choices(boards: Sequence[_Board]) -> str:
    return ", ".join(f"{board.ids[0]} ({board.profile})" for board in boards)
