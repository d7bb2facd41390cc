"""A stream in the terminal: its state, reliability, alerts, and each electrode's bands."""

import time
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from baseline_rt.cli.connection import printable
from baseline_rt.messages import (
    Calibration,
    CalibrationState,
    Config,
    Drift,
    DriftState,
    Frame,
    Message,
    SourceState,
    Status,
)

_STALE_AFTER_S = 3.0
_BAR_CELLS = 10
_UNUSUAL_Z = 2.0


class StreamView:
    """The latest of each kind of message, drawn by rich."""

    def __init__(self) -> None:
        self._config: Config | None = None
        self._status: Status | None = None
        self._frame: Frame | None = None
        self._frame_came_at = 0.0
        self._calibration: Calibration | None = None
        self._alerts: dict[int, Drift] = {}

    def take(self, message: Message) -> None:
        """Remember what a message changes."""
        match message:
            case Config():
                self._config, self._frame = message, None
            case Status():
                self._status = message
            case Frame():
                self._frame, self._frame_came_at = message, time.monotonic()
            case Calibration():
                self._calibration = message if message.state == CalibrationState.RUNNING else None
            case Drift(state=DriftState.RAISED):
                self._alerts[message.id] = message
            case Drift(state=DriftState.CLEARED):
                self._alerts.pop(message.id, None)

    def draw(self) -> RenderableType:
        """The view as it stands now. What matters most comes first, for short terminals."""
        return Group(*self._parts())

    def _parts(self) -> Iterator[RenderableType]:
        config, status, frame = self._config, self._status, self._frame
        if status is None:
            return
        streaming = status.state == SourceState.STREAMING
        yield _line(
            (f"{status.stream}  ", "bold"), (status.state, "green" if streaming else "yellow")
        )
        if config is not None:
            yield _line((_describe(config), "dim"))
        if status.advice:
            yield _line((status.advice, "yellow"))
        yield ""
        age_s = time.monotonic() - self._frame_came_at
        stale = not streaming or age_s > _STALE_AFTER_S
        if frame is not None:
            yield (
                _line((f"Stale: no frame for {age_s:.0f} s", "yellow")) if stale else _trust(frame)
            )
        if running := self._calibration:
            yield _line(
                ("Calibrating  ", ""), (_bar(running.progress), "cyan"), (f"  {running.prompt}", "")
            )
        for alert in self._alerts.values():
            yield _line((f"Alert        {_located(alert.cause, alert.channels)}", "bold red"))
            yield _line((alert.advice, ""))
        if config is not None and frame is not None:
            yield _electrodes(config, frame, stale)


def show(messages: Iterable[Message]) -> None:
    """Redraw until the messages end. A stream that is not flowing sends one every second or so."""
    view = StreamView()
    with Live(auto_refresh=False, vertical_overflow="ellipsis") as live:
        drawn_at = 0.0
        for message in messages:
            view.take(message)
            if not isinstance(message, Frame) or time.monotonic() - drawn_at > 0.2:
                live.update(view.draw(), refresh=True)
                drawn_at = time.monotonic()


def _line(*pieces: tuple[str, str]) -> Text:
    return Text.assemble(*((printable(text), style) for text, style in pieces))


def _bar(share: float) -> str:
    return ("█" * round(share * _BAR_CELLS)).ljust(_BAR_CELLS, "░") + f" {share:4.0%}"


def _colour(score: float) -> str:
    return "green" if score >= 0.75 else "yellow" if score >= 0.5 else "red"


def _located(code: str, channels: list[str]) -> str:
    where = f"{len(channels)} electrodes" if len(channels) > 4 else ", ".join(channels)
    return code.replace("_", " ") + (f" at {where}" if channels else "")


def _describe(config: Config) -> str:
    condition = config.condition.replace("_", " ")
    baseline = f"{config.baseline_kind} baseline" if config.baseline_id else "no baseline yet"
    return f"{len(config.channels)} channels at {config.rate_hz:g} Hz, {condition}, {baseline}"


def _trust(frame: Frame) -> Text:
    reasons = "; ".join(_located(reason.code, reason.channels) for reason in frame.reasons)
    line = _line(
        ("Reliability  ", ""),
        (_bar(frame.reliability), _colour(frame.reliability)),
        ("  usable", "green") if frame.usable else ("  not usable", "red"),
        (f"  {reasons}", "dim"),
    )
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def _electrodes(config: Config, frame: Frame, stale: bool) -> Table:
    unit = "Band power in dB" if frame.zscores is None else "Standard deviations from the baseline"
    table = Table("", "quality", box=box.SIMPLE_HEAD, caption=f"{unit}. Ctrl-C leaves.")
    bands = list(config.settings["bands"])
    for band in bands:
        table.add_column(_line((band, "")), justify="right", min_width=5)
    for row, (channel, quality) in enumerate(zip(config.channels, frame.quality, strict=True)):
        first = row * len(bands)
        cells = [(channel, "bold"), (_bar(quality), _colour(quality))]
        cells += [_feature(frame, index) for index in range(first, first + len(bands))]
        table.add_row(*(_line((text, "dim" if stale else style)) for text, style in cells))
    return table


def _feature(frame: Frame, index: int) -> tuple[str, str]:
    style = "dim" if frame.feature_reliability[index] < 0.5 else ""
    if frame.zscores is None:
        return f"{frame.features[index]:.1f}", style
    zscore = frame.zscores[index]
    return f"{zscore:+z.1f}", style or ("bold cyan" if abs(zscore) > _UNUSUAL_Z else "")
