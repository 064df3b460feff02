"""The door for browsers."""

from fastapi import APIRouter

from trunkline.doors.web import account_link_routes, chat_routes, page_routes, sample_users, session_routes

router = APIRouter()
for part in (chat_routes, page_routes, sample_users, session_routes, account_link_routes):
    router.include_router(part.router)
