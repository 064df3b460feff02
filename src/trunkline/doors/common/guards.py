"""What a route asks of its caller."""

from typing import Annotated

from fastapi import Depends

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import Forbidden
from trunkline.doors.common.callers import authenticate

User = Annotated[Asker, Depends(authenticate)]


async def _admin(user: User) -> Asker:
    if user.role != ADMIN:
        raise Forbidden("Only an admin can do that.")
    return user


Admin = Annotated[Asker, Depends(_admin)]
