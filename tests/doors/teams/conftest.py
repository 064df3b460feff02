from dataclasses import dataclass, field

import pytest
from fastapi import FastAPI

from benchmarks.standins.teams import Teams
from tests.support.servers import serve_asgi
from trunkline import Hub
from trunkline.doors.common.errors import ERROR_HANDLERS
from trunkline.doors.teams.platform import TeamsPlatform


@pytest.fixture
async def teams():
    async with Teams().serving() as teams:
        yield teams


@pytest.fixture
def ana(teams):
    return teams.add_user("ana")


@dataclass
class Door:
    """The platform alone, with the events that it has passed on."""

    teams: Teams
    platform: TeamsPlatform = None
    events: list = field(default_factory=list)

    async def receive(self, event):
        self.events.append(event)

    async def hear(self, user, text="Hello", chat=None, **fields):
        await self.teams.say(user, text, chat, **fields)
        return self.events[-1]


@pytest.fixture
async def door(teams, request):
    """Its parameter, if any, is more of `doors.teams`."""
    settings = teams.settings | getattr(request, "param", {})
    door = Door(teams)
    async with Hub({"doors": {"teams": settings}, "routing": {"embeddings": "none"}}) as hub:
        door.platform = TeamsPlatform(hub, door.receive)
        app = FastAPI(routes=door.platform.router.routes, exception_handlers=ERROR_HANDLERS)
        async with door.platform.running(), serve_asgi(app) as teams.hub_url:
            yield door
