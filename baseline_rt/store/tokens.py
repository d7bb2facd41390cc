"""A person's access token, as it is issued, listed and stored."""

import hashlib
import secrets
import time
from typing import NamedTuple

import msgspec

from baseline_rt.errors import InvalidInputError
from baseline_rt.store.people import ANONYMOUS


class TokenInfo(msgspec.Struct):
    """A token without its secret. Times are Unix times."""

    id: str
    created_at: float
    expires_at: float


class IssuedToken(TokenInfo):
    """A new token. Its secret, `token`, is not stored and cannot be shown again."""

    token: str


class StoredToken(NamedTuple):
    """What is kept of a token."""

    id: str
    person: str
    digest: bytes
    created_at: float
    expires_at: float

    def info(self) -> TokenInfo:
        return TokenInfo(self.id, self.created_at, self.expires_at)

    def has_expired(self) -> bool:
        return time.time() >= self.expires_at


def new_token(person: str, expires_in_s: float) -> tuple[IssuedToken, StoredToken]:
    """Make a random token for a person."""
    if person == ANONYMOUS:
        raise InvalidInputError(
            f"Anyone may be behind {ANONYMOUS!r}, so it can have no token. Use a person's name."
        )
    token_id, secret, now = secrets.token_hex(8), f"brt_{secrets.token_urlsafe()}", time.time()
    return (
        IssuedToken(token_id, now, now + expires_in_s, secret),
        StoredToken(token_id, person, digest_of(secret), now, now + expires_in_s),
    )


def digest_of(secret: str) -> bytes:
    """A secret has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
