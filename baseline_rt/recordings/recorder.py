"""An engine that writes its commands to a file."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from baseline_rt.engine import checks
from baseline_rt.engine.commands import BaselineRef, Command, Push
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import RecordingError
from baseline_rt.messages import Message
from baseline_rt.recordings.journal import Start
from baseline_rt.recordings.journal_writer import JournalWriter


class RecordingEngine(Engine):
    """An `Engine` that saves each command that succeeds, so that `replay` gives the same messages.

    No method but `close` waits for the disk. If writing fails, `failure` says why and the engine
    goes on unrecorded. As a context manager it closes the file, and raises such a failure.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        channels: Sequence[str],
        rate_hz: float,
        may_write: Callable[[], bool] = lambda: True,
        **options: Any,
    ) -> None:
        super().__init__(channels, rate_hz, **options)
        self.path = Path(path)
        if self.path.exists():  # otherwise a whole sitting could pass before anyone noticed
            raise RecordingError(f"{self.path} exists already. Choose another name to record to.")
        config = self.config()
        start = Start(
            config.version,
            config.channels,
            config.rate_hz,
            config.settings,
            BaselineRef.optional(self.baseline),
            self.provisional,
            config.condition,
            self.rails_uv,
            self.auto_learn,
        )
        self._writer = JournalWriter(self.path, start, may_write)

    @property
    def failure(self) -> str | None:
        """Why recording stopped, if it did."""
        return self._writer.failure

    @property
    def unsaved_s(self) -> float:
        """How much of the latest signal is still on its way to the disk."""
        return self.t - self._writer.saved_t if self._writer.is_open else 0.0

    def close(self) -> None:
        """Stop recording, and wait until all is on disk. The engine keeps working."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close()
        if self.failure and error_type is None:
            raise RecordingError(self.failure)

    def push(self, samples: ArrayLike, timestamp: float | None = None) -> list[Message]:
        return self.apply(Push.of(checks.as_samples(samples, len(self.channels)), timestamp))

    def apply(self, command: Command) -> list[Message]:
        messages = super().apply(command)
        self._writer.add(command, self.t)
        return messages
