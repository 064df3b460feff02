"""Conversations that a client keeps, and the threads that stand for them."""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import orjson
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.attachments import Attachment
from trunkline.core.errors import Refused, TrunklineError, Unavailable
from trunkline.core.events import File, Turn
from trunkline.core.requests import new_id
from trunkline.core.text import as_data
from trunkline.files.screening import screened_file
from trunkline.hub.erasure import erase_threads
from trunkline.hub.turns.requests import MAX_FILE_BYTES, MAX_FILES, MAX_MESSAGE_CHARACTERS, TurnRequest
from trunkline.hub.turns.stored import store_turn
from trunkline.loop.history import shortened
from trunkline.middleware.base import IncomingMessage
from trunkline.middleware.chain import Chain
from trunkline.models.base import Message, ToolCall
from trunkline.store import doors, threads, turns
from trunkline.store.database import Database
from trunkline.store.doors import Bookmark

HASHED_MESSAGES = 200


@dataclass(frozen=True, slots=True)
class ClientMessage:
    """One message of a history that a client sent."""

    role: str
    text: str
    files: Sequence[File] = ()

    def for_model(self) -> Message:
        text = shortened(self.text, MAX_MESSAGE_CHARACTERS)
        return Message("user" if self.role == "user" else "assistant", text)


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(orjson.dumps(parts)).hexdigest()[:32]


def hashes_of(messages: Sequence[ClientMessage]) -> str:
    """Join a short hash of each message. White space is ignored, since clients change it."""
    return "".join(
        fingerprint(message.role, "".join(message.text.split()))[:12]
        for message in messages[-HASHED_MESSAGES:]
    )


class Binding(NamedTuple):
    thread_id: str
    note: str
    """What the door stored with it, such as how far the conversation had come."""


class ExternalThreads:
    """Threads for conversations that another program keeps. Each user's conversation ids are their own."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, user: Asker, conversation_id: str) -> Binding | None:
        """Find the thread that the conversation is bound to."""
        key = fingerprint(user.tenant, user.id, conversation_id)
        found = await self._database.read(lambda db: doors.find_bookmarks(db, key, ""))
        return Binding(found[0].thread_id, found[0].hashes) if found else None

    async def bind(self, user: Asker, conversation_id: str, thread_id: str, note: str = "") -> None:
        """Bind the conversation to a thread, in place of any earlier one."""
        bookmark = Bookmark(fingerprint(user.tenant, user.id, conversation_id), "", note, thread_id)
        # A turn has begun by now, so nothing may refuse it, even if its thread was deleted since.
        with suppress(Unavailable, IntegrityError):
            await self._database.write(lambda db: doors.move_bookmark(db, bookmark))

    @asynccontextmanager
    async def starting_from(self, user: Asker, history: Sequence[ClientMessage]) -> AsyncIterator[str]:
        """Store a history as a new thread, and give its id. A refusal within the block deletes it again."""
        thread_id = await self._database.write(lambda db: _store_history(db, user, history))
        try:
            yield thread_id
        except TrunklineError:
            with suppress(Unavailable):
                await self._database.write(lambda db: threads.delete_thread(db, user, thread_id))
                await erase_threads(self._database, [thread_id])
            raise


async def screened(middleware: Chain, user: Asker, message: ClientMessage) -> ClientMessage:
    role: Literal["user", "assistant"] = "user" if message.role == "user" else "assistant"
    result = await middleware.on_message(IncomingMessage(message.text, user, role, message.files))
    return ClientMessage(message.role, result.text, result.files)


async def screened_history(
    middleware: Chain, user: Asker, history: Sequence[ClientMessage]
) -> list[ClientMessage]:
    """A client sends a refused message again with each later one, so it must not stop those too."""
    kept = []
    for message in history:
        try:
            kept.append(await screened(middleware, user, message))
        except Refused:
            kept.append(ClientMessage(message.role, "(This message was refused.)"))
    return kept


async def with_files_to_keep(
    middleware: Chain, user: Asker, history: Sequence[ClientMessage]
) -> list[ClientMessage]:
    """Screen the history's latest files, and give them ids. Of the others, only the names are kept."""
    small = [file for message in history for file in message.files if len(file.content) <= MAX_FILE_BYTES]
    kept = {}
    for file in small[-MAX_FILES:]:
        with suppress(Refused):
            kept[id(file)] = replace(await screened_file(middleware, user, file), id=new_id())
    return [
        replace(
            message, files=[kept.get(id(file)) or File(file.name, file.media_type) for file in message.files]
        )
        for message in history
    ]


def _store_history(connection: Connection, user: Asker, messages: Sequence[ClientMessage]) -> str:
    exchanges: list[list[ClientMessage]] = []
    for message in messages[-2 * turns.RECENT_TURNS :]:
        if message.role == "user" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(message)
    thread_id = new_id()
    turns.new_thread(connection, user, thread_id, messages[0].text, length=len(exchanges))
    for position, exchange in enumerate(exchanges, 1):
        _add_exchange(connection, user, turns.TurnClaim(new_id(), thread_id, position=position), exchange)
    threads.add_files(connection, thread_id, [file for each in messages for file in each.files if file.id])
    return thread_id


def _add_exchange(
    connection: Connection, user: Asker, claim: turns.TurnClaim, exchange: Sequence[ClientMessage]
) -> None:
    message, reply = (
        shortened("\n\n".join(each.text for each in exchange if each.role == role), MAX_MESSAGE_CHARACTERS)
        for role in ("user", "assistant")
    )
    attachments = list(map(Attachment.of, exchange[0].files[-MAX_FILES:]))
    # A reply that a client sends back may hold anyone's words, so the model gets it as data.
    call = ToolCall(claim.turn_id, "earlier_reply", {}, by_model=False)
    transcript = [
        Message("user", message or "(The conversation begins.)", attachments=attachments),
        Message("assistant", calls=[call]),
        Message("tool", as_data("answer", "an earlier reply", reply) or "There was none.", call_id=call.id),
    ]
    turns.add_turn(connection, claim, message, TurnRequest(user).dump(), "", background=False)
    store_turn(connection, claim, Turn(claim.thread_id, claim.turn_id, reply), transcript)
