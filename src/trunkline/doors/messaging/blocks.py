"""Markdown as a flat list of blocks, which hold only text, styles and web links."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, repeat, takewhile

from markdown_it.token import Token
from yarl import URL

from trunkline.doors.common.markdown import new_parser, split_at_urls
from trunkline.net.urls import is_web_url

MAX_PADDING = 24

# A link's definition stays text, since the link itself may be in another message.
_PARSER = new_parser().disable("reference")
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    styles: frozenset[str] = frozenset()
    """Any of `bold`, `italic`, `struck` and `code`."""
    url: str = ""

    @property
    def spelled_out(self) -> str:
        return self.text if self.url in ("", self.text) else f"{self.text} <{self.url}>"


@dataclass(frozen=True, slots=True)
class Paragraph:
    spans: list[Span]
    marker: str = ""
    """What begins a list item: `-`, or a number and a full stop."""
    depth: int = 0
    """How many lists it is in."""
    is_quoted: bool = False


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Table:
    rows: list[list[list[Span]]]
    """The first is the header."""
    alignments: list[str]

    def as_code(self) -> Code:
        """Line the cells up with spaces, where a platform takes no table."""
        rows = [["".join(span.spelled_out for span in cell) for cell in row] for row in self.rows]
        widths = [min(max(map(len, column)), MAX_PADDING) for column in zip(*rows, strict=True)]
        return Code("\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


Block = Paragraph | Code | Table


def blocks_of(markdown: str) -> list[Block]:
    blocks: list[Block] = []
    marker = ""
    lists: list[Iterator[str]] = []  # The markers that each open list has yet to give.
    quotes = 0
    styles: frozenset[str] = frozenset()
    tokens = iter(_PARSER.parse(markdown))
    for token in tokens:
        match token.type:
            case "bullet_list_open":
                lists.append(repeat("-"))
            case "ordered_list_open":
                lists.append(f"{number}." for number in count(int(token.attrs.get("start", 1))))
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
                marker = ""
            case "list_item_open":
                marker = next(lists[-1])
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open" | "heading_close":
                styles ^= {"bold"}
            case "inline":
                blocks.append(Paragraph(_spans(token, styles), marker, len(lists), quotes > 0))
                marker = ""
            case "fence" | "code_block":
                blocks.append(Code(token.content.rstrip("\n")))
            case "hr":
                blocks.append(Paragraph([Span("———")]))
            case "table_open":
                blocks.append(_table(tokens))
    return blocks


def _table(tokens: Iterator[Token]) -> Table:
    table = Table([], [])
    for token in takewhile(lambda each: each.type != "table_close", tokens):
        if token.type == "tr_open":
            table.rows.append([])
        elif token.type == "th_open":
            table.alignments.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
        elif token.type == "inline":
            table.rows[-1].append(_spans(token, frozenset({"bold"} if len(table.rows) == 1 else ())))
    return table


def _spans(inline: Token, styles: frozenset[str]) -> list[Span]:
    spans: list[Span] = []
    tokens = iter(inline.children or [])
    for token in tokens:
        if token.tag in _STYLES:
            style = {_STYLES[token.tag]}
            styles = styles | style if token.nesting > 0 else styles - style
        elif token.type == "link_open":
            inside = takewhile(lambda each: each.type != "link_close", tokens)
            spans.append(_link("".join(each.content for each in inside), str(token.attrs["href"]), styles))
        elif token.type == "image":  # Loading an image could carry data away, so it is only a link.
            spans.append(_link(token.content, str(token.attrs["src"]), styles))
        elif token.type == "code_inline":
            spans.append(Span(token.content, styles | {"code"}))
        elif token.type in ("softbreak", "hardbreak"):
            spans.append(Span("\n"))
        else:
            parts = enumerate(split_at_urls(token.content))
            spans += [_link(part, part, styles) if at % 2 else Span(part, styles) for at, part in parts]
    return [span for span in spans if span.text]


def _link(label: str, url: str, styles: frozenset[str]) -> Span:
    """A link shows its host, so that it cannot pass for one of the hub's buttons."""
    span = Span(label or url, styles)
    if not is_web_url(url):
        return span
    host = "" if span.text == url else f" ({URL(url).raw_host})"
    return replace(span, text=span.text + host, url=url)
