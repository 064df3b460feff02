"""Telling what a reply is, in whichever dialect it came. Servers mix them, so nothing is assumed."""

from functools import lru_cache
from typing import Any, Literal

from trunkline.a2a.client.failures import error_reply, protocol_error
from trunkline.a2a.client.values import as_dict, loads, normalized
from trunkline.core.events import Json
from trunkline.core.translation import lazy

ReplyKind = Literal["task", "message", "status", "artifact"]
State = Literal["working", "completed", "failed", "rejected", "canceled", "input", "auth"]
A2aReply = tuple[ReplyKind, Json]

MAX_ID = 1024
_WRAPPERS: dict[str, ReplyKind] = {
    "artifactUpdate": "artifact",
    "statusUpdate": "status",
    "task": "task",
    "message": "message",
    "msg": "message",
    "artifact_update": "artifact",
    "status_update": "status",
}
_STATES: dict[str, State] = {
    "completed": "completed",
    "complete": "completed",
    "succeeded": "completed",
    "success": "completed",
    "done": "completed",
    "failed": "failed",
    "error": "failed",
    "rejected": "rejected",
    "canceled": "canceled",
    "cancelled": "canceled",
    "inputrequired": "input",
    "authrequired": "auth",
}
_NUMBERED_STATES: dict[int, State] = {
    3: "completed", 4: "failed", 5: "canceled", 6: "input", 7: "rejected", 8: "auth",
}  # fmt: skip


def read_reply(data: bytes, event_name: bytes = b"") -> A2aReply | None:
    """Return None for JSON that is no A2A reply, such as a heartbeat. Raises `Failed` for an error."""
    try:
        body = loads(data)
    except ValueError:
        if event_name == b"error":
            raise error_reply(None, data) from None
        if data.lstrip()[:1] in (b"{", b"<"):
            raise protocol_error(lazy("its reply was not valid JSON"), data) from None
        return None
    if event_name == b"error" or (type(body) is dict and body.get("error") and not body.get("result")):
        raise error_reply(body, data)
    if type(body) is not dict:
        return None
    result = body.get("result", body)
    if type(result) is not dict:
        return None
    for key, kind in _WRAPPERS.items():
        if key in result and type(result[key]) is dict and "status" not in result:
            return kind, result[key]
    if "artifact" in result:
        return "artifact", result
    if isinstance(result.get("response"), str):
        return "message", {"parts": [{"text": result["response"]}]}
    if "status" in result and ("id" in result or type(result["status"]) is dict):
        return "task" if "id" in result and "final" not in result else "status", result
    return ("message", result) if "parts" in result or "content" in result else None


def state_of(status: Any) -> State:
    """Whatever is not known to have settled is still working."""
    written = as_dict(status).get("state", status)
    if isinstance(written, str):
        return _named_state(written[:40])
    return _NUMBERED_STATES.get(written, "working") if isinstance(written, int) else "working"


@lru_cache(maxsize=64)
def _named_state(written: str) -> State:
    return _STATES.get(normalized(written).removeprefix("taskstate"), "working")


def id_in(holder: Json, *keys: str) -> str | None:
    for key in keys:
        if found := holder.get(key):
            name = str(found) if isinstance(found, str | int) else ""
            if not 0 < len(name) <= MAX_ID or not name.isprintable():
                raise protocol_error(
                    lazy("it sent an id that is not text of at most {limit:,} characters", limit=MAX_ID)
                )
            return name
    return None
