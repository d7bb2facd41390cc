"""Prometheus metrics. No label holds a stream's id or a person's name."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

BUCKETS_S = (0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0)


class Durations(Collector):
    """A histogram that only the event loop adds to, so that a frame pays for no lock."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts, self._sum_s = [0] * (len(BUCKETS_S) + 1), 0.0
        REGISTRY.register(self)

    def observe(self, seconds: float) -> None:
        """Count one duration."""
        self._counts[bisect_left(BUCKETS_S, seconds)] += 1
        self._sum_s += seconds

    def collect(self) -> Iterator[HistogramMetricFamily]:
        bounds = [*map(str, BUCKETS_S), "+Inf"]
        buckets = list(zip(bounds, accumulate(self._counts), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, self._sum_s)


STREAMS = Gauge("baseline_rt_streams", "Open streams.", ["state"], registry=REGISTRY)
SOCKETS = Gauge("baseline_rt_sockets", "Open WebSockets.", registry=REGISTRY)
FRAME_LATENCY = Durations(
    "baseline_rt_frame_latency_seconds",
    "From taking up a window's last samples to handing its frame to every client.",
)
LOOP_LAG = Durations(
    "baseline_rt_loop_lag_seconds",
    "How long work waits for its turn, sampled twice a second.",
)
DROPPED = Counter(
    "baseline_rt_dropped_messages", "Messages that slow clients missed.", registry=REGISTRY
)
LOST_SAMPLES = Counter("baseline_rt_lost_samples", "Samples lost in gaps.", registry=REGISTRY)
RECONNECTS = Counter("baseline_rt_reconnects", "Sources that came back.", registry=REGISTRY)
ALERTS = Counter("baseline_rt_alerts", "Drift alerts raised.", ["cause"], registry=REGISTRY)
CALIBRATIONS = Counter(
    "baseline_rt_calibrations", "Calibrations that ended.", ["state"], registry=REGISTRY
)
