"""Markdown as Slack's rich text and tables, in which nothing is parsed again."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.events import Json
from trunkline.doors.messaging.blocks import Code, Paragraph, Span, Table, blocks_of
from trunkline.doors.slack.escaping import literal

MAX_ROWS = 100
MAX_COLUMNS = 20
MAX_INDENT = 8

_STYLES = {"bold": "bold", "italic": "italic", "struck": "strike", "code": "code"}


@dataclass
class RichText:
    """Collects blocks. A message may have only one table, so any other is set as code."""

    blocks: list[Json]

    def add_markdown(self, markdown: str) -> None:
        for block in blocks_of(markdown):
            match block:
                case Table():
                    self._add_table(block)
                case Code(text):
                    self.add_code(text)
                case Paragraph(marker=""):
                    self._add_part("rich_text_quote" if block.is_quoted else "rich_text_section", block.spans)
                case Paragraph():
                    self._add_item(block)

    def add_code(self, code: str) -> None:
        self._add_part("rich_text_preformatted", [Span(code.rstrip("\n"))])

    def _parts(self) -> list[Json]:
        if not self.blocks or self.blocks[-1]["type"] != "rich_text":
            self.blocks.append({"type": "rich_text", "elements": []})
        parts: list[Json] = self.blocks[-1]["elements"]
        return parts

    def _add_part(self, kind: str, spans: list[Span]) -> None:
        parts = self._parts()
        if parts and parts[-1]["type"] == kind != "rich_text_preformatted":
            parts[-1]["elements"] += _elements([Span("\n\n"), *spans])
        else:
            parts.append({"type": kind, "elements": _elements(spans)})

    def _add_item(self, item: Paragraph) -> None:
        """Slack's lists are flat. Each has an indent, and an offset from which it is numbered."""
        style = "bullet" if item.marker == "-" else "ordered"
        shape = {"type": "rich_text_list", "style": style, "indent": min(item.depth - 1, MAX_INDENT)}
        parts = self._parts()
        if parts and shape.items() <= parts[-1].items():
            parts[-1]["elements"].append(_section(item.spans))
        else:
            offset = int(item.marker.removesuffix(".")) - 1 if style == "ordered" else 0
            numbering = {"offset": offset} if offset > 0 else {}
            parts.append(shape | numbering | {"elements": [_section(item.spans)]})

    def _add_table(self, table: Table) -> None:
        has_table = any(block["type"] == "table" for block in self.blocks)
        if has_table or len(table.rows) > MAX_ROWS or len(table.alignments) > MAX_COLUMNS:
            self.add_code(table.as_code().text)
            return
        columns = [{"align": alignment or "left", "is_wrapped": True} for alignment in table.alignments]
        rows = [[_cell(cell) for cell in row] for row in table.rows]
        self.blocks.append({"type": "table", "column_settings": columns, "rows": rows})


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
        case {"text": str(text)}:
            return text
    return ""


def _section(spans: list[Span]) -> Json:
    return {"type": "rich_text_section", "elements": _elements(spans)}


def _elements(spans: list[Span]) -> list[Json]:
    return [_element(span) for span in spans or [Span("")]]


def _element(span: Span) -> Json:
    """Slack refuses an empty text."""
    element: Json = {"type": "text", "text": literal(span.text) or " "}
    if span.url:
        element |= {"type": "link", "url": span.url}
    if span.styles:
        element["style"] = {_STYLES[style]: True for style in span.styles}
    return element


def _cell(spans: list[Span]) -> Json:
    if any(span.url or span.styles for span in spans):
        return {"type": "rich_text", "elements": [_section(spans)]}
    return _element(Span("".join(span.text for span in spans))) | {"type": "raw_text"}
