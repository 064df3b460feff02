"""Hubs to test, and agents to put behind them."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

import httpx
import yaml
from aiohttp import web

from tests.support.servers import free_port, serve_asgi, serve_routes, until
from trunkline import Agent, Card, Hub, Skill, Text, create_app

NO_ACCOUNTS = {"auth": {"mode": "none"}}


class FakeAgent(Agent):
    """Gives one scripted reply per request, and repeats the last.

    A reply is a step or a list of them: text, an event, an exception, or an `asyncio.Event` to wait for.
    """

    def __init__(self, name, *replies, description=None, examples=()):
        description = description or f"Answers questions about {name}."
        self.card = Card(name, description, (Skill(name, description, tuple(examples)),))
        self._replies = replies or [f"All is well at {name}."]
        self.requests, self.canceled = [], []

    async def ask(self, request):
        self.requests.append(request)
        reply = self._replies[min(len(self.requests), len(self._replies)) - 1]
        for step in reply if isinstance(reply, list) else [reply]:
            if isinstance(step, asyncio.Event):
                await step.wait()
            elif isinstance(step, Exception):
                raise step
            else:
                yield Text(step) if isinstance(step, str) else step

    async def cancel(self, request):
        self.canceled.append(request.task_id)


class TaskAgent:
    """An A2A 1.0 agent whose tasks outlive their connections. Each ends when `release` is set."""

    def __init__(self, name="worker", seconds=0):
        self.name, self._seconds = name, seconds
        self.release, self.names_tasks = asyncio.Event(), asyncio.Event()
        self.release.set()
        self.names_tasks.set()
        self.waiting_state = "WORKING"
        self.received, self.headers, self.canceled = [], [], []
        self._tasks = {}

    @asynccontextmanager
    async def serving(self, port=0):
        card = web.get("/.well-known/agent-card.json", self._card)
        async with serve_routes(card, web.post("/", self._call), port=port) as self.url:
            yield self

    async def _card(self, request):
        interface = {"url": f"http://{request.host}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        card = {"name": self.name, "description": f"Does {self.name}'s work.", "version": "1", "skills": []}
        return web.json_response(
            card | {"supportedInterfaces": [interface], "capabilities": {"streaming": True}}
        )

    async def _call(self, request):
        body = await request.json()
        method, params = body["method"], body["params"]

        def reply(result):
            return {"jsonrpc": "2.0", "id": body["id"], "result": result}

        if method == "SendStreamingMessage":
            task_id = self._start(params["message"], request.headers)
            await self.names_tasks.wait()
        else:
            task_id = params["id"]
        if method == "CancelTask":
            self.canceled.append(task_id)
        if method in ("GetTask", "CancelTask"):
            return web.json_response(reply(self._task(task_id)))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            await response.write(f"data: {json.dumps(reply({'task': self._task(task_id)}))}\n\n".encode())
            if self.waiting_state == "WORKING" or self.release.is_set():
                await asyncio.shield(self._tasks[task_id][2])
                await response.write(f"data: {json.dumps(reply({'task': self._task(task_id)}))}\n\n".encode())
        return response

    def _start(self, message, headers):
        text, task_id = message["parts"][-1]["text"], message.get("taskId") or uuid4().hex
        self.received.append(text)
        self.headers.append(headers)

        async def work():
            await asyncio.sleep(self._seconds)
            await self.release.wait()

        self._tasks[task_id] = message.get("contextId") or uuid4().hex, text, asyncio.create_task(work())
        return task_id

    def _task(self, task_id):
        context_id, text, work = self._tasks[task_id]
        state = "COMPLETED" if work.done() else self.waiting_state
        artifacts = [{"artifactId": "a", "parts": [{"text": f"Done: {text}"}]}] if work.done() else []
        status = {"state": f"TASK_STATE_{state}"}
        return {"id": task_id, "contextId": context_id, "status": status, "artifacts": artifacts}


def http_client(url, **options):
    return httpx.AsyncClient(base_url=url, timeout=60, trust_env=False, verify=False, **options)


@asynccontextmanager
async def served_hub(config=NO_ACCOUNTS, **options):
    """A client of a hub that is served from this process. The hub itself is its `hub`."""
    port, hub = free_port(), Hub(config, **options)
    hub.public_url = f"http://127.0.0.1:{port}"
    async with serve_asgi(create_app(hub), port) as url, http_client(url) as client:
        client.hub = hub
        yield client


@dataclass
class HubProcess:
    process: subprocess.Popen
    url: str
    client: httpx.AsyncClient


@asynccontextmanager
async def hub_process(folder, config, port=None, env=None):
    """`trunkline serve` on the config, which is written into the folder. Its output goes to hub.log there."""
    port = port or free_port()
    (folder / "trunkline.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "trunkline", "serve", "--port", str(port)]
    with (folder / "hub.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=env)
    try:
        async with http_client(url := f"http://127.0.0.1:{port}") as client:

            async def healthy():
                assert process.poll() is None, (folder / "hub.log").read_text()
                with suppress(httpx.TransportError):
                    return (await client.get("/health")).is_success

            await until(healthy, 90)
            yield HubProcess(process, url, client)
    finally:
        process.kill()
        process.wait()


async def read_events(response):
    """The names and data of a streamed response's events."""
    name = None
    async for line in response.aiter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


@asynccontextmanager
async def streamed_chat(client, message, **fields):
    body, headers = {"message": message, **fields}, {"Accept": "text/event-stream"}
    async with client.stream("POST", "/api/chat", json=body, headers=headers) as response:
        response.raise_for_status()
        yield read_events(response)
