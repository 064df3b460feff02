"""Assembling one Chat Completions reply from its chunks, as real servers send them."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.models.arguments import read_call
from trunkline.models.base import CHARACTERS_PER_TOKEN, Message, ModelReply
from trunkline.models.failures import MAX_REPLY_CHARACTERS, ended_early, refusal, too_long, unreadable
from trunkline.models.providers import Endpoint

_CALL_FIELDS = frozenset(("id", "index", "type", "function"))
_CUT_OFF = ("length", "model_length", "content_filter")
_ABORTED = ("error", "abort", "insufficient_system_resource")
_MAX_CALLS = 1024


@dataclass(slots=True)
class _Call:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)


class Assembly:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._taken: list[str] = []
        self._waiting: list[str] = []
        self._calls: list[_Call] = []
        self._thoughts: dict[str, list[Any]] = {}
        self._opaque: Json = {}
        self._size = 0
        self._usage: Json = {}
        self.finish_reason: str | None = None

    @property
    def is_trickling(self) -> bool:
        """Whether this is an answer well under way, with neither its first words nor a call to wait for."""
        return len(self._taken) > 1 and not self._calls and not self.finish_reason

    def add(self, data: bytes) -> None:
        """Take in one chunk, or a whole reply."""
        try:
            self._add(orjson.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError):
            raise unreadable(self._endpoint.redact(data.decode(errors="replace"))[:200]) from None
        if self._size > MAX_REPLY_CHARACTERS or len(self._calls) > _MAX_CALLS:
            raise too_long()

    def take_text(self) -> str:
        """The text not yet taken. Blank lines that lead up to a tool call are no answer, so they wait."""
        text = "".join(self._waiting)
        if not text or (not self._taken and text.isspace()):
            return ""
        self._waiting.clear()
        self._taken.append(text)
        return text

    def reply(self, request_size: int) -> ModelReply:
        signature, cut_off = self._endpoint.signature, self.finish_reason in _CUT_OFF
        calls, ids = [], {""}
        for call in self._calls:
            id = new_id() if call.id in ids else call.id
            ids.add(id)
            extra = {signature: call.opaque} if call.opaque else None
            text, last = "".join(call.arguments), call is self._calls[-1]
            calls.append(read_call(id, call.name or "unnamed", text, cut_off=cut_off and last, extra=extra))
        opaque = self._opaque
        if calls:  # providers want reasoning back only beside the calls that it led to
            for name, pieces in self._thoughts.items():
                opaque[name] = pieces if name == "reasoning_details" else "".join(pieces)
        return ModelReply(
            Message("assistant", "".join(self._taken), calls, extra={signature: opaque} if opaque else None),
            self._endpoint.label,
            self._tokens("prompt_tokens", request_size),
            self._tokens("completion_tokens", self._size),
            cut_off,
        )

    def _tokens(self, name: str, characters: int) -> int:
        reported = self._usage.get(name)
        return reported if type(reported) is int and reported > 0 else -(-characters // CHARACTERS_PER_TOKEN)

    def _add(self, chunk: Json) -> None:
        if chunk.get("error") or chunk.get("object") == "error":
            error = chunk.get("error") or chunk
            code = error.get("code") if isinstance(error, dict) else None
            status = code if isinstance(code, int) and 400 <= code < 600 else None
            raise refusal(self._endpoint, status, orjson.dumps(error).decode())
        if usage := chunk.get("usage"):
            self._usage = dict(usage)
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            if delta := choice.get("delta"):
                self._add_delta(delta)
            elif message := choice.get("message"):
                for index, call in enumerate(message.get("tool_calls") or ()):
                    call["index"] = index
                self._add_delta(message)
                self.finish_reason = "stop"
            if reason := choice.get("finish_reason"):
                if reason in _ABORTED:
                    raise ended_early(f"finish_reason: {reason}")
                self.finish_reason = reason

    def _add_delta(self, delta: Json) -> None:
        for name, value in delta.items():
            if not value:
                continue
            if name == "content" or name == "refusal":
                if type(value) is not str:
                    value = "".join(part["text"] for part in value if part.get("type") == "text")
                self._waiting.append(value)
                self._size += len(value)
            elif name == "tool_calls":
                for fragment in value:
                    self._add_fragment(fragment)
            elif name in ("reasoning_content", "reasoning") and type(value) is str:
                self._thoughts.setdefault(name, []).append(value)
                self._size += len(value)
            elif name == "reasoning_details":
                self._thoughts.setdefault(name, []).extend(value)
                self._size += len(str(value))
            elif name == "extra_content":
                # A signature in a delta of its own belongs to the call before it.
                (self._calls[-1].opaque if self._calls else self._opaque)[name] = value
                self._size += len(str(value))

    def _add_fragment(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments") or ""
        if type(arguments) is not str:
            arguments = orjson.dumps(arguments).decode()
        call = self._call_for(str(fragment.get("id") or ""), fragment.get("index"), name, arguments)
        if name and not call.name:
            call.name = name
            self._size += len(name)
        if arguments:
            call.arguments.append(arguments)
            self._size += len(arguments)
        for key in fragment.keys() - _CALL_FIELDS:
            if fragment[key] is not None:
                call.opaque[key] = fragment[key]
                self._size += len(key) + len(str(fragment[key]))

    def _call_for(self, id: str, index: int | None, name: str, arguments: str) -> _Call:
        """The call that a fragment belongs to. Neither `index` nor `id` can be trusted alone."""
        known = [call for call in self._calls if call.id == id] if id else self._calls
        for call in reversed(known):
            if index is None or call.index == index:
                if not (name and call.name and _starts_anew(call, name, arguments, has_id=bool(id))):
                    return call
                break
        else:
            if known and not name:
                return known[-1]
        self._calls.append(_Call(id, index))
        return self._calls[-1]


def _starts_anew(call: _Call, name: str, arguments: str, *, has_id: bool) -> bool:
    """Some servers repeat the name in each fragment, and some send several calls under one id, or none."""
    if name != call.name:
        return True
    if has_id or not (arguments.startswith("{") and call.arguments and call.arguments[-1].endswith("}")):
        return False
    return read_call("", name, "".join(call.arguments), cut_off=False).problem is None
