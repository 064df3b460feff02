"""An agent as JSON, with as much as the reader may know."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import asdict

from trunkline.a2a.client.cards import unknown_required
from trunkline.core.cards import Card
from trunkline.core.events import Json
from trunkline.core.extensions import OWN_EXTENSIONS
from trunkline.hub.admin.edits import shown_url, without_secrets
from trunkline.hub.fleet.members import Member, RemoteMember
from trunkline.hub.fleet.redaction import RedactedAgent
from trunkline.hub.fleet.rosters import NamedAgent
from trunkline.net.schemes import Scheme

_OPERATORS_SHOWN = ("share", "auto_route", "enabled", "roles", "examples", "slow")
_NEEDS_TENANT = "The agent checks the hub's identity token, and may refuse calls unless identity is shared."
_NO_CARD = Card("")
_NEEDS_DESCRIPTION = "It has no description, so the assistant cannot tell what to ask it. Set `description`."


def steps_to_be_trusted(member: Member, tenant: str) -> str:
    """Say how a tenant's admin gets a hosted specialist to accept their calls."""
    option = f"--tenant {shlex.quote(tenant)}"
    steps = f"Start the agent again, with this added to its `trunkline host` command: {option}"
    if "identity" in member.shares:
        return steps
    return f"Turn on “Share who is asking” (`share: [identity]`). {steps}"


def for_users(agent: NamedAgent) -> Json:
    card = agent.card or _NO_CARD
    entry = agent.member.entry
    return {
        "id": agent.member.key,
        "name": agent.name,
        "title": card.name or agent.name,
        "description": card.description,
        "skills": [
            {"name": s.name, "description": s.description, "examples": [*s.examples], "tags": [*s.tags]}
            for s in card.skills
        ],
        "examples": agent.examples,
        "auto_route": entry.auto_route,
        "status": "disabled" if not entry.enabled else "ready" if agent.card else "unavailable",
        "managed": False,
    }


def for_managers(agent: NamedAgent, extensions: Collection[str], is_operator: bool, tenant: str) -> Json:
    """Where the operator's agents are, and why they fail, is for the operator alone."""
    member = agent.member
    card = agent.card or _NO_CARD
    settings = without_secrets(member.entry)
    view = for_users(agent) | {
        "managed": True,
        "source": "operator" if member.by_operator else "tenant",
        "editable": not member.by_operator,
        "settings": {key: settings[key] for key in _OPERATORS_SHOWN},
        "editable_examples": list(agent.editable_examples),
        "shares": list(member.shares),
        "problem": member.problem and "it has a problem, which the operator's log describes",
        "warnings": unknown_required(card, {*OWN_EXTENSIONS, *extensions}),
        "kind": member.connector.kind if member.agent or not isinstance(member, RemoteMember) else None,
        "found": member.agent and member.connector.label,
        "has_card": member.connector.has_card,
        "keys": list(member.connector.keys),
        "model": None,
        "models": [],
        "tools": [],
        "lacks": None,
        "endpoint": None,
        "dialect": dialect_of(member),
        "streaming": not isinstance(member, RemoteMember)
        or bool(member.card and member.card.report.streaming),
        "credentials": [],
        "extensions": list(map(asdict, card.extensions)),
        "breaker": {"open": member.health.is_open, "failures": member.health.failures_in_a_row},
        "pending": None,
    }
    if is_operator or not member.by_operator:
        view |= {"settings": settings, "problem": member.problem}
        if isinstance(member, RemoteMember):
            _add_connection_details(view, member, tenant)
    return view


def dialect_of(member: Member) -> str | None:
    if not isinstance(member, RemoteMember):
        return "in process"
    if not (member.card and isinstance(member.agent, RedactedAgent)):
        return None
    # Some agents find out from their calls what the other side really speaks.
    return str(getattr(member.agent.remote, "dialect", member.card.report.dialect))


def _add_connection_details(view: Json, member: RemoteMember, tenant: str) -> None:
    if member.card:
        report = member.card.report
        view |= {"endpoint": shown_url(report.endpoint), "credentials": _schemes(member.card.schemes)}
        view |= {"models": list(report.models), "tools": list(map(asdict, report.tools))}
        view["model"] = member.entry.model or (report.models[0] if len(report.models) == 1 else None)
        view["lacks"] = report.lacks or None
        view["warnings"] += report.warnings
        if not (member.connector.has_card or member.entry.description or view["skills"] or member.is_preview):
            view["warnings"].append(_NEEDS_DESCRIPTION)
        if member.card.schemes != report.auth:
            if not member.by_operator and "identity" not in member.shares:
                steps = steps_to_be_trusted(member, tenant)
                view["warnings"].append(f"{_NEEDS_TENANT} {steps}")
        elif report.auth and not (member.entry.auth or member.entry.secret or report.lists_per_user):
            kinds = " or ".join(dict.fromkeys(scheme.type for scheme in report.auth))
            view["warnings"].append(f"The card asks for credentials ({kinds}), and none were given.")
    if new := member.proposed:
        endpoint = shown_url(new.report.endpoint)
        view["pending"] = {"digest": new.digest, "endpoint": endpoint, "credentials": _schemes(new.schemes)}
        view["pending"]["tools"] = list(map(asdict, new.tools_beyond(member.card)))


def _schemes(schemes: Iterable[Scheme]) -> list[Json]:
    return [asdict(scheme) | {"scopes": list(scheme.scopes)} for scheme in schemes]
