"""What replicas say to each other. A request gets an answer, and a notice none."""

from typing import TypeAlias

import msgspec

from baseline_rt.api import StreamInfo
from baseline_rt.service.auth.principal import Principal


class _Tagged(msgspec.Struct, tag=True, frozen=True):
    pass


class HttpRequest(_Tagged, frozen=True):
    """A request under /streams/{id} whose caller has been let in. Its answer is an `HttpReply`."""

    stream: str
    principal: Principal
    method: str
    path: str
    query: bytes
    body: bytes


class HttpReply(msgspec.Struct):
    status: int = 0
    headers: list[tuple[bytes, bytes]] = []
    body: bytes = b""


class Follow(_Tagged, frozen=True):
    """Send a stream's messages, or for None every stream's, to a client of `replica`."""

    id: str
    replica: str
    stream: str | None
    principal: Principal
    types: frozenset[str]
    after: int | None


class HandOver(_Tagged, frozen=True):
    """Give up a `push` stream, whose sender is at the asker. Its answer is a `Parcel`."""

    stream: str
    principal: Principal


class Parcel(msgspec.Struct):
    """What goes with a stream beside its snapshot. `events` is the JSON of all that it kept."""

    person: str | None
    wearer_session: str
    cursor: int
    events: bytes
    follows: list[Follow]


class Describe(_Tagged, frozen=True):
    """Its answer is a list of `Described`."""

    principal: Principal


Described: TypeAlias = tuple[float, StreamInfo]
"""When a stream was opened, and its state."""


class ListProblems(_Tagged, frozen=True):
    """Its answer is a list of sentences."""


class FlushHistory(_Tagged, frozen=True):
    """Store the summaries of this person's streams, or for None of everyone's."""

    person: str | None


class LoadTokens(_Tagged, frozen=True):
    """This person's tokens have changed."""

    person: str


class Forget(_Tagged, frozen=True):
    """This person is about to be erased."""

    person: str


class Erased(_Tagged, frozen=True):
    """This person's rows have gone."""

    person: str


class BaselineDeleted(_Tagged, frozen=True):
    id: str


Request: TypeAlias = (
    HttpRequest
    | Follow
    | HandOver
    | Describe
    | ListProblems
    | FlushHistory
    | LoadTokens
    | Forget
    | Erased
    | BaselineDeleted
)


class Deliver(_Tagged, frozen=True):
    """One message for a follower, as JSON."""

    follow: str
    data: bytes


class End(_Tagged, frozen=True):
    """No more will come. With no `reason`, the stream goes on, and the client should reconnect."""

    follow: str
    reason: str | None


class Moved(_Tagged, frozen=True):
    """The stream that is followed has been handed to `replica`."""

    follow: str
    replica: str


class Unfollow(_Tagged, frozen=True):
    """The client has gone."""

    follow: str


Notice: TypeAlias = Deliver | End | Moved | Unfollow


class Ask(_Tagged, frozen=True):
    call: int
    request: Request


class Answer(_Tagged, frozen=True):
    """The MessagePack of a result, or else the name and text of an error."""

    call: int
    result: bytes = b""
    error: tuple[str, str] | None = None
