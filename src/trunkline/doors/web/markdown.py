"""Markdown from models and agents, as HTML that runs nothing and fetches nothing."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

import nh3
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from trunkline.core.translation import _
from trunkline.doors.common.markdown import new_parser, split_at_urls

Env = dict[str, Any]

_WEB = re.compile(r"https?://(?:[^/?#@\\]*@)*([^/?#@\\]+)", re.IGNORECASE)
_OUR_FILE = re.compile(r"/api/files/[0-9a-f]{32}")

_CLEANER = nh3.Cleaner(
    tags={"p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li", "a"}
    | {"table", "thead", "tbody", "tr", "th", "td", "h2", "h3", "h4", "h5", "h6"},
    attributes={"a": {"href", "title"}, "ol": {"start"}, "code": {"class"}},
    allowed_classes={"a": {"image"}, "th": {"right", "center"}, "td": {"right", "center"}},
    url_schemes={"http", "https"},
    set_tag_attribute_values={"a": {"target": "_blank"}},
    link_rel="noopener noreferrer",
)


def _anchor(url: str, env: Env, more: str = "") -> str:
    """Open a link if its URL may be followed. A long reference that is used often runs out of room."""
    if env.get("link") or len(url) > env["room"] or not (_WEB.match(url) or _OUR_FILE.fullmatch(url)):
        return ""
    env["room"] -= len(url)
    return f'<a href="{escape(url)}" title="{escape(url[:200])}"{more}>'


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
        env["link"] = _anchor(str(tokens[at].attrs["href"]), env)
        return str(env["link"])

    def link_close(self, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
        return "</a>" if env.pop("link", "") else ""

    def image(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        """Show an image only as a link, since fetching its URL could carry data away."""
        url = str(tokens[at].attrs["src"])
        label = escape(tokens[at].content or _("Image"))
        if not (tag := _anchor(url, env, ' class="image"')):
            return label
        found = _WEB.match(url)
        action = _("open the image on {host}", host=found[1]) if found else _("open the image")
        return f"{tag}{label} ({escape(action)})</a>"

    def text(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        parts = split_at_urls(tokens[at].content)
        return "".join(_linked(part, env) if odd % 2 else escape(part) for odd, part in enumerate(parts))

    def th_open(self, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
        alignment = str(tokens[at].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[at].tag} class="{alignment}">' if alignment else f"<{tokens[at].tag}>"

    td_open = th_open

    def heading_open(self, tokens: Sequence[Token], at: int, options: Any, env: Env) -> str:
        """Move each heading one level down, since the page has the only h1."""
        return f"<{'/' if tokens[at].nesting < 0 else ''}h{min(int(tokens[at].tag[1]) + 1, 6)}>"

    heading_close = heading_open


def _linked(url: str, env: Env) -> str:
    tag = _anchor(url, env)
    return f"{tag}{escape(url)}</a>" if tag else escape(url)


_PARSER = new_parser(_Renderer)


def parse(text: str) -> list[Token]:
    return _PARSER.parse(text)


def as_html(tokens: Sequence[Token], length: int) -> str:
    """Render tokens that came from a text of that `length`."""
    env = {"room": 20 * length + 10_000}
    return _CLEANER.clean(_PARSER.renderer.render(tokens, _PARSER.options, env))


def render(text: str) -> str:
    return as_html(parse(text), len(text))
