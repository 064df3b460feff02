"""What an agent is asked."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson

from trunkline.core.askers import LOCAL_USER, Asker
from trunkline.core.clocks import SteadyClock
from trunkline.core.events import File, Json

_id_clock = SteadyClock()


def new_id() -> str:
    """Make an id that cannot be guessed. It starts with the time, so later ones sort later."""
    return f"{int(_id_clock.now() * 1000):012x}{secrets.token_hex(10)}"


def whole_numbers(value: Any) -> Any:
    """Return the same JSON with 2.0 as 2, since the protobuf in A2A's SDKs makes every number a float."""
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def long_integers_as_text(value: Any) -> Any:
    """Return the same JSON, with a string for each integer that a float would round."""
    if isinstance(value, dict):
        return {key: long_integers_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(long_integers_as_text, value))
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def action_digest(tool: str, arguments: Json) -> str:
    """Compute the hash that binds an approval to one action."""
    canonical = orjson.dumps(
        [tool, whole_numbers(long_integers_as_text(arguments))], option=orjson.OPT_SORT_KEYS
    )
    return hashlib.sha256(canonical).hexdigest()


@dataclass(frozen=True, slots=True)
class HistoryMessage:
    """One message of the conversation between a user and their assistant."""

    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class Decision:
    """A person's answer to an `Approval`. Only a front door builds one, from that person's explicit act."""

    approval_id: str
    digest: str
    approve: bool
    by: Asker


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    asker: Asker = LOCAL_USER
    """The user, as much of them as this agent may know."""
    context_id: str | None = None
    task_id: str | None = None
    """The task that this continues, follows or cancels."""
    history: Sequence[HistoryMessage] = ()
    files: Sequence[File] = ()
    decision: Decision | None = None
    extensions: Sequence[str] = ()
    """URIs whose payloads the caller wants back as `Source` events."""
    route: Sequence[str] = ()
    """The hubs that this request has passed through, by which a loop of them is noticed."""
    message_id: str = field(default_factory=new_id)
    """It stays the same when the request is sent again."""
    user: Asker | None = None
    """The whole user, for choosing credentials. Set for remote agents only, and never sent."""
