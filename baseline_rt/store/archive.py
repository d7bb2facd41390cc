"""One person's data as a zip file, to keep or to carry to another machine.

It holds `manifest.json`, `baselines.jsonl` (the latest first), `streams.jsonl`, `baselines/ID.json`
and `recordings/NAME`. Each is read a line or a piece at a time, so size costs no memory.
"""

import heapq
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import msgspec
from sqlalchemy import Connection, select, update

from baseline_rt.api import Imported
from baseline_rt.engine.baseline import codec
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import InvalidInputError, NotFoundError
from baseline_rt.files import write_private
from baseline_rt.messages import Screening
from baseline_rt.store.faults import plain_faults
from baseline_rt.store.history import stored_baselines, stored_summaries
from baseline_rt.store.people import Person
from baseline_rt.store.records import BaselineInfo, StreamSummary
from baseline_rt.store.store import Store
from baseline_rt.store.tables import baselines, summaries
from baseline_rt.store.writes import SaveScreening, SaveSummary, describe, enrol, put_baseline

FORMAT = 1
MAX_ARCHIVE_BYTES = 64 * 2**30
MAX_LINE_BYTES = 8 * 2**20
MAX_INDEX_BYTES = 8 * 2**20
"""The zip's own list of its files; this is room for some 80,000."""
MAX_EXPANSION = 50

_MANIFEST, _BASELINES, _STREAMS = "manifest.json", "baselines.jsonl", "streams.jsonl"
_CHUNK_BYTES = 2**20

Row = TypeVar("Row")
_decode_summary = msgspec.json.Decoder(StreamSummary).decode


class ArchiveError(InvalidInputError):
    """An export is damaged, is something else, is past a limit, or comes from a newer version."""


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


class _Entry(msgspec.Struct):
    id: str
    device: str
    created_at: float
    screening: Screening | None


class _Manifest(_Versioned):
    person: str


def export_person(store: Store, person: Person) -> Iterator[bytes]:
    """The archive piece by piece, so that hours of recordings need neither memory nor disk."""
    entries = [
        _Entry(info.id, info.device, info.created_at, screening)
        for _, info, screening in reversed(stored_baselines(store, person))
    ]
    streams, recordings = stored_summaries(store, person), store.recordings(person)
    ids = dict.fromkeys(entry.id for entry in entries)
    for baseline_id in ids:  # once the first piece has gone out, damage can no longer be explained
        store.baseline_file(baseline_id, person)

    def members() -> Iterator[tuple[str, Iterable[bytes]]]:
        encoder = msgspec.json.Encoder()
        yield _MANIFEST, [encoder.encode(_Manifest(FORMAT, person.name))]
        yield _BASELINES, [encoder.encode_lines(entries)]
        yield _STREAMS, [encoder.encode_lines(streams)]
        for baseline_id in ids:
            yield f"baselines/{baseline_id}.json", [store.baseline_file(baseline_id, person)]
        for path in recordings:
            with path.open("rb") as file:
                yield f"recordings/{path.name}", _chunks(file)

    return _zipped(members())


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk


class _Pipe(io.BytesIO):
    """Holds what was written until it is taken. It cannot seek, so `zipfile` never goes back."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _zipped(members: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with ZipFile(pipe, "w") as archive:
        for name, chunks in members:
            with archive.open(name, "w", force_zip64=True) as member:
                for chunk in chunks:
                    member.write(chunk)
                    if pipe.getbuffer().nbytes >= _CHUNK_BYTES:
                        yield pipe.take()
    yield pipe.take()


class _ShortReads(io.BufferedReader):
    """`zipfile` reads the list of files at one go, however long the archive says that it is."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > MAX_INDEX_BYTES:
            raise ArchiveError(f"An export's list of files may take {MAX_INDEX_BYTES >> 20} MB.")
        return super().read(size)


class Archive:
    """An export that is read from an open file, which must stay open while this is used."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, io.SEEK_END)
        with _damage_explained():
            self._zip = ZipFile(_ShortReads(io.FileIO(file.fileno(), closefd=False)))
            expanded = sum(member.file_size for member in self._zip.infolist())
            if expanded > min(MAX_EXPANSION * size, MAX_ARCHIVE_BYTES):
                raise ArchiveError(
                    f"An export may unpack to {MAX_EXPANSION} times its size and "
                    f"{MAX_ARCHIVE_BYTES >> 30} GB, but this has {size:,} bytes "
                    f"that unpack to {expanded:,}."
                )
            text = self._read(_MANIFEST, MAX_LINE_BYTES)
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise ArchiveError(
                    f"This export has format {found}, and this version reads up to {FORMAT}. "
                    "Upgrade baseline-rt."
                )
            self.name = msgspec.json.decode(text, type=_Manifest).person

    def import_into(self, store: Store, person: Person) -> Imported:
        """Add what the person lacks, or nothing if the archive is damaged. It can be repeated."""
        with plain_faults(store.folder.store_file), store.folder.staging() as staging:
            recordings = self._stage_recordings(store, person, staging)
            with store.database.transaction(is_slow=True) as connection:
                n_baselines = self._import_baselines(connection, person)
                n_streams = self._import_streams(connection, person)
            for path in recordings:
                store.add_recording(person, path)
        return Imported(n_baselines, n_streams, len(recordings))

    def _stage_recordings(self, store: Store, person: Person, staging: Path) -> list[Path]:
        sizes: dict[str, int] = {}
        with suppress(NotFoundError):
            sizes = {path.name: path.stat().st_size for path in store.recordings(person)}
        for member in self._zip.infolist():
            if re.match("recordings/.", member.filename):
                store.check_recordable()
                name = _safe_file_name(member.filename)
                # A recording only ever grows, so the longer of two copies holds the other.
                if member.file_size > sizes.get(name, -1):
                    sizes[name] = member.file_size
                    write_private(staging / name, self._stream(member.filename))
        return sorted(staging.iterdir())

    def _import_baselines(self, connection: Connection, person: Person) -> int:
        owner = enrol(connection, person)
        query = select(baselines).where(baselines.c.person == owner)
        held = {(row.id, row.device): row for row in connection.execute(query)}
        entries = {(each.id, each.device): each for each in self._lines(_BASELINES, _Entry)}
        exported: list[tuple[float, int]] = []
        for key, entry in entries.items():
            if key not in held:
                baseline = self._baseline(entry.id)
                info = describe(baseline, entry.device, entry.created_at)
                exported.append(
                    (entry.created_at, put_baseline(connection, owner, 0, baseline, info))
                )
            elif held[key].rank <= 0:
                exported.append((entry.created_at, held[key].row))
            if entry.screening and not (key in held and held[key].screening):
                SaveScreening(person, entry.screening).apply(connection)
        earlier = [
            (msgspec.json.decode(row.info, type=BaselineInfo).created_at, row.row)
            for key, row in sorted(held.items(), key=lambda item: -item[1].rank)
            if row.rank <= 0 and key not in entries
        ]
        # Imports rank below the person's own. Among them the dates decide, but each export's own
        # order is kept, since its machine's clock may have jumped.
        merged = heapq.merge(exported, earlier, key=lambda each: each[0], reverse=True)
        for place, (_, row) in enumerate(merged):
            connection.execute(update(baselines).where(baselines.c.row == row).values(rank=-place))
        return len(entries.keys() - held.keys())

    def _import_streams(self, connection: Connection, person: Person) -> int:
        theirs = summaries.c.person == enrol(connection, person)
        held = connection.scalars(select(summaries.c.summary).where(theirs))
        seconds = {each.id: each.seconds for each in map(_decode_summary, held)}
        n_before = len(seconds)
        for summary in self._lines(_STREAMS, StreamSummary):
            # A stream that was still running at an earlier export has a longer summary now.
            if summary.id not in seconds or summary.seconds > seconds[summary.id]:
                seconds[summary.id] = summary.seconds
                SaveSummary(person, summary).apply(connection)
        return len(seconds) - n_before

    def _baseline(self, baseline_id: str) -> Baseline:
        data = self._read(f"baselines/{baseline_id}.json", codec.MAX_STORED_BYTES)
        baseline = Baseline.from_bytes(data, codec.MAX_STORED_BYTES)
        if baseline.id != baseline_id:
            raise ArchiveError(f"The export's baseline {baseline_id!r:.80} has been altered.")
        return baseline

    def _read(self, name: str, max_bytes: int) -> bytes:
        with self._open(name) as member:
            if self._zip.getinfo(name).file_size > max_bytes:
                raise ArchiveError(f"In an export, {name!r:.80} may take {max_bytes >> 20} MB.")
            return member.read(max_bytes)

    def _lines(self, name: str, kind: type[Row]) -> Iterator[Row]:
        with self._open(name) as member:
            while line := member.readline(MAX_LINE_BYTES):
                yield msgspec.json.decode(line, type=kind)

    def _stream(self, name: str) -> Iterator[bytes]:
        with self._open(name) as member:
            yield from _chunks(member)

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with _damage_explained():
            # For the other methods, `zipfile` puts no bound on what one read unpacks.
            if self._zip.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ArchiveError("An export's files must be stored or deflated. Export it again.")
            with self._zip.open(name) as member:
                yield member


def _safe_file_name(name: str) -> str:
    """With a digit first, it is neither hidden, nor `..`, nor a device such as Windows's NUL."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", PurePosixPath(name).name)[-100:]
    return plain if plain[0].isdigit() else f"0-{plain}"


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except ArchiveError:
        raise
    except (
        BadZipFile,
        zlib.error,
        msgspec.DecodeError,
        EOFError,
        KeyError,
        OSError,  # a seek to an impossible offset
        OverflowError,
        RuntimeError,  # encrypted, of an unknown zip version, or nested too deeply
        ValueError,
    ) as error:
        raise ArchiveError(
            f"Expected the zip file that `baseline-rt people export` writes, but this one is "
            f"damaged or something else ({error!s:.120})."
        ) from None
