"""A turn in the database: storing its end, and reading one that is over or that another replica runs."""

import math
import time
from collections.abc import AsyncIterator, Sequence

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.event_json import as_json, from_json
from trunkline.core.events import Event, Replace, Started, Text, Turn
from trunkline.hub.turns.live import LiveTurn, TurnStream
from trunkline.loop.history import dump_messages
from trunkline.models.base import Message
from trunkline.store import released_turns, turns
from trunkline.store.database import Database
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


def store_turn(
    connection: Connection,
    claim: turns.TurnClaim,
    turn: Turn,
    transcript: Sequence[Message],
    model_uses: Sequence[object] = (),
) -> bool:
    """Store a finished turn. Returns False if this claim has stored it already."""
    result = as_json(turn)
    # The reply begins with the answer, which therefore needs no copy of its own.
    result["answer_length"] = len(result.pop("answer"))
    columns = {
        "reply": result.pop("reply"),
        "result": encode(result),
        "transcript": dump_messages(transcript),
        "details": encode(model_uses),
    }
    return turns.finish_turn(connection, claim, columns)


def load_turn(row: AnyRow) -> Turn:
    result = orjson.loads(row.result)
    if "answer_length" in result:
        result["answer"] = row.reply[: result.pop("answer_length")]
    else:
        result = released_turns.missing_fields(row.reply, result) | result
    turn = from_json(Turn.type, result)
    assert isinstance(turn, Turn)
    return turn


def snapshot_of(live: LiveTurn, text: str) -> str:
    """The text so far, and the other events with their places in the log."""
    kept = (
        (at, event) for at, event in enumerate(live.log) if not isinstance(event, Started | Text | Replace)
    )
    return encode([text, [(at, event.type, as_json(event)) for at, event in kept if event]])


class StoredTurn(TurnStream):
    def __init__(self, database: Database, user: Asker, thread_id: str, turn_id: str) -> None:
        self.thread_id = thread_id
        self.turn_id = turn_id
        self._database = database
        self._user = user

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        batch: list[Event] = [Started(self.thread_id, self.turn_id)]
        shown = ""
        seen = 0
        fence = 0
        quiet_since = time.monotonic()
        with self._database.notices.expecting(self.turn_id) as changed:
            while True:
                row = await self._database.read(lambda db: turns.get_turn(db, self._user, self.turn_id))
                if row.owner is None:
                    break
                if not row.watched:
                    await self._database.write(lambda db: turns.ask_for_snapshots(db, self.turn_id))
                if row.fence != fence:  # its new owner has a new log
                    seen = 0
                    fence = row.fence
                text, others = orjson.loads(row.snapshot) if row.snapshot else (shown, [])
                batch += [from_json(kind, fields) for at, kind, fields in others if at > seen]
                batch += text_events(shown, text)
                shown = text
                seen = others[-1][0] if others else seen
                if batch or (patience and time.monotonic() - quiet_since >= patience):
                    yield batch
                    batch = []
                    quiet_since = time.monotonic()
                if row.watched:  # or else it may have ended just before it was asked to tell
                    await changed(quiet_since + patience - time.monotonic() if patience else math.inf)
        turn = load_turn(row)
        yield [*batch, *text_events(shown, turn.reply), turn]


def text_events(shown: str, text: str) -> list[Event]:
    """Return the events that take a reader from the text that it was shown to this one."""
    if text == shown:
        return []
    return [Text(text[len(shown) :]) if text.startswith(shown) else Replace(text)]
