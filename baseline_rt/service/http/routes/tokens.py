"""The routes under /people/{name}/tokens, which only the owner may call."""

from fastapi import APIRouter

from baseline_rt.api import TokenRequest
from baseline_rt.service.errors import ForbiddenError
from baseline_rt.service.http.dependencies import AccessDep, ManagerDep, PersonDep, PersonRoute
from baseline_rt.service.http.paging import PageDep
from baseline_rt.service.http.responses import Reply, described
from baseline_rt.store.tokens import IssuedToken, TokenInfo

router = APIRouter(prefix="/people/{name}/tokens", tags=["tokens"], route_class=PersonRoute)


@router.post("", status_code=201, responses={201: described(IssuedToken)})
async def issue_token(
    person: PersonDep, access: AccessDep, manager: ManagerDep, request: TokenRequest | None = None
) -> Reply:
    """Issue a token that reaches only this person's streams and data."""
    if not access.has_service_token:
        raise ForbiddenError(
            "A person's token needs a service token. Start the service with BASELINE_RT_TOKEN."
        )
    async with manager.people.lock(person):
        issued = await access.people.issue(person, (request or TokenRequest()).expires_in_s)
    return Reply(issued, 201)


@router.get("", responses={200: described(list[TokenInfo])})
async def list_tokens(person: PersonDep, access: AccessDep, page: PageDep) -> Reply:
    """The person's tokens that have not expired, oldest first, without their secrets."""
    return page.reply([each.info() for each in page.of(access.people.of_person(person))])


@router.delete("/{token_id}", status_code=204)
async def revoke_token(person: PersonDep, token_id: str, access: AccessDep) -> None:
    """Revoke a token, and close the sockets that it opened."""
    await access.people.revoke(person, token_id)
