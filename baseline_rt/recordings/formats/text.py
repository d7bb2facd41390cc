"""Identifies the format of a text table, and reads it."""

import io
from dataclasses import replace
from typing import IO

from baseline_rt.channels import find_channel
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import assemble
from baseline_rt.recordings.contents import without_other_data
from baseline_rt.recordings.formats import brainflow, emotiv, neurosity, openbci, unicorn
from baseline_rt.recordings.formats.named import layout_by_names
from baseline_rt.recordings.layout import Channel, FileLayout, Hints
from baseline_rt.recordings.limits import check_columns
from baseline_rt.recordings.table import TextTable
from baseline_rt.recordings.table_head import Head

_RATE_PATTERN = r"sampl\w+[ _](?:rate|frequency)|rate_hz|\bs(?:rate|freq)|\bfs"


def read_text(file: IO[bytes], hints: Hints) -> Recording:
    """Read any table of samples."""
    try:
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            return _read(TextTable(text), hints)
    except UnicodeDecodeError as error:
        raise RecordingError(
            f"The file is not UTF-8 text: it has the byte 0x{error.object[error.start]:02X} of "
            "another encoding. Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."
        ) from None


def _read(table: TextTable, hints: Hints) -> Recording:
    head = table.head
    names = head.names or emotiv.names_in_notes(head.notes)
    check_columns(len(names or []))
    if openbci.wrote(head):
        layout = openbci.layout(head)
        if openbci.has_dummy_row(head):
            table.skip_first_row()
    elif names and hints.board is None:
        layout = layout_by_names(names, _stated_rate(head, names), contents=head.contents)
    else:
        layout = _unnamed_layout(head, hints)
        layout = replace(layout, rate_hz=head.stated(_RATE_PATTERN))
    layout = layout.picking(hints.channels, names or _numbered(head))
    return assemble(layout, table.load(layout), hints)


def _stated_rate(head: Head, names: list[str]) -> float | None:
    """From the notes, or from a column of its own, as in OpenViBE 1."""
    column = find_channel(names, "Sampling Rate", "Sample Rate", "sfreq")
    if column is not None and (rate_hz := float(head.values(column)[0])) > 0:
        return rate_hz
    return head.stated(emotiv.RATE_PATTERN if emotiv.wrote(names) else _RATE_PATTERN)


def _numbered(head: Head) -> list[str]:
    return [f"ch{column + 1}" for column in range(head.width)]


def _unnamed_layout(head: Head, hints: Hints) -> FileLayout:
    """A known program's, or else every column that is no text, time or counter is a channel."""
    if neurosity.wrote(head):
        return neurosity.layout()
    if layout := brainflow.layout(head, hints.board):
        return layout
    if names := unicorn.missing_names(head):
        return unicorn.completed(layout_by_names(names, None), names)
    if brainflow.wrote(head) and hints.channels is None:
        raise RecordingError(
            "This looks like a BrainFlow or OpenBCI file, but nothing tells which of its "
            f"{head.width} columns are EEG. Give `rate_hz` and `channels` (ch1 is the first)."
        )
    channels = [Channel(name, column) for column, name in enumerate(_numbered(head))]
    return without_other_data(FileLayout(channels), head.contents)
