"""What the store tells about people, baselines and streams. Times are Unix times."""

from typing import Any

import msgspec

from baseline_rt.api import FeedbackSummary
from baseline_rt.messages import Drift


class PersonInfo(msgspec.Struct, frozen=True):
    """Someone of whom something is stored. `alerts` stand on their running streams."""

    name: str
    n_baselines: int
    n_streams: int
    last_seen: float | None = None
    usable_minutes: float = 0.0
    alerts: list[Drift] = []


class BaselineInfo(msgspec.Struct, frozen=True, gc=False):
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


class AlertRecord(msgspec.Struct, frozen=True, gc=False):
    """A drift alert, raised `t` seconds into its stream."""

    t: float
    cause: str
    channels: list[str]
    size_db: float


class StreamSummary(msgspec.Struct, frozen=True, gc=False):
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
    alerts: list[AlertRecord]
    ended_at: float | None = None
    usable_s: float | None = None
    feedback: list[FeedbackSummary] = []


class SavedStream(msgspec.Struct, frozen=True):
    """What brings a persistent stream back after a restart. `request` is JSON with no secret."""

    id: str
    request: dict[str, Any]
    wearer_erased: bool = False
    baseline_id: str | None = None
    state: bytes | None = None
    progress: bytes | None = None
    holder: str | None = None
    machine: str | None = None


class Delivery(msgspec.Struct, frozen=True):
    """A request that the webhook has yet to make."""

    id: str
    body: bytes
