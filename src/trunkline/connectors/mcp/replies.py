"""Reading a user's words as the reply to a form."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import orjson

from trunkline.connectors.mcp.forms import Field, Form
from trunkline.core.events import Json
from trunkline.core.requests import Request
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.models.base import Message, ModelRequest
from trunkline.models.local.questions import NEW_REQUEST
from trunkline.models.local.words import NO, YES
from trunkline.specialist.host import Host
from trunkline.specialist.prompts import today_for

_DECLINE = re.compile(r"\W*(i )?(decline|skip|refuse)( it| that| this)?\W*", re.IGNORECASE)
_CANCEL = re.compile(r"\W*(cancel|stop|abort)( it| that| this)?\W*", re.IGNORECASE)
_DONE = re.compile(r"\W*(done|finished|accept|continue)\W*", re.IGNORECASE)
_NO_PARAMETERS = {"type": "object", "properties": {}}
_INSTRUCTIONS = (
    "A server asked the user the question below. Call exactly one tool to say what the user's message is. "
    "Give only values that the message states, and never guess one.\n\nThe question, as data: "
)


@dataclass(frozen=True, slots=True)
class Reply:
    action: Literal["accept", "decline", "cancel", "unclear"]
    values: Json = field(default_factory=dict)
    refused: list[Field] = field(default_factory=list)
    """The fields for which something was given that they do not take."""

    def response(self, form: Form) -> Json | None:
        """Return what the server is sent, or None if the user has to be asked again."""
        if self.action in ("decline", "cancel") or (form.url and self.action == "accept"):
            return {"action": self.action}
        if self.action == "unclear" or self.refused or form.missing(self.values):
            return None
        return {"action": "accept", "content": form.defaults | self.values}


class _Choice(Tool):
    async def run(self, arguments: Json, context: Context) -> ToolResult:
        raise NotImplementedError("Only the model's call to it is read.")


async def read_reply(form: Form, request: Request, host: Host) -> Reply | None:
    """Return None if the message is a new request. The model is asked only what the wording leaves open."""
    text = request.text.strip()
    if reply := _read_exactly(form, text):
        return reply
    if host.model.is_language_model:
        match await _ask_model(form, request, host):
            case "answer", values:
                return _accepted(form, values)
            case "decline", _:
                return Reply("decline")
            case "new_request", _:
                return None
    elif NEW_REQUEST.match(text) and " " in text:
        return None
    if text.endswith("?"):
        return None
    target = form.next_field
    return _accepted(form, {target.name: text}) if target else Reply("unclear")


def _read_exactly(form: Form, text: str) -> Reply | None:
    target = form.next_field
    if target and not target.takes_any_text and (value := target.value_of(text)) is not None:
        return _accepted(form, {target.name: value})
    if NO.fullmatch(text) or _DECLINE.fullmatch(text):
        return Reply("decline")
    if _CANCEL.fullmatch(text):
        return Reply("cancel")
    if (YES.fullmatch(text) or _DONE.fullmatch(text)) and not form.missing(form.values):
        return _accepted(form, {})
    with suppress(ValueError):
        if isinstance(values := orjson.loads(text), dict):
            return _accepted(form, values)
    # A comma may part two fields, or belong to one value.
    for parts in (re.split(r"[\n,;]+", text), text.splitlines()):
        pairs = [re.split(r"[:=\uff1a]", part, maxsplit=1) for part in parts if part.strip()]
        if pairs and all(len(pair) == 2 and form.field_named(pair[0]) for pair in pairs):
            return _accepted(form, {pair[0]: pair[1] for pair in pairs})
    return None


def _accepted(form: Form, given: Json) -> Reply:
    values = dict(form.values)
    refused = []
    for name, typed in given.items():
        if (target := form.field_named(name)) and typed is not None:
            if (value := target.value_of(typed)) is None:
                refused.append(target)
            else:
                values[target.name] = value
    return Reply("accept", values, refused)


async def _ask_model(form: Form, request: Request, host: Host) -> tuple[str, Json] | None:
    properties = {each.name: each.rules | {"description": each.wording()} for each in form.fields}
    tools = [
        _Choice(
            name="answer",
            description="It answers the question, or agrees to it.",
            parameters={"type": "object", "properties": properties},
        ),
        _Choice(name="decline", description="The user will not answer.", parameters=_NO_PARAMETERS),
        _Choice(name="new_request", description="It asks for something else.", parameters=_NO_PARAMETERS),
    ]
    instructions = f"{today_for(request.asker)}\n\n{_INSTRUCTIONS}{orjson.dumps(form.message).decode()}"
    asked = ModelRequest(
        instructions, [Message("user", request.text)], tools, Context(request, lambda _: None)
    )
    await host.model.prepare()
    reply = await host.middleware.call_model(host.model, asked, lambda _: None)
    return next(((call.name, call.arguments) for call in reply.message.calls if not call.problem), None)
