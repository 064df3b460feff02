"""Asking through /v1/responses. A turn's `thread_id` is its response's id, which the next turn follows."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import aiohttp

from rig import hubs
from rig.chat import TURN_LIMIT, Turn, post, timed_turn

ENDINGS = ("response.completed", "response.failed", "done")


async def ask(
    http: aiohttp.ClientSession,
    message: str,
    thread_id: str | None = None,
    *,
    stream: bool = True,
    limit: float = TURN_LIMIT,
) -> Turn:
    body = {"model": "trunkline", "input": message, "stream": stream, "previous_response_id": thread_id}
    event, data = "nothing", {}
    async with timed_turn(limit) as turn:
        async for event, data in post(http, "/v1/responses", body, {}):
            if event == "response.output_text.delta":
                turn.hear(data["delta"])
        if event not in ENDINGS:
            raise ValueError(f"stream ended on {event}: {data}")
        response = data["response"] if stream else data
        turn.thread_id = response["id"]
        turn.reply = response["output"][0]["content"][0]["text"]
    return turn


@asynccontextmanager
async def launch(spec: hubs.Spec, mocks_url: str, agent_urls: Sequence[str]) -> AsyncIterator[hubs.Hub]:
    async with hubs.launch(spec, mocks_url, agent_urls) as hub:
        yield replace(hub, ask=partial(ask, hub.http))
