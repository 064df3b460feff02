"""CPU per turn. A wrong reply raises `Failed`, so no figure rests on one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from rig.cast import Question
from rig.chat import Turn, chat
from rig.hubs import Failed, Hub
from rig.usage import cpu_seconds

FEWEST_TURNS = 3
LATE_TURNS = 10
SETTLE_LIMIT = 300


def checked(turn: Turn, question: Question) -> Turn:
    if turn.error:
        raise Failed(turn.error)
    for agent in question.agents:
        if not turn.says(agent.answer):
            raise Failed(f"no answer from {agent.keyword} in {turn.reply[:200]!r}")
    return turn


@dataclass
class Subject:
    """A process, and a way to put a question to it."""

    pid: int
    send: Callable[..., Awaitable[Turn]]
    question: Question

    async def turn(self, *thread_id: str | None) -> Turn:
        return checked(await self.send(self.question.text, *thread_id), self.question)

    async def cost(self, work: Awaitable[list[Turn]]) -> float:
        """Milliseconds of CPU for each turn of the work."""
        before = cpu_seconds(self.pid)
        turns = await work
        return 1000 * (cpu_seconds(self.pid) - before) / len(turns)

    async def first_turns(self, seconds: float) -> list[Turn]:
        turns, end = [], time.monotonic() + seconds
        while len(turns) < FEWEST_TURNS or time.monotonic() < end:
            turns.append(await self.turn())
        return turns

    async def thread(self, length: int, thread_id: str | None = None) -> list[Turn]:
        turns = []
        for _ in range(length):
            turns.append(await self.turn(thread_id))
            thread_id = turns[-1].thread_id
        return turns

    async def cost_after(self, history: int) -> float:
        earlier = await self.thread(history)
        return await self.cost(self.thread(LATE_TURNS, earlier[-1].thread_id))

    async def at_once(self, level: int, seconds: float) -> list[Turn]:
        """Keep `level` conversations of up to five turns going. Each gets at least one turn."""
        turns, end = [], time.monotonic() + seconds

        async def converse() -> None:
            thread_id, count = None, 0
            while not count or time.monotonic() < end:
                turns.append(turn := await self.turn(thread_id))
                count += 1
                thread_id = turn.thread_id if count % 5 else None

        for outcome in await asyncio.gather(*(converse() for _ in range(level)), return_exceptions=True):
            if outcome:
                raise outcome
        return turns

    async def warm(self, seconds: float) -> None:
        """Get lazy imports, and background work such as embedding the cards, out of the way."""
        for _ in range(2):
            await self.first_turns(seconds / 8)
            await settle(self.pid)


async def settle(pid: int) -> None:
    """Wait until a process is idle."""
    end = time.monotonic() + SETTLE_LIMIT
    while time.monotonic() < end:
        before = cpu_seconds(pid)
        await asyncio.sleep(0.1)
        if cpu_seconds(pid) - before < 0.003:
            return
    raise Failed(f"still busy {SETTLE_LIMIT} s after its last turn")


def over_api(hub: Hub, question: Question) -> Subject:
    return Subject(hub.pid, partial(chat, hub.http), question)


async def fetch_embeddings() -> None:
    """Put the embedding model in its cache. A hub without it would quietly match by words instead."""
    from trunkline.matching.matcher import Matcher

    matcher = Matcher()
    await matcher.prepare()
    if matcher.notice:
        raise Failed(matcher.notice)
