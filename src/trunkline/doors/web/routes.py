"""The door for browsers."""

from fastapi import APIRouter

from trunkline.doors.web import chat_routes, messaging_routes, page_routes, sample_users, session_routes

router = APIRouter()
for part in (chat_routes, messaging_routes, page_routes, sample_users, session_routes):
    router.include_router(part.router)
