"""Every route of the hub, as a FastAPI app with its OpenAPI document."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from trunkline.doors.a2a import routes as a2a
from trunkline.doors.agui import routes as agui
from trunkline.doors.api import (
    account_links,
    agents,
    chat,
    extensions,
    health,
    inspection,
    metrics,
    records,
    session,
    tenant,
    threads,
    users,
)
from trunkline.doors.common.errors import ERROR_HANDLERS, invalid_response
from trunkline.doors.mcp import routes as mcp
from trunkline.doors.openai import routes as openai
from trunkline.doors.web import chat_routes, console_routes
from trunkline.doors.web import routes as web
from trunkline.hub.hub import Hub

_DOORS = (
    *(
        account_links,
        agents,
        chat,
        extensions,
        health,
        inspection,
        metrics,
        records,
        session,
        tenant,
        threads,
        users,
    ),
    *(web, chat_routes, console_routes, openai, a2a, mcp, agui),
)


async def _on_invalid(_: Request, error: RequestValidationError) -> Response:
    return invalid_response(error.errors(), skip=1)


def create_api(hub: Hub) -> FastAPI:
    api = FastAPI(
        title="Trunkline",
        summary="One assistant in front of all your agents.",
        version=version("trunkline"),
        exception_handlers=ERROR_HANDLERS | {RequestValidationError: _on_invalid},
        docs_url=None,  # its page would load scripts from a CDN
        redoc_url=None,
        # Its own telemetry would record exceptions, whose text may quote content.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.state.hub = hub
    for door in _DOORS:
        api.include_router(door.router)
    return api
