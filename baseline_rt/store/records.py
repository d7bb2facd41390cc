"""What the store tells about people, baselines and streams. Times are Unix times."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PersonInfo:
    """Someone of whom something is stored."""

    name: str
    n_baselines: int
    n_streams: int


@dataclass(frozen=True, slots=True)
class BaselineInfo:
    """A baseline without its windows. `band_means_db` has one value a channel for each band."""

    id: str
    kind: str
    condition: str
    device: str
    channels: list[str]
    created_at: float
    seconds: float
    pooled_from: list[str]
    band_means_db: dict[str, list[float]]


@dataclass(frozen=True, slots=True)
class Alert:
    """A drift alert, raised `t` seconds into its stream."""

    t: float
    cause: str
    channels: list[str]
    size_db: float


@dataclass(frozen=True, slots=True)
class StreamSummary:
    """One person's time on one stream. Saving the same `id` again replaces it.

    `band_means_db` has one value a channel for each band, and is empty if no frame was usable.
    """

    id: str
    stream: str
    device: str
    channels: list[str]
    condition: str
    started_at: float
    seconds: float
    baseline_id: str | None
    usable_share: float
    band_means_db: dict[str, list[float]]
    alerts: list[Alert]
