"""The hub's own middleware for starting a conversation with an agent, and for starting it afresh."""

from dataclasses import replace

from trunkline.core.answers import Answer
from trunkline.core.event_json import load_events
from trunkline.core.events import Question, Text
from trunkline.hub.turns.sender import Sender
from trunkline.loop.history import shortened
from trunkline.middleware.base import AgentCall, CallAgent, Middleware
from trunkline.store import calls

ANSWERED = ("completed", "input_required")
RECAP_EXCHANGES = 4
RECAP_CHARACTERS = 600
_RECAP = "This continues a conversation with you that had to start afresh. A recap, for context only:"


def spoken(stored_answer: str) -> str:
    """Return the words of a call's stored answer."""
    events = load_events(stored_answer)
    said = "".join(event.delta for event in events if isinstance(event, Text))
    return (said + "".join(f" {event.text}" for event in events if isinstance(event, Question))).strip()


class ContextRenewal(Middleware):
    """Moves a call to a new context, with a recap, when the agent's context is full or forgotten."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    async def call_agent(self, call: AgentCall, proceed: CallAgent) -> Answer:
        sender = self._sender
        record = sender.record
        answer = await proceed(call if sender.request.context_id else await self._in_new_context(call))
        if not (answer.failure and answer.failure.needs_new_context and sender.request.context_id):
            return answer
        record.context_id = None
        record.waiting_task = None
        record.epoch += 1
        if answer.shows_work or sender.request.decision:
            return answer
        sender.note_error(answer.failure)
        sender.request = replace(sender.request, context_id=None, task_id=None)
        await sender.start_over()
        return await proceed(await self._in_new_context(call))

    async def _in_new_context(self, call: AgentCall) -> AgentCall:
        sender = self._sender
        if template := sender.member.entry.context_id:  # The agent wants the hub to name its contexts.
            sender.record.context_id = self._context_id(template)
            sender.request = replace(sender.request, context_id=sender.record.context_id)
        recap = await self._recap() if sender.record.epoch else ""
        return replace(call, text=f"{_RECAP}\n{recap}\nThe new request: {call.text}") if recap else call

    def _context_id(self, template: str) -> str:
        record = self._sender.record
        asker = self._sender.request.asker
        parts = {
            "app": record.agent,
            "tenant": asker.tenant or "",
            "user": asker.email or asker.id,
            "session": self._sender.turn.live.thread_id,
        }
        for name, value in parts.items():
            template = template.replace(f"{{{name}}}", value.replace("/", "_"))
        return f"{template}-{record.epoch}" if record.epoch else template

    async def _recap(self) -> str:
        turn = self._sender.turn
        agent_key = self._sender.record.agent_key
        earlier = await turn.services.database.read(
            lambda db: calls.latest_calls(db, turn.live.thread_id, agent_key, ANSWERED, RECAP_EXCHANGES)
        )
        recap = ""
        for asked, answered in earlier:
            recap += f"You were asked: {shortened(asked, RECAP_CHARACTERS)}\n"
            recap += f"You said: {shortened(spoken(answered), RECAP_CHARACTERS)}\n"
        return recap
