"""The OpenBCI GUI's text files, from the SD card conversions of 2014 to version 6."""

import re

from baseline_rt.errors import RecordingError
from baseline_rt.recordings.layout import Channel, Layout, columns_named
from baseline_rt.recordings.names import find, key
from baseline_rt.recordings.table_head import Head, as_float

# The gain is not saved, so each one's rails are possible.
CYTON_RAILS_UV = [(-4.5e6 / gain, 4.5e6 / gain) for gain in (24, 12, 8, 6, 4, 2, 1)]
GANGLION_RAILS_UV = [(-15_686.0, 15_686.0)]
_TITLE = re.compile(r"% *(?:openbci|obci)", re.IGNORECASE)


def wrote(head: Head) -> bool:
    """By the title or, if that was deleted, by the column names."""
    return bool(_TITLE.search(head.notes)) or find(head.names or [], "EXG Channel 0") is not None


def numbered_channels(first_column: int, n_channels: int) -> list[Channel]:
    """Where the electrodes sat is not saved, so they keep the GUI's numbers."""
    return [Channel(f"EXG Channel {i}", first_column + i) for i in range(n_channels)]


def layout(head: Head) -> Layout:
    """Each row is a sample index, the EEG in µV, and then whatever that generation adds."""
    names = head.names or []
    channels = [
        Channel(f"EXG Channel {match[1]}", column)
        for column, name in enumerate(names)
        if (match := re.fullmatch(r"e[xe]gchannel(\d+)", key(name)))
    ] or numbered_channels(1, _count_channels(head))
    board = re.search(r"board *=(.*)", head.notes.casefold())
    rate_hz = head.stated("sample rate")
    is_ganglion = "ganglion" in board[1] if board else len(channels) == 4
    if names:
        time, markers = find(names, "Timestamp"), columns_named(names, "Marker Channel", "Marker")
        if not markers and time is not None and find(names[time + 1 : time + 2], "Other") == 0:
            markers = [time + 1]
    else:
        time, markers = _unnamed_time(head, len(channels)), []
    return Layout(
        channels,
        rate_hz,
        device_rates_hz=[200.0]
        if is_ganglion
        else [125.0, 250.0]
        if names and len(channels) == 16
        else [250.0],
        rails_uv=GANGLION_RAILS_UV if is_ganglion else CYTON_RAILS_UV,
        time=time,
        counter=find(names, "Sample Index") if names else 0,
        # A Ganglion's packets hold two samples. Before version 5, the GUI counted the samples.
        counter_cycle=(100 if board or names else 201) if is_ganglion else 256,
        markers=markers,
    )


def has_dummy_row(head: Head) -> bool:
    """The sample files of version 5 have a row of zeros in place of the column names."""
    is_version_5 = "board" in head.notes.casefold()
    return is_version_5 and not head.names and {*head.rows[0]} <= {"0", "0.0"}


def _count_channels(head: Head) -> int:
    """As stated, or else the most that fit. A board adds at most three values and two times."""
    fitting = [count for count in (16, 8, 4) if count < head.width]
    count = int(head.stated("number of channels") or next(iter(fitting), 0))
    # A Ganglion's accelerometer and one time make its rows as wide as a bare Cyton's.
    if head.stated("number of channels") is None and head.stated("sample rate") in (200, 1600):
        count = 4
    if not 0 < count < head.width:
        raise RecordingError(
            f"Expected a sample index and {count or 'at least 4'} channels in this OpenBCI "
            f"file, but its rows have {head.width} cells."
        )
    return count


def _unnamed_time(head: Head, n_channels: int) -> int | None:
    """Unix time if a column has it, or else the time of day."""
    row = next(row for row in reversed(head.rows) if len(row) == head.width)
    after_eeg = range(len(row) - 1, n_channels, -1)
    unix = (i for i in after_eeg if as_float(row[i]) > 1e9)
    return next(unix, next((i for i in after_eeg if ":" in row[i]), None))
