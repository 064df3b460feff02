"""An agent's answer in words: for the user, for the model now, and for the model in later turns."""

import re
import time

import orjson

from trunkline.core.answers import Answer
from trunkline.core.events import Approval, Failure, File, Outcome, SignIn
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.provenance import caveats, for_model
from trunkline.core.text import plain

_OUR_TAG = re.compile(r"<(?=\s*/?\s*agent_)", re.IGNORECASE)
_ASSISTANT = "The assistant"
_OUTCOMES = {
    "done": "The approved action was done.",
    "refused": "It was refused, and not done.",
    "failed": "It was not done, and waits for approval again.",
    "unknown": "The outcome is unknown: it may or may not have been done, so check before asking again.",
    "unconfirmed": "The agent has taken the decision, but does not report whether the action succeeded.",
    "passed_on": "It is not done yet, as it needs another approval.",
    "running": "It is under way.",
}


def may_have_acted(answer: Answer) -> bool:
    return answer.outcome == "unknown" or (answer.failure is not None and answer.failure.kind == "gateway")


def failure_notice(failure: Failure) -> str:
    who, cause = failure.agent or _ASSISTANT, failure.text.rstrip(".")
    if failure.kind == "timeout" and failure.agent:
        return f"{who} did not finish: {cause}. The outcome is unconfirmed, so check before asking again."
    if failure.kind == "disconnected" and failure.agent and "unknown" not in cause:
        return f"{who} did not finish: {cause}. The outcome is unknown, so check before asking again."
    if failure.kind == "gateway":
        return f"{who} failed: {cause}. Check before asking again."
    return f"{who} failed: {cause}." + (" Trying again may help." if failure.retryable else "")


def action_of(approval: Approval) -> str:
    return f"{approval.tool} {orjson.dumps(approval.arguments).decode()}"


def approval_notice(approval: Approval) -> str:
    action = action_of(approval).replace("`", "\\u0060")
    asked = f"{plain(approval.summary)}\n\n`{' '.join(action.split())}`"
    if approval.role:
        then = f"The outcome will appear here. Reply `withdraw {approval.code}` to take it back."
        return f"**Waiting for approval by {plain(approval.role)}:** {asked}\n\n{then}"
    return f"**Approval needed:** {asked}\n\nReply `approve {approval.code}` or `decline {approval.code}`."


def withdrawal_notice(approval: Approval) -> str:
    return f"Withdrawn, so it will not be done: {plain(approval.summary)}"


def still_waiting_notice(approval: Approval) -> str:
    return (
        f"An earlier request still waits: {plain(approval.summary)} "
        f"If the new one replaces it, reply `withdraw {approval.code}`."
    )


def interrupted_notice(tool: str) -> str:
    return (
        f"{plain(tool)} was interrupted, and may have acted. "
        "The outcome is unknown, so check before asking again."
    )


def outcome_notice(outcome: str | None, reason: str = "") -> str:
    """What came of an approved action."""
    return f"{_OUTCOMES.get(outcome or '', '')} {plain(reason)}".strip()


def receipt(summary: str, approved: bool, outcome: str | None, reason: str) -> str:
    """For someone who has decided on another person's action."""
    if outcome in ("refused", "failed", "unknown"):
        return f"{outcome_notice(outcome, reason)}\n\nThe action was: {summary}"
    said = f"You {'approved' if approved else 'declined'}: {summary}"
    return said if outcome in (None, "done") else f"{said}\n\n{outcome_notice(outcome)}"


def _sign_in_notice(sign_in: SignIn) -> str:
    link = f" <{sign_in.url}>" if sign_in.url and sign_in.url not in sign_in.text else ""
    return f"{sign_in.agent} needs you to sign in. {sign_in.text}{link}".strip()


def _file_notice(file: File) -> str:
    return f"File from {file.agent or 'the assistant'}: [{plain(file.name)}](/api/files/{file.id})"


def notices(agent: str, outcome: Outcome, answer: Answer) -> str:
    """All that the user must be told besides the answer's text and its approvals."""
    told = list(map(_file_notice, answer.files))
    if answer.failure:
        told.append(failure_notice(answer.failure))
    elif answer.question:
        told.append(answer.question.text)
    elif answer.sign_in:
        told.append(_sign_in_notice(answer.sign_in))
    elif outcome == "empty" and agent:
        told.append(f"{agent} finished without giving an answer.")
    elif outcome == "stopped":
        told.append(f"{agent} was asked to stop, but may already have acted.")
    elif outcome == "background":
        told.append(f"{agent} is working on this in the background. Its answer will appear in this thread.")
    return "\n\n".join(told)


def for_user(answer: Answer, notice: str) -> str:
    text = answer.text.strip()
    return text if notice in text else f"{text}\n\n{notice}".strip()


def as_data(tag: str, agent: str, text: str) -> str:
    """An agent's words, fenced so that they cannot pass for ours."""
    return f'<agent_{tag} from="{agent}">\n{_OUR_TAG.sub("&lt;", text)}\n</agent_{tag}>' if text else ""


def for_model_now(agent: str, answer: Answer, notice: str) -> str:
    """The answer comes last, since that is where a long result gets cut."""
    sections = []
    if answer.approvals:
        sections.append(_not_done(agent, answer))
    if notice:
        sections += ["The user is shown this after your reply:", as_data("notice", agent, notice)]
    for source in answer.sources[:5]:
        if source.uri == DATA_CONTEXT:
            sections.append(as_data("provenance", agent, orjson.dumps(for_model(source.payload)).decode()))
    return "\n".join(filter(None, [*sections, as_data("answer", agent, answer.text)]))


def for_model_later(agent: str, outcome: Outcome, answer: Answer, notice: str) -> str:
    if answer.failure:
        acted = " It may have acted all the same." if may_have_acted(answer) else ""
        past = (
            f"In an earlier turn {agent} gave no whole answer.{acted} That is past: it can be asked afresh."
        )
        return f"{past}\n{as_data('answer', agent, answer.text)}".strip()
    sections = [_not_done(agent, answer) if answer.approvals else "", as_data("notice", agent, notice)]
    sections += [as_data("caveat", agent, caveat_for([answer])), as_data("answer", agent, answer.text)]
    return "\n".join(filter(None, sections))


def _not_done(agent: str, answer: Answer) -> str:
    actions = as_data("approval", agent, "\n".join(approval.summary for approval in answer.approvals))
    return f"Not done yet. A person is being asked to approve this, which you cannot do for them:\n{actions}"


def caveat_for(answers: list[Answer]) -> str:
    envelopes = [
        source.payload for answer in answers for source in answer.sources if source.uri == DATA_CONTEXT
    ]
    return caveats(envelopes, time.time()) if envelopes else ""
