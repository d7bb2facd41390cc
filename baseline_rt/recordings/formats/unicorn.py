"""Unicorn Recorder's files: eight channels in µV, then motion, a counter, the battery and flags.

Its settings choose which columns follow the EEG, and its versions differ in their order.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from baseline_rt.channels import find_channel
from baseline_rt.profiles import find_profile
from baseline_rt.recordings.contents import Content
from baseline_rt.recordings.layout import FileLayout, columns_named
from baseline_rt.recordings.table_head import Head

_EEG = [f"EEG {number}" for number in range(1, 9)]
_ACCELEROMETER = range(8, 11)
_MAX_COLUMNS = 19
_COUNTER, _VALID = ("Counter", "CNT"), ("Validation Indicator", "VALID")


def wrote(layout: FileLayout, names: Sequence[str]) -> bool:
    """Whether these are its columns."""
    if len(layout.channels) != len(_EEG):
        return False
    signs = columns_named(names, "EEG 8", "Battery Level", "Gyroscope Z", "BAT", "GYR Z")
    return len(signs) >= 3 or find_channel(names, *_VALID) is not None


def completed(layout: FileLayout, names: Sequence[str]) -> FileLayout:
    """The layout with the headset's rate, its counter and its flags."""
    return replace(
        layout,
        device_rates_hz=[find_profile("unicorn").rate_hz],
        counter=find_channel(names, *_COUNTER),
        counter_cycle=2**32,
        valid=find_channel(names, *_VALID),
        markers=sorted({*layout.markers, *columns_named(names, "Status")}),
    )


def missing_names(head: Head) -> list[str] | None:
    """The names for a file of its that has none, known by gravity and a counter after the EEG."""
    after_motion = range(_ACCELEROMETER.stop, head.width)
    counter = next((i for i in after_motion if head.contents[i] is Content.ROW_NUMBER), None)
    if counter is None or head.width > _MAX_COLUMNS or head.contents[0] is not Content.SIGNAL:
        return None
    gravity = np.linalg.norm([head.values(column) for column in _ACCELEROMETER], axis=0)
    if not np.mean(np.abs(gravity - 1) < 0.3) > 0.5:
        return None
    names = [*_EEG, *(f"AUX {column + 1}" for column in range(len(_EEG), head.width))]
    names[counter] = _COUNTER[0]
    for column in range(counter + 1, head.width):
        values = head.values(column)
        if np.isin(values, (0, 1)).all() and values.mean() > 0.5 and _VALID[0] not in names:
            names[column] = _VALID[0]
        elif column == head.width - 1 and np.mean(values == 0) > 0.5:
            names[column] = "Status"
    return names
