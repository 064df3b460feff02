"""Conversations that a client keeps: starting a thread that knows what was said in them so far."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound, TooLarge, TrunklineError, Unavailable
from trunkline.core.events import File, Turn
from trunkline.core.requests import new_id
from trunkline.core.text import as_data
from trunkline.hub.erasure import erase_threads
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import MAX_FILE_BYTES, MAX_FILES, MAX_MESSAGE_CHARACTERS, TurnRequest
from trunkline.hub.turns.stored import store_turn
from trunkline.loop.history import shortened
from trunkline.models.base import Message, ToolCall
from trunkline.store import doors, threads, turns
from trunkline.store.doors import Bookmark

MAX_MESSAGES = 10_000
MAX_CHARACTERS = 8_000_000
TRAIL_MESSAGES = 200


@dataclass(frozen=True, slots=True)
class Line:
    """One message of a history that a client sent."""

    role: str
    text: str
    files: Sequence[File] = ()


def check_length(messages: Sequence[Any]) -> None:
    if len(messages) > MAX_MESSAGES:
        raise TooLarge(f"There are {len(messages):,} messages. The limit is {MAX_MESSAGES:,}.")


def check_size(lines: Sequence[Line]) -> None:
    if sum(len(line.text) for line in lines) > MAX_CHARACTERS:
        raise TooLarge(f"The messages are over the limit of {MAX_CHARACTERS:,} characters of text.")


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:32]


def trail_of(lines: Sequence[Line]) -> str:
    """One trail ends with another if its messages do. White space is ignored, since clients change it."""
    return "".join(
        fingerprint(line.role, "".join(line.text.split()))[:12] for line in lines[-TRAIL_MESSAGES:]
    )


async def carry_on(
    hub: Hub, user: Asker, thread_id: str | None, lines: Sequence[Line], **options: Any
) -> TurnStream:
    """Submit the last line. With no thread, a new one gets the others, and no agent's context."""
    *earlier, last = lines
    database, branch = hub.services.database, None
    if thread_id is None and earlier:
        thread_id = branch = await database.write(lambda db: _branch(db, user, earlier))
    text = last.text if last.text.strip() or not last.files else "See the attached file."
    try:
        return await hub.submit(text, thread_id=thread_id, user=user, files=last.files, **options)
    except TrunklineError:
        if branch:
            with suppress(Unavailable):
                await database.write(lambda db: threads.delete_thread(db, user, branch))
                await erase_threads(database, [branch])
        raise


def _branch(connection: Connection, user: Asker, lines: Sequence[Line]) -> str:
    exchanges: list[list[Line]] = []
    for line in lines[-2 * turns.RECENT_TURNS :]:
        if line.role == "user" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(line)
    thread_id = new_id()
    turns.new_thread(connection, user, thread_id, lines[0].text, length=len(exchanges))
    for position, exchange in enumerate(exchanges, 1):
        _add_exchange(connection, user, turns.TurnClaim(new_id(), thread_id, position=position), exchange)
    files = [file for line in lines for file in line.files if len(file.content) <= MAX_FILE_BYTES]
    threads.add_files(connection, thread_id, [replace(file, id=new_id()) for file in files[-MAX_FILES:]])
    return thread_id


def _add_exchange(
    connection: Connection, user: Asker, hold: turns.TurnClaim, exchange: Sequence[Line]
) -> None:
    message, reply = (
        shortened("\n\n".join(line.text for line in exchange if line.role == role), MAX_MESSAGE_CHARACTERS)
        for role in ("user", "assistant")
    )
    attached = "".join(f"\n[Attached file: {file.name!r}]" for file in exchange[0].files)
    # A resent reply may hold an agent's words, or anyone's, so the model gets it as data.
    call = ToolCall(hold.turn_id, "earlier_reply", {})
    transcript = [
        Message("user", message + attached or "(The conversation begins.)"),
        Message("assistant", calls=[call]),
        Message("tool", as_data("answer", "an earlier reply", reply) or "There was none.", call_id=call.id),
    ]
    turns.add_turn(connection, hold, message, TurnRequest(user).dump(), "", background=False)
    store_turn(connection, hold, Turn(hold.thread_id, hold.turn_id, reply), transcript)


class NamedThread:
    """A thread whose id a client chooses. Each user's names are their own."""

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
