"""A WebSocket client cut down to what load needs, so that it costs less than the service does."""

import socket
from collections.abc import Iterator

from websockets.client import ClientProtocol
from websockets.frames import BINARY, Frame
from websockets.uri import parse_uri


def open_socket(port: int, path: str, headers: dict[str, str] | None = None) -> socket.socket:
    """A connection whose handshake is done, and of which nothing more has been read."""
    protocol = ClientProtocol(parse_uri(f"ws://127.0.0.1:{port}{path}"))
    request = protocol.connect()
    request.headers.update(headers or {})
    protocol.send_request(request)
    connection = socket.create_connection(("127.0.0.1", port), timeout=120)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(b"".join(protocol.data_to_send()))
    head = connection.recv(4096, socket.MSG_PEEK)
    head = connection.recv(head.index(b"\r\n\r\n") + 4)
    if not head.startswith(b"HTTP/1.1 101"):
        raise ConnectionError(f"{path} was refused: {connection.recv(4096).decode()}")
    connection.settimeout(None)
    return connection


def binary_frame(data: bytes) -> bytes:
    """A message as a client puts it on the wire."""
    return Frame(BINARY, data).serialize(mask=True)


class Reader:
    """Splits what a server sends into messages."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._rest = b""

    def read(self) -> Iterator[bytes]:
        """The messages that one `recv` completes."""
        received = self.connection.recv(65_536)
        if not received:
            raise ConnectionError("The server closed a socket.")
        data, start = self._rest + received, 0
        while len(data) - start >= 2:
            n_extra = {126: 2, 127: 8}.get(data[start + 1], 0)
            body = start + 2 + n_extra
            end = body + int.from_bytes(data[start + 2 : body] if n_extra else [data[start + 1]])
            if end > len(data):
                break
            yield data[body:end]
            start = end
        self._rest = data[start:]
