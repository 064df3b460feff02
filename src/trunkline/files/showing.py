"""Showing a conversation's files to its model, within a budget.

A file is shown with the message that it came with, and alike in later turns, so providers can cache it.
"""

import hashlib
import time
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from trunkline.core.attachments import Attachment, Reading
from trunkline.core.caching import cached_on_subject
from trunkline.core.errors import Failed, MiddlewareError
from trunkline.core.events import File, Notice
from trunkline.core.requests import Request
from trunkline.core.tools import Tool
from trunkline.files.formats import read_file
from trunkline.files.screening import screened_text
from trunkline.files.wording import DATA_RULE, for_model, for_user
from trunkline.middleware.base import CallModel
from trunkline.middleware.chain import Chain
from trunkline.models.adaptive import ANSWER_TOKENS
from trunkline.models.base import Message, Model, ModelReply, ModelRequest
from trunkline.models.tokens import IMAGE_TOKENS, estimate_tokens, first_tokens
from trunkline.models.toolset import tools_tokens
from trunkline.net.caching import ExpiringCache

MAX_SHOWN = 20
MAX_REMEMBERED = 10
MIN_TOKENS = 128
CACHED_READINGS = 64
CACHE_SECONDS = 600
_LABEL_TOKENS = 50


@dataclass(eq=False)
class TurnFiles:
    """The files that one turn's model is shown: those of its request, and those of earlier turns."""

    request: Request
    model: Model
    middleware: Chain
    tokens: int
    """The most that all the files may take of one call to the model. With 0, none is read."""
    load: Callable[[str], Awaitable[File | None]] | None = None
    """Gets a file by its id, where files are kept."""

    def __post_init__(self) -> None:
        kept = (file if self.load else replace(file, id="") for file in self.request.files)
        self.attachments = list(map(Attachment.of, kept))
        self._readings: dict[Attachment, Reading] = {}
        self._shown: dict[Attachment, Reading] = {}
        self._wanted: list[Attachment] = []
        self._earlier: list[Sequence[Attachment]] = []

    @property
    def size(self) -> int:
        """The tokens that the files add to a call."""
        return sum(_size(reading) + _LABEL_TOKENS for reading in self._shown.values())

    @property
    def texts(self) -> list[str]:
        """What the model was shown of each file as text."""
        return [reading.text for reading in self._shown.values() if reading.text]

    async def prepare(self, history: Sequence[Message], instructions: str, tools: Sequence[Tool]) -> None:
        """Read the files and share out the room, once in a turn."""
        self._earlier = [message.attachments for message in history if message.attachments]
        if self._shown or not (self._earlier or self.attachments) or not self.model.is_language_model:
            return
        room = self.tokens
        if window := self.model.window:
            # Half of what is free is left to the conversation. Rounding keeps it the same between turns.
            free = window - estimate_tokens(instructions) - tools_tokens(tools, window) - ANSWER_TOKENS
            room = min(room, free // 2 // MIN_TOKENS * MIN_TOKENS)
        await self._share_out(room)

    async def call_model(self, request: ModelRequest, proceed: CallModel) -> ModelReply:
        """Make the call with the files in its messages."""
        if not self._shown:
            return await proceed(request)
        while True:
            try:
                reply = await proceed(replace(request, messages=self._with_files(request.messages)))
                break
            except Failed as error:
                # The window may be smaller than was known, and nothing below cuts a user's message.
                room = sum(map(_size, self._shown.values())) // 2
                if error.failure.kind != "context_full" or room < MIN_TOKENS:
                    raise
                await self._share_out(room)
        if reply.missed_images:
            self._shown |= {
                each: Reading(problem="no_vision") for each, it in self._shown.items() if it.image
            }
        return reply

    def notices(self, passed_on: Collection[str]) -> list[Notice]:
        """Word what the model missed of this message's files, except those that something else got whole."""
        if self.model.is_language_model:
            readings = {each: self._shown[each] for each in self._wanted}
        else:
            readings = dict.fromkeys(self.attachments, Reading(problem="no_model"))
        missed = (each for each in readings if each.name not in passed_on)
        return [notice for each in missed for notice in for_user(each, readings[each])]

    async def _share_out(self, room: int) -> None:
        """The files that the message brings or names come first, and then each earlier message's in turn."""
        words = self.request.text.lower()
        brought = {each.name for each in self.attachments}
        latest = {each.name: each for group in self._earlier for each in group if each.name not in brought}
        wanted = [*self.attachments, *(each for name, each in latest.items() if name.lower() in words)]
        shown: dict[Attachment, Reading] = {}
        for group in (wanted, *reversed(self._earlier)):
            readings: dict[Attachment, Reading] = {}
            for each in (each for each in group if each not in shown):
                has_room = room >= MIN_TOKENS and len(shown) + len(readings) < MAX_SHOWN
                skipped = Reading(problem="no_room" if self.tokens else "switched_off")
                readings[each] = await self._reading_of(each) if has_room else skipped
            # Small files stay whole, and the large ones share the rest equally.
            for done, each in enumerate(sorted(readings, key=lambda each: _size(readings[each]))):
                portion = room if readings[each].image else room // (len(readings) - done)
                shown[each] = _cut(readings[each], portion)
                room -= _size(shown[each])
        self._wanted = wanted
        self._shown = shown

    def _with_files(self, messages: Sequence[Message]) -> list[Message]:
        result = list(messages)
        present = {each for message in messages for each in message.attachments}
        # The first message takes over the files of those that no longer fit.
        homeless = [each for each in self._shown if each not in present][:MAX_SHOWN]
        for at, message in enumerate(messages):
            if attachments := [*(homeless if at == 0 else ()), *message.attachments]:
                result[at] = self._rendered(message, attachments)
        return result

    def _rendered(self, message: Message, attachments: Sequence[Attachment]) -> Message:
        readings = {each: self._shown[each] for each in attachments}
        sections = [message.text, *(for_model(each, reading) for each, reading in readings.items())]
        if not all(reading.problem for reading in readings.values()):
            sections.append(DATA_RULE)
        images = [
            File(each.name, it.media_type, b64decode(it.image)) for each, it in readings.items() if it.image
        ]
        return replace(message, text="\n".join(sections), images=images, attachments=())

    async def _reading_of(self, attachment: Attachment) -> Reading:
        if attachment not in self._readings:
            self._readings[attachment] = attachment.reading or await self._read(attachment)
        reading = self._readings[attachment]
        if not attachment.id:
            attachment.reading = reading
        return Reading(problem="no_vision") if reading.image and not self.model.takes_images else reading

    async def _read(self, attachment: Attachment) -> Reading:
        user = self.request.asker
        file = None
        if not attachment.id and attachment in self.attachments:
            file = self.request.files[self.attachments.index(attachment)]
        identity = hashlib.sha256(file.content).digest() if file else attachment.id
        key = (user.tenant, user.id, attachment.name, attachment.media_type, identity, self.tokens)
        cache = _cache_of(self.middleware)
        if cached := cache.get(key):
            return cached
        if attachment.id and self.load:
            file = await self.load(attachment.id)
        if file is None:
            return Reading(problem="gone")
        reading = await read_file(file, user)
        try:
            text = await screened_text(self.middleware, user, file.name, reading.text)
        except MiddlewareError:
            return Reading(problem="refused")
        reading = replace(reading, text=text)
        return cache.put(key, _cut(reading, self.tokens), time.time() + CACHE_SECONDS)


def with_few_readings(messages: list[Message]) -> list[Message]:
    """Forget what all but the latest files held, so that a specialist's memory stays small."""
    attachments = [each for message in messages for each in message.attachments]
    for attachment in attachments[:-MAX_REMEMBERED]:
        attachment.reading = None
    return messages


@cached_on_subject
def _cache_of(middleware: Chain) -> ExpiringCache[Reading]:
    """A reading has passed through middleware, so each chain has a cache of its own."""
    return ExpiringCache(CACHED_READINGS)


def _size(reading: Reading) -> int:
    return IMAGE_TOKENS if reading.image else estimate_tokens(reading.text)


def _cut(reading: Reading, tokens: int) -> Reading:
    if _size(reading) <= tokens:
        return reading
    start = first_tokens(reading.text, tokens)
    if not start:
        return Reading(problem="no_room")
    # Half a line may end in half a figure.
    whole_lines = start.rpartition("\n")[0]
    text = whole_lines if len(whole_lines) > len(start) // 2 else start
    return replace(reading, text=text, share=reading.share * len(text) / len(reading.text))
