"""Prometheus metrics. No label holds a stream's id or a person's name."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_BUCKETS_S = (0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0)

STREAMS = Gauge("baseline_rt_streams", "Open streams.", ["state"], registry=REGISTRY)
SOCKETS = Gauge("baseline_rt_sockets", "Open WebSockets.", registry=REGISTRY)
FRAME_LATENCY = Histogram(
    "baseline_rt_frame_latency_seconds",
    "From taking up a window's last samples to handing its frame to every client.",
    buckets=_BUCKETS_S,
    registry=REGISTRY,
)
LOOP_LAG = Histogram(
    "baseline_rt_loop_lag_seconds",
    "How long work waits for its turn, sampled twice a second.",
    buckets=_BUCKETS_S,
    registry=REGISTRY,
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
