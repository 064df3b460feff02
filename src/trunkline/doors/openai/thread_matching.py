"""Finding a conversation's thread from the history that its client sends again.

Many people may share a key, and two of them may hold the very same history. So each reply leaves a bookmark
that only one later message can claim, and a history that fits the bookmarks of several turns claims none.
Unless the client names the person or the chat, a part of a conversation is not enough to continue it.
"""

import re
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import TrunklineError, Unavailable
from trunkline.core.events import File
from trunkline.core.words import folded
from trunkline.doors.openai.templates import find_in_template, has_same_template, split_template
from trunkline.hub.approvals.offers import CODE_LENGTH
from trunkline.hub.external_threads import Line, carry_on, fingerprint, trail_of
from trunkline.hub.file_links import without_signatures
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.store import approvals, doors
from trunkline.store.doors import Bookmark

MARK = re.compile("[\u2061-\u2064]{20}")
"""The invisible characters that ended a reply of version 0.1, and that stored chats still hold."""

_DISTINCTIVE_MESSAGES = 4
"""One exchange, such as "Thanks" and its reply, may be a stranger's by chance. Two in a row are not."""

_DECISION = (
    rf"[^\w\n]{{0,4}}(?i:approve|decline|withdraw)\W{{1,4}}([A-Za-z2-7]{{{CODE_LENGTH}}})[^\w\n]{{0,4}}"
)


class Resent:
    """One request's history. Its last line is a new message, or a reply that is to be continued."""

    def __init__(self, hub: Hub, user: Asker, lines: Sequence[Line], end_user: str, chat_id: str) -> None:
        self._hub = hub
        self._user = user
        self._database = hub.services.database
        self._marks = [found[-1] if (found := MARK.findall(line.text)) else None for line in lines]
        self.lines = [
            replace(line, text=MARK.sub("", line.text).rstrip()) if mark else line
            for line, mark in zip(lines, self._marks, strict=True)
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

    async def submit(self, agent: str | None, **options: Any) -> TurnStream:
        """Go on in the conversation's thread or, if that is in any doubt, in a new one."""
        *earlier, last = self.lines
        self._words, added = split_template(last.text)
        message = self._with_passages(last, added, agent)
        claimed, earlier_message = await self._database.write(self._claim) if earlier else (None, None)
        try:
            decision, deciding = await self._typed_decision(message.text, earlier_message)
            if deciding:
                self._words = decision
                message = Line("user", decision)
            thread_id = deciding or (claimed.thread_id if claimed else None)
            options |= {"agent": agent, "from_person": bool(deciding)}
            stream = await carry_on(self._hub, self._user, thread_id, [*earlier, message], **options)
        except TrunklineError:
            if claimed:
                with suppress(Unavailable):
                    await self._database.write(lambda db: doors.set_claimed(db, claimed, False))
            raise
        # A decision goes to the thread that asked for it, which this conversation may have left since.
        if not deciding or (claimed and claimed.thread_id == stream.thread_id):
            self._thread_id = stream.thread_id
            self._turn_id = stream.turn_id
        return stream

    async def find_last_turn(self) -> str | None:
        """The id of the turn that gave the last line, which is a reply, if only one turn can have."""
        if bookmark := await self._database.read(lambda db: self._own_bookmark(db, len(self.lines))):
            self._continued = bookmark
            self._thread_id = bookmark.thread_id
            self._turn_id = bookmark.mark
        return self._turn_id or None

    def remember(self, reply: str, interrupted: bool) -> Awaitable[None]:
        """Leave bookmarks after the reply, even if not awaited. If `interrupted`, the client has a part."""
        lines = self.lines
        if lines[-1].role == "assistant":
            reply = lines[-1].text + reply
            lines = lines[:-1]
        bookmarks = self._new_bookmarks(lines, MARK.sub("", reply), interrupted)

        def write(connection: Connection) -> None:
            if self._continued and not doors.drop_unclaimed(connection, self._continued):
                return
            if bookmarks:
                _add_bookmarks(connection, bookmarks)

        return self._database.write(write)

    def _with_passages(self, last: Line, added: str, agent: str | None) -> Line:
        """The person's words come first, so that an `@name` counts and the thread is named after them."""
        if not added:
            return last
        if agent or self._hub.services.model.is_language_model:
            return replace(last, text=f"{self._words}\n\n{added}")
        # Local matching would take each sentence of a document for a request.
        passages = File("passages.txt", "text/plain", added.encode())
        return Line("user", self._words, [*last.files, passages])

    def _new_bookmarks(self, lines: Sequence[Line], reply: str, interrupted: bool) -> list[Bookmark]:
        """One for each form in which the client may send this exchange again. The plain one is the first."""
        if self._thread_id is None:
            return []
        scope = self._scopes[0]
        earlier = trail_of(lines[:-1])
        sent = lines[-1].text
        words = self._words or sent
        answer = trail_of([Line("assistant", reply)])
        trails = {}
        for text in dict.fromkeys([words, sent]):
            message = trail_of([Line("user", text)])
            trails[fingerprint(scope, message + answer)] = earlier + message + answer
            if interrupted:
                trails[fingerprint(scope, "interrupted", message)] = earlier + message
        if "\n" in words:  # It may be a template that is not known here.
            trails[fingerprint(scope, "wrapped", answer)] = earlier
        return [Bookmark(key, self._turn_id, trail, self._thread_id) for key, trail in trails.items()]

    def _own_bookmark(self, connection: Connection, length: int) -> Bookmark | None:
        """The one that follows the first `length` lines, unless it might be another conversation's."""
        found, is_sure = self._bookmarks(connection, length)
        bookmark = _only(found) if is_sure else None
        if bookmark and not self._marks[length - 1] and doors.has_deleted_twin(connection, bookmark):
            return None
        return bookmark

    def _bookmarks(self, connection: Connection, length: int) -> tuple[list[Bookmark], bool]:
        """Those that end as the first `length` lines do, and whether that is enough to trust the first."""
        lines = self.lines[:length]
        if [line.role for line in lines[-2:]] != ["user", "assistant"]:
            return [], False
        trail = trail_of(lines)
        message = trail_of(lines[-2:-1])
        answer = trail_of(lines[-1:])
        earlier = trail.removesuffix(message + answer)
        words = lines[-2].text.strip()
        shown = without_signatures(lines[-1].text).strip()
        for scope in self._scopes:
            key = fingerprint(scope, message + answer)
            if mark := self._marks[length - 1]:
                if found := [
                    b for b in doors.find_bookmarks(connection, key, mark) if b.trail.endswith(trail)
                ]:
                    return found, True
                continue
            wrapped = fingerprint(scope, "wrapped", answer)
            interrupted = fingerprint(scope, "interrupted", message)
            found = [
                *doors.fitting_bookmarks(connection, key, trail),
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
                return found, first.trail == earlier and has_same_template(self.lines[-1].text, sent, words)
            return found, first.trail == (trail if first.key == key else earlier + message)
        return [], False

    def _claim(self, connection: Connection) -> tuple[Bookmark | None, str | None]:
        """The history's bookmark and, if the new message may hold a decision, the one before as it came."""
        bookmark = self._own_bookmark(connection, len(self.lines) - 1)
        if bookmark is None or not doors.set_claimed(connection, bookmark, True):
            return None, None
        may_decide = "\n" in self._words and re.search(_DECISION, self._words)
        return bookmark, doors.message_of_turn(connection, bookmark.mark) if may_decide else None

    async def _typed_decision(self, message: str, earlier_message: str | None) -> tuple[str, str | None]:
        """A command such as `approve CODE` with its thread, provided that this history came from there."""
        words = self._words.strip()
        if earlier_message and (earlier_words := self.lines[-3].text.strip()):
            words = find_in_template(_DECISION, message, earlier_message, earlier_words) or words
        if len(words) > 40 or not (typed := re.fullmatch(_DECISION, folded(words))):
            return "", None
        code = typed[1].upper()
        shown = (at for at, line in enumerate(self.lines) if line.role == "assistant" and code in line.text)
        if (at := next(shown, None)) is None:
            return "", None

        def look(connection: Connection) -> str | None:
            approval = approvals.find_own(connection, self._user, "code", code)
            found, _ = self._bookmarks(connection, at + 1)  # The code is proof enough.
            bookmark = _only(found)
            ours = approval and bookmark and approval.thread_id == bookmark.thread_id
            return bookmark.thread_id if bookmark and ours else None

        return words, await self._database.read(look)


def _only(bookmarks: Sequence[Bookmark]) -> Bookmark | None:
    return bookmarks[0] if len({bookmark.mark for bookmark in bookmarks}) == 1 else None


def _add_bookmarks(connection: Connection, bookmarks: Sequence[Bookmark]) -> None:
    twins = doors.fitting_bookmarks(connection, bookmarks[0].key, bookmarks[0].trail)
    for bookmark in bookmarks:
        doors.add_bookmark(connection, bookmark._replace(claimed=bool(twins)))
