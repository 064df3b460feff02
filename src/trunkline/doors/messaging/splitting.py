"""Cutting long Markdown into messages that each read well alone."""

import re

_BREAKS = ("\n\n", "\n", ". ", "\u3002", " ")
_FENCE = re.compile(r"^ *(`{3,20}|~{3,20})([^`\n]{0,40})$", re.MULTILINE)
_TABLE_HEAD = re.compile(r"^.*\|.*\n[ |:]*-[-|: ]*\n", re.MULTILINE)
_ROOM_FOR_FENCE = 21


def split_markdown(text: str, limit: int) -> list[str]:
    """A code block that is cut is closed and opened again, and a table gets its header again."""
    parts = []
    text = text.strip("\n")
    while len(text) > limit:
        cut = _best_cut(text[: limit - _ROOM_FOR_FENCE])
        part = text[:cut].rstrip("\n")
        rest = text[cut:]
        if fence := _open_fence(part):
            part += f"\n{fence[1]}"
            text = f"{fence[1]}{fence[2]}\n{rest}"
        else:
            header = _open_table_header(text[:cut]) if "|" in rest.partition("\n")[0] else ""
            text = header + rest if 0 < len(header) < limit // 4 else rest.lstrip("\n")
        parts.append(part)
    return [part for part in (*parts, text) if part.strip()]


def _best_cut(text: str) -> int:
    for mark in _BREAKS:
        if (at := text.rfind(mark, len(text) // 2)) >= 0:
            return at + len(mark)
    return len(text)


def _open_fence(text: str) -> re.Match[str] | None:
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return opening


def _open_table_header(text: str) -> str:
    last_block = text.rpartition("\n\n")[2]
    header = _TABLE_HEAD.search(last_block) if last_block.endswith("\n") else None
    return header[0] if header else ""
