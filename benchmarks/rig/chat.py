"""One exchange with a hub, as its user sees it, and the /api/chat client."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp

from rig.wire import Json

TURN_LIMIT = 120.0
STREAM = {"Accept": "text/event-stream"}


@dataclass
class Turn:
    """`error` is set when the turn did not end properly."""

    thread_id: str | None = None
    reply: str = ""
    deltas: list[tuple[float, str]] = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None
    began: float = field(default_factory=time.perf_counter)

    def hear(self, delta: str) -> None:
        self.deltas.append((time.perf_counter() - self.began, delta))

    def says(self, answer: str) -> bool:
        """Whether the reply holds the answer, ignoring white space, literal or JSON-escaped."""
        return "".join(answer.split()) in re.sub(r"\s|\\n", "", self.reply)

    def seconds_until(self, word: str) -> float:
        """When a word of the agent's answer, rather than any preamble, reached the user."""
        text = ""
        for seconds, delta in self.deltas:
            text += delta
            if word in text:
                return seconds
        return self.seconds


@asynccontextmanager
async def timed_turn(limit: float = TURN_LIMIT) -> AsyncIterator[Turn]:
    turn = Turn()
    try:
        async with asyncio.timeout(limit):
            yield turn
    except TimeoutError:
        turn.error = f"no reply within {limit:g} s"
    except (aiohttp.ClientError, ConnectionError, ValueError, KeyError) as error:
        turn.error = repr(error)
    turn.seconds = time.perf_counter() - turn.began


async def post(
    http: aiohttp.ClientSession, path: str, body: Json, headers: dict[str, str]
) -> AsyncIterator[tuple[str, Json]]:
    """The names and data of a response's events. Plain JSON is one event, named `done`."""
    async with http.post(path, json=body, headers=headers) as response:
        if response.status != 200:
            raise ValueError(f"HTTP {response.status} {await response.text()}")
        if response.content_type == "application/json":
            yield "done", await response.json()
            return
        event = ""
        async for line in response.content:
            name, _, value = line.decode().partition(":")
            if name == "event":
                event = value.strip()
            elif name == "data" and value.strip() != "[DONE]":
                yield event, json.loads(value)


async def chat(
    http: aiohttp.ClientSession,
    message: str,
    thread_id: str | None = None,
    *,
    stream: bool = True,
    limit: float = TURN_LIMIT,
    path: str = "/api/chat",
) -> Turn:
    body = {"message": message} | ({"thread_id": thread_id} if thread_id else {})
    event, data = "nothing", {}
    async with timed_turn(limit) as turn:
        async for event, data in post(http, path, body, STREAM if stream else {"Accept": "application/json"}):
            if event == "text":
                turn.hear(data["delta"])
        if event != "done":
            raise ValueError(f"stream ended on {event}: {data}")
        turn.thread_id, turn.reply = data["thread_id"], data["reply"]
    return turn
