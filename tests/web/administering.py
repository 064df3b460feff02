"""An agent to add in the console, and short ways to work its pages."""

from contextlib import asynccontextmanager

from aiohttp import web
from playwright.async_api import expect

from tests.support.servers import serve_routes

LOOPBACK = {"network": {"allow": ["127.0.0.1/32"]}}
TOKEN = "planted-token"


@asynccontextmanager
async def parcels(text="Tracks parcels"):
    """Yields the URL of an agent that wants a token, its card, and the paths that it was called at."""
    called = []

    async def answer(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401)
        called.append(request.path)
        message = {
            "messageId": "m",
            "role": "ROLE_AGENT",
            "parts": [{"text": f"{text}: it comes on Friday."}],
        }
        reply = {"jsonrpc": "2.0", "id": (await request.json())["id"], "result": {"message": message}}
        return web.json_response(reply)

    async def read_card(_):
        return web.json_response(card)

    routes = web.get("/.well-known/agent-card.json", read_card), web.post("/{path}", answer)
    async with serve_routes(*routes) as url:
        skill = {
            "id": "s",
            "name": text,
            "description": text,
            "tags": [text],
            "examples": ["Where is my parcel?"],
        }
        card = {
            "name": text,
            "description": text,
            "version": "1",
            "skills": [skill],
            "capabilities": {},
            "supportedInterfaces": [
                {"url": f"{url}/old", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            ],
            "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
            "securityRequirements": [{"schemes": {"token": {}}}],
        }
        yield url, card, called


async def add(admin, url, **more):
    entry = {"url": url, "name": "parcels", "auth": {"type": "bearer", "token": TOKEN}, **more}
    (await admin.post("/api/agents", json=entry)).raise_for_status()


def press(place, name, role="button"):
    return place.get_by_role(role, name=name, exact=True).click()


def confirm(page, label):
    return press(page.get_by_role("dialog"), label)


def shows(page, text):
    return expect(page.locator("#content")).to_contain_text(text)
