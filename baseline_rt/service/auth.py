"""Who may use the service. HTTP requests and WebSocket handshakes pass the same checks."""

import re
from collections.abc import Iterable
from hmac import compare_digest
from urllib.parse import unquote

from baseline_rt.service.errors import ForbiddenError, UnauthorizedError
from baseline_rt.service.options import ServiceOptions, is_loopback
from baseline_rt.service.principal import OWNER, Principal

_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:]+)\]|(?P<name>[a-z0-9.-]+))(?::\d{1,5})?")


class Access:
    """With a token, the token decides. Without one, only this machine and its pages get in."""

    def __init__(self, options: ServiceOptions) -> None:
        self._token = options.token.get_secret_value().encode() if options.token else None
        self._origins = frozenset(options.allow_origin)

    def may_ask(self, origin: str) -> bool:
        """Whether a page may send requests at all. A preflight cannot bring the token."""
        scheme, _, authority = origin.partition("://")
        is_local = scheme in ("http", "https") and _names_this_machine(authority)
        return self._token is not None or is_local or origin in self._origins

    def check_caller(self, hosts: Iterable[str], origins: Iterable[str]) -> None:
        """Raise `ForbiddenError` for a foreign page, or for a name rebound to this machine."""
        for host in hosts:
            if self._token is None and not _names_this_machine(host):
                raise ForbiddenError(
                    f"The Host {host!r:.100} is not this machine. Use 127.0.0.1 or localhost, "
                    "or start the service with a token."
                )
        for origin in origins:
            if not self.may_ask(origin):
                raise ForbiddenError(
                    f"Pages from the Origin {origin!r:.100} may not use this service. Serve the "
                    "page from localhost, or start the service with --allow-origin or a token."
                )

    def authenticate(
        self, authorizations: Iterable[str], subprotocols: Iterable[str] = ()
    ) -> Principal:
        """Who is calling; raises `UnauthorizedError` if there is a token and they lack it."""
        if self._token is None:
            return OWNER
        credentials = (value.partition(" ") for value in authorizations)
        offers = [token.strip() for scheme, _, token in credentials if scheme.lower() == "bearer"]
        offers += map(unquote, subprotocols)
        if not any(compare_digest(offer.encode(errors="replace"), self._token) for offer in offers):
            raise UnauthorizedError(
                f"The token is {'wrong' if offers else 'missing'}. Send it as "
                "'Authorization: Bearer TOKEN', or from a browser's WebSocket as a subprotocol."
            )
        return OWNER


def _names_this_machine(authority: str) -> bool:
    match = _AUTHORITY.fullmatch(authority.lower())
    if match is None:
        return False
    host = match["ipv6"] or match["name"]
    return is_loopback(host) or host.endswith(".localhost")
