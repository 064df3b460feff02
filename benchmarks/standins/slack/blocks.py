"""Block Kit: its limits, and what a reader sees of a message."""

import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

MAX_BLOCKS = 50
MAX_MARKDOWN = 12_000
MAX_TABLE = 10_000
# Slack does not document this limit. Its users report it.
MAX_CHARACTERS = 13_000
RICH_TEXT_PARTS = {"rich_text_section", "rich_text_list", "rich_text_preformatted", "rich_text_quote"}


class Refused(Exception):
    """The method answers with `ok: false` and this error."""


def require(holds: object, error: str = "invalid_blocks") -> None:
    if not holds:
        raise Refused(error)


def nodes(value: Any) -> Iterator[Json]:
    """Yield every object in a tree of blocks."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from nodes(child)


def check(blocks: list[Json]) -> None:
    require(len(blocks) <= MAX_BLOCKS)
    for block in blocks:
        _check_block(block)
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    require(len(ids) == len(set(ids)) and all(1 <= len(block_id) <= 255 for block_id in ids))
    require(sum(block["type"] == "table" for block in blocks) <= 1, "only_one_table_allowed")
    markdown = sum(len(block["text"]) for block in blocks if block["type"] == "markdown")
    require(markdown <= MAX_MARKDOWN and len(text_of(blocks)) <= MAX_CHARACTERS, "msg_blocks_too_long")


def _check_block(block: Json) -> None:
    match block:
        case {"type": "section", "text": text}:
            _check_text(text, 3000)
        case {"type": "header", "text": {"type": "plain_text"} as text}:
            _check_text(text, 150)
        case {"type": "context", "elements": elements}:
            require(1 <= len(elements) <= 10)
            for element in elements:
                _check_text(element, 3000)
        case {"type": "actions", "elements": elements}:
            require(1 <= len(elements) <= 25)
            require(len({element.get("action_id") for element in elements}) == len(elements))
            for element in elements:
                _check_button(element)
        case {"type": "context_actions", "elements": elements}:
            require(1 <= len(elements) <= 5)
            for element in elements:
                require(element["type"] == "feedback_buttons")
                for side in ("positive_button", "negative_button"):
                    _check_button(element[side] | {"type": "button", "action_id": element["action_id"]})
        case {"type": "input", "label": label, "element": {"type": "plain_text_input"}}:
            _check_text(label, 2000)
        case {"type": "markdown", "text": text}:
            require(text)
        case {"type": "rich_text", "elements": parts}:
            require(parts)
            for part in parts:
                _check_rich_text(part)
        case {"type": "table", "rows": rows}:
            require(1 <= len(rows) <= 100 and all(1 <= len(row) <= 20 for row in rows))
            require(len({len(row) for row in rows}) == 1 and len(block.get("column_settings", ())) <= 20)
            cells = [cell for row in rows for cell in row]
            for cell in cells:
                if cell["type"] == "rich_text":
                    _check_block(cell)
                else:
                    require(cell["type"] == "raw_text" and cell["text"])
            require(sum(len(text_of(cell)) for cell in cells) <= MAX_TABLE)
        case _:
            require(block.get("type") in ("divider", "image"))


def _check_text(text: Json, limit: int) -> None:
    require(text.get("type") in ("plain_text", "mrkdwn") and 1 <= len(text.get("text", "")) <= limit)


def _check_button(button: Json) -> None:
    require(button["type"] == "button" and button["text"]["type"] == "plain_text")
    _check_text(button["text"], 75)
    require(len(button.get("action_id", "")) <= 255 and 1 <= len(button.get("value", "-")) <= 2000)
    require(len(button.get("url", "")) <= 3000 and button.get("style", "primary") in ("primary", "danger"))


def _check_rich_text(part: Json) -> None:
    require(part.get("type") in RICH_TEXT_PARTS and part.get("elements"))
    if part["type"] == "rich_text_list":
        require(part.get("style") in ("bullet", "ordered") and 0 <= part.get("indent", 0) <= 8)
        for item in part["elements"]:
            require(item["type"] == "rich_text_section")
            _check_rich_text(item)
        return
    for element in part["elements"]:
        require(element["type"] != "text" or element["text"])
        require(element["type"] != "link" or 1 <= len(element["url"]) <= 3000)


def unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def text_of(value: Any) -> str:
    """What a reader sees, without the buttons."""
    match value:
        case list():
            return "\n".join(filter(None, map(text_of, value)))
        case {"type": "actions" | "context_actions" | "input"}:
            return ""
        case {"type": "table", "rows": rows}:
            return "\n".join(" | ".join(map(text_of, row)) for row in rows)
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted"}:
            return "".join(map(text_of, value["elements"]))
        case {"elements": elements}:
            return text_of(elements)
        case {"type": "mrkdwn", "text": text}:
            return unescaped(text)
        case {"text": text}:
            return text if isinstance(text, str) else text_of(text)
    return value.get("url", "")


def links(value: Any) -> list[str]:
    return re.findall(r"https?://[\w./-]+", str(value))


def pings(parsed_text: str, blocks: list[Json]) -> list[str]:
    """Find whom a message would notify. Where Slack's parser is not documented, assume the worst."""
    found = [node["type"] for node in nodes(blocks) if node.get("type") in ("user", "usergroup", "broadcast")]
    texts = [parsed_text, *(node["text"] for node in nodes(blocks) if isinstance(node.get("text"), str))]
    pattern = r"<@\w+|<!(?:channel|here|everyone|group|subteam)|(?<!\w)@(?:channel|here|everyone)\b"
    return found + [ping for text in texts for ping in re.findall(pattern, text)]
