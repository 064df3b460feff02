"""Recognising a conversation from the history that its client sends again.

Many people may share a key, and two of them may hold the very same history. Each reply leaves a bookmark that
only one later message can claim, and a history that fits several claims none. Where that could cost an
agent's context, the reply ends in a random mark, which clients keep but do not show.
"""

import re
import secrets
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError, Unavailable
from trunkline.core.events import Turn
from trunkline.hub.conversations import Line, carry_on, fingerprint, trail_of
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.offers import CODE_LENGTH
from trunkline.store import approvals, doors
from trunkline.store.doors import Bookmark

_DIGITS = "\u2061\u2062\u2063\u2064"  # mathematics' invisible operators, which no script needs for spelling
_MARK_LENGTH = 20
MARK = re.compile(f"[{_DIGITS}]{{{_MARK_LENGTH}}}")
_TO_DIGITS = str.maketrans({f"{n:x}": _DIGITS[n // 4] + _DIGITS[n % 4] for n in range(16)})
_CODE = re.compile(rf"\W*\w+\W+(\w{{{CODE_LENGTH}}})\W*")


def new_mark() -> str:
    return secrets.token_hex(_MARK_LENGTH // 4).translate(_TO_DIGITS)


class Resent:
    """One request's history, whose last line is the user's new message."""

    def __init__(self, hub: Hub, user: Asker, end_user: str, lines: Sequence[Line]) -> None:
        self._hub, self._user, self._database = hub, user, hub.services.database
        self._whose = user.tenant, user.id, end_user
        self._marks = [found[-1] if (found := MARK.findall(line.text)) else None for line in lines]
        self._lines = [
            replace(line, text=MARK.sub("", line.text).rstrip()) if mark else line
            for line, mark in zip(lines, self._marks, strict=True)
        ]
        self._thread_id: str | None = None
        self._is_named = bool(end_user)

    async def submit(self, **options: Any) -> TurnStream:
        """Go on in the conversation's thread or, if that is in any doubt, in a branch."""
        deciding = await self._thread_to_decide_in()
        claimed = await self._database.write(self._claim) if len(self._lines) > 2 else None
        thread_id = deciding or (claimed.thread_id if claimed else None)
        try:
            stream = await carry_on(
                self._hub, self._user, thread_id, self._lines, from_person=bool(deciding), **options
            )
        except TrunklineError:
            if claimed:
                with suppress(Unavailable):
                    await self._database.write(lambda db: doors.set_claimed(db, claimed, False))
            raise
        # A decision goes to the thread that asked for it, which this conversation may have left since.
        if not deciding or (claimed and claimed.thread_id == stream.thread_id):
            self._thread_id = stream.thread_id
        return stream

    def remember(self, reply: str, turn: Turn) -> Awaitable[str]:
        """Leave a bookmark after the reply as it was given, even if not awaited. Gives the mark it needs."""
        lines = [*self._lines, Line("assistant", MARK.sub("", reply))]
        key, trail, mark = self._key(lines), trail_of(lines), new_mark()

        def write(connection: Connection) -> str:
            if self._thread_id is None:  # so that the next message fits no other conversation's bookmark
                return mark
            if self._is_named:
                needed = bool(turn.questions or doors.find_bookmarks(connection, key, None))
            else:
                needed = bool(turn.calls or any(self._marks))
            doors.add_bookmark(connection, Bookmark(key, mark, trail, self._thread_id))
            return mark if needed else ""

        return self._database.write(write)

    def _key(self, lines: Sequence[Line]) -> str:
        return fingerprint(self._whose, trail_of(lines[-2:]))

    def _bookmark(self, connection: Connection, length: int) -> Bookmark | None:
        """The one after the first `length` lines. A client may have dropped the oldest, or the marks."""
        lines, mark = self._lines[:length], self._marks[length - 1]
        found, trail = doors.find_bookmarks(connection, self._key(lines), mark), trail_of(lines)
        fitting = [bookmark for bookmark in found if bookmark.trail.endswith(trail)]
        return fitting[0] if len(fitting) == 1 and len(found) < doors.MOST_ALIKE else None

    def _claim(self, connection: Connection) -> Bookmark | None:
        bookmark = self._bookmark(connection, len(self._lines) - 1)
        return bookmark if bookmark and doors.set_claimed(connection, bookmark, True) else None

    async def _thread_to_decide_in(self) -> str | None:
        """If the message ends in an approval's code, its thread, provided that this history came from it."""
        message = self._lines[-1].text
        if len(message) > 40 or not (typed := _CODE.fullmatch(message)):
            return None
        code = typed[1].upper()
        shown = (at for at, line in enumerate(self._lines) if line.role == "assistant" and code in line.text)
        if (at := next(shown, None)) is None:
            return None

        def look(connection: Connection) -> str | None:
            approval = approvals.find_approval(connection, self._user, "code", code)
            bookmark = self._bookmark(connection, at + 1)
            ours = approval and bookmark and approval.thread_id == bookmark.thread_id
            return bookmark.thread_id if bookmark and ours else None

        return await self._database.read(look)
