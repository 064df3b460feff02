"""Asking a Chat Completions or Responses endpoint, with the clients that the hub has for its own model."""

import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

import orjson

from trunkline.a2a.client.failures import ErrorReply, error_reply, failure_of_task
from trunkline.a2a.client.peer import MAX_ERROR_BYTES
from trunkline.connectors.base import Link
from trunkline.core.agents import Agent, Events, streamed
from trunkline.core.answers import Answer
from trunkline.core.attachments import Attachment, Reading
from trunkline.core.cards import Card
from trunkline.core.errors import Failed
from trunkline.core.events import Emit, File, Notice, Replace, SignIn, Text
from trunkline.core.extensions import ROUTE_HEADER
from trunkline.core.failures import Failure, FailureKind
from trunkline.core.requests import HistoryMessage, Request
from trunkline.core.text import well_formed
from trunkline.core.tools import Context
from trunkline.core.translation import _, lazy
from trunkline.core.words import folded
from trunkline.files.formats import read_file
from trunkline.files.wording import for_model, for_user
from trunkline.models.base import Message, ModelReply, ModelRequest, OnText
from trunkline.models.chat import ChatCompletions
from trunkline.models.client import ApiRequest
from trunkline.models.failures import MAX_REPLY_CHARACTERS, Refusal
from trunkline.models.providers import RESPONSES_PATH, Endpoint
from trunkline.models.quirks import Quirks
from trunkline.models.responses import Responses
from trunkline.models.streaming import OpenAIClient
from trunkline.models.thoughts import ThoughtFilter
from trunkline.net.http import Response, SignInNeeded

_NO_QUIRKS = Quirks()
_CANNOT_STREAM = re.compile(r"\bstream(ing)?\b", re.IGNORECASE)
_HUBS_APPROVAL = re.compile(r"Reply `approve (\w+)` or `decline \1`")
_CUT_OFF = lazy("The answer stops early, at the agent's length limit or content filter.")
# The clients speak of "the model", and of its settings.
_REWORDED: dict[FailureKind, str] = {
    "disconnected": lazy("its reply broke off before its end"),
    "protocol": lazy("its reply was not a chat completion or a response"),
    "too_large": lazy("its reply was over the limit of {limit:,} characters", limit=MAX_REPLY_CHARACTERS),
}


class OpenAIAgent(Agent):
    def __init__(self, card: Card, url: str, model: str, link: Link) -> None:
        self.card = card
        self._model = model
        self._link = link
        self._streams = True
        # The clients only write requests and read replies. They are sent from here, with the link's access.
        endpoint = Endpoint("", model, url, None, {}, {}, None, connect_timeout=0, idle_timeout=0)
        http = link.host.http
        self._clients: list[OpenAIClient] = [Responses(endpoint, http)]
        if not url.partition("?")[0].endswith(RESPONSES_PATH):
            self._clients.insert(0, ChatCompletions(endpoint, http))

    @property
    def dialect(self) -> str:
        return "Responses" if isinstance(self._clients[0], Responses) else "Chat Completions"

    def ask(self, request: Request) -> Events:
        return streamed(partial(self._answer, request))

    async def _answer(self, request: Request, emit: Emit) -> None:
        try:
            _refuse_decisions(request)
            message, caveats = await self._with_files(request)
            await self._converse(request, message, emit)
            for caveat in caveats:
                emit(caveat)
        except SignInNeeded as needed:
            emit(SignIn(_("Link your account to use this agent."), needed.url))
        except Failed as error:
            emit(error.failure)

    async def _with_files(self, request: Request) -> tuple[Message, list[Notice]]:
        """Return the message to send, and what the user must know of files that it holds only in part."""
        sections = [well_formed(request.text)]
        images = []
        caveats = []
        for file in request.files:
            is_allowed = self._link.host.reads_files
            reading = await read_file(file, request.asker) if is_allowed else Reading(problem="switched_off")
            attachment = Attachment.of(file)
            caveats += for_user(attachment, reading)
            sections.append(for_model(attachment, reading))
            if reading.image:
                images.append(File(file.name, reading.media_type, b64decode(reading.image)))
        return Message("user", "\n".join(sections), images=images), caveats

    async def _converse(self, request: Request, message: Message, emit: Emit) -> None:
        """Ask, with less and less of the history for as long as the server says that it does not fit."""
        history = request.history
        while True:
            try:
                return await self._relay(request, [*_alternating(history), message], emit)
            except ErrorReply as error:
                if not (history and error.failure.kind in ("context_full", "too_large")):
                    raise
                history = history[len(history) - len(history) // 4 * 2 :]

    async def _relay(self, request: Request, messages: list[Message], emit: Emit) -> None:
        thoughts = ThoughtFilter(ModelRequest("", messages, (), Context(request, emit)), False)

        said = Answer()

        def say(event: Text | Replace) -> None:
            said.add(event)
            emit(event)

        def on_text(text: str) -> None:
            if answer := thoughts.feed(text):
                say(Text(answer))

        reply = await self._send_somehow(request, messages, on_text)
        if rest := thoughts.rest(reply.cut_off):
            say(Text(rest))
        if (corrected := thoughts.correction(reply.message.text)) is not None:
            say(Replace(corrected))
        if reply.cut_off and said.text.strip():
            emit(Notice("warning", _CUT_OFF))
        elif reply.cut_off:
            emit(Failure("limit", lazy("its answer was cut off by its length limit or its content filter")))
        elif reply.message.calls:
            emit(
                Failure(
                    "protocol", lazy("it asked its caller to run a tool, which the hub does not do for it")
                )
            )

    async def _send_somehow(self, request: Request, messages: list[Message], on_text: OnText) -> ModelReply:
        """Try the other API, or no stream, after a refusal that shows that nothing ran. Keep what worked."""
        refusals: list[ErrorReply] = []
        ways = [(client, self._streams) for client in self._clients]
        for client, streams in ways:
            try:
                reply = await self._send(client, streams, request, messages, on_text)
            except ErrorReply as error:
                if (
                    streams
                    and error.http_status in (400, 422)
                    and _CANNOT_STREAM.search(error.failure.detail)
                ):
                    ways[len(refusals) + 1 :] = [(client, False)]
                elif not error.wrong_dialect:
                    raise
                refusals.append(error)
            else:
                self._clients = [client, *(other for other in self._clients if other is not client)]
                self._streams = streams
                return reply
        raise refusals[0]

    async def _send(
        self, client: OpenAIClient, streams: bool, request: Request, messages: list[Message], on_text: OnText
    ) -> ModelReply:
        fields = {"stream": streams} | ({"model": self._model} if self._model else {})
        if isinstance(client, Responses):
            fields["store"] = False  # The hub sends the history, so the server need keep nothing.
        body = orjson.dumps(client.body(ApiRequest("", 0, messages, (), False, fields, _NO_QUIRKS)))
        private = {**self._link.identify(request), ROUTE_HEADER: ", ".join(request.route)}
        async with self._link.host.http.request(
            "POST",
            client.url,
            self._link.access,
            body=body,
            headers={"Content-Type": "application/json"},
            private_headers=private,
            user=request.user,
        ) as response:
            await _raise_for_status(response)
            try:
                return await client.read(response, on_text)
            except Failed as error:
                raise Failed(_as_an_agents(error)) from None


async def _raise_for_status(response: Response) -> None:
    if response.status != 200:
        said = b""
        with suppress(Failed):
            said = await response.read(MAX_ERROR_BYTES)
        raise error_reply(None, said, response.status, response.retry_after)


def _as_an_agents(error: Failed) -> Failure:
    """The server took the request and may have acted on it, so none of these invites a resend."""
    failure = error.failure
    if isinstance(error, Refusal) and failure.kind != "protocol":
        return failure_of_task("failed", error.said, {}, produced=True)
    if failure.text.startswith("the model"):
        return replace(failure, text=_REWORDED[failure.kind], retryable=False)
    return failure


def _alternating(history: Sequence[HistoryMessage]) -> list[Message]:
    """Many chat templates insist that the user begins, and that the two sides take turns."""
    runs = groupby(history, key=lambda message: message.role)
    messages = [Message(role, well_formed("\n\n".join(each.text for each in run))) for role, run in runs]
    if messages and messages[0].role != "user":
        del messages[0]
    return messages[:-1] if messages and messages[-1].role == "user" else messages


def _refuse_decisions(request: Request) -> None:
    """A gateway can hide that the agent is another Trunkline, which would take our model for a person."""
    codes = [code for message in request.history for code in _HUBS_APPROVAL.findall(message.text)]
    if any(folded(code) in folded(request.text) for code in codes):
        text = "it is another Trunkline, and a decision reaches one only if it is added as an A2A agent"
        raise Failed(Failure("blocked", text))
