import time
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.support.servers import serve_routes
from trunkline.identity.keyring import Keyring
from trunkline.net.http import Http
from trunkline.store.database import Database


@pytest.fixture
async def http():
    async with Http() as client:
        yield client


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some seconds."""

    def move(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return move


@pytest.fixture
async def hub():
    """A keyring, with its JWKS served."""
    async with Database() as database:
        hub = SimpleNamespace(keyring=await Keyring.open(database, None), fetches=0, down=False)

    async def jwks(_):
        hub.fetches += 1
        return web.json_response(hub.keyring.jwks(), status=503 if hub.down else 200)

    async with serve_routes(web.get("/.well-known/jwks.json", jwks)) as hub.url:
        yield hub
