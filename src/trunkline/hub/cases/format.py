"""What a case holds. docs/evaluation.md describes it for users."""

# ruff: noqa: RUF012 (pydantic copies a default for each instance)

import re
from collections.abc import Sequence
from datetime import datetime
from statistics import mode
from typing import Annotated, Any, Literal, Self

import orjson
import yaml
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, JsonValue, model_validator

from trunkline.config.settings import Settings
from trunkline.core.askers import LOCAL_USER, Asker, Attribute
from trunkline.core.errors import BadInput
from trunkline.core.events import Json, NoticeKind
from trunkline.core.failures import FailureKind
from trunkline.hub.figures.numbers import read_numbers

_PADDED = re.compile(r"0\d")  # YAML cuts [1,043] into 1 and 043.


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _written_text(given: Any) -> Any:
    if isinstance(given, bool | float):  # Its spelling is lost by now: 1.50 has become 1.5.
        raise ValueError("put this text in quotes.")
    if isinstance(given, str) and not given.strip():
        raise ValueError("this is empty.")
    return given


def _figure(given: Any) -> Any:
    """Read a figure that is written as text, such as "1.200,50"."""
    if not isinstance(given, str | bool):
        return given
    numbers = list(read_numbers(str(given)))
    if len(numbers) != 1 or len(numbers[0].readings) != 1 or _PADDED.match(numbers[0].digits):
        raise ValueError("write one plain number, such as 1043 or 1200.5.")
    return numbers[0].readings[0].value * (-1 if numbers[0].sign == "-" else 1)


Text = Annotated[str, BeforeValidator(_written_text)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]
Figures = Annotated[list[Annotated[FiniteFloat, BeforeValidator(_figure)]], BeforeValidator(_listed)]


class Expect(Settings):
    contains: Texts = []
    excludes: Texts = []
    figures: Figures = []
    judge: Text | None = None
    """A rubric, for a judging model."""
    fails: bool = False
    """An agent or a tool is meant to fail, or middleware to refuse the message."""


class CaseUser(Settings):
    id: str = LOCAL_USER.id
    email: str | None = None
    role: str | None = None
    groups: Texts = []
    attributes: dict[str, Attribute] = {}
    tenant: str | None = None
    timezone: str | None = None
    locale: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_id(cls, given: Any) -> Any:
        return {"id": given} if isinstance(given, str | int) else given

    @model_validator(mode="after")
    def _known_place(self) -> Self:
        try:
            self.as_asker()
        except BadInput as error:
            raise ValueError(str(error)) from None
        return self

    def as_asker(self) -> Asker:
        tenant = self.tenant or LOCAL_USER.tenant
        asker = Asker(self.id, tenant, self.email, self.role, self.attributes, groups=self.groups)
        return asker.localized(self.timezone, self.locale)


class EarlierMessage(Settings):
    role: Literal["user", "assistant"]
    text: str


class RecordedFailure(Settings):
    kind: FailureKind = "failed"
    text: str

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given


class RecordedApproval(Settings):
    summary: str
    tool: str = "action"
    arguments: dict[str, JsonValue] = {}
    role: str | None = None


class RecordedSource(Settings):
    uri: str
    payload: JsonValue = None


class RecordedNotice(Settings):
    kind: NoticeKind
    text: str


class RecordedCall(Settings):
    """A call to an agent, or to one of the assistant's own tools, and what came back."""

    agent: str | None = None
    request: str | None = None
    """Without it, the recording fits any request to that agent."""
    tool: str | None = None
    arguments: dict[str, JsonValue] = {}
    answer: str = ""
    data: list[JsonValue] = []
    failure: RecordedFailure | None = None
    question: str | None = None
    sign_in: str | None = None
    approvals: list[RecordedApproval] = []
    used: list[str] = []
    """The tools that the agent said it used."""
    files: list[str] = []
    """The names of the files that it returned."""
    notices: list[RecordedNotice] = []
    sources: list[RecordedSource] = []

    @model_validator(mode="after")
    def _agent_or_tool(self) -> Self:
        if bool(self.agent) == bool(self.tool):
            raise ValueError("a call needs either an `agent` or a `tool`.")
        if (self.agent and self.arguments) or (self.tool and self.request):
            raise ValueError("an agent's call has a `request`, and a tool's has `arguments`.")
        return self


class RecordedSkill(Settings):
    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class RecordedCard(Settings):
    """An agent as the assistant saw it."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")
    title: str = ""
    """The name on its card, if that is another."""
    id: str = ""
    """A hash of its address, by which an entry of the config that has no `name` is found."""
    description: str = ""
    skills: tuple[RecordedSkill, ...] = ()
    examples: tuple[str, ...] = ()
    """Those that its entry added."""
    tenant_examples: tuple[str, ...] = ()
    """Those that the tenant's admins added to an operator's agent."""
    auto_route: bool = True
    sees_history: bool = False
    takes_any_question: bool = False


class RecordedTool(Settings):
    """A tool of one of the assistant's MCP servers. A function is described by the config itself."""

    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = {"type": "object", "properties": {}}
    writes: bool = False


def _distinct(items: list[Any]) -> list[Any]:
    if len({item.name for item in items}) < len(items):
        raise ValueError("give each a name of its own.")
    return items


class Surroundings(Settings):
    """What the assistant knew of its agents and tools. With this, a replay need contact nobody."""

    cards: Annotated[list[RecordedCard], AfterValidator(_distinct)] = []
    tools: Annotated[list[RecordedTool], AfterValidator(_distinct)] = []
    instructions: str = ""
    """What the tenant's admin had added to the operator's."""


class CaseTurn(Settings):
    message: Text
    to: str | None = None
    """The one agent that the user chose to talk to."""
    instructions: str = ""
    """What the user's client added, such as a system message."""
    agents: Texts | None = None
    """Exactly those that should be called. If it is left out, that is not checked."""
    expect: Expect = Field(default_factory=Expect)
    reply: str = ""
    """What was replied when it was recorded. It is only for people to read."""
    calls: list[RecordedCall] = []


class Case(Settings):
    name: str = ""
    note: str = ""
    """For people to read, such as a user's complaint."""
    user: CaseUser | None = None
    """By default, the local admin."""
    asked_at: datetime | None = None
    history: list[EarlierMessage] = []
    turns: list[CaseTurn] = Field(min_length=1)
    facts: list[JsonValue] | None = None
    """What the config's `facts` functions said of the user."""
    hub: Surroundings | None = None

    @property
    def asker(self) -> Asker:
        return self.user.as_asker() if self.user else LOCAL_USER


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Write several lines as a block, which reads and diffs well. A block would lose odd line ends."""
        has_odd_ends = any(end in data for end in "\x85\u2028\u2029")
        style = '"' if has_odd_ends else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def dump_cases(cases: Sequence[Case]) -> str:
    """Write cases as a YAML file. Each `hub` is long, so it is written once, and the commonest at the end."""
    keys = [case.hub.model_dump_json(exclude_defaults=True) if case.hub else "" for case in cases]
    hubs = {key: orjson.loads(key) for key in set(keys) if key}  # YAML refers back to an object met again.
    shared = mode(keys) if keys and all(keys) else None
    written = [
        _written(case) | ({"hub": hubs[key]} if key and key != shared else {})
        for case, key in zip(cases, keys, strict=True)
    ]
    document = {"cases": written} | ({"hub": hubs[shared]} if shared else {})
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def _written(case: Case) -> Json:
    """A lone turn's keys stand in the case itself."""
    written: Json = {}
    for key, value in case.model_dump(mode="json", exclude_defaults=True, exclude={"hub"}).items():
        written |= value[0] if key == "turns" and len(value) == 1 else {key: value}
    return written
