"""Any server that speaks OpenAI's Chat Completions."""

import asyncio
import hashlib
import logging
import re
from contextlib import suppress
from urllib.parse import urlsplit

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.models.base import CHARACTERS_PER_TOKEN, Message, Model, ModelReply, ModelRequest, OnText
from trunkline.models.chunks import Assembly
from trunkline.models.failures import ended_early, not_reached, refusal, unreadable
from trunkline.models.providers import Endpoint
from trunkline.net.http import Http, Response
from trunkline.net.sse import MAX_EVENT_BYTES, SseEvent, SseParser

log = logging.getLogger(__name__)

_PATH = "/chat/completions"
_LINGER_SECONDS = 0.05
# Gemini refuses a call without a signature. This is its documented stand-in for calls that it did not make.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_FORM = re.compile(r"after role|roles must alternate|tool call id.{0,120}length (of )?9|stream_options", re.I)


class _FormRefused(Failed):
    """The server takes only a narrower form of request than the protocol allows."""


class ChatCompletions(Model):
    """One try at one model."""

    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self.name, self.window = endpoint.label, endpoint.window
        self.provider = endpoint.provider or "openai"
        self._endpoint, self._http = endpoint, http
        parts = urlsplit(endpoint.url)
        self._url = parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        self._access, self._headers = endpoint.access, endpoint.request_headers
        fields: Json = {"model": endpoint.name or None, "stream": True}
        if endpoint.body.get("stream", True):
            fields["stream_options"] = {"include_usage": True}
        self._fields = {name: value for name, value in (fields | endpoint.body).items() if value is not None}
        self._strict = self._warned = False

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        strict = self._strict
        try:
            return await self._reply(self._body(request), on_text)
        except _FormRefused:
            if strict:
                raise
        self._strict = True
        return await self._reply(self._body(request), on_text)

    async def _reply(self, body: bytes, on_text: OnText) -> ModelReply:
        assembly = Assembly(self._endpoint)
        try:
            async with self._http.request(
                "POST", self._url, self._access, body=body, private_headers=self._headers
            ) as response:
                if response.status == 200 and response.is_event_stream:
                    await _read_stream(response, assembly, on_text)
                else:
                    await self._read_whole(response, assembly, on_text)
        except Failed as error:
            if error.failure.text.startswith("the model"):
                raise
            raise not_reached(error.failure) from error
        reply = assembly.reply(len(body))
        self._watch_for_a_cut_prompt(reply.input_tokens, len(body) // CHARACTERS_PER_TOKEN)
        return reply

    async def _read_whole(self, response: Response, assembly: Assembly, on_text: OnText) -> None:
        content = await response.read(MAX_EVENT_BYTES)
        if response.status != 200:
            said = content.decode(errors="replace")
            error = refusal(self._endpoint, response.status, said, response.retry_after)
            raise _FormRefused(error.failure) if _FORM.search(error.failure.detail) else error
        # Some gateways pass a stream on under another content type.
        events = (
            SseParser().feed(content + b"\n\n") if content.startswith((b"data:", b":")) else [(b"", content)]
        )
        _add_events(events, assembly, on_text)
        if not assembly.finish_reason:
            raise unreadable("The reply has no choices.")

    def _body(self, request: ModelRequest) -> bytes:
        messages: list[Json] = (
            [{"role": "system", "content": request.instructions}] if request.instructions else []
        )
        messages += map(self._message, request.messages)
        body = {**self._fields, "messages": _strictly(messages) if self._strict else messages}
        if self._strict:
            body.pop("stream_options", None)
        # Ollama ignores tool_choice, so there the tools themselves are withheld.
        if request.tools and (request.may_call or self._endpoint.provider != "ollama"):
            body["tools"] = [{"type": "function", "function": tool.declaration} for tool in request.tools]
            if not request.may_call:
                body["tool_choice"] = "none"
        else:
            body.pop("parallel_tool_calls", None)
        return orjson.dumps(body)

    def _message(self, message: Message) -> Json:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        own = self._endpoint.own
        sent = {**own(message.extra), "role": message.role, "content": message.text}
        if message.calls:
            sent["content"] = message.text or None
            sent["tool_calls"] = calls = [
                {
                    **own(call.extra),
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": orjson.dumps(call.arguments).decode()},
                }
                for call in message.calls
            ]
            if self._endpoint.provider == "gemini":
                calls[0] = _UNSIGNED | calls[0]
        return sent

    def _watch_for_a_cut_prompt(self, read: int, sent: int) -> None:
        if sent > 2048 and read < sent / 2 and not self._warned:
            self._warned = True
            log.warning(
                "The model %r read %d tokens of about %d, so its server may be cutting prompts. Raise its "
                "context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and set the model's window to match.",
                *(self.name, read, sent),
            )


def _strictly(messages: list[Json]) -> list[Json]:
    """The conversation as Mistral's and Gemma's templates want it: sides take turns, and call ids are short.

    A relayed answer or a failed turn leaves the assistant with no words. Filling the gap is kept for servers
    that insist, since a model may take to imitating the filler.
    """
    result: list[Json] = []
    for message in messages:
        if message["role"] == "user" and result and result[-1]["role"] in ("tool", "user"):
            result.append({"role": "assistant", "content": "(That turn ended here.)"})
        if message["role"] == "tool":
            message["tool_call_id"] = _short_id(message["tool_call_id"])
        for call in message.get("tool_calls", ()):
            call["id"] = _short_id(call["id"])
        result.append(message)
    return result


def _short_id(id: str) -> str:
    return id if len(id) == 9 and id.isalnum() else hashlib.sha256(id.encode()).hexdigest()[:9]


def _add_events(events: list[SseEvent], assembly: Assembly, on_text: OnText) -> tuple[bool, str]:
    """Whether they end the reply, and the text that they brought."""
    done = False
    try:
        for name, data in events:
            if done := data.startswith(b"[DONE]"):
                break
            if name == b"error":
                assembly.add(orjson.dumps({"error": data.decode(errors="replace")}))
            elif name not in (b"ping", b"keepalive", b"heartbeat"):
                assembly.add(data)
    finally:
        if text := assembly.take_text():
            on_text(text)
    return done, text


async def _read_stream(response: Response, assembly: Assembly, on_text: OnText) -> None:
    async for batch in response.events():
        done, text = _add_events(batch, assembly, on_text)
        if done:
            # The connection is kept only if the body's end is read, and that may come a moment later.
            with suppress(Failed, TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    await response.chunk()
            return
        if text and assembly.is_trickling:
            response.rest()
    if not assembly.finish_reason:
        raise ended_early()
