"""A calibrated stream whose signal a test sends itself, so that it need not wait for time."""

from baseline_rt.sources.simulator import Simulator
from tests.servers import MUSE


class Wearer:
    """Opens a `push` stream and calibrates it on the simulator."""

    def __init__(self, server, stream="default", **request):
        self.server, self.stream = server, stream
        self.simulator = Simulator(seed=1, blinks_per_minute=0)
        body = {"device": "push", "channels": MUSE, "rate_hz": 256, **request}
        server.http.put(f"/streams/{stream}", json=body).raise_for_status()
        assert server.calibrate(stream, self.read(35), seconds=30)["state"] == "done"

    def read(self, seconds):
        return self.simulator.read(round(256 * seconds))

    def wear(self, seconds):
        self.server.push(self.stream, self.read(seconds))

    def start(self, fault, channel, **fields):
        """Cause a fault, and go on for long enough to raise its alert."""
        self.simulator.start(fault, channels=[channel], **fields)
        self.wear(35)

    def stop(self, fault):
        self.simulator.stop(fault)
        self.wear(35)
