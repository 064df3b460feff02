"""Turns as the events of one AG-UI run."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime

import orjson

from trunkline.core.errors import TrunklineError
from trunkline.core.event_json import as_json
from trunkline.core.events import (
    Approval,
    CallEnded,
    CallStarted,
    Event,
    File,
    Json,
    Progress,
    Replace,
    SignIn,
    Source,
    Text,
    Turn,
)
from trunkline.doors.common.messages import form_of
from trunkline.hub.file_links import FileLinks
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.net.streaming import KEEP_ALIVE, frame

QUESTION = "question-"
_YEAR_9999 = 253_370_764_800


def run_error(error: TrunklineError) -> Json:
    return {"type": "RUN_ERROR", "message": str(error), "code": str(error.status)}


class RunWriter:
    def __init__(
        self, hub: Hub, messages: list[Json], thread_id: str, run_id: str, interrupts: Sequence[str]
    ) -> None:
        """`interrupts` are the kinds that the app handles. The reply's text asks for the others."""
        self._hub = hub
        self._interrupts = interrupts
        self._names = {"threadId": thread_id, "runId": run_id}
        self._messages = list(messages)
        """The conversation as the client holds it, for taking text back."""
        self._turns: list[Turn] = []
        self._message_id = ""
        self._shown = [""]
        self._calls: dict[str, Json] = {}
        self._speaking = self._replaced = False

    async def frames(
        self, stream: TurnStream | None, later: AsyncIterator[TurnStream]
    ) -> AsyncGenerator[bytes, None]:
        yield frame({"type": "RUN_STARTED", **self._names})
        try:
            while stream:
                self._message_id = stream.turn_id
                self._shown = []
                self._replaced = False
                self._links: FileLinks = self._hub.file_links(stream.thread_id)
                async for batch in stream.batches(self._hub.config.keep_alive_seconds):
                    yield b"".join(frame(each) for event in batch for each in self._told(event)) or KEEP_ALIVE
                stream = await anext(later, None)
            yield frame(self._ending())
        except TrunklineError as error:
            yield b"".join(map(frame, [*self._stop_speaking(), run_error(error)]))

    def _told(self, event: Event) -> Iterator[Json]:
        match event:
            case Text() if not self._replaced:
                yield from self._say(event.delta)
            case Replace():
                self._replaced = True
            case CallStarted() if event.call_id not in self._calls:
                yield from self._call(event)
            case CallEnded() if event.call_id in self._calls:
                content = orjson.dumps({"outcome": event.outcome, "tools": event.tools}).decode()
                result = {"toolCallId": event.call_id, "role": "tool", "content": content}
                self._messages.append(self._calls.pop(event.call_id))
                self._messages.append({"id": f"{event.call_id}-result", **result})
                yield {"type": "TOOL_CALL_RESULT", "messageId": f"{event.call_id}-result", **result}
            case Progress():
                activity = {"messageId": f"{self._message_id}-progress", "activityType": "progress"}
                yield {"type": "ACTIVITY_SNAPSHOT", **activity, "content": as_json(event)}
            case File():
                value = as_json(event) | {"url": self._links.url(event.id)}
                yield {"type": "CUSTOM", "name": event.type, "value": value}
            case Source() | SignIn():
                yield {"type": "CUSTOM", "name": event.type, "value": as_json(event)}
            case Turn():
                yield from self._finish(event)

    def _say(self, text: str) -> Iterator[Json]:
        if not text:
            return
        if not self._speaking:
            self._speaking = True
            yield {"type": "TEXT_MESSAGE_START", "messageId": self._message_id, "role": "assistant"}
        self._shown.append(text)
        yield from self._content(self._links.feed(text))

    def _content(self, delta: str) -> Iterator[Json]:
        if delta:
            yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": self._message_id, "delta": delta}

    def _stop_speaking(self) -> Iterator[Json]:
        if self._speaking:
            self._speaking = False
            yield from self._content(self._links.flush())
            yield {"type": "TEXT_MESSAGE_END", "messageId": self._message_id}

    def _call(self, call: CallStarted) -> Iterator[Json]:
        named = {"toolCallId": call.call_id}
        arguments = orjson.dumps({"request": call.request}).decode()
        function = {"name": call.name, "arguments": arguments}
        made = {"id": call.call_id, "type": "function", "function": function}
        self._calls[call.call_id] = {"id": call.call_id, "role": "assistant", "toolCalls": [made]}
        yield {"type": "TOOL_CALL_START", **named, "toolCallName": call.name}
        yield {"type": "TOOL_CALL_ARGS", **named, "delta": arguments}
        yield {"type": "TOOL_CALL_END", **named}

    def _finish(self, turn: Turn) -> Iterator[Json]:
        self._turns.append(turn)
        reply = self._links.sign(turn.reply)
        shown = "".join(self._shown)
        self._messages.append({"id": self._message_id, "role": "assistant", "content": reply})
        if stands := turn.reply.startswith(shown):
            yield from self._say(turn.reply[len(shown) :])
        yield from self._stop_speaking()
        if not stands:
            yield {"type": "MESSAGES_SNAPSHOT", "messages": self._messages}
        for each in turn.data:
            yield {"type": "CUSTOM", "name": each.type, "value": as_json(each)}

    def _ending(self) -> Json:
        turns = self._turns
        used = {
            "inputTokens": sum(turn.input_tokens for turn in turns),
            "outputTokens": sum(turn.output_tokens for turn in turns),
        }
        if failed := next((turn for turn in turns if turn.outcome == "failed"), None):
            texts = [notice.text for notice in failed.notices if notice.kind == "failure"]
            message = texts[-1] if texts else failed.reply
            code = failed.failures[-1].kind
            return {"type": "RUN_ERROR", "message": message, "code": code, "usage": [used]}
        pending = [approval for turn in turns for approval in turn.pending if "approval" in self._interrupts]
        interrupts = [_approval(approval) for approval in pending if approval.role is None]
        if turns and turns[-1].questions and "question" in self._interrupts:
            asked = "\n\n".join(question.text for question in turns[-1].questions)
            question = {"id": QUESTION + turns[-1].turn_id, "reason": "input_required", "message": asked}
            interrupts.append(question | {"responseSchema": form_of("answer", "string")})
        outcome: Json = {"type": "cancelled" if turns and turns[-1].outcome == "stopped" else "success"}
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        return {"type": "RUN_FINISHED", **self._names, "outcome": outcome, "usage": [used]}


def _approval(approval: Approval) -> Json:
    expires = datetime.fromtimestamp(min(max(approval.expires_at, 0), _YEAR_9999), UTC)
    return {
        "id": approval.id,
        "reason": "confirmation",
        "message": approval.summary,
        "responseSchema": form_of("approved", "boolean"),
        "expiresAt": expires.isoformat(),
        "metadata": {"agent": approval.agent, "tool": approval.tool, "arguments": approval.arguments},
    }
