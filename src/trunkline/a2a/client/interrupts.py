"""Tasks that wait for a structured reply, as questions and approvals, and those replies.

Nothing is remembered between the two: a reply is worked out from the task as the agent holds it.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Literal

import orjson

from trunkline.a2a.client.rendering import render_data
from trunkline.a2a.client.values import as_dict, as_list, clean_json, is_from_user, line
from trunkline.core.events import Approval, Json
from trunkline.core.requests import Decision, action_digest
from trunkline.core.translation import _

APPROVAL_SECONDS = 24 * 3600
"""No framework says for how long it waits."""

_APPROVAL_PREFIX = "interrupt:"
_LANGGRAPH_PREFIX = f"{_APPROVAL_PREFIX}langgraph:"
_ADK_STOCK_HINT = "Please approve or reject the tool call"
_PROMPT_KEYS = ("question", "message", "prompt", "input_required", "text")
_PLUMBING_KEYS = ("interruptId", "interrupt_id", "response_schema", "responseSchema")


@dataclass(frozen=True, slots=True)
class DataPart:
    data: Json
    metadata: Json | None = None
    call_id: str = ""
    """The tool call that this lets run."""


@dataclass(frozen=True, slots=True)
class Interrupt:
    """A question, or with a `tool` a request to confirm that action."""

    framework: Literal["adk", "kagent", "strands", "langgraph", "mastra"]
    id: str
    prompt: str
    call_name: str = ""
    """The function that ADK expects a response from."""
    tool: str = ""
    arguments: Json | None = None
    call_id: str = ""
    """The id under which an ADK tool's result will come."""
    payload: Any = None
    """The values that an ADK tool proposes, and reads back from its confirmation."""
    field: str = ""
    """The one field of the object that a Mastra tool expects as its reply."""

    def approval(self, task_id: str) -> Approval:
        arguments = self.arguments or {}
        summary = self.prompt or _("Run {tool}.", tool=self.tool)
        if self.payload:
            summary += " " + _("Approving confirms {values}.", values=orjson.dumps(self.payload).decode())
        digest = action_digest(self.tool, arguments)
        expires_at = time.time() + APPROVAL_SECONDS
        approval_id = self._approval_id(task_id)
        return Approval(approval_id, self.tool, arguments, digest, line(summary, 2000), expires_at)

    def _approval_id(self, task_id: str) -> str:
        if self.framework == "langgraph":
            return _LANGGRAPH_PREFIX + self.id
        # A workflow gives its interrupts the same ids in every run.
        named = orjson.dumps([task_id, self.id, self.payload], option=orjson.OPT_SORT_KEYS)
        return _APPROVAL_PREFIX + sha256(named).hexdigest()[:32]


def interrupts_in_message(message: Json) -> list[Interrupt]:
    found = []
    for data, metadata in _data_parts(message):
        if metadata.get("adk_is_long_running") or metadata.get("kagent_is_long_running"):
            if "response" not in data and data.get("name") != "adk_request_credential":
                found.append(_of_adk(clean_json(data), is_kagent="kagent_type" in metadata))
        elif is_strands_interrupt(data):
            found += map(_of_strands, clean_json(data["interrupts"]))
        elif "toolCallId" in (call := as_dict(data.get("suspendPayload"))):
            found.append(_of_mastra(clean_json(call)))
    return found


def interrupts_in_artifact(artifact: Json) -> list[Interrupt]:
    """LangGraph's server gives its interrupts as an artifact."""
    if artifact.get("name") != "Interrupt":
        return []
    written = (clean_json(data) for data, _ in _data_parts(artifact))
    return [_of_langgraph(data) for data in written if data.keys() >= {"id", "value"}]


def is_strands_interrupt(data: Any) -> bool:
    listed = as_dict(data).get("interrupts")
    return type(listed) is list and bool(listed) and all("interruptId" in as_dict(item) for item in listed)


def is_for_interrupt(decision: Decision) -> bool:
    return decision.approval_id.startswith(_APPROVAL_PREFIX)


def unanswered(task: Json) -> list[list[Interrupt]]:
    """Return what each message of a task asked that has had no reply, oldest first."""
    asked: list[list[Interrupt]] = []
    for message in map(as_dict, [*as_list(task.get("history")), as_dict(task.get("status")).get("message")]):
        if is_from_user(message):
            replies = (as_dict(data.get("interruptResponse")) or data for data, _ in _data_parts(message))
            closed = {str(reply.get("interruptId") or reply.get("id")) for reply in replies}
            fresh = []
        else:
            fresh = interrupts_in_message(message)
            closed = {interrupt.id for interrupt in fresh}
        if closed:
            asked = [[each for each in group if each.id not in closed] for group in asked]
            asked = list(filter(None, [*asked, fresh]))
    return asked


def answer_parts(interrupts: Sequence[Interrupt], text: str) -> list[DataPart]:
    """Return the user's words as the reply to each question. Words never answer a confirmation."""
    parts = (_answer(interrupt, text) for interrupt in interrupts if not interrupt.tool)
    return [part for part in parts if part]


def decision_part(task: Json, task_id: str, decision: Decision, task_waits: bool) -> DataPart | None:
    """Return None unless exactly the action that was decided still waits."""
    if decision.approval_id.startswith(_LANGGRAPH_PREFIX):
        # Its tasks do not list their interrupts, but an interrupt's id belongs to one checkpoint.
        interrupt_id, _, count = decision.approval_id.removeprefix(_LANGGRAPH_PREFIX).rpartition(":")
        if not (task_waits and count.isdecimal() and len(count) < 4):
            return None
        verdict = {"type": "approve" if decision.approve else "reject"}
        return DataPart({"resume": {interrupt_id: {"decisions": [verdict] * int(count)}}})
    for interrupt in (each for group in unanswered(task) for each in group if each.tool):
        approval = interrupt.approval(task_id)
        if (approval.id, approval.digest) == (decision.approval_id, decision.digest):
            if interrupt.framework == "mastra":
                return DataPart({"approved": decision.approve}) if task_waits else None
            response: Json = {"confirmed": decision.approve}
            # A tool may read its payload without looking at `confirmed`, so a refusal carries none.
            if decision.approve and interrupt.payload is not None:
                response["payload"] = interrupt.payload
            part = _function_response(interrupt, response)
            return replace(part, call_id=interrupt.call_id) if decision.approve else part
    return None


def _data_parts(holder: Json) -> Iterator[tuple[Json, Json]]:
    for part in map(as_dict, as_list(holder.get("parts") or holder.get("content"))):
        if data := as_dict(part.get("data")):
            yield as_dict(data["data"]) if data.keys() == {"data"} else data, as_dict(part.get("metadata"))


def _of_adk(call: Json, is_kagent: bool) -> Interrupt:
    name = line(call.get("name"), 200)
    arguments = as_dict(call.get("args"))
    asked = Interrupt("adk", str(call.get("id")), "", name)
    if name == "adk_request_confirmation":
        action = as_dict(arguments.get("originalFunctionCall"))
        confirmation = as_dict(arguments.get("toolConfirmation"))
        hint = confirmation.get("hint")
        payload = confirmation.get("payload")
        if is_kagent and action.get("name") == "ask_user":
            return replace(asked, framework="kagent", prompt=_prompt_text(hint))
    elif as_dict(arguments.get("response_schema")).get("title") == "ToolConfirmation":
        proposed = as_dict(arguments.get("payload"))
        action = {"name": proposed.get("tool_name"), "args": proposed.get("args", proposed)}
        hint = arguments.get("message")
        payload = proposed.get("confirmation_payload")
    else:
        return replace(asked, prompt=_prompt_text(arguments, _("{tool} waits for your reply.", tool=name)))
    hint = line(hint, 1000)
    return replace(
        asked,
        prompt="" if hint.startswith(_ADK_STOCK_HINT) else hint,
        tool=line(action.get("name"), 200) or name,
        arguments=as_dict(action.get("args")),
        call_id=line(action.get("id"), 200),
        payload=payload,
    )


def _of_strands(written: Json) -> Interrupt:
    prompt = _prompt_text(written.get("reason"), line(written.get("name"), 200))
    return Interrupt("strands", str(written["interruptId"]), prompt)


def _of_mastra(call: Json) -> Interrupt:
    asked = Interrupt("mastra", str(call["toolCallId"]), "")
    name = line(call.get("toolName"), 200) or "A tool"
    if "suspendPayload" not in call:
        return replace(asked, tool=name, arguments=as_dict(call.get("args")))
    prompt = _prompt_text(call["suspendPayload"], _("{tool} waits for your reply.", tool=name))
    schema: Json = {}
    with suppress(orjson.JSONDecodeError):
        schema = as_dict(orjson.loads(call.get("resumeSchema", "")))
    fields = as_dict(schema.get("properties"))
    if [as_dict(field).get("type") for field in fields.values()] == ["string"]:
        return replace(asked, prompt=prompt, field=next(iter(fields)))
    return replace(asked, prompt=_prompt_text({"message": prompt, "response_schema": schema}))


def _of_langgraph(written: Json) -> Interrupt:
    requests = list(map(as_dict, as_list(as_dict(written["value"]).get("action_requests"))))
    if not requests:
        return Interrupt("langgraph", str(written["id"]), _prompt_text(written["value"]))
    actions = [{"tool": line(it.get("name"), 200), "arguments": as_dict(it.get("args"))} for it in requests]
    tools = ", ".join(str(action["tool"]) for action in actions) or "actions"
    # LangChain takes the decisions on all of an interrupt's actions at once, so they make one approval.
    arguments = as_dict(actions[0]["arguments"]) if len(actions) == 1 else {"actions": actions}
    return Interrupt("langgraph", f"{written['id']}:{len(actions)}", "", tool=tools, arguments=arguments)


def _prompt_text(asked: Any, otherwise: str = "") -> str:
    """Return a request for input, which may be any JSON, as text for a person."""
    if not isinstance(asked, dict):
        return render_data(asked) if asked else otherwise
    details = {key: value for key, value in asked.items() if key not in _PLUMBING_KEYS and value is not None}
    key = next((key for key in _PROMPT_KEYS if isinstance(details.get(key), str)), None)
    paragraphs = [details.pop(key) if key else otherwise]
    if options := details.pop("options", None):
        paragraphs = [paragraphs[0] if key else _("Which of these?"), render_data(options)]
    if details:
        paragraphs.append(render_data(details))
    if fields := as_dict(as_dict(asked.get("response_schema")).get("properties")):
        paragraphs.append(_("Reply with a JSON object that has: {fields}.", fields=", ".join(fields)))
    return "\n\n".join(filter(None, paragraphs))


def _answer(interrupt: Interrupt, text: str) -> DataPart | None:
    match interrupt.framework:
        case "mastra":
            # Without a data part it reads the words, as JSON if they are that.
            return DataPart({interrupt.field: text}) if interrupt.field else None
        case "strands":
            return DataPart({"interruptResponse": {"interruptId": interrupt.id, "response": text}})
        case "kagent":
            # It asks through a confirmation of its own tool, which only hands the answers to the model.
            answers = {"answers": [{"answer": [text]}]}
            return _function_response(interrupt, {"confirmed": True, "payload": answers})
    return _function_response(interrupt, {"result": text})


def _function_response(interrupt: Interrupt, response: Json) -> DataPart:
    data = {"id": interrupt.id, "name": interrupt.call_name, "response": response}
    return DataPart(data, {"adk_type": "function_response", "kagent_type": "function_response"})
