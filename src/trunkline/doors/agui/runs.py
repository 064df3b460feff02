"""An AG-UI run's input, as the turns that it asks for."""

from collections.abc import AsyncIterator
from typing import Any

from ag_ui.core import DataSource, ResumeEntry, RunAgentInput, TextPart, UrlSource

from trunkline.config.settings import parsed
from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, Conflict, NotFound
from trunkline.core.events import File, Json
from trunkline.doors.agui.events import QUESTION
from trunkline.doors.common.messages import attachment, check_length, check_size, linked, message_of
from trunkline.hub.external_threads import ClientMessage, hashes_of
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream

MAX_RESUMED = 50


def read_run(body: Json) -> RunAgentInput:
    if isinstance(messages := body.get("messages"), list):
        check_length(messages)
    run = parsed(RunAgentInput, body)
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
    """Begin a turn for each decision, one for the answers to questions, and one for a new message."""
    said = [message for message in run.messages if message.role in ("user", "assistant") and message.content]
    messages = list(map(_read_message, said))
    # The user's messages are told apart by the client's ids, which take the place of the role.
    own = [
        ClientMessage(sent.id, each.text)
        for sent, each in zip(said, messages, strict=True)
        if each.role == "user"
    ]
    system = [str(message.content) for message in run.messages if message.role in ("system", "developer")]
    instructions = "\n\n".join([*system, *(f"{c.description}: {c.value}" for c in run.context or ())])
    check_size(messages, instructions)
    asked = [entry for entry in run.resume or () if entry.interrupt_id.startswith(QUESTION)]
    decisions = {entry.interrupt_id: _approves(entry) for entry in run.resume or () if entry not in asked}
    answers = [_answer(entry) for entry in asked if entry.status == "resolved"]
    is_new = bool(messages) and messages[-1].role == "user"
    if not (run.resume or is_new):
        raise BadInput("messages: the last one must be the user's, unless the run resumes an interrupt.")

    bound = await hub.external_threads.find(user, run.thread_id)
    if run.resume and bound is None:
        raise NotFound("There is no thread with that id.")
    thread_id = bound.thread_id if bound else None
    before = hashes_of(own[:-1])
    last = hashes_of(own[-1:])
    if run.resume and bound and last in bound.note:
        is_new = False  # The message that led to the interrupt is still the client's last.
    for approval_id, approves in decisions.items():
        try:
            yield await hub.decisions.decide(user, approval_id, bool(approves), thread_id=thread_id)
        except Conflict:
            if approves is not None:  # one that has expired can still be dismissed
                raise
    if answers and not (is_new and answers == [messages[-1].text]):
        yield await hub.submit(
            "\n\n".join(answers), thread_id=thread_id, user=user, instructions=instructions
        )
    if is_new:
        # A client may send the new message alone. An edit or a regeneration starts a new thread.
        goes_on = bound and (bound.note.endswith(before) if before else last not in bound.note)
        stream = await hub.submit_conversation(
            messages, thread_id=thread_id if goes_on else None, user=user, instructions=instructions
        )
        await hub.external_threads.bind(user, run.thread_id, stream.thread_id, before + last)
        yield stream


def _approves(entry: ResumeEntry) -> bool | None:
    """Return None for an interrupt that was cancelled, which declines it."""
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


def _read_message(message: Any) -> ClientMessage:
    if isinstance(message.content, str):
        return ClientMessage(message.role, message.content)
    parts = [_part(part, number) for number, part in enumerate(message.content, 1)]
    return message_of(message.role, parts)


def _part(part: Any, number: int) -> str | File:
    if isinstance(part, TextPart):
        return part.text
    name = str(part.metadata.get("filename") or "") if isinstance(part.metadata, dict) else None
    if isinstance(part.source, DataSource):
        return attachment(part.source.value, part.source.mime_type, name, number)
    if isinstance(part.source, UrlSource):
        return linked(part.source.value, name, number)
    raise BadInput(f"Attachment {number} is held by a model provider. Send its content instead.")
