"""One pass of the engine over a file."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.messages import Calibration, CalibrationState, Message
from baseline_rt.recordings.frame_table import FrameTable
from baseline_rt.recordings.replay import Replay
from baseline_rt.settings import Settings


@dataclass(frozen=True)
class Analysis:
    """The engine runs as `messages` are taken, so none of them pile up in memory."""

    engine: Engine
    messages: Iterator[Message]
    duration_s: float
    all_settings: Collection[Settings]

    @classmethod
    def of_recording(
        cls,
        recording: Recording,
        baseline: Baseline | None,
        calibration_s: float | None,
        changes: Mapping[str, Any],
    ) -> Self:
        """What a new engine gives."""
        settings = settings_for(baseline, changes)
        engine = Engine(recording.channels, recording.rate_hz, baseline=baseline, settings=settings)
        n_samples = len(recording.samples) + sum(gap.n_lost for gap in recording.gaps)
        signal_s = len(recording.samples) / recording.rate_hz
        if calibration_s is not None:
            engine.calibrate(calibration_s)
        if signal_s < (needed_s := calibration_s or settings.window_s):
            raise RecordingError(
                f"The recording has {signal_s:.1f} s of signal, and "
                f"{'the calibration' if calibration_s else 'one frame'} needs {needed_s:g} s."
            )
        messages = engine.run(recording)
        if calibration_s is not None:
            messages = _insisting_on_calibration(messages, engine)
        return cls(engine, messages, n_samples / recording.rate_hz, [settings])

    @classmethod
    def of_replay(cls, path: str | PathLike[str]) -> Self:
        """What a recorded stream gave."""
        replay = Replay(path)
        return cls(replay.engine, iter(replay), replay.duration_s, replay.all_settings)

    def lines(self, messages: Iterable[Message], as_json: bool) -> Iterator[bytes]:
        """Every message as a line of JSON, or every frame as a row of CSV."""
        if as_json:
            encode = msgspec.json.Encoder().encode
            return (encode(message) + b"\n" for message in messages)
        return FrameTable(self.engine, self.all_settings).csv_chunks(messages)

    def parquet(self, messages: Iterable[Message], scratch: Path) -> Iterator[bytes]:
        """Every frame as a row of Parquet, by way of temporary files in the folder `scratch`."""
        return FrameTable(self.engine, self.all_settings).parquet_chunks(messages, scratch)

    def final_baseline(self) -> Baseline:
        """The one in force once all messages have been taken."""
        if self.engine.baseline is None:
            raise RecordingError(
                "No baseline was learned, as the recording has less than a minute of usable "
                "signal. Try --calibrate with fewer seconds."
            )
        return self.engine.baseline


def settings_for(baseline: Baseline | None, changes: Mapping[str, Any]) -> Settings:
    """A baseline brings its own feature settings, over a preset's and under other `changes`."""
    stored = baseline.settings.for_features() if baseline else {}
    return Settings().changed({**stored, **changes})


def _insisting_on_calibration(messages: Iterator[Message], engine: Engine) -> Iterator[Message]:
    """Frames against any other baseline than the one asked for would mislead."""
    for message in messages:
        if isinstance(message, Calibration) and message.state is CalibrationState.FAILED:
            raise RecordingError(f"The calibration failed. {message.reason}")
        yield message
    if (last := engine.calibration) and last.state is CalibrationState.RUNNING:
        held_up = f", held up by {', '.join(last.channels)}" if last.channels else ""
        raise RecordingError(
            f"The recording ended with the calibration {last.progress:.0%} done{held_up}. "
            "Calibrate on fewer seconds, or leave out a bad electrode with --channels."
        )
