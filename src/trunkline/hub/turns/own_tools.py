"""The assistant's calls to its own tools. Each is stored before it is made, so that none is made twice."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import orjson

from trunkline.core.answers import Answer
from trunkline.core.errors import Unavailable
from trunkline.core.event_json import dump_events, load_events
from trunkline.core.records import load_record
from trunkline.core.tools import Tool, ToolResult
from trunkline.hub.turns.journal import Journal
from trunkline.loop.history import shortened
from trunkline.loop.tool_runner import ToolJournal
from trunkline.store.schema import encode
from trunkline.store.turns import write_turn
from trunkline.tools.functions import FunctionTool

RESULT_CHARACTERS = 2000


@dataclass(slots=True)
class OwnCall:
    tool: str
    writes: bool
    result: str | None = None
    """None until it has ended."""
    digest: str = ""
    wrote: bool = False


class OwnTools(ToolJournal):
    def __init__(self, journal: Journal, answer: Answer) -> None:
        self.calls: dict[str, OwnCall] = {}
        """By their idempotency keys."""
        self._journal = journal
        self._answer = answer

    @property
    def interrupted(self) -> list[OwnCall]:
        return [call for call in self.calls.values() if call.result is None]

    def load(self, stored: str) -> None:
        calls, events = orjson.loads(stored)
        self.calls = {key: load_record(OwnCall, call) for key, call in calls.items()}
        for event in load_events(events):
            self._answer.add(event)

    async def began(self, key: str, tool: Tool, digest: str) -> None:
        # A function may act although it does not say so.
        if tool.writes or isinstance(tool, FunctionTool):
            self.calls[key] = OwnCall(tool.name, tool.writes, digest=digest)
            try:
                await self._save()
            except BaseException:
                del self.calls[key]  # it will not be made
                raise

    async def ended(self, key: str, result: ToolResult) -> None:
        if call := self.calls.get(key):
            call.result = "" if result.final else shortened(result.for_user, RESULT_CHARACTERS)
            call.wrote = call.writes and not (result.failed or result.final or result.asks)
            with suppress(Unavailable):  # the turn's end stores the result too
                await self._save()

    async def _save(self) -> None:
        write = partial(write_turn, claim=self._journal.claim)
        # It is encoded with the turn locked, so that parallel calls cannot store an older state over a newer.
        await self._journal.write(
            lambda db: write(db, tool_calls=encode([self.calls, dump_events(self._answer.events())]))
        )
