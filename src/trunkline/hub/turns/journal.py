"""What one running turn writes down. Every write checks that the turn is still this process's."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import orjson
from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.event_json import dump_events, load_events
from trunkline.core.events import Approval, File, Json, Outcome
from trunkline.core.images import raster_type
from trunkline.core.requests import new_id
from trunkline.hub.services import Services
from trunkline.hub.turns.requests import PendingAction
from trunkline.store import calls, threads, turns
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

T = TypeVar("T")

FLUSH_SECONDS = 0.5
STALE_SECONDS = 3.0
_FIXED = ("id", "agent_key", "agent", "request", "started")
_CHANGING = ("context_id", "epoch", "task_id", "waiting_task", "relay", "outcome", "updated")


@dataclass(slots=True, eq=False)
class CallRecord:
    agent_key: str
    agent: str
    request: str
    id: str = field(default_factory=new_id)
    context_id: str | None = None
    epoch: int = 0
    task_id: str | None = None
    waiting_task: str | None = None
    relay: Literal["direct", "final"] | None = None
    """Why its answer is the whole reply: the user chose the agent, or the model said so."""
    outcome: Outcome | None = None
    answer: Answer = field(default_factory=Answer)
    errors: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)

    def progress(self) -> Json:
        """Return the columns that change after the intent is stored."""
        values = {name: getattr(self, name) for name in _CHANGING}
        answer = dump_events(self.answer.events()) if self.outcome else None
        return values | {"answer": answer, "errors": encode(self.errors)}

    def action_for(self, approval: Approval) -> PendingAction:
        return PendingAction(self.agent_key, self.context_id, self.task_id, approval.id, approval.digest)

    @classmethod
    def load(cls, row: AnyRow) -> "CallRecord":
        record = cls(**{name: getattr(row, name) for name in (*_FIXED, *_CHANGING)})
        record.errors = orjson.loads(row.errors)
        for event in load_events(row.answer):
            record.answer.add(event)
        return record


class Journal:
    def __init__(self, services: Services, user: Asker, claim: turns.TurnClaim) -> None:
        self.claim = claim
        self.calls: list[CallRecord] = []
        self.abandoned = False
        """This process is leaving the turn to another, so its tasks must be left running."""
        self._services = services
        self._user = user
        self._changed: set[CallRecord] = set()
        self._files: list[File] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writing = asyncio.Lock()

    def add_call(self, connection: Connection, record: CallRecord) -> None:
        row = {name: getattr(record, name) for name in _FIXED}
        row |= {"turn_id": self.claim.turn_id, "thread_id": self.claim.thread_id}
        row |= {"tenant": self._user.tenant, "user_id": self._user.id, "key_id": self._user.key_id}
        calls.add_call(connection, row | record.progress())

    def touch(self, record: CallRecord) -> None:
        """Have the record written soon. Most turns end first, and so save a commit."""
        record.updated = max(time.time(), record.updated)
        self._changed.add(record)
        self._flush_soon()

    def keep(self, file: File) -> File:
        """Have the file stored. Return it without its content, under the id that it will have."""
        kept = replace(file, id=new_id(), media_type=raster_type(file.content) or file.media_type)
        self._files.append(kept)
        return replace(kept, content=b"")

    async def write(self, work: Callable[[Connection], T], checks_claim: bool = False) -> T:
        """Write whatever has changed and then `work`, in one transaction."""
        # Changes must land in order. With none, the intents of parallel calls can share a commit.
        in_order = self._changed or self._files or self._writing.locked()
        async with self._writing if in_order else nullcontext():
            if self._timer:
                self._timer.cancel()
            changed = self._changed
            files = self._files
            self._changed = set()
            self._files = []
            self._timer = None
            updates = [(record.id, record.progress()) for record in changed]

            def transaction(connection: Connection) -> T:
                if not checks_claim or files:
                    turns.check_claim(connection, self.claim)
                for call_id, values in updates:
                    calls.update_call(connection, call_id, values)
                threads.add_files(connection, self.claim.thread_id, files)
                return work(connection)

            began = time.monotonic()
            try:
                result = await self._services.database.write(transaction)
            except BaseException as error:
                self._changed |= changed
                self._files += files
                if changed and isinstance(error, Unavailable) and not isinstance(error, turns.Superseded):
                    self._flush_soon()
                raise
            if not checks_claim and time.monotonic() - began > STALE_SECONDS:
                # This process may have been paused since the commit, and must not act on it after a takeover.
                await self._services.database.write(lambda db: turns.check_claim(db, self.claim))
            return result

    async def flush(self) -> None:
        if self._changed or self._files:
            await self.write(lambda _: None)

    def _flush_soon(self) -> None:
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(FLUSH_SECONDS, lambda: self._services.spawn(self._flush_if_able()))

    async def _flush_if_able(self) -> None:
        self._timer = None
        with suppress(Unavailable):
            await self.flush()
