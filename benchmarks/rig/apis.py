"""Serve any of the rig's agents as a REST API too, with one operation and the same answers and faults."""

import json
from functools import partial
from uuid import uuid4

from aiohttp import web

from rig.agents import Agent, Task
from rig.faults import RpcError
from rig.wire import Call


def mount(agent: Agent, app: web.Application) -> None:
    app.router.add_get(f"/{agent.keyword}/openapi.json", partial(_document, agent))
    app.router.add_get(f"/{agent.keyword}/records", partial(_records, agent))


async def _document(agent: Agent, _: web.Request) -> web.Response:
    info = {"title": agent.name, "description": agent.description, "version": "1"}
    paths = {f"/{agent.keyword}/records": {"get": {"operationId": agent.keyword}}}
    return web.json_response({"openapi": "3.1.0", "info": info, "paths": paths})


async def _records(agent: Agent, request: web.Request) -> web.StreamResponse:
    call = Call({"method": "message/stream"}, {})
    agent.received.append(call)
    if isinstance(agent, RpcError):
        raise web.HTTPInternalServerError
    if (refusal := agent.intercept(call)) is not None:
        return refusal
    task = agent.start(Task(str(uuid4())))
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    async for batch in task.follow(0, agent.idle_limit):
        if task.status["state"] == "TASK_STATE_FAILED":
            raise web.HTTPInternalServerError
        await response.prepare(request)
        if any(isinstance(event, str) for event in batch) and request.transport:
            request.transport.close()
            return response
    parts = (part.get("text") or json.dumps(part["data"]) for part in task.parts)
    await response.write_eof("".join(parts).encode())
    return response
