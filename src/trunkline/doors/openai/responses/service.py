"""Creating, reading, cancelling and deleting a user's responses."""

import time
from dataclasses import replace

from fastapi import Request, Response

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import Json, Turn
from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.doors.common.streams import TURN_HEADER
from trunkline.doors.openai.errors import NoPreviousResponse, NoSuchResponse, Unsupported
from trunkline.doors.openai.exchanges import Exchange, send_reply
from trunkline.doors.openai.response_formats import JsonFormat, NoJsonReply
from trunkline.doors.openai.responses.chains import follow
from trunkline.doors.openai.responses.replies import MESSAGE_PREFIX, RESPONSE_PREFIX, ResponseReply
from trunkline.doors.openai.responses.requests import ResponseRequest
from trunkline.doors.openai.sources import DeferredAnswer
from trunkline.hub.bookmarks import Bookmarks
from trunkline.hub.external_threads import HASHED_MESSAGES
from trunkline.hub.saved_responses import SavedResponse
from trunkline.hub.turns.live import TurnStream

# Messages and instructions are left out, since only the turn may keep them, as middleware has left them.
_SAVED_PARAMETERS = {"model", "previous_response_id", "max_output_tokens", "metadata", "text", "background"}


class Responses:
    def __init__(self, request: Request, user: Asker) -> None:
        self._request = request
        self._hub = hub_of(request)
        self._user = user
        self._saved = self._hub.saved_responses(user)

    async def create(self, body: ResponseRequest) -> Response:
        if body.background and body.store is False:
            raise Unsupported("background", "a response that is not stored cannot be fetched later")
        items = await self._with_references_read(body.items)
        exchange = await Exchange.read(self._request, body, self._user, *body.conversation_of(items))
        note: Json = {"created": int(time.time()), "request": body.model_dump(include=_SAVED_PARAMETERS)}
        history = None
        if body.previous_response_id:
            previous = await self._saved.find(body.previous_response_id.removeprefix(RESPONSE_PREFIX))
            if previous is None:
                raise NoPreviousResponse(body.previous_response_id)
            try:
                stream, note["threads"], note["detour"] = await follow(exchange, previous)
            except NotFound:  # Its thread was deleted just now.
                raise NoPreviousResponse(body.previous_response_id) from None
            exchange.headers[TURN_HEADER] = stream.turn_id
        else:
            stream, history = await exchange.answer_history()
        saved = SavedResponse(stream.turn_id, stream.thread_id, note)
        is_stored = body.store is not False and bool(stream.thread_id)
        if is_stored:
            # Before the client learns the id, so that the id still works if this process is killed.
            await self._saved.add(saved, claimed=bool(note.get("detour")))
        elif stream.thread_id:
            await self._saved.add_unstored(saved)
        stream = self._in_format(stream, saved, exchange.json_format, exchange.messages[-1].text)
        reply = self._reply(stream, body, saved, history)
        if body.background and is_stored and not body.stream:
            return json_response(reply.in_progress(), headers=exchange.headers)
        return await send_reply(self._request, reply, bool(body.stream), exchange.headers)

    async def read(self, response_id: str) -> Json:
        saved = await self._get(response_id)
        body = ResponseRequest.model_validate(saved.note["request"])
        stream = await self._hub.attach(self._user, saved.turn_id)
        if not await _has_ended(stream):
            return self._reply(stream, body, saved).in_progress()
        json_format = JsonFormat(body.json_format) if body.json_format else None
        reply = self._reply(self._in_format(stream, saved, json_format), body, saved)
        try:
            return reply.whole(await reply.result())
        except NoJsonReply as error:
            return reply.failed(error)

    async def cancel(self, response_id: str) -> Json:
        saved = await self._get(response_id)
        await self._hub.stop(self._user, saved.thread_id, saved.turn_id)
        await (await self._hub.attach(self._user, saved.turn_id)).result()
        return await self.read(response_id)

    async def delete(self, response_id: str) -> None:
        await self._saved.delete(await self._get(response_id))

    async def _get(self, response_id: str) -> SavedResponse:
        if saved := await self._saved.find(response_id.removeprefix(RESPONSE_PREFIX)):
            return saved
        raise NoSuchResponse(response_id)

    async def _with_references_read(self, items: list[object]) -> list[object]:
        """Some clients send an earlier reply as its id alone. Of a long history, the latest are read."""
        items = list(items)
        for at, item in list(enumerate(items))[-HASHED_MESSAGES:]:
            match item:
                case {"type": "item_reference", "id": str(item_id)}:
                    response_id = RESPONSE_PREFIX + item_id.removeprefix(MESSAGE_PREFIX)
                    output = (await self.read(response_id))["output"]
                    items[at] = output[0] if output else item
        return items

    def _reply(
        self,
        stream: TurnStream,
        body: ResponseRequest,
        saved: SavedResponse,
        history: Bookmarks | None = None,
    ) -> ResponseReply:
        links = self._hub.file_links(stream.thread_id)
        return ResponseReply(stream, body, history, links, self._request.receive, saved.note["created"])

    def _in_format(
        self, stream: TurnStream, saved: SavedResponse, json_format: JsonFormat | None, question: str = ""
    ) -> TurnStream:
        """Converting an answer to JSON may take the model, so it is done once, and its outcome is saved."""
        if json_format is None:
            return stream

        async def convert() -> Turn:
            match saved.note:
                case {"json": converted}:
                    return replace(await stream.result(), **converted)
                case {"no_json": [code, message]}:
                    raise NoJsonReply(code, message)
            try:
                turn = await json_format.convert(self._hub, self._user, question, stream)
            except NoJsonReply as error:
                await self._saved.update(
                    saved._replace(note=saved.note | {"no_json": [error.code, str(error)]})
                )
                raise
            converted = {name: getattr(turn, name) for name in ("answer", "input_tokens", "output_tokens")}
            await self._saved.update(saved._replace(note=saved.note | {"json": converted}))
            return turn

        return DeferredAnswer(stream.thread_id, stream.turn_id, convert)


async def _has_ended(stream: TurnStream) -> bool:
    """A stream's first batch comes at once, and holds all that has happened so far."""
    async for batch in stream.batches():
        return isinstance(batch[-1], Turn)
    return True
