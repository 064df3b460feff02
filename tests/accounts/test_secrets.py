"""Secrets are planted everywhere that one can enter, and looked for everywhere that one could leave."""

import json
import logging
from base64 import b64encode
from pathlib import Path

import pytest
from aiohttp import web
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import TaskAgent
from tests.support.model_server import model_server
from tests.support.servers import serve_routes
from trunkline.core.tracing import use_tracer

# Each holds the word "planted", as PASSWORD does.
OPERATORS = {"type": "bearer", "token": "planted-by-the-operator"}
TENANTS = {
    "keyed": {"type": "api_key", "key": "planted-key", "name": "key", "location": "query"},
    "basic": {"type": "basic", "username": "hub", "password": "planted-password"},
    "headed": {"type": "headers", "headers": {"X-Secret": "planted-header"}},
}


@pytest.fixture
def spans():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    use_tracer(provider.get_tracer("test"))
    yield exporter
    use_tracer(None)


def ask_everyone(body):
    if body["messages"][-1]["role"] == "tool":
        return "That is what they said."
    names = [tool["function"]["name"] for tool in body["tools"]]
    return [(name, {"request": "Hello"}) for name in names if name.startswith("ask_")]


async def test_no_secret_reaches_a_log_a_trace_a_model_a_reply_or_the_database(
    tmp_path, caplog, spans, monkeypatch
):
    caplog.set_level(logging.WARNING, "uvicorn.access")  # the hub's own server keeps no access log
    caplog.set_level(logging.INFO, "httpcore")  # the test's own client, which logs its cookies
    caplog.set_level(logging.DEBUG)  # The last call decides what is captured.
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "planted as the key to all the others")
    replies = []

    async def keep(reply):
        replies.append(f"{reply.request.url.path} {(await reply.aread()).decode()}")

    async def hang_up(request):
        request.transport.close()
        return web.Response()

    with model_server(ask_everyone) as model:
        async with (
            TaskAgent().serving() as agent,
            serve_routes(
                web.get("/.well-known/agent-card.json", agent._card), web.post("/", hang_up)
            ) as broken,
        ):
            config = {
                "database": f"sqlite:///{tmp_path}/hub.db",
                "model": model.settings | {"api_key": "planted-model-key"},
                "network": {"allow": [url.removeprefix("http://") for url in (agent.url, broken)]},
                "agents": [{"url": agent.url, "auth": OPERATORS}],
            }
            async with served(config) as site:
                boss = await site.user("boss@example.com", role="admin")
                browser = await site.browser(boss)
                made = (await boss.post("/api/keys", json={})).json()["key"]
                link = (await boss.post("/api/users", json={"email": "ann@example.com"})).json()["link"]
                for client in (boss, browser):
                    client.event_hooks["response"] = [keep]
                await plant_and_use(boss, browser, agent.url, broken)
                await read_everything(boss)
                stored = b"".join(file.read_bytes() for file in Path(tmp_path).iterdir())

    sent = str([dict(headers) for headers in agent.headers])
    basic = b64encode(b"hub:planted-password").decode()
    assert all(secret in sent for secret in ("planted-by-the-operator", "planted-header", basic))
    assert model.headers[0]["authorization"] == "Bearer planted-model-key"
    places = {
        "logs": caplog.text,
        "traces": "".join(span.to_json() for span in spans.get_finished_spans()),
        "model requests": json.dumps(model.requests),
        "replies": "\n".join(replies),
        "database": stored.decode("latin-1"),
    }
    secrets = "planted", basic, boss.key, made, link.partition("#")[2], browser.cookies["trunkline_session"]
    assert all(places.values())
    assert [(place, secret) for place, text in places.items() for secret in secrets if secret in text] == []


async def plant_and_use(boss, browser, working, broken):
    for name, auth in TENANTS.items():
        for suffix, url in (("", working), ("_broken", broken)):
            entry = {"url": url, "name": name + suffix, "auth": auth}
            await boss.post("/api/agents/preview", json=entry)
            await boss.post("/api/agents/test", json={"entry": entry})
            await boss.post("/api/agents", json=entry | {"auth": auth | {"type": "misspelt"}})
            (await boss.post("/api/agents", json=entry)).raise_for_status()
    await boss.patch("/api/tenant", json={"inspect_content": True})
    for body in ({"email": PASSWORD, "password": PASSWORD}, {"password": [PASSWORD]}):
        await browser.post("/api/session", json=body)
    await browser.post("/api/session", json={"email": "boss@example.com", "password": PASSWORD})
    turn = (await browser.post("/api/chat", json={"message": "Ask everyone"})).json()
    assert [call["outcome"] for call in turn["calls"]].count("completed") == 4
    assert len(turn["calls"]) == 7
    await boss.get(f"/api/inspect/turns/{turn['turn_id']}")


async def read_everything(boss):
    for path, operations in (await boss.get("/openapi.json")).json()["paths"].items():
        if "get" in operations and "{" not in path:
            await boss.get(path)
    for agent in (await boss.get("/api/agents")).json():
        (await boss.get(f"/api/agents/{agent['id']}")).raise_for_status()
