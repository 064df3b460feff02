"""A tenant's users, and API keys."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from trunkline.core.askers import ADMIN
from trunkline.core.errors import Forbidden
from trunkline.core.events import Json
from trunkline.doors.api.versions import IfMatch, tagged
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import Admin, User, hub_of, identify
from trunkline.doors.common.errors import json_response
from trunkline.hub.accounts.directory import MAX_KEY_DAYS
from trunkline.hub.accounts.people import NewUser, UserChange

router = APIRouter(prefix="/api", tags=["users"], route_class=JsonRoute)


class NewKey(BaseModel):
    name: str = Field("", max_length=100)
    expires_in_days: float | None = Field(None, gt=0, le=MAX_KEY_DAYS)
    """Without it, the key lasts as long as the key that makes it, or else until it is revoked."""


@router.get("/users")
async def list_users(
    request: Request,
    admin: Admin,
    q: Annotated[str, Query(max_length=254, description="Part of an e-mail or a user name.")] = "",
    after: Annotated[str, Query(description="The last page's last `id`.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> list[Json]:
    return await hub_of(request).accounts.directory.users(admin.tenant, q, after, limit)


@router.post("/users", status_code=201)
async def add_user(request: Request, body: NewUser, admin: Admin) -> Json:
    """By the `link` they choose a password. Send it, unless it is `emailed`. It is null without passwords."""
    hub = hub_of(request)
    user = await hub.accounts.directory.add(admin, body)
    link = await hub.accounts.invite(admin, user["id"]) if hub.config.auth.passwords else None
    return user | {"link": link, "emailed": hub.accounts.mails_links}


@router.get("/users/{user_id}")
async def read_user(request: Request, user_id: str, admin: Admin) -> Response:
    return tagged(await hub_of(request).accounts.directory.get(admin, user_id))


@router.patch("/users/{user_id}")
async def change_user(
    request: Request, user_id: str, body: UserChange, admin: Admin, if_match: IfMatch = None
) -> Response:
    return tagged(await hub_of(request).accounts.directory.change(admin, user_id, body, if_match))


@router.delete(
    "/users/{user_id}", status_code=204, responses={200: {"description": "Some agents were not told."}}
)
async def remove_user(request: Request, user_id: str, admin: Admin, if_match: IfMatch = None) -> Response:
    """With their threads, keys and linked accounts. `not_told` lists the agents that may still hold data."""
    untold = await hub_of(request).accounts.remove_user(admin, user_id, if_match=if_match)
    return json_response({"not_told": untold}) if untold else Response(status_code=204)


@router.post("/users/{user_id}/link")
async def invite_user(request: Request, user_id: str, admin: Admin) -> Json:
    """A new one-time link by which the user chooses a password. With e-mail set up, it is `emailed` too."""
    accounts = hub_of(request).accounts
    return {"link": await accounts.invite(admin, user_id), "emailed": accounts.mails_links}


@router.delete("/users/{user_id}/provider", status_code=204)
async def unlink_provider(request: Request, user_id: str, admin: Admin) -> None:
    """Part an account from its identity provider, so that it can be linked to another. Its sessions end."""
    await hub_of(request).accounts.directory.unlink_provider(admin, user_id)


@router.get("/keys")
async def list_keys(
    request: Request,
    user: User,
    everyones: Annotated[bool, Query(alias="all", description="For an admin: the whole tenant's.")] = False,
) -> list[Json]:
    if everyones and user.role != ADMIN:
        raise Forbidden("Only an admin can see others' keys.")
    return await hub_of(request).accounts.directory.keys(user.tenant, None if everyones else user.id)


@router.post("/keys", status_code=201)
async def create_key(request: Request, body: NewKey, user: User) -> Json:
    """A key that acts as the caller. This reply is the only place where the `key` is shown."""
    if await identify(request) == (user, "token"):
        raise Forbidden("A token that expires cannot make a key that does not. Sign in to make one.")
    return await hub_of(request).accounts.directory.create_key(
        user, " ".join(body.name.split()), body.expires_in_days
    )


@router.delete("/keys/{key_id}", status_code=204)
async def revoke_key(request: Request, key_id: str, user: User) -> None:
    """One's own, or as an admin any of the tenant's."""
    await hub_of(request).accounts.directory.revoke_key(user, key_id)
