"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    check: Literal["config", "database", "model", "agent", "email", "door"]
    name: str
    status: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""
    """What to do about it, unless the text says so."""


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."
