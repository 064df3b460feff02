"""Agents and tools that answer from a case's recordings, and can reach nothing else."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, cast

import orjson

from trunkline.a2a.client.values import as_dict
from trunkline.connectors.base import Connector
from trunkline.core.agents import Agent, Events
from trunkline.core.askers import Asker
from trunkline.core.cards import Card, Skill
from trunkline.core.errors import ToolError
from trunkline.core.events import (
    Accepted,
    AgentData,
    Approval,
    CallEnded,
    Event,
    File,
    Json,
    Notice,
    Question,
    SignIn,
    Source,
    Text,
)
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, action_digest, new_id
from trunkline.core.tools import Confirm, Context, Lookup, Option, Tool, ToolResult
from trunkline.evaluation.answers.recordings import Recordings
from trunkline.hub.cases.format import RecordedCall, RecordedCard, RecordedTool
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.members import Member
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.hub.services import Services
from trunkline.tools.mcp.servers import McpTools

APPROVAL_SECONDS = 3600
_NOT_RECORDED = "this call was not recorded"

current_recordings: ContextVar[Recordings] = ContextVar("current_recordings")
"""Those of the turn that this task works for."""


class ReplayedAgent(Agent):
    def __init__(self, name: str, card: Card) -> None:
        self._name = name
        self.card = card

    async def ask(self, request: Request) -> Events:
        call = current_recordings.get().for_agent(self._name, request.text)
        # Once it is heard from, no failure counts for the breaker that cases share. A task that waits for
        # a sign-in would be watched, so that one gets no id.
        yield Accepted(None, None if call and call.sign_in else new_id())
        for event in _events(call, request.asker) if call else [Failure("blocked", _NOT_RECORDED)]:
            yield event


def _events(call: RecordedCall, asker: Asker) -> Iterator[Event]:
    yield Text(call.answer)
    yield from (CallEnded("", name, "completed") for name in call.used)
    yield from map(AgentData, call.data)
    yield from map(File, call.files)
    yield from (Notice(notice.kind, notice.text) for notice in call.notices)
    for source in call.sources:
        is_provenance = source.uri == DATA_CONTEXT
        yield Source(source.uri, _as_old_as_then(source.payload, asker) if is_provenance else source.payload)
    for held in call.approvals:
        digest = action_digest(held.tool, held.arguments)
        expires_at = time.time() + APPROVAL_SECONDS
        yield Approval(new_id(), held.tool, held.arguments, digest, held.summary, expires_at, held.role)
    if call.question:
        yield Question(call.question)
    if call.sign_in:
        yield SignIn(call.sign_in)
    if call.failure:
        yield Failure(call.failure.kind, call.failure.text)


def _as_old_as_then(envelope: Any, asker: Asker) -> Any:
    """Move the data's times on, or a reply would call it stale only because its case has aged."""
    envelope = deepcopy(envelope)
    passed = datetime.now(UTC) - asker.now()
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # The hub drops a malformed envelope.
        for entry in envelope["lineage"]:
            if "as_of" in entry:
                entry["as_of"] = (datetime.fromisoformat(entry["as_of"]) + passed).isoformat()
    return envelope


class _Fallback(Connector):
    takes_any_question = True


class _ReplayedMember(Member):
    takes_any_question = False

    @property
    def connector(self) -> Connector:
        return _Fallback() if self.takes_any_question else Connector()

    async def keep(self) -> None:
        """There is nothing to keep ready."""


def replayed_agent(services: Services, recorded: RecordedCard, entry: AgentEntry | None) -> NamedAgent:
    """What the config's `entry` says of routing takes the place of what was recorded."""
    skills = tuple(Skill(**skill.model_dump()) for skill in recorded.skills)
    card = Card(
        recorded.title or recorded.name, (entry and entry.description) or recorded.description, skills
    )
    routing = entry or recorded
    own_entry = AgentEntry.model_validate(
        {
            "import": recorded.name,
            "examples": routing.examples,
            "auto_route": routing.auto_route,
            "share": ["history"] if recorded.sees_history else [],
        }
    )
    member = _ReplayedMember(services, recorded.name, own_entry, lambda: None, by_operator=True)
    member.takes_any_question = recorded.takes_any_question and not (entry and entry.description)
    member.agent = ReplayedAgent(recorded.name, card)
    return NamedAgent(recorded.name, member, card, tenant_examples=recorded.tenant_examples)


class ReplayedTool(Tool):
    """It looks like the real tool to a model, but holds none of its code."""

    def __init__(self, like: Tool | RecordedTool) -> None:
        if isinstance(like, Tool):
            super().__init__(**{field.name: getattr(like, field.name) for field in fields(Tool)})
        else:
            super().__init__(**like.model_dump(), skills=[Skill(like.name, like.description)])
        self.lookups = {key: Lookup(self._recorded_options(key)) for key in self.lookups}
        self._found: dict[str, RecordedCall] = {}

    def _recorded_options(self, key: str) -> Any:
        async def options(context: Context, words: str) -> list[Option]:
            values = current_recordings.get().values_of(self.name, key)
            return [Option(value, str(value)) for value in values]

        return options

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        schemas = as_dict(self.parameters.get("properties"))
        defaults = {key: as_dict(schema).get("default") for key, schema in schemas.items()}
        call = current_recordings.get().for_tool(self.name, arguments, defaults)
        if call is None:
            raise ToolError(_NOT_RECORDED)
        if call.approvals:
            return Confirm(call.approvals[0].summary), arguments
        self._found[context.idempotency_key] = call
        return None

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        call = self._found.pop(context.idempotency_key)
        if call.failure:
            raise ToolError(call.failure.text)
        with suppress(orjson.JSONDecodeError):  # Without a model, data is shown as a list or a table.
            return ToolResult(call.answer, orjson.loads(call.answer))
        return ToolResult(call.answer, call.answer)


class ReplayedServer(McpTools):
    """Stands for all of the assistant's MCP servers."""

    def __init__(self, tools: Sequence[RecordedTool]) -> None:
        super().__init__()
        self.tools = cast(Any, list(map(ReplayedTool, tools)))
        self._note_try(None)
