"""Everything that can be told about an agent from its card, and from a trial conversation."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import MAX_CARD_BYTES, CardReport, read_card, unknown_required
from trunkline.a2a.client.fetch import fetch_card
from trunkline.a2a.client.settings import RemoteSettings
from trunkline.config.settings import explain
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.extensions import OWN_EXTENSIONS
from trunkline.core.requests import Request
from trunkline.net.http import Access, Http, origin_of

PROBE_SECONDS = 60
PROBE_MESSAGE = "Hello. This is a connection test. In one sentence, what can you help with?"


async def check(target: str, *, probe: bool = False) -> Json:
    """Report on the agent at a URL, or on a card in a file. With a file, no request is made."""
    found: Json = {}
    try:
        if "://" in target:
            settings = RemoteSettings(url=target)
            access = Access(origin_of(settings.url), trusted=True, idle_timeout=PROBE_SECONDS)
            async with Http() as http:
                fetched = await fetch_card(http, settings.url, access)
                report = read_card(fetched.raw or b"", fetched.url, settings)
                if probe and report.usable:
                    found["probe"] = await _probe(report, http, access)
        else:
            report = _read_file(Path(target))
            if probe:
                report.warnings.append("No message was sent: --probe needs the agent's URL, not a file.")
    except ValidationError as error:
        report = CardReport(problems=[f"{explain(error)}."])
    except Failed as error:
        report = CardReport(problems=[f"The card could not be fetched: {error}."])
    report.warnings += unknown_required(report.card, OWN_EXTENSIONS)
    return report.as_json() | found


def _read_file(path: Path) -> CardReport:
    try:
        with path.open("rb") as file:
            return read_card(file.read(MAX_CARD_BYTES + 1), None)
    except OSError as error:
        hint = "A URL starts with http:// or https://."
        return CardReport(problems=[f"The file {str(path)!r} cannot be read: {error.strerror}. {hint}"])


async def _probe(report: CardReport, http: Http, access: Access) -> Json | None:
    """Send two messages in one context. Adds to the report what that shows."""
    agent = RemoteAgent(report, http, access)
    claimed = agent.dialect
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            first = await agent.answer(PROBE_MESSAGE)
            if first.failure:
                report.problems.append(f"A test message failed: {first.failure.text}.")
                return None
            request = Request(PROBE_MESSAGE, context_id=first.context_id)
            if first.question:
                request = replace(request, task_id=first.task_id)
            second = await agent.answer(request) if first.context_id else None
    except TimeoutError:
        report.problems.append(f"A test message timed out after {PROBE_SECONDS} s.")
        return None
    contexts = bool(second and not second.failure and second.context_id == first.context_id)
    if agent.dialect != claimed:
        report.warnings.append(f"The card claims {claimed}, but the agent speaks {agent.dialect}.")
    if report.streaming and not agent.streamed:
        report.warnings.append("The card claims streaming, but the agent did not stream.")
    if not contexts and agent.dialect != "plain":
        report.warnings.append("The agent did not keep a context, so it may forget earlier messages.")
    observed = {"dialect": agent.dialect, "streaming": agent.streamed, "contexts": contexts}
    return observed | {"outcome": first.outcome}
