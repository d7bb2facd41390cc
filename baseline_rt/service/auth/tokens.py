"""Tokens that each let in one person. Only their hashes are kept."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from baseline_rt.errors import LimitError, NotFoundError
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.errors import UnauthorizedError
from baseline_rt.service.limits import MAX_SOCKETS_PER_PERSON, MAX_TOKENS_PER_PERSON
from baseline_rt.service.repository import Repository
from baseline_rt.store.tokens import IssuedToken, StoredToken, digest_of, new_token
from baseline_rt.store.writes import RevokeToken, SaveToken


class PersonTokens:
    """The stored tokens, held in memory, and the sockets that each has opened."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._by_digest: dict[bytes, StoredToken] = {}
        self._sockets: dict[StoredToken, set[Callable[[], None]]] = defaultdict(set)
        self.on_change: Callable[[str], Awaitable[None]] = self.load
        """Is given the person whose stored tokens have changed."""

    async def load(self, name: str | None = None) -> None:
        """Read a person's stored tokens, or for None everyone's, and end those that have gone."""
        stored = {token.digest: token for token in await self._repository.tokens(name)}
        held = (token for token in self._by_digest.values() if name in (None, token.person))
        self._drop([token for token in held if token.digest not in stored])
        self._by_digest |= stored

    def tally(self) -> tuple[int, float | None]:
        """What the repository's `tally_tokens` gives, unless the stored tokens have changed."""
        made_at = [token.created_at for token in self._by_digest.values()]
        return len(made_at), max(made_at, default=None)

    def check(self, principal: Principal) -> StoredToken:
        """The token that let a person in; raises `UnauthorizedError` if it has ended since."""
        for token in self.of_person(str(principal.person)):
            if token.id == principal.token_id:
                return token
        raise UnauthorizedError("The token has been revoked or has expired.")

    def principal(self, secret: str) -> Principal | None:
        """Whom a token lets in, unless it is unknown, revoked or expired."""
        token = self._by_digest.get(digest_of(secret))
        return Principal(token.person, token.id) if token and not token.has_expired() else None

    def of_person(self, name: str) -> list[StoredToken]:
        """A person's tokens that have not expired, oldest first."""
        tokens = self._by_digest.values()
        return [token for token in tokens if token.person == name and not token.has_expired()]

    async def issue(self, name: str, expires_in_s: float) -> IssuedToken:
        """Store a new token. This is the only time that its secret is known."""
        if len(self.of_person(name)) >= MAX_TOKENS_PER_PERSON:
            raise LimitError(f"A person has at most {MAX_TOKENS_PER_PERSON} tokens. Revoke one.")
        issued, stored = new_token(name, expires_in_s)
        await self._repository.writer.write(SaveToken(self._repository.person(name), stored))
        await self.on_change(name)
        return issued

    async def revoke(self, name: str, token_id: str) -> None:
        """End a token and close its sockets at once, and then delete it from the store."""
        self._drop([token for token in self.of_person(name) if token.id == token_id])
        if token_id not in [each.id for each in await self._repository.tokens(name)]:
            raise NotFoundError(f"This person has no token with the id {token_id!r:.80}.")
        await self._repository.writer.write(RevokeToken(token_id))
        await self.on_change(name)

    def forget(self, name: str) -> None:
        """End the tokens of a person who is being erased."""
        self._drop([token for token in self._by_digest.values() if token.person == name])

    def close_expired(self) -> None:
        """Close the sockets of tokens that have expired."""
        self._drop([token for token in self._sockets if token.has_expired()])

    @contextmanager
    def socket_of(self, principal: Principal, close: Callable[[], None]) -> Iterator[None]:
        """Count a person's socket, and call `close` once its token ends; raises `LimitError`."""
        token, theirs = self.check(principal), self.of_person(str(principal.person))
        if sum(len(self._sockets.get(each, ())) for each in theirs) >= MAX_SOCKETS_PER_PERSON:
            raise LimitError(f"A person has at most {MAX_SOCKETS_PER_PERSON} sockets. Close one.")
        (sockets := self._sockets[token]).add(close)
        try:
            yield
        finally:
            sockets.discard(close)

    def _drop(self, tokens: list[StoredToken]) -> None:
        for token in tokens:
            self._by_digest.pop(token.digest, None)
            for close in list(self._sockets.pop(token, ())):
                close()
