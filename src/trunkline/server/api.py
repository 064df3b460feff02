"""Every route of the hub, as a FastAPI app with its OpenAPI document."""

import pkgutil
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from trunkline.hub.hub import Hub
from trunkline.server import routes
from trunkline.server.errors import ERROR_HANDLERS, invalid_response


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
    for module in pkgutil.iter_modules(routes.__path__):
        api.include_router(import_module(f"{routes.__name__}.{module.name}").router)
    return api
