"""Tells the text formats apart."""

import io
from typing import IO

from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import assemble
from baseline_rt.recordings.formats import brainflow, emotiv, openbci
from baseline_rt.recordings.formats.named import layout_by_names
from baseline_rt.recordings.layout import Channel, FileLayout, Hints
from baseline_rt.recordings.limits import check_columns
from baseline_rt.recordings.table import TextTable
from baseline_rt.recordings.table_head import Head, as_float

_RATE_PATTERN = r"sampl\w+[ _](?:rate|frequency)|rate_hz|\bs(?:rate|freq)|\bfs"


def read_text(file: IO[bytes], hints: Hints) -> Recording:
    """Read any table of samples."""
    with io.TextIOWrapper(file, "utf-8-sig", errors="replace") as text:
        return _read(TextTable(text), hints)


def _read(table: TextTable, hints: Hints) -> Recording:
    head = table.head
    names = head.names or emotiv.names_in_notes(head.notes)
    check_columns(len(names or []))
    if openbci.wrote(head):
        layout = openbci.layout(head)
        if openbci.has_dummy_row(head):
            table.skip_first_row()
    elif names and hints.board is None:
        pattern = emotiv.RATE_PATTERN if emotiv.wrote(names) else _RATE_PATTERN
        layout = layout_by_names(names, head.stated(pattern))
    else:
        layout = brainflow.layout(head, hints.board) or _unnamed_layout(head, hints)
    layout = layout.picking(hints.channels, names or _numbered(head))
    return assemble(layout, table.load(layout), hints)


def _numbered(head: Head) -> list[str]:
    return [f"ch{column + 1}" for column in range(head.width)]


def _unnamed_layout(head: Head, hints: Hints) -> FileLayout:
    """Every column is a channel, but for a first one of times or row numbers."""
    time = brainflow.time_column(head)
    if time is not None and hints.channels is None:
        raise RecordingError(
            f"This looks like a BrainFlow file, but no known headset gives {head.width} columns "
            "of EEG. If it is EEG, give `rate_hz` and `channels` (ch1 is the first column)."
        )
    channels = [Channel(name, column) for column, name in enumerate(_numbered(head))]
    first = [as_float(row[0]) for row in head.rows]
    # Times and row numbers keep rising, which EEG never does.
    if len(first) > 50 and first == sorted(first) and first[0] < first[-1]:
        channels = channels[1:]
        if time is None and not all(value.is_integer() for value in first):
            time = 0
    return FileLayout(channels, head.stated(_RATE_PATTERN), time=time)
