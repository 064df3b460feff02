"""The hub's own JSON API."""

from fastapi import APIRouter

from trunkline.doors.api import (
    agents,
    chat,
    extensions,
    health,
    inspection,
    metrics,
    records,
    tenant,
    threads,
    users,
)

router = APIRouter(routes=[*chat.router.routes])
for part in (health, threads, agents, users, records, inspection, tenant, extensions, metrics):
    router.include_router(part.router)
