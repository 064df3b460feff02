"""Where a completion's answer comes from: a new turn, the rest of an earlier one, or the model alone."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import Event, Turn
from trunkline.core.requests import new_id
from trunkline.core.translation import _
from trunkline.doors.openai.reply_text import cut_off_note
from trunkline.doors.openai.title_requests import answer_side_request
from trunkline.hub.bookmarks import Bookmarks
from trunkline.hub.external_threads import ClientMessage
from trunkline.hub.file_links import without_signatures
from trunkline.hub.hub import Hub
from trunkline.hub.turns.live import TurnStream

_GO_ON = (
    "Go on with your last answer from the very place where it stops, repeating none of it. "
    "Add no facts that you would have to look up. If it is complete, write nothing."
)


@dataclass
class DeferredAnswer(TurnStream):
    """An answer that comes all at once. Until then, its empty batches keep the connection alive."""

    thread_id: str
    turn_id: str
    work: Callable[[], Awaitable[Turn]]

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        task = asyncio.ensure_future(self.work())
        try:
            while not (await asyncio.wait([task], timeout=patience))[0]:
                yield []
        finally:
            task.cancel()
        yield [task.result()]


async def continuation(hub: Hub, user: Asker, instructions: str, history: Bookmarks) -> TurnStream:
    """Give more of the history's last reply. No agent is asked again, since it might repeat an action."""
    earlier = None
    if turn_id := await history.find_last_turn():
        with suppress(NotFound):
            earlier = await hub.attach(user, turn_id)
    shown = without_signatures(history.messages[-1].text).replace(cut_off_note(), "").strip()

    async def go_on() -> Turn:
        if earlier:
            turn = await earlier.result()
            rest = _rest(turn.reply.strip(), shown)
            # A model can add nothing true to what agents have said, unless its own answer broke off.
            if rest or (turn.calls and all(failure.agent for failure in turn.failures)):
                gap = "\n\n" if rest and history.messages[-1].text.rstrip().endswith(cut_off_note()) else ""
                return Turn(turn.thread_id, turn.turn_id, gap + rest)
        if hub.has_language_model:
            return await answer_side_request(
                hub, user, instructions, [*history.messages, ClientMessage("user", _GO_ON)]
            )
        nothing = _("There is nothing to add to this answer. Send a new message to go on.")
        return Turn("", "", "" if earlier else f"\n\n{nothing}")

    return DeferredAnswer(earlier.thread_id if earlier else "", turn_id or new_id(), go_on)


def _rest(reply: str, shown: str) -> str:
    """Find what follows `shown` in the reply. White space is ignored, since clients change it."""
    at = 0
    for word in shown.split():
        while reply[at : at + 1].isspace():
            at += 1
        if not reply.startswith(word, at):
            # A notice may have followed the cut, so all from here on is new.
            return reply[at:] if at else ""
        at += len(word)
    return reply[at:]
