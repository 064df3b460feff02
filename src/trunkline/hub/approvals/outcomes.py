"""What came of an approval: what the agent reports of it, or else what is known of the call."""

from dataclasses import dataclass
from typing import Literal

from trunkline.core.answers import Answer
from trunkline.core.events import EffectOutcome
from trunkline.core.text import FULL_STOPS
from trunkline.core.translation import _, translated
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.requests import PendingAction


@dataclass(frozen=True, slots=True)
class ApprovalOutcome:
    name: EffectOutcome | Literal["running", "passed_on", "failed", "unconfirmed"]
    """After "failed" nothing has run, and the approval waits again."""
    reason: str = ""


def outcome_at_agent(action: PendingAction, calls: list[CallRecord], knows_calls: bool) -> ApprovalOutcome:
    if not calls:
        return ApprovalOutcome("failed" if knows_calls else "unknown")
    record = calls[0]
    failure = record.answer.failure
    cause = translated(failure.text).rstrip(FULL_STOPS) if failure else ""
    reason = _("{who} failed: {cause}.", who=record.agent, cause=cause) if failure else ""
    if reported := reported_outcome(action, record.answer):
        return reported
    if record.outcome == "background":
        return ApprovalOutcome("running")
    if _never_arrived(record):
        return ApprovalOutcome("failed", reason)
    if failure and failure.kind == "rejected":
        return ApprovalOutcome("refused", reason)
    if failure or record.outcome in (None, "stopped"):
        return ApprovalOutcome("unknown", reason)
    return ApprovalOutcome("unconfirmed")


def reported_outcome(action: PendingAction, answer: Answer) -> ApprovalOutcome | None:
    effect = {effect.approval_id: effect for effect in answer.effects}.get(action.action_id)
    still_waits = any(approval.id == action.action_id for approval in answer.approvals)
    if still_waits and (effect is None or effect.outcome == "refused"):
        return ApprovalOutcome("failed", effect.reason if effect else "")
    if effect:
        return ApprovalOutcome(effect.outcome, effect.reason)
    if any(approval.role and approval.digest == action.digest for approval in answer.approvals):
        return ApprovalOutcome("passed_on")
    return None


def _never_arrived(record: CallRecord) -> bool:
    """An agent that has begun can fail in these ways too, as when its own model is unreachable."""
    answer = record.answer
    failure = answer.failure
    if answer.text or answer.tools:
        return False
    if failure is None:
        return answer.sign_in is not None and record.task_id is None
    return failure.resendable if failure.kind == "busy" else failure.never_arrived
