"""Threads whose ids a client chooses. Each user's names are their own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound, Unavailable
from trunkline.hub.conversations import Line, carry_on, fingerprint, trail_of
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.store import doors
from trunkline.store.doors import Bookmark


class NamedThread:
    def __init__(self, hub: Hub, user: Asker, name: str) -> None:
        self._hub, self._user, self._database = hub, user, hub.services.database
        self._key = fingerprint(user.tenant, user.id, name)

    async def find(self, last_id: str, last_text: str) -> tuple[str, bool]:
        """The thread that the name stands for now, and whether it has had that message."""
        if (bookmark := await self._database.read(self._bookmark)) is None:
            raise NotFound("There is no thread with that id.")
        return bookmark.thread_id, trail_of([Line(last_id, last_text)]) in bookmark.trail

    async def submit(self, lines: Sequence[Line], ids: Sequence[str], **options: Any) -> TurnStream:
        """`ids` are the client's, one for each line. After an edit, the name moves to a branch."""
        own = [Line(id, line.text) for id, line in zip(ids, lines, strict=True) if line.role == "user"]
        before, last = trail_of(own[:-1]), trail_of(own[-1:])
        bookmark = await self._database.read(self._bookmark)
        # A client may send the new message alone. One that was sent before is being regenerated.
        goes_on = bookmark and (bookmark.trail.endswith(before) if before else last not in bookmark.trail)
        thread_id = bookmark.thread_id if bookmark and goes_on else None
        stream = await carry_on(self._hub, self._user, thread_id, lines, **options)
        moved = Bookmark(self._key, "", before + last, stream.thread_id)
        # The turn has begun, so it must not be refused now, even if its thread was deleted since.
        with suppress(Unavailable, IntegrityError):
            await self._database.write(lambda db: doors.move_bookmark(db, moved))
        return stream

    def _bookmark(self, connection: Connection) -> Bookmark | None:
        return next(iter(doors.find_bookmarks(connection, self._key, "")), None)
