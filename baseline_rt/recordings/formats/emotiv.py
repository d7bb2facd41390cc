"""Emotiv's columns, which EmotivPRO and TestBench give the same names in CSV, EDF and LSL."""

import re
from collections.abc import Sequence
from dataclasses import replace

from baseline_rt.channels import find_channel, is_electrode
from baseline_rt.recordings.layout import FileLayout, columns_named, rails_of

_RATES_HZ = (128.0, 256.0)
_EPOC_CHANNELS = 14
_CONTACT_LEVELS = {0.0: 0.0, 4.0: 1.0}
_LABELS = re.compile(r"labels: *(counter[\w. ]+)", re.IGNORECASE)
RATE_PATTERN = r"sampling rate:[^\n]{0,80}?eeg_|sampling:"


def wrote(names: Sequence[str]) -> bool:
    """Whether these are Emotiv's columns."""
    return _counter(names) is not None and _interpolated(names) is not None


def names_in_notes(notes: str) -> list[str] | None:
    """TestBench and early EmotivPRO list the columns inside their first line."""
    match = _LABELS.search(notes)
    return match[1].split() if match else None


def completed(layout: FileLayout, names: Sequence[str]) -> FileLayout:
    """The layout with Emotiv's counter, clock and flags."""
    # Its CSV puts "EEG." before the firmware's own columns too.
    electrodes = [channel for channel in layout.channels if is_electrode(channel.name)]
    left_out = [name for name, _ in layout.channels if electrodes and not is_electrode(name)]
    layout = replace(layout, channels=electrodes or layout.channels, left_out=left_out)
    seconds, milliseconds = (
        find_channel(names, "TIME_STAMP_s"),
        find_channel(names, "TIME_STAMP_ms"),
    )
    if seconds is not None and milliseconds is not None:
        layout = replace(layout, time=seconds, milliseconds=milliseconds)
    markers = ("MarkerValueInt", "Marker", "Markers")
    hardware_markers = ("EEG.MarkerHardware", "MARKER_HARDWARE", "HardwareMarker")
    return replace(
        layout,
        device_rates_hz=_RATES_HZ,
        rails_uv=rails_of("epoc-x") if len(layout.channels) == _EPOC_CHANNELS else [],
        counter=_counter(names),
        interpolated=_interpolated(names),
        markers=columns_named(names, *markers, *hardware_markers),
        contact={
            channel.name: column
            for channel in layout.channels
            for column in columns_named(names, f"CQ.{channel.name}")
        },
        contact_levels=_CONTACT_LEVELS,
        mixed_rows=True,
    )


def _counter(names: Sequence[str]) -> int | None:
    return find_channel(names, "EEG.Counter", "Counter")


def _interpolated(names: Sequence[str]) -> int | None:
    return find_channel(names, "EEG.Interpolated", "Interpolated", "Interpolate")
