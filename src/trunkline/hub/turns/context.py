"""What every part of a turn needs: the request, the agents, where to write, and whom to tell."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from trunkline.core.answers import Answer
from trunkline.core.events import (
    AgentData,
    Approval,
    CallEnded,
    CallStarted,
    Effect,
    Event,
    File,
    Notice,
    Question,
    SignIn,
    Source,
)
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.translation import lazy
from trunkline.hub.fleet.rosters import Roster
from trunkline.hub.services import Services
from trunkline.hub.turns.journal import Journal
from trunkline.hub.turns.live import LiveTurn
from trunkline.hub.turns.requests import TurnRequest
from trunkline.store.turns import TurnClaim

MAX_SOURCES = 20  # from one call
LOST_ENVELOPE = Notice(
    "caveat", lazy("A data source could not be read, so a warning about these figures may be missing.")
)


@dataclass(frozen=True, slots=True)
class Job:
    """A request that a turn goes on with, and the calls that were made for it."""

    request: TurnRequest
    sent: Collection[tuple[str, str]]
    """Each agent's key, with what it was asked."""
    own_calls: Collection[str]
    """The digests of the calls to the assistant's own tools."""
    position: int
    """The place of the request in its thread, from 1."""


class TurnContext:
    roster: Roster
    """The agents that the user may ask. It is set when work on the turn begins."""
    is_reworded = False
    """Whether instructions bear on agents' answers, so that only the model may give them to the user."""
    job: Job | None = None

    def __init__(self, services: Services, request: TurnRequest, claim: TurnClaim) -> None:
        self.services = services
        self.request = request
        self.live = LiveTurn(claim.thread_id, claim.turn_id)
        self.journal = Journal(services, request.user, claim)
        self.dropped: list[str] = []
        """The agent of each source that was dropped."""

    @property
    def job_id(self) -> str:
        return self.request.job_id or self.live.turn_id

    @property
    def asked(self) -> str:
        """The user's message that the turn works on, which may be that of an earlier turn."""
        return (self.job.request if self.job else self.request).message

    def gather(self, event: Event, answer: Answer, agent: str) -> None:
        """Add an event that is not text to an answer, and show it if it need not wait."""
        if isinstance(event, Source | File | Approval | Question | SignIn):
            event = replace(event, agent=agent)
        if isinstance(event, Source):
            checked = self.roster.extensions.checked(event)
            if checked is None or len(answer.sources) >= MAX_SOURCES:
                self.dropped.append(agent)
                if (checked or event).uri == DATA_CONTEXT and LOST_ENVELOPE not in answer.notices:
                    answer.add(LOST_ENVELOPE)
                return
            event = checked
        elif isinstance(event, File):
            event = self.journal.keep(event)
        answer.add(event)
        if isinstance(event, CallStarted | CallEnded):
            is_shown = not agent
        else:  # Files and approvals are announced once they are stored.
            is_shown = not (
                isinstance(event, File | Approval | Effect | AgentData | Notice)
                or self.services.middleware.holds_answers
            )
        if is_shown:
            self.live.emit(event)
