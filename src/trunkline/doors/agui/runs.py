"""An AG-UI run's input, as the turns that it asks for."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from ag_ui.core import DataSource, ResumeEntry, RunAgentInput, TextPart, UrlSource
from pydantic import ValidationError

from trunkline.config.settings import explain
from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, Conflict, NotFound
from trunkline.core.events import File, Json
from trunkline.doors.agui.events import QUESTION
from trunkline.doors.common.protocols import attachment, joined_instructions, line_of, linked
from trunkline.hub.external_threads import Line, NamedThread, check_length, check_size
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream
from trunkline.store import doors

MAX_RESUMED = 50


def read_run(body: Json) -> RunAgentInput:
    if isinstance(messages := body.get("messages"), list):
        check_length(messages)
    try:
        run = RunAgentInput.model_validate(body)
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    if len(run.resume or ()) > MAX_RESUMED:
        raise BadInput(f"resume: a run may answer up to {MAX_RESUMED} interrupts.")
    match run.forwarded_props:
        # CopilotKit asks for suggestions in this way, in a message that no agent may take for the user's.
        case {"toolChoice": "required" | {"type": "function"}}:
            raise BadInput(
                "forwardedProps.toolChoice: the assistant cannot be made to call a tool of the app."
            )
    return run


def handled_interrupts(run: RunAgentInput) -> list[str]:
    """A client sends nothing more until its app resumes an interrupt, so a question is none by default."""
    match run.forwarded_props:
        case {"interrupts": list(kinds)} if all(kind in ("approval", "question") for kind in kinds):
            return kinds
        case {"interrupts": _}:
            raise BadInput(
                'forwardedProps.interrupts: give a list of "approval" and "question", or an empty one.'
            )
    return ["approval"]


async def turns_of(hub: Hub, user: Asker, run: RunAgentInput) -> AsyncIterator[TurnStream]:
    """One for each decision, one for the answers to questions, and one for a new message."""
    thread = NamedThread(hub, user, run.thread_id)
    said = [message for message in run.messages if message.role in ("user", "assistant") and message.content]
    lines = list(map(_line, said))
    check_size(lines)
    system = [str(message.content) for message in run.messages if message.role in ("system", "developer")]
    instructions = joined_instructions([*system, *(f"{c.description}: {c.value}" for c in run.context or ())])
    asked = [entry for entry in run.resume or () if entry.interrupt_id.startswith(QUESTION)]
    decisions = {entry.interrupt_id: _approves(entry) for entry in run.resume or () if entry not in asked}
    answers = [_answer(entry) for entry in asked if entry.status == "resolved"]
    is_new = bool(lines) and lines[-1].role == "user"
    if not (run.resume or is_new):
        raise BadInput("messages: the last one must be the user's, unless the run resumes an interrupt.")

    thread_id = None
    if run.resume:
        # The message that led to the interrupt may still be the client's last. It must not run again.
        thread_id, heard = await thread.find(*((said[-1].id, lines[-1].text) if is_new else ("", "")))
        is_new = is_new and not heard
    for approval_id, approves in decisions.items():
        found = await hub.services.database.read(partial(doors.thread_of_approval, approval_id=approval_id))
        if found != thread_id:
            raise NotFound("That thread has no such interrupt.")
        try:
            yield await hub.decisions.decide(user, approval_id, bool(approves))
        except Conflict:
            if approves is not None:  # one that has expired can still be dismissed
                raise
    if answers and not (is_new and answers == [lines[-1].text]):
        yield await hub.submit(
            "\n\n".join(answers), thread_id=thread_id, user=user, instructions=instructions
        )
    if is_new:
        yield await thread.submit(lines, [message.id for message in said], instructions=instructions)


def _approves(entry: ResumeEntry) -> bool | None:
    """None for an interrupt that was cancelled, which declines it."""
    if entry.status == "cancelled":
        return None
    match entry.payload:
        case {"approved": bool(approved)} | bool(approved):
            return approved
    raise BadInput('resume: the payload for an approval is {"approved": true} or {"approved": false}.')


def _answer(entry: ResumeEntry) -> str:
    match entry.payload:
        case {"answer": str(answer)} | str(answer):
            return answer
    raise BadInput('resume: the payload for a question is {"answer": TEXT}.')


def _line(message: Any) -> Line:
    if isinstance(message.content, str):
        return Line(message.role, message.content)
    parts = [_part(part, number) for number, part in enumerate(message.content, 1)]
    return line_of(message.role, parts)


def _part(part: Any, number: int) -> str | File:
    if isinstance(part, TextPart):
        return part.text
    name = str(part.metadata.get("filename") or "") if isinstance(part.metadata, dict) else None
    if isinstance(part.source, DataSource):
        return attachment(part.source.value, part.source.mime_type, name, number)
    if isinstance(part.source, UrlSource):
        return linked(part.source.value, name, number)
    raise BadInput(f"Attachment {number} is held by a model provider. Send its content instead.")
