"""The one union of events. Agents yield them, doors translate them, and the store keeps what lasts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal
from urllib.parse import quote

import orjson

from trunkline.core.failures import Failure
from trunkline.core.text import plain

Json = dict[str, Any]

Outcome = Literal[
    "completed",
    "empty",  # completed with nothing
    "input_required",
    "auth_required",
    "approval_required",
    "background",
    "failed",
    "stopped",
    "unknown",  # the request may have been acted on, but its end was never seen
]

NoticeKind = Literal[
    "failure",
    "question",
    "approval",
    "sign_in",
    "file",
    "caveat",  # the data is stale, sampled or doubtful
    "definition",  # what a figure counts
    "unsourced",  # an agent failed, and no agent gave these figures
    "tool_error",  # one of the assistant's own tools gave no result
    "empty",  # an agent finished with no answer
    "background",
    "interrupted",  # a call was cut short, and may have acted
    "stopped",
    "outcome",  # what came of an action, or of a decision on it
    "warning",
]

FigureOrigin = Literal[
    "agent",
    "earlier",  # an agent, in an earlier turn
    "user",
    "tool",  # the assistant's own tools, or the hub
    "assistant",  # nobody: the model worked it out, or made it up
]

EffectOutcome = Literal["done", "refused", "unknown"]

_PRIVATE = {"private": True}
_URL_MARKS = "%/:?#[]@!$&'()*+,;="


@dataclass(slots=True)
class Started:
    """The message is stored, and its turn has begun."""

    type: ClassVar[str] = "start"
    thread_id: str
    turn_id: str


@dataclass(slots=True)
class Text:
    """More of the answer. Join deltas with no separator."""

    type: ClassVar[str] = "text"
    delta: str


@dataclass(slots=True)
class Data(Text):
    """A JSON value in the answer. A2A sends it as a data part, and to every other reader it is text."""

    delta: str = field(init=False)
    value: Any = field(metadata=_PRIVATE)

    def __post_init__(self) -> None:
        written = orjson.dumps(self.value, default=str, option=orjson.OPT_NON_STR_KEYS)
        self.value = orjson.loads(written)
        self.delta = f"\n```json\n{written.decode()}\n```\n"


@dataclass(slots=True)
class FileLink(Text):
    """A file that is kept elsewhere. A2A sends it as a file part, and to every other reader it is a link."""

    delta: str = field(init=False)
    name: str = field(metadata=_PRIVATE)
    url: str = field(metadata=_PRIVATE)
    media_type: str = field(default="application/octet-stream", metadata=_PRIVATE)

    def __post_init__(self) -> None:
        label = plain(self.name) or "file"
        self.delta = f"\n[{label}](<{quote(self.url, safe=_URL_MARKS)}>)\n"


@dataclass(slots=True)
class DirectReply(Text):
    """A whole answer that needs no task. An A2A caller that waits for it gets a bare message."""


@dataclass(slots=True)
class Replace:
    """The whole answer so far, in place of all the text that came before."""

    type: ClassVar[str] = "replace"
    text: str


@dataclass(slots=True)
class Progress:
    """A note on the work. It is no part of the answer."""

    type: ClassVar[str] = "progress"
    text: str
    agent: str = ""
    call_id: str = ""


@dataclass(slots=True)
class Accepted:
    """An agent's names for the conversation and the task. They never reach a user or a model."""

    type: ClassVar[str] = "accepted"
    context_id: str | None
    task_id: str | None


@dataclass(slots=True)
class CallStarted:
    """A tool or an agent is being called."""

    type: ClassVar[str] = "call_started"
    call_id: str
    name: str
    request: str = ""


@dataclass(slots=True)
class CallEnded:
    type: ClassVar[str] = "call_ended"
    call_id: str
    name: str
    outcome: Outcome
    seconds: float = 0.0
    tools: list[str] = field(default_factory=list)
    """The tools that a called agent says it used."""


@dataclass(slots=True)
class Question:
    """The task waits for the user's reply. `text` is not repeated as `Text`."""

    type: ClassVar[str] = "question"
    text: str
    agent: str = ""


@dataclass(slots=True)
class SignIn:
    """The task waits for the user to sign in somewhere."""

    type: ClassVar[str] = "sign_in"
    text: str
    url: str | None = None
    agent: str = ""


@dataclass(slots=True)
class Approval:
    """The task waits for a person to approve exactly this action."""

    type: ClassVar[str] = "approval"
    id: str
    tool: str
    arguments: Json
    digest: str
    """The hash of the tool and its arguments, which a decision must quote."""
    summary: str
    expires_at: float
    role: str | None = None
    """The role that must decide; None for the asker."""
    agent: str = ""
    code: str = ""
    """What the user of a text-only client types after `approve`. The hub sets it."""
    fingerprint: str = ""
    """A keyed hash that tells apart actions which differ only in their masked secrets."""
    labels: dict[str, str] = field(default_factory=dict)
    """What people call the things that some arguments name. They are shown beside the values."""


@dataclass(slots=True)
class Effect:
    """What came of a call to a tool that writes."""

    type: ClassVar[str] = "effect"
    outcome: EffectOutcome
    approval_id: str = ""
    """The approval that allowed the call, if it needed one."""
    reason: str = ""
    """Why it was not done, or why that is not known."""


@dataclass(slots=True)
class Source:
    """An extension's payload that came beside the answer, such as its provenance."""

    type: ClassVar[str] = "source"
    uri: str
    payload: Any
    agent: str = ""


@dataclass(slots=True)
class AgentData:
    """A data part of an agent's answer, for programs. People read it in the answer's text."""

    type: ClassVar[str] = "data"
    value: Any
    agent: str = ""


@dataclass(slots=True)
class File:
    """A file from a user or an agent. The hub stores it, and sets `id`."""

    type: ClassVar[str] = "file"
    name: str
    media_type: str = "application/octet-stream"
    content: bytes = field(default=b"", repr=False, metadata=_PRIVATE)
    id: str = ""
    agent: str = ""


@dataclass(slots=True)
class Call:
    """One delegation, as a turn reports it."""

    agent: str
    outcome: Outcome
    tools: list[str] = field(default_factory=list)
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user must be told beside the answer, in Markdown."""

    type: ClassVar[str] = "notice"
    kind: NoticeKind
    text: str


@dataclass(frozen=True, slots=True)
class Figure:
    """A number in a merged answer, and who gave it."""

    text: str
    agent: str | None
    origin: FigureOrigin
    start: int
    """Where it begins in the answer, in code points."""


def render_reply(answer: str, notices: Iterable[Notice]) -> str:
    """Write the answer, and then each notice that it does not hold already as a paragraph."""
    reply = answer
    for notice in notices:
        if notice.text not in reply or notice.kind == "stopped":
            reply += f"\n\n{notice.text}" if reply else notice.text
    return reply


@dataclass(slots=True)
class Turn:
    """A finished turn, and the last event of its stream. It overrides the text that was streamed."""

    type: ClassVar[str] = "done"
    thread_id: str
    turn_id: str
    answer: str = ""
    """What the model or the agents said."""
    notices: list[Notice] = field(default_factory=list)
    outcome: Literal["completed", "failed", "stopped"] = "completed"
    calls: list[Call] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    pending: list[Approval] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    sign_ins: list[SignIn] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    data: list[AgentData] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    wrote: bool = False
    """Whether something was changed, or may have been, so that asking again could repeat it."""
    decision: Json | None = None
    """If the turn passed on a decision: the approval's `id`, `state`, `outcome` and `reason`."""
    figures: list[Figure] = field(default_factory=list)
    """Those of an answer that a model wrote. A relayed answer is all its agent's, and has none."""

    @property
    def reply(self) -> str:
        """The answer and all its notices, for a client that shows only text."""
        return render_reply(self.answer, self.notices)

    def reply_without(self, *kinds: NoticeKind) -> str:
        """Render the reply for a client that shows these kinds of notice in a way of its own."""
        return render_reply(self.answer, (notice for notice in self.notices if notice.kind not in kinds))


Event = (
    Started
    | Text
    | Replace
    | Progress
    | Accepted
    | CallStarted
    | CallEnded
    | Question
    | SignIn
    | Approval
    | Effect
    | Notice
    | Source
    | AgentData
    | File
    | Failure
    | Turn
)
Emit = Callable[[Event], None]
