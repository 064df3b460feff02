"""How an answer's ending reads to a caller that knows none of Trunkline's extensions."""

import orjson

from trunkline.core.answers import Answer
from trunkline.core.events import Approval, Failure


def worded_failure(failure: Failure) -> str:
    return f"{failure.agent}: {failure.text}" if failure.agent else failure.text


def worded_wait(answer: Answer) -> str:
    """Return what the task waits for, if anything."""
    lines = list(map(_worded_approval, answer.approvals))
    if answer.question:
        lines.append(answer.question.text)
    if sign_in := answer.sign_in:
        has_url = (sign_in.url or "") in sign_in.text
        lines.append(sign_in.text if has_url else f"{sign_in.text} {sign_in.url}")
    return "\n\n".join(lines)


def _worded_approval(approval: Approval) -> str:
    who = f"someone with the role {approval.role}" if approval.role else "you"
    action = f"{approval.tool} {orjson.dumps(approval.arguments).decode()}"
    return f"This waits for {who} to approve it: {approval.summary} ({action})"
