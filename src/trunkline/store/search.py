"""Finding threads by their words.

Neither database folds every script's case, so a turn stores a folded copy of any text that is not ASCII.
"""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection, exists, func, select

from trunkline.core.words import folded
from trunkline.store.database import Database
from trunkline.store.tables.threads import threads, turns
from trunkline.store.threads import AnyRow

BATCH = 100

_MESSAGE = func.coalesce(turns.c.folded_message, turns.c.message)
_REPLY = func.coalesce(turns.c.folded_reply, turns.c.reply)


def folded_copy(text: str | None) -> str | None:
    return None if text is None or text.isascii() else folded(text)


async def threads_holding(
    database: Database, candidates: Sequence[AnyRow], terms: Sequence[str], limit: int
) -> list[AnyRow]:
    """Return the first candidates that have each term in their title, messages or replies."""
    found: list[AnyRow] = []
    # Each batch is a read of its own, so that other users' reads get in between.
    for start in range(0, len(candidates), BATCH):
        found += await database.read(partial(_holding, candidates[start : start + BATCH], terms))
        if len(found) >= limit:
            break
    return found[:limit]


def _holding(batch: Sequence[AnyRow], terms: Sequence[str], connection: Connection) -> Sequence[AnyRow]:
    for term in terms:
        undecided = {thread.id for thread in batch if term not in folded(thread.title)}
        if undecided:
            matches = _MESSAGE.icontains(term, autoescape=True) | _REPLY.icontains(term, autoescape=True)
            mentioned = exists().where(turns.c.thread_id == threads.c.id, matches)
            query = select(threads.c.id).where(threads.c.id.in_(undecided), mentioned)
            lacking = undecided - set(connection.scalars(query))
            batch = [thread for thread in batch if thread.id not in lacking]
    return batch
