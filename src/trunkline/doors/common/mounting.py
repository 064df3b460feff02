"""Doors that are ASGI apps of their own."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from fastapi import APIRouter, FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.hub.hub import Hub


class _Forward:
    def __init__(self, name: str) -> None:
        self._name = name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await getattr(scope["app"].state, self._name)(scope, receive, send)


def door_router(
    name: str, paths: Sequence[str], opened: Callable[[Hub], AbstractAsyncContextManager[ASGIApp]]
) -> APIRouter:
    """The door opens after the app's hub has started, and closes before it."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with opened(app.state.hub) as door:
            setattr(app.state, name, door)
            yield

    routes = [Route(path, _Forward(name), include_in_schema=False) for path in paths]
    return APIRouter(routes=[*routes], lifespan=lifespan)
