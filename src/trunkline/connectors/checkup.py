"""Everything that can be told about an agent from what describes it, and from a trial conversation."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import MAX_CARD_BYTES, CardReport, read_card, unknown_required
from trunkline.config.settings import explain
from trunkline.connectors.base import Link
from trunkline.connectors.kinds import find_kind, possible_kinds
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.answers import Answer
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.extensions import OWN_EXTENSIONS
from trunkline.core.requests import Request
from trunkline.models.scripted import ScriptedModel
from trunkline.net.http import Access, Http, origin_of
from trunkline.specialist.host import Host
from trunkline.store.database import Database

PROBE_SECONDS = 60
PROBE_MESSAGE = "Hello. This is a connection test. In one sentence, what can you help with?"


async def check(target: str, *, probe: bool = False) -> Json:
    """Report on the agent at a URL, or on a card in a file. With a file, no request is made."""
    if "://" not in target:
        report = _read_file(Path(target))
        if probe:
            report.warnings.append("No message was sent: --probe needs the agent's URL, not a file.")
        return _as_json(report) | {"kind": "a2a" if report.usable else None}
    try:
        async with Http() as http:
            return await _check_url(ConnectorSettings(url=target), http, probe)
    except ValidationError as error:
        problem = f"{explain(error)}."
    except Failed as error:
        problem = f"No agent could be read there: {error}."
    return _as_json(CardReport(problems=[problem])) | {"kind": None}


def _as_json(report: CardReport) -> Json:
    report.warnings += unknown_required(report.card, OWN_EXTENSIONS)
    return report.as_json()


async def _check_url(settings: ConnectorSettings, http: Http, probe: bool) -> Json:
    access = Access(origin_of(settings.url), trusted=True, idle_timeout=PROBE_SECONDS)
    connector, _, found = await find_kind(possible_kinds(settings), settings, http, lambda _: access)
    report = found.parsed
    facts: Json = {"kind": connector.kind, "found": connector.label, "dialect": found.dialect}
    if not isinstance(report, CardReport):
        report = CardReport(found.card, streaming=found.streaming, auth=found.auth, warnings=found.warnings)
        tools = [tool.name for tool in found.tools]
        facts |= {"endpoint": found.endpoint, "models": list(found.models), "tools": tools}
        facts["targets"] = {tool.name: tool.target for tool in found.tools if tool.target}
    if found.lacks:
        report.warnings.append(f"It is not usable as it is: {found.lacks}.")
    if probe and (found.lacks or connector.runs_here):
        report.warnings.append("No message was sent, since it has to be set up in a hub first.")
    elif probe:
        host = Host(Database(), http, ScriptedModel([]))  # Only a kind that runs here would use these.
        link = Link("check", settings, host, access, lambda _: {}, asyncio.ensure_future)
        facts["probe"] = await _probe(connector.connect(found, link), report, found.dialect)
    return _as_json(report) | facts


def _read_file(path: Path) -> CardReport:
    try:
        with path.open("rb") as file:
            return read_card(file.read(MAX_CARD_BYTES + 1), None)
    except OSError as error:
        hint = "A URL starts with http:// or https://."
        return CardReport(problems=[f"The file {str(path)!r} cannot be read: {error.strerror}. {hint}"])


async def _probe(agent: Agent, report: CardReport, claimed: str) -> Json | None:
    """Send a message, and another if the agent names a context. Adds to the report what that shows."""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            first = await agent.answer(PROBE_MESSAGE)
            # An answer that is cut short is an answer all the same.
            if first.failure and not (first.failure.kind == "limit" and first.text):
                report.problems.append(f"A test message failed: {first.failure.text}.")
                return None
            observed = {"dialect": getattr(agent, "dialect", claimed), "outcome": first.outcome}
            if isinstance(agent, RemoteAgent):
                observed |= await _compare_with_card(agent, report, first)
            return observed
    except TimeoutError:
        report.problems.append(f"A test message timed out after {PROBE_SECONDS} s.")
        return None


async def _compare_with_card(agent: RemoteAgent, report: CardReport, first: Answer) -> Json:
    request = Request(PROBE_MESSAGE, context_id=first.context_id)
    if first.question:
        request = replace(request, task_id=first.task_id)
    second = await agent.answer(request) if first.context_id else None
    contexts = bool(second and not second.failure and second.context_id == first.context_id)
    if agent.dialect != report.dialect.name:
        report.warnings.append(
            f"The card claims {report.dialect.name}, but the agent speaks {agent.dialect}."
        )
    if report.streaming and not agent.streamed:
        report.warnings.append("The card claims streaming, but the agent did not stream.")
    if not contexts and agent.dialect != "plain":
        report.warnings.append("The agent did not keep a context, so it may forget earlier messages.")
    return {"streaming": agent.streamed, "contexts": contexts}
