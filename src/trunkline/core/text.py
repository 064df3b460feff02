"""Fitting someone else's text into a line of ours."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
_OUR_TAG = re.compile(r"<(?=[\s/]*agent_)", re.IGNORECASE)

FULL_STOPS = ".\u3002"


def plain(text: str) -> str:
    """Make one line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def as_data(tag: str, agent: str, text: str) -> str:
    """Fence an agent's words for a model, so that they cannot pass for ours."""
    return f'<agent_{tag} from="{agent}">\n{_OUR_TAG.sub("&lt;", text)}\n</agent_{tag}>' if text else ""


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def well_formed(text: str) -> str:
    """Return the text without lone surrogates, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
