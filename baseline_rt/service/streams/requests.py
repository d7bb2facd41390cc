"""Rules for comparing and revising the request that describes a stream."""

from baseline_rt.api import SourceRequest, StreamChange, StreamRequest
from baseline_rt.engine.checks import as_condition
from baseline_rt.errors import ConflictError
from baseline_rt.store.people import ANONYMOUS, clean_name


def normalised(request: StreamRequest) -> StreamRequest:
    """The request with its person and condition in their one spelling, so that they compare."""
    person, condition = request.person, request.condition
    return request.model_copy(
        update={
            "person": person and clean_name(person),
            "condition": condition and as_condition(condition),
        }
    )


def owner_of(request: StreamRequest) -> str:
    """The name that the stream's data is stored under."""
    return request.person or ANONYMOUS


def revised(request: StreamRequest, change: StreamChange) -> StreamRequest:
    """The request after a `PATCH`; raises if the change is not possible."""
    fields = change.model_dump(include={"condition", "persistent", "record"}, exclude_none=True)
    fields |= change.model_dump(include={"person", "baseline"}, exclude_unset=True)
    fields["settings"] = request.settings.changed_live(change.setting_changes())
    after = normalised(request.model_copy(update=fields))
    if owner_of(after) != owner_of(request) and after.record:
        raise ConflictError(
            'A recording holds one person. End it in the same request with "record": false, '
            "or open a new stream."
        )
    if after.persistent and after.device == "replay":
        raise ConflictError("A replay cannot be persistent. Start it again with --replay.")
    if change.baseline is not None and change.condition is None:
        return after.model_copy(update={"condition": None})
    is_same = (after.person, after.condition) == (request.person, request.condition)
    return after if is_same or change.baseline else after.model_copy(update={"baseline": None})


def differences(request: StreamRequest, present: StreamRequest) -> list[str]:
    """The keys in which a running stream is not what `request` asks for."""
    return [
        key
        for key, value in request
        if value != getattr(present, key) and not (key == "condition" and value is None)
    ]


def check_repeated(request: StreamRequest, first: StreamRequest, present: StreamRequest) -> None:
    """Raise `ConflictError` unless a `PUT` repeats the running stream's request.

    The first request may be repeated after a `PATCH`, except where the caller would then be wrong
    about whose data is stored, as what, or whether it is kept.
    """
    differing = differences(request, present)
    if not differences(request, first):
        relied_on = {"person", "condition", "record", "persistent"}
        differing = [
            key for key in differing if key in relied_on and getattr(request, key) is not False
        ]
    if differing:
        raise ConflictError(
            f"A stream with this id is running with another {', '.join(differing)}. "
            "Change it with PATCH, or DELETE it first."
        )


def has_same_source(request: StreamRequest, other: StreamRequest) -> bool:
    """Whether two requests take the same signal."""
    return SourceRequest.model_fields.keys().isdisjoint(differences(request, other))
