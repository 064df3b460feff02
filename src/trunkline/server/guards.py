"""Who is asking, for every door."""

from typing import Annotated

from fastapi import Depends, Request

from trunkline.core.askers import ADMIN, LOCAL_USER, Asker
from trunkline.core.errors import Forbidden, Unauthenticated
from trunkline.hub.hub import Hub


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def authenticate(request: Request) -> Asker:
    if hub_of(request).config.auth.mode == "none":
        return LOCAL_USER
    raise Unauthenticated("Sign in, or send an API key as Authorization: Bearer KEY.")


User = Annotated[Asker, Depends(authenticate)]


async def _admin(user: User) -> Asker:
    if user.role != ADMIN:
        raise Forbidden("Only an admin can do that.")
    return user


Admin = Annotated[Asker, Depends(_admin)]
