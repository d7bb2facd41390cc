"""What a person's token may ask of a stream. The owner may ask for anything."""

from baseline_rt.api import StreamChange, StreamRequest
from baseline_rt.errors import NotFoundError
from baseline_rt.service.auth.principal import Principal
from baseline_rt.service.errors import ForbiddenError
from baseline_rt.service.repository import Repository
from baseline_rt.store.people import clean_name


async def permitted_request(
    request: StreamRequest, principal: Principal, repository: Repository
) -> StreamRequest:
    """The request, with the token's person if it names none; raises if it may not be opened."""
    if principal.is_owner:
        return request
    if request.device != "push" or request.via or request.address:
        raise ForbiddenError("A person's token opens only streams of the device `push`.")
    if request.outputs.lsl or request.outputs.osc or request.markers:
        raise ForbiddenError("A person's token cannot set `outputs` or `markers`.")
    check_person(request.person or principal.person, principal)
    await check_baseline(request.baseline, principal, repository)
    return request.model_copy(update={"person": principal.person})


async def check_change(change: StreamChange, principal: Principal, repository: Repository) -> None:
    """Raise unless the caller may make this change."""
    if "person" in change.model_fields_set:
        check_person(change.person, principal)
    await check_baseline(change.baseline, principal, repository)


def check_person(name: str | None, principal: Principal) -> None:
    """Raise `ForbiddenError` for anyone else's name, whether or not they exist."""
    if not principal.may_see(name and clean_name(name)):
        raise ForbiddenError("This token is for another person.")


async def check_baseline(
    baseline_id: str | None, principal: Principal, repository: Repository
) -> None:
    """Raise the same error for someone else's baseline as for one that does not exist."""
    if principal.is_owner or baseline_id is None:
        return
    if not await repository.has_baseline(baseline_id, principal.person):
        raise NotFoundError(f"No stored baseline has the id {baseline_id!r:.80}.")
