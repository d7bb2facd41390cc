"""The people in a data folder, reached directly, or through the service that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import msgspec

from baseline_rt.api import Imported
from baseline_rt.client import Client
from baseline_rt.client.asynchronous import person_path
from baseline_rt.errors import NotFoundError
from baseline_rt.files import write_private
from baseline_rt.store.archive import Archive, export_person
from baseline_rt.store.errors import FolderInUseError
from baseline_rt.store.folder import DataFolder
from baseline_rt.store.people import clean_name
from baseline_rt.store.records import PersonInfo
from baseline_rt.store.store import Store
from baseline_rt.store.tokens import IssuedToken, TokenInfo, new_token
from baseline_rt.store.writes import RevokeToken, SaveToken


class FolderBackend:
    """Works on a store that this process holds."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def people(self) -> list[PersonInfo]:
        return self._store.people()

    def export(self, name: str, path: Path) -> None:
        write_private(path, export_person(self._store, self._store.person(name)))

    def import_archive(self, name: str, path: Path) -> Imported:
        with path.open("rb") as file:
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

    def __init__(self, client: Client) -> None:
        self._client = client

    def people(self) -> list[PersonInfo]:
        return msgspec.convert(self._client.request("GET", "/people"), list[PersonInfo])

    def export(self, name: str, path: Path) -> None:
        self._client.export_person(clean_name(name), path)

    def import_archive(self, name: str, path: Path) -> Imported:
        return self._client.import_person(clean_name(name), path)

    def erase(self, name: str) -> None:
        self._ask("DELETE", name)

    def issue_token(self, name: str, expires_in_s: float) -> IssuedToken:
        issued = self._ask("POST", name, "/tokens", {"expires_in_s": expires_in_s})
        return msgspec.convert(issued, IssuedToken)

    def tokens(self, name: str) -> list[TokenInfo]:
        return msgspec.convert(self._ask("GET", name, "/tokens"), list[TokenInfo])

    def revoke_token(self, name: str, token_id: str) -> None:
        self._ask("DELETE", name, f"/tokens/{quote(token_id, safe='')}")

    def _ask(self, method: str, name: str, route: str = "", body: object = None) -> object:
        return self._client.request(method, person_path(clean_name(name)) + route, body)


@contextmanager
def open_backend(
    folder: Path | None, url: str | None, token: str | None
) -> Iterator[FolderBackend | ServiceBackend]:
    """The service at `url`, or else whichever of the two the folder allows at present."""
    if url:
        with Client(url, token) as client:
            yield ServiceBackend(client)
        return
    try:
        store = Store(folder)
    except FolderInUseError as in_use:
        if in_use.url is None:
            raise
        with Client(in_use.url, DataFolder(folder).local_access()[1] or token) as client:
            yield ServiceBackend(client)
    else:
        with store:
            yield FolderBackend(store)
