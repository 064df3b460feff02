"""Turns that a client names by id, to read one again or to go on from it, as in OpenAI's Responses API."""

from contextlib import suppress
from typing import NamedTuple

import orjson
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound, Unavailable
from trunkline.core.events import Json
from trunkline.hub import unstored_threads
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.services import Services
from trunkline.hub.threads import Threads
from trunkline.hub.turns.requests import check_text
from trunkline.store import approvals, doors, threads
from trunkline.store.doors import Bookmark
from trunkline.store.schema import encode


class SavedResponse(NamedTuple):
    turn_id: str
    thread_id: str
    note: Json
    """What the door needs to tell the turn again."""


class SavedResponses:
    """One user's. Each is a bookmark of its turn, so it goes when the thread does.

    All the bookmarks of a turn are claimed together. So only one message follows a turn in its thread,
    whether that message names the turn or comes with the history that ends in it.

    One that is deleted, or was never to be stored, has a bookmark with no note.
    """

    def __init__(self, services: Services, threads: Threads, user: Asker) -> None:
        self._database = services.database
        self._outbox = services.outbox
        self._threads = threads
        self._user = user
        self._key = fingerprint([user.tenant, user.id], "responses")

    async def add(self, response: SavedResponse, claimed: bool = False) -> None:
        bookmark = self._bookmark(response)._replace(claimed=claimed)
        # A turn has begun by now, so nothing may refuse it, even if its thread was deleted since.
        with suppress(Unavailable, IntegrityError):
            await self._database.write(lambda db: doors.add_bookmark(db, bookmark))

    async def add_unstored(self, response: SavedResponse) -> None:
        def write(connection: Connection) -> None:
            doors.add_bookmark(connection, self._bookmark(response)._replace(hashes=""))
            self._erase_later(connection, response.thread_id)

        with suppress(Unavailable, IntegrityError):
            await self._database.write(write)

    async def find(self, turn_id: str) -> SavedResponse | None:
        check_text(turn_id, "response id")
        found = await self._database.read(lambda db: doors.find_bookmarks(db, self._key, turn_id))
        if not (found and found[0].hashes):
            return None
        return SavedResponse(turn_id, found[0].thread_id, orjson.loads(found[0].hashes))

    async def update(self, response: SavedResponse) -> None:
        """Store its note. One that was deleted meanwhile stays deleted."""
        with suppress(Unavailable):
            await self._database.write(lambda db: doors.update_bookmark(db, self._bookmark(response)))

    async def delete(self, response: SavedResponse) -> None:
        """Its thread goes with the last of its responses: at once, unless that would break something off."""
        thread_id = response.thread_id

        def write(connection: Connection) -> bool:
            doors.update_bookmark(connection, self._bookmark(response)._replace(hashes=""))
            self._erase_later(connection, thread_id)
            running = threads.running_turns(connection, thread_id)
            is_busy = any(turn.id != response.turn_id and not turn.background for turn in running)
            return not (is_busy or unstored_threads.is_wanted(connection, self._key, thread_id))

        if await self._database.write(write):
            with suppress(Conflict, NotFound):  # An approval waits for someone else, or the thread is gone.
                await self._threads.delete(self._user, thread_id)

    async def claim(self, response: SavedResponse) -> bool:
        """Take the right to go on in its thread. Returns False if another message has followed it there."""

        def write(connection: Connection) -> bool:
            found = doors.find_bookmarks(connection, self._key, response.turn_id)
            return bool(found) and not found[0].claimed and doors.set_claimed(connection, found[0], True)

        return await self._database.write(write)

    async def release(self, response: SavedResponse) -> None:
        with suppress(Unavailable):
            await self._database.write(lambda db: doors.set_claimed(db, self._bookmark(response), False))

    async def thread_that_offered(self, code: str) -> str | None:
        """Find the thread in which the user asked for the approval that has this code."""
        approval = await self._database.read(lambda db: approvals.find_own(db, self._user, "code", code))
        return approval.thread_id if approval else None

    def _erase_later(self, connection: Connection, thread_id: str) -> None:
        kind, delay = unstored_threads.UnstoredThreads.kind, unstored_threads.IDLE_SECONDS
        payload = {"thread_id": thread_id, "key": self._key}
        self._outbox.add(connection, kind, self._user.tenant, payload, delay, thread_id=thread_id)

    def _bookmark(self, response: SavedResponse) -> Bookmark:
        return Bookmark(self._key, response.turn_id, encode(response.note), response.thread_id)
