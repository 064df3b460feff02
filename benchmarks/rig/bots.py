"""Serve any of the rig's agents as an OpenAI-compatible bot too, with the same answers and faults."""

import json
from functools import partial
from uuid import uuid4

from aiohttp import web

from rig.agents import Agent, Task
from rig.faults import Overflows
from rig.wire import Call, Json

WINDOW_MESSAGES = 5


def mount(agent: Agent, app: web.Application) -> None:
    app.router.add_get(f"/{agent.keyword}/v1/models", partial(_models, agent))
    app.router.add_post(f"/{agent.keyword}/v1/chat/completions", partial(_complete, agent))


async def _models(agent: Agent, _: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [{"id": agent.name, "object": "model"}]})


async def _complete(agent: Agent, request: web.Request) -> web.StreamResponse:
    body = await request.json()
    call = Call(body | {"method": "message/stream"}, {})
    agent.received.append(call)
    if isinstance(agent, Overflows) and len(body["messages"]) > WINDOW_MESSAGES:
        return web.json_response({"error": {"code": "context_length_exceeded"}}, status=400)
    if (refusal := agent.intercept(call)) is not None:
        return refusal
    task = agent.start(Task(str(uuid4())))
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    head = {"id": task.id, "object": "chat.completion.chunk", "created": 0, "model": agent.name}
    async for batch in task.follow(0, agent.idle_limit):
        stop = next((at for at, event in enumerate(batch) if isinstance(event, str)), None)
        await response.write("".join(_frame(event, head) for event in batch[:stop]).encode())
        if "drop" in batch and request.transport:
            request.transport.close()
        if stop is not None:
            break
    return response


def _frame(event: Json, head: Json) -> str:
    match event:
        case {"artifactUpdate": {"artifact": {"parts": [{"text": text}]}}}:
            choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
            return f"data: {json.dumps(head | {'choices': [choice]})}\n\n"
        case {"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}}}:
            choice = {"index": 0, "delta": {}, "finish_reason": "stop"}
            return f"data: {json.dumps(head | {'choices': [choice]})}\n\ndata: [DONE]\n\n"
        case {"statusUpdate": {"status": {"state": "TASK_STATE_FAILED"}}}:
            return 'data: {"error": {"type": "server_error"}}\n\n'
    return ": working\n\n"
