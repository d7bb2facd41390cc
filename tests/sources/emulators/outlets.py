"""Real LSL outlets, laid out and stamped as six programs publish them."""

import threading
import time
import uuid

import numpy as np
import pylsl

from baseline_rt.sources.simulator import Simulator

MUSE = ["TP9", "AF7", "AF8", "TP10"]
INSIGHT = ["AF3", "T7", "Pz", "T8", "AF4"]


def unique():
    """Other tests' outlets may be in reach, so every one has a name of its own."""
    return uuid.uuid4().hex[:12].upper()


class Sender:
    """Sends `signal` in a loop, in real time or faster, once someone listens."""

    def __init__(
        self,
        name,
        source_id,
        labels,
        signal,
        rate_hz=256,
        *,
        address=None,
        unit="microvolts",
        clock=pylsl.local_clock,
        ticks_a_second=1,
        chunk_rows=12,
        speed=1,
        true_rate_hz=None,
    ):
        self.address = address or name
        self.signal = np.asarray(signal, np.float32)
        self.info = pylsl.StreamInfo(name, "EEG", signal.shape[1], rate_hz, "float32", source_id)
        if labels:
            self.info.set_channel_labels(labels)
            self.info.set_channel_units([unit] * len(labels))
        self.silent = False
        self.n_to_lose = 0
        self.pushed_at = []
        self._rate_hz, self._chunk_rows, self._speed = true_rate_hz or rate_hz, chunk_rows, speed
        self._clock, self._ticks_a_second = clock, ticks_a_second
        self._thread = None
        self.start()

    def start(self):
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._send, args=([pylsl.StreamOutlet(self.info)],), daemon=True
        )
        self._thread.start()

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def _send(self, holder):
        outlet = holder.pop()
        while not (outlet.wait_for_consumers(0.1) or self._stopped.is_set()):
            pass
        began_at, first_stamp = time.monotonic(), self._clock()
        rows = np.arange(self._chunk_rows)
        while True:
            due_at = began_at + (rows[-1] + 1) / self._rate_hz / self._speed
            if self._stopped.wait(max(due_at - time.monotonic(), 0)):
                return
            if self.n_to_lose:
                self.n_to_lose -= 1
            elif not self.silent:
                stamps = (first_stamp + (rows + 1) / self._rate_hz) * self._ticks_a_second
                chunk = self.signal[rows % len(self.signal)]
                self.pushed_at.append(time.monotonic())
                outlet.push_chunk(chunk, stamps.tolist())
            rows = rows + self._chunk_rows


def eeg(channels=None, rate_hz=256, seed=0):
    return Simulator(channels, rate_hz, seed=seed).read(30 * rate_hz)


def _beside(signal, *values):
    return np.column_stack([signal, np.tile(values, (len(signal), 1))])


def muse_lsl(signal=None, mac=None, **options):
    mac = mac or unique()
    signal = _beside(eeg() if signal is None else signal, 0)
    labels = [*MUSE, "Right AUX"]
    return Sender("Muse", f"Muse{mac}", labels, signal, address=mac, clock=time.time, **options)


def bluemuse(**options):
    name, labels = f"Muse-{unique()}", [*MUSE, "Right AUX", "Secondary Timestamp"]
    signal = _beside(eeg(), np.nan, 1.8e9)
    outlet = f"{name} (00:55:da:b0:00:01) EEG"
    return Sender(outlet, "LSLBridge", labels, signal, address=name, clock=time.time, **options)


def openmuse():
    """An Athena, centred on 725 µV, with no units and a source id of its MAC without colons."""
    mac, labels = unique(), [*(f"EEG_{name}" for name in MUSE), *(f"AUX_{n}" for n in range(1, 5))]
    signal = _beside(eeg() + 725, 0, 0, 0, 0)
    address = ":".join(mac[i : i + 2] for i in range(0, 12, 2))
    return Sender("Muse_EEG", f"{mac}_eeg", labels, signal, address=address, unit="", chunk_rows=52)


def petal():
    source_id = unique()
    return Sender("PetalStream_eeg", source_id, None, _beside(eeg(), 0), address=source_id)


def openbci_gui(n_columns=8):
    signal = eeg([f"ch{n}" for n in range(n_columns)], 250) + 45_000
    return Sender(f"obci_eeg{unique()}", "openbcigui", None, signal, 250, chunk_rows=10)


def emotivpro():
    sensors = eeg(INSIGHT, 128) + 4200
    number = np.arange(len(sensors))
    signal = np.column_stack(
        [np.full(len(sensors), 1.8e9), number % 128, number == 20, _beside(sensors, 0, 0)]
    )
    labels = ["Timestamp", "Counter", "Interpolate", *INSIGHT, "HardwareMarker", "Markers"]
    source_id = unique()
    name = "EmotivDataStream-EEG"
    return Sender(name, source_id, labels, signal, 128, address=source_id, chunk_rows=1)
