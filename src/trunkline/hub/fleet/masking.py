"""Finding known secrets in text, events and streams, without harming the words around them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any
from urllib.parse import quote, quote_plus

from trunkline.core.events import Accepted, Approval, SignIn

MASK = "[secret]"
LONG_SECRET = 12
"""A secret of this length cannot occur by chance."""

_CONTEXT = 32
_LABEL = re.compile(r"(?:bearer|key|token|secret|password|authorization)(?: is| was)?[\s:=\"'`]+$", re.I)
_LETTER = re.compile(r"[A-Za-z0-9]")
_IDENTIFIERS = {"kind", "uri", "media_type"}


def spellings(secrets: Iterable[str]) -> list[str]:
    """Return each secret as it is and URL-encoded, longest first, since one may hold another."""
    given = set(filter(None, secrets))
    return sorted({*given, *map(quote, given), *map(quote_plus, given)}, key=len, reverse=True)


def _is_the_secret(text: str, at: int, secret: str) -> bool:
    """Return whether this occurrence is the secret, and not an ordinary word or a part of one."""
    size = len(secret)
    if size >= LONG_SECRET or (size >= 6 and not (secret.isalpha() or secret.isdigit())):
        return True
    if (at and _LETTER.match(text, at - 1)) or _LETTER.match(text, at + size):
        return False
    if size < 4 or (size == 4 and secret.isalpha()):  # a placeholder, such as "x" or "none"
        return bool(_LABEL.search(text, max(0, at - _CONTEXT), at))
    return True


def _masked(text: str, secrets: Sequence[str], start: int, end: int) -> tuple[str, int]:
    """Mask a part of the text, and return where it ends: after `end`, if a secret reaches across that."""
    found = []
    for secret in secrets:
        at = start - 1
        while (at := text.find(secret, at + 1)) >= 0:
            if _is_the_secret(text, at, secret):
                found.append((at, at + len(secret)))
    if not found and (start, end) == (0, len(text)):
        return text, end  # A copy would lose the translations of a lazy text.
    pieces = []
    for first, last in sorted(found):
        if first >= end:
            break
        if first >= start:
            pieces += [text[start:first], MASK]
        start = max(start, last)
    return "".join([*pieces, text[start:end]]), max(start, end)


def hidden(value: Any, secrets: Sequence[str]) -> Any:
    """Mask these secrets in text, JSON, a card or an event."""
    if not secrets:
        return value
    match value:
        case str():
            return _masked(value, secrets, 0, len(value))[0]
        case list() | tuple():
            return type(value)(hidden(item, secrets) for item in value)
        case dict():
            return {hidden(key, _long(secrets)): hidden(item, secrets) for key, item in value.items()}
        case int() if str(value) in _long(secrets):
            return MASK
        case Accepted():  # ids and links work only as they are
            pass
        case Approval():
            # The agent runs the arguments that it has kept, which a decision names by their digest.
            summary, labels = hidden([value.summary, value.labels], secrets)
            arguments = hidden(value.arguments, _long(secrets))
            return replace(value, summary=summary, labels=labels, arguments=arguments)
        case bytes() if b"\0" not in value:  # Any other file would be spoilt by a change of length.
            for secret in _long(secrets):
                value = value.replace(secret.encode(), MASK.encode())
        case SignIn():
            return replace(value, text=hidden(value.text, secrets))
        case _ if is_dataclass(value) and not isinstance(value, type):
            long = _long(secrets)
            changes = {
                each.name: hidden(getattr(value, each.name), long if each.name in _IDENTIFIERS else secrets)
                for each in fields(value)
                if each.init
            }
            return replace(value, **changes)
    return value


def _long(secrets: Sequence[str]) -> list[str]:
    """A short secret may be a word of an identifier, a key or data by chance."""
    return [secret for secret in secrets if len(secret) >= LONG_SECRET]


def _safe_length(text: str, secrets: Sequence[str], start: int) -> int:
    """Return the length of the text before an ending that the next chunk could make a secret."""
    length = len(text)
    for secret in secrets:
        at = text.find(secret[0], max(start, len(text) - len(secret)))
        while at >= 0 and not secret.startswith(text[at:]):
            at = text.find(secret[0], at + 1)
        if 0 <= at < length:
            length = at
    return length


class MaskedStream:
    """A stream that gives the same text as `hidden` would, however it is cut into chunks."""

    def __init__(self) -> None:
        self._sent = ""
        self._held = ""
        self._secrets: Sequence[str] = ()

    def add(self, chunk: str, secrets: Sequence[str]) -> str:
        """Return the text that can be passed on so far."""
        self._secrets = secrets
        text = self._sent + self._held + chunk
        return self._release(text, _safe_length(text, secrets, len(self._sent)))

    def flush(self) -> str:
        text = self._sent + self._held
        return self._release(text, len(text))

    def _release(self, text: str, end: int) -> str:
        released, end = _masked(text, self._secrets, len(self._sent), end)
        self._sent = text[max(0, end - _CONTEXT) : end]
        self._held = text[end:]
        return released
