"""Paragraphs as the text of a message. Teams reads HTML and Markdown there, so all of it is written anew."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile
from urllib.parse import quote

from trunkline.doors.messaging.blocks import Block, Paragraph, Span, blocks_of

_SPECIAL = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|!$")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_OPENS_BLOCK = re.compile(r"^(\d*)((?<!\d)[#+=-]|(?<=\d)[.)](?=\s|$))")
# Teams may not end a span of code where CommonMark does, so no span holds a tag, an image or a link.
_UNSAFE_IN_CODE = re.compile(r"[<&`]|!\[|\]\(")
_LETTER = re.compile(r"[^\W\d]")
# What is still being written: a word, or a character in a script that has no spaces.
_LAST_WORD = re.compile(r"(?<![!-~])[!-~]*$")
_URL_MARKS = "%/:?#@!$&+,;="
_MARKS = {"bold": "**", "italic": "*", "struck": "~~"}


def leading_paragraphs(blocks: Sequence[Block]) -> list[Paragraph]:
    """Return what comes before the first table or code, which need a card."""
    leading = takewhile(lambda block: isinstance(block, Paragraph), blocks)
    return [block for block in leading if isinstance(block, Paragraph)]


def as_text(paragraphs: Sequence[Paragraph]) -> str:
    text = ""
    indents = [""]  # Where the text begins in each open list.
    for paragraph in paragraphs:
        text += "\n" if paragraph.marker and len(indents) > 1 else "\n\n"
        del indents[paragraph.depth + (0 if paragraph.marker else 1) :]
        start = indents[-1]
        if paragraph.marker:
            start += f"{paragraph.marker} "
            indents.append(" " * len(start))
        text += ("> " if paragraph.is_quoted else "") + start + _inline(paragraph.spans)
    return text.strip()


def settled_text(markdown: str) -> str:
    """Write the part of an unfinished answer that more text is unlikely to change, as a stream only grows."""
    *lines, last = markdown.split("\n")
    words = _LAST_WORD.sub("", last)
    if _LETTER.search(words) and not words.startswith("#"):
        lines.append(words)
    while lines and "|" in lines[-1]:  # It may turn out to be a table.
        lines.pop()
    text = as_text(leading_paragraphs(blocks_of("\n".join(lines))))
    # A mark in the last paragraph that was escaped may yet be closed, and then be markup.
    escape_at = text.find("\\", text.rfind("\n") + 1)
    return text if escape_at < 0 else text[:escape_at].rstrip()


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _inline(spans: Sequence[Span]) -> str:
    runs = groupby(spans, lambda span: span.styles - {"code"})
    text = "".join(_styled("".join(map(_span, run)), styles) for styles, run in runs)
    return _OPENS_BLOCK.sub(r"\1\\\2", text.strip()).replace("\n", "<br>")


def _span(span: Span) -> str:
    if span.url:
        return f"[{escaped(span.text)}]({quote(span.url, safe=_URL_MARKS)})"
    if "code" in span.styles and not _UNSAFE_IN_CODE.search(span.text):
        return f"`{span.text}`"
    return escaped(span.text)


def _styled(text: str, styles: frozenset[str]) -> str:
    """Marks count only where they touch a word."""
    words = text.strip()
    marks = [mark for style, mark in _MARKS.items() if style in styles]
    return text.replace(words, "".join([*marks, words, *reversed(marks)]), 1) if words else text
