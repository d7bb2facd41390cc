"""A person over time: their baselines, how far apart they lie, and their streams."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import asdict
from sqlalchemy import select

from baseline_rt.arrays import Floats
from baseline_rt.channels import folded
from baseline_rt.messages import Screening
from baseline_rt.store.people import Person
from baseline_rt.store.records import BaselineInfo, StreamSummary
from baseline_rt.store.store import Store, find
from baseline_rt.store.tables import baselines, summaries

# A full matrix grows with the square of a person's history, so it covers the latest few.
MAX_COMPARED = 30


class PlacedBaseline(BaselineInfo, frozen=True):
    """A baseline with its distance from the one before it, and from the series' `latest_id`."""

    from_previous_db: float | None
    from_latest_db: float


class Distances(msgspec.Struct):
    """`db[i][j]` is the root mean square difference between two baselines' mean features."""

    ids: list[str]
    db: list[list[float]]


class Screened(msgspec.Struct, gc=False):
    """Which earlier baselines were kept when `baseline_id` was learned."""

    baseline_id: str
    kept: list[str]
    dropped: list[str]
    pooled_id: str | None


class Series(msgspec.Struct):
    """Baselines that can be compared, oldest first. A new stream takes `latest_id`."""

    device: str
    channels: list[str]
    condition: str
    latest_id: str
    baselines: list[PlacedBaseline]
    distances: Distances
    screenings: list[Screened]
    latest_screening: Screening | None


class History(msgspec.Struct):
    """The series that was added to last comes first, and the oldest stream does."""

    person: str
    series: list[Series]
    streams: list[StreamSummary]


class StoredBaseline(NamedTuple):
    """All that is kept of a baseline but its windows."""

    key: str
    info: BaselineInfo
    screening: Screening | None


def stored_baselines(store: Store, person: Person) -> list[StoredBaseline]:
    """A person's baselines in their order of arrival."""
    query = select(baselines.c.key, baselines.c.info, baselines.c.screening)
    with store.database.transaction() as connection:
        query = query.where(baselines.c.person == find(connection, person))
        return [
            StoredBaseline(
                key,
                msgspec.json.decode(info, type=BaselineInfo),
                screening and msgspec.json.decode(screening, type=Screening),
            )
            for key, info, screening in connection.execute(query.order_by(baselines.c.rank))
        ]


def list_baselines(store: Store, person: Person) -> list[BaselineInfo]:
    """What a person's baselines are, in their order of arrival."""
    return [stored.info for stored in stored_baselines(store, person)]


def stored_summaries(store: Store, person: Person, since: float = -np.inf) -> list[StreamSummary]:
    """A person's streams, oldest first."""
    query = select(summaries.c.summary).where(summaries.c.started_at >= since)
    with store.database.transaction() as connection:
        query = query.where(summaries.c.person == find(connection, person))
        rows = connection.scalars(query.order_by(summaries.c.started_at))
        return [msgspec.json.decode(row, type=StreamSummary) for row in rows]


def history(store: Store, person: Person, since: float = -np.inf) -> History:
    """What was stored of a person from the Unix time `since` on."""
    groups: dict[tuple[str, str, str], list[StoredBaseline]] = defaultdict(list)
    for stored in reversed(stored_baselines(store, person)):
        groups[stored.info.device, stored.key, stored.info.condition].append(stored)
    series = [
        _series(group[::-1], since)
        for group in groups.values()
        if any(stored.info.created_at >= since for stored in group)
    ]
    return History(person.name, series, stored_summaries(store, person, since))


def _series(arrived: Sequence[StoredBaseline], since: float) -> Series:
    explicit = [stored for stored in arrived if stored.info.kind == "explicit"]
    latest = (explicit or arrived)[-1].info
    shown = sorted(
        (stored for stored in arrived if stored.info.created_at >= since),
        key=lambda stored: stored.info.created_at,
    )
    means = np.array([_mean_features(stored.info) for stored in shown])
    from_previous = [None, *_distance_db(means[1:], means[:-1]).tolist()]
    from_latest = _distance_db(means, _mean_features(latest)).tolist()
    recent = means[-MAX_COMPARED:]
    screenings = [stored.screening for stored in shown if stored.screening]
    return Series(
        device=latest.device,
        channels=latest.channels,
        condition=latest.condition,
        latest_id=latest.id,
        baselines=[
            PlacedBaseline(**asdict(stored.info), from_previous_db=step, from_latest_db=distance)
            for stored, step, distance in zip(shown, from_previous, from_latest, strict=True)
        ],
        distances=Distances(
            ids=[stored.info.id for stored in shown[-MAX_COMPARED:]],
            db=_distance_db(recent[:, None], recent).tolist(),
        ),
        screenings=[_in_brief(screening) for screening in screenings],
        latest_screening=screenings[-1] if screenings else None,
    )


def _mean_features(info: BaselineInfo) -> Floats:
    """In one order, however the stream that learned them listed its channels and bands."""
    order = sorted(range(len(info.channels)), key=folded(info.channels).__getitem__)
    return np.array([means[i] for _, means in sorted(info.band_means_db.items()) for i in order])


def _distance_db(these: Floats, those: Floats) -> Floats:
    distance: Floats = np.sqrt(np.mean(np.square(these - those), axis=-1)).round(3)
    return distance


def _in_brief(screening: Screening) -> Screened:
    return Screened(
        baseline_id=screening.baseline_id,
        kept=[verdict.baseline_id for verdict in screening.verdicts if verdict.kept],
        dropped=[verdict.baseline_id for verdict in screening.verdicts if not verdict.kept],
        pooled_id=screening.pooled_id,
    )
