"""Who may use the service. HTTP requests and WebSocket handshakes pass the same checks."""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias
from urllib.parse import unquote

from baseline_rt.service.auth.principal import OWNER, Principal
from baseline_rt.service.auth.tokens import PersonTokens
from baseline_rt.service.errors import ForbiddenError, UnauthorizedError
from baseline_rt.service.options import ServiceOptions, is_loopback
from baseline_rt.store.tokens import digest_of

HeaderValues: TypeAlias = Callable[[str], Sequence[str]]
"""Gives a request's values for one header."""

_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:]+)\]|(?P<name>[a-z0-9.-]+))(?::\d{1,5})?")
_FORWARDING_HEADERS = (
    *("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"),
    *("x-real-ip", "cf-connecting-ip"),
)


class Access:
    """With a service token, tokens alone decide. Without one, only this account gets in.

    The account is known by its connection, or else by `local_token`, which only it can read.
    """

    def __init__(self, options: ServiceOptions, people: PersonTokens) -> None:
        self.people = people
        self.has_service_token = options.token is not None
        self.local_token = None if options.token else secrets.token_urlsafe()
        owners = options.token.get_secret_value() if options.token else str(self.local_token)
        self._owners_digest = digest_of(owners)
        self._origins = frozenset(options.allow_origin)

    def may_ask(self, origin: str) -> bool:
        """Whether a page may send requests at all. A preflight cannot bring the token."""
        scheme, _, authority = origin.partition("://")
        is_local = scheme in ("http", "https") and _names_this_machine(authority)
        return self.has_service_token or is_local or origin in self._origins

    def check_route(self, headers: HeaderValues) -> None:
        """Raise `ForbiddenError` for a foreign page, a proxy, or a name rebound to this machine."""
        if self.has_service_token:
            return
        for host in headers("host"):
            if not _names_this_machine(host):
                raise ForbiddenError(
                    f"The Host {host!r:.100} is not this machine. Use 127.0.0.1 or localhost, "
                    "or start the service with a token."
                )
        for origin in headers("origin"):
            if not self.may_ask(origin):
                raise ForbiddenError(
                    f"Pages from the Origin {origin!r:.100} may not use this service. Serve the "
                    "page from localhost, or start the service with --allow-origin or a token."
                )
        if any(map(headers, _FORWARDING_HEADERS)):
            raise ForbiddenError(
                "This request was forwarded by a proxy, which hides who sent it. Start the service "
                "with a token (BASELINE_RT_TOKEN), and send that."
            )

    def by_token(self, headers: HeaderValues, subprotocols: Iterable[str] = ()) -> Principal | None:
        """Whom the request's token lets in; raises `UnauthorizedError`.

        None means that the connection decides, through `by_account`.
        """
        credentials = (value.partition(" ") for value in headers("authorization"))
        offers = [token.strip() for scheme, _, token in credentials if scheme.lower() == "bearer"]
        offers += map(unquote, subprotocols)
        if any(secrets.compare_digest(digest_of(each), self._owners_digest) for each in offers):
            return OWNER
        # A person's token never gains the owner's rights, even from the owner's account.
        if person := next(filter(None, map(self.people.principal, offers)), None):
            if self.has_service_token:
                return person
            raise UnauthorizedError("A person's token needs a service that has a token of its own.")
        if self.has_service_token:
            raise UnauthorizedError(
                f"The token is {'wrong, revoked or expired' if offers else 'missing'}. Send it as "
                "'Authorization: Bearer TOKEN', or from a browser's WebSocket as a subprotocol."
            )
        return None

    @staticmethod
    def by_account(is_own: bool) -> Principal:
        """The owner, if the connection is this account's; raises `UnauthorizedError`."""
        if not is_own:
            raise UnauthorizedError(
                "This connection is not known to come from the account that runs the service. "
                "Its owner can send the token in store.token, in the data folder."
            )
        return OWNER


def _names_this_machine(authority: str) -> bool:
    match = _AUTHORITY.fullmatch(authority.lower())
    if match is None:
        return False
    host = match["ipv6"] or match["name"]
    return is_loopback(host) or host.endswith(".localhost")
