"""Checking an agent as the hub finds it, with its credentials. It is sent no message."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

from trunkline.cli.doctor.findings import Finding, sentence
from trunkline.connectors.imported import ImportConnector
from trunkline.core.errors import ConfigError, Failed
from trunkline.hub.fleet.cards import ReadCard
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.masking import hidden, spellings
from trunkline.hub.fleet.members import RemoteMember
from trunkline.hub.fleet.redaction import Secrets
from trunkline.hub.services import Services
from trunkline.net.http import Access, origin_of
from trunkline.net.schemes import ResourceScheme

AGENT_SECONDS = 60
SHORTEST_KEY_IN_PATH = 20

_FIXES = {
    "unreachable": "Start the agent, or correct its `url`.",
    "timeout": "Check that the agent is running, and that no firewall is in the way.",
    "denied": "Give it the right credentials under `auth`.",
    "blocked": "",  # The failure names the setting.
}


async def check_agent(services: Services, entry: AgentEntry, tenant: str | None = None) -> Finding:
    """With a `tenant`, this is one of its own agents, to which the address policy applies."""
    # The path and the query of a URL may hold a key.
    name = entry.name or entry.import_ or origin_of(entry.url)
    name = f"{name} (tenant {tenant})" if tenant else name
    if not entry.enabled:
        return Finding("agent", name, "ok", "It is disabled, so it was not checked.")
    redact = partial(_without_secrets, entry)
    try:
        if entry.import_:
            agent = ImportConnector.load(entry.import_, services.config.folder)
            return Finding("agent", name, "ok", f"{agent.card.name} can be imported.")
        member = RemoteMember(services, name, entry, lambda: None, by_operator=tenant is None)
        async with asyncio.timeout(AGENT_SECONDS):
            await member.refresh()
            assert member.card
            if problem := await _endpoint_problem(member, member.card):
                fix = "Correct the address that the agent publishes, or set its `endpoint`."
                return Finding("agent", name, "problem", redact(problem), fix)
    except TimeoutError:
        text = f"It did not describe itself within {AGENT_SECONDS} s."
        return Finding("agent", name, "problem", text, _FIXES["timeout"])
    except ConfigError as error:
        return Finding("agent", name, "problem", redact(str(error)))
    except Failed as error:
        fix = _FIXES.get(error.failure.kind, "Check its `url`. `trunkline check URL` tells what is there.")
        names_a_setting = error.failure.kind == "denied" and "`" in error.failure.text
        return Finding("agent", name, "problem", redact(sentence(str(error))), "" if names_a_setting else fix)
    report = member.card.report
    found = redact(f"Found {member.connector.label}: {report.card.name}.")
    if _lacks_credentials(entry, member.card):
        text = f"{found} It asks for credentials, and the hub has none for it."
        return Finding("agent", name, "warning", text, _FIXES["denied"])
    if report.warnings:
        return Finding("agent", name, "warning", f"{found} {redact(' '.join(report.warnings))}")
    return Finding("agent", name, "ok", found)


def _without_secrets(entry: AgentEntry, text: str) -> str:
    """Some hosted servers put the key in the URL's path, which errors repeat."""
    segments = [part for url in (entry.url, entry.endpoint or "") for part in urlsplit(url).path.split("/")]
    keys = spellings(segment for segment in segments if len(segment) >= SHORTEST_KEY_IN_PATH)
    return str(hidden(Secrets(entry).removed_from(text), keys))


async def _endpoint_problem(member: RemoteMember, card: ReadCard) -> str | None:
    """A card can be read even though it names a server that is down, or that the policy refuses."""
    entry = member.entry
    origin = origin_of(card.report.endpoint)
    if origin == origin_of(entry.url):
        return None
    trusted = member.by_operator and origin == origin_of(entry.endpoint or entry.url)
    access = Access(origin, trusted, None, entry.connect_timeout, entry.idle_timeout)
    try:
        async with member.services.http.request("HEAD", card.report.endpoint, access):
            return None
    except Failed as error:
        if error.failure.kind not in ("unreachable", "blocked"):
            return None
        return f"Its endpoint is at {origin}. {sentence(str(error))}"


def _lacks_credentials(entry: AgentEntry, card: ReadCard) -> bool:
    signs_users_in = any(isinstance(scheme, ResourceScheme) for scheme in card.schemes)
    return bool(card.schemes) and not (entry.auth or entry.secret or signs_users_in)
