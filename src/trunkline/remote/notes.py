"""What an agent says while it works: progress, unless the task ends with no other answer."""

import re
from collections.abc import Sequence

from trunkline.core.events import Json
from trunkline.remote.draft import MAX_ANSWER_CHARS
from trunkline.remote.parts import Block, Part
from trunkline.remote.values import line, over_limit

MAX_NOTE_CHARS = 500
MAX_NOTES = 2000
_SIGN_OFF = re.compile(
    r"\W*(the |all )?(\w+ ){0,2}(is |was |has been )?(done|complete|completed|finished|ready|success|ok)"
    r"( successfully)?\W*",
    re.IGNORECASE,
)


def joined_parts(parts: Sequence[Part]) -> str:
    """The text of one message. Its parts are separate lines, unless they bring their own spacing."""
    texts: list[str] = []
    after_block = False
    for part in parts:
        if isinstance(part, str | Block):
            text, is_block = (part.text, True) if isinstance(part, Block) else (part, False)
            if texts and (is_block or after_block):
                texts.append("\n\n")
            elif texts and not texts[-1][-1:].isspace() and not text[0].isspace():
                texts.append("\n")
            texts.append(text)
            after_block = is_block
    return "".join(texts)


def is_sign_off(text: str) -> bool:
    """Whether a closing message says only that the task is over."""
    return len(text) < 60 and _SIGN_OFF.fullmatch(text) is not None


class Notes:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._size = 0
        self._count = 0
        self._last: tuple[object, str] | None = None
        self._fragments = False
        """Whether the notes are one text in chunks, as from agents that stream through their status."""

    def add(self, message: Json, text: str) -> str:
        """The note to show. Empty for one that is repeated, as every poll does, or is one too many."""
        note = (message.get("messageId"), text)
        if not text or note == self._last:
            return ""
        self._last = note
        if self._texts:
            before = self._texts[-1]
            if len(text) >= max(self._size, 2 * len(before) * self._fragments) and self._restated(text):
                self._texts, self._size = [], 0
            elif text[0].isspace() or before[-1] == " " or (" " not in before and before[-1].isalnum()):
                self._fragments = True
        self._size += len(text)
        if self._size <= MAX_ANSWER_CHARS:
            self._texts.append(text)
        self._count += 1
        return line(text, MAX_NOTE_CHARS) if self._count <= MAX_NOTES else ""

    def as_answer(self) -> str:
        if self._fragments and self._size > MAX_ANSWER_CHARS:
            raise over_limit(f"its answer was over the limit of {MAX_ANSWER_CHARS:,} characters")
        text = "".join(self._texts) if self._fragments else self._last[1] if self._last else ""
        return "" if not self._fragments and text.endswith(("...", "…")) else text

    def _restated(self, text: str) -> bool:
        return text.startswith("".join(self._texts))
