"""An indexed sender that a test drives step by step."""

import time

from baseline_rt.api import INDEXED_HEADER
from baseline_rt.sources.simulator import Simulator
from tests.servers import read_until, wait_for


class Sender:
    """Keeps all that it has sent, and at each connection resends what the service lacks."""

    def __init__(self, stream, seed=1):
        self.stream, self.simulator = stream, Simulator(seed=seed, blinks_per_minute=0)
        self.chunks, self.messages, self.began_at = [], [], time.time()
        self.socket = self.ack = None

    @property
    def n_sent(self):
        return 256 * len(self.chunks)

    def connect(self, replica):
        query = "indexed=true&types=frame,drift,calibration,gap"
        self.socket = replica.connect(f"/streams/{self.stream}/samples?{query}").__enter__()
        self._read_ack()
        for second in range(self.ack["next"] // 256, len(self.chunks)):
            self._send(second)
        return self

    def queue(self, seconds):
        for _ in range(seconds):
            self.chunks.append(self.simulator.read(256).astype("<f4"))
            self._send(len(self.chunks) - 1)

    def send(self, seconds):
        """Send, and return once the service has used it."""
        self.queue(seconds)
        self.socket.ping()
        self._read_ack(next=self.n_sent)

    def await_safe(self):
        wait_for(lambda: self.socket.ping() and self._read_ack()["safe"] == self.n_sent)

    def of_type(self, kind):
        return [each for each in self.messages if each["type"] == kind]

    def _send(self, second):
        header = INDEXED_HEADER.pack(256 * second, self.began_at + second)
        self.socket.send(header + self.chunks[second].tobytes())

    def _read_ack(self, **fields):
        self.messages += read_until(self.socket, type="ack", **fields)
        self.ack = self.messages[-1]
        return self.ack


def calibrated(replica, **request):
    """A connected sender of a new stream that has a baseline."""
    sender = Sender(replica.open(**request)).connect(replica)
    replica.http.post(f"/streams/{sender.stream}/calibration", json={"seconds": 30})
    sender.send(35)
    assert replica.calibration_outcome(sender.stream)["state"] == "done"
    return sender
