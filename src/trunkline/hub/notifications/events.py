"""What can happen, as it is stored until it is told, and the words for it."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote

from trunkline.core.askers import Asker
from trunkline.core.events import Approval, Json
from trunkline.core.translation import _, lazy, translated

# An agent chooses these names. Anything but an identifier could be conversation, or become a link.
_IDENTIFIER = re.compile(r"[\w-]{1,64}")
# An agent chooses the expiry too, and a date has no room for every number.
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

TITLES = {
    "approval.requested": lazy("An approval waits for you"),
    "approval.approved": lazy("Your request was approved"),
    "approval.declined": lazy("Your request was declined"),
    "approval.expired": lazy("Your request has expired"),
    "approval.failed": lazy("An approved action did not go through"),
    "task.ended": lazy("A background task has ended"),
    "agent.failing": lazy("An agent is failing"),
    "budget.warning": lazy("A budget is nearly used up"),
    "budget.spent": lazy("A budget is used up"),
}


@dataclass(frozen=True, slots=True)
class HubEvent:
    """It names people by id alone, so nothing of them outlasts their account."""

    type: str
    tenant: str
    data: Json
    user_id: str | None = None
    """Whose request, task or budget it is."""
    locale: str | None = None
    """That user's."""
    decider_id: str | None = None
    at: float = field(default_factory=time.time)

    @classmethod
    def of_asker(cls, type: str, asker: Asker, data: Json, decider_id: str | None = None) -> "HubEvent":
        return cls(type, asker.tenant or "", data, asker.id, asker.locale, decider_id)

    @property
    def is_for_admins(self) -> bool:
        return self.type.startswith(("agent.", "budget."))

    @property
    def has_reply(self) -> bool:
        """Whether a turn in the asker's thread says the same."""
        return self.type == "task.ended" or self.decider_id is not None

    @property
    def path(self) -> str:
        """The page that shows it."""
        if self.type == "approval.requested" and self.data["role"]:
            return f"/?approval={self.data['approval_id']}"
        if self.type == "agent.failing":
            return f"/admin/agents/{quote(self.data['agent'], safe='')}"
        return "/admin/usage" if self.is_for_admins else f"/threads/{quote(self.data['thread_id'], safe='')}"


def about_approval(approval: Approval, thread_id: str) -> Json:
    """Leave out its summary and its arguments, which are conversation."""
    return {
        "approval_id": approval.id,
        "thread_id": thread_id,
        "agent": approval.agent or None,
        "tool": approval.tool if _IDENTIFIER.fullmatch(approval.tool) else None,
        "role": approval.role,
        "expires_at": min(max(approval.expires_at, 0), _LATEST),
    }


def title_of(event: HubEvent) -> str:
    return translated(TITLES[event.type])


def text_of(event: HubEvent, user: str | None, decider: str | None) -> str:
    """Word an event. `user` and `decider` are the addresses of the people in it."""
    data = event.data
    if event.type.startswith("approval."):
        return _approval_text(event, user or _("Someone"), decider or _("Someone"))
    if event.type == "task.ended":
        agent = data["agent"] or _("an agent")
        if data["outcome"] == "waiting":
            return _("The task that {agent} worked on for you needs your reply.", agent=agent)
        if data["outcome"] == "completed":
            return _("The task that {agent} worked on for you has finished.", agent=agent)
        return _("The task that {agent} worked on for you has failed.", agent=agent)
    if event.type == "agent.failing":
        if not data["calls"]:
            return _("The hub has tried for some minutes to reach {agent}, and cannot.", agent=data["agent"])
        return _("The last {count} calls to {agent} have failed.", count=data["calls"], agent=data["agent"])
    return _(
        "{who} has used {percent}% of this month's budget of {limit:,} tokens.",
        who=(user or _("Someone")) if event.user_id else _("Your organisation"),
        percent=100 * data["used"] // data["limit"],
        limit=data["limit"],
    )


def _approval_text(event: HubEvent, user: str, decider: str) -> str:
    data = event.data
    action = " / ".join(filter(None, (data["agent"], data["tool"]))) or _("an action")
    if event.type == "approval.requested":
        return _(
            "{user} asks for approval of {action}. It expires at {expires:%Y-%m-%d %H:%M} UTC.",
            user=user,
            action=action,
            expires=datetime.fromtimestamp(data["expires_at"], UTC),
        )
    if event.type == "approval.approved":
        return _("{decider} has approved {action}.", decider=decider, action=action)
    if event.type == "approval.declined":
        return _("{decider} has declined {action}, so nothing was done.", decider=decider, action=action)
    if event.type == "approval.expired":
        return _("Nobody decided on {action} in time, so nothing was done.", action=action)
    if data["outcome"] == "unknown":
        return _("It is not known whether {action} was done. Check before you ask again.", action=action)
    return _("Although it was approved, {action} was not done.", action=action)
