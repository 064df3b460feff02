"""A tool's result as a sentence and a tidy table."""

import re
from typing import Any

from trunkline.core.events import Json
from trunkline.core.text import plain
from trunkline.core.translation import _

MAX_ROWS = 50
_INITIALS = {"id", "sku", "url", "eta"}


def rendered(value: Any, depth: int = 3) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return _sections(value, depth)
    if not isinstance(value, list):
        return _("Done.") if value is None else cell(value)
    if not value:
        return _("Nothing was found.")
    rows = value[:MAX_ROWS]
    is_table = all(isinstance(row, dict) for row in rows)
    shown = _table(rows) if is_table else "\n".join(f"- {cell(row)}" for row in rows)
    if len(value) > MAX_ROWS:
        shown += "\n\n" + _("…and {count:,} more.", count=len(value) - MAX_ROWS)
    return shown


def cell(value: Any) -> str:
    """Write a value on one line, in which nothing is read as markup."""
    if isinstance(value, dict):
        return ", ".join(f"{_heading(key)}: {cell(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return ("; " if any(isinstance(item, dict) for item in value) else ", ").join(map(cell, value))
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else plain(str(value))


def _heading(key: str) -> str:
    words = " ".join(word.upper() if word in _INITIALS else word for word in key.split("_"))
    return cell(words[:1].upper() + words[1:])


def _sections(data: Json, depth: int) -> str:
    rest = {key: item for key, item in data.items() if key != "summary" and item not in (None, "", [], {})}
    large = {key: item for key, item in rest.items() if _is_large(item)}
    facts = "\n".join(f"- **{_heading(key)}:** {cell(rest[key])}" for key in rest if key not in large)
    parts = [str(data.get("summary") or ""), facts]
    for key, item in large.items():
        if len(rest) > 1 or not parts[0]:
            parts.append(f"{'#' * min(depth, 6)} {_heading(key)}")
        parts.append(rendered(item, depth + 1))
    return "\n\n".join(filter(None, parts)) or _("Nothing was found.")


def _is_large(item: Any) -> bool:
    if isinstance(item, list):
        return isinstance(item[0], dict) or len(cell(item)) > 100
    return isinstance(item, dict)


def _table(rows: list[Json]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key, item in row.items() if item not in (None, "", [])))
    numeric = [all(re.fullmatch(r"(?:[-+$€£]*[\d,.]+%?)?", cell(r.get(key))) for r in rows) for key in keys]
    lines = [list(map(_heading, keys)), ["---:" if right else "---" for right in numeric]]
    lines += [[cell(row.get(key)) for key in keys] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
