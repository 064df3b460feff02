"""Keeping text from acting in Slack. A word joiner cannot be seen, and breaks what Slack would parse."""

import re

_JOINER = "\u2060"
_PING = re.compile(
    r"(?<=<)(?=@|#[A-Z0-9]{9}|!(?i:channel|here|everyone|group|subteam|date))"
    r"|(?<=@)(?<!\w@)(?=(?i:channel|here|everyone))"
)
# Each rule looks ahead by one character only, so more text never changes what was sent before it.
_MARKUP = re.compile(r"(?<=[<@&])(?=\S)|(?<=!)(?=\[)|(?<=\])(?=[(\[:])|(?<=:)(?=/)")


def literal(text: str) -> str:
    """Prepare text for a field that Slack shows as it is. Slack also reuses such text in notifications."""
    return _PING.sub(_JOINER, text)


def escaped(text: str) -> str:
    """Prepare text for a message's `text`, in which Slack reads its own markup."""
    return literal(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unlinked(markdown: str) -> str:
    return markdown.replace(":/", f":{_JOINER}/")


def inert_markdown(text: str) -> str:
    """Prepare Markdown for a stream. It keeps its emphasis, but has no mention, image or link."""
    return _MARKUP.sub(_JOINER, text)
