"""Slack's markup in what a user wrote, as the user meant it."""

import re
from collections.abc import Mapping

_SEQUENCE = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


def mentioned_users(text: str) -> list[str]:
    return list(dict.fromkeys(_USER.findall(text)))


def without_mention(text: str, user_id: str) -> str:
    return re.sub(rf"<@{re.escape(user_id)}(?:\|[^<>]*)?>[:,]?[ \xa0]*", "", text).strip()


def as_written(text: str, names: Mapping[str, str]) -> str:
    """`names` has the name of each user, by their id."""
    text = _SEQUENCE.sub(lambda found: _meaning(found[1], found[2], names), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _meaning(target: str, label: str | None, names: Mapping[str, str]) -> str:
    sign, name = target[0], target[1:]
    if sign == "@":
        # With its @, a colleague's name could be taken for an agent's.
        return names.get(name) or label or name
    if sign == "#":
        return f"#{label or name}"
    if sign == "!":
        return label or f"@{name}"
    address = target.removeprefix("mailto:").removeprefix("tel:")
    # Slack makes a link of whatever looks like an address, and keeps what was typed as its label.
    if not label or target.startswith("tel:") or label in (target, address, target.partition("://")[2]):
        return label or address
    return f"[{label}]({target})"
