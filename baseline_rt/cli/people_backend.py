"""The people in a data folder, reached directly, or through the service that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import punctuation
from typing import IO
from urllib.parse import quote

import httpx
import msgspec

from baseline_rt.errors import NotFoundError, ServiceError
from baseline_rt.files import write_private
from baseline_rt.store.archive import Archive, Imported, export_person
from baseline_rt.store.errors import FolderInUseError
from baseline_rt.store.folder import DataFolder
from baseline_rt.store.people import clean_name
from baseline_rt.store.records import PersonInfo
from baseline_rt.store.store import Store
from baseline_rt.store.tokens import IssuedToken, TokenInfo, new_token
from baseline_rt.store.writes import RevokeToken, SaveToken

_TIMEOUT = httpx.Timeout(3600, connect=5)  # importing hours of recordings takes minutes


class FolderBackend:
    """Works on a store that this process holds."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def people(self) -> list[PersonInfo]:
        return self._store.people()

    def export(self, name: str, path: Path) -> None:
        write_private(path, export_person(self._store, self._store.person(name)))

    def import_archive(self, name: str, file: IO[bytes]) -> Imported:
        return Archive(file).import_into(self._store, self._store.person(name))

    def erase(self, name: str) -> None:
        self._store.erase(self._store.person(name))

    def issue_token(self, name: str, expires_in_s: float) -> IssuedToken:
        person = self._store.person(name)
        issued, stored = new_token(person.name, expires_in_s)
        self._store.write([SaveToken(person, stored)])
        return issued

    def tokens(self, name: str) -> list[TokenInfo]:
        theirs = (each for each in self._store.tokens() if each.person == clean_name(name))
        return [each.info() for each in theirs if not each.has_expired()]

    def revoke_token(self, name: str, token_id: str) -> None:
        if token_id not in [each.id for each in self.tokens(name)]:
            raise NotFoundError(f"This person has no token with the id {token_id!r:.80}.")
        self._store.write([RevokeToken(token_id)])


class ServiceBackend:
    """Asks the service, which alone can part a person from their running streams."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def people(self) -> list[PersonInfo]:
        return msgspec.json.decode(self._client.get("/v1/people").content, type=list[PersonInfo])

    def export(self, name: str, path: Path) -> None:
        with self._client.stream("GET", f"{_url(name)}/export") as response:
            write_private(path, response.iter_bytes())

    def import_archive(self, name: str, file: IO[bytes]) -> Imported:
        file.seek(0)
        response = self._client.post(f"{_url(name)}/import", content=file)
        return msgspec.json.decode(response.content, type=Imported)

    def erase(self, name: str) -> None:
        self._client.delete(_url(name))

    def issue_token(self, name: str, expires_in_s: float) -> IssuedToken:
        response = self._client.post(f"{_url(name)}/tokens", json={"expires_in_s": expires_in_s})
        return msgspec.json.decode(response.content, type=IssuedToken)

    def tokens(self, name: str) -> list[TokenInfo]:
        response = self._client.get(f"{_url(name)}/tokens")
        return msgspec.json.decode(response.content, type=list[TokenInfo])

    def revoke_token(self, name: str, token_id: str) -> None:
        self._client.delete(f"{_url(name)}/tokens/{quote(token_id, safe='')}")


@contextmanager
def open_backend(
    folder: Path | None, token: str | None
) -> Iterator[FolderBackend | ServiceBackend]:
    """Whichever of the two the folder allows at present."""
    try:
        store = Store(folder)
    except FolderInUseError as in_use:
        if in_use.url is None:
            raise
        with _connect(in_use.url, DataFolder(folder).local_access()[1] or token) as client:
            yield ServiceBackend(client)
    else:
        with store:
            yield FolderBackend(store)


@contextmanager
def _connect(url: str, token: str | None) -> Iterator[httpx.Client]:
    try:
        with httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {quote(token, safe=punctuation)}"} if token else {},
            timeout=_TIMEOUT,
            trust_env=False,  # a proxy must not see this
            event_hooks={"response": [_raise_refusal]},
        ) as client:
            yield client
    except httpx.HTTPError as error:
        raise ServiceError(
            f"The service at {url} holds the data folder, but gave no whole answer ({error}). "
            "Try again, or stop it first."
        ) from None


def _raise_refusal(response: httpx.Response) -> None:
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise ServiceError(
            "The service that holds the data folder wants its token. Set BASELINE_RT_TOKEN to it."
        )
    if response.is_error and response.headers.get("content-type") == "application/json":
        raise ServiceError(msgspec.json.decode(response.read())["detail"])
    response.raise_for_status()


def _url(name: str) -> str:
    return f"/v1/people/{quote(clean_name(name), safe='')}"
