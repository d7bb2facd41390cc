"""Gives again the messages of a stream that this program recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import assert_never

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError, RecordingError
from baseline_rt.messages import Message
from baseline_rt.recordings import journal
from baseline_rt.recordings.opening import opened
from baseline_rt.settings import Settings


class Replay:
    """The recorded calls, repeated on a new engine. Iterate over it once."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = path
        with opened(path) as file, _refusals_explained():
            start, calls = journal.read_journal(file)
            self.engine = Engine(
                start.channels,
                start.rate_hz,
                baseline=_loaded(start.baseline),
                provisional=start.provisional,
                condition=start.condition,
                rails_uv=start.rails_uv,
                settings=Settings().changed(start.settings),
            )
            self.alignments = {self.engine.settings.alignment}
            """Every one that the stream used."""
            n_samples = 0
            for call in calls:
                match call:
                    case journal.Push():
                        n_samples += len(call.rows(len(start.channels)))
                    case journal.Gap():
                        n_samples += call.n_lost
                    case journal.Reconfigure():
                        self.alignments.add(self.engine.settings.changed(call.changes).alignment)
            self._n_bytes = file.tell()
        self.duration_s = n_samples / start.rate_hz

    def __iter__(self) -> Iterator[Message]:
        yield self.engine.config()
        with opened(self._path) as file, _refusals_explained():
            for call in journal.read_journal(file)[1]:
                if file.tell() > self._n_bytes:
                    return  # the stream is still being recorded
                yield from self._repeat(call)

    def _repeat(self, call: journal.Call) -> list[Message]:
        engine = self.engine
        match call:
            case journal.Push():
                return engine.push(call.rows(len(engine.channels)), call.timestamp)
            case journal.Gap():
                return engine.gap(call.n_lost)
            case journal.Mark():
                return engine.mark(call.label, call.timestamp)
            case journal.ReportContact():
                return engine.report_contact(call.quality)
            case journal.SetRails():
                return engine.set_rails(call.rails_uv)
            case journal.Calibrate():
                return engine.calibrate(call.seconds, call.protocol)
            case journal.CancelCalibration():
                return engine.cancel_calibration()
            case journal.ChangeWearer():
                return engine.change_wearer(
                    _loaded(call.baseline), call.provisional, call.condition
                )
            case journal.UseBaseline():
                return engine.use_baseline(_loaded(call.baseline), call.provisional, call.condition)
            case journal.Reconfigure():
                return engine.reconfigure(**call.changes)
            case _:
                assert_never(call)


def replay(path: str | PathLike[str]) -> Iterator[Message]:
    """A `config`, and then every message that the recorded engine gave."""
    return iter(Replay(path))


def is_replayable(path: str | PathLike[str]) -> bool:
    """Whether the file is one of this program's recordings."""
    with opened(path) as file:
        return file.read(len(journal.SIGNATURE)) == journal.SIGNATURE


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except RecordingError:
        raise
    except BaselineError as error:
        raise RecordingError(f"The recording cannot be replayed: {error}") from None


def _loaded(baseline: bytes | None) -> Baseline | None:
    return None if baseline is None else Baseline.from_bytes(baseline)
