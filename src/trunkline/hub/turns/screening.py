"""Passing a finished turn through the middleware's `on_answer`."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.answers import Answer
from trunkline.core.errors import TrunklineError
from trunkline.core.events import Turn
from trunkline.core.failures import Failure
from trunkline.core.translation import _
from trunkline.hub.turns import notices
from trunkline.hub.turns.agent_data import as_text
from trunkline.hub.turns.context import TurnContext
from trunkline.models.base import Message


class AnswerScreen:
    def __init__(self, context: TurnContext) -> None:
        self._context = context
        self._results: dict[str, str] = {}
        self.has_failed = False

    async def apply(self, turn: Turn, transcript: Sequence[Message]) -> None:
        """Change the turn's texts in place. If the middleware refuses any of them, withhold them all."""
        try:
            await self._screen_turn(turn)
            if any(given != result for given, result in self._results.items()):
                await self._screen_records(transcript)
        except TrunklineError as error:
            self.has_failed = True
            _withhold(turn, Failure("failed", str(error)))
            await self._screen_records(transcript)

    async def _screen_turn(self, turn: Turn) -> None:
        turn.answer = await self._screened(turn.answer, "answer")
        turn.notices = [replace(it, text=await self._screened(it.text, it.kind)) for it in turn.notices]
        turn.questions = [replace(it, text=await self._screened(it.text, it.type)) for it in turn.questions]
        turn.sign_ins = [replace(it, text=await self._screened(it.text, it.type)) for it in turn.sign_ins]
        turn.failures = [replace(it, text=await self._screened(it.text, it.type)) for it in turn.failures]
        texts = [(it, as_text(it)) for it in turn.data]
        turn.data = [it for it, text in texts if text in await self._screened(text, it.type)]
        for approval in turn.pending:
            approval.summary = await self._screened(approval.summary, approval.type)
            labels = approval.labels.items()
            approval.labels = {name: await self._screened(label, approval.type) for name, label in labels}
        if turn.decision:
            turn.decision["reason"] = await self._screened(turn.decision["reason"], "outcome")

    async def _screen_records(self, transcript: Sequence[Message]) -> None:
        """Keep what the user may not see out of the hub's other copies of the answer."""
        for message in transcript:
            if message.role != "user":
                message.text = await self._screened(message.text, "record")
        for record in self._context.journal.calls:
            record.answer.text = await self._screened(record.answer.text, "record")
            texts = [(it, as_text(it)) for it in record.answer.data]
            record.answer.data = [it for it, text in texts if text in await self._screened(text, "record")]
            if question := record.answer.question:
                question.text = await self._screened(question.text, "record")
            self._context.journal.touch(record)

    async def _screened(self, text: str, kind: str) -> str:
        if self.has_failed:
            return text and _("(Withheld.)")
        if text not in self._results:
            middleware = self._context.services.middleware
            self._results[text] = await middleware.on_answer(text, self._context.request.user, kind)
        return self._results[text]


def _withhold(turn: Turn, failure: Failure) -> None:
    turn.answer = ""
    turn.outcome = "stopped" if turn.outcome == "stopped" else "failed"
    turn.failures = [failure]
    hubs_own = [it for it in turn.notices if it.kind in ("stopped", "interrupted", "background")]
    turn.notices = [*notices.for_call("", "failed", Answer(failure=failure)), *hubs_own]
    for listed in (turn.questions, turn.sign_ins, turn.sources, turn.files, turn.data, turn.pending):
        listed.clear()
    if turn.decision:
        turn.decision["reason"] = ""
        turn.notices += [notices.action_outcome(turn.decision["outcome"])] if turn.decision["outcome"] else []
