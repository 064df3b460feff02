"""A person's decision on an action that waits for approval."""

import re
import time
from collections.abc import AsyncIterator
from dataclasses import replace

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound
from trunkline.core.events import Approval, Event, Json, Started, Text, Turn
from trunkline.hub.turns.jobs import Held, Job, Verdict
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.offers import CODE_LENGTH
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.wording import failure_notice
from trunkline.store import approvals, audit
from trunkline.store.threads import AnyRow

_TYPED = re.compile(rf"\W*(approve|decline)\W+([A-Z2-7]{{{CODE_LENGTH}}})\W*", re.IGNORECASE)


class Decisions:
    def __init__(self, turns: Turns) -> None:
        self._turns, self._database = turns, turns.services.database

    async def waiting(self, user: Asker) -> list[Json]:
        """What waits for this user's decision, each with who asked for it."""
        listed = []
        for row in await self._database.read(lambda db: approvals.waiting_for(db, user)):
            thread_id = row.thread_id if row.user_id == user.id else None
            listed.append(orjson.loads(row.shown) | {"asked_by": _held(row)[0].email, "thread_id": thread_id})
        return listed

    async def decide(
        self, user: Asker, approval_id: str, approve: bool, digest: str | None = None
    ) -> TurnStream:
        """Record the decision, and pass it to the agent in a new turn of the asker's thread."""
        row = await self._database.read(lambda db: approvals.find_approval(db, user, "id", approval_id))
        if row is None or digest not in (None, _held(row)[1].digest):
            raise NotFound("There is no such approval for you to decide.")
        return await self._decide(user, row, approve)

    async def typed(self, user: Asker, message: str) -> TurnStream | None:
        """If the whole message is `approve CODE` or `decline CODE`, and there is such a code, decide."""
        if len(message) > 40 or not (found := _TYPED.fullmatch(message)):
            return None
        row = await self._database.read(
            lambda db: approvals.find_approval(db, user, "code", found[2].upper())
        )
        return await self._decide(user, row, found[1].lower() == "approve") if row else None

    async def _decide(self, user: Asker, row: AnyRow, approve: bool) -> TurnStream:
        if row.state == "pending" and row.expires <= time.time():
            raise Conflict("That approval has expired, so nothing was done. Ask again.")
        asker, held = _held(row)
        shown, state = Approval(**orjson.loads(row.shown)), "approved" if approve else "declined"

        def claim(connection: Connection) -> None:
            if not approvals.claim_approval(connection, row.id, state):
                raise Conflict("That approval was already decided.")
            details = {
                "agent": shown.agent,
                "tool": shown.tool,
                "digest": shown.digest,
                "asked_by": asker.email,
            }
            audit.record(connection, user, f"approval.{state}", row.id, **details)

        if row.user_id == user.id:
            job = Job(user, f"{'approve' if approve else 'decline'} {row.code}")
        else:
            job = Job(asker, f"({user.email or user.role} {state} {row.code})")
        job = replace(job, verdict=Verdict(row.id, held, approve, user))
        stream = await self._turns.begin(job, row.thread_id, also=claim)
        return stream if row.user_id == user.id else _Receipt(stream, f"You {state}: {shown.summary}")


def _held(row: AnyRow) -> tuple[Asker, Held]:
    asker, held = orjson.loads(row.held)
    return Asker(**asker), Held(**held)


class _Receipt(TurnStream):
    """Someone who decides by their role learns how it went, but not what the asker's thread says."""

    def __init__(self, stream: TurnStream, text: str) -> None:
        self.thread_id, self.turn_id = "", stream.turn_id
        self._stream, self._text = stream, text

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        yield [Started(self.thread_id, self.turn_id)]
        async for batch in self._stream.batches(patience):
            if batch and isinstance(turn := batch[-1], Turn):
                reply = "\n\n".join([self._text, *map(failure_notice, turn.failures)])
                yield [
                    Text(reply),
                    Turn("", self.turn_id, reply, turn.outcome, turn.calls, failures=turn.failures),
                ]
            else:
                yield []
