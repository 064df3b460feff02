"""How frameworks mark what is not their answer: thoughts, tool traffic and previews.

A2A has no words for these, so each framework puts its own in the metadata of a part, a message, an artifact
or an update. Most differ only in a prefix, such as `adk_`, `kagent_` or `_agentscope_`.
"""

import re
from functools import lru_cache
from typing import Literal

from trunkline.a2a.client.values import as_dict, line, normalized
from trunkline.core.events import Json

Mark = Literal["thought", "tool", "preview"]

_KIND_KEY = re.compile(
    r"(type|kind)|.*(adk|kagent|block|part|content|event|message|chunk)(type|kind|category)"
)
_THOUGHTS = re.compile(r"thoughts?|thinking|reasoning")
_TOOL_TRAFFIC = re.compile(
    r"(function|tool)(call|use|response|result|return)(s|started|completed)?|executablecode|codeexecutionresult"
)
_TOOL_MEDIA_TYPE = "application/vnd.ag2.tool-"


def mark_of(holder: Json) -> Mark | None:
    if str(holder.get("mediaType")).startswith(_TOOL_MEDIA_TYPE):
        return "tool"
    mark: Mark | None = None
    for key, value in as_dict(holder.get("metadata")).items():
        if value is True or type(value) is str:
            found = _mark(key[:100], value is True or value[:40])
            if found in ("thought", "tool"):
                return found
            mark = mark or found
    return mark


@lru_cache(maxsize=256)
def _mark(key: str, value: str | bool) -> Mark | None:
    name = normalized(key)
    if value is True:
        if name.endswith("thought"):
            return "thought"
        return "preview" if name.endswith("adkpartial") else None
    if not _KIND_KEY.fullmatch(name):
        return None
    if _THOUGHTS.fullmatch(normalized(value)):
        return "thought"
    return "tool" if _TOOL_TRAFFIC.fullmatch(normalized(value)) else None


def tool_name(holder: Json) -> str:
    """Return the tool that marked traffic is about, if it says. ADK's requests to the user are not tools."""
    data = as_dict(holder.get("data"))
    fields = as_dict(holder.get("metadata")) | as_dict(data.get("data")) | data
    names = (value for key, value in fields.items() if normalized(key).endswith("toolname"))
    name = line(data.get("name") or next(names, None) or fields.get("name"), 100)
    return "" if name.startswith("adk_request_") else name
