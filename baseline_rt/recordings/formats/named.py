"""Columns that are known by their names: a plain table, muse-lsl, BlueMuse, EDF and XDF."""

import re
from collections.abc import Sequence

from baseline_rt.channels import find_channel, standard_name
from baseline_rt.profiles import plain
from baseline_rt.recordings.contents import Content, without_other_data
from baseline_rt.recordings.formats import emotiv, muse, neurosity, openvibe, unicorn
from baseline_rt.recordings.layout import Channel, FileLayout
from baseline_rt.recordings.names import eeg_columns, possible_eeg

_TIME = re.compile(r"t|times?(?:s|sec|seconds|ms)?|.*timestamps?(?:s|ms)?|unix.*|seconds|datetime")
_MARKER = re.compile(r"(?:marker|event|trigger|stim|label|annotation)s?(?:channel|column)?\d*")


def layout_by_names(
    names: Sequence[str],
    rate_hz: float | None,
    types: Sequence[str] = (),
    contents: Sequence[Content] = (),
) -> FileLayout:
    """The layout, with what is known of the headset if the names identify it.

    `types` are those that the file gives its columns, and `contents` what their values show.
    """
    keys = [plain(name) for name in names]
    is_text = {column for column, content in enumerate(contents) if content is Content.TEXT}
    times = [i for i, key in enumerate(keys) if _TIME.fullmatch(key) and i not in is_text]
    # RecordMuse saves the time of writing first, and then the headset's own stamp.
    lsl_time = find_channel(names, "lsl_unix_ts")
    time = next(iter(times), None) if lsl_time is None else lsl_time
    eeg = eeg_columns(names, types)
    not_signals = {i for i, content in enumerate(contents) if content is not Content.SIGNAL}
    layout = FileLayout(
        [Channel(standard_name(names[column]), column) for column in eeg],
        rate_hz,
        time=time,
        time_in_ms=time is not None and keys[time].endswith("ms"),
        markers=[column for column, name in enumerate(keys) if _MARKER.fullmatch(name)],
        left_out=possible_eeg(names, {*eeg, *times, *not_signals}, types),
    )
    if emotiv.wrote(names):
        return emotiv.completed(layout, names)
    if openvibe.wrote(names):
        return openvibe.completed(layout, names)
    layout = without_other_data(layout, contents)
    if muse.recorded(layout):
        return muse.completed(layout, names)
    if unicorn.wrote(layout, names):
        return unicorn.completed(layout, names)
    return neurosity.completed(layout) if neurosity.recorded(layout) else layout
