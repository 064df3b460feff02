"""Served agents, and ways to call them."""

import asyncio
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
import orjson
from starlette.applications import Starlette

from tests.support.servers import serve_asgi
from trunkline import Agent, Asker, Card, Skill
from trunkline.a2a.server.cards import Listing, bearer
from trunkline.a2a.server.server import A2aServer
from trunkline.core.errors import NotFound, Unauthenticated
from trunkline.identity.gate import ANONYMOUS, Caller
from trunkline.store.database import Database


class Playing(Agent):
    """Yields the steps given, or those that a function gives. It waits at an asyncio.Event."""

    card = Card("Player", "Plays its part.")

    def __init__(self, *steps):
        self._steps = steps[0] if steps and callable(steps[0]) else lambda _: steps
        self.requests, self.canceled, self.closed = [], [], 0

    async def ask(self, request):
        self.requests.append(request)
        try:
            for step in self._steps(request):
                if isinstance(step, BaseException):
                    raise step
                if isinstance(step, asyncio.Event):
                    await step.wait()
                else:
                    yield step
        finally:
            self.closed += 1

    async def cancel(self, request):
        self.canceled.append(request)


def message(*parts, id=None, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"message": {"messageId": id or uuid4().hex, "role": "ROLE_USER", "parts": parts, **fields}}


def text_of(task):
    return "".join(part.get("text", "") for each in task.get("artifacts", []) for part in each["parts"])


def state_of(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower()


class Client:
    """A2A 1.0 over JSON-RPC, with nothing hidden."""

    def __init__(self, http, url, user="ann", server=None):
        self.http, self.url, self.server = http, url, server
        self.headers = {
            "A2A-Version": "1.0",
            "Authorization": f"Bearer {user}",
            "Content-Type": "application/json",
        }

    def acting_as(self, user):
        return Client(self.http, self.url, user)

    async def post(self, method, params):
        return await self.http.post(self.url, json=_rpc(method, params), headers=self.headers)

    async def result(self, method, params):
        reply = (await self.post(method, params)).json()
        assert "result" in reply, reply
        return reply["result"]

    async def error_code(self, method, params):
        return (await self.post(method, params)).json()["error"]["code"]

    async def send(self, *parts, wait=True, **fields):
        params = message(*parts, **fields) | {"configuration": {"returnImmediately": not wait}}
        return (await self.result("SendMessage", params))["task"]

    async def get(self, task):
        return await self.result("GetTask", {"id": task["id"]})

    async def stream(self, method, params):
        """Each update, and None for a keep-alive."""
        async with self.http.stream(
            "POST", self.url, json=_rpc(method, params), headers=self.headers
        ) as reply:
            async for line in reply.aiter_lines():
                if line:
                    yield orjson.loads(line[5:])["result"] if line.startswith("data:") else None


def _rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@asynccontextmanager
async def serving(agent, database_url="sqlite://", **named):
    """Under /a2a, as a hub would. A bearer token is taken for the user's name."""
    agents = {"": agent, **named}

    async def authenticate(request):
        if not (user := request.headers.get("authorization", "").removeprefix("Bearer ")):
            raise Unauthenticated("Say who you are.")
        return Caller(ANONYMOUS if user == "nobody" else Asker(user))

    async def agent_for(_, name):
        if name not in agents:
            raise NotFound("No such agent.")
        return agents[name]

    async def listing(request, name):
        url = f"{request.base_url}a2a/{name}".rstrip("/")
        return Listing((await agent_for(None, name)).card, url, {"key": bearer("A name.")})

    async def extended_card(caller, _):
        return Card("Player", "In full.", (Skill(f"For {caller.asker.id}"),))

    async with Database(database_url) as database, httpx.AsyncClient(verify=False, timeout=30) as http:
        server = A2aServer(
            database,
            authenticate=authenticate,
            agent_for=agent_for,
            listing=listing,
            extended_card=extended_card,
        )
        async with serve_asgi(Starlette(routes=server.routes("/a2a"))) as url:
            try:
                yield Client(http, f"{url}/a2a", server=server)
            finally:
                await server.drain(0)
