from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI

from tests.support.hubs import NO_ACCOUNTS
from tests.support.servers import serve_asgi
from tests.support.slack import point_at, slack_door
from trunkline import Hub
from trunkline.core.errors import Unavailable
from trunkline.doors.common.errors import ERROR_HANDLERS
from trunkline.doors.slack.platform import SlackPlatform


@pytest.fixture
def open_platform(slack):
    """Slack's side of the door alone. It keeps its events in `heard`, but first fails `failures` times."""

    @asynccontextmanager
    async def opened(socket_mode=False, **settings):
        async def receive(event):
            if platform.failures:
                platform.failures -= 1
                raise Unavailable("The database is down.")
            platform.heard.append(event)

        hub = Hub(NO_ACCOUNTS | slack_door(slack, socket_mode, **settings))
        platform = SlackPlatform(hub, receive)
        platform.heard, platform.failures = [], 0
        app = FastAPI(exception_handlers=ERROR_HANDLERS)
        app.include_router(platform.router)
        async with hub, platform.running(), serve_asgi(app) as platform.url:
            if not socket_mode:
                point_at(slack, platform.url)
            yield platform

    return opened


@pytest.fixture
async def platform(open_platform):
    async with open_platform() as opened:
        yield opened


@pytest.fixture
def ann(slack):
    return slack.add_user("ann", "ann@a.example")
