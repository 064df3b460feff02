"""The hub's own JSON API."""

from fastapi import APIRouter

from trunkline.doors.api import (
    admin,
    agents,
    chat,
    deliveries,
    extensions,
    feedback,
    health,
    links,
    messaging,
    metrics,
    records,
    threads,
    users,
)

router = APIRouter(routes=[*chat.router.routes])
for part in (
    health,
    threads,
    agents,
    users,
    links,
    records,
    admin,
    deliveries,
    extensions,
    feedback,
    messaging,
    metrics,
):
    router.include_router(part.router)
