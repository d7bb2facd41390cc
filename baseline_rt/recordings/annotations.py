"""Markers, gaps, bad spans and bad channels as MNE's annotations, and the text files of them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from baseline_rt.engine.recording import Recording
from baseline_rt.engine.scan import clock_samples
from baseline_rt.recordings.assessment import Assessment
from baseline_rt.recordings.filling import (
    blocks,
    fill_of,
    filled_times_s,
    first_values,
    n_filled_rows,
    start_date,
)
from baseline_rt.recordings.frame_table import as_csv_text
from baseline_rt.recordings.verdicts import BAD_CHANNEL, FILLED_IN, span_text

# MNE splits its text format at commas, ends a line at a hash, and reads only ASCII.
_UNREADABLE = re.compile(r"[,#]|[^ -~]")


class Annotation(NamedTuple):
    """Times are those of the recording with its gaps filled. A marker has no duration."""

    onset_s: float
    duration_s: float | None
    text: str
    channels: Sequence[str] = ()


def annotations_of(
    recording: Recording, assessment: Assessment | None, multiple: int = 1
) -> list[Annotation]:
    """All that is known of a recording, whose rows may be filled up to a whole `multiple`."""
    found = [*_markers(recording), *_filled_runs(recording, multiple)]
    if assessment:
        spans = assessment.bad_spans
        edges_s = filled_times_s(recording, np.reshape([span[:2] for span in spans], (-1, 2)))
        found += [
            Annotation(start_s, stop_s - start_s, span_text(span.reason), span.channels)
            for (start_s, stop_s), span in zip(edges_s.tolist(), spans, strict=True)
        ]
        if assessment.bad_channels:
            whole_s = n_filled_rows(recording) / recording.rate_hz
            found.append(Annotation(0.0, whole_s, BAD_CHANNEL, assessment.bad_channels))
    return sorted(found, key=lambda annotation: annotation.onset_s)


def txt_lines(annotations: Sequence[Annotation]) -> Iterator[bytes]:
    """MNE's text format, in seconds from the first sample."""
    yield b"# MNE-Annotations\n# onset, duration, description, ch_names\n"
    for onset_s, duration_s, text, channels in annotations:
        cells = (_UNREADABLE.sub(_escaped, each) for each in (text, _joined(channels)))
        yield f"{onset_s:.6f},{duration_s or 0:.6f},{','.join(cells)}\n".encode()


def csv_lines(annotations: Sequence[Annotation], recording: Recording) -> Iterator[bytes]:
    """MNE's table of dates. MNE counts from its first row, so that row is the start."""
    start = start_date(recording) or datetime.fromtimestamp(0, UTC)
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["onset", "duration", "description", "ch_names"])
    for onset_s, duration_s, text, channels in [Annotation(0.0, None, "start"), *annotations]:
        date = f"{start + timedelta(seconds=onset_s):%Y-%m-%d %H:%M:%S.%f}"
        writer.writerow([date, duration_s or 0.0, *map(as_csv_text, (text, _joined(channels)))])
    yield table.getvalue().encode()


def _joined(channels: Sequence[str]) -> str:
    return ":".join(name.replace(":", "{COLON}") for name in channels)


def _escaped(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _filled_runs(recording: Recording, multiple: int) -> list[Annotation]:
    """The runs of filled-in rows. An electrode that never gave a value does not count."""
    has_values = np.isfinite(first_values(recording))
    edges: list[int] = []
    n_rows = 0
    for block in blocks(recording, multiple):
        is_filled = (np.isnan(block) & has_values).any(axis=1)
        edges += (np.flatnonzero(np.diff(is_filled, prepend=len(edges) % 2)) + n_rows).tolist()
        n_rows += len(block)
    runs_s = np.reshape(edges + [n_rows] * (len(edges) % 2), (-1, 2)) / recording.rate_hz
    return [Annotation(start, stop - start, FILLED_IN) for start, stop in runs_s.tolist()]


def _markers(recording: Recording) -> list[Annotation]:
    """The markers and the shortened gaps. Control characters divide the fields of most formats."""
    rate_hz = recording.rate_hz
    events = [(marker.sample, str(marker.label)) for marker in recording.markers]
    events += [
        (gap.sample, f"gap of {gap.n_lost / rate_hz:.3f} s, shortened")
        for gap in recording.gaps
        if gap.n_lost > fill_of(gap, rate_hz)
    ]
    onsets = clock_samples(recording, np.array([row for row, _ in events], np.int64))
    times_s = filled_times_s(recording, onsets / rate_hz).tolist()
    return [
        Annotation(onset_s, None, "".join(c if c.isprintable() else " " for c in label))
        for onset_s, (_, label) in zip(times_s, events, strict=True)
    ]
