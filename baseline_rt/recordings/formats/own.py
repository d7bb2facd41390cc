"""The signal in one of this program's own recordings."""

import io
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.commands import Mark, Push, ReportContact, Resume, SetRails, Skip
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.recordings import journal, limits
from baseline_rt.recordings.assembly import assemble
from baseline_rt.recordings.layout import Channel, Columns, FileLayout, Hints

MAPPED_FROM_BYTES = 4 * limits.MAX_VALUES


def read_own(file: IO[bytes], hints: Hints) -> Recording:
    """Read the samples and events alone; `replay` also repeats the settings and calibrations.

    The service sets no limit on a recording's length. So one that is too long for memory is not
    refused, but mapped from a nameless file beside it.
    """
    if not _is_zipped(file) and Path(file.name).stat().st_size > MAPPED_FROM_BYTES:
        with tempfile.TemporaryFile(dir=Path(file.name).parent) as scratch:
            return _read(file, hints, scratch)
    return _read(file, hints, io.BytesIO())


def _read(file: IO[bytes], hints: Hints, samples: IO[bytes]) -> Recording:
    start, commands = journal.read_journal(file)
    n_channels = len(start.channels)
    layout = FileLayout([Channel(name, i) for i, name in enumerate(start.channels)], start.rate_hz)
    layout = layout.picking(hints.channels, start.channels)
    picked = [channel.column for channel in layout.channels]
    takes_all, is_zipped = picked == [*range(n_channels)], _is_zipped(file)
    gaps: list[RecordedGap] = []
    marks: list[Mark] = []
    contact: list[RecordedContact] = []
    rails_uv = start.rails_uv
    first_stamp: tuple[int, float] | None = None
    n_rows = n_lost = first_sample = 0
    for command in commands:
        match command:
            case Push():
                rows = command.rows(n_channels)
                samples.write((rows if takes_all else rows[:, picked]).astype(np.float64).tobytes())
                n_rows += len(rows)
                if first_stamp is None and command.timestamp and math.isfinite(command.timestamp):
                    first_stamp = (n_rows + n_lost - 1, command.timestamp)
            case Skip() if command.n_lost:
                gaps.append(RecordedGap(n_rows, command.n_lost))
                n_lost += command.n_lost
            case Mark() if math.isfinite(command.t):
                marks.append(command)
            case ReportContact() if len(command.quality) == n_channels:
                quality = tuple(command.quality[column] for column in picked)
                # Contact quality is repeated twice a second. NaN equals itself only as text.
                if not contact or repr(quality) != repr(contact[-1].quality):
                    contact.append(RecordedContact(n_rows, quality))
            case SetRails():
                rails_uv = command.rails_uv
            case Resume():
                first_sample = command.state.n_samples
        if isinstance(samples, io.BytesIO):
            limits.check_values(n_rows * len(picked))
        if is_zipped:  # otherwise the file's own size bounds them
            limits.check_events(len(gaps) + len(marks) + len(contact), "events")
    markers = _placed(marks, gaps, n_rows, start.rate_hz, first_sample)
    columns = Columns(_as_array(samples).reshape(-1, len(picked)), {}, markers)
    return replace(
        assemble(replace(layout, rails_uv=[rails_uv] if rails_uv else []), columns, hints),
        gaps=gaps,
        contact=contact,
        start_time=first_stamp[1] - first_stamp[0] / start.rate_hz if first_stamp else None,
    )


def _is_zipped(file: IO[bytes]) -> bool:
    return not isinstance(file, io.BufferedReader)


def _as_array(samples: IO[bytes]) -> Floats:
    if isinstance(samples, io.BytesIO):
        return np.frombuffer(samples.getbuffer())
    samples.flush()
    return np.memmap(samples, np.float64) if samples.tell() else np.empty(0)


def _placed(
    marks: list[Mark], gaps: list[RecordedGap], n_rows: int, rate_hz: float, first_sample: int
) -> list[RecordedMarker]:
    """From the signal's clock, which counts lost samples, to rows, which do not."""
    clock, rows, n_lost = [0.0], [0], 0.0
    for gap in gaps:
        clock += [gap.sample + n_lost, gap.sample + n_lost + gap.n_lost]
        rows += [gap.sample, gap.sample]
        n_lost += gap.n_lost
    onsets = [mark.t * rate_hz - first_sample for mark in marks]
    placed = np.interp(onsets, [*clock, n_rows + n_lost], [*rows, n_rows]).round()
    return [RecordedMarker(int(row), mark.label) for row, mark in zip(placed, marks, strict=True)]
