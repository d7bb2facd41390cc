"""Neurosity's CSV: a counter, eight channels in µV, a marker and Unix milliseconds."""

from dataclasses import replace

import numpy as np

from baseline_rt.profiles import find_profile
from baseline_rt.recordings.contents import Content
from baseline_rt.recordings.layout import Channel, FileLayout
from baseline_rt.recordings.table_head import Head, as_float
from baseline_rt.recordings.timestamps import unix_unit_s

_RATES_HZ = (256.0, 250.0)  # the Crown's and the Notion's
_MARKER, _TIME = 9, 10


def wrote(head: Head) -> bool:
    """Whether a table without column names is Neurosity's."""
    if head.width != _TIME + 1 or head.contents[0] is Content.SIGNAL:
        return False
    row = next(row for row in head.rows if len(row) == head.width)
    is_sparse = np.mean(head.values(_MARKER) == 0) > 0.5
    has_markers = head.contents[_MARKER] is Content.TEXT or bool(is_sparse)
    return has_markers and unix_unit_s(as_float(row[_TIME])) == 1e-3


def layout() -> FileLayout:
    """The models differ in their electrodes, and the file names none."""
    return FileLayout(
        [Channel(f"EEG {column}", column) for column in range(1, _MARKER)],
        device_rates_hz=_RATES_HZ,
        time=_TIME,
        counter=0,
        markers=[_MARKER],
    )


def recorded(layout: FileLayout) -> bool:
    """Whether a table with column names has a Crown's electrodes and stamps."""
    names = {channel.name for channel in layout.channels}
    return layout.time is not None and names == {*find_profile("crown").channels}


def completed(layout: FileLayout) -> FileLayout:
    """The layout with the headset's rates."""
    return replace(layout, device_rates_hz=_RATES_HZ)
