"""What comes beside an answer's text: files, tools' names and extensions' payloads, each once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Any, get_args

import orjson

from trunkline.a2a.client.marks import Mark, mark_of, tool_name
from trunkline.a2a.client.parts import FilePart, Part, ToolUse, read_parts
from trunkline.a2a.client.values import OVERSIZED, as_dict, as_list, clean_json, line, over_limit
from trunkline.core.errors import Failed
from trunkline.core.events import CallEnded, Effect, EffectOutcome, Event, Json, Source
from trunkline.core.extensions import SIGNALS
from trunkline.core.translation import lazy

MAX_FILES = 50
MAX_FILE_BYTES = 10 * 2**20
MAX_TOOLS = 100
MAX_PAYLOADS = 100
MAX_PAYLOAD_BYTES = 2 * 2**20


class Extras:
    def __init__(self, uris: Sequence[str], emit: Callable[[Event | FilePart], None]) -> None:
        self.begin_turn()
        self._uris = uris
        self._emit = emit
        self._seen: set[tuple[str, bytes]] = set()
        self._effects = 0
        self._payloads = 0
        self._payload_room = MAX_PAYLOAD_BYTES

    def begin_turn(self) -> None:
        """Count afresh. What an earlier turn of the task passed on is still not passed on again."""
        self.signals: Json = {}
        self.files = 0
        self.file_room = MAX_FILE_BYTES
        self.tools: set[str] = set()
        self.results: dict[str, ToolUse] = {}
        """What tool calls returned since the message was sent, by their ids."""

    def parts_of(self, holder: Json, mark: Mark | None = None) -> list[Part]:
        """Read the parts of a message or an artifact, and pass on all in it that is not text."""
        parts = read_parts(holder, mark)
        for part in parts:
            if isinstance(part, FilePart):
                self._attach(part)
            elif isinstance(part, ToolUse):
                self._note_tool(part.name)
                if part.call_id and self._is_new(part.call_id, part.name.encode() + part.response):
                    self.results[part.call_id] = part
        self.read_metadata(holder)
        return parts

    def read_metadata(self, holder: Json) -> None:
        metadata = holder.get("metadata")
        if type(metadata) is not dict:
            return
        if mark_of(holder) == "tool":
            self._note_tool(tool_name(holder))
        if self._uris and metadata == OVERSIZED:
            self._source(self._uris[0], None)
        if signals := as_dict(metadata.get(SIGNALS)):
            self.signals = signals
            for tool in as_list(signals.get("tools"))[:MAX_TOOLS]:
                self._note_tool(line(tool, 100))
            for effect in as_list(signals.get("effects"))[:MAX_TOOLS]:
                self._effect(as_dict(effect))
        for uri in self._uris:
            for written in as_list(metadata.get(uri))[:MAX_PAYLOADS]:
                self._source(uri, written)

    def _attach(self, file: FilePart) -> None:
        content = file.content if isinstance(file.content, bytes) else file.content.encode(errors="replace")
        if not self._is_new(file.name, content):
            return
        self.files += 1
        self.file_room -= len(content)
        if self.files > MAX_FILES or self.file_room < 0:
            raise over_limit(
                lazy(
                    "it sent more than {count} files, or {megabytes} MB of them",
                    count=MAX_FILES,
                    megabytes=MAX_FILE_BYTES >> 20,
                )
            )
        self._emit(file)

    def _note_tool(self, tool: str) -> None:
        if tool and tool not in self.tools and len(self.tools) < MAX_TOOLS:
            self.tools.add(tool)
            self._emit(CallEnded("", tool, "completed"))

    def _effect(self, written: Json) -> None:
        if self._effects < MAX_TOOLS and written.get("outcome") in get_args(EffectOutcome):
            self._effects += 1
            approval_id = line(written.get("approval_id"), 600)
            reason = line(written.get("reason"), 600)
            self._emit(Effect(written["outcome"], approval_id, reason))

    def _source(self, uri: str, written: Any) -> None:
        """A payload past a limit is passed on as None, which no schema accepts, so the hub counts it."""
        if self._payloads >= MAX_PAYLOADS:
            return
        payload = None
        encoded = b""
        with suppress(Failed):
            payload = clean_json(written)
            encoded = orjson.dumps(payload, option=orjson.OPT_SORT_KEYS)
        if self._is_new(uri, encoded):
            # Parsed, each object or array takes far more room than its two brackets.
            size = len(encoded) + 8 * (encoded.count(b"{") + encoded.count(b"["))
            fits = size <= self._payload_room
            self._payloads += 1
            self._payload_room -= size if fits else 0
            self._emit(Source(uri, payload if fits else None))

    def _is_new(self, name: str, content: bytes) -> bool:
        count = len(self._seen)
        self._seen.add((name, blake2b(content).digest()))
        return len(self._seen) > count
