"""OpenViBE's CSV, which states its rate in the time column's name, as `Time:128Hz`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from baseline_rt.errors import RecordingError
from baseline_rt.recordings.layout import FileLayout, columns_named

_TIME = re.compile(r"time:(?:(\d{1,9}(?:\.\d+)?) ?hz|[\dx:]+)", re.IGNORECASE)


def wrote(names: Sequence[str]) -> bool:
    """Whether these are the columns of OpenViBE 2 or later."""
    return any(map(_TIME.fullmatch, names))


def completed(layout: FileLayout, names: Sequence[str]) -> FileLayout:
    """The layout with the rate, the time and the stimulations."""
    time, match = next((i, m) for i, name in enumerate(names) if (m := _TIME.fullmatch(name)))
    if not match[1]:
        raise RecordingError(
            "The file holds no waveform: OpenViBE saved a spectrum or features in it. Connect "
            "the CSV File Writer to a stream of the type Signal."
        )
    return replace(
        layout,
        rate_hz=float(match[1]),
        time=time,
        markers=columns_named(names, "Event Id"),
        marker_separator=":",
    )
