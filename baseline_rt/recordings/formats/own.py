"""The signal in one of this program's own recordings."""

import math
from dataclasses import replace
from typing import IO

import numpy as np

from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.recordings import journal
from baseline_rt.recordings.assembly import assemble
from baseline_rt.recordings.layout import Channel, Columns, FileLayout, Hints
from baseline_rt.recordings.limits import check_events, check_values


def read_own(file: IO[bytes], hints: Hints) -> Recording:
    """The samples and events alone; `replay` also repeats the settings and calibrations."""
    start, calls = journal.read_journal(file)
    n_channels = len(start.channels)
    layout = FileLayout([Channel(name, i) for i, name in enumerate(start.channels)], start.rate_hz)
    layout = layout.picking(hints.channels, start.channels)
    picked = [channel.column for channel in layout.channels]
    samples = bytearray()
    gaps: list[RecordedGap] = []
    marks: list[journal.Mark] = []
    contact: list[RecordedContact] = []
    rails_uv = start.rails_uv
    first_stamp: tuple[int, float] | None = None
    n_rows = n_lost = 0
    for call in calls:
        match call:
            case journal.Push():
                rows = call.rows(n_channels)
                samples += rows[:, picked].astype(np.float64).tobytes()
                n_rows += len(rows)
                check_values(n_rows * len(picked))
                if first_stamp is None and call.timestamp and math.isfinite(call.timestamp):
                    first_stamp = (n_rows + n_lost - 1, call.timestamp)
            case journal.Gap() if call.n_lost:
                gaps.append(RecordedGap(n_rows, call.n_lost))
                n_lost += call.n_lost
            case journal.Mark() if math.isfinite(call.t):
                marks.append(call)
            case journal.ReportContact() if len(call.quality) == n_channels:
                quality = tuple(call.quality[column] for column in picked)
                # A headset repeats its word twice a second. NaN equals itself only as text.
                if not contact or repr(quality) != repr(contact[-1].quality):
                    contact.append(RecordedContact(n_rows, quality))
            case journal.SetRails():
                rails_uv = call.rails_uv
        check_events(len(gaps) + len(marks) + len(contact), "events")
    markers = _placed(marks, gaps, n_rows, start.rate_hz)
    columns = Columns(np.frombuffer(samples).reshape(-1, len(picked)), {}, markers)
    return replace(
        assemble(replace(layout, rails_uv=[rails_uv] if rails_uv else []), columns, hints),
        gaps=gaps,
        contact=contact,
        start_time=first_stamp[1] - first_stamp[0] / start.rate_hz if first_stamp else None,
    )


def _placed(
    marks: list[journal.Mark], gaps: list[RecordedGap], n_rows: int, rate_hz: float
) -> list[RecordedMarker]:
    """From the signal's clock, which counts lost samples, to rows, which do not."""
    clock, rows, n_lost = [0.0], [0], 0.0
    for gap in gaps:
        clock += [gap.sample + n_lost, gap.sample + n_lost + gap.n_lost]
        rows += [gap.sample, gap.sample]
        n_lost += gap.n_lost
    onsets = [mark.t * rate_hz for mark in marks]
    placed = np.interp(onsets, [*clock, n_rows + n_lost], [*rows, n_rows]).round()
    return [RecordedMarker(int(row), mark.label) for row, mark in zip(placed, marks, strict=True)]
