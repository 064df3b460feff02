"""Well-behaved wire-level A2A agents: JSON-RPC, versions 1.0 and 0.3, streaming and blocking."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Literal
from uuid import uuid4

from aiohttp import web

from rig.wire import SETTLED, TERMINAL, Call, Json

# Put among a task's events, these act on the caller's connection while the task carries on.
Signal = Literal["close-stream", "return-early", "drop"]
KEPT = 2000


class Task:
    def __init__(self, context_id: str) -> None:
        self.id = str(uuid4())
        self.context_id = context_id
        self.status: Json = {"state": "TASK_STATE_SUBMITTED"}
        self.parts: list[Json] = []
        self.events: list[Json | Signal] = []
        self.worker: asyncio.Task[None] | None = None
        self._ids = {"taskId": self.id, "contextId": context_id}
        self._changed = asyncio.Event()

    def emit(self, event: Json | Signal) -> None:
        self.events.append(event)
        self._changed.set()

    def update(self, state: str, text: str = "") -> None:
        self.status = {"state": f"TASK_STATE_{state}"}
        if text:
            message = {"messageId": str(uuid4()), "role": "ROLE_AGENT", "parts": [{"text": text}]}
            self.status["message"] = self._ids | message
        self.emit({"statusUpdate": {**self._ids, "status": self.status}})

    def append(self, part: Json, last: bool) -> None:
        chunk = {"artifact": self._artifact([part]), "append": bool(self.parts), "lastChunk": last}
        self.parts.append(part)
        self.emit({"artifactUpdate": self._ids | chunk})

    def snapshot(self) -> Json:
        artifacts = [self._artifact(list(self.parts))] if self.parts else []
        task = {"id": self.id, "contextId": self.context_id, "status": self.status, "artifacts": artifacts}
        return {"task": task}

    async def follow(self, cursor: int, idle_limit: float | None) -> AsyncIterator[list[Json | Signal]]:
        """Yield batches of events from `cursor` on, until the task settles."""
        while True:
            if batch := self.events[cursor:]:
                cursor += len(batch)
                yield batch
            elif self.status["state"] in SETTLED:
                return
            else:
                self._changed.clear()
                await asyncio.wait_for(self._changed.wait(), idle_limit)

    def _artifact(self, parts: list[Json]) -> Json:
        return {"artifactId": f"answer-{self.id}", "name": "answer", "parts": parts}


class Agent:
    """Answers at /<keyword>. Subclasses misbehave by overriding `intercept` or `work`."""

    versions: tuple[str, ...] = ("1.0", "0.3")
    streaming = True
    idle_limit: float | None = None  # a gateway in front cuts connections silent for this long

    def __init__(
        self,
        keyword: str,
        name: str = "",
        description: str = "",
        skills: list[Json] | None = None,
        chunks: list[str] | None = None,
    ) -> None:
        self.keyword = keyword
        self.name = name or keyword
        self.description = description or f"Answers questions about {keyword} from the company's records."
        self.skills = skills or [skill(keyword, f"Look up {keyword} records", self.question)]
        self.chunks = chunks or [f"The {keyword} desk found record {uuid4().hex[:8]} in good order."]
        self.answer = "".join(self.chunks)
        self.think = 0.0
        self.per_chunk = 0.0
        self.received: deque[Call] = deque(maxlen=KEPT)
        self.contexts: deque[str] = deque(maxlen=KEPT)  # the context each accepted message ran in
        self.tasks: dict[str, Task] = {}

    @property
    def question(self) -> str:
        return f"What does {self.keyword} say about the blue kettle?"

    @property
    def sends(self) -> list[Call]:
        return [call for call in self.received if call.verb in ("send", "stream")]

    def mount(self, app: web.Application) -> None:
        app.router.add_get(f"/{self.keyword}/.well-known/agent-card.json", self._card)
        app.router.add_post(f"/{self.keyword}", self._rpc)
        app.router.add_post(f"/{self.keyword}/", self._rpc)

    def intercept(self, call: Call) -> web.Response | None:
        """Return a response to refuse a message before any task exists."""
        return None

    async def work(self, task: Task) -> None:
        task.update("WORKING")
        start = time.monotonic() + self.think
        for index, chunk in enumerate(self.chunks):
            if (wait := start + index * self.per_chunk - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            task.append({"text": chunk}, last=index == len(self.chunks) - 1)
        task.update("COMPLETED")

    async def _card(self, request: web.Request) -> web.Response:
        url = f"http://{request.host}/{self.keyword}"
        card: Json = {
            "name": self.name,
            "description": self.description,
            "version": "1.0.0",
            "capabilities": {"streaming": self.streaming},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain", "application/json"],
            "skills": self.skills,
        }
        if "1.0" in self.versions:
            card["supportedInterfaces"] = [
                {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
                for version in self.versions
            ]
        if "0.3" in self.versions:
            card |= {"url": url, "preferredTransport": "JSONRPC", "protocolVersion": "0.3.0"}
        return web.json_response(card)

    async def _rpc(self, request: web.Request) -> web.StreamResponse:
        call = Call(await request.json(), {name.lower(): value for name, value in request.headers.items()})
        self.received.append(call)
        task = self.tasks.get(call.task_id or "")
        if problem := self._problem(call, task):
            return web.json_response(call.error(*problem))
        if task is None or call.message:
            if (refusal := self.intercept(call)) is not None:
                return refusal
            task = self.start(task or Task(call.context_id or str(uuid4())))
        elif call.verb == "cancel" and task.worker:
            task.worker.cancel()
            task.update("CANCELED")
        try:
            if call.verb in ("stream", "subscribe"):
                return await self._stream(request, call, task)
            if call.verb == "send" and call.waits:
                await asyncio.wait_for(self._wait(task, len(task.events)), self.idle_limit)
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.close()
        return web.json_response(call.result(task.snapshot()))

    def _problem(self, call: Call, task: Task | None) -> tuple[int, str] | None:
        if call.version not in self.versions:
            return -32009, f"Version {call.version} is not supported"
        if call.verb is None:
            return -32601, "Method not found"
        if call.verb in ("stream", "subscribe") and not self.streaming:
            return -32004, "Streaming is not supported"
        if call.verb in ("send", "stream") and not (
            call.message.get("parts") and "messageId" in call.message
        ):
            return -32602, "A message needs a messageId and parts"
        if task is None:
            return (-32001, "Task not found") if call.task_id or not call.message else None
        if call.context_id and call.context_id != task.context_id:
            return -32602, "The task belongs to another context"
        if call.verb != "get" and task.status["state"] in TERMINAL:
            return -32002 if call.verb == "cancel" else -32004, "The task is in a terminal state"
        return None

    def start(self, task: Task) -> Task:
        self.tasks[task.id] = task
        if len(self.tasks) > KEPT:
            del self.tasks[next(iter(self.tasks))]
        self.contexts.append(task.context_id)
        task.status = {"state": "TASK_STATE_SUBMITTED"}
        task.worker = asyncio.create_task(self.work(task))
        return task

    async def _wait(self, task: Task, cursor: int) -> None:
        async for batch in task.follow(cursor, None):
            if "drop" in batch:
                raise ConnectionResetError
            if "return-early" in batch:
                return

    async def _stream(self, request: web.Request, call: Call, task: Task) -> web.StreamResponse:
        def frame(event: Json) -> bytes:
            return f"data: {json.dumps(call.result(event))}\n\n".encode()

        first, batches = frame(task.snapshot()), task.follow(len(task.events), self.idle_limit)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(first)
        async for batch in batches:
            stop = next((i for i, event in enumerate(batch) if event in ("close-stream", "drop")), None)
            await response.write(b"".join(frame(event) for event in batch[:stop] if isinstance(event, dict)))
            if "drop" in batch:
                raise ConnectionResetError
            if stop is not None:
                break
        return response


def skill(tag: str, description: str, *examples: str) -> Json:
    name = " ".join(description.split()[:3])
    identity = {"id": name.lower().replace(" ", "-"), "name": name, "tags": [tag]}
    return identity | {"description": f"{description}.", "examples": list(examples)}


def words(text: str) -> list[str]:
    first, *rest = text.split()
    return [first, *(f" {word}" for word in rest)]


def inventory() -> Agent:
    return Agent(
        "inventory",
        description="Tracks inventory: stock levels by warehouse, restock dates and delivery estimates.",
        skills=[
            skill("inventory", "Check stock levels by product", "How many toasters are in stock?"),
            skill("inventory", "Estimate delivery dates", "How fast can you ship a lamp to Leeds?"),
        ],
        chunks=words(
            "Warehouses hold 214 blue kettles today: 120 in Leeds, 64 in Bristol and 30 in Glasgow. Another "
            "500 units leave the supplier on Monday and should arrive within nine days. At the current rate "
            "of sale that covers about seven weeks of demand. Orders placed before four in the afternoon "
            "ship the same day and usually arrive next morning."
        ),
    )


def reviews() -> Agent:
    return Agent(
        "reviews",
        description="Summarises customer reviews: ratings, sentiment, common praise and complaints.",
        skills=[
            skill("reviews", "Summarise customer opinion", "What do people think of the red toaster?"),
            skill("reviews", "Compare product ratings", "Which desk lamp is rated highest?"),
        ],
        chunks=words(
            "Customers rate the blue kettle 4.6 out of 5 across 1,932 ratings. Most praise how quickly and "
            "quietly it boils, and many mention that the handle stays cool. The usual complaint is a stiff "
            "lid, raised by about one buyer in twelve. Sentiment has improved since the spring redesign, "
            "and nine in ten owners would recommend it to friends."
        ),
    )
