"""What a column holds, judged by its first values, for when its name does not tell."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.channels import is_electrode
from baseline_rt.recordings.layout import FileLayout
from baseline_rt.recordings.timestamps import unix_unit_s

_MIN_STEPS, _MIN_RISING_ROWS = 5, 50
_MAX_ROWS_A_PACKET = 16


class Content(Enum):
    """The kinds of column."""

    SIGNAL = auto()
    TEXT = auto()
    """Or nothing at all."""
    TIME = auto()
    """Dates, times of day, Unix time, or even steps."""
    RISING = auto()
    """Uneven times, or else an electrode that drifts fast."""
    ROW_NUMBER = auto()
    """Whole numbers that rise in equal steps, and may number epochs."""
    PACKET_COUNTER = auto()
    """The same, but returning to their start."""


def content_of(values: Floats) -> Content:
    """The kind of a column of numbers."""
    values = values[np.isfinite(values)]
    if not len(values):
        return Content.SIGNAL
    if unix_unit_s(float(np.median(values))):
        return Content.TIME
    steps = np.diff(values)
    steps = steps[steps != 0]
    if len(steps) < _MIN_STEPS or (usual := np.median(steps)) <= 0:
        return Content.SIGNAL
    is_even = np.mean(np.abs(steps - usual) < 0.01 * usual) >= 0.8
    if is_even and (values == values.round()).all():
        wraps = steps.min() < 0 and _MAX_ROWS_A_PACKET * len(steps) >= len(values)
        return Content.PACKET_COUNTER if wraps else Content.ROW_NUMBER
    if is_even and steps.min() > 0:
        return Content.TIME
    is_rising = len(values) > _MIN_RISING_ROWS and np.mean(steps > 0) > 0.95
    return Content.RISING if is_rising else Content.SIGNAL


def without_other_data(layout: FileLayout, contents: Sequence[Content]) -> FileLayout:
    """The layout with no text, time or counter as a channel, and with those put to use."""
    electrodes = {channel.column for channel in layout.channels if is_electrode(channel.name)}
    signals = [column for column, content in enumerate(contents) if content is Content.SIGNAL]
    # Times stand beside the channels, so a rising column between two of them is a channel.
    between = range(min(signals, default=0), max(signals, default=0))
    kinds = {
        column: content
        for column, content in enumerate(contents)
        if content is not Content.SIGNAL
        and column not in (*electrodes, *layout.markers)
        and not (content is Content.RISING and column in between)
    }

    def first(*wanted: Content) -> int | None:
        return next((i for content in wanted for i in kinds if kinds[i] is content), None)

    time = first(Content.TIME, Content.RISING) if layout.time is None else layout.time
    counter = first(Content.PACKET_COUNTER) if layout.counter is None else layout.counter
    dropped = [channel for channel in layout.channels if channel.column in kinds]
    # A channel can drift fast or begin empty, and a name such as `EEG 1` contradicts any kind.
    doubtful = [
        name
        for name, column in dropped
        if kinds[column] in (Content.RISING, Content.TEXT) or name.casefold().startswith("eeg")
    ]
    return replace(
        layout,
        channels=[channel for channel in layout.channels if channel not in dropped],
        left_out=[*layout.left_out, *doubtful],
        time=time,
        counter=None if counter == time else counter,
    )
