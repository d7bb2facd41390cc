"""Replays a stream that this program recorded."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from baseline_rt.engine.commands import Push, Reconfigure, Resume, Skip
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import BaselineError, RecordingError
from baseline_rt.messages import Message
from baseline_rt.recordings import journal
from baseline_rt.recordings.opening import OWN_SIGNATURE, opened
from baseline_rt.settings import Settings


class Replay:
    """Applies the recorded commands to a new engine. Iterate over it once."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = path
        with opened(path) as file, _refusals_explained():
            start, commands = journal.read_journal(file)
            self.engine = Engine(
                start.channels,
                start.rate_hz,
                baseline=start.baseline.baseline if start.baseline else None,
                provisional=start.provisional,
                condition=start.condition,
                rails_uv=start.rails_uv,
                # A recording from before `repair` was made without it.
                settings=Settings(repair=False).changed(start.settings),
                auto_learn=start.auto_learn,
            )
            self.all_settings = [self.engine.settings]
            """The settings that the stream began with, and those after each change."""
            n_samples = 0
            for command in commands:
                match command:
                    case Push():
                        n_samples += len(command.rows(len(start.channels)))
                    case Resume():
                        self.engine.apply(command)
                    case Skip():
                        n_samples += command.n_lost
                    case Reconfigure():
                        self.all_settings.append(self.all_settings[-1].changed(command.changes))
            self._n_bytes = file.tell()
        self.duration_s = n_samples / start.rate_hz

    def __iter__(self) -> Iterator[Message]:
        yield self.engine.config()
        with opened(self._path) as file, _refusals_explained():
            for command in journal.read_journal(file)[1]:
                if file.tell() > self._n_bytes:
                    return  # the stream is still being recorded
                if not isinstance(command, Resume):  # it precedes the first config
                    yield from self.engine.apply(command)


def replay(path: str | PathLike[str]) -> Iterator[Message]:
    """A `config`, and then every message that the recorded engine gave."""
    return iter(Replay(path))


def is_replayable(path: str | PathLike[str]) -> bool:
    """Whether the file is one of this program's recordings."""
    with opened(path) as file:
        return file.read(len(OWN_SIGNATURE)) == OWN_SIGNATURE


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except RecordingError:
        raise
    except BaselineError as error:
        raise RecordingError(f"The recording cannot be replayed: {error}") from None
