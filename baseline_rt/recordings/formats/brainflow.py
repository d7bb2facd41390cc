"""BrainFlow's files, which have no header: the board must be told from the number of columns."""

from collections.abc import Sequence
from typing import NamedTuple

from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import is_unix_time
from baseline_rt.recordings.formats import muse
from baseline_rt.recordings.formats.openbci import (
    CYTON_RAILS_UV,
    GANGLION_RAILS_UV,
    numbered_channels,
)
from baseline_rt.recordings.layout import Channel, Layout, Rails
from baseline_rt.recordings.table_head import Head, as_float


class _Board(NamedTuple):
    title: str
    ids: tuple[int, ...]
    time_column: int
    channels: Sequence[Channel]
    rates_hz: tuple[float, ...]
    rails_uv: Sequence[Rails] = ()
    counter_cycle: int | None = None


def _named(names: str, first_column: int = 1) -> list[Channel]:
    return [Channel(name, first_column + i) for i, name in enumerate(names.split())]


_MUSE = _named("TP9 AF7 AF8 TP10")
# Kept here so that reading a file needs no native library. A test compares it with BrainFlow's.
BOARDS = (
    _Board("Cyton", (0,), 22, numbered_channels(1, 8), (250,), CYTON_RAILS_UV, 256),
    _Board("Ganglion", (1, 46), 13, numbered_channels(1, 4), (200,), GANGLION_RAILS_UV, 100),
    # The synthetic board differs from a Daisy only in its rate.
    _Board("Daisy", (2, -1), 30, numbered_channels(1, 16), (125, 250), CYTON_RAILS_UV, 256),
    _Board("Muse 2 or S", (38, 39, 22, 21), 6, _MUSE, (256,), [muse.RAILS_UV], 2**16),
    _Board("Muse 2016", (41, 42), 5, _MUSE, (256,), [muse.RAILS_UV], 2**16),
    _Board("Muse S Athena", (67,), 9, _MUSE, (256,), [(-725.0, 725.0), (0.0, 1450.0)]),
    _Board("Crown", (23,), 10, _named("CP3 C3 F5 PO3 PO4 F6 C4 CP4"), (256,)),
    _Board("BrainBit", (7,), 10, _named("T3 T4 O1 O2"), (250,)),
    _Board("BrainBit with a dongle", (18,), 6, _named("T3 T4 O1 O2"), (250,)),
    _Board("Unicorn", (8,), 17, _named("Fz C3 Cz C4 Pz PO7 Oz PO8", 0), (250,)),
)


def time_column(head: Head) -> int | None:
    """A row ends with Unix seconds and a marker, which early versions leave out."""
    row = next(row for row in head.rows if len(row) == head.width)
    last_two = range(max(1, len(row) - 2), len(row))
    return next((column for column in last_two if is_unix_time(as_float(row[column]))), None)


def layout(head: Head, board_id: int | None) -> Layout | None:
    """None if the table is no known board's."""
    time = time_column(head)
    boards = [board for board in BOARDS if board.time_column == time]
    if board_id is not None:
        boards = [_board(board_id, head)]
    elif len(boards) > 1 and _counts_in_packets(head):
        boards = [board for board in boards if board.channels is _MUSE] or boards
    if len(boards) > 1:
        raise RecordingError(
            f"BrainFlow writes {head.width} columns for more than one headset. "
            f"Give its id as `board` (--board): {_choices(boards)}."
        )
    if not boards:
        return None
    board = boards[0]
    return Layout(
        board.channels,
        device_rates_hz=[float(rate_hz) for rate_hz in board.rates_hz],
        rails_uv=board.rails_uv,
        time=board.time_column,
        counter=0 if board.counter_cycle else None,
        counter_cycle=board.counter_cycle,
        markers=range(board.time_column + 1, head.width),
    )


def _board(board_id: int, head: Head) -> _Board:
    board = next((board for board in BOARDS if board_id in board.ids), None)
    if board is None:
        raise RecordingError(
            f"BrainFlow board {board_id} is not one of {_choices(BOARDS)}. Read it as a plain "
            "table instead, by giving `rate_hz` and `channels` (ch1 is the first column)."
        )
    if head.width - board.time_column not in (1, 2):
        raise RecordingError(
            f"A {board.title} gives {board.time_column + 2} columns, but the file has {head.width}."
        )
    return board


def _counts_in_packets(head: Head) -> bool:
    """A Muse gives twelve samples the same counter."""
    return 2 * len({row[0] for row in head.rows}) < len(head.rows)


def _choices(boards: Sequence[_Board]) -> str:
    return ", ".join(f"{board.ids[0]} ({board.title})" for board in boards)
