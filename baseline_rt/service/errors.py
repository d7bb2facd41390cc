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


_REFUSALS: dict[type[BaselineError], tuple[HTTPStatus, str]] = {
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
    status, code = _REFUSALS[_kind_of(error)]
    return status, msgspec.json.encode(ErrorReply(code, str(error)))


def name_of(error: BaselineError) -> str:
    """What `error_named` needs to make an error that a client cannot tell from this one."""
    return _kind_of(error).__name__


def error_named(name: str, detail: str) -> BaselineError:
    """The error that another replica has reported."""
    return next(kind for kind in _REFUSALS if kind.__name__ == name)(detail)


def _kind_of(error: BaselineError) -> type[BaselineError]:
    return next(kind for kind in type(error).__mro__ if kind in _REFUSALS)
