"""The service's own errors, and the HTTP status and code of every error."""

from http import HTTPStatus

import msgspec

from baseline_rt.api import ErrorReply
from baseline_rt.errors import (
    BaselineError,
    ConflictError,
    InvalidInputError,
    LimitError,
    NotFoundError,
    ServiceError,
    SourceError,
    StoreError,
)


class UnauthorizedError(ServiceError):
    """The token is missing or wrong."""


class ForbiddenError(ServiceError):
    """The operator has not allowed this host, origin or output."""


class TooLargeError(LimitError):
    """A request's body is too long or too deep."""


_REFUSALS: dict[type, tuple[HTTPStatus, str]] = {
    UnauthorizedError: (HTTPStatus.UNAUTHORIZED, "unauthorized"),
    ForbiddenError: (HTTPStatus.FORBIDDEN, "forbidden"),
    NotFoundError: (HTTPStatus.NOT_FOUND, "not_found"),
    ConflictError: (HTTPStatus.CONFLICT, "conflict"),
    TooLargeError: (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "limit"),
    InvalidInputError: (HTTPStatus.UNPROCESSABLE_ENTITY, "invalid_input"),
    SourceError: (HTTPStatus.UNPROCESSABLE_ENTITY, "source"),
    LimitError: (HTTPStatus.TOO_MANY_REQUESTS, "limit"),
    StoreError: (HTTPStatus.SERVICE_UNAVAILABLE, "store"),
    BaselineError: (HTTPStatus.SERVICE_UNAVAILABLE, "unavailable"),
}


def refusal(error: BaselineError) -> tuple[HTTPStatus, bytes]:
    """The status and the JSON body that tell a client of `error`."""
    status, code = next(_REFUSALS[kind] for kind in type(error).__mro__ if kind in _REFUSALS)
    return status, msgspec.json.encode(ErrorReply(code, str(error)))
