"""The messages that have an approval's buttons. Each follows its approval, wherever that is decided."""

import time
from dataclasses import dataclass

import orjson
from sqlalchemy import Connection

from trunkline.core.events import Approval, Json
from trunkline.core.requests import new_id
from trunkline.hub.approvals.offers import Offer
from trunkline.hub.messaging.jobs import Job, Jobs
from trunkline.hub.services import Services
from trunkline.hub.turns import notices
from trunkline.store import approvals
from trunkline.store.messaging import prompts
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


@dataclass(frozen=True, slots=True)
class ApprovalView:
    """An approval, as one person is shown it."""

    approval: Approval
    thread_id: str
    state: str
    outcome: str | None
    reason: str
    is_own: bool
    asked_by: str | None

    @property
    def status(self) -> str:
        return f"{self.state} {self.outcome}"

    @property
    def is_final(self) -> bool:
        return self.state != "pending" and self.outcome != "running"

    @property
    def action(self) -> str:
        return notices.action_of(self.approval)

    @property
    def worded_outcome(self) -> str:
        return notices.action_outcome(self.outcome, self.reason).text if self.outcome else ""


@dataclass(frozen=True, slots=True)
class Prompt:
    view: ApprovalView
    message: Json
    """What the door stored with it."""
    key: Json
    sealed: str


def refresh_job(door: str, tenant: str | None, thread_id: str, delay: float = 0) -> Job:
    """Make the job that brings a thread's prompts up to date. A queue keeps an older state from winning."""
    queue = None if delay else thread_id
    return Job(f"{door}.prompts", new_id(), tenant, {"thread_id": thread_id}, queue, delay)


class Prompts:
    """The caller must have checked that the user asked for the approval, or may decide on it."""

    def __init__(self, services: Services, jobs: Jobs) -> None:
        self._database = services.database
        self._vault = services.keyring.vault
        self._jobs = jobs

    async def view(self, user_id: str, approval_id: str) -> ApprovalView | None:
        row = await self._database.read(lambda db: prompts.approval(db, approval_id))
        return _view(row, user_id) if row else None

    async def codes(self, thread_id: str) -> list[str]:
        """List the codes of all that waits in the thread, or once did."""
        return [row.code for row in await self._database.read(lambda db: approvals.of_thread(db, thread_id))]

    async def add(self, door: str, user_id: str, approval_id: str, message: Json, status: str = "") -> None:
        """Note the user's message that shows this `status`, and have it changed when that no longer holds."""
        key = {"approval_id": approval_id, "door": door, "user_id": user_id}
        sealed = self._vault.seal(encode([status, message]))

        def write(connection: Connection) -> None:
            if row := prompts.approval(connection, approval_id):
                prompts.put(connection, key, sealed)
                is_current = _view(row, user_id).status == status
                delay = max(0, row.expires - time.time()) if is_current else 0
                self._jobs.store(connection, refresh_job(door, row.tenant, row.thread_id, delay))

        await self._database.write(write)
        self._jobs.wake()

    async def outdated(self, door: str, thread_id: str) -> list[Prompt]:
        found = []
        for row in await self._database.read(lambda db: prompts.of_thread(db, thread_id)):
            status, message = orjson.loads(self._vault.unseal(row.sealed))
            view = _view(row, row.reader)
            if row.door == door and view.status != status:
                key = {"approval_id": row.id, "door": door, "user_id": row.reader}
                found.append(Prompt(view, message, key, row.sealed))
        return found

    async def mark_shown(self, prompt: Prompt) -> None:
        view = prompt.view
        sealed = None if view.is_final else self._vault.seal(encode([view.status, prompt.message]))
        await self._database.write(lambda db: prompts.replace(db, prompt.key, prompt.sealed, sealed))


def _view(row: AnyRow, user_id: str) -> ApprovalView:
    offer = Offer.load(row)
    is_own = offer.asker.account_id == user_id
    return ApprovalView(offer.shown, offer.thread_id, **offer.status, is_own=is_own, asked_by=offer.asked_by)
