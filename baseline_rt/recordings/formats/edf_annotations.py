"""The annotations of EDF+ and BDF+, which also tell where a recording is broken."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import edfio
import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.recordings.gaps import MAX_GAP_S
from baseline_rt.recordings.limits import check_events
from baseline_rt.recordings.verdicts import FILLED_IN, is_verdict

_TIMING = re.compile(r"([-+]\d{1,12}(?:\.\d*)?)(?:\x15(\d{1,12}(?:\.\d*)?))?")


class _Event(NamedTuple):
    onset_s: float
    duration_s: float
    text: str


def read_annotations(
    edf: edfio.Edf | edfio.Bdf, rows_per_record: int, rate_hz: float
) -> tuple[list[RecordedGap], list[RecordedMarker], Bools]:
    """The breaks between records, the markers, and which rows an exporter filled in."""
    even_starts_s = np.arange(edf.num_data_records) * rows_per_record / rate_hz
    starts_s = even_starts_s.copy()
    events: list[_Event] = []
    for record, event in _events(edf):
        if record is not None:
            starts_s[record] = event.onset_s
        if event.text:
            events.append(event)
            check_events(len(events), "markers")
    if not edf.reserved.startswith(("EDF+D", "BDF+D")):
        starts_s = starts_s[0] + even_starts_s

    def rows_at(times_s: Floats) -> Ints:
        records = np.maximum(np.searchsorted(starts_s, times_s, side="right") - 1, 0)
        within = np.clip(np.round((times_s - starts_s[records]) * rate_hz), 0, rows_per_record)
        return np.asarray(records * rows_per_record + within, np.int64)

    markers = [event for event in events if not is_verdict(event.text)]
    rows = rows_at(np.array([event.onset_s for event in markers]))
    fills = [event for event in events if event.text == FILLED_IN]
    depth = np.zeros(len(starts_s) * rows_per_record + 1, np.int32)
    np.add.at(depth, rows_at(np.array([fill.onset_s for fill in fills])), 1)
    np.add.at(depth, rows_at(np.array([fill.onset_s + fill.duration_s for fill in fills])), -1)
    return (
        _breaks(starts_s, rows_per_record, rate_hz),
        [RecordedMarker(int(row), event.text) for row, event in zip(rows, markers, strict=True)],
        depth[:-1].cumsum() > 0,
    )


def _breaks(starts_s: Floats, rows_per_record: int, rate_hz: float) -> list[RecordedGap]:
    lost = np.round(np.minimum(np.diff(starts_s), MAX_GAP_S) * rate_hz) - rows_per_record
    records = np.flatnonzero(lost > 0).tolist()
    check_events(len(records), "gaps")
    return [RecordedGap((record + 1) * rows_per_record, int(lost[record])) for record in records]


def _events(edf: edfio.Edf | edfio.Bdf) -> Iterator[tuple[int | None, _Event]]:
    """Each event and, if it marks the start of a record, that record's number.

    edfio has no public way to the records' starts, and refuses a text that is not UTF-8.
    """
    signals: Iterable[edfio.EdfSignal | edfio.BdfSignal] = edf._annotation_signals
    for index, signal in enumerate(signals):
        records = np.asarray(signal.digital, np.uint8).reshape(edf.num_data_records, -1)
        for record in range(len(records)):
            lists = records[record].tobytes().rstrip(b"\0").decode(errors="replace").split("\0")
            for position, (timing, *texts) in enumerate(each.split("\x14") for each in lists):
                if match := _TIMING.fullmatch(timing):
                    for text in texts:
                        event = _Event(float(match[1]), float(match[2] or 0), text)
                        yield (record if index == position == 0 else None), event
