"""A data part as Markdown that a person and a model can both read."""

from collections.abc import Iterator
from typing import Any

import orjson

from trunkline.a2a.client.values import check_answer_size

_MAX_COLUMNS = 12
_MAX_INDENT = 20


def render_data(data: Any) -> str:
    lines = list(_lines(data, ""))
    check_answer_size(sum(map(len, lines)))
    return "\n".join(lines).strip()


def _is_flat(value: Any) -> bool:
    return not isinstance(value, dict | list) or not value


def _word(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _is_table(rows: list[Any]) -> bool:
    return len(rows) > 1 and all(
        isinstance(row, dict)
        and 0 < len(row) <= _MAX_COLUMNS
        and row.keys() == rows[0].keys()
        and all(map(_is_flat, row.values()))
        for row in rows
    )


def _row(cells: list[Any], indent: str) -> str:
    escaped = (" ".join(_word(cell).replace("|", "\\|").splitlines()) for cell in cells)
    return f"{indent}| {' | '.join(escaped)} |"


def _lines(value: Any, indent: str) -> Iterator[str]:
    if _is_flat(value):
        yield _word(value)
    elif isinstance(value, list) and _is_table(value):
        columns = list(value[0])
        yield from ("", _row(columns, indent), _row(["---"] * len(columns), indent))
        yield from (_row([row[name] for name in columns], indent) for row in value)
        yield ""
    else:
        for label, item in value.items() if isinstance(value, dict) else enumerate(value, 1):
            if not _is_flat(item):
                yield f"{indent}- {label}:"
                yield from _lines(item, f"{indent}  "[:_MAX_INDENT])
            elif isinstance(value, dict):
                yield f"{indent}- {label}: {_word(item)}"
            else:
                yield f"{indent}- {_word(item)}"
