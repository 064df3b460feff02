"""Holding an action until a person decides, on the side that would run it."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path

import orjson
from sqlalchemy import Connection

from trunkline.core.errors import ToolError
from trunkline.core.events import Approval, Json
from trunkline.core.extensions import labels_for
from trunkline.core.masking import has_secrets
from trunkline.core.requests import Decision, Request, action_digest, new_id
from trunkline.core.tools import Confirm, Resolved, Tool
from trunkline.core.translation import _, lazy, translated
from trunkline.identity.vault import CannotUnseal, Vault
from trunkline.store import actions
from trunkline.store.actions import Action
from trunkline.store.database import Database

log = logging.getLogger(__name__)

LIFETIME_SECONDS = 24 * 3600
ALREADY_DECIDED = lazy("That approval was already decided, so nothing more was done.")
VOID = lazy(
    "That approval is void: a backup was restored, and it may have been decided since "
    "that was made. Check before asking again."
)


class NoLongerPending(ToolError):
    """The action may have run on an earlier decision."""


@dataclass(slots=True)
class Approvals:
    """One agent's held actions. Each is bound to its asker, its tool and its arguments."""

    database: Database
    agent: str
    vault: Vault | None = None

    async def hold(self, request: Request, tool: Tool, arguments: Json, summary: str) -> Approval:
        """Store a call with prepared arguments, for the asker to decide on."""
        shown = tool.shown(arguments)
        snapshot = tool.snapshot(arguments)
        approval = Approval(new_id(), tool.name, shown, action_digest(tool.name, shown), summary, _expiry())
        if isinstance(arguments, Resolved):
            approval.labels = labels_for(shown, arguments.labels)
        if has_secrets(shown):
            vault = self._loaded_vault()
            snapshot = vault.seal(snapshot)
            # With the asker in it, nobody else can test a guess by making the same call.
            whole = orjson.dumps([request.asker.id, arguments], default=str, option=orjson.OPT_SORT_KEYS)
            approval.fingerprint = vault.fingerprint(whole)
        return await self._add(request, Action(approval, snapshot))

    async def pass_on(self, request: Request, action: Action, confirm: Confirm) -> Approval:
        """Hold the very same action again, for someone with the role."""
        approval = replace(action.approval, id=new_id(), summary=confirm.summary, role=confirm.role)
        approval.expires_at = _expiry()
        return await self._add(request, Action(approval, action.snapshot))

    def arguments(self, action: Action, tool: Tool) -> Json:
        """Return a fresh copy of the prepared arguments that were held."""
        snapshot = action.snapshot
        if snapshot and action.approval.fingerprint:
            try:
                snapshot = self._loaded_vault().unseal(snapshot)
            except CannotUnseal:
                raise ToolError(
                    _("Its secrets were stored under another key, so nothing was done.")
                ) from None
        return tool.restore(snapshot, action.approval.arguments)

    async def waiting(self, request: Request) -> list[Approval]:
        return await self.database.read(lambda db: actions.waiting_actions(db, *self._task_of(request)))

    async def withdraw(self, request: Request) -> None:
        """Decline whatever the request's task still waits for."""
        if request.task_id:
            await self.database.write(lambda db: actions.withdraw_actions(db, *self._task_of(request)))

    async def find(self, request: Request, decision: Decision) -> Action:
        """Return the action, provided that it waits for this person's decision."""
        asker = request.asker.id
        by = decision.by
        action = await self.database.read(
            lambda db: actions.find_action(db, self.agent, asker, decision.approval_id)
        )
        if action is None or action.approval.digest != decision.digest:
            raise ToolError(
                _("That approval does not match any action that is waiting, so nothing was done.")
            )
        approval = action.approval
        if action.state == "declined":
            raise ToolError(translated(ALREADY_DECIDED))
        if action.state != "pending":
            raise NoLongerPending(translated(VOID if action.state == "void" else ALREADY_DECIDED))
        if approval.expires_at <= time.time():
            raise ToolError(_("That approval has expired, so nothing was done. Ask again."))
        if approval.role is None and by.id != asker:
            raise ToolError(_("Only the person who asked can decide on that."))
        colleague = by.id != asker and request.asker.tenant in (None, by.tenant)
        if approval.role is not None and not (colleague and by.has_role(approval.role)):
            raise ToolError(
                _("Only someone else with the role {role} can decide on that.", role=approval.role)
            )
        return action

    async def settle(self, approval: Approval, decision: Decision) -> None:
        """Record the decision before anything runs, so that an action runs at most once."""
        by = decision.by.id
        approve = decision.approve
        if not await self.database.write(lambda db: actions.decide_action(db, approval.id, approve, by)):
            raise NoLongerPending(translated(ALREADY_DECIDED))
        verdict = "approved" if approve else "declined"
        log.info("%r %s %s of %r (approval %s)", by, verdict, approval.tool, self.agent, approval.id)

    async def _add(self, request: Request, action: Action) -> Approval:
        thread_id = self.database.current_thread.get()
        whose = self._task_of(request)

        def add(connection: Connection) -> Approval:
            """The task holds the same action only once."""
            for waiting in actions.waiting_actions(connection, *whose):
                if _identity(waiting) == _identity(action.approval):
                    return waiting
            actions.add_action(connection, *whose, action, thread_id)
            return action.approval

        return await self.database.write(add)

    def _task_of(self, request: Request) -> tuple[str, str, str]:
        return self.agent, request.asker.id, request.task_id or ""

    def _loaded_vault(self) -> Vault:
        """A specialist that runs by itself keeps its key where a hub would."""
        if self.vault is None:
            beside = self.database.path or (None if self.database.is_sqlite else Path("trunkline"))
            self.vault = Vault.load(beside and beside.with_suffix(".key"))
        return self.vault


def _expiry() -> float:
    return time.time() + LIFETIME_SECONDS


def _identity(approval: Approval) -> tuple[str, str, str | None]:
    return approval.digest, approval.fingerprint, approval.role
