"""How a turn ends: what code guarantees that the reply says, and what is stored before `done`."""

from typing import TYPE_CHECKING, Literal

from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.events import Call, Json, Turn, as_json
from trunkline.hub.turns import wording
from trunkline.hub.turns.agent_tools import PREFIX
from trunkline.hub.turns.delegation import NEVER_ARRIVED
from trunkline.hub.turns.jobs import Held
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.offers import offer
from trunkline.loop.history import dump_messages, shortened
from trunkline.models.base import CHARACTERS_PER_TOKEN, Message, ToolCall
from trunkline.store import approvals, turns
from trunkline.store.schema import encode

if TYPE_CHECKING:
    from trunkline.hub.turns.running import RunningTurn


class Ending:
    def __init__(self, running: "RunningTurn") -> None:
        self.user, self.started = running.job.user, running.started
        self.first_text = running.live.first_text
        self._running = running
        self._offers: list[Json] = []
        self.turn = turn = Turn(running.live.thread_id, running.live.turn_id, outcome=self._outcome())
        for record in running.journal.calls:
            outcome, seconds = record.outcome or "unknown", round(record.updated - record.started, 3)
            turn.calls.append(Call(record.agent, outcome, record.answer.tools, seconds))
            self._add(record.answer, wording.notices(record.agent, outcome, record.answer), record)
        self._add(running.own, wording.notices("", "completed", running.own), None)

        reply = running.reply
        reply.ensure(wording.caveat_for([running.own, *(record.answer for record in running.journal.calls)]))
        for approval in turn.pending:
            reply.ensure(wording.approval_notice(approval))
        if running.stopping:
            reply.new_paragraph()
            reply.write("Stopped.")
        turn.reply = reply.text.replace("\0", "")
        turn.input_tokens = running.meter.input_tokens
        turn.output_tokens = running.meter.output_tokens
        result = as_json(turn)
        self._columns = {
            "reply": result.pop("reply"),
            "result": encode(result),
            "transcript": dump_messages(self._transcript()),
            "details": encode(running.meter.uses),
        }
        self.unwritten_uses = running.meter.take_unwritten()
        running.loop = None  # it refers back to the turn, which would keep the answers until a collection

    def write(self, connection: Connection) -> None:
        running = self._running
        if not turns.finish_turn(connection, running.journal.hold, self._columns):
            return
        for row in self._offers:
            approvals.add_approval(connection, row)
        # A decision that never reached the agent can be made again.
        verdict, made = running.job.verdict, running.journal.calls
        if verdict and verdict.held.agent_key and all(_never_arrived(record.answer) for record in made):
            approvals.reopen_approval(connection, verdict.approval_id)
        running.meter.write(connection, self.unwritten_uses, ends_turn=True)

    def _outcome(self) -> Literal["completed", "failed", "stopped"]:
        running = self._running
        if running.stopping:
            return "stopped"
        calls = running.journal.calls
        return (
            "failed"
            if running.own.failure or (calls and all(c.answer.failure for c in calls))
            else "completed"
        )

    def _add(self, answer: Answer, notice: str, record: CallRecord | None) -> None:
        turn = self.turn
        self._running.reply.ensure(notice)
        turn.sources += answer.sources
        turn.files += answer.files
        turn.questions += [answer.question] if answer.question else []
        turn.sign_ins += [answer.sign_in] if answer.sign_in else []
        turn.failures += [answer.failure] if answer.failure else []
        where = (record.agent_key, record.context_id, record.task_id) if record else ("", None, None)
        for approval in answer.approvals:
            shown, row = offer(
                self.user, turn.thread_id, approval, Held(*where, approval.id, approval.digest)
            )
            turn.pending.append(shown)
            self._offers.append(row)

    def _transcript(self) -> list[Message]:
        running = self._running
        if running.loop:
            return running.loop.transcript()
        messages = [Message("user", running.job.message or "(A task in the background has ended.)")]
        limit = running.services.config.turns.result_tokens * CHARACTERS_PER_TOKEN
        for record in running.journal.calls:
            outcome, answer = record.outcome or "unknown", record.answer
            later = wording.for_model_later(
                record.agent, outcome, answer, wording.notices(record.agent, outcome, answer)
            )
            call = ToolCall(record.id, PREFIX + record.agent, {"request": record.request})
            extra = {"asks": True} if answer.question else None
            messages += [
                Message("assistant", calls=[call]),
                Message("tool", shortened(later, limit), call_id=call.id, extra=extra),
            ]
        return messages if running.journal.calls else [*messages, Message("assistant", self.turn.reply)]


def _never_arrived(answer: Answer) -> bool:
    return answer.failure is not None and answer.failure.kind in NEVER_ARRIVED
