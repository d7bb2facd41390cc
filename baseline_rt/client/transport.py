"""Requests and sockets to one service, with every failure turned into a `ServiceError`."""

import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from baseline_rt.api import ErrorReply
from baseline_rt.errors import InvalidInputError, ServiceError
from baseline_rt.files import open_private

_Reply = TypeVar("_Reply")
_Content = bytes | AsyncIterator[bytes] | None
_TIMEOUT = httpx.Timeout(60, connect=5)
_FILE_TIMEOUT = httpx.Timeout(3600, connect=5)  # importing hours of recordings takes minutes
_CHUNK_BYTES = 1 << 20
_PROXY_FAILURES = (
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


class UnreachableError(ServiceError):
    """The service did not answer, or the connection to it broke."""


class RefusedError(ServiceError):
    """The service said no. `code` is its word for why, such as `not_found` or `conflict`."""

    def __init__(self, detail: str, code: str) -> None:
        super().__init__(detail)
        self.code = code


class Transport:
    """Speaks to the service directly, so that no proxy from the environment sees the signal."""

    def __init__(self, url: str, token: str | None) -> None:
        if token and not (token.isascii() and token.isprintable() and " " not in token):
            raise InvalidInputError("A token is printable ASCII, with no spaces.")
        self._origin = _parse(url)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._has_own_token = bool(token)
        # Plain HTTP needs no authorities, which take 20 ms to load. This context trusts none.
        is_tls = self._origin.startswith("https:")
        trust = httpx.create_ssl_context() if is_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx.AsyncClient(trust_env=False, verify=trust)

    async def call(
        self, method: str, path: str, reply: type[_Reply], body: object = None
    ) -> _Reply:
        """Send JSON to a path under /v1, and decode the answer as `reply`."""
        content = None if body is None else msgspec.json.encode(body, enc_hook=_as_builtin)
        async with self._exchange(method, path, lambda: content, _TIMEOUT) as response:
            return self._decode(await response.aread(), reply)

    async def upload(self, path: str, file: Path, reply: type[_Reply]) -> _Reply:
        """Post a file of any size, and decode the answer as `reply`."""
        content = partial(_chunks_of, file)
        async with self._exchange("POST", path, content, _FILE_TIMEOUT) as response:
            return self._decode(await response.aread(), reply)

    async def download(self, path: str, file: Path) -> None:
        """Save an answer of any size as a private file."""
        async with self._exchange("GET", path, lambda: None, _FILE_TIMEOUT) as response:
            with open_private(file) as opened:
                async for chunk in response.aiter_bytes():
                    opened.write(chunk)

    async def open_socket(self, path: str, query: Mapping[str, object]) -> ClientConnection:
        """A WebSocket at a path under /v1."""
        headers, target = self._headers, f"{path}?{urlencode(query)}" if query else path
        try:
            return await connect(
                f"ws{self._origin.removeprefix('http')}/v1{target}",
                additional_headers=headers,
                proxy=None,
                compression=None,
                max_size=None,
                ping_interval=None,  # a pong queued behind unread messages would look like a loss
                close_timeout=1,
            ).__aenter__()
        except InvalidStatus as error:
            if self._finds_local_token(error.response.status_code, headers):
                return await self.open_socket(path, query)
            raise self._refusal(error.response.status_code, error.response.body) from None
        except (OSError, InvalidHandshake, ConnectionClosed) as error:
            raise self._unreachable(error) from None

    async def close(self) -> None:
        await self._http.aclose()

    @asynccontextmanager
    async def _exchange(
        self, method: str, path: str, content: Callable[[], _Content], patience: httpx.Timeout
    ) -> AsyncIterator[httpx.Response]:
        """A successful response, whose body has not been read yet."""
        try:
            while True:
                url, headers = f"{self._origin}/v1{path}", self._headers
                async with self._http.stream(
                    method, url, content=content(), headers=headers, timeout=patience
                ) as response:
                    if response.is_success:
                        yield response
                        return
                    if not self._finds_local_token(response.status_code, headers):
                        raise self._refusal(response.status_code, await response.aread())
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None

    def _decode(self, body: bytes, reply: type[_Reply]) -> _Reply:
        try:
            return msgspec.json.decode(body or b"null", type=reply)
        except msgspec.DecodeError as error:
            raise ServiceError(f"{self._origin} did not answer as baseline-rt: {error}.") from None

    def _finds_local_token(self, status: int, refused_headers: dict[str, str]) -> bool:
        """After a 401, take the token that this account's own service keeps in its data folder."""
        if status != HTTPStatus.UNAUTHORIZED or self._has_own_token:
            return False
        from baseline_rt.store.folder import DataFolder

        chosen = os.environ.get("BASELINE_RT_DATA_DIR")
        url, token = DataFolder(Path(chosen) if chosen else None).local_access()
        if url and token and self._origin.replace("//localhost:", "//127.0.0.1:") == url:
            # Exactly that address: another account could be listening on localhost's other one.
            self._origin, self._headers = url, {"Authorization": f"Bearer {token}"}
        return self._headers != refused_headers

    def _unreachable(self, cause: object) -> UnreachableError:
        return UnreachableError(
            f"No service answers at {self._origin} ({str(cause) or 'timed out'}). "
            "Start one with `baseline-rt demo` or `baseline-rt serve`."
        )

    def _refusal(self, status: int, body: bytes | bytearray) -> ServiceError:
        try:
            reply = msgspec.json.decode(body, type=ErrorReply)
        except msgspec.DecodeError:
            if status in _PROXY_FAILURES:
                return self._unreachable(f"HTTP {status}")
            return ServiceError(f"{self._origin} did not answer as baseline-rt: HTTP {status}.")
        if status == HTTPStatus.UNAUTHORIZED:
            reply.detail = (
                f"{reply.detail.partition(' Send it as')[0]} Set BASELINE_RT_TOKEN to it."
            )
        return RefusedError(reply.detail, reply.code)


def _parse(url: str) -> str:
    """The address without credentials, query or fragment, any of which may hold a secret."""
    advice = "Expected the service's address, such as http://127.0.0.1:8256."
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL as error:
        raise InvalidInputError(f"{error}. {advice}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65_535:
        raise InvalidInputError(advice)
    path = parsed.path.rstrip("/").removesuffix("/v1")
    return f"{parsed.scheme}://{parsed.netloc.decode()}{path}"


async def _chunks_of(file: Path) -> AsyncIterator[bytes]:
    with file.open("rb") as opened:
        while chunk := opened.read(_CHUNK_BYTES):
            yield chunk


def _as_builtin(value: Any) -> object:
    """NumPy's numbers and arrays, and `Settings`."""
    for method in ("tolist", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise InvalidInputError(f"A {type(value).__name__} cannot be sent as JSON.")
