"""A stream's frames, feedback and alerts as OSC messages over UDP."""

import socket
from collections.abc import Iterator

from pythonosc.osc_message_builder import build_msg

from baseline_rt.api import OscTarget
from baseline_rt.errors import InvalidInputError
from baseline_rt.messages import Drift, Feedback, Frame, Message
from baseline_rt.service.outputs.output import vectors

_LARGEST_DATAGRAM = 65_535


class OscOutput:
    """Sends to `/baseline-rt/{stream}/{name}`. Making one may wait for a host's address."""

    def __init__(self, stream_id: str, target: OscTarget) -> None:
        self.failure: str | None = None
        self._prefix = f"/baseline-rt/{stream_id}/"
        # Most OSC programs listen on IPv4 alone, while localhost may resolve to ::1 first.
        host = "127.0.0.1" if target.host.lower() == "localhost" else target.host
        try:
            found = socket.getaddrinfo(host, target.port, type=socket.SOCK_DGRAM)
            family, *_, address = min(found, key=lambda each: each[0])
            self._socket = socket.socket(family, socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise InvalidInputError(f"Cannot send OSC to {host!r}: {error}.") from None
        self._address: tuple[object, ...] = address
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * _LARGEST_DATAGRAM)
        self._socket.setblocking(False)

    def send(self, message: Message) -> None:
        failure = None
        for name, values in _parts(message):
            try:
                self._socket.sendto(build_msg(self._prefix + name, values).dgram, self._address)
            except OSError as error:
                failure = f"OSC could not send `{name}`: {error.strerror}."
            self.failure = failure

    async def close(self) -> None:
        self._socket.close()


def _parts(message: Message) -> Iterator[tuple[str, list[float] | list[object]]]:
    if isinstance(message, Frame | Feedback):
        yield from vectors(message)
    elif isinstance(message, Drift):
        state, cause, channels = str(message.state), str(message.cause), ",".join(message.channels)
        yield "drift", [message.id, state, cause, channels, message.size_db, message.advice]
