"""An A2A message as a `Request`."""

import hashlib
from typing import Any

import orjson
from a2a.types import Message, Role
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict

from trunkline.a2a.server.calls import InboundCall, checked_text, read_history
from trunkline.core.events import File
from trunkline.core.extensions import APPROVAL, SIGNALS, read_decision
from trunkline.core.requests import Decision, Request, whole_numbers

MAX_ID_CHARACTERS = 512


def checked_id(given: str) -> str:
    if len(given) > MAX_ID_CHARACTERS or "\0" in given:
        raise InvalidParamsError(f"An id may have up to {MAX_ID_CHARACTERS} characters, and no NUL.")
    return given


def read_message(call: InboundCall, message: Message) -> Request:
    """Return the request, still without the agent's own names for its context and task."""
    for given in (message.message_id, message.context_id, message.task_id):
        checked_id(given)
    texts: list[str] = []
    files: list[File] = []
    decision: Decision | None = None
    for part in message.parts:
        match part.WhichOneof("content"):
            case "text":
                texts.append(part.text)
            case "raw":
                name = checked_text(part.filename) or (f"file-{len(files) + 1}" if files else "file")
                media_type = checked_text(part.media_type)
                files.append(File(name, media_type or "application/octet-stream", part.raw))
            case "url":
                # Fetching it would let any caller make this server dial an address.
                texts.append(f"[A link to a file, which was not opened: {part.url}]")
            case "data":
                data = MessageToDict(part.data)
                if isinstance(data, dict) and APPROVAL in data:
                    decision = _decision(call, message, data, decision)
                else:
                    texts.append(orjson.dumps(whole_numbers(data)).decode())
            case _:
                raise InvalidParamsError("A part must hold text, data or a file.")
    text = checked_text("\n".join(texts))
    if not (text.strip() or files or decision):
        raise InvalidParamsError("The message is empty.")
    signals = MessageToDict(message.metadata.fields[SIGNALS]) if SIGNALS in message.metadata else None
    return Request(
        text,
        call.caller.asker.localized_by(signals),
        history=read_history(_listed(signals, "history"), "text"),
        files=files,
        decision=decision,
        extensions=list(dict.fromkeys([*call.extensions, *message.extensions])),
        route=[hub for hub in _listed(signals, "route") if isinstance(hub, str)],
        message_id=message.message_id,
    )


def digest_of(call: InboundCall, message: Message, request: Request) -> str:
    """Hash a message so that a resend matches, but not other words or history under a reused id.

    Other metadata is left out: no agent reads it, and a client may stamp each attempt anew.
    """
    names = [call.owner, message.message_id, message.context_id, message.task_id]
    whole = hashlib.sha256(orjson.dumps([names, request.history]))
    for part in message.parts:
        whole.update(part.SerializeToString(deterministic=True))
    return whole.hexdigest()


def for_history(message: Message, task_id: str, context_id: str) -> Message:
    """Copy a message without its files' bytes, or its metadata, which may hold a whole conversation."""
    kept = Message(message_id=message.message_id, role=message.role, task_id=task_id, context_id=context_id)
    for part in message.parts:
        if part.HasField("raw"):
            kept.parts.add(text=f"[A file: {part.filename}]")
        else:
            kept.parts.append(part)
    return kept


def is_from_adk(message: Message) -> bool:
    """Google ADK's Python client gives no sign of itself but how it marks the user's and agents' words."""
    parts = message.parts
    return any("is_user_input" in part.metadata or part.text.startswith("For context:") for part in parts)


def _decision(call: InboundCall, message: Message, data: Any, earlier: Decision | None) -> Decision:
    read = read_decision(data)
    if read is None or earlier or message.role != Role.ROLE_USER:
        raise InvalidParamsError("A user's message may hold one decision, with its id, digest and approve.")
    approval_id, digest, approve = read
    return Decision(checked_id(approval_id), digest, approve, call.caller.approver or call.caller.asker)


def _listed(signals: Any, key: str) -> list[Any]:
    found = signals.get(key) if isinstance(signals, dict) else None
    return found if isinstance(found, list) else []
