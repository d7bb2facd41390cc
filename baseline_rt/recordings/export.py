"""Writes a recording as BDF+, which MNE, EEGLAB and EDFbrowser open.

The file is made a block at a time, since edfio would need all of it in memory.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.recording import Recording
from baseline_rt.recordings.annotations import Annotation, annotations_of
from baseline_rt.recordings.assessment import Assessment
from baseline_rt.recordings.filling import MAX_UV, blocks, held_blocks, n_filled_rows, start_date
from baseline_rt.recordings.names import listed

_LOWEST, _HIGHEST = -(2**23), 2**23 - 1
_LABEL_CHARS = 16
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"

logger = logging.getLogger(__name__)


def bdf_chunks(recording: Recording, assessment: Assessment | None = None) -> Iterator[bytes]:
    """Encode a recording with its gaps filled. Each channel gets 24 bits over its own range."""
    rate_hz, n_channels = recording.rate_hz, len(recording.channels)
    rows_per_record = round(rate_hz)
    # To the header's precision, which only a rate that is no whole number needs.
    record_s = round(rows_per_record / rate_hz, 6)
    n_records = math.ceil(n_filled_rows(recording) / rows_per_record)

    if altered := [name for name in recording.channels if _header_text(name) != name]:
        logger.warning("BDF holds 16 ASCII characters of a name, which alters %s.", listed(altered))
    low_uv, high_uv = _ranges(recording)
    start = start_date(recording)
    offset_s = start.microsecond / 1e6 if start else 0.0
    texts: dict[int, bytes] = defaultdict(bytes)
    for event in annotations_of(recording, assessment, rows_per_record):
        record = min(int(event.onset_s / record_s), n_records - 1)
        texts[record] += _encoded(event._replace(onset_s=event.onset_s + offset_s))
    clock_bytes = len(f"+{n_records * record_s + 1:.6f}\x14\x14\0")
    text_values = math.ceil((clock_bytes + max(map(len, texts.values()), default=0)) / 3)

    signals = [
        (name, "uV", low, high, rows_per_record)
        for name, low, high in zip(recording.channels, low_uv, high_uv, strict=True)
    ]
    signals.append(("BDF Annotations", "", _LOWEST, _HIGHEST, text_values))
    yield _header(start, n_records, record_s, signals)

    record, steps_per_uv = 0, (_HIGHEST - _LOWEST) / (high_uv - low_uv)
    for block in held_blocks(recording, rows_per_record):
        digital = np.rint((block - low_uv) * steps_per_uv + _LOWEST).astype("<i4")
        by_signal = digital.reshape(-1, rows_per_record, n_channels).swapaxes(1, 2)
        packed = np.empty((*by_signal.shape, 3), np.uint8)
        for byte in range(3):
            packed[..., byte] = by_signal >> 8 * byte
        for values in packed:
            text = _encoded(Annotation(record * record_s + offset_s, None, "")) + texts[record]
            yield values.tobytes() + text.ljust(3 * text_values, b"\0")
            record += 1


def _header_text(text: str, width: int = _LABEL_CHARS) -> str:
    """Text as the header can hold it."""
    return "".join(c if c.isascii() and c.isprintable() else "_" for c in text[:width])


def _ranges(recording: Recording) -> tuple[Floats, Floats]:
    """Each channel's range in whole µV."""
    low, high = np.full((2, len(recording.channels)), np.nan)
    for block in blocks(recording):
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    low, high = np.floor(np.nan_to_num(low)) - 1, np.ceil(np.nan_to_num(high)) + 1
    return np.maximum(low, -MAX_UV), np.minimum(high, MAX_UV)


def _encoded(annotation: Annotation) -> bytes:
    onset_s, duration_s, text, channels = annotation
    duration = "" if duration_s is None else f"\x15{duration_s:.6f}"
    # This is how MNE ties an annotation to channels.
    texts = [f"{text}@@{_header_text(name).strip()}" for name in channels] or [text]
    return "".join(f"{onset_s:+.6f}{duration}\x14{each}\x14\0" for each in texts).encode()


def _header(
    start: datetime | None,
    n_records: int,
    record_s: float,
    signals: list[tuple[str, str, float, float, int]],
) -> bytes:
    """Each signal is a label, a unit, its range, and its number of values in a record."""
    date = f"{start:%d}-{_MONTHS.split()[start.month - 1]}-{start:%Y}" if start else "X"
    fields: list[tuple[object, int]] = [
        ("BIOSEMI", 7),
        ("X X X X", 80),
        (f"Startdate {date} X X X", 80),
        (f"{start or datetime(1985, 1, 1, tzinfo=UTC):%d.%m.%y%H.%M.%S}", 16),
        (256 * (len(signals) + 1), 8),
        ("BDF+C", 44),
        (n_records, 8),
        (f"{record_s:.7g}", 8),
        (len(signals), 4),
    ]
    rows = [
        (label, "", unit, int(low), int(high), _LOWEST, _HIGHEST, "", n_values, "")
        for label, unit, low, high, n_values in signals
    ]
    for column, width in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)):
        fields += [(row[column], width) for row in rows]
    text = "".join(_header_text(str(value), width).ljust(width) for value, width in fields)
    return b"\xff" + text.encode()
