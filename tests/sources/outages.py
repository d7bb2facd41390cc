"""Ways to lose a headset behind a real server, and how soon its clients hear of it."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

from tests.servers import wait_for


class Listener:
    """A client that notes when each message came."""

    def __init__(self, socket):
        self.heard = []
        self._thread = threading.Thread(target=self._listen, args=(socket,), daemon=True)
        self._thread.start()

    def _listen(self, socket):
        for text in socket:
            self.heard.append((time.monotonic(), json.loads(text)))

    def first(self, since, condition):
        """The time and content of the first such message after `since`."""
        return wait_for(
            lambda: next((each for each in self.heard if each[0] > since and condition(each[1])), 0)
        )


@contextmanager
def listening(server, stream_id):
    with server.connect(f"/streams/{stream_id}/ws") as socket:
        yield Listener(socket)


def is_frame(message):
    return message["type"] == "frame"


def is_bad_news(message):
    return message["type"] == "gap" or (
        message["type"] == "status" and message["state"] != "streaming"
    )


@dataclass
class Outage:
    name: str
    begin: Callable[[], None]
    end: Callable[[], None] | None = None

    def suffer(self, listener, seconds):
        """Seconds until the loss is reported, and from the signal's return to the next frame."""
        listener.first(time.monotonic(), is_frame)
        began_at = time.monotonic()
        self.begin()
        reported_at, _ = listener.first(began_at, is_bad_news)
        time.sleep(max(0, began_at + seconds - time.monotonic()))
        ended_at = time.monotonic() if seconds else began_at
        if self.end:
            self.end()
        gap_at, _ = listener.first(began_at, lambda m: m["type"] == "gap")
        early = [m for at, m in listener.heard if reported_at < at < gap_at and is_frame(m)]
        assert not early, "frames were made while no signal came"
        frame_at, _ = listener.first(gap_at, is_frame)
        return reported_at - began_at, frame_at - ended_at
