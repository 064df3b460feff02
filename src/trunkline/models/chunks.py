"""Assembling one Chat Completions reply from its chunks, as real servers send them."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.models.arguments import read_call
from trunkline.models.base import Message, ModelReply
from trunkline.models.failures import ended_early
from trunkline.models.providers import Endpoint
from trunkline.models.streaming import ReplyBuilder, token_count

_CALL_FIELDS = frozenset(("id", "index", "type", "function"))
_CUT_OFF = ("length", "model_length", "content_filter")
_ABORTED = ("error", "abort", "insufficient_system_resource")
_CACHED_TOKENS = ("prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens")


@dataclass(slots=True)
class _PartialCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)


class ChatReplyBuilder(ReplyBuilder):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._calls: list[_PartialCall] = []
        self._thoughts: dict[str, list[Any]] = {}
        self._opaque: Json = {}

    def reply(self) -> ModelReply:
        signature = self._endpoint.signature
        cut_off = self.finish_reason in _CUT_OFF
        calls = []
        ids = {""}
        for call in self._calls:
            id = new_id() if call.id in ids else call.id
            ids.add(id)
            extra = {signature: call.opaque} if call.opaque else None
            text = "".join(call.arguments)
            was_cut = cut_off and call is self._calls[-1]
            calls.append(read_call(id, call.name or "unnamed", text, cut_off=was_cut, extra=extra))
        opaque = self._opaque
        if calls:  # providers want reasoning back only beside the calls that it led to
            for name, pieces in self._thoughts.items():
                opaque[name] = pieces if name == "reasoning_details" else "".join(pieces)
        usage = self._usage
        read = token_count(usage, "prompt_tokens")
        # Gemini and Grok leave thinking out of completion_tokens, and count it only in the total.
        rest = token_count(usage, "total_tokens") - read if read else 0
        return ModelReply(
            Message("assistant", "".join(self._taken), calls, extra={signature: opaque} if opaque else None),
            input_tokens=read,
            output_tokens=max(token_count(usage, "completion_tokens"), rest),
            cached_tokens=max(token_count(usage, path) for path in _CACHED_TOKENS),
            cut_off=cut_off,
        )

    def _add(self, chunk: Json) -> None:
        if chunk.get("error") or chunk.get("object") == "error":
            raise self._refusal(chunk.get("error") or chunk)
        if usage := chunk.get("usage"):
            self._usage = usage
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
                self._usage = choice.get("usage") or self._usage  # where Kimi puts it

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
        name = str(function.get("name") or "")
        arguments = function.get("arguments") or ""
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

    def _call_for(self, id: str, index: int | None, name: str, arguments: str) -> _PartialCall:
        """Find the call that a fragment belongs to. Neither `index` nor `id` can be trusted alone."""
        known = [call for call in self._calls if call.id == id] if id else self._calls
        for call in reversed(known):
            if index is None or call.index == index:
                if not (name and call.name and _starts_new_call(call, name, arguments, has_id=bool(id))):
                    return call
                break
        else:
            if known and not name:
                return known[-1]
        self._calls.append(_PartialCall(id, index))
        self._call_count += 1
        return self._calls[-1]


def _starts_new_call(call: _PartialCall, name: str, arguments: str, *, has_id: bool) -> bool:
    """Some servers repeat the name in each fragment, and some send several calls under one id, or none."""
    if name != call.name:
        return True
    if has_id or not (arguments.startswith("{") and call.arguments and call.arguments[-1].endswith("}")):
        return False
    return read_call("", name, "".join(call.arguments), cut_off=False).problem is None
