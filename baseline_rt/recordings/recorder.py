"""An engine that records all that it is given."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baseline_rt.engine import checks
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.errors import RecordingError
from baseline_rt.messages import Message
from baseline_rt.recordings import journal
from baseline_rt.recordings.journal import SUFFIX
from baseline_rt.recordings.journal_writer import JournalWriter
from baseline_rt.settings import Settings

__all__ = ["SUFFIX", "RecordingEngine"]


class RecordingEngine(Engine):
    """An `Engine` that saves each call that succeeds, so that `replay` gives the same messages.

    No method but `close` waits for the disk. If writing fails, `failure` says why and the engine
    goes on unrecorded. As a context manager it closes the file, and raises such a failure.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        channels: Sequence[str],
        rate_hz: float,
        *,
        baseline: Baseline | None = None,
        provisional: bool = False,
        condition: str | None = None,
        rails_uv: tuple[float, float] | None = None,
        settings: Settings | None = None,
        **changes: Any,
    ) -> None:
        super().__init__(
            channels,
            rate_hz,
            baseline=baseline,
            provisional=provisional,
            condition=condition,
            rails_uv=rails_uv,
            settings=checks.as_settings(settings).changed(changes),
        )
        self.path = Path(path)
        config = self.config()
        self._writer = JournalWriter(
            self.path,
            lambda: journal.Start(
                config.version,
                config.channels,
                config.rate_hz,
                config.settings,
                _saved(baseline),
                bool(provisional),
                config.condition,
                _plain_rails(rails_uv),
            ),
        )

    @property
    def failure(self) -> str | None:
        """Why recording stopped, if it did."""
        return self._writer.failure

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
        rows = checks.as_samples(samples, len(self.channels))
        messages = super().push(rows, timestamp)
        entry = (
            journal.Push(rows.astype("<f4", copy=False).tobytes(), "<f4", _plain(timestamp))
            if rows.dtype == np.float32
            else journal.Push(rows.astype("<f8", copy=False).tobytes(), "<f8", _plain(timestamp))
        )
        self._writer.add(entry, len(entry.data))
        return messages

    def gap(self, n_lost: int) -> list[Message]:
        messages = super().gap(n_lost)
        self._writer.add(journal.Gap(int(n_lost)))
        return messages

    def mark(self, label: str, timestamp: float | None = None) -> list[Message]:
        messages = super().mark(label, timestamp)
        storable = str(label).encode(errors="replace").decode()  # without lone surrogates
        self._writer.add(journal.Mark(storable, _plain(timestamp), messages[0].t), len(storable))
        return messages

    def report_contact(self, quality: ArrayLike) -> list[Message]:
        messages = super().report_contact(quality)
        self._writer.add(journal.ReportContact(np.asarray(quality, float).tolist()))
        return messages

    def set_rails(self, rails_uv: tuple[float, float] | None) -> list[Message]:
        messages = super().set_rails(rails_uv)
        self._writer.add(journal.SetRails(_plain_rails(rails_uv)))
        return messages

    def calibrate(self, seconds: float | None = None, protocol: str | None = None) -> list[Message]:
        messages = super().calibrate(seconds, protocol)
        self._writer.add(journal.Calibrate(_plain(seconds), protocol))
        return messages

    def cancel_calibration(self) -> list[Message]:
        messages = super().cancel_calibration()
        self._writer.add(journal.CancelCalibration())
        return messages

    def use_baseline(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        messages = super().use_baseline(baseline, provisional, condition)
        self._writer.add(
            lambda: journal.UseBaseline(_saved(baseline), bool(provisional), condition)
        )
        return messages

    def change_wearer(
        self, baseline: Baseline | None, provisional: bool = False, condition: str | None = None
    ) -> list[Message]:
        messages = super().change_wearer(baseline, provisional, condition)
        self._writer.add(
            lambda: journal.ChangeWearer(_saved(baseline), bool(provisional), condition)
        )
        return messages

    def reconfigure(self, **changes: Any) -> list[Message]:
        messages = super().reconfigure(**changes)
        checked = self.settings.model_dump(mode="json", include=set(changes))
        self._writer.add(journal.Reconfigure(checked))
        return messages


def _saved(baseline: Baseline | None) -> bytes | None:
    return None if baseline is None else baseline.to_bytes()


def _plain(number: float | None) -> float | None:
    """Callers may pass NumPy's scalars, which MessagePack does not know."""
    return None if number is None else float(number)


def _plain_rails(rails_uv: tuple[float, float] | None) -> tuple[float, float] | None:
    return None if rails_uv is None else (float(rails_uv[0]), float(rails_uv[1]))
