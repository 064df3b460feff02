"""Whatever goes wrong behind the hub, every door says what /api/chat says."""

import asyncio
import json
from contextlib import suppress

import pytest
from aiohttp import web

from tests.doors.clients import A2aChat, McpChat, OpenAiChat, agui_runs, relaying
from tests.support.accounts import served
from tests.support.servers import serve_routes


def update(kind, **fields):
    return {"result": {kind: {"taskId": "t", "contextId": "c", **fields}}}


def status(state, *texts):
    said = {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": t} for t in texts]}}
    return update("statusUpdate", status={"state": f"TASK_STATE_{state}", **(said if texts else {})})


def chunk(text, append=False):
    return update("artifactUpdate", artifact={"artifactId": "a", "parts": [{"text": text}]}, append=append)


HANG = None
FAULTS = {
    # What the agent sends, and whether the turn fails.
    "silent failure": ([status("FAILED")], True),
    "error reply": ([{"error": {"code": -32603, "message": "Broken"}}], True),
    "bad gateway": (502, True),
    "refused credentials": (401, True),
    "cut stream": ([status("WORKING"), chunk("There are 1")], True),
    "hang": ([status("WORKING"), HANG], True),
    "nonsense": (["not a reply"], True),
    "empty answer": ([status("COMPLETED")], False),
    "question": ([status("INPUT_REQUIRED", "Which one?")], False),
    "split words": ([chunk("Lis"), chunk("bon.\n\nYes.", True), status("COMPLETED")], False),
}


async def card(request):
    interface = {"url": f"http://{request.host}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    about = {"name": "orders", "description": "Misbehaves.", "version": "1", "skills": []}
    return web.json_response(
        about | {"supportedInterfaces": [interface], "capabilities": {"streaming": True}}
    )


def misbehaving(replies):
    async def respond(request):
        body = await request.json()
        envelope = {"jsonrpc": "2.0", "id": body["id"]}
        if isinstance(replies, int):
            return web.Response(status=replies)
        if body["method"] != "SendStreamingMessage":
            return web.json_response(envelope | {"error": {"code": -32001, "message": "No such task"}})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for reply in replies:
            if reply is HANG:
                await asyncio.Event().wait()
            data = reply if isinstance(reply, str) else json.dumps(envelope | reply)
            with suppress(ConnectionError):
                await response.write(f"data: {data}\n\n".encode())
        return response

    return serve_routes(web.get("/.well-known/agent-card.json", card), web.post("/", respond))


@pytest.mark.parametrize(("replies", "fails"), FAULTS.values(), ids=FAULTS)
async def test_a_fault_has_the_same_outcome_through_every_door(node, replies, fails, monkeypatch):
    # A breaker that opened would give the later doors another fault than the first.
    monkeypatch.setattr("trunkline.hub.fleet.health.Health.refusal", lambda _: None)
    config = {"delegation": {"timeout": 1 if replies == FAULTS["hang"][0] else 60, "retries": 0}}
    async with misbehaving(replies) as url, served(config, model=relaying(), agents=[url]) as site:
        ann = await site.user("ann@a.example")
        own = (await ann.post("/api/chat", json={"message": "Hi"})).json()

        chats = {
            "a2a": A2aChat(site, ann.key),
            "mcp": McpChat(site, ann.key),
            "openai": OpenAiChat(site, ann.key),
        }
        (run,), *said = await asyncio.gather(
            agui_runs(node, site, ann.key, "Hi"), *(chat.say("Hi") for chat in chats.values())
        )

    assert (own["outcome"] == "failed") == fails
    seen = {door: (reply.text, reply.failed) for door, reply in zip(chats, said, strict=True)}
    seen["agui"] = run["reply"], run["events"][-1]["type"] == "RUN_ERROR"
    assert seen == dict.fromkeys(seen, (own["reply"], fails)) | {"openai": (own["reply"], None)}
