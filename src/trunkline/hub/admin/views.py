"""An agent as JSON, with as much as the reader may know."""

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
_NO_CARD = Card("")
_NEEDS_TENANT = (
    "The agent checks the hub's identity token. It may refuse calls unless identity is shared with it, "
    "and it lists this tenant among those that it trusts."
)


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
        "examples": entry.examples,
        "auto_route": entry.auto_route,
        "status": "disabled" if not entry.enabled else "ready" if agent.card else "unavailable",
        "managed": False,
    }


def for_managers(agent: NamedAgent, extensions: Collection[str], is_operator: bool) -> Json:
    """Where the operator's agents are, and why they fail, is for the operator alone."""
    member = agent.member
    card = agent.card or _NO_CARD
    settings = without_secrets(member.entry)
    view = for_users(agent) | {
        "managed": True,
        "source": "operator" if member.by_operator else "tenant",
        "editable": not member.by_operator,
        "settings": {key: settings[key] for key in _OPERATORS_SHOWN},
        "shares": list(member.shares),
        "problem": member.problem and "it has a problem, which the operator's log describes",
        "warnings": unknown_required(card, {*OWN_EXTENSIONS, *extensions}),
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
            _add_connection_details(view, member)
    return view


def dialect_of(member: Member) -> str | None:
    if not isinstance(member, RemoteMember):
        return "in process"
    return member.agent.remote.dialect if isinstance(member.agent, RedactedAgent) else None


def _add_connection_details(view: Json, member: RemoteMember) -> None:
    if member.card:
        report = member.card.report
        view |= {"endpoint": shown_url(report.endpoint), "credentials": _schemes(member.card.schemes)}
        view["warnings"] += report.warnings
        if member.card.schemes != report.auth:
            if not member.by_operator and "identity" not in member.shares:
                view["warnings"].append(_NEEDS_TENANT)
        elif report.auth and not (member.entry.auth or member.entry.secret):
            kinds = " or ".join(dict.fromkeys(scheme.type for scheme in report.auth))
            view["warnings"].append(f"The card asks for credentials ({kinds}), and none were given.")
    if new := member.proposed:
        endpoint = shown_url(new.report.endpoint)
        view["pending"] = {"digest": new.digest, "endpoint": endpoint, "credentials": _schemes(new.schemes)}


def _schemes(schemes: Iterable[Scheme]) -> list[Json]:
    return [asdict(scheme) | {"scopes": list(scheme.scopes)} for scheme in schemes]
