"""Parsing Markdown from models and agents, with no HTML and a bounded size."""

import re

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_inline import StateInline

_BARE_URL = re.compile(r"(https?://[^\s<>\"]+)")
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_TOKENS_PER_CHARACTER = 6
_MAX_LEVEL = 18


def new_parser(renderer: type[RendererHTML] = RendererHTML) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}, renderer_cls=renderer)
    parser.block.ruler.at("table", _dense_table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "too_deep", _too_deep)
    parser.inline.ruler.push("line_break", _line_break)
    return parser.enable(["table", "strikethrough"])


def split_at_urls(text: str) -> list[str]:
    """Return text and bare URLs by turns, beginning with text. A sentence's punctuation stays text."""
    parts = _BARE_URL.split(text)
    for at in range(1, len(parts), 2):
        found = parts[at]
        parts[at] = found.rstrip(".,;:!?'" if "(" in found else ".,;:!?')")
        parts[at + 1] = found[len(parts[at]) :] + parts[at + 1]
    return parts


def _line_break(state: StateInline, silent: bool) -> bool:
    """Honour <br>, alone among tags, since a table's cell has no other way to break a line."""
    if not (found := _BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True


def _dense_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Short rows are padded, so a wide header could make a few kB into millions of cells."""
    before = len(state.tokens)
    if state.env.get("no_tables") or not table(state, start, end, silent):
        return False
    if silent:
        return True
    characters = state.eMarks[state.line - 1] - state.bMarks[start]
    if len(state.tokens) - before > characters * _TOKENS_PER_CHARACTER:
        del state.tokens[before:]
        state.env["no_tables"] = True
        state.line = start
        return False
    return True


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read deep nesting as a paragraph, since at level 20 the parser would drop the rest of the text."""
    return state.level >= _MAX_LEVEL and paragraph(state, start, end, silent)
