"""An A2A agent on loopback whose card can be changed, and that remembers every request."""

from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.servers import serve_routes

ON_LOOPBACK = {"network": {"allow": ["127.0.0.1"]}}
QUESTION = "Where is my parcel?"


class Desk:
    def __init__(self, name="Parcel Desk", examples=(QUESTION,), **card):
        skill = {"id": "s", "name": "Tracking", "description": examples[0], "examples": list(examples)}
        self.card = {"name": name, "description": "A sample agent.", "version": "1", "skills": [skill]} | card
        self.endpoint = self.error = self.metadata = None
        self.requests, self.calls = [], []
        """Every request, and those that were messages."""

    @asynccontextmanager
    async def serving(self):
        async with serve_routes(web.route("*", "/{path:.*}", self.handle)) as self.url:
            yield self

    async def handle(self, request):
        self.requests.append(request)
        if request.path.endswith("/token"):
            return web.json_response({"access_token": "planted-access", "expires_in": 3600})
        if request.method == "GET":
            endpoint = self.endpoint or f"{self.url}/rpc"
            interface = {"url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            return web.json_response(self.card | {"supportedInterfaces": [interface]})
        self.calls.append(request)
        reply = {"jsonrpc": "2.0", "id": (await request.json())["id"]}
        if self.error:
            return web.json_response(reply | {"error": {"code": -32603, "message": self.error}})
        message = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "It is on its way."}]}
        return web.json_response(reply | {"result": {"message": message | {"metadata": self.metadata or {}}}})


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]


async def add(client, desk, **entry):
    return ok(await client.post("/api/agents", json={"url": desk.url, **entry}))


async def edit(client, agent="parcel-desk", **changes):
    return await client.patch(f"/api/agents/{agent}", json=changes)


async def ask(client, message=QUESTION):
    return ok(await client.post("/api/chat", json={"message": message}))


async def called(client, message=QUESTION):
    return [call["agent"] for call in (await ask(client, message))["calls"]]


async def names(client):
    return [agent["name"] for agent in ok(await client.get("/api/agents"))]


async def audited(client):
    """The changes and looks in the audit log that concern agents, the tenant and turns, oldest first."""
    entries = ok(await client.get("/api/audit", params={"kind": "changes"}))["entries"]
    return [e for e in reversed(entries) if e["action"].startswith(("agent.", "tenant.", "turn."))]
