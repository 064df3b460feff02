"""Serve any of the rig's agents as an MCP server too, with one tool and the same answers and faults.

It speaks 2025-11-25, whose sessions stand for contexts.
"""

import asyncio
import json
from functools import partial
from itertools import count
from uuid import uuid4

from aiohttp import web

from rig.agents import Agent, Task
from rig.wire import Call, Json

Replies = dict[str, asyncio.Event]
FORM = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def mount(agent: Agent, app: web.Application) -> None:
    app.router.add_post(f"/{agent.keyword}/mcp", partial(_rpc, agent, {}))


async def _rpc(agent: Agent, replies: Replies, request: web.Request) -> web.StreamResponse:
    body = await request.json()
    head = {"jsonrpc": "2.0", "id": body.get("id")}
    match body.get("method"):
        case "initialize":
            server = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            server["serverInfo"] = {"name": agent.name, "version": "1"}
            return web.json_response(head | {"result": server}, headers={"Mcp-Session-Id": str(uuid4())})
        case "tools/list":
            tool = {
                "name": agent.keyword,
                "description": agent.description,
                "inputSchema": {"type": "object"},
            }
            tool["annotations"] = {"readOnlyHint": True}
            return web.json_response(head | {"result": {"tools": [tool]}})
        case "tools/call":
            return await _call(agent, replies, request, body)
        case None:
            replies.pop(body["id"]).set()
        case _ if "id" in body:
            return web.json_response(head | {"error": {"code": -32601, "message": "Method not found"}})
    return web.Response(status=202)


async def _call(agent: Agent, replies: Replies, request: web.Request, body: Json) -> web.StreamResponse:
    call = Call(body | {"method": "message/stream"}, {})
    agent.received.append(call)
    if (refusal := agent.intercept(call)) is not None:
        return refusal
    task = agent.start(Task(request.headers["Mcp-Session-Id"]))
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    token = body["params"]["_meta"]["progressToken"]
    steps = count(1)

    async def send(**message: object) -> None:
        await response.write(f"data: {json.dumps({'jsonrpc': '2.0'} | message)}\n\n".encode())

    while True:
        async for batch in task.follow(len(task.events), agent.idle_limit):
            if "drop" in batch and request.transport:
                request.transport.close()
            if any(isinstance(event, str) for event in batch):
                return response
            await send(
                method="notifications/progress", params={"progressToken": token, "progress": next(steps)}
            )
        if task.status["state"] != "TASK_STATE_INPUT_REQUIRED":
            await send(id=body["id"], result=_result(task))
            return response
        replied = replies[task.id] = asyncio.Event()
        question = {"message": task.status["message"]["parts"][0]["text"], "requestedSchema": FORM}
        await send(id=task.id, method="elicitation/create", params=question)
        await replied.wait()
        agent.start(task)


def _result(task: Task) -> Json:
    text = "".join(part.get("text", "") for part in task.parts)
    result: Json = {"content": [{"type": "text", "text": text}] if text else []}
    if data := next((part["data"] for part in task.parts if "data" in part), None):
        result["structuredContent"] = data
    return result | {"isError": task.status["state"] == "TASK_STATE_FAILED"}
