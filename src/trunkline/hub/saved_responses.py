"""Turns that a client names by id, to read one again or to go on from it, as in OpenAI's Responses API."""

from contextlib import suppress
from typing import NamedTuple

import orjson
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.events import Json
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.turns.requests import check_text
from trunkline.store import approvals, doors
from trunkline.store.database import Database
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
    """

    def __init__(self, database: Database, user: Asker) -> None:
        self._database = database
        self._user = user
        self._key = fingerprint([user.tenant, user.id], "responses")

    async def add(self, response: SavedResponse, claimed: bool = False) -> None:
        bookmark = self._bookmark(response)._replace(claimed=claimed)
        # A turn has begun by now, so nothing may refuse it, even if its thread was deleted since.
        with suppress(Unavailable, IntegrityError):
            await self._database.write(lambda db: doors.add_bookmark(db, bookmark))

    async def find(self, turn_id: str) -> SavedResponse | None:
        check_text(turn_id, "response id")
        found = await self._database.read(lambda db: doors.find_bookmarks(db, self._key, turn_id))
        return SavedResponse(turn_id, found[0].thread_id, orjson.loads(found[0].hashes)) if found else None

    async def update(self, response: SavedResponse) -> None:
        """Store its note. One that was deleted meanwhile stays deleted."""
        with suppress(Unavailable):
            await self._database.write(lambda db: doors.update_bookmark(db, self._bookmark(response)))

    async def delete(self, response: SavedResponse) -> None:
        await self._database.write(lambda db: doors.delete_bookmark(db, self._bookmark(response)))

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

    def _bookmark(self, response: SavedResponse) -> Bookmark:
        return Bookmark(self._key, response.turn_id, encode(response.note), response.thread_id)
