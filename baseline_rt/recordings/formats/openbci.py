"""The OpenBCI GUI's text files, from the SD card conversions of 2014 to version 6."""

import re
from dataclasses import replace

from baseline_rt.channels import find_channel
from baseline_rt.errors import RecordingError
from baseline_rt.profiles import plain
from baseline_rt.recordings.layout import Channel, FileLayout, columns_named, rails_of
from baseline_rt.recordings.table_head import Head, as_float

_CYTON_GAINS = (24, 12, 8, 6, 4, 2, 1)
_TITLE = re.compile(r"% *(?:openbci|obci)", re.IGNORECASE)


def wrote(head: Head) -> bool:
    """Whether the GUI wrote it, by its title or else its column names."""
    return (
        bool(_TITLE.search(head.notes))
        or find_channel(head.names or [], "EXG Channel 0") is not None
    )


def numbered_channels(n_channels: int) -> list[Channel]:
    """Where the electrodes sat is not saved, so they keep the GUI's numbers."""
    return [Channel(f"EXG Channel {i}", 1 + i) for i in range(n_channels)]


def board_layout(channels: list[Channel], is_ganglion: bool) -> FileLayout:
    """The board's rates, rails and counter, which is the first column."""
    if is_ganglion:
        rails_uv, rates_hz, cycle = rails_of("ganglion"), [200.0], 100
    else:
        # The gain is not saved, so each one's rails are possible.
        rails_uv = [
            (low * _CYTON_GAINS[0] / gain, high * _CYTON_GAINS[0] / gain)
            for low, high in rails_of("cyton")
            for gain in _CYTON_GAINS
        ]
        # Sixteen channels come at 250 Hz from an SD card, and from BrainFlow's synthetic board.
        rates_hz, cycle = [125.0, 250.0] if len(channels) == 16 else [250.0], 256
    return FileLayout(
        channels, device_rates_hz=rates_hz, rails_uv=rails_uv, counter=0, counter_cycle=cycle
    )


def layout(head: Head) -> FileLayout:
    """Each row is a sample index, the EEG in µV, and then whatever that generation adds."""
    names = head.names or []
    channels = [
        Channel(f"EXG Channel {match[1]}", column)
        for column, name in enumerate(names)
        if (match := re.fullmatch(r"e[xe]gchannel(\d+)", plain(name)))
    ] or numbered_channels(_count_channels(head))
    board = re.search(r"board *=(.*)", head.notes.casefold())
    is_ganglion = "ganglion" in board[1] if board else len(channels) == 4
    common = replace(board_layout(channels, is_ganglion), rate_hz=head.stated("sample rate"))
    if not names:
        time = _unnamed_time(head, len(channels))
        return replace(
            common,
            device_rates_hz=[200.0 if is_ganglion else 250.0],
            time=time,
            optional_cells=3 if time is None else 0,  # an SD card adds motion to some rows
            # Before version 5, the GUI counted a Ganglion's samples and not its packets.
            counter_cycle=201 if is_ganglion and not board else common.counter_cycle,
        )
    time, markers = (
        find_channel(names, "Timestamp"),
        columns_named(names, "Marker Channel", "Marker"),
    )
    if not markers and time is not None and find_channel(names[time + 1 : time + 2], "Other") == 0:
        markers = [time + 1]
    return replace(common, time=time, markers=markers, counter=find_channel(names, "Sample Index"))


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
