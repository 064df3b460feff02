"""A person's decision on an action that waits for approval."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound
from trunkline.core.event_json import as_json
from trunkline.core.events import Approval, Event, Json, Started, Text, Turn
from trunkline.core.failures import Failure
from trunkline.core.text import as_data
from trunkline.core.translation import lazy, speaking
from trunkline.core.words import folded
from trunkline.hub.approvals.offers import CODE_LENGTH, Offer, thread_offers
from trunkline.hub.approvals.withdrawal import cancel_task, withdraw
from trunkline.hub.notifications.events import HubEvent, about_approval
from trunkline.hub.turns import notices
from trunkline.hub.turns.intake import Intake, turn_id_for
from trunkline.hub.turns.live import TurnStream
from trunkline.hub.turns.requests import ApprovalDecision, TurnRequest, check_text
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.stored import store_turn
from trunkline.loop.approvals import VOID
from trunkline.models.base import Message
from trunkline.store import approvals, turns, users

_TYPED = re.compile(rf"\W*(approve|decline|withdraw)\W+([A-Z2-7]{{{CODE_LENGTH}}})\W*", re.IGNORECASE)
_NOT_PENDING = {
    "expired": lazy("That approval has expired, so nothing was done. Ask again."),
    "withdrawn": lazy("That approval was withdrawn, so nothing was done."),
    "void": VOID,
}


class Decisions:
    def __init__(self, intake: Intake, turns: Turns) -> None:
        self._intake = intake
        self._turns = turns
        self._database = turns.services.database

    async def waiting(self, user: Asker) -> list[Json]:
        """List all that waits for this user's decision, each with who asked for it."""
        rows = await self._database.read(lambda db: approvals.waiting_for(db, user))
        return [_described(Offer.load(row), user) for row in rows]

    async def waiting_in(self, thread_id: str) -> list[Approval]:
        """List what waits in a thread. The caller must have checked whose thread it is."""
        return await self._database.read(lambda db: approvals.waiting_in_thread(db, thread_id))

    async def get(self, user: Asker, approval_id: str) -> Json:
        """Describe an approval in any state, for whoever asked for it or may decide on it."""
        for asked in (False, True):
            if offer := await self._find(user, "id", approval_id, asked):
                return _described(offer, user)
        raise NotFound(lazy("There is no such approval for you to see."))

    async def decide(
        self,
        user: Asker,
        approval_id: str,
        approve: bool,
        digest: str | None = None,
        idempotency_key: str | None = None,
        thread_id: str | None = None,
    ) -> TurnStream:
        """Record the decision, and pass it to the agent in a new turn of the asker's thread.

        A `digest` or a `thread_id` that is given must be the approval's.
        """
        offer = await self._find(user, "id", approval_id)
        if not (offer and digest in (None, offer.action.digest) and thread_id in (None, offer.thread_id)):
            raise NotFound(lazy("There is no such approval for you to decide."))
        return await self._decide(user, offer, approve, idempotency_key)

    async def withdraw(self, user: Asker, approval_id: str) -> TurnStream:
        """Take back what the user asked for, whoever it waits for. A turn in their thread says so."""
        offer = await self._find(user, "id", approval_id, asked=True)
        if offer is None:
            raise NotFound(lazy("There is no such approval of yours to withdraw."))
        return await self._withdraw(user, offer, "", None)

    async def typed(self, user: Asker, message: str, idempotency_key: str | None) -> TurnStream | None:
        """Act on a message that is only `approve`, `decline` or `withdraw`, and a known code."""
        # An input method for Chinese or Japanese types letters at full width, which folding undoes.
        found = len(message) <= 40 and _TYPED.fullmatch(folded(message))
        if not found:
            return None
        verb = found[1]
        offer = await self._find(user, "code", found[2].upper(), asked=verb == "withdraw")
        if offer is None:
            return None
        if verb == "withdraw":
            return await self._withdraw(user, offer, message, idempotency_key)
        return await self._decide(user, offer, verb == "approve", idempotency_key)

    async def _find(self, user: Asker, column: str, value: str, asked: bool = False) -> Offer | None:
        """Find one that the user may decide on, or with `asked`, one that they asked for."""
        check_text(value, f"approval {column}")
        query = approvals.find_own if asked else approvals.find_approval
        row = await self._database.read(lambda db: query(db, user, column, value))
        return Offer.load(row) if row else None

    async def _decide(self, user: Asker, offer: Offer, approve: bool, key: str | None) -> TurnStream:
        shown = offer.shown
        state = "approved" if approve else "declined"

        def claim(connection: Connection) -> None:
            # A turn that was ending as its user was disabled may have left an approval behind.
            if approve and users.is_shut_out(connection, offer.asker):
                raise Conflict(lazy("The account of the user who asked is disabled."))
            if not approvals.claim_approval(connection, shown.id, state):
                raise _too_late(offer)
            offer.audit(connection, user, state)
            data = about_approval(shown, offer.thread_id)
            event = HubEvent.of_asker(f"approval.{state}", offer.asker, data, user.id)
            self._turns.services.notifications.add(connection, event)

        is_own = offer.asker.id == user.id
        if is_own:
            verb = "approve" if approve else "decline"
            request = TurnRequest(_as_when_asking(user, offer), f"{verb} {shown.code}")
        else:
            request = TurnRequest(offer.asker, f"({user.email or user.role} {state} {shown.code})")
        decision = ApprovalDecision(shown.id, offer.action, approve, user, shown.role)
        request = replace(request, decision=decision, job_id=offer.action.job_id)
        if offer.state == "pending":
            stream = await self._intake.begin(request, offer.thread_id, key, also=claim)
        elif earlier := await self._intake.repeated(request, offer.thread_id, key):
            stream = earlier
        else:
            raise _too_late(offer)
        return stream if is_own else _Receipt(stream, offer, user.locale)

    async def _withdraw(self, user: Asker, offer: Offer, message: str, key: str | None) -> TurnStream:
        request = TurnRequest(_as_when_asking(user, offer), message)
        claim = turns.TurnClaim(turn_id_for(request, key), offer.thread_id)
        roster = await self._turns.registry.roster(user)

        def store(connection: Connection) -> list[Offer]:
            claim.position = turns.extend_thread(connection, user, claim.thread_id)
            turns.add_turn(connection, claim, message, request.dump(), "", background=True)
            if not withdraw(connection, user, offer):
                raise _too_late(offer)
            turn = _store_withdrawal(connection, claim, offer)
            for hook in self._turns.services.turn_end_hooks:
                hook(connection, request, turn)
            return thread_offers(connection, claim.thread_id)

        try:
            others = await self._database.write(store)
        except IntegrityError:
            if not key:
                raise
            return await self._intake.winner_of_key(request, offer.thread_id, key)
        cancel_task(self._turns.services, roster, user, offer.action, others)
        return await self._turns.attach(user, claim.turn_id)


def _as_when_asking(user: Asker, offer: Offer) -> Asker:
    """A summary that was worded in another language or time zone would look as if the action had changed."""
    return replace(user, timezone=offer.asker.timezone, locale=offer.asker.locale)


def _described(offer: Offer, reader: Asker) -> Json:
    thread_id = offer.thread_id if offer.asker.id == reader.id else None
    return as_json(offer.shown) | offer.status | {"asked_by": offer.asked_by, "thread_id": thread_id}


def _too_late(offer: Offer) -> Conflict:
    return Conflict(_NOT_PENDING.get(offer.state, lazy("That approval was already decided.")))


def _store_withdrawal(connection: Connection, claim: turns.TurnClaim, offer: Offer) -> Turn:
    """Finish the turn that tells the asker and the model of a withdrawal."""
    decision = {"id": offer.shown.id, "state": "withdrawn", "outcome": None, "reason": ""}
    with speaking(offer.asker.locale):
        told = notices.withdrawn(offer.shown)
    turn = Turn(claim.thread_id, claim.turn_id, notices=[told], decision=decision)
    summary = as_data("approval", offer.shown.agent, offer.shown.summary)
    transcript = [
        Message("user", f"(The user has withdrawn this, so it will not be done.)\n{summary}"),
        Message("assistant", "It is withdrawn."),
    ]
    store_turn(connection, claim, turn, transcript)
    return turn


class _Receipt(TurnStream):
    """Someone who decides by their role learns how that action went, and nothing of the rest of the turn."""

    def __init__(self, stream: TurnStream, offer: Offer, locale: str | None) -> None:
        self.thread_id = ""
        self.turn_id = stream.turn_id
        self._stream = stream
        self._offer = offer
        self._locale = locale

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        yield [Started(self.thread_id, self.turn_id)]
        async for batch in self._stream.batches(patience):
            if batch and isinstance(turn := batch[-1], Turn):
                with speaking(self._locale):
                    receipt = self._receipt(turn)
                yield [Text(receipt.reply), receipt]
            else:
                yield []

    def _receipt(self, turn: Turn) -> Turn:
        assert turn.decision
        outcome = turn.decision["outcome"]
        reason = turn.decision["reason"]
        receipt = Turn("", self.turn_id, decision=turn.decision)
        receipt.wrote = turn.wrote and outcome in ("done", "unknown", "unconfirmed")
        has_failed = False
        if self._offer.action.agent_key and turn.calls:
            call = turn.calls[0]
            tools = [name for name in call.tools if name == self._offer.shown.tool]
            receipt.calls = [replace(call, tools=tools)]
            has_failed = call.outcome in ("failed", "unknown")
        approved = turn.decision["state"] != "declined"
        receipt.notices = [notices.receipt(self._offer.shown.summary, approved, outcome, reason)]
        if outcome in ("refused", "failed", "unknown"):
            receipt.outcome = "failed"
            cause = Failure(
                "rejected" if outcome == "refused" else "failed", reason or lazy("it was stopped")
            )
            receipt.failures = turn.failures[:1] if has_failed else [cause]
        return receipt
