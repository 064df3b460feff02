"""Holding an action until a person decides, on the side that would run it."""

import logging
import time
from dataclasses import dataclass

from trunkline.core.errors import ToolError
from trunkline.core.events import Approval, Json
from trunkline.core.requests import Decision, Request, action_digest, new_id
from trunkline.store import actions
from trunkline.store.database import Database

log = logging.getLogger(__name__)

LIFETIME_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Approvals:
    """One agent's held actions. Each is bound to its asker, its tool and its arguments."""

    database: Database
    agent: str
    lifetime: float = LIFETIME_SECONDS

    async def hold(
        self, request: Request, tool: str, arguments: Json, summary: str, role: str | None
    ) -> Approval:
        digest = action_digest(tool, arguments)
        approval = Approval(new_id(), tool, arguments, digest, summary, time.time() + self.lifetime, role)
        task_id = request.task_id or ""
        await self.database.write(
            lambda db: actions.add_action(db, self.agent, request.asker.id, task_id, approval)
        )
        return approval

    async def waiting(self, request: Request) -> list[Approval]:
        task_id = request.task_id or ""
        return await self.database.read(
            lambda db: actions.waiting_actions(db, self.agent, request.asker.id, task_id)
        )

    async def withdraw(self, request: Request) -> None:
        """Decline whatever the request's task still waits for."""
        if task_id := request.task_id:
            await self.database.write(
                lambda db: actions.withdraw_actions(db, self.agent, request.asker.id, task_id)
            )

    async def settle(self, request: Request, decision: Decision) -> Approval:
        """Record the decision before anything runs, so that an action runs at most once."""
        asker, by = request.asker.id, decision.by
        found = await self.database.read(
            lambda db: actions.find_action(db, self.agent, asker, decision.approval_id)
        )
        if found is None or found[0].digest != decision.digest:
            raise ToolError("That approval does not match any action that is waiting, so nothing was done.")
        approval, state = found
        if state == "pending" and approval.expires_at <= time.time():
            raise ToolError("That approval has expired, so nothing was done. Ask again.")
        if approval.role is None and by.id != asker:
            raise ToolError("Only the person who asked can decide on that.")
        colleague = by.id != asker and request.asker.tenant in (None, by.tenant)
        if approval.role is not None and not (colleague and by.has_role(approval.role)):
            raise ToolError(f"Only someone else with the role {approval.role} can decide on that.")
        if not await self.database.write(
            lambda db: actions.decide_action(db, approval.id, decision.approve, by.id)
        ):
            raise ToolError("That approval was already decided, so nothing more was done.")
        verdict = "approved" if decision.approve else "declined"
        log.info("%r %s %s of %r (approval %s)", by.id, verdict, approval.tool, self.agent, approval.id)
        return approval
