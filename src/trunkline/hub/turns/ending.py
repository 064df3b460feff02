"""How a turn ends: what code guarantees that the reply says, and what is stored before `done`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from sqlalchemy import Connection

from trunkline.core.agents import OUTCOME_UNKNOWN
from trunkline.core.answers import Answer
from trunkline.core.events import Approval, Call, Effect, Turn, as_json
from trunkline.core.masking import has_secrets
from trunkline.core.text import clipped
from trunkline.hub.approvals.offers import Offer, TurnOffers
from trunkline.hub.approvals.outcomes import ApprovalOutcome, outcome_at_agent, outcome_at_assistant
from trunkline.hub.turns import wording
from trunkline.hub.turns.agent_tools import PREFIX
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.requests import PendingAction, Verdict
from trunkline.loop.history import dump_messages
from trunkline.loop.secrets import NOT_KEPT, without_requests
from trunkline.models.base import Message, ToolCall
from trunkline.models.tokens import shortened_to_tokens
from trunkline.store import approvals, calls, threads, turns
from trunkline.store.schema import encode

if TYPE_CHECKING:
    from trunkline.hub.turns.running import RunningTurn


class Ending:
    def __init__(self, running: "RunningTurn", earlier_offers: Sequence[Offer]) -> None:
        self.user, self.started = running.job.user, running.started
        self.first_text = running.live.first_text
        self._running = running
        self._effects: list[Effect] = []
        self._offers = TurnOffers(running.job, running.journal.hold, earlier_offers)
        self.turn = turn = Turn(running.live.thread_id, running.live.turn_id, outcome=self._outcome())
        for record in running.journal.calls:
            outcome, seconds = record.outcome or "unknown", round(record.updated - record.started, 3)
            turn.calls.append(Call(record.agent, outcome, record.answer.tools, seconds))
            self._add(record.answer, wording.notices(record.agent, outcome, record.answer), record)
        self._add(running.own, wording.notices("", "completed", running.own), None)

        reply = running.reply
        for call in running.own_tools.interrupted:
            reply.ensure(wording.interrupted_notice(call.tool))
            self._effects += [Effect("unknown")] if call.writes else []
        turn.wrote = any(effect.outcome != "refused" for effect in self._effects)
        if running.job.verdict:
            self._conclude(running.job.verdict)
        elif turn.outcome != "completed" and any(effect.outcome == "done" for effect in self._effects):
            reply.ensure("A change was made before that, which asking again could repeat.")
        reply.ensure(wording.caveat_for([running.own, *(record.answer for record in running.journal.calls)]))
        for approval in turn.pending:
            reply.ensure(wording.approval_notice(approval))
        for approval in self._offers.perhaps_replaced():
            if approval not in turn.pending:
                reply.ensure(wording.still_waiting_notice(approval))
        if running.stopping:
            reply.new_paragraph()
            reply.write("Stopped.")
        turn.reply = reply.text.replace("\0", "")
        turn.input_tokens = running.meter.input_tokens
        turn.output_tokens = running.meter.output_tokens
        transcript = self._transcript()
        self._secret_action = (
            None
            if running.job.verdict
            else next((each for each in turn.pending if has_secrets(each.arguments)), None)
        )
        if self._secret_action and running.journal.calls:
            transcript = without_requests(transcript)
        result = as_json(turn)
        self._columns = {
            "reply": result.pop("reply"),
            "result": encode(result),
            "transcript": dump_messages(transcript),
            "details": encode(running.meter.uses),
        }
        self.unwritten_uses = running.meter.take_unwritten()
        running.loop = None  # it refers back to the turn, which would keep the answers until a collection

    def write(self, connection: Connection) -> None:
        running = self._running
        if not turns.finish_turn(connection, running.journal.hold, self._columns):
            return
        for offer in self._offers.new:
            offer.store(connection)
        if self._secret_action:
            self._forget_request(connection, self._secret_action)
        decided, decision, verdict = self._offers.decided, self.turn.decision, running.job.verdict
        # A task that went on in the background has a turn of its own, which may have ended already.
        if decided and verdict and decision and decision["outcome"] not in (None, "running"):
            approvals.conclude_approval(
                connection, decided.shown.id, decision["state"], decision["outcome"], decision["reason"]
            )
            if decision["outcome"] in ("refused", "failed", "unknown"):
                decided.audit(connection, verdict.by, decision["outcome"])
        running.meter.write(connection, self.unwritten_uses, ends_turn=True)

    def _forget_request(self, connection: Connection, action: Approval) -> None:
        """An agent never says which words were the secret, so the hub's copies of the request go whole."""
        journal = self._running.journal
        for record in journal.calls:
            calls.update_call(connection, record.id, {"request": NOT_KEPT})
        if journal.hold.position == 1:
            title = clipped(action.summary, turns.TITLE_LENGTH).replace("\0", "")
            threads.rename_thread(connection, self.user, journal.hold.thread_id, title)

    def _outcome(self) -> Literal["completed", "failed", "stopped"]:
        running = self._running
        if running.stopping:
            return "stopped"
        made = running.journal.calls
        return (
            "failed" if running.own.failure or (made and all(c.answer.failure for c in made)) else "completed"
        )

    def _add(self, answer: Answer, notice: str, record: CallRecord | None) -> None:
        turn = self.turn
        self._running.reply.ensure(notice)
        turn.sources += answer.sources
        turn.files += answer.files
        turn.questions += [answer.question] if answer.question else []
        turn.sign_ins += [answer.sign_in] if answer.sign_in else []
        turn.failures += [answer.failure] if answer.failure else []
        self._effects += answer.effects
        where = (record.agent_key, record.context_id, record.task_id) if record else ("", None, None)
        for approval in answer.approvals:
            self._show(self._offers.add(approval, PendingAction(*where, approval.id, approval.digest)))

    def _show(self, approval: Approval | None) -> None:
        if approval and approval not in self.turn.pending:
            self.turn.pending.append(approval)

    def _conclude(self, verdict: Verdict) -> None:
        """Work out what came of the decision, and tell the asker whatever the reply leaves out."""
        running, turn, held = self._running, self.turn, verdict.held
        turn.decision = {"id": verdict.approval_id, "state": "declined", "outcome": None, "reason": ""}
        if not verdict.approve:
            if turn.outcome != "completed":
                running.reply.ensure("It stays declined.")
            return
        if held.agent_key:
            outcome = outcome_at_agent(held, running.journal.calls, running.knows_calls)
        else:
            outcome = outcome_at_assistant(held, running.own, held.action_id in running.own_tools.calls)
        if outcome.name == "failed" and running.stopping and running.journal.hold.fence:
            outcome = ApprovalOutcome("unknown")  # it may come from a backup, and have run since
        state = "pending" if outcome.name == "failed" else "approved"
        turn.decision |= {"state": state, "outcome": outcome.name, "reason": outcome.reason}
        if state == "pending" and self._offers.decided:
            self._show(self._offers.decided.shown)

        said = running.reply.text
        has_reason = outcome.reason.rstrip(".") in said
        is_untold = {
            "done": turn.outcome != "completed",
            "refused": not has_reason,
            "failed": True,
            "unknown": "check before asking again" not in said.lower() and OUTCOME_UNKNOWN not in said,
        }
        if is_untold.get(outcome.name):
            running.reply.ensure(wording.outcome_notice(outcome.name, "" if has_reason else outcome.reason))

    def _transcript(self) -> list[Message]:
        running = self._running
        if running.loop:
            return running.loop.transcript()
        messages = [Message("user", running.job.message or "(A task in the background has ended.)")]
        limit = running.services.config.turns.result_tokens
        for record in running.journal.calls:
            outcome, answer = record.outcome or "unknown", record.answer
            later = wording.for_model_later(
                record.agent, outcome, answer, wording.notices(record.agent, outcome, answer)
            )
            call = ToolCall(record.id, PREFIX + record.agent, {"request": record.request})
            extra = {"asks": True} if answer.question else None
            messages += [
                Message("assistant", calls=[call]),
                Message("tool", shortened_to_tokens(later, limit), call_id=call.id, extra=extra),
            ]
        if running.own_tools.calls or not running.journal.calls:
            messages.append(Message("assistant", self.turn.reply))
        return messages
