"""Filling a case from what a hub has stored of a turn, and from what it knows now."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import orjson
from sqlalchemy import Connection, select

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.events import Approval
from trunkline.core.records import load_record
from trunkline.core.tools import Tool
from trunkline.hub.cases.format import (
    CaseUser,
    RecordedApproval,
    RecordedCall,
    RecordedCard,
    RecordedFailure,
    RecordedNotice,
    RecordedSkill,
    RecordedSource,
    RecordedTool,
    Surroundings,
)
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.rosters import NamedAgent, Roster
from trunkline.hub.turns.agent_tools import FLEET_TOOLS, PREFIX
from trunkline.hub.turns.assistant import Assistant
from trunkline.hub.turns.journal import CallRecord
from trunkline.loop.history import load_messages
from trunkline.loop.tool_runner import NOT_DONE, WAS_HELD
from trunkline.models.history import READ_TOOL
from trunkline.store.calls import calls_of_turn
from trunkline.store.tables.threads import turns
from trunkline.tools.mcp.servers import with_mcp_tools

_BUILT_IN_TOOLS = {READ_TOOL, "withdraw_approval", *(tool.name for tool in FLEET_TOOLS)}
"""These only reach agents or the thread itself, so a replay runs them as they are."""


def recorded_user(user: Asker) -> CaseUser:
    return CaseUser.model_validate({name: getattr(user, name) for name in CaseUser.model_fields})


def recorded_surroundings(roster: Roster, assistant: Assistant) -> Surroundings:
    from_servers = with_mcp_tools(assistant.tools, assistant.mcp)[len(assistant.tools) :]
    return Surroundings(
        cards=list(map(_card, roster.ready)),
        tools=list(map(_tool, from_servers)),
        instructions=roster.instructions,
    )


def recorded_calls(connection: Connection, thread_id: str, turn_id: str) -> list[RecordedCall]:
    """Read a finished turn's calls to agents, and then those to the assistant's own tools."""
    records = map(CallRecord.load, calls_of_turn(connection, thread_id, turn_id))
    calls = [_agent_call(record.agent, record.request, record.answer) for record in records]
    row = connection.execute(select(turns.c.transcript, turns.c.result).where(turns.c.id == turn_id)).one()
    pending = [load_record(Approval, each) for each in orjson.loads(row.result or "{}").get("pending", ())]
    return [*calls, *_tool_calls(row.transcript, pending)]


def entry_id(entry: AgentEntry) -> str:
    """Name an entry by where its agent is. The address itself may hold a key."""
    return hashlib.sha256((entry.import_ or entry.url.rstrip("/")).encode()).hexdigest()[:12]


def _card(agent: NamedAgent) -> RecordedCard:
    card = agent.card
    assert card
    member = agent.member
    return RecordedCard(
        name=agent.name,
        title="" if card.name == agent.name else card.name,
        id="" if member.entry.name else entry_id(member.entry),
        description=card.description,
        skills=tuple(RecordedSkill(**asdict(skill)) for skill in card.skills),
        examples=tuple(member.entry.examples),
        tenant_examples=tuple(agent.tenant_examples),
        auto_route=member.entry.auto_route,
        sees_history="history" in member.shares,
        takes_any_question=member.connector.takes_any_question and not member.entry.description,
    )


def _tool(tool: Tool) -> RecordedTool:
    return RecordedTool(
        name=tool.name, description=tool.description, parameters=tool.parameters, writes=tool.writes
    )


def _agent_call(agent: str, request: str, answer: Answer) -> RecordedCall:
    failure = answer.failure
    return RecordedCall(
        agent=agent,
        request=request,
        answer=answer.text,
        data=[each.value for each in answer.data],
        failure=RecordedFailure(kind=failure.kind, text=failure.text) if failure else None,
        question=answer.question.text if answer.question else None,
        sign_in=answer.sign_in.text if answer.sign_in else None,
        approvals=list(map(_approval, answer.approvals)),
        used=answer.tools,
        files=[file.name for file in answer.files],
        notices=[RecordedNotice(kind=notice.kind, text=notice.text) for notice in answer.notices],
        sources=[RecordedSource(uri=source.uri, payload=source.payload) for source in answer.sources],
    )


def _approval(approval: Approval) -> RecordedApproval:
    return RecordedApproval(
        summary=approval.summary, tool=approval.tool, arguments=approval.arguments, role=approval.role
    )


def _tool_calls(transcript: str | None, pending: Sequence[Approval]) -> Iterator[RecordedCall]:
    messages = load_messages(transcript)
    results = {message.call_id: message for message in messages if message.call_id}
    held = [approval for approval in pending if not approval.agent]
    for call in (call for message in messages for call in message.calls):
        result = results.get(call.id)
        if result is None or call.name in _BUILT_IN_TOOLS or call.name.startswith(PREFIX):
            continue
        asked = RecordedCall(tool=call.name, arguments=call.arguments)
        if result.failed:
            failure = RecordedFailure(text=result.text.removeprefix(NOT_DONE))
            yield asked.model_copy(update={"failure": failure})
        elif result.text == WAS_HELD and (found := [each for each in held if each.tool == call.name]):
            held.remove(found[0])
            yield asked.model_copy(update={"approvals": [_approval(found[0])]})
        else:
            yield asked.model_copy(update={"answer": result.text})
