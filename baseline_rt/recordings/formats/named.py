"""Columns that are known by their names: a plain table, muse-lsl, BlueMuse, EDF and XDF."""

import re
from collections.abc import Sequence

from baseline_rt.profiles import plain
from baseline_rt.recordings.formats import emotiv, muse
from baseline_rt.recordings.layout import Channel, FileLayout
from baseline_rt.recordings.names import channel_name, eeg_columns, find

_TIME = re.compile(r"t|times?(?:s|sec|seconds|ms)?|.*timestamps?(?:s|ms)?|unix.*|seconds|datetime")
_MARKER = re.compile(r"(?:marker|event|trigger|stim|label|annotation)s?(?:channel)?\d*")


def layout_by_names(names: Sequence[str], rate_hz: float | None) -> FileLayout:
    """With what is known of the headset, if the names give it away."""
    keys = [plain(name) for name in names]
    times = [column for column, name in enumerate(keys) if _TIME.fullmatch(name)]
    # RecordMuse saves the time of writing first, and then the headset's own stamp.
    lsl_time = find(names, "lsl_unix_ts")
    layout = FileLayout(
        [Channel(channel_name(names[column]), column) for column in eeg_columns(names)],
        rate_hz,
        time=next(iter(times), None) if lsl_time is None else lsl_time,
        markers=[column for column, name in enumerate(keys) if _MARKER.fullmatch(name)],
    )
    if emotiv.wrote(names):
        return emotiv.completed(layout, names)
    if muse.recorded(layout):
        return muse.completed(layout, names)
    return layout
