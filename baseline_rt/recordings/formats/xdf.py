"""XDF, as LabRecorder saves LSL streams."""

import io
import logging
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

import numpy as np
import pyxdf

from baseline_rt.arrays import Floats
from baseline_rt.engine.recording import RecordedMarker, Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import assemble, markers_in
from baseline_rt.recordings.contents import content_of
from baseline_rt.recordings.formats.named import layout_by_names
from baseline_rt.recordings.formats.xdf_samples import SampleDecoder, counted
from baseline_rt.recordings.labels import LabelDecoder
from baseline_rt.recordings.layout import Columns, Hints
from baseline_rt.recordings.limits import MAX_COLUMNS, check_columns, check_events, check_values
from baseline_rt.recordings.names import listed
from baseline_rt.recordings.units import scale_to_microvolts

MAGIC = b"XDF:"
_STREAM_HEADER, _SAMPLES, _CLOCK_OFFSET, _FOOTER = 2, 3, 4, 6
_MAX_CHUNK_BYTES, _MAX_HEADER_BYTES = 2**28, 2**20
_FIRST_ROWS = 2000
_WHOLE_COUNT = re.compile(rb"<sample_count>\d+</sample_count>")

logger = logging.getLogger(__name__)
logging.getLogger("pyxdf").addHandler(logging.NullHandler())  # it warns of sound files


@dataclass
class _Stream:
    id: int
    info: ElementTree.Element
    n_samples: int = 0
    decoder: SampleDecoder | None = None
    """For a stream that may be read, until it has been, or has turned out to be damaged."""
    clock_chunks: bytearray = field(default_factory=bytearray)
    """Its header, clock offsets and footer."""

    def text(self, name: str) -> str:
        return (self.info.findtext(name) or "").strip()

    @property
    def n_channels(self) -> int:
        return int(self.text("channel_count"))

    @property
    def rate_hz(self) -> float:
        return float(self.text("nominal_srate"))

    @property
    def is_waveform(self) -> bool:
        return self.rate_hz > 0 and self.text("channel_format") != "string"

    @property
    def is_markers(self) -> bool:
        is_irregular_text = self.text("channel_format") == "string" and not self.rate_hz
        return is_irregular_text or self.text("type").casefold() in ("marker", "markers")

    def start_decoding(self) -> None:
        with suppress(ValueError, LookupError):
            self.decoder = SampleDecoder(self.n_channels, self.text("channel_format"), self.rate_hz)

    def add(self, count: int, content: bytes) -> None:
        """Damage counts only if this stream is then read."""
        self.n_samples += count
        try:
            if self.decoder:
                self.decoder.add(content)
        except (ValueError, LookupError):
            self.decoder = None

    def channel_texts(self, name: str) -> list[str]:
        texts = [(c.findtext(name) or "").strip() for c in self.info.iterfind("desc/channels/*")]
        return (texts + [""] * self.n_channels)[: self.n_channels]


def read_xdf(file: IO[bytes], hints: Hints) -> Recording:
    """The one EEG stream, with the events of every marker stream."""
    try:
        return _read(file, hints)
    except RecordingError:
        raise
    except (ValueError, ArithmeticError, LookupError, TypeError, SyntaxError, RecursionError):
        raise RecordingError("The XDF file is damaged: a stream contradicts its header.") from None


def _read(file: IO[bytes], hints: Hints) -> Recording:
    streams = _gather(file, hints.stream)
    eeg = _choose(streams, hints.stream)
    stamps, values = _load(eeg)
    names = [label or f"ch{i}" for i, label in enumerate(eeg.channel_texts("label"))]
    contents = [content_of(column.astype(float)) for column in values[:_FIRST_ROWS].T]
    layout = layout_by_names(names, eeg.rate_hz, eeg.channel_texts("type"), contents)
    layout = layout.picking(hints.channels, names)
    units = eeg.channel_texts("unit")
    picked = [channel.column for channel in layout.channels]
    scales = np.array([scale_to_microvolts(units[column], names[column]) for column in picked])
    samples = np.empty((len(values), len(picked)))
    for first in range(0, len(values), _FIRST_ROWS):
        rows = slice(first, first + _FIRST_ROWS)
        samples[rows] = values[rows, picked] * scales
    markers = [marker for i in layout.markers for marker in markers_in(values[:, i].astype(float))]
    for stream in streams:
        if stream is not eeg and stream.is_markers and stream.n_samples:
            check_events(len(markers) + stream.n_samples, "markers")
            markers += _placed(*_load(stream), stamps)
    flags = {column: values[:, column].astype(float) for column in layout.flags}
    del values
    return assemble(layout, Columns(samples, flags, markers, stamps), hints)


def _chunks(file: IO[bytes]) -> Iterator[tuple[int, int, bytes, bytes]]:
    """Each chunk's tag, stream id, content and raw bytes, up to one that is cut short."""
    file.read(len(MAGIC))
    while size := file.read(1):
        length = file.read(size[0])
        n_bytes = int.from_bytes(length, "little")
        if size == b"\0" and not file.read(2**20).strip(b"\0"):
            return  # a crash leaves zeros where the last chunks should be
        if size[0] not in (1, 4, 8) or n_bytes > _MAX_CHUNK_BYTES:
            raise RecordingError(f"The XDF file is damaged near byte {file.tell():,}.")
        body = file.read(n_bytes)
        if len(body) < n_bytes:
            return
        if n_bytes >= 6:
            tag, stream_id = struct.unpack_from("<HI", body)
            yield tag, stream_id, body[6:], size + length + body


def _gather(file: IO[bytes], wanted: str | None) -> list[_Stream]:
    """Sort the chunks by stream, and decode those of each stream that may be read."""
    streams: dict[int, _Stream] = {}
    needed: dict[int, int] = {}  # channels, by the id of each stream that may be read
    n_values = n_bytes = 0
    decode = LabelDecoder("The XDF file's headers")
    for tag, stream_id, content, raw in _chunks(file):
        if tag == _STREAM_HEADER and stream_id not in streams:
            if len(content) > _MAX_HEADER_BYTES or len(streams) >= MAX_COLUMNS:
                raise RecordingError("The XDF file has too many streams, or too long a header.")
            stream = _Stream(stream_id, ElementTree.fromstring(decode(content)))
            streams[stream_id] = stream
            if stream.is_markers or _matches(stream, wanted):
                check_columns(stream.n_channels)
                needed[stream_id] = max(stream.n_channels, 1)
                stream.start_decoding()
        elif tag not in (_SAMPLES, _CLOCK_OFFSET, _FOOTER) or stream_id not in needed:
            continue
        elif tag == _FOOTER and not _WHOLE_COUNT.search(content):
            continue  # pyxdf fails on a count such as 2560.0, and can do without a footer
        n_bytes += len(raw)
        if tag == _SAMPLES:
            count = counted(content, 0)[0]
            if count * needed[stream_id] > len(content):
                raise RecordingError("The XDF file is damaged: a chunk lacks its samples.")
            n_values += count * needed[stream_id]
            streams[stream_id].add(count, content)
        else:
            streams[stream_id].clock_chunks += raw
        check_values(max(n_values, n_bytes // 16))
    return list(streams.values())


def _matches(stream: _Stream, wanted: str | None) -> bool:
    if wanted is None:
        return stream.is_waveform and stream.text("type").casefold() in ("eeg", "exg")
    return stream.is_waveform and wanted in (str(stream.id), stream.text("name"))


def _choose(streams: Sequence[_Stream], wanted: str | None) -> _Stream:
    found = [stream for stream in streams if stream.n_samples and _matches(stream, wanted)]
    if len(found) > 1:
        found = [stream for stream in found if stream.text("type").casefold() == "eeg"] or found
    if len(found) == 1:
        return found[0]
    described = [f"{s.id}: {s.text('name')[:24]} ({s.text('type')})" for s in found or streams]
    sought = "EEG stream with samples" if wanted is None else f"waveform called {wanted!r}"
    raise RecordingError(
        f"The file holds {'more than one' if found else 'no'} {sought}. Its streams are "
        f"{listed(described) or 'none'}. Choose one by its number or name with `stream` (--stream)."
    )


def _load(stream: _Stream) -> tuple[Floats, np.ndarray]:
    """Stamps on the recorder's clock, with their jitter, which smoothing would hide gaps in."""
    if stream.decoder is None:
        raise RecordingError(f"The XDF file is damaged: stream {stream.id} has unreadable chunks.")
    (stamps, values), stream.decoder = stream.decoder.finish(), None
    # pyxdf corrects the clock, but decodes slowly and replaces bad bytes. So it is given one
    # chunk of no samples, and the stamps in its place.
    empty = struct.pack("<BBHIBB", 1, 8, _SAMPLES, stream.id, 1, 0)
    (loaded,), _ = pyxdf.load_xdf(
        io.BytesIO(MAGIC + stream.clock_chunks + empty),
        on_chunk=lambda none, _, header, __: (none, stamps, header),
        dejitter_timestamps=False,
    )
    # It drops the last sample where that is known to be bad.
    if (n_kept := len(loaded["time_stamps"])) < max(1, len(values) - 1):
        raise RecordingError(f"The XDF file is damaged: stream {stream.id} belies its footer.")
    return loaded["time_stamps"], values[:n_kept]


def _placed(onsets: Floats, values: np.ndarray, stamps: Floats) -> list[RecordedMarker]:
    """Each event on the first row that is not before it."""
    rising = np.maximum.accumulate(stamps)
    inside = (onsets >= rising[0] - 1) & (onsets <= rising[-1] + 1)
    if not inside.all():
        logger.warning(
            "%d markers lie outside the EEG's time span and are left out. If that is all of "
            "them, their sender used another clock.",
            np.count_nonzero(~inside),
        )
    rows = np.searchsorted(rising, onsets[inside] - 1e-4).tolist()
    return [
        RecordedMarker(row, " ".join(v if isinstance(v, str) else f"{v:.15g}" for v in event))
        for row, event in zip(rows, values[inside].tolist(), strict=True)
    ]
