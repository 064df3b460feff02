"""Folding an agent's events into what it answered."""

from dataclasses import dataclass, field

from trunkline.core.events import (
    Accepted,
    AgentData,
    Approval,
    CallEnded,
    Data,
    Effect,
    Event,
    File,
    Notice,
    Outcome,
    Question,
    Replace,
    SignIn,
    Source,
    Text,
)
from trunkline.core.failures import Failure


@dataclass(slots=True)
class Answer:
    context_id: str | None = None
    task_id: str | None = None
    tools: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    question: Question | None = None
    sign_in: SignIn | None = None
    failure: Failure | None = None
    data: list[AgentData] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    _chunks: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self._chunks)

    @text.setter
    def text(self, text: str) -> None:
        self._chunks = [text]

    @property
    def shows_work(self) -> bool:
        """Whether the agent had begun on the request, so that sending it again could repeat something."""
        return bool(self.text or self.files or self.data or self.tools or self.approvals)

    @property
    def outcome(self) -> Outcome:
        if self.failure:
            return "unknown" if self.failure.was_cut_off else "failed"
        if self.approvals:
            return "approval_required"
        if self.question:
            return "input_required"
        if self.sign_in:
            return "auth_required"
        return "completed" if self.files or self.data or self.text.strip() else "empty"

    def events(self) -> list[Event]:
        """Return what lasts of it, as events that fold into the same answer."""
        used = [CallEnded("", name, "completed") for name in self.tools]
        endings = [ending for ending in (self.question, self.sign_in, self.failure) if ending]
        beside: list[Event] = [*self.sources, *self.files, *self.data, *self.notices]
        return [Text(self.text), *used, *beside, *self.approvals, *self.effects, *endings]

    def add(self, event: Event) -> None:
        match event:
            case Text():
                self._chunks.append(event.delta)
                self.sign_in = None  # The task went on by itself.
                if type(event) is Data:
                    self.data.append(AgentData(event.value))
            case Replace():
                self._chunks = [event.text]
                self.data = [each for each in self.data if Data(each.value).delta.strip() in event.text]
            case AgentData():
                self.data.append(event)
            case Accepted():
                self.context_id = event.context_id or self.context_id
                self.task_id = event.task_id or self.task_id
            case CallEnded() if event.name not in self.tools:
                self.tools.append(event.name)
            case Source():
                self.sources.append(event)
            case File():
                self.files.append(event)
            case Approval() if event not in self.approvals:
                self.approvals.append(event)
            case Effect() if event not in self.effects:
                self.effects.append(event)
            case Notice():
                self.notices.append(event)
            case Question():
                self.question = event
            case SignIn():
                self.sign_in = event
            case Failure():
                self.failure = event
