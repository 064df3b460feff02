"""Finding a conversation's thread from the history that its client sends again.

Many people may share a key, and two of them may hold the very same history. So each reply leaves a bookmark
that only one later message can claim, and a history that fits the bookmarks of several turns claims none.
Unless the client names the person or the chat, a part of a conversation is not enough to continue it.
"""

import re
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Unavailable
from trunkline.core.words import folded
from trunkline.hub.approvals.offers import CODE_LENGTH
from trunkline.hub.external_threads import ClientMessage, fingerprint, hashes_of
from trunkline.hub.file_links import without_signatures
from trunkline.hub.turns.live import TurnStream
from trunkline.store import approvals, doors
from trunkline.store.database import Database
from trunkline.store.doors import Bookmark

MARK = re.compile("[\u2061-\u2064]{20}")
"""The invisible characters that ended a reply of version 0.1, and that stored chats still hold."""

DECISION = (
    rf"[^\w\n]{{0,4}}(?i:approve|decline|withdraw)\W{{1,4}}([A-Za-z2-7]{{{CODE_LENGTH}}})[^\w\n]{{0,4}}"
)

TEMPLATE_EDGE = 10
"""So many characters, at an edge of what a client put around a person's words, identify its template."""
TEMPLATE_PLACES = 5
_DISTINCTIVE_MESSAGES = 4
"""One exchange, such as "Thanks" and its reply, may be a stranger's by chance. Two in a row are not."""


class Bookmarks:
    """The bookmarks of one request's history, which ends in a new message or a reply to be continued."""

    def __init__(
        self, database: Database, user: Asker, messages: Sequence[ClientMessage], end_user: str, chat_id: str
    ) -> None:
        self._user = user
        self._database = database
        self._marks = [found[-1] if (found := MARK.findall(message.text)) else None for message in messages]
        self.messages = [
            replace(message, text=MARK.sub("", message.text).rstrip()) if mark else message
            for message, mark in zip(messages, self._marks, strict=True)
        ]
        chat = chat_id or next(filter(None, reversed(self._marks)), "")
        person = (user.tenant, user.id, end_user)
        self._anyone = (user.tenant, user.id, "")
        self._scopes = [(*person, chat), person] if chat else [person]
        """New bookmarks go under the first. The chat may have begun before it could be told from others."""
        self._thread_id: str | None = None
        self._turn_id = ""
        self._words = ""
        self._continued: Bookmark | None = None

    async def claim(self) -> Bookmark | None:
        """Claim the bookmark that the new message follows, so that no other conversation can."""

        def write(connection: Connection) -> Bookmark | None:
            bookmark = self._own_bookmark(connection, len(self.messages) - 1)
            return bookmark if bookmark and doors.set_claimed(connection, bookmark, True) else None

        return await self._database.write(write) if len(self.messages) > 1 else None

    async def release(self, bookmark: Bookmark) -> None:
        with suppress(Unavailable):
            await self._database.write(lambda db: doors.set_claimed(db, bookmark, False))

    async def message_of(self, bookmark: Bookmark) -> str | None:
        """Read the message of the turn that left the bookmark, as it came."""
        return await self._database.read(lambda db: doors.message_of_turn(db, bookmark.mark))

    async def thread_to_decide_in(self, words: str) -> str | None:
        """Find the thread for a command such as `approve CODE`, provided that the history came from there."""
        code = code_to_decide(words)
        if code is None:
            return None
        shown = [at for at, it in enumerate(self.messages) if it.role == "assistant" and code in it.text]

        def read(connection: Connection) -> str | None:
            approval = approvals.find_own(connection, self._user, "code", code)
            found, _ = self._bookmarks(connection, shown[0] + 1)  # The code is proof enough.
            bookmark = _only(found)
            ours = approval and bookmark and approval.thread_id == bookmark.thread_id
            return bookmark.thread_id if bookmark and ours else None

        return await self._database.read(read) if shown else None

    def follow(self, stream: TurnStream, words: str) -> None:
        """Note the turn that answers the new message. `words` are the part of it that the person typed."""
        self._thread_id = stream.thread_id
        self._turn_id = stream.turn_id
        self._words = words

    async def find_last_turn(self) -> str | None:
        """Find the turn that gave the last message, which is a reply, if only one turn can have."""
        if bookmark := await self._database.read(lambda db: self._own_bookmark(db, len(self.messages))):
            self._continued = bookmark
            self._thread_id = bookmark.thread_id
            self._turn_id = bookmark.mark
        return self._turn_id or None

    def remember(self, reply: str, interrupted: bool) -> Awaitable[None]:
        """Leave bookmarks after the reply, even if not awaited. If `interrupted`, the client has a part."""
        messages = self.messages
        if messages[-1].role == "assistant":
            reply = messages[-1].text + reply
            messages = messages[:-1]
        bookmarks = self._new_bookmarks(messages, MARK.sub("", reply), interrupted)

        def write(connection: Connection) -> None:
            if self._continued and not doors.drop_unclaimed(connection, self._continued):
                return
            twins = bookmarks and doors.fitting_bookmarks(connection, bookmarks[0].key, bookmarks[0].hashes)
            for bookmark in bookmarks:
                doors.add_bookmark(connection, bookmark._replace(claimed=bool(twins)))

        return self._database.write(write)

    def _new_bookmarks(
        self, messages: Sequence[ClientMessage], reply: str, interrupted: bool
    ) -> list[Bookmark]:
        """Make one for each form in which the client may send this exchange again, the plain one first."""
        if self._thread_id is None:
            return []
        scope = self._scopes[0]
        earlier = hashes_of(messages[:-1])
        sent = messages[-1].text
        words = self._words or sent
        answer = hashes_of([ClientMessage("assistant", reply)])
        forms = {}
        for text in dict.fromkeys([words, sent]):
            message = hashes_of([ClientMessage("user", text)])
            forms[fingerprint(scope, message + answer)] = earlier + message + answer
            if interrupted:
                forms[fingerprint(scope, "interrupted", message)] = earlier + message
        if "\n" in words:  # It may be a template that is not known here.
            forms[fingerprint(scope, "wrapped", answer)] = earlier
        return [Bookmark(key, self._turn_id, hashes, self._thread_id) for key, hashes in forms.items()]

    def _own_bookmark(self, connection: Connection, length: int) -> Bookmark | None:
        """Find the one after the first `length` messages, unless another conversation might own it."""
        found, is_sure = self._bookmarks(connection, length)
        bookmark = _only(found) if is_sure else None
        if bookmark and not self._marks[length - 1] and doors.has_deleted_twin(connection, bookmark):
            return None
        return bookmark

    def _bookmarks(self, connection: Connection, length: int) -> tuple[list[Bookmark], bool]:
        """Find those that end as the first `length` messages do, and say whether the first can be trusted."""
        messages = self.messages[:length]
        if [each.role for each in messages[-2:]] != ["user", "assistant"]:
            return [], False
        hashes = hashes_of(messages)
        message = hashes_of(messages[-2:-1])
        answer = hashes_of(messages[-1:])
        earlier = hashes.removesuffix(message + answer)
        words = messages[-2].text.strip()
        shown = without_signatures(messages[-1].text).strip()
        for scope in self._scopes:
            key = fingerprint(scope, message + answer)
            if mark := self._marks[length - 1]:
                if found := [
                    b for b in doors.find_bookmarks(connection, key, mark) if b.hashes.endswith(hashes)
                ]:
                    return found, True
                continue
            wrapped = fingerprint(scope, "wrapped", answer)
            interrupted = fingerprint(scope, "interrupted", message)
            found = [
                *doors.fitting_bookmarks(connection, key, hashes),
                *doors.bookmarks_by_reply(connection, interrupted, earlier + message, shown),
                *doors.bookmarks_by_message(connection, wrapped, earlier, words),
            ]
            if not found:
                continue
            if scope != self._anyone or length >= _DISTINCTIVE_MESSAGES:
                return found, True
            first = found[0]
            if first.key == wrapped:
                sent = doors.message_of_turn(connection, first.mark) or ""
                return found, first.hashes == earlier and _has_same_template(
                    self.messages[-1].text, sent, words
                )
            return found, first.hashes == (hashes if first.key == key else earlier + message)
        return [], False


def code_to_decide(words: str) -> str | None:
    """Return the code of a message that is only a command such as `approve CODE`."""
    command = re.fullmatch(DECISION, folded(words)) if len(words) <= 40 else None
    return command[1].upper() if command else None


def _only(bookmarks: Sequence[Bookmark]) -> Bookmark | None:
    return bookmarks[0] if len({bookmark.mark for bookmark in bookmarks}) == 1 else None


def _has_same_template(message: str, earlier_message: str, earlier_words: str) -> bool:
    """Say whether the message repeats an edge of what stood around the person's words the last time."""
    around = [piece.strip() for piece in earlier_message.split(earlier_words or None, TEMPLATE_PLACES)]
    edges = [edge for piece in around for edge in (piece[:TEMPLATE_EDGE], piece[-TEMPLATE_EDGE:])]
    return any(len(edge) == TEMPLATE_EDGE and edge in message for edge in edges)
