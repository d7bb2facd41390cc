"""Tells a browser what the service is waiting for, while a first start compiles the kernels."""

import selectors
import socket
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from string import Template

_POLL_S = 0.02
_PEEK_BYTES = 8192
_MAX_HELD = 100
"""Further callers stay in the listener's backlog, and take no file descriptor."""


class StartingPage:
    """Answers a browser's `GET /` from a thread, between `show` and the end of the `with` block.

    Every other connection is left unread in `held`, for the server to take over once it is ready.
    To a program, that is the same as waiting in the listener's backlog.
    """

    def __init__(self, listener: socket.socket) -> None:
        self.held: list[socket.socket] = []
        self._listener = listener
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="starting page")

    def __enter__(self) -> "StartingPage":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        if self._thread.is_alive():
            self._thread.join()

    def show(self) -> None:
        """Begin to answer."""
        self._listener.setblocking(False)
        self._thread.start()

    def _serve(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ, self._listener)
            while not self._is_over.is_set() and len(self.held) < _MAX_HELD:
                for key, _ in selector.select(_POLL_S):
                    if key.data is self._listener:
                        self._accept(selector)
                    else:
                        selector.unregister(key.data)
                        self._answer_or_hold(key.data)

    def _accept(self, selector: selectors.BaseSelector) -> None:
        with suppress(OSError):  # the caller has gone already
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            self.held.append(connection)
            selector.register(connection, selectors.EVENT_READ, connection)

    def _answer_or_hold(self, connection: socket.socket) -> None:
        with suppress(OSError):
            head = connection.recv(_PEEK_BYTES, socket.MSG_PEEK)
            if head.startswith((b"GET / ", b"GET /?")) and b"text/html" in head:
                connection.recv(_PEEK_BYTES)  # closing with it unread would reset the connection
                connection.sendall(_response())
            elif head:
                return
        self.held.remove(connection)
        connection.close()


@cache
def _response() -> bytes:
    """The page holds all that it needs, since any other request would have to wait."""
    dashboard = Path(__file__).parents[1] / "dashboard"
    files = {"theme": "styles/theme.css", "layout": "styles/layout.css", "logo": "logo.svg"}
    parts = {name: (dashboard / path).read_text(encoding="utf-8") for name, path in files.items()}
    page = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    body = page.substitute(parts).encode()
    head = (
        "HTTP/1.1 200 OK\r\ncontent-type: text/html; charset=utf-8\r\ncache-control: no-store\r\n"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    return head.encode() + body
