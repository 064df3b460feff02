"""Reading a DataContext envelope, and what a model and a person are told of it.

Every function but `read_envelope` takes an envelope that `read_envelope` returned.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

from trunkline.core.errors import BadInput
from trunkline.core.events import Json, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.requests import whole_numbers
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _, ngettext, speaking

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
LOW_CONFIDENCE = 0.7
"""A score below this earns a caveat."""

_CLOCK_SKEW = 300
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_NAMED_SOURCES = 3
_ITEMS = 12
_CHARACTERS = 400

# A dict is an object's known fields, a list holds the shape of its items, and float is any number from 0 up.
_SHAPE: Json = {
    "query": {"text": str, "dialect": str},
    "semantics": [{"term": str, "definition": str, "scope": str}],
    "lineage": [{"source": str, "as_of": str, "max_age_seconds": float}],
    "confidence": {"score": float, "sampled": bool, "caveats": [str]},
    "governance": {"flags": [str]},
    "result": {"columns": [str], "units": [str], "rows": [list], "truncated": bool},
}
_REQUIRED = ("text", "term", "definition", "source", "columns", "rows")
_KINDS = {str: "a string", bool: "true or false", list: "an array", dict: "an object"}


class BadEnvelope(BadInput):
    """The message is the reason. It quotes nothing from the payload."""


def read_envelope(payload: Any) -> Json:
    """Return a checked copy, with its unknown fields, and without the known ones that are null.

    Raises `BadEnvelope` if it is malformed, over `MAX_BYTES` as JSON, or nested deeper than `MAX_DEPTH`.
    """
    try:
        encoded = orjson.dumps(payload)
    except orjson.JSONEncodeError:
        raise BadEnvelope("it is not plain JSON, or is nested too deeply") from None
    if len(encoded) > MAX_BYTES:
        raise BadEnvelope(f"it is larger than {MAX_BYTES:,} bytes")
    copy = orjson.loads(encoded)
    _check_depth(copy)
    envelope: Json = whole_numbers(copy)
    _check(envelope, _SHAPE, "envelope")
    if envelope.keys().isdisjoint(_SHAPE):
        raise BadEnvelope("it has none of the fields that this version defines")
    if envelope.get("confidence", {}).get("score", 0) > 1:
        raise BadEnvelope("envelope.confidence.score must be at most 1")
    return envelope


def _check_depth(value: Any) -> None:
    level = [value]
    for _depth in range(MAX_DEPTH):
        nested = (item for item in level if isinstance(item, dict | list))
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    if any(isinstance(item, dict | list) for item in level):
        raise BadEnvelope(f"it is nested more than {MAX_DEPTH} levels deep")


def _check(value: Any, shape: Any, path: str) -> None:
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if kind is float:
        if type(value) not in (int, float) or value < 0:
            raise BadEnvelope(f"{path} must be a number, zero or more")
    elif not isinstance(value, kind):
        raise BadEnvelope(f"{path} must be {_KINDS[kind]}")
    elif isinstance(shape, list):
        for at, item in enumerate(value):
            _check(item, shape[0], f"{path}[{at}]")
    elif isinstance(shape, dict):
        for name, inner in shape.items():
            if value.get(name) is not None:
                _check(value[name], inner, f"{path}.{name}")
            elif name in _REQUIRED:
                raise BadEnvelope(f"{path}.{name} is missing")
            else:
                value.pop(name, None)


def envelopes_of(sources: Iterable[Source]) -> list[Json]:
    return [source.payload for source in sources if source.uri == DATA_CONTEXT]


def for_model(envelopes: Sequence[Json], answer: str, now: float) -> str:
    """Say in words what the answer leaves out of its figures' meaning, doubts and age. No query or row."""
    lineage = [entry for envelope in envelopes for entry in envelope.get("lineage", []) if "as_of" in entry]
    with speaking("en"):
        age = f"The data is{_origin(lineage, now)}." if lineage else ""
        return "\n".join(filter(None, [*qualifications(envelopes, answer), caveats(envelopes, now) or age]))


def qualifications(envelopes: Iterable[Json], reply: str) -> list[str]:
    """Word the definitions and the producers' own caveats that the reply lacks, in Markdown."""
    # Each sentence has the words by which a reply is known to hold it.
    meanings: dict[str, str] = {}
    warnings: dict[str, str] = {}
    for envelope in envelopes:
        for meaning in envelope.get("semantics", [])[:_ITEMS]:
            meanings[_defined(meaning)] = meaning["definition"]
        for caveat in envelope.get("confidence", {}).get("caveats", [])[:_ITEMS]:
            warnings[_line(caveat)] = caveat
        if "row-filtered" in envelope.get("governance", {}).get("flags", []):
            warnings[_("The figures cover only the rows that you may see.")] = "only the rows"
    said = _words(reply) if meanings or warnings else ""

    def missing(sentences: dict[str, str]) -> list[str]:
        return [text for text, core in sentences.items() if text and _words(core) not in said][: 2 * _ITEMS]

    return [*missing(meanings), *missing(warnings)]


def _defined(meaning: Json) -> str:
    parts = {"term": _line(meaning["term"]), "definition": _line(meaning["definition"]).rstrip(".。")}
    if scope := _line(meaning.get("scope", "")):
        return _("For {scope}, “{term}” means: {definition}.", scope=scope, **parts)
    return _("“{term}” means: {definition}.", **parts)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|[<>=≤≥]", text.casefold()))


def _line(text: str) -> str:
    return plain("".join(letter if letter.isprintable() else " " for letter in clipped(text, _CHARACTERS)))


def _age(entry: Json, now: float) -> float | None:
    """Return a source's age in seconds, or None if its time cannot be read or lies ahead."""
    try:
        as_of = datetime.fromisoformat(entry.get("as_of", "").upper())
    except ValueError:
        return None
    age = now - as_of.replace(tzinfo=as_of.tzinfo or UTC).timestamp()
    return max(age, 0) if age >= -_CLOCK_SKEW else None


def freshness(entry: Json, now: float) -> Literal["fresh", "overdue", "unknown"]:
    """Judge one entry of `lineage`. That takes both a time and an allowed age."""
    age = _age(entry, now)
    if age is None or "max_age_seconds" not in entry:
        return "unknown"
    return "overdue" if age > entry["max_age_seconds"] else "fresh"


def worded_age(entry: Json, now: float) -> str:
    """Say how old one entry of `lineage` is: "3 days old", or "age unknown"."""
    age = _age(entry, now)
    if age is None:
        return _("age unknown")
    if age >= 2 * 86400:
        return ngettext("{count:,} day old", "{count:,} days old", int(age // 86400))
    if age >= 2 * 3600:
        return ngettext("{count:,} hour old", "{count:,} hours old", int(age // 3600))
    if age >= 2 * 60:
        return ngettext("{count:,} minute old", "{count:,} minutes old", int(age // 60))
    return _("under 2 minutes old")


def caveats(envelopes: Iterable[Json], now: float) -> str:
    """Write what a reply must say of the worst of its sources, in Markdown, if anything is amiss."""
    overdue: list[Json] = []
    sampled: list[Json] | None = None
    doubted: list[Json] = []
    lowest = LOW_CONFIDENCE
    for envelope in envelopes:
        lineage = envelope.get("lineage", [])
        confidence = envelope.get("confidence", {})
        overdue += (entry for entry in lineage if freshness(entry, now) == "overdue")
        if confidence.get("sampled"):
            sampled = sampled or []
            sampled += lineage
        if confidence.get("score", 1) < LOW_CONFIDENCE:
            lowest = min(lowest, confidence["score"])
            doubted += lineage
    sentences = []
    if overdue:
        sentences.append(
            _(
                "The data{origin} is overdue for a refresh, so it may be out of date.",
                origin=_origin(overdue, now),
            )
        )
    if sampled is not None:
        sentences.append(_("The figures{origin} are based on a sample.", origin=_origin(sampled, now)))
    if lowest < LOW_CONFIDENCE:
        percent = int(round(lowest * 100, 6))
        sentences.append(
            _(
                "Confidence in the figures{origin} is low ({percent}%).",
                origin=_origin(doubted, now),
                percent=percent,
            )
        )
    return " ".join(sentences)


def _origin(entries: list[Json], now: float) -> str:
    """Name the oldest few sources, each once: " from `orders` (3 days old)"."""
    oldest: dict[str, Json] = {}
    for entry in sorted(entries, key=lambda entry: -(_age(entry, now) or 0)):
        oldest.setdefault(entry["source"], entry)
    named = [f"{_code(name)} ({worded_age(oldest[name], now)})" for name in list(oldest)[:_NAMED_SOURCES]]
    if len(oldest) > _NAMED_SOURCES:
        named.append(_("{count:,} more", count=len(oldest) - _NAMED_SOURCES))
    if len(named) > 1:
        named = [_("{others} and {last}", others=", ".join(named[:-1]), last=named[-1])]
    return _(" from {sources}", sources=named[0]) if named else ""


def _code(text: str) -> str:
    """Make a code span, in which Markdown finds no links or markup, and a terminal no escapes."""
    plain = "".join(letter if letter.isprintable() and letter != "`" else " " for letter in clipped(text, 80))
    return f"`{' '.join(plain.split()) or 'unnamed'}`"


def without_noise(value: Any) -> Any:
    """Drop the last digits that adding floats leaves, as in 15966.899999999998. Other values are kept."""
    if not isinstance(value, float):
        return value
    short = float(f"{value:.12g}")
    return short if abs(short - value) < min(abs(value) * 1e-13, 1e-4) else value


def as_csv(envelope: Json) -> str:
    """Write the result as CSV, header first. Nothing in it runs as a formula in a spreadsheet."""
    result = envelope.get("result")
    out = io.StringIO()
    if result:
        # Quoted text stays one cell where the spreadsheet also splits on semicolons or tabs.
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_csv_cell, row) for row in (result["columns"], *result["rows"]))
    return out.getvalue()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return orjson.dumps(value).decode()
    if not isinstance(value, str) or _NEGATIVE_NUMBER.fullmatch(value):
        return without_noise(value)
    first = next((letter for letter in value if letter.isprintable() and letter != " "), "")
    return f"'{value}" if unicodedata.normalize("NFKC", first) in ("=", "+", "-", "@") else value
