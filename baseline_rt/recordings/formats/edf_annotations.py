"""The annotations of EDF+ and BDF+, which also tell where a recording is broken."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.recordings.formats.edf_file import EdfFile
from baseline_rt.recordings.gaps import MAX_GAP_S
from baseline_rt.recordings.labels import LabelDecoder
from baseline_rt.recordings.limits import check_events
from baseline_rt.recordings.verdicts import FILLED_IN, is_verdict

_TIMING = re.compile(r"([-+]\d{1,12}(?:\.\d*)?)(?:\x15(\d{1,12}(?:\.\d*)?))?")


class _Event(NamedTuple):
    onset_s: float
    duration_s: float
    text: str


def read_annotations(
    edf: EdfFile, rows_per_record: int, rate_hz: float
) -> tuple[list[RecordedGap], list[RecordedMarker], Bools]:
    """The breaks between records, the markers, and which rows an exporter filled in."""
    even_starts_s = np.arange(edf.n_records) * rows_per_record / rate_hz
    starts_s = even_starts_s.copy()
    events: list[_Event] = []
    for record, event in _events(edf):
        if record is not None:
            starts_s[record] = event.onset_s
        if event.text:
            events.append(event)
            check_events(len(events), "markers")
    if not edf.has_breaks:
        starts_s = starts_s[0] + even_starts_s

    def rows_at(times_s: Floats) -> Ints:
        records = np.maximum(np.searchsorted(starts_s, times_s, side="right") - 1, 0)
        within = np.clip(np.round((times_s - starts_s[records]) * rate_hz), 0, rows_per_record)
        return np.asarray(records * rows_per_record + within, np.int64)

    markers = [event for event in events if not is_verdict(event.text)]
    rows = rows_at(np.array([event.onset_s for event in markers]))
    fills = [event for event in events if event.text == FILLED_IN]
    is_filled = np.zeros(len(starts_s) * rows_per_record, bool)
    firsts = rows_at(np.array([fill.onset_s for fill in fills]))
    stops = rows_at(np.array([fill.onset_s + fill.duration_s for fill in fills]))
    done = 0
    for first, stop in sorted(zip(firsts.tolist(), stops.tolist(), strict=True)):
        is_filled[max(first, done) : stop], done = True, max(stop, done)
    return (
        _breaks(starts_s, rows_per_record, rate_hz),
        [RecordedMarker(int(row), event.text) for row, event in zip(rows, markers, strict=True)],
        is_filled,
    )


def _breaks(starts_s: Floats, rows_per_record: int, rate_hz: float) -> list[RecordedGap]:
    lost = np.round(np.minimum(np.diff(starts_s), MAX_GAP_S) * rate_hz) - rows_per_record
    records = np.flatnonzero(lost > 0).tolist()
    check_events(len(records), "gaps")
    return [RecordedGap((record + 1) * rows_per_record, int(lost[record])) for record in records]


def _events(edf: EdfFile) -> Iterator[tuple[int | None, _Event]]:
    """Each event and, if it marks the start of a record, that record's number."""
    decode = LabelDecoder("The file's annotations")
    for index, signal in enumerate(edf.annotations):
        for record, data in enumerate(edf.raw(signal)):
            lists = decode(data.tobytes().rstrip(b"\0")).split("\0")
            for position, (timing, *texts) in enumerate(each.split("\x14") for each in lists):
                if match := _TIMING.fullmatch(timing):
                    for text in texts:
                        event = _Event(float(match[1]), float(match[2] or 0), text)
                        yield (record if index == position == 0 else None), event
