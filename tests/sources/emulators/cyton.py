"""A Cyton and its dongle on a pseudo-terminal, for BrainFlow's real driver to talk to."""

import os
import select
import threading
import time
import tty

import numpy as np

from baseline_rt.profiles import find_profile
from baseline_rt.sources.simulator import Simulator

MICROVOLTS_A_COUNT = 4.5e6 / 24 / (2**23 - 1)
PACKETS_A_SECOND = 250


class Cyton:
    """`path` is a link to the terminal, which keeps its name from one plugging to the next."""

    def __init__(self, path, daisy=False):
        self.path = path
        self.profile = find_profile("cyton-daisy" if daisy else "cyton")
        self.sent = []
        self.commands = ""
        self.n_to_lose = 0
        self.powered = True
        self._simulator = Simulator(self.profile.channels, self.profile.rate_hz)
        self._daisy = daisy
        self._thread = None
        self.plug_in()

    def plug_in(self):
        self._unplugged = threading.Event()
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.path.symlink_to(os.ttyname(self._slave))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._thread:
            self._unplugged.set()
            self._thread.join()
            self._thread = None
            self.path.unlink()
            os.close(self._master)
            os.close(self._slave)

    def _serve(self):
        began_at, n_packets = None, 0
        while not self._unplugged.is_set():
            readable, _, _ = select.select([self._master], [], [], 0.02)
            commands = os.read(self._master, 64).decode() if readable else ""
            if not self.powered:
                began_at = None
                continue
            self.commands += commands
            for command in commands:
                began_at, n_packets = time.monotonic() if command == "b" else None, 0
                self._write({"v": b"OpenBCI V3\n$$$", "d": b"defaults set$$$"}.get(command, b""))
            while began_at and n_packets < (time.monotonic() - began_at) * PACKETS_A_SECOND:
                for packet in self._next_sample(n_packets):
                    n_packets += 1
                    if self.n_to_lose:
                        self.n_to_lose -= 1
                    else:
                        self._write(packet)

    def _next_sample(self, number):
        counts = np.round(self._simulator.read(1)[0] / MICROVOLTS_A_COUNT).astype(int)
        self.sent.append(counts * MICROVOLTS_A_COUNT)
        for index, half in enumerate([counts[8:], counts[:8]] if self._daisy else [counts]):
            values = b"".join(int(count).to_bytes(3, "big", signed=True) for count in half)
            yield bytes([0xA0, (number + index) % 256]) + values + bytes(6) + b"\xc0"

    def _write(self, data):
        try:
            os.write(self._master, data)
        except BlockingIOError:  # Nobody is reading, and a radio does not wait.
            return
