"""Adaptive Cards. All text goes into text runs, in which Teams reads no Markdown, HTML or mention."""

from collections.abc import Sequence

from trunkline.core.events import Json, Notice
from trunkline.core.translation import _
from trunkline.doors.messaging.blocks import Block, Code, Paragraph, Span, Table, blocks_of
from trunkline.doors.messaging.replies import Button, DataSource, Reply

CARD_VERSION = "1.5"
"""The first with tables, and the last that Teams' mobile apps read."""
MAX_ANSWER_CHARACTERS = 4000

_RUN_STYLES: dict[str, Json] = {
    "bold": {"weight": "Bolder"},
    "italic": {"italic": True},
    "struck": {"strikethrough": True},
    "code": {"fontType": "Monospace"},
}
_NOTICE_STYLES = {
    "failure": "attention",
    "interrupted": "attention",
    "caveat": "warning",
    "unsourced": "warning",
    "warning": "warning",
}
_BUTTON_STYLES = {"default": "default", "primary": "positive", "danger": "destructive"}
_BOLD = frozenset({"bold"})


def card(blocks: Sequence[Block], reply: Reply, is_targeted: bool) -> Json:
    """Make a card of the blocks, followed by all of the reply but its text."""
    body = [*map(_element, blocks), *map(_notice, reply.notices)]
    actions = []
    if box := reply.text_box:
        field = {"type": "Input.Text", "id": "text", "placeholder": box.label, "isMultiline": True}
        body.append(field | {"maxLength": MAX_ANSWER_CHARACTERS})
        send = _action(Button(box.send_label, box.value, style="primary"), is_targeted)
        actions.append(send | {"associatedInputs": "auto"})
    actions += [_action(button, is_targeted) for button in reply.buttons]
    if reply.sources:
        sources = {"type": "AdaptiveCard", "body": list(map(_source, reply.sources))}
        actions.append({"type": "Action.ShowCard", "title": _("Data source"), "card": sources})
    return {
        "type": "AdaptiveCard",
        "version": CARD_VERSION,
        "body": body,
        "actions": actions,
        "msteams": {"width": "Full"},
    }


def _element(block: Block) -> Json:
    match block:
        case Table():
            return _table(block)
        case Code(text):
            return _container([_runs([Span(text, frozenset({"code"}))])], "emphasis")
        case Paragraph(spans, is_quoted=True):
            return _container([_runs(spans)], "emphasis")
        case Paragraph(spans, marker, depth) if marker:
            start = "\u2003" * (depth - 1) + ("•" if marker == "-" else marker)
            return _runs([Span(f"{start} "), *spans]) | {"spacing": "Small"}
    return _runs(block.spans)


def _runs(spans: Sequence[Span]) -> Json:
    return {"type": "RichTextBlock", "inlines": list(map(_run, spans or [Span(" ")]))}


def _run(span: Span) -> Json:
    run: Json = {"type": "TextRun", "text": span.text}
    for style in sorted(span.styles):
        run |= _RUN_STYLES[style]
    if span.url:
        run["selectAction"] = {"type": "Action.OpenUrl", "url": span.url}
    return run


def _container(items: list[Json], style: str) -> Json:
    return {"type": "Container", "style": style, "items": items}


def _table(table: Table) -> Json:
    columns = []
    for cells, alignment in zip(zip(*table.rows, strict=True), table.alignments, strict=True):
        longest = max(sum(len(span.text) for span in cell) for cell in cells)
        width = min(max(longest, 6), 30)
        columns.append({"width": width, "horizontalCellContentAlignment": (alignment or "left").title()})
    rows = [
        {"type": "TableRow", "cells": [{"type": "TableCell", "items": [_runs(cell)]} for cell in row]}
        for row in table.rows
    ]
    return {"type": "Table", "firstRowAsHeader": True, "columns": columns, "rows": rows}


def _notice(notice: Notice) -> Json:
    items = list(map(_element, blocks_of(notice.text)))
    return _container(items, _NOTICE_STYLES.get(notice.kind, "emphasis"))


def _source(source: DataSource) -> Json:
    items = [_runs([Span(source.title, _BOLD)])]
    for label, text in source.facts:
        items.append(_runs([Span(f"{label}: ", _BOLD), Span(text)]) | {"spacing": "Small"})
    if source.query:
        items.append(_element(Code(source.query)))
    return {"type": "Container", "items": items}


def _action(button: Button, is_targeted: bool) -> Json:
    action = {"title": button.label, "style": _BUTTON_STYLES[button.style]}
    if button.url:
        return action | {"type": "Action.OpenUrl", "url": button.url}
    # A click does not say whether its message was targeted, which is needed to change that message.
    data = {"value": button.value, "targeted": is_targeted}
    return action | {"type": "Action.Execute", "verb": "click", "data": data, "associatedInputs": "none"}
