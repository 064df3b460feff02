"""How an answer's ending reads to a caller that knows none of Trunkline's extensions."""

import orjson

from trunkline.core.answers import Answer
from trunkline.core.events import Approval
from trunkline.core.failures import Failure
from trunkline.core.translation import _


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
    action = f"{approval.summary} ({approval.tool} {orjson.dumps(approval.arguments).decode()})"
    if approval.role:
        return _(
            "This waits for someone with the role {role} to approve it: {action}",
            role=approval.role,
            action=action,
        )
    return _("This waits for you to approve it: {action}", action=action)
