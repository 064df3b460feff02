"""The result of one check."""

from dataclasses import dataclass
from typing import Literal

Check = Literal["config", "database", "sign-in", "issuer", "model", "agent", "email", "door"]


@dataclass(frozen=True, slots=True)
class Finding:
    check: Check
    name: str
    status: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""
    """What to do about it, unless the text says so."""


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."
