"""Going on with a user's request after an approval, a background task or a takeover."""

from dataclasses import replace

import orjson
from sqlalchemy import Connection

from trunkline.core.errors import Forbidden
from trunkline.core.translation import _
from trunkline.hub.accounts.people import as_asker
from trunkline.hub.approvals.outcomes import outcome_at_agent
from trunkline.hub.turns.agent_tools import PREFIX
from trunkline.hub.turns.context import Job, TurnContext
from trunkline.hub.turns.draft import ReplyDraft
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.relaying import can_stand
from trunkline.hub.turns.requests import TurnRequest
from trunkline.hub.turns.stored import load_turn
from trunkline.matching.parts import misses_a_part, says_it_all
from trunkline.models.base import ToolCall
from trunkline.store import jobs, turns, users

TASK_ENDED = "(A task in the background has ended.)"
_WAITING = ("approval_required", "input_required", "auth_required", "background")


def read_job(connection: Connection, turn: TurnContext) -> Job | None:
    """Read the job that the turn belongs to. There is none if the user has stopped it."""
    row = turns.find_turn(connection, turn.request.user, turn.job_id)
    if row is None or (row.result and load_turn(row).outcome == "stopped"):
        return None
    calls, own_calls = jobs.made_for_job(connection, row.thread_id, row.id)
    sent = [(call.agent_key, call.request) for call in calls if call.outcome != "failed"]
    digests = {call.get("digest") for stored in own_calls for call in orjson.loads(stored)[0].values()}
    return Job(TurnRequest.load(row.job, row.message), sent, digests, row.position)


async def renew_rights(turn: TurnContext) -> None:
    """Give the asker the role, groups and attributes that their account has by now. Raises if disabled."""
    user = turn.request.user
    account = await turn.services.database.read(
        lambda db: users.find_user(db, tenant=user.tenant, id=user.account_id)
    )
    if account and account.disabled:
        raise Forbidden(_("The account of the user who asked is disabled."))
    if account and account.id == user.id:
        current = as_asker(account)
        user = replace(
            user, email=current.email, role=current.role, attributes=current.attributes, groups=current.groups
        )
        turn.request = replace(turn.request, user=user)


def is_left_to_model(turn: TurnContext, draft: ReplyDraft) -> bool:
    """Tell whether the model has to go on, now that the turn's calls have ended without it."""
    calls = turn.journal.calls
    if turn.job is None or not turn.services.model.is_language_model:
        return False
    if not calls:
        return bool(draft.own_tools.calls)
    last = calls[-1]
    if last.relay == "direct":
        return False
    is_last = last.relay == "final" or (is_inherited(turn, last) and is_whole_job(turn, last))
    done = " ".join([last.answer.text, *last.answer.tools]).replace("_", " ")
    if is_last and not last.answer.failure and misses_a_part(done, turn.asked):
        is_last = False
    return not (is_last or _goes_on_later(turn, last)) or not can_stand(turn, last.answer)


def is_whole_job(turn: TurnContext, record: CallRecord) -> bool:
    """Tell whether the model has said that this call settles the request, or it plainly does."""
    is_alone = len(turn.journal.calls) == 1 and (turn.job is None or len(turn.job.sent) <= 1)
    # A later message may only answer a question about a longer request.
    is_first = (turn.job or turn.journal.claim).position == 1
    return record.relay == "final" or (is_alone and is_first and says_it_all(record.request, turn.asked))


def _goes_on_later(turn: TurnContext, record: CallRecord) -> bool:
    """A task that still waits takes the job with it, as does a decision that did not arrive."""
    if not is_inherited(turn, record):
        return False
    decision = turn.request.decision
    if decision and decision.approve and outcome_at_agent(decision.action, [record], True).name == "failed":
        return True
    return record.outcome in _WAITING


def is_inherited(turn: TurnContext, record: CallRecord) -> bool:
    """Tell whether this is the call that the turn exists for: a decision passed on, or a background task."""
    request = turn.request
    return record is turn.journal.calls[0] and bool(request.decision_for_agent or not request.message)


def as_tool_call(turn: TurnContext, record: CallRecord) -> ToolCall:
    by_model = record.relay != "direct" and not is_inherited(turn, record)
    return ToolCall(record.id, PREFIX + record.agent, {"request": record.request}, by_model=by_model)
