"""What a turn has put together so far, besides its calls to agents."""

from trunkline.core.answers import Answer
from trunkline.core.events import Event, Notice, Replace, Text
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.own_tools import OwnTools
from trunkline.loop.reply import ReplyWriter
from trunkline.loop.run import ToolLoop


class ReplyDraft:
    """The assistant writes it, and `Ending` makes the finished turn of it."""

    def __init__(self, turn: TurnContext) -> None:
        own = Answer()
        is_held = turn.services.middleware.holds_answers

        # A method here would make a reference cycle, which would keep the turn until a collection.
        def emit(event: Event) -> None:
            if not isinstance(event, Text | Replace):
                turn.gather(event, own, "")
            elif not is_held:
                turn.live.emit(event)

        self._is_held = is_held
        self.reply = ReplyWriter(emit)
        self.notices: list[Notice] = []
        """What the user must be told of the turn itself. `Ending` adds those of its calls."""
        self.own = own
        """What the assistant's own tools, and the loop itself, came up with."""
        self.own_tools = OwnTools(turn.journal, own)
        self.loop: ToolLoop | None = None
        self.knows_calls = turn.journal.claim.fence == 0
        """False from a takeover until the calls that were made before it have been read."""

    @property
    def shown_text(self) -> str:
        """The text that readers have been sent."""
        return "" if self._is_held else self.reply.text
