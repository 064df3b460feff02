"""Cutting a message into words and clauses."""

import re
import unicodedata

from trunkline.core.cards import Skill

MAX_CHARACTERS = 2000
MAX_CLAUSES = 6

Span = tuple[int, int]

_WORD = re.compile(r"[^\W_]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_JOINER = r"\b(?:and|also|plus|then)\b"
_BREAK = re.compile(rf"(?:(?<=[?!.])\s|[;\n,]|{_JOINER})(?:[\s,;]|{_JOINER})*", re.IGNORECASE)


def bounded(text: str) -> str:
    """As much of a text as is matched, with nothing that a tokenizer would refuse."""
    return _SURROGATE.sub(" ", text.strip()[:MAX_CHARACTERS])


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def texts_of(skill: Skill) -> list[str]:
    """What a skill says of itself, and then its examples."""
    return [
        bounded(text) for text in (f"{skill.name.replace('_', ' ')}: {skill.description}", *skill.examples)
    ]


def clauses(message: str) -> list[Span]:
    edges = [0, *(edge for found in _BREAK.finditer(message) for edge in found.span()), len(message)]
    spans = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if len(words(message[a:b])) >= 3]
    return spans[:MAX_CLAUSES] or [(0, len(message))]
