"""Turning a request of either API into a turn, and sending the reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from fastapi import Request, Response

from trunkline.core.askers import Asker
from trunkline.core.extensions import ROUTE_HEADER
from trunkline.doors.common.agents import ASSISTANT, agent_named
from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.doors.common.languages import localized
from trunkline.doors.common.streams import TURN_HEADER, json_reply
from trunkline.doors.openai.errors import Unsupported
from trunkline.doors.openai.replies import Reply
from trunkline.doors.openai.requests import OpenAiRequest
from trunkline.doors.openai.response_formats import JsonFormat, NoJsonReply
from trunkline.doors.openai.sources import DeferredAnswer, continuation
from trunkline.doors.openai.thread_matching import submit_to_its_thread
from trunkline.doors.openai.title_requests import answer_side_request, is_side_request
from trunkline.hub.bookmarks import Bookmarks
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.turns.live import LiveTurn, TurnStream
from trunkline.net.streaming import ChunkedResponse

# Open WebUI can be set to name its user and its chat in headers.
END_USER_HEADER = "X-OpenWebUI-User-Id"
CHAT_HEADER = "X-OpenWebUI-Chat-Id"


@dataclass
class Exchange:
    """A request that has been checked, and what it asks of the hub."""

    request: Request
    body: OpenAiRequest
    user: Asker
    instructions: str
    messages: list[ClientMessage]
    agent: str | None
    json_format: JsonFormat | None
    headers: dict[str, str] = field(default_factory=dict)
    """For the reply."""

    @classmethod
    async def read(
        cls, request: Request, body: OpenAiRequest, user: Asker, system: str, messages: list[ClientMessage]
    ) -> Self:
        body.check_parameters()
        user = localized(user, body.metadata)
        agent = None
        if body.model != ASSISTANT:
            agent = agent_named(await hub_of(request).agents(user), body.model).name
        json_format = JsonFormat(body.json_format) if body.json_format else None
        if json_format:
            system = f"{system}\n\n{json_format.instructions}".strip()
        return cls(request, body, user, system, messages, agent, json_format)

    @property
    def options(self) -> dict[str, Any]:
        """Those of `Hub.submit`."""
        route = self.request.headers.get(ROUTE_HEADER, "").replace(",", " ").split()
        return {"route": route, "instructions": self.instructions, "response_format": self.body.json_format}

    @property
    def is_from_hub(self) -> bool:
        """Every request of a hub has this User-Agent, also when it uses another hub as its model."""
        return bool(self.options["route"]) or self.request.headers.get("User-Agent") == "trunkline"

    async def answer_history(self) -> tuple[TurnStream, Bookmarks | None]:
        """Answer a request that holds its whole conversation. One on the side has no bookmarks."""
        hub, user, body = hub_of(self.request), self.user, self.body
        end_user = body.safety_identifier or body.user or self.request.headers.get(END_USER_HEADER, "")
        history = hub.bookmarks(user, self.messages, end_user, self.request.headers.get(CHAT_HEADER, ""))
        if is_side_request(self.instructions, self.messages):
            turn = await answer_side_request(hub, user, self.instructions, history.messages, body.json_format)
            finished = LiveTurn(turn.thread_id, turn.turn_id)
            finished.end(turn)
            return finished, None
        if self.messages[-1].role == "assistant":
            if self.json_format:
                raise Unsupported("response_format", "a reply that is being continued cannot be whole JSON")
            return await continuation(hub, user, self.instructions, history), history
        stream = await submit_to_its_thread(hub, user, history, self.agent, self.is_from_hub, **self.options)
        self.headers[TURN_HEADER] = stream.turn_id
        return stream, history

    def formatted(self, stream: TurnStream) -> TurnStream:
        """Put the answer into JSON, if the client wants that."""
        if self.json_format is None:
            return stream
        hub = hub_of(self.request)
        convert = partial(self.json_format.convert, hub, self.user, self.messages[-1].text, stream)
        return DeferredAnswer(stream.thread_id, stream.turn_id, convert)


async def send_reply(request: Request, reply: Reply, streams: bool, headers: Mapping[str, str]) -> Response:
    patience = hub_of(request).config.keep_alive_seconds
    if streams:
        return ChunkedResponse(reply.chunks(patience), "text/event-stream", headers)
    try:
        return await json_reply(reply, patience, headers, reply.whole, reply.whole_error)
    except NoJsonReply as error:
        return json_response(reply.whole_error(error), error.status, headers)
