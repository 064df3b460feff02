"""A turn as a chat completion."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from trunkline.core.errors import NotFound, TrunklineError
from trunkline.core.events import Event, Json, Replace, Text, Turn
from trunkline.hub.resent import Resent, new_mark
from trunkline.hub.turns.live import TurnStream
from trunkline.models.base import CHARACTERS_PER_TOKEN
from trunkline.server.doors.completion_requests import Completion
from trunkline.server.doors.shared import with_full_links
from trunkline.server.streams import KEEP_ALIVE, frame

log = logging.getLogger(__name__)

CORRECTION = "\n\n---\n\n*The text above was withdrawn. The answer is:*\n\n"
CUT_OFF = "\n\n*This answer was cut off at max_tokens.*"

_ERROR_KINDS = {
    401: ("authentication_error", "invalid_api_key"),
    403: ("permission_error", None),
    404: ("invalid_request_error", "model_not_found"),
    429: ("rate_limit_error", "rate_limit_exceeded"),
}


class NoSuchEndpoint(NotFound):
    pass


def error_body(error: TrunklineError) -> Json:
    otherwise = "server_error" if error.status >= 500 else "invalid_request_error"
    kind, code = _ERROR_KINDS.get(error.status, (otherwise, None))
    if parameter := getattr(error, "parameter", None):
        code = "unsupported_parameter"
    elif isinstance(error, NoSuchEndpoint):
        code = "unknown_url"
    return {"error": {"message": str(error), "type": kind, "param": parameter, "code": code}}


class Finished(TurnStream):
    """An answer that no thread holds."""

    def __init__(self, turn: Turn) -> None:
        self.thread_id, self.turn_id, self._turn = turn.thread_id, turn.turn_id, turn

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        yield [self._turn]


class Completing(TurnStream):
    """A turn as a client sees it that cannot take text back. It never raises, or a client would resend."""

    def __init__(self, stream: TurnStream, asked: Completion, resent: Resent | None, public_url: str) -> None:
        self.thread_id, self.turn_id = stream.thread_id, stream.turn_id
        self._stream, self._asked, self._resent, self._public_url = stream, asked, resent, public_url
        tokens = asked.max_completion_tokens or asked.max_tokens or 0
        self._room = tokens * CHARACTERS_PER_TOKEN if tokens > 0 else float("inf")
        self._cut = False
        self._shown: list[str] = []
        self._head = {"id": f"chatcmpl-{stream.turn_id}", "created": int(time.time()), "model": asked.model}

    async def batches(self, patience: float | None = None) -> AsyncGenerator[list[Event], None]:
        try:
            turn = Turn(self.thread_id, self.turn_id, outcome="failed")
            in_step = bool(self._asked.stream)
            async for batch in self._stream.batches(patience):
                if batch and isinstance(batch[-1], Turn):
                    turn = batch[-1]
                    continue
                in_step = in_step and not any(type(event) is Replace and self._shown for event in batch)
                more = self._show(_text_of(batch)) if in_step else ""
                yield [Text(more)] if more else []
            rest = self._rest(turn.reply)
        except TrunklineError as error:
            rest = f"\n\nThis answer is incomplete. {error}"
            self._shown.append(rest)
        except BaseException:  # the client has left, and may come back with as much as it got
            if self._resent:
                self._resent.remember("".join(self._shown), turn)
            raise
        rest += await self._mark(turn)
        yield [Text(rest), replace(turn, reply=rest)]

    async def chunks(self, patience: float) -> AsyncGenerator[bytes, None]:
        head = self._head | {"object": "chat.completion.chunk"}

        def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
            return frame(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

        yield chunk({"role": "assistant", "content": ""})
        quiet_since = time.monotonic()
        async with aclosing(self.batches(patience / 2)) as batches:
            async for batch in batches:
                match batch:
                    case [Text(delta)]:
                        yield chunk({"content": delta})
                    case [Text(delta), Turn() as turn]:
                        counted = self._asked.stream_options and self._asked.stream_options.include_usage
                        usage = frame(head | {"choices": [], "usage": _usage(turn)}) if counted else b""
                        ending = chunk({"content": delta}) + chunk({}, self._finish_reason)
                        yield ending + usage + b"data: [DONE]\n\n"
                    case _ if time.monotonic() - quiet_since < patience / 2:
                        continue
                    case _:
                        yield KEEP_ALIVE
                quiet_since = time.monotonic()

    async def result(self) -> Turn:
        last = [batch async for batch in self.batches() if batch][-1][-1]
        assert isinstance(last, Turn)
        return last

    def whole(self, turn: Turn) -> Json:
        message = {"role": "assistant", "content": turn.reply, "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason, "logprobs": None}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(turn)}

    @property
    def _finish_reason(self) -> str:
        return "length" if self._cut else "stop"

    def _show(self, text: str) -> str:
        text = "" if self._cut else with_full_links(text, self._public_url)
        if len(text) > self._room:
            text, self._cut = text[: int(self._room)] + CUT_OFF, True
        self._room -= len(text)
        self._shown += [text] if text else []
        return text

    def _rest(self, reply: str) -> str:
        shown, reply = "".join(self._shown), with_full_links(reply, self._public_url)
        return self._show(reply[len(shown) :] if reply.startswith(shown) else CORRECTION + reply)

    async def _mark(self, turn: Turn) -> str:
        if self._resent is None:
            return ""
        try:
            mark = await self._resent.remember("".join(self._shown), turn)
        except Exception as error:  # the answer still goes out, and the next message starts a branch
            log.warning("A conversation's place could not be stored: %r", type(error).__name__)
            mark = new_mark()
        # On a line of its own, it cannot become part of a link or a code fence.
        return mark and f"\n\n{mark}"


def _text_of(batch: list[Event]) -> str:
    text = ""
    for event in batch:
        if isinstance(event, Text):
            text += event.delta
        elif type(event) is Replace:
            text = event.text
    return text


def _usage(turn: Turn) -> Json:
    used = {"prompt_tokens": turn.input_tokens, "completion_tokens": turn.output_tokens}
    return used | {"total_tokens": sum(used.values())}
