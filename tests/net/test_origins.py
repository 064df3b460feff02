"""A hub with no sign-in and an open agent admit the same requests."""

from contextlib import asynccontextmanager

import httpx
import pytest

from tests.support.hubs import NO_ACCOUNTS
from trunkline import Hub, ScriptedModel, Specialist, create_app

HERE = ("127.0.0.1", 50000)
LIST_TASKS = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}
REQUESTS = [
    (HERE, {}, 200),
    (("::1", 50000), {"Host": "[::1]:8000"}, 200),
    (HERE, {"Host": "LOCALHOST"}, 200),
    (HERE, {"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}, 200),
    (("192.0.2.7", 50000), {}, 403),
    (None, {}, 403),  # On a Unix socket, the peer is a proxy that could be passing on anyone.
    (HERE, {"Host": "rebound.example"}, 403),
    (HERE, {"Host": "localhost:80@rebound.example"}, 403),
    (HERE, {"Host": "rebound.example@localhost"}, 403),
    (HERE, {"Origin": "https://other.example"}, 403),
    (HERE, {"Origin": "http://localhost:3000"}, 403),
    (HERE, {"Origin": "null"}, 403),
    (HERE, {"Sec-Fetch-Site": "cross-site"}, 403),
]


@asynccontextmanager
async def open_hub():
    async with Hub(NO_ACCOUNTS, model=ScriptedModel(lambda _: "Hello.")) as hub:
        yield create_app(hub), "/api/chat", {"message": "Hello?"}


@asynccontextmanager
async def open_agent():
    app = Specialist("desk", "Answers.", model=ScriptedModel([])).app(trust={"open": True})
    async with app.router.lifespan_context(app):
        yield app, "/", LIST_TASKS


@pytest.mark.parametrize("server", [open_hub, open_agent])
async def test_without_credentials_only_this_machine_and_no_other_site_is_answered(server):
    async with server() as (app, path, body):
        for peer, headers, status in REQUESTS:
            transport = httpx.ASGITransport(app, client=peer)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost:8000") as client:
                reply = await client.post(path, json=body, headers=headers)
            assert reply.status_code == status, (peer, headers, reply.text)
