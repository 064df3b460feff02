"""Turns that the first release stored, with their notices inside `reply`. Its sentences are frozen here."""

import re
from collections.abc import Iterator

import orjson

from trunkline.core.events import Json, NoticeKind
from trunkline.core.text import plain

_CAVEAT = re.compile(
    r"^(?:The data|The figures|Confidence in the figures) .*(?:out of date|on a sample|%\))\.$", re.MULTILINE
)
_CALL_ENDINGS: dict[str, tuple[NoticeKind, str]] = {
    "empty": ("empty", "finished without giving an answer."),
    "stopped": ("interrupted", "was asked to stop, but may already have acted."),
    "background": (
        "background",
        "is working on this in the background. Its answer will appear in this thread.",
    ),
}


def missing_fields(reply: str, result: Json) -> Json:
    """Work out the fields of a turn that the first release did not store."""
    told = [(kind, text) for kind, text in _sentences(reply, result) if text in reply]
    told.sort(key=lambda notice: reply.rfind(notice[1]))
    padded = f"\n\n{reply}\n\n"
    for _, text in told:
        padded = "\n\n".join(padded.rsplit(f"\n\n{text}\n\n", 1))
    notices = [{"kind": kind, "text": text} for kind, text in told]
    return {"answer": padded[2:-2], "notices": notices, "wrote": bool(result["calls"])}


def _sentences(reply: str, result: Json) -> Iterator[tuple[NoticeKind, str]]:
    for file in result["files"]:
        link = f"[{plain(file['name'])}](/api/files/{file['id']})"
        yield "file", f"File from {file['agent'] or 'the assistant'}: {link}"
    for failure in result["failures"]:
        yield "failure", _failure_text(failure)
    for question in result["questions"]:
        yield "question", question["text"].strip()
    for sign_in in result["sign_ins"]:
        link = f" <{sign_in['url']}>" if sign_in["url"] and sign_in["url"] not in sign_in["text"] else ""
        yield "sign_in", f"{sign_in['agent']} needs you to sign in. {sign_in['text']}{link}".strip()
    for call in result["calls"]:
        if call["outcome"] in _CALL_ENDINGS:
            kind, ending = _CALL_ENDINGS[call["outcome"]]
            yield kind, f"{call['agent']} {ending}"
    for caveat in _CAVEAT.findall(reply)[-1:] if result["sources"] else ():
        yield "caveat", caveat
    for approval in result["pending"]:
        yield "approval", _approval_text(approval)
    if result["outcome"] == "stopped":
        yield "stopped", "Stopped."


def _failure_text(failure: Json) -> str:
    who = failure["agent"] or "The assistant"
    cause = failure["text"].rstrip(".")
    if failure["kind"] == "timeout" and failure["agent"]:
        return f"{who} did not finish: {cause}. The outcome is unconfirmed, so check before asking again."
    if failure["kind"] == "disconnected" and failure["agent"] and "unknown" not in cause:
        return f"{who} did not finish: {cause}. The outcome is unknown, so check before asking again."
    if failure["kind"] == "gateway":
        return f"{who} failed: {cause}. Check before asking again."
    return f"{who} failed: {cause}." + (" Trying again may help." if failure["retryable"] else "")


def _approval_text(approval: Json) -> str:
    action = f"{approval['tool']} {orjson.dumps(approval['arguments']).decode()}".replace("`", "\\u0060")
    asked = f"{plain(approval['summary'])}\n\n`{' '.join(action.split())}`"
    if role := approval["role"]:
        return f"**Waiting for approval by {plain(role)}:** {asked}\n\nThe outcome will appear here."
    code = approval["code"]
    return f"**Approval needed:** {asked}\n\nReply `approve {code}` or `decline {code}`."
