"""The events that follow from the end of a turn."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.events import Turn
from trunkline.hub.approvals.offers import TurnOffers
from trunkline.hub.notifications.alerts import check_agent
from trunkline.hub.notifications.events import HubEvent, about_approval
from trunkline.hub.turns.context import TurnContext
from trunkline.store.inspection import FAILED_OUTCOMES


def add_turn_events(connection: Connection, context: TurnContext, turn: Turn, offers: TurnOffers) -> None:
    notifications = context.services.notifications
    for event in (*_approval_events(context, turn, offers), *_task_events(context, turn)):
        notifications.add(connection, event)
    # An agent that rejects a request is working.
    failing = {
        call.agent_key: call.agent
        for call in context.journal.calls
        if call.answer.failure and call.answer.failure.kind != "rejected"
    }
    for key in sorted(failing):  # One order, so that replicas cannot deadlock.
        check_agent(connection, notifications, context.request.user.tenant or "", key, failing[key])


def _approval_events(context: TurnContext, turn: Turn, offers: TurnOffers) -> Iterator[HubEvent]:
    asker = context.request.user
    for offer in offers.new:
        if offer.state == "pending":
            data = about_approval(offer.shown, turn.thread_id)
            requested = HubEvent.of_asker("approval.requested", asker, data)
            yield requested
            yield replace(requested, type="approval.expired", at=data["expires_at"])
    decision = context.request.decision
    outcome = turn.decision and turn.decision["outcome"]
    if decision and offers.decided and outcome in ("refused", "failed", "unknown"):
        data = about_approval(offers.decided.shown, turn.thread_id) | {"outcome": outcome}
        yield HubEvent.of_asker("approval.failed", asker, data, decision.by.id)


def _task_events(context: TurnContext, turn: Turn) -> Iterator[HubEvent]:
    """A turn with no message follows a task in the background. Whoever stopped one needs no telling."""
    if context.request.message or turn.outcome == "stopped":
        return
    task = turn.calls[0] if turn.calls else None
    if task is None or task.outcome in FAILED_OUTCOMES:
        outcome = "failed"
    elif turn.questions or turn.sign_ins or any(not each.role for each in turn.pending):
        outcome = "waiting"
    else:
        outcome = "completed"
    data = {"thread_id": turn.thread_id, "turn_id": turn.turn_id, "agent": task and task.agent}
    yield HubEvent.of_asker("task.ended", context.request.user, data | {"outcome": outcome})
