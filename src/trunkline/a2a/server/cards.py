"""One card that clients of A2A 1.0 and of 0.3 can both read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from trunkline.core.cards import Card, Skill
from trunkline.core.events import Json

_BINDINGS = ("JSONRPC", "HTTP+JSON")


@dataclass(frozen=True, slots=True)
class Listing:
    """What anybody may know of a served agent."""

    card: Card
    url: str
    security: Mapping[str, Json] = field(default_factory=dict)
    """Ways to authenticate, by name, made by `bearer` or `header_key`. Any one of them will do."""


def bearer(description: str) -> Json:
    shared = {"scheme": "bearer", "description": description}
    return {"httpAuthSecurityScheme": shared, "type": "http", **shared}


def header_key(header: str, description: str) -> Json:
    shared = {"name": header, "description": description}
    location = {"location": "header", **shared}
    return {"apiKeySecurityScheme": location, "type": "apiKey", "in": "header", **shared}


def card_json(listing: Listing, *, extended: bool) -> Json:
    """Each version's clients ignore the other's fields. `extended` says that a fuller card can be had."""
    card = listing.card
    url = listing.url
    written: Json = {
        "name": card.name,
        "description": card.description or card.name,
        "version": card.version,
        "supportedInterfaces": [
            {"url": url, "protocolBinding": binding, "protocolVersion": version}
            for version in ("1.0", "0.3")
            for binding in _BINDINGS
        ],
        "capabilities": {
            "streaming": True,
            "pushNotifications": False,
            "extendedAgentCard": extended,
            "extensions": list(map(asdict, card.extensions)),
        },
        "defaultInputModes": ["text/plain", "application/json", "*/*"],
        "defaultOutputModes": ["text/plain", "text/markdown", "*/*"],
        "skills": _skills(card.topics),
        "protocolVersion": "0.3.0",
        "url": url,
        "preferredTransport": _BINDINGS[0],
        "additionalInterfaces": [{"url": url, "transport": binding} for binding in _BINDINGS],
        "supportsAuthenticatedExtendedCard": extended,
    }
    if listing.security:
        written["securitySchemes"] = dict(listing.security)
        written["securityRequirements"] = [{"schemes": {name: {"list": []}}} for name in listing.security]
        written["security"] = [{name: []} for name in listing.security]
    return written


def _skills(skills: Sequence[Skill]) -> list[Json]:
    by_id: dict[str, Json] = {}
    for number, skill in enumerate(skills, 1):
        slug = re.sub(r"\W+", "_", skill.name.lower()).strip("_")
        id = slug if slug and slug not in by_id else f"{slug or 'skill'}-{number}"
        by_id[id] = {
            "id": id,
            "name": skill.name,
            "description": skill.description or skill.name,
            "tags": list(skill.tags or [skill.name.lower()]),  # A2A 1.0 requires at least one
            "examples": list(skill.examples),
        }
    return list(by_id.values())
