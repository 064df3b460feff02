"""The hub as an ASGI app."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from trunkline.core.errors import TrunklineError
from trunkline.hub.hub import Hub
from trunkline.net.telemetry import ContinueTraces, start_tracing
from trunkline.server import routes
from trunkline.server.errors import on_error


def create_app(hub: Hub) -> FastAPI:
    """Every door of the hub. The app starts and closes the hub with its own lifespan."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with hub:
            yield

    app = FastAPI(
        title="Trunkline",
        summary="One assistant in front of all your agents.",
        version=version("trunkline"),
        lifespan=lifespan,
        docs_url=None,  # its page would load scripts from a CDN
        redoc_url=None,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "auto_configure": False,
        },  # ours has no content
    )
    app.state.hub = hub
    if start_tracing("trunkline"):
        app.add_middleware(ContinueTraces)
    for kind in (TrunklineError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, on_error)
    # Routes are tried in order, so the busiest goes first.
    for name in sorted((module.name for module in pkgutil.iter_modules(routes.__path__)), key="chat".__ne__):
        app.include_router(import_module(f"{routes.__name__}.{name}").router)
    return app
