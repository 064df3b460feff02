"""An agent's approval, as the hub offers it to a person."""

import base64
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.event_json import as_json
from trunkline.core.events import Approval, Effect, Json
from trunkline.core.records import load_record
from trunkline.hub.turns.requests import PendingAction, TurnRequest, dump_asker
from trunkline.store import approvals, audit
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow
from trunkline.store.turns import TurnClaim

CODE_LENGTH = 6


@dataclass(slots=True)
class Offer:
    shown: Approval
    """What the person sees, under an id of the hub's own."""
    action: PendingAction
    asker: Asker
    thread_id: str
    state: str = "pending"
    outcome: str | None = None
    reason: str = ""
    asked_by: str | None = None
    """The address of the asker, or of their account if they asked in an open channel."""

    @classmethod
    def load(cls, row: AnyRow) -> "Offer":
        asker, where = orjson.loads(row.held)
        state = "expired" if row.state == "pending" and row.expires <= time.time() else row.state
        shown = load_record(Approval, orjson.loads(row.shown))
        action = load_record(PendingAction, where)
        user = load_record(Asker, asker)
        asked_by = user.email or row.account
        return cls(shown, action, user, row.thread_id, state, row.outcome, row.reason or "", asked_by)

    @property
    def is_open(self) -> bool:
        """Whether the action is still to come: it waits, or it was approved and has not ended."""
        return self.state == "pending" or (self.outcome == "running" and self.shown.expires_at > time.time())

    @property
    def tool(self) -> tuple[str, str]:
        return self.action.agent_key, self.shown.tool

    @property
    def status(self) -> Json:
        return {"state": self.state, "outcome": self.outcome, "reason": self.reason}

    @property
    def held(self) -> str:
        return encode([dump_asker(self.asker), self.action])

    def store(self, connection: Connection) -> None:
        shown = self.shown
        row = {
            "id": shown.id,
            "code": shown.code,
            "role": shown.role,
            "expires": shown.expires_at,
            "state": self.state,
            "thread_id": self.thread_id,
            "tenant": self.asker.tenant,
            "user_id": self.asker.id,
            "shown": encode(as_json(shown)),
            "held": self.held,
        }
        approvals.add_approval(connection, row)

    def audit(self, connection: Connection, actor: Asker, what: str, **details: Any) -> None:
        shown = self.shown
        details |= {"agent": shown.agent, "tool": shown.tool, "digest": shown.digest}
        audit.record(connection, actor, f"approval.{what}", shown.id, **details, asked_by=self.asked_by)


def thread_offers(connection: Connection, thread_id: str) -> list[Offer]:
    return list(map(Offer.load, approvals.of_thread(connection, thread_id)))


class TurnOffers:
    """The approvals that one turn offers, with each action of the thread offered only once."""

    def __init__(self, request: TurnRequest, claim: TurnClaim, earlier: Sequence[Offer]) -> None:
        self.new: list[Offer] = []
        self._rejoined: list[Offer] = []
        self._request = request
        self._claim = claim
        self._earlier = earlier
        decided_id = request.decision and request.decision.approval_id
        self.decided = next((offer for offer in earlier if offer.shown.id == decided_id), None)
        """The offer whose decision this turn passes on."""

    def add(self, approval: Approval, action: PendingAction) -> Approval | None:
        """Offer an agent's approval, and return what to show for it, if anything."""
        known = [*self._earlier, *self.new]
        # After a decision, an agent lists again all that its task still holds.
        in_task = [each for each in known if each.action.task == action.task]
        listed = [each for each in in_task if each.action.action_id == action.action_id]
        if listed and self._request.decision:
            return next((each.shown for each in listed if each.state == "pending"), None)
        name = encode([self._claim.turn_id, action.task, approval.id, approval.digest])
        digest = hashlib.sha256(name.encode()).digest()
        code = base64.b32encode(digest[16:]).decode()[:CODE_LENGTH]
        shown = replace(approval, id=digest[:16].hex(), code=code)
        offer = Offer(shown, action, self._request.user, self._claim.thread_id)
        twin = next((each for each in known if each is not self.decided and _covers(each, offer)), None)
        if twin:
            offer.state = "merged"
        if twin and action.job_id and not action.is_final:  # The later request is the one to go on with.
            twin.action = replace(twin.action, job_id=action.job_id, is_final=False)
            self._rejoined.append(twin)
        if all(each.shown.id != shown.id for each in self.new):
            self.new.append(offer)
        return (twin or offer).shown

    def store(self, connection: Connection) -> None:
        for offer in self.new:
            offer.store(connection)
        for offer in self._rejoined:
            approvals.update_held(connection, offer.shown.id, offer.held)

    def conclude(self, connection: Connection, decider: Asker, decision: Json) -> None:
        """Store what came of the decision that this turn passed on."""
        outcome = decision["outcome"]
        # A task that went on in the background has a turn of its own, which may have ended already.
        if self.decided is None or outcome in (None, "running"):
            return
        approvals.conclude_approval(
            connection, decision["id"], decision["state"], outcome, decision["reason"]
        )
        if outcome in ("refused", "failed", "unknown"):
            self.decided.audit(connection, decider, outcome)

    def confirm(self, connection: Connection, agent_key: str, effects: Sequence[Effect]) -> None:
        """Store what came of actions that were approved earlier, and had stopped to ask a question."""
        reported = {effect.approval_id: effect for effect in effects}
        for offer in self._earlier:
            effect = reported.get(offer.action.action_id)
            if effect and offer.outcome == "unconfirmed" and offer.action.agent_key == agent_key:
                shown = offer.shown
                approvals.conclude_approval(connection, shown.id, "approved", effect.outcome, effect.reason)
                if effect.outcome != "done":
                    offer.audit(connection, self._request.user, effect.outcome)

    def perhaps_replaced(self) -> list[Approval]:
        """List the calls that still wait, to a tool that this turn asks for with other arguments."""
        tools = {each.tool for each in self.new if each.state == "pending" and not each.shown.role}
        return [each.shown for each in self._earlier if each.state == "pending" and each.tool in tools]


def _covers(earlier: Offer, new: Offer) -> bool:
    """Tell whether the earlier offer is for the same action, and at least as far on its way."""
    identity = attrgetter("action.agent_key", "shown.digest", "shown.fingerprint")
    is_same: bool = identity(earlier) == identity(new)
    return is_same and earlier.is_open and new.shown.role in (None, earlier.shown.role)
