"""A turn as an OpenAI client gets it, in whichever API it asked."""

import asyncio
import logging
import time
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from starlette.types import Receive

from trunkline.core.answers import Answer
from trunkline.core.errors import TrunklineError
from trunkline.core.events import Event, Json, Replace, Text, Turn
from trunkline.core.translation import _
from trunkline.doors.openai.errors import error_body
from trunkline.doors.openai.reply_text import ReplyText
from trunkline.doors.openai.requests import OpenAiRequest
from trunkline.doors.openai.response_formats import NoJsonReply
from trunkline.hub.bookmarks import Bookmarks
from trunkline.hub.file_links import FileLinks
from trunkline.hub.turns.live import TurnStream
from trunkline.net.streaming import KEEP_ALIVE

log = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
"""How often a stream looks whether its client has left, since that client may soon ask for the rest."""


@dataclass
class Reply(TurnStream):
    """A turn as a client sees it. Its only error is `NoJsonReply`, since a client would resend on others."""

    _stream: TurnStream
    _asked: OpenAiRequest
    _history: Bookmarks | None
    _links: FileLinks
    _receive: Receive

    def __post_init__(self) -> None:
        self.thread_id = self._stream.thread_id
        self.turn_id = self._stream.turn_id
        self._text = ReplyText(self._links, self._asked.stop_sequences, self._asked.token_limit)
        self._has_left = False

    async def batches(self, patience: float | None = None) -> AsyncGenerator[list[Event], None]:
        turn = Turn(self.thread_id, self.turn_id, outcome="failed")
        try:
            in_step = bool(self._asked.stream)
            async for batch in self._stream.batches(patience):
                if batch and isinstance(batch[-1], Turn):
                    turn = batch[-1]
                    continue
                if self._has_left:
                    await self._remember(self._text.sent)
                    return
                added = Answer()
                for event in batch:
                    added.add(event)
                if in_step and any(type(event) is Replace for event in batch):
                    in_step = self._text.restart()
                more = self._text.add(added.text) if in_step else ""
                yield [Text(more)] if more else []
            rest = self._finish(turn)
        except TrunklineError as error:
            if self._asked.wants_json:
                await self._remember(str(error))
                code = error.code if isinstance(error, NoJsonReply) else "turn_failed"
                raise NoJsonReply(code, str(error)) from None
            rest = self._text.close("\n\n" + _("This answer is incomplete. {error}", error=str(error)))
        except BaseException:  # The client has left, and may come back with as much as it got.
            if self._history:
                self._history.remember(self._text.sent, interrupted=True)
            raise
        await self._remember(self._text.sent)
        yield [Text(rest), replace(turn, answer=rest)]

    async def chunks(self, patience: float) -> AsyncGenerator[bytes, None]:
        yield self._first_chunks()
        quiet_since = time.monotonic()
        watching = asyncio.create_task(self._watch_client())
        try:
            async with aclosing(self.batches(min(patience / 2, WATCH_SECONDS))) as batches:
                async for batch in batches:
                    match batch:
                        case [Text(delta)]:
                            yield self._text_chunk(delta)
                        case [Text(delta), Turn() as turn]:
                            yield self._text_chunk(delta) + self._last_chunks(turn)
                        case _ if time.monotonic() - quiet_since < patience / 2:
                            continue
                        case _:
                            yield KEEP_ALIVE
                    quiet_since = time.monotonic()
        except NoJsonReply as error:
            yield self._error_chunk(error)
        finally:
            watching.cancel()

    @abstractmethod
    def whole(self, turn: Turn) -> Json:
        """Make the reply to a request that does not stream."""

    def whole_error(self, error: TrunklineError) -> Json:
        return error_body(error)

    @abstractmethod
    def _first_chunks(self) -> bytes: ...

    @abstractmethod
    def _text_chunk(self, delta: str) -> bytes: ...

    @abstractmethod
    def _last_chunks(self, turn: Turn) -> bytes: ...

    @abstractmethod
    def _error_chunk(self, error: NoJsonReply) -> bytes: ...

    async def _watch_client(self) -> None:
        self._has_left = (await self._receive())["type"] == "http.disconnect"

    def _finish(self, turn: Turn) -> str:
        if not self._asked.wants_json:
            return self._text.finish(turn)
        rest = self._text.finish(replace(turn, notices=[]))
        if rest != self._links.sign(turn.answer):
            cause = "A stop sequence or max_tokens would cut the JSON. It was:"
            raise NoJsonReply("response_format_not_met", f"{cause}\n\n{turn.answer}")
        return rest

    def _notices(self, turn: Turn) -> Json:
        """JSON has no room for notices, so they go in a field of their own."""
        if not (self._asked.wants_json and turn.notices):
            return {}
        return {"notices": [self._links.sign(notice.text) for notice in turn.notices]}

    async def _remember(self, reply: str) -> None:
        if self._history is None:
            return
        try:
            await self._history.remember(reply, self._has_left)
        except Exception as error:  # The answer still goes out, and the next message starts a new thread.
            log.warning("A conversation's place could not be stored: %r", type(error).__name__)
