"""The client for asyncio. The blocking one runs this same code."""

import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

from baseline_rt.api import Imported, ServiceStatus, StreamInfo
from baseline_rt.client.subscription import Subscription, is_break
from baseline_rt.client.transport import Transport, UnreachableError
from baseline_rt.errors import InvalidInputError, ServiceError, SourceError
from baseline_rt.messages import (
    BaseMessage,
    Calibration,
    CalibrationState,
    Drift,
    Frame,
    LoggedEvent,
    Marker,
    Message,
    SourceState,
    Status,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from baseline_rt.client.indexed_sender import AsyncSender
    from baseline_rt.client.sender import PlainSender

DEFAULT_URL = "http://127.0.0.1:8256"
DEFAULT_STREAM = "default"
_CALIBRATION_BREAK_S = 10.0

_Kind = TypeVar("_Kind", bound=BaseMessage)


class AsyncClient:
    """A running service, at `url` or `BASELINE_RT_URL`, with `token` or `BASELINE_RT_TOKEN`."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._transport = Transport(
            url or os.environ.get("BASELINE_RT_URL") or DEFAULT_URL,
            token or os.environ.get("BASELINE_RT_TOKEN"),
        )
        self._senders: dict[str, PlainSender] = {}
        self._indexed_senders: dict[str, AsyncSender] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Wait until the pushed samples have been processed, then disconnect. Streams go on."""
        async with AsyncExitStack() as cleanup:
            cleanup.push_async_callback(self._transport.close)
            for stream in {*self._senders, *self._indexed_senders}:
                cleanup.push_async_callback(self._finish_sending, stream)

    async def request(self, method: str, path: str, body: object = None) -> Any:
        """Any JSON route under /v1, such as `request("GET", "/people")`."""
        return await self._transport.call(method, path, object, body)

    async def status(self) -> ServiceStatus:
        """The service's health, and every stream's state."""
        return await self._transport.call("GET", "/status", ServiceStatus)

    async def open_stream(
        self, /, device: str, stream: str | None = None, **fields: Any
    ) -> StreamInfo:
        """Open a stream. With an id in `stream`, the call can safely be repeated."""
        method, path = ("POST", "/streams") if stream is None else ("PUT", _path(stream))
        return await self._transport.call(method, path, StreamInfo, {"device": device, **fields})

    async def stream_info(self, stream: str = DEFAULT_STREAM) -> StreamInfo:
        """One stream's state."""
        return await self._transport.call("GET", _path(stream), StreamInfo)

    async def change_stream(self, /, stream: str = DEFAULT_STREAM, **changes: Any) -> StreamInfo:
        """Change a stream's `person`, `baseline`, `condition`, `alignment` or `frozen`."""
        return await self._transport.call("PATCH", _path(stream), StreamInfo, changes)

    async def close_stream(self, stream: str = DEFAULT_STREAM) -> None:
        """Stop a stream, once the samples that this client pushed to it have been processed."""
        await self._finish_sending(stream)
        await self.request("DELETE", _path(stream))

    async def messages(
        self, stream: str | None = DEFAULT_STREAM, types: Iterable[str] | None = None
    ) -> AsyncGenerator[Message, None]:
        """A stream's messages until it is over, or with `stream=None` those of all streams.

        If the connection breaks, a status of `reconnecting` comes before each new attempt.
        """
        async with self._subscribe(stream, types) as messages:
            async for message in messages:
                yield message

    def frames(self, stream: str | None = DEFAULT_STREAM) -> AsyncGenerator[Frame, None]:
        """The frames alone. Raises `SourceError` if the stream's source fails for good."""
        return self._only(Frame, stream)

    def alerts(self, stream: str | None = DEFAULT_STREAM) -> AsyncGenerator[Drift, None]:
        """The drift alerts alone, the standing ones first. Raises as `frames` does."""
        return self._only(Drift, stream)

    async def calibration_progress(
        self,
        stream: str = DEFAULT_STREAM,
        *,
        seconds: float | None = None,
        protocol: str | None = None,
    ) -> AsyncGenerator[Calibration | Status, None]:
        """Start a calibration; yield its progress and the source's state, and last its outcome.

        Leaving the loop does not stop it: `cancel_calibration` does. It outlasts a brief break.
        """
        started, broke_at = False, None
        async with self._subscribe(stream, [Calibration.type]) as messages:
            async for message in messages:
                if isinstance(message, Calibration):
                    broke_at = None
                elif is_break(message):
                    broke_at = broke_at or time.monotonic()
                    if not started or time.monotonic() - broke_at > _CALIBRATION_BREAK_S:
                        raise UnreachableError("The connection to the service was lost.")
                elif isinstance(message, Status) and broke_at:
                    break  # the new greeting had no word of this calibration
                # The first status ends the greeting, so what follows is about this calibration.
                if isinstance(message, Status) and not started:
                    body = {"seconds": seconds, "protocol": protocol}
                    route = f"{_path(stream)}/calibration"
                    yield await self._transport.call("POST", route, Calibration, body)
                    started = True
                if started and isinstance(message, Calibration | Status):
                    yield message
                    if _is_outcome(message):
                        return
        raise ServiceError("The stream ended before the calibration did.")

    async def calibrate(
        self,
        stream: str = DEFAULT_STREAM,
        *,
        seconds: float | None = None,
        protocol: str | None = None,
    ) -> Calibration:
        """Calibrate, and return the outcome: done, failed or cancelled."""
        progress = self.calibration_progress(stream, seconds=seconds, protocol=protocol)
        return [message async for message in progress if isinstance(message, Calibration)][-1]

    async def cancel_calibration(self, stream: str = DEFAULT_STREAM) -> Calibration:
        """Stop calibrating. The earlier baseline stays in force."""
        return await self._transport.call("DELETE", f"{_path(stream)}/calibration", Calibration)

    async def mark(
        self,
        label: str,
        *,
        stream: str = DEFAULT_STREAM,
        timestamp: float | None = None,
        sample: int | None = None,
    ) -> Marker:
        """Put an event on the signal's clock: now, at a Unix time, or at a sender's index."""
        body = {"label": label, "timestamp": timestamp, "sample": sample}
        return await self._transport.call("POST", f"{_path(stream)}/markers", Marker, body)

    async def set_fault(
        self, /, fault: str, *, stream: str = DEFAULT_STREAM, **fields: Any
    ) -> StreamInfo:
        """Switch a simulator's fault; the fields are `on`, `channels`, `size` and `seconds`."""
        body = {"fault": fault, **fields}
        return await self._transport.call("POST", f"{_path(stream)}/faults", StreamInfo, body)

    async def push(self, samples: "ArrayLike", *, stream: str = DEFAULT_STREAM) -> None:
        """Send `(n, channels)` µV to a stream of the device `push`. A row of NaN is a lost one."""
        if stream not in self._senders:
            from baseline_rt.client.sender import PlainSender  # only pushing needs NumPy

            channels = (await self.stream_info(stream)).channels or []
            socket = await self._transport.open_socket(f"{_path(stream)}/samples", {})
            self._senders[stream] = PlainSender(socket, len(channels))
        try:
            await self._senders[stream].send(samples)
        except UnreachableError:
            self._senders.pop(stream, None)
            raise

    async def open_sender(
        self,
        stream: str = DEFAULT_STREAM,
        *,
        types: Iterable[str] = (),
        on_message: Callable[[Message], None] | None = None,
        buffer_s: float = 600.0,
    ) -> "AsyncSender":
        """A sender for a `push` stream that loses nothing in a break of up to `buffer_s`.

        `on_message` is called with the stream's messages of these `types`, from the same socket.
        """
        from baseline_rt.client.indexed_sender import AsyncSender

        info, names = await self.stream_info(stream), list(_names(types))
        if bool(names) != bool(on_message):
            raise InvalidInputError("Give both `types` and `on_message`, or neither.")
        shape, path = (len(info.channels or ()), info.rate_hz or 0.0), f"{_path(stream)}/samples"
        sender = await AsyncSender(
            self._transport, path, shape, names, on_message, buffer_s
        ).start()
        self._indexed_senders[stream] = sender
        return sender

    async def events(self, stream: str = DEFAULT_STREAM, *, after: int = 0) -> list[LoggedEvent]:
        """This wearer's alerts, shifts, calibration outcomes and markers after a `cursor`."""
        path = f"{_path(stream)}/events?after={int(after)}"
        return await self._transport.call("GET", path, list[LoggedEvent])

    async def export_person(self, name: str, file: str | os.PathLike[str]) -> None:
        """Save everything stored of a person as a zip."""
        await self._transport.download(f"{person_path(name)}/export", Path(file))

    async def import_person(self, name: str, file: str | os.PathLike[str]) -> Imported:
        """Add an export to what is stored under this name."""
        return await self._transport.upload(f"{person_path(name)}/import", Path(file), Imported)

    async def _only(self, kind: type[_Kind], stream: str | None) -> AsyncGenerator[_Kind, None]:
        async with self._subscribe(stream, [kind.type]) as messages:
            async for message in messages:
                if isinstance(message, kind):
                    yield message
                elif stream and isinstance(message, Status) and message.state == SourceState.FAILED:
                    raise SourceError(message.advice or "The stream's source has failed.")

    def _subscribe(self, stream: str | None, types: Iterable[str] | None) -> aclosing[Subscription]:
        path = "/ws" if stream is None else f"{_path(stream)}/ws"
        query = {} if types is None else {"types": ",".join(_names(types))}
        return aclosing(Subscription(self._transport, path, query, stream))

    async def _finish_sending(self, stream: str) -> None:
        if sender := self._senders.pop(stream, None):
            await sender.finish()
        if indexed := self._indexed_senders.pop(stream, None):
            await indexed.close()


def person_path(name: str) -> str:
    """A person's route under /v1."""
    if name.strip() in ("", ".", ".."):
        raise InvalidInputError(f"Expected a person's name, but got {name!r}.")
    return f"/people/{quote(name, safe='')}"


def _path(stream: str) -> str:
    if not stream.strip("."):
        raise InvalidInputError(f"Expected a stream's id, such as 'default', but got {stream!r}.")
    return f"/streams/{quote(stream, safe='')}"


def _names(types: Iterable[str]) -> Iterable[str]:
    return [types] if isinstance(types, str) else types


def _is_outcome(message: Message) -> bool:
    return isinstance(message, Calibration) and message.state in (
        CalibrationState.DONE,
        CalibrationState.FAILED,
        CalibrationState.CANCELLED,
    )
