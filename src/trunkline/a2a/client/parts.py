"""The parts of a message or an artifact, in every dialect's spelling."""

import json
import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import orjson

from trunkline.a2a.client.failures import protocol_error
from trunkline.a2a.client.interrupts import is_strands_interrupt
from trunkline.a2a.client.marks import Mark, mark_of, tool_name
from trunkline.a2a.client.rendering import render_data
from trunkline.a2a.client.values import as_dict, as_list, check_answer_size, clean, clean_json, line, loads
from trunkline.core.events import Approval, Json
from trunkline.core.extensions import SIGNALS, read_approval
from trunkline.core.text import well_formed
from trunkline.core.translation import lazy

_BASE64 = re.compile(rb"[A-Za-z0-9+/]+={0,2}")
_REST_KEYS = {"data", "metadata"}
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Block:
    """A data part, rendered. Unlike text, it never runs on from what is beside it."""

    text: str


@dataclass(frozen=True, slots=True)
class FilePart:
    name: str
    media_type: str
    content: bytes | str
    """The file, or its URL."""


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    call_id: str = ""
    response: bytes = b""
    """A hash of what an ADK tool returned."""
    failed: bool = False


@dataclass(frozen=True, slots=True)
class JsonPart:
    """A data part as it came. A `Block` beside it gives how it reads."""

    encoded: bytes
    is_wrapped: bool = False
    """It is an object with the one key "data", in which 0.3's HTTP+JSON wraps every value."""


class Preview(str):
    """A chunk of text that the agent will send again as part of the whole."""


Part = str | Block | JsonPart | FilePart | Approval | ToolUse


def read_parts(holder: Json, mark: Mark | None = None) -> list[Part]:
    """Read the parts of a message or an artifact. `mark` is that of the update that brought it."""
    written = as_list(holder.get("parts") or holder.get("content"))
    mark = mark_of(holder) or mark
    parts = [part for item in written for part in _read(item, mark)]
    check_answer_size(size_of(parts))
    return parts


def size_of(parts: Sequence[Part]) -> int:
    return sum(len(p.text if isinstance(p, Block) else p) for p in parts if isinstance(p, str | Block))


def _read(written: Any, outer_mark: Mark | None) -> Sequence[Part]:
    part = {"text": written} if type(written) is str else as_dict(written)
    marks = (outer_mark, mark_of(part))
    if "thought" in marks:
        return ()
    text = part.get("text")
    data = part.get("data")
    if "tool" in marks and (text or data is not None):
        return [_tool_use(part)]
    metadata = as_dict(part.get("metadata"))
    is_in_text = as_dict(metadata.get(SIGNALS)).get("in_text") is True
    if is_in_text and type(text) is str:
        with suppress(ValueError):
            return [_json_part(loads(text.encode(errors="replace")))]
    if text and type(text) is str:
        return [Preview(text) if "preview" in marks else text]
    if data is None:
        file = _attachment(as_dict(part.get("file")) or part)
        return [file] if file else ()
    if metadata.get("data_part_compat") is True:  # The SDK wraps a value that 0.3 has no place for.
        data = as_dict(data).get("value")
    is_wrapped = "kind" not in part and as_dict(data).keys() == {"data"} and part.keys() <= _REST_KEYS
    shown = _read_data(clean_json(as_dict(data)["data"] if is_wrapped else data))
    if shown is None or not all(isinstance(each, Block) for each in shown):
        return shown or ()
    return [*(() if is_in_text else shown), _json_part(data, is_wrapped)]


def _json_part(data: Any, is_wrapped: bool = False) -> JsonPart:
    return JsonPart(orjson.dumps(clean_json(data, well_formed)), is_wrapped)


def _tool_use(part: Json) -> ToolUse:
    data = as_dict(part.get("data"))
    if not isinstance(response := data.get("response"), dict):
        return ToolUse(tool_name(part))
    failed = bool(response.get("error")) or response.get("status") == "error"
    written = json.dumps(response, sort_keys=True).encode()
    return ToolUse(tool_name(part), line(data.get("id"), 200), blake2b(written).digest(), failed)


def _read_data(data: Any) -> Sequence[Part] | None:
    """Return None for a framework's own traffic, of which nothing is kept."""
    if data in ({}, []):
        return ()
    if is_strands_interrupt(data):
        return None
    # LangGraph's server gives its tool traffic no mark but this shape.
    results = list(map(as_dict, as_list(as_dict(data).get("tool_results"))))
    if results and len(data) == 1 and all("toolCallId" in result for result in results):
        return [ToolUse(line(result.get("name"), 100)) for result in results]
    # BeeAI sends the contents of its model's messages as they are.
    match data:
        case {"type": "tool-call" | "tool-result", "tool_name": name}:
            return [ToolUse(line(name, 100))]
        case {"type": "reasoning", "text": str()} if len(data) == 2:
            return None
    return [read_approval(data) or Block(render_data(data))]


def _attachment(file: Json) -> FilePart | None:
    encoded = _first(file, "raw", "bytes", "fileWithBytes")
    url = _first(file, "url", "uri", "fileWithUri")
    name = _first(file, "filename", "name")
    media_type = _first(file, "mediaType", "mimeType", "mime_type")
    content: bytes | str
    if encoded is not None and (encoded or not url):
        content = _decoded(encoded)
        # Over 0.3's HTTP+JSON, the Python SDK encodes a file twice.
        if "fileWithBytes" in file and not len(content) % 4 and _BASE64.fullmatch(content):
            content = b64decode(content)
    elif not url:
        return None
    elif url.startswith("data:"):
        kind, _, payload = url[5:].partition(",")
        content = _decoded(payload) if kind.endswith(";base64") else unquote_to_bytes(clean(payload))
        media_type = media_type or kind
    else:
        content = url
        name = name or unquote(url[:2048].partition("?")[0])
    name = line(re.split(r"[/\\]", (name or "")[-1000:])[-1], 200).strip(". ")
    known = _MEDIA_TYPE.match(media_type or "")
    return FilePart(name or "file", known[0].lower() if known else "application/octet-stream", content)


def _first(holder: Json, *keys: str) -> str | None:
    return next((holder[key] for key in keys if type(holder.get(key)) is str), None)


def _decoded(encoded: str) -> bytes:
    try:
        # Protobuf's JSON allows the URL-safe alphabet, and no padding.
        return b64decode(f"{encoded}==", altchars=b"-_")
    except ValueError:
        raise protocol_error(lazy("it sent a file that is not valid base64")) from None
