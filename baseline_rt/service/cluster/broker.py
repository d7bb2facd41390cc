"""The connection to NATS, and its key-value buckets. Faults come as `UnreachableStoreError`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.errors import BucketNotFoundError, KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from baseline_rt.store.errors import UnreachableStoreError

PREFIX = "baseline-rt"
LEASE_S = 3.0
"""A replica that has not renewed its lease for this long has lost its streams."""
_TIMEOUT_S = 2.0
_HEADROOM_BYTES = 1024  # of a message, for its headers and ours
_MAX_UNREAD = 100_000


class Entry(NamedTuple):
    """A key's value, and the revision that a change to it must name."""

    value: bytes
    revision: int


class Bucket:
    """Keys that change only by compare-and-swap. With `ttl_s`, NATS drops them after that long."""

    _jetstream: JetStreamContext
    _values: KeyValue

    def __init__(self, name: str, ttl_s: float | None = None) -> None:
        self._name, self._ttl_s = f"{PREFIX}-{name}", ttl_s

    async def open(self, jetstream: JetStreamContext) -> None:
        """Make the bucket, unless another replica or the operator has."""
        self._jetstream = jetstream
        try:
            self._values = await jetstream.key_value(self._name)
        except BucketNotFoundError:
            self._values = await jetstream.create_key_value(bucket=self._name, ttl=self._ttl_s)

    async def get(self, key: str) -> Entry | None:
        """The key's entry, if it has one."""
        with plain_faults(), suppress(KeyNotFoundError):
            entry = await self._values.get(_escaped(key))
            return Entry(entry.value or b"", entry.revision or 0)
        return None

    async def put(self, key: str, value: bytes) -> int:
        """Write a key that no other replica writes, and give its revision."""
        with plain_faults():
            return await self._values.put(_escaped(key), value)

    async def swap(self, key: str, value: bytes, revision: int) -> int | None:
        """Replace that revision, or for 0 no entry. Gives the new one, or None if it is gone."""
        with plain_faults(), suppress(KeyWrongLastSequenceError):
            return await self._values.update(_escaped(key), value, revision)
        return None

    async def remove(self, key: str, revision: int) -> None:
        """Remove the entry unless it is newer. Unlike deleting, this leaves no marker for ever."""
        subject = f"$KV.{self._name}.{_escaped(key)}"
        with plain_faults():
            await self._jetstream.purge_stream(f"KV_{self._name}", revision + 1, subject)

    async def keys(self) -> set[str]:
        """Every key."""
        with plain_faults():
            info = await self._jetstream.stream_info(f"KV_{self._name}", subjects_filter=">")
        return {subject.rpartition(".")[2] for subject in info.state.subjects or ()}


class Broker:
    """It does not reconnect by itself, since the client would then send stale messages."""

    def __init__(self, urls: str) -> None:
        self.replicas = Bucket("replicas", LEASE_S)
        self.leases, self.snapshots = Bucket("leases"), Bucket("snapshots")
        self._urls = [urlsplit(url) for url in urls.split(",")]
        self._client = Client()
        self._receivers: dict[str, Callable[[Msg], Awaitable[None]]] = {}
        self._last_error: Exception | None = None

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected

    @property
    def max_bytes(self) -> int:
        """The longest message or value that the server takes."""
        return self._client.max_payload - _HEADROOM_BYTES

    def listen(self, subject: str, receive: Callable[[bytes], None]) -> None:
        """Call `receive` with each message on a subject, from the next `connect` on."""

        async def on_message(message: Msg) -> None:
            receive(message.data)

        self._receivers[f"{PREFIX}.{subject}"] = on_message

    async def connect(self) -> None:
        """Drop any connection, and make another."""
        await self.close()
        self._client, self._last_error = Client(), None
        self._urls.append(url := self._urls.pop(0))
        name, password = (part and unquote(part) for part in (url.username, url.password))
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                await self._client.connect(
                    f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
                    user=name if password else None,
                    password=password,
                    token=None if password else name,
                    error_cb=self._note,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                )
            for subject, receive in self._receivers.items():
                await self._client.subscribe(subject, cb=receive, pending_msgs_limit=_MAX_UNREAD)
            for bucket in self.replicas, self.leases, self.snapshots:
                await bucket.open(self._client.jetstream(timeout=_TIMEOUT_S))
        except (nats.errors.Error, OSError) as error:
            raise _unreachable(self._last_error or error) from None

    async def publish(self, subject: str, data: bytes) -> None:
        """Send a message, which arrives at most once."""
        with plain_faults():
            await self._client.publish(f"{PREFIX}.{subject}", data)

    async def close(self) -> None:
        """Send what is waiting, and disconnect."""
        if self._client.is_connected:
            with suppress(nats.errors.Error, OSError):
                await asyncio.wait_for(self._client.close(), _TIMEOUT_S)

    async def _note(self, error: Exception) -> None:
        self._last_error = error


@contextmanager
def plain_faults() -> Iterator[None]:
    """Turn what the client raises into an `UnreachableStoreError`."""
    try:
        yield
    except (nats.errors.Error, OSError) as error:
        raise _unreachable(error) from None


def _unreachable(cause: Exception) -> UnreachableStoreError:
    return UnreachableStoreError(
        f"NATS with JetStream cannot be reached ({str(cause) or 'no answer'})."
    )


def _escaped(key: str) -> str:
    """A stream's id may hold dots anywhere, and never an equals sign."""
    return key.replace(".", "=")
