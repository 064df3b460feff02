"""Events as JSON, for clients and for the store. A field that is marked private is left out."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import get_args

import orjson

from trunkline.core.events import (
    AgentData,
    Approval,
    Call,
    Event,
    Figure,
    File,
    Json,
    Notice,
    Question,
    SignIn,
    Source,
    Turn,
)
from trunkline.core.failures import Failure
from trunkline.core.records import load_record


@cache
def _public_fields(kind: type) -> tuple[str, ...]:
    return tuple(item.name for item in fields(kind) if not item.metadata.get("private"))


def as_json(event: Event | Call | Figure) -> Json:
    """Return the fields of an event that a user may see."""
    kind: type = type(event)
    shown = {name: getattr(event, name) for name in _public_fields(kind)}
    if isinstance(event, Turn):
        shown |= {name: list(map(as_json, shown[name])) for name in _TURN_LISTS}
        shown["reply"] = event.reply
    return shown


_BY_TYPE = {kind.type: kind for kind in get_args(Event)}
_TURN_LISTS = {
    "notices": Notice,
    "calls": Call,
    "sources": Source,
    "pending": Approval,
    "questions": Question,
    "sign_ins": SignIn,
    "files": File,
    "data": AgentData,
    "failures": Failure,
    "figures": Figure,
}


def from_json(event_type: str, shown: Json) -> Event:
    """Rebuild the event that `as_json` wrote."""
    if event_type == Turn.type:
        lists = {
            name: [load_record(kind, item) for item in shown.get(name, ())]
            for name, kind in _TURN_LISTS.items()
        }
        shown = shown | lists
        shown.pop("reply", None)
    event: Event = load_record(_BY_TYPE[event_type], shown)
    return event


def dump_events(events: Iterable[Event]) -> str:
    return orjson.dumps([(event.type, as_json(event)) for event in events]).decode()


def load_events(stored: str | None) -> list[Event]:
    return [from_json(event_type, shown) for event_type, shown in orjson.loads(stored or "[]")]
