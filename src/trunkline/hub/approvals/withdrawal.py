"""Taking back an action that waits for approval, for the asker or for the assistant's model."""

from collections.abc import Sequence

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.core.events import Approval, Json
from trunkline.core.requests import Request
from trunkline.core.text import as_data, clipped
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.hub.approvals.offers import Offer, thread_offers
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.services import Services
from trunkline.hub.turns import notices
from trunkline.hub.turns.agent_caller import AgentCaller
from trunkline.hub.turns.agent_tools import FleetTool
from trunkline.hub.turns.call_results import describe_approval
from trunkline.hub.turns.requests import PendingAction
from trunkline.hub.turns.sender import cancel_quietly
from trunkline.store import actions, approvals

MAX_LISTED = 20


def withdraw(connection: Connection, user: Asker, offer: Offer, by_model: bool = False) -> bool:
    """Make sure that nobody can approve the action at this hub. Returns whether it still waited."""
    if not approvals.claim_approval(connection, offer.shown.id, "withdrawn"):
        return False
    offer.audit(connection, user, "withdrawn", by="assistant" if by_model else "asker")
    if not offer.action.agent_key:
        actions.decide_action(connection, offer.action.action_id, False, user.id)
    return True


def cancel_task(
    services: Services, roster: Roster, user: Asker, action: PendingAction, others: Sequence[Offer]
) -> None:
    """Have the agent drop a withdrawn action too, unless its task holds another that is still wanted."""
    listed = roster.by_key.get(action.agent_key)
    if listed is None or listed.member.agent is None or action.task_id is None:
        return
    agent = listed.member.agent
    if any(other.is_open and other.action.task == action.task for other in others):
        return
    request = Request("", listed.member.shown(user), action.context_id, action.task_id, user=user)
    services.spawn(cancel_quietly(agent, request))


async def _withdraw_for_model(caller: AgentCaller, arguments: Json, context: Context) -> ToolResult:
    turn = caller.turn
    code = str(arguments.get("code")).strip().upper()

    def take_back(connection: Connection) -> tuple[Offer, list[Offer]]:
        for offer in thread_offers(connection, turn.live.thread_id):
            if offer.shown.code == code and withdraw(connection, context.asker, offer, by_model=True):
                return offer, thread_offers(connection, turn.live.thread_id)
        raise ToolError("Nothing waits under that code, so nothing was withdrawn. It may have been approved.")

    offer, others = await turn.journal.write(take_back)
    cancel_task(turn.services, turn.roster, context.asker, offer.action, others)
    told = [notices.withdrawn(offer.shown)]
    return ToolResult("It is withdrawn. The user is told so after your reply.", value="", notices=told)


def withdraw_tool(waiting: Sequence[Approval]) -> Tool:
    """Make the tool for a thread where something waits. A model can withdraw, but never approve."""
    latest = waiting[-MAX_LISTED:]
    description = (
        "Take back an action that waits for approval, so that it is never done. Do so when the user no "
        "longer wants it, and before you ask for another that replaces it. These wait, each after its code:"
    )
    code = {"type": "string", "enum": [each.code for each in latest]}
    return FleetTool(
        name="withdraw_approval",
        description="\n".join([description, *map(_for_model, latest)]),
        parameters={"type": "object", "properties": {"code": code}, "required": ["code"]},
        writes=True,
        call=_withdraw_for_model,
    )


def _for_model(approval: Approval) -> str:
    action = clipped(notices.action_of(approval), 300)
    return as_data("approval", approval.agent, f"{describe_approval(approval)} {action}")
