"""Erasing a thread of which the client has stored no response, or has deleted them all."""

import math
import time

from sqlalchemy import Connection

from trunkline.hub.approvals.offers import thread_offers
from trunkline.hub.erasure import erase_threads
from trunkline.hub.outbox import Message, Postponed, Sender
from trunkline.hub.turns.requests import TurnRequest
from trunkline.store import doors, records, threads
from trunkline.store.database import Database

IDLE_SECONDS = 3600.0
"""Until then the client can still answer an agent's question, by sending its history."""
RECHECK_SECONDS = 600.0


class UnstoredThreads(Sender):
    """Its messages wait in the outbox, so that any replica erases the thread, also after a restart."""

    kind = "unstored_thread"
    label = "Erasing a thread"
    at_once = 1
    give_up_seconds = math.inf  # An approval or a task may be waited for longer than any delivery.

    def __init__(self, database: Database) -> None:
        self._database = database

    async def send(self, message: Message) -> None:
        thread_id, key = message.payload["thread_id"], message.payload["key"]

        def hide(connection: Connection) -> bool:
            """Return whether the matter is settled."""
            if is_wanted(connection, key, thread_id):
                return True
            if not any(offer.is_open for offer in thread_offers(connection, thread_id)):
                records.hide_old_threads(connection, [thread_id], time.time() - IDLE_SECONDS)
            return not threads.keep_thread(connection, thread_id)

        if not await self._database.write(hide):
            raise Postponed(RECHECK_SECONDS)
        await erase_threads(self._database, [thread_id])


def is_wanted(connection: Connection, key: str, thread_id: str) -> bool:
    """Say whether it holds a stored response, or a message that its user wrote by another door."""
    if doors.has_noted_bookmark(connection, key, thread_id):
        return True
    others = doors.jobs_without_bookmark(connection, key, thread_id)
    return any(TurnRequest.load(job, "").decision is None for job in others)
