"""Reading an agent card as it is really written: usable with each repair listed, or refused with why."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from trunkline.a2a.client.addresses import UnusableCard, parse_url
from trunkline.a2a.client.dialects import Dialect
from trunkline.a2a.client.interfaces import choose_interface
from trunkline.a2a.client.other_services import refuse_other_services
from trunkline.a2a.client.security import read_schemes
from trunkline.a2a.client.settings import RemoteSettings
from trunkline.a2a.client.values import as_dict, as_list, line, loads, loose_dict, normalized
from trunkline.core.cards import Card, Extension, Skill
from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.net.schemes import Scheme

MAX_CARD_BYTES = 2**20
MAX_SKILLS = 200
MAX_EXAMPLES = 50
MAX_EXTENSIONS = 50
MAX_DESCRIPTION = 2000

_SNAKE_CASE = {"protocol_version", "default_input_modes", "supported_interfaces", "security_schemes"}
_CARD_FIELDS = ("name", "skills", "url", "supportedinterfaces")


@dataclass(slots=True)
class CardReport:
    card: Card = field(default_factory=lambda: Card(""))
    dialect: Dialect = field(default=Dialect("", "JSONRPC", ""))
    streaming: bool = False
    auth: list[Scheme] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why it cannot be used."""
    warnings: list[str] = field(default_factory=list)

    @property
    def endpoint(self) -> str:
        return self.dialect.endpoint

    @property
    def usable(self) -> bool:
        return not self.problems

    def as_json(self) -> Json:
        return {
            "usable": self.usable,
            "name": self.card.name or None,
            "endpoint": self.endpoint or None,
            "version": self.dialect.version or None,
            "binding": self.dialect.binding if self.endpoint else None,
            "streaming": self.streaming,
            "skills": [skill.name for skill in self.card.skills],
            "auth": list(dict.fromkeys(scheme.type for scheme in self.auth)),
            "problems": self.problems,
            "warnings": self.warnings,
        }


def read_card(raw: bytes, source: str | None, settings: RemoteSettings | None = None) -> CardReport:
    """Read a card that came from the URL `source`, or None for a file. It never raises or fetches."""
    report = CardReport()
    try:
        _fill(report, _decode(raw), source, settings)
    except UnusableCard as reason:
        report.problems.append(str(reason))
    report.warnings = list(dict.fromkeys(report.warnings))
    return report


def unknown_required(card: Card, known_uris: Collection[str]) -> list[str]:
    """Return a warning for each extension that the card requires and that is not among `known_uris`."""
    return [
        f"The agent requires the extension {extension.uri}, which is not known here. It may refuse calls."
        for extension in card.extensions
        if extension.required and extension.uri not in known_uris
    ]


def _decode(raw: bytes) -> Json:
    if len(raw) > MAX_CARD_BYTES:
        raise UnusableCard("The card is over the limit of 1 MB.")
    if raw.lstrip().startswith(b"<"):
        raise UnusableCard("This is a web page, not an agent card.")
    if b"\0" in raw[:4]:
        raise UnusableCard("The card is not UTF-8 text. If it is UTF-16, save it as UTF-8.")
    try:
        written = loads(raw)
    except ValueError as error:
        reason = f"The card is not valid JSON: {error}." if raw.strip() else "The card is empty."
        raise UnusableCard(reason) from None
    except Failed as error:
        raise UnusableCard(f"The card is over a limit: {error}.") from None
    if not isinstance(written, dict):
        raise UnusableCard("The card is not a JSON object.")
    return written


def _fill(report: CardReport, written: Json, source: str | None, settings: RemoteSettings | None) -> None:
    fields = loose_dict(written)
    warnings = report.warnings
    if not any(name in fields for name in _CARD_FIELDS):
        raise UnusableCard("This JSON is not an agent card: it has no name, url or skills.")
    if _SNAKE_CASE & written.keys():
        warnings.append("The card's keys are in snake_case; they are read as A2A's camelCase.")
    capabilities = _capabilities(fields.get("capabilities"), warnings)
    report.card = _describe(fields, capabilities, warnings)
    report.auth = read_schemes(fields, warnings)
    report.streaming = capabilities.get("streaming") in (True, "true")
    if not (settings and settings.endpoint):
        refuse_other_services(fields)
    report.dialect = choose_interface(fields, parse_url(source) if source else None, settings, warnings)
    modes = [normalized(mode) for mode in as_list(fields.get("defaultinputmodes"))]
    if modes and not any(mode.startswith("text") or not mode for mode in modes):
        warnings.append("The card does not list text as an input mode, and requests are sent as text.")


def _capabilities(written: Any, warnings: list[str]) -> Json:
    if written is None or isinstance(written, dict):
        return loose_dict(written)
    warnings.append("`capabilities` is not an object; it is read as a list of names.")
    return dict.fromkeys(map(normalized, as_list(written)), True)


def _describe(fields: Json, capabilities: Json, warnings: list[str]) -> Card:
    name = line(fields.get("name"), 100)
    if not name:
        warnings.append("The card has no name; it is called 'agent'.")
    description = line(fields.get("description"), MAX_DESCRIPTION)
    if len(description) == MAX_DESCRIPTION:
        warnings.append(f"The description is cut to {MAX_DESCRIPTION:,} characters.")
    skills = _skills(fields.get("skills"), warnings)
    if not skills:
        rest = "only its description" if description else "no description, so only its name"
        warnings.append(f"The card lists no skills, and {rest} guides routing.")
    extensions = _extensions(capabilities.get("extensions"))
    if misplaced := _extensions(fields.get("extensions")):
        warnings.append("`extensions` is at the top of the card; it is read as `capabilities.extensions`.")
    version = line(fields.get("version"), 40) or "1.0.0"
    return Card(name or "agent", description, skills, version, extensions + misplaced)


def _skills(written: Any, warnings: list[str]) -> tuple[Skill, ...]:
    entries = as_list(written)
    if isinstance(written, dict) and "name" not in written:
        entries = [{"name": name, "description": value} | as_dict(value) for name, value in written.items()]
    if entries and (entries is not written or not all(isinstance(entry, dict) for entry in entries)):
        warnings.append("`skills` is not a list of objects; the names in it are read as skills.")
    if len(entries) > MAX_SKILLS:
        warnings.append(f"Only the first {MAX_SKILLS} of {len(entries):,} skills are read.")
    skills = []
    for entry in entries[:MAX_SKILLS]:
        fields = {"name": entry} if isinstance(entry, str) else as_dict(entry)
        description = line(fields.get("description"), 1000)
        if name := line(fields.get("name") or fields.get("id"), 100) or line(description, 100):
            examples = _lines(fields.get("examples"), 300)
            tags = _lines(fields.get("tags"), 60)
            skills.append(Skill(name, description, examples, tags))
        else:
            warnings.append("A skill with no name or description is left out.")
    return tuple(skills)


def _lines(written: Any, limit: int) -> tuple[str, ...]:
    return tuple(filter(None, (line(item, limit) for item in as_list(written)[:MAX_EXAMPLES])))


def _extensions(written: Any) -> tuple[Extension, ...]:
    entries = ({"uri": e} if isinstance(e, str) else as_dict(e) for e in as_list(written)[:MAX_EXTENSIONS])
    return tuple(
        Extension(uri, entry.get("required") is True, line(entry.get("description"), 300))
        for entry in entries
        if (uri := line(entry.get("uri"), 500))
    )
