"""The plain dialect: `{"message", "history"}` in, and `{"response"}` out."""

from typing import Any, TypeGuard

from starlette.responses import JSONResponse, Response

from trunkline.a2a.server.calls import InboundCall, checked_text, read_history
from trunkline.a2a.server.wording import worded_failure, worded_wait
from trunkline.core.errors import BadInput, Failed, RateLimited
from trunkline.core.events import Json
from trunkline.core.requests import Request
from trunkline.core.tracing import mark_failed


def is_plain(body: Any) -> TypeGuard[Json]:
    return isinstance(body, dict) and isinstance(body.get("message"), str)


async def answer_plainly(call: InboundCall, body: Json) -> Response:
    text = checked_text(body["message"])
    if not text.strip():
        raise BadInput("The message is empty.")
    history = body.get("history") or []
    if not isinstance(history, list):
        raise BadInput('history must be a list of {"role", "content"} objects.')
    request = Request(text, call.caller.asker, history=read_history(history, "content"))
    with call.span() as current:
        answer = await call.agent.answer(request)
        if answer.failure:
            mark_failed(current, answer.failure.kind)
    if answer.failure and answer.failure.resendable:
        raise RateLimited(worded_failure(answer.failure), retry_after=answer.failure.retry_after or 1)
    if answer.failure and not answer.text:
        raise Failed(answer.failure)
    notes = [worded_wait(answer), worded_failure(answer.failure) if answer.failure else ""]
    if answer.approvals:
        notes.append("An approval cannot be given in this dialect, so that action will not be done.")
    notes += [f"The file {file.name!r} cannot be sent in this dialect." for file in answer.files]
    unsaid = [note for note in notes if note not in answer.text]
    return JSONResponse({"response": "\n\n".join(filter(None, [answer.text, *unsaid]))})
