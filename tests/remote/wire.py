"""Scripted agents on loopback, and the pieces of their replies."""

import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.servers import serve_routes
from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.fetch import fetch_card
from trunkline.net.http import Access, Http, origin_of

IDS = {"taskId": "t1", "contextId": "c1"}


def parts_of(*parts):
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def state(name, *parts, **more):
    said = {"message": {"role": "ROLE_AGENT", "parts": parts_of(*parts), **more}} if parts or more else {}
    return {"state": f"TASK_STATE_{name}", **said}


def status(name, *parts, **more):
    return {"statusUpdate": {**IDS, "status": state(name, *parts, **more)}}


def chunk(*parts, id="a", append=True, **more):
    artifact = {"artifactId": id, "parts": parts_of(*parts)}
    return {"artifactUpdate": {**IDS, "artifact": artifact, "append": append, **more}}


def task(name, *said, **artifacts):
    listed = [{"artifactId": id, "parts": parts_of(part)} for id, part in artifacts.items()]
    return {"task": {"id": "t1", "contextId": "c1", "status": state(name, *said), "artifacts": listed}}


DONE = status("COMPLETED")


def frames(*events):
    return "".join(f"data: {json.dumps({'result': event})}\n\n" for event in events).encode()


def stream(*events):
    return web.Response(body=frames(*events), content_type="text/event-stream")


def result(event):
    return web.json_response({"result": event})


def error(code, message="no"):
    return web.json_response({"error": {"code": code, "message": message}})


def broken(*events):
    """A stream whose connection is lost after these events."""

    async def reply(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(frames(*events))
        request.transport.close()
        return response

    return reply


@asynccontextmanager
async def connect(url, idle_timeout=30, **options):
    async with Http() as http:
        access = Access(origin_of(url), trusted=True, idle_timeout=idle_timeout)
        fetched = await fetch_card(http, url, access)
        yield RemoteAgent(read_card(fetched.raw, fetched.url), http, access, **options)


CARD = {
    "name": "scripted",
    "capabilities": {"streaming": True},
    "supportedInterfaces": [{"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
}


@asynccontextmanager
async def scripted(*replies, card=CARD, **options):
    """An agent that gives these replies in turn. What it was sent is in its `calls`."""
    waiting, calls = list(replies), []

    async def serve_card(request):
        return web.json_response(card)

    async def reply(request):
        body = await request.json() if request.can_read_body else {}
        calls.append({"method": request.path, "headers": request.headers} | body)
        response = waiting.pop(0) if waiting else error(-32601)
        return response if isinstance(response, web.Response) else await response(request)

    routes = web.get("/.well-known/agent-card.json", serve_card), web.route("*", "/{path:.*}", reply)
    async with serve_routes(*routes) as url, connect(url, **options) as agent:
        agent.calls, agent.url = calls, url
        yield agent


def methods(agent):
    return [call["method"] for call in agent.calls]
