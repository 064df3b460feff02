"""How a turn ends: its answer and notices are put together, and stored before anyone hears `done`."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.attachments import Attachment
from trunkline.core.events import AgentData, Approval, Call, Effect, Notice, Turn, render_reply
from trunkline.core.masking import has_secrets
from trunkline.core.text import FULL_STOPS, clipped
from trunkline.core.translation import translated
from trunkline.hub.accounts.ledger import Meter
from trunkline.hub.approvals.offers import Offer, TurnOffers
from trunkline.hub.approvals.outcomes import ApprovalOutcome, outcome_at_agent, reported_outcome
from trunkline.hub.notifications.turn_events import add_turn_events
from trunkline.hub.turns import notices
from trunkline.hub.turns.call_results import call_result
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.draft import ReplyDraft
from trunkline.hub.turns.jobs import TASK_ENDED, as_tool_call, is_whole_job
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.requests import ApprovalDecision, PendingAction
from trunkline.hub.turns.screening import AnswerScreen
from trunkline.hub.turns.stored import store_turn
from trunkline.loop.secrets import NOT_KEPT, without_requests
from trunkline.models.base import Message
from trunkline.models.tokens import shortened_to_tokens
from trunkline.store import calls, threads, turns


class Ending:
    """Builds the finished `turn`. Its answer and notices may still be changed until `write` stores it."""

    def __init__(
        self,
        context: TurnContext,
        draft: ReplyDraft,
        meter: Meter,
        stopped: bool,
        earlier_offers: Sequence[Offer],
    ) -> None:
        self._context = context
        self._request = context.request
        self._journal = context.journal
        self._draft = draft
        self._meter = meter
        self._effects: list[Effect] = []
        self._offers = TurnOffers(context.request, context.journal.claim, earlier_offers)
        failures = [record.answer.failure for record in context.journal.calls]
        has_failed = draft.own.failure or (failures and all(failures))
        self.turn = Turn(
            context.live.thread_id,
            context.live.turn_id,
            answer=draft.reply.text,
            outcome="stopped" if stopped else "failed" if has_failed else "completed",
            input_tokens=sum(use.input_tokens for use in meter.uses),
            output_tokens=sum(use.output_tokens for use in meter.uses),
        )
        self._add_calls()
        self._add_closing_notices()
        _tidy(self.turn)
        asked_for = () if self._request.decision and len(context.journal.calls) < 2 else self.turn.pending
        self._secret_action = next((each for each in asked_for if has_secrets(each.arguments)), None)
        self._transcript = draft.loop.transcript() if draft.loop else self._transcript_of_calls()
        if self._secret_action and context.journal.calls:
            self._transcript = without_requests(self._transcript)
        self.is_merged = self._is_merged()
        if self.is_merged:
            self.turn.notices[:0] = notices.for_merge(self.turn.sources, self.turn.reply)
        self._file_texts = draft.loop.files.texts if draft.loop and self.is_merged else []
        self.unwritten_uses = meter.take_unwritten()
        draft.loop = None  # It refers back to the turn, which would keep the answers until a collection.

    async def screen(self) -> None:
        """Let middleware see the answer, and change or refuse it."""
        screen = AnswerScreen(self._context)
        await screen.apply(self.turn, self._transcript)
        if screen.has_failed:
            self._offers.new.clear()  # Nobody may approve what was never shown.
            if any(effect.outcome == "done" for effect in self._effects):
                self.turn.notices.append(notices.CHANGED_BEFORE)
        _tidy(self.turn)

    async def trace_figures(self) -> None:
        """Match the answer's figures once it is screened. If an agent failed, name those with no source."""
        from trunkline.hub.turns.figures import add_figures  # Its patterns would slow the hub's start.

        await add_figures(self._context, self.turn, self._transcript, self._file_texts)

    def write(self, connection: Connection) -> None:
        if not store_turn(connection, self._journal.claim, self.turn, self._transcript, self._meter.uses):
            return
        self._offers.store(connection)
        for record in self._journal.calls:
            self._offers.confirm(connection, record.agent_key, record.answer.effects)
        if self._secret_action:
            self._forget_request(connection, self._secret_action)
        if self._request.decision and self.turn.decision:
            self._offers.conclude(connection, self._request.decision.by, self.turn.decision)
        if self._context.services.notifications.enabled:
            add_turn_events(connection, self._context, self.turn, self._offers)
        self._meter.write(connection, self.unwritten_uses, ends_turn=True)
        for hook in self._context.services.turn_end_hooks:
            hook(connection, self._request, self.turn)

    def _is_merged(self) -> bool:
        """Whether a language model may have worded the answer."""
        answer = self.turn.answer.strip()
        texts = (record.answer.text.strip() for record in self._journal.calls)
        is_relayed = self._transcript[-1].role == "tool" and answer in texts
        return bool(answer) and not is_relayed and self._context.services.model.is_language_model

    def _add_calls(self) -> None:
        """Add what came of the calls to agents, and of the assistant's own work."""
        turn = self.turn
        for record in self._journal.calls:
            outcome = record.outcome or "unknown"
            seconds = round(record.updated - record.started, 3)
            turn.calls.append(Call(record.agent, outcome, record.answer.tools, seconds))
            told = notices.for_call(record.agent, outcome, record.answer)
            turn.notices += [notice for notice in told if notice not in turn.notices]
            self._add_answer(record.answer, record)
        from_tools = self._draft.loop.notices if self._draft.loop else []
        for notice in [*from_tools, *self._draft.notices]:
            if notice not in turn.notices and notice.kind != "approval":  # Those come last.
                turn.notices.append(notice)
        turn.notices += notices.for_call("", "completed", self._draft.own)
        self._add_answer(self._draft.own, None)
        for call in self._draft.own_tools.interrupted:
            turn.notices.append(notices.interrupted(call.tool))
            self._effects += [Effect("unknown")] if call.writes else []
        turn.wrote = any(effect.outcome != "refused" for effect in self._effects)

    def _add_answer(self, answer: Answer, record: CallRecord | None) -> None:
        turn = self.turn
        turn.sources += answer.sources
        turn.files += answer.files
        turn.data += [AgentData(each.value, record.agent if record else "") for each in answer.data]
        turn.questions += [answer.question] if answer.question else []
        turn.sign_ins += [answer.sign_in] if answer.sign_in else []
        turn.failures += [answer.failure] if answer.failure else []
        self._effects += answer.effects
        is_direct = record is not None and record.relay == "direct"
        goes_on = self._context.services.model.is_language_model and not is_direct
        for approval in answer.approvals:
            own_action = PendingAction("", None, None, approval.id, approval.digest)
            action = record.action_for(approval) if record else own_action
            is_final = record is not None and is_whole_job(self._context, record)
            if goes_on and not has_secrets(approval.arguments):
                action = replace(action, job_id=self._context.job_id, is_final=is_final)
            elif goes_on and record and not is_final:
                turn.notices.append(notices.SECRET_DROPPED)
            self._add_pending(self._offers.add(approval, action))

    def _add_pending(self, approval: Approval | None) -> None:
        if approval and approval not in self.turn.pending:
            self.turn.pending.append(approval)

    def _add_closing_notices(self) -> None:
        turn = self.turn
        if decision := self._request.decision:
            self._add_decision(decision)
        elif turn.outcome != "completed" and any(effect.outcome == "done" for effect in self._effects):
            turn.notices.append(notices.CHANGED_BEFORE)
        turn.notices += notices.for_sources(turn.sources)
        if warning := self._context.services.ledger.budgets.own_warning(self._request.user):
            turn.notices.append(Notice("warning", warning))
        turn.notices += map(notices.approval_needed, turn.pending)
        for approval in self._offers.perhaps_replaced():
            if approval not in turn.pending:
                turn.notices.append(notices.still_waiting(approval))
        if turn.outcome == "stopped":
            turn.notices.append(notices.STOPPED)

    def _add_decision(self, decision: ApprovalDecision) -> None:
        """Record what came of the decision, and tell the asker whatever the reply leaves out."""
        turn = self.turn
        turn.decision = {"id": decision.approval_id, "state": "declined", "outcome": None, "reason": ""}
        if not decision.approve:
            if turn.outcome != "completed":
                turn.notices.append(notices.STAYS_DECLINED)
            return
        outcome = self._outcome_of(decision.action)
        state = "pending" if outcome.name == "failed" else "approved"
        turn.decision |= {"state": state, "outcome": outcome.name, "reason": outcome.reason}
        if state == "pending" and self._offers.decided:
            self._add_pending(self._offers.decided.shown)

        # Only the text can show whether an agent's own words give the reason.
        has_reason = outcome.reason.rstrip(FULL_STOPS) in turn.reply
        is_warned = any(failure.may_have_acted for failure in turn.failures if failure.agent)
        is_untold = {
            "done": turn.outcome != "completed",
            "refused": not has_reason,
            "failed": True,
            "unknown": not (is_warned or self._draft.own_tools.interrupted),
        }
        if is_untold.get(outcome.name):
            turn.notices.append(notices.action_outcome(outcome.name, "" if has_reason else outcome.reason))

    def _outcome_of(self, action: PendingAction) -> ApprovalOutcome:
        if action.agent_key:
            outcome = outcome_at_agent(action, self._journal.calls, self._draft.knows_calls)
        else:
            began = action.action_id in self._draft.own_tools.calls
            reported = reported_outcome(action, self._draft.own)
            outcome = reported or ApprovalOutcome("unknown" if began else "failed")
        if outcome.name == "failed" and self.turn.outcome == "stopped" and self._journal.claim.fence:
            return ApprovalOutcome("unknown")  # The turn may come from a backup, and have run since.
        return outcome

    def _transcript_of_calls(self) -> list[Message]:
        """Make up the transcript of a turn that ran no tool loop."""
        messages = [Message("user", self._request.message or TASK_ENDED)]
        messages[0].attachments = list(map(Attachment.of, self._request.files))
        for record in self._journal.calls:
            result = call_result(record, [each for each in self.turn.pending if each.agent == record.agent])
            call = as_tool_call(self._context, record)
            text = shortened_to_tokens(result.later or "", self._context.services.config.turns.result_tokens)
            messages += [
                Message("assistant", calls=[call]),
                Message("tool", text, call_id=call.id, extra={"asks": True} if result.asks else None),
            ]
        if self._draft.own_tools.calls or not self._journal.calls:
            messages.append(Message("assistant", self.turn.reply))
        return messages

    def _forget_request(self, connection: Connection, action: Approval) -> None:
        """An agent never says which words were the secret, so the hub's copies of the request go whole."""
        claim = self._journal.claim
        for record in self._journal.calls:
            calls.update_call(connection, record.id, {"request": NOT_KEPT})
        if claim.position == 1:
            summary = action.summary if self.turn.pending else NOT_KEPT  # Middleware may have withheld it.
            title = clipped(summary, turns.TITLE_LENGTH).replace("\0", "")
            threads.rename_thread(connection, self._request.user, claim.thread_id, title)


def _tidy(turn: Turn) -> None:
    """Translate the notices, and drop those that the answer ends with. PostgreSQL cannot store NUL."""
    turn.answer = turn.answer.replace("\0", "")
    turn.notices = [Notice(notice.kind, translated(notice.text).replace("\0", "")) for notice in turn.notices]
    prose = f"\n\n{turn.answer}"
    for notice in reversed(turn.notices):
        prose = prose.removesuffix(f"\n\n{notice.text}")
    if render_reply(prose[2:], turn.notices) == turn.reply:  # What was streamed must stand.
        turn.answer = prose[2:]
