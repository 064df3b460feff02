"""Markdown as Slack's rich text and tables, in which nothing is parsed again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from trunkline.core.events import Json
from trunkline.doors.common.markdown import new_parser, split_at_urls
from trunkline.doors.slack.escaping import literal

MAX_ROWS = 100
MAX_COLUMNS = 20
MAX_INDENT = 8
MAX_NESTING = 20
MAX_URL = 3000
MAX_PADDING = 24

_PARSER = new_parser()
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "code"}
_LISTS = {"bullet_list": "bullet", "ordered_list": "ordered"}

Styles = tuple[str, ...]


@dataclass
class RichText:
    """Collects blocks. A message may have only one table, so any other is set as code."""

    blocks: list[Json]

    def add_markdown(self, markdown: str) -> None:
        for node in SyntaxTreeNode(_shallow(_PARSER.parse(markdown))).children:
            self._add_node(node)

    def add_code(self, code: str) -> None:
        self._add_part("rich_text_preformatted", [_text(code.rstrip("\n"))])

    def _add_node(self, node: SyntaxTreeNode, indent: int = 0, kind: str = "rich_text_section") -> None:
        match node.type:
            case "paragraph":
                self._add_part(kind, list(_inline(node)))
            case "heading":
                self._add_part(kind, list(_inline(node, ("bold",))))
            case "fence" | "code_block":
                self.add_code(node.content)
            case "hr":
                self._add_part(kind, [_text("———")])
            case "table":
                self._add_table([row.children for part in node.children for row in part.children])
            case "bullet_list" | "ordered_list":
                for offset, item in enumerate(node.children, int(node.attrs.get("start", 1)) - 1):
                    self._add_item(item, _LISTS[node.type], indent, offset)
            case "blockquote":
                for child in node.children:
                    self._add_node(child, indent, "rich_text_quote")

    def _parts(self) -> list[Json]:
        if not self.blocks or self.blocks[-1]["type"] != "rich_text":
            self.blocks.append({"type": "rich_text", "elements": []})
        parts: list[Json] = self.blocks[-1]["elements"]
        return parts

    def _add_part(self, kind: str, elements: list[Json]) -> None:
        parts = self._parts()
        elements = elements or [_text("")]
        if parts and parts[-1]["type"] == kind != "rich_text_preformatted":
            parts[-1]["elements"] += [_text("\n\n"), *elements]
        else:
            parts.append({"type": kind, "elements": elements})

    def _add_item(self, item: SyntaxTreeNode, style: str, indent: int, offset: int) -> None:
        """Slack's lists are flat. Each has an indent, and an offset from which it is numbered."""
        children = list(item.children)
        first = list(_inline(children.pop(0))) if children and children[0].type == "paragraph" else []
        section = {"type": "rich_text_section", "elements": first or [_text("")]}
        shape = {"type": "rich_text_list", "style": style, "indent": min(indent, MAX_INDENT)}
        parts = self._parts()
        if parts and shape.items() <= parts[-1].items():
            parts[-1]["elements"].append(section)
        else:
            numbering = {"offset": offset} if style == "ordered" and offset > 0 else {}
            parts.append(shape | numbering | {"elements": [section]})
        for child in children:
            self._add_node(child, indent + 1)

    def _add_table(self, rows: list[list[SyntaxTreeNode]]) -> None:
        cells = [[list(_inline(cell)) for cell in row] for row in rows]
        has_table = any(block["type"] == "table" for block in self.blocks)
        if has_table or len(rows) > MAX_ROWS or len(rows[0]) > MAX_COLUMNS:
            self.add_code(_aligned([[plain_text(cell) for cell in row] for row in cells]))
            return
        styles = [str(cell.attrs.get("style", "left")) for cell in rows[0]]
        columns = [{"align": style.removeprefix("text-align:"), "is_wrapped": True} for style in styles]
        table = [[_cell(cell) for cell in row] for row in cells]
        self.blocks.append({"type": "table", "column_settings": columns, "rows": table})


def plain_text(part: Json | Sequence[Json]) -> str:
    """Return the words of a block or an element, or of several elements in a line."""
    match part:
        case [*elements]:
            return "".join(map(plain_text, elements))
        case {"type": "table", "rows": rows}:
            return "\n".join(" | ".join(map(plain_text, row)) for row in rows)
        case {"type": "rich_text" | "rich_text_list" | "context", "elements": lines}:
            return "\n".join(map(plain_text, lines))
        case {"elements": elements}:
            return plain_text(elements)
        case {"type": "link", "text": label, "url": url}:
            return f"{label} <{url}>"
        case {"text": str(text)} | {"url": str(text)}:
            return text
    return ""


def _shallow(tokens: list[Token]) -> list[Token]:
    """The parser does not bound the nesting of emphasis, which could overflow the stack."""
    for token in tokens:
        kept = [child for child in token.children or () if not child.nesting or child.level < MAX_NESTING]
        token.children = _shallow(kept)
    return tokens


def _inline(parent: SyntaxTreeNode, styles: Styles = ()) -> Iterator[Json]:
    for node in parent.children:
        inner = (*styles, _STYLES[node.type]) if node.type in _STYLES else styles
        match node.type:
            case "text":
                for at, part in enumerate(split_at_urls(node.content)):
                    if part:
                        yield from _link(part, "", styles) if at % 2 else [_text(part, styles)]
            case "code_inline":
                yield _text(node.content, inner)
            case "softbreak" | "hardbreak":
                yield _text("\n")
            case "link":
                yield from _link(str(node.attrs["href"]), plain_text(list(_inline(node))), styles)
            case "image":
                # Fetching an image could carry data away in its URL, so it is only a link.
                yield from _link(str(node.attrs["src"]), node.content, styles)
            case _:
                yield from _inline(node, inner)


def _link(url: str, label: str, styles: Styles) -> Iterator[Json]:
    """A label is followed by the link's host, so that it cannot pass for a button or for another site."""
    host = _host_of(url)
    if not host or len(url) > MAX_URL:
        yield _text(label or url, styles)
    elif label in ("", url):
        yield {"type": "link", "url": url}
    else:
        yield _text(label, styles) | {"type": "link", "url": url}
        yield _text(f" ({host})")


def _host_of(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") else None


def _text(text: str, styles: Styles = ()) -> Json:
    """Slack refuses an empty text."""
    element: Json = {"type": "text", "text": literal(text) or " "}
    if styles:
        element["style"] = dict.fromkeys(styles, True)
    return element


def _cell(elements: list[Json]) -> Json:
    if any(element["type"] == "link" or "style" in element for element in elements):
        return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}
    return _text(plain_text(elements)) | {"type": "raw_text"}


def _aligned(rows: list[list[str]]) -> str:
    widths = [min(max(map(len, column)), MAX_PADDING) for column in zip(*rows, strict=True)]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
