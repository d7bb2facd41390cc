"""A loopback connection to a server that a test can unplug."""

import socket
import threading
from contextlib import suppress


class Cable:
    """Carries every connection to `url` on to the server, for as long as it is plugged in."""

    def __init__(self, server):
        self.plugged_in = True
        self._target = ("127.0.0.1", server.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.unplug()
        _hang_up(self._listener)

    def unplug(self):
        self.plugged_in = False
        while self._ends:
            _hang_up(self._ends.pop())

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if not self.plugged_in:
                    near.close()
                    continue
                try:
                    far = socket.create_connection(self._target)
                except ConnectionRefusedError:
                    near.close()
                    continue
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_carry, args=ends, daemon=True).start()


def _carry(source, sink):
    with suppress(OSError):
        while data := source.recv(65_536):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
