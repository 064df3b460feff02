"""Checking the figures of a merged answer against all that its model was given."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from sqlalchemy import Connection

from trunkline.core.answers import Answer
from trunkline.core.blocking import compute
from trunkline.core.event_json import load_events
from trunkline.core.events import Figure, FigureOrigin, Turn
from trunkline.core.provenance import envelopes_of, for_model
from trunkline.hub.figures.attribution import Attribution
from trunkline.hub.figures.sources import Given
from trunkline.hub.turns import notices
from trunkline.hub.turns.context import TurnContext
from trunkline.loop.history import load_messages
from trunkline.models.base import Message
from trunkline.store import calls
from trunkline.store.turns import TurnClaim

EARLIER_CHARACTERS = 300_000
"""How far back in a thread a figure is looked for."""
INLINE_CHARACTERS = 5_000
"""Less text than this is matched sooner than a thread is woken."""


async def add_figures(
    context: TurnContext, turn: Turn, transcript: Sequence[Message], files: Sequence[str]
) -> None:
    """Give the turn its figures and, if an agent failed, a notice of those that have no source."""
    turn.figures = await _trace(context, turn, transcript, files)
    # An agent that is unavailable leaves no call, but only a refusal that nothing came after.
    last_results = takewhile(lambda message: not message.calls, reversed(transcript))
    was_refused = any(message.failed for message in last_results)
    if was_refused or any(call.outcome in ("failed", "unknown", "empty") for call in turn.calls):
        failures = (at for at, notice in enumerate(turn.notices, 1) if notice.kind in ("failure", "empty"))
        after = max(failures, default=0)
        turn.notices[after:after] = notices.for_figures(turn.figures)


async def _trace(
    context: TurnContext, turn: Turn, transcript: Sequence[Message], files: Sequence[str]
) -> list[Figure]:
    """Earlier turns are read only for the figures that this one does not explain."""
    texts = [_of_agent(call.agent, call.answer, call.updated, "agent") for call in context.journal.calls]
    texts += _of_others(transcript)
    texts += [Given(text, "user") for text in files]
    texts += [Given(failure.text, "tool") for failure in turn.failures]
    texts.append(Given("\n".join(approval.summary for approval in turn.pending), "tool"))
    if len(turn.answer) + sum(len(given.text) for given in texts) < INLINE_CHARACTERS:
        attribution = Attribution(turn.answer, texts)
    else:
        attribution = await compute(Attribution, turn.answer, texts)
    claim = context.journal.claim
    if claim.position > 1 and not attribution.is_complete:
        earlier = await context.services.database.read(partial(_earlier_texts, claim=claim))
        await compute(attribution.search, earlier)
    return attribution.figures()


def _of_agent(agent: str, answer: Answer, at: float, origin: FigureOrigin) -> Given:
    texts = [answer.text, answer.question.text if answer.question else ""]
    texts += [approval.summary for approval in answer.approvals]
    texts.append(for_model(envelopes_of(answer.sources), answer.text, at))
    return Given("\n\n".join(filter(None, texts)), origin, agent)


def _of_others(messages: Iterable[Message]) -> Iterator[Given]:
    """Yield what the user wrote, and what the assistant's own tools returned."""
    for message in messages:
        if message.role == "user":
            yield Given(message.text, "user")
        elif message.role == "tool" and "<agent_answer" not in message.text:
            yield Given(message.text, "tool")


def _earlier_texts(connection: Connection, claim: TurnClaim) -> list[Given]:
    """Read the latest first. The assistant's own replies are left out, so that no guess becomes a source."""
    texts = []
    for call in calls.earlier_answers(connection, claim, EARLIER_CHARACTERS):
        answer = Answer()
        for event in load_events(call.answer):
            answer.add(event)
        texts.append(_of_agent(call.agent, answer, call.updated, "earlier"))
    for turn in calls.earlier_transcripts(connection, claim, EARLIER_CHARACTERS):
        texts += _of_others(load_messages(turn.transcript))
    return texts
