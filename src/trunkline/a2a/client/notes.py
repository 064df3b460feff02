"""What an agent says while it works: progress, unless the task ends with no other answer."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from trunkline.a2a.client.parts import Block, Part, read_parts
from trunkline.a2a.client.values import MAX_ANSWER_CHARS, as_dict, check_answer_size, line

MAX_NOTE_CHARS = 500
MAX_NOTES = 2000
_AGENT = ("agent", "ROLE_AGENT")
_SIGN_OFF = re.compile(
    r"\W*((the|all|your|task|request|job|work|processing|analysis|response|answer|result|report|agent"
    r"|is|was|has|been|successfully) )*(done|completed?|finished|ready|success|ok)( successfully)?\W*",
    re.IGNORECASE,
)


def joined_parts(parts: Sequence[Part]) -> str:
    """Return the text of one message. Its parts are separate lines, unless they bring their own spacing."""
    texts: list[str] = []
    after_block = False
    for part in parts:
        if isinstance(part, str | Block):
            is_block = isinstance(part, Block)
            text = part.text if isinstance(part, Block) else part
            if texts and (is_block or after_block):
                texts.append("\n\n")
            elif texts and not texts[-1][-1:].isspace() and not text[0].isspace():
                texts.append("\n")
            texts.append(text)
            after_block = is_block
    return "".join(texts)


def is_sign_off(text: str) -> bool:
    """Return whether a closing message says only that the task is over."""
    return len(text) < 60 and _SIGN_OFF.fullmatch(text) is not None


class Notes:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._size = 0
        self._shown = 0
        self._last = ""
        self._fragments = False
        """Whether the notes are one text in chunks, as from agents that stream through their status."""

    def add(self, text: str, *, polled: bool = False) -> str:
        """Return the note to show: none for one that is repeated, as every poll does, or is one too many."""
        before = self._last
        if not text or (polled and text == before):
            return ""
        self._last = text
        if len(text) >= self._size and len(text) > 2 and text.startswith("".join(self._texts)):
            self._texts = []
            self._size = 0
        elif before and _continues(before, text):
            self._fragments = True
        self._size += len(text)
        if self._size <= MAX_ANSWER_CHARS:
            self._texts.append(text)
        if text == before or self._shown >= MAX_NOTES:
            return ""
        self._shown += 1
        lone_word = self._fragments and len(text) < 20 and " " not in text.strip()
        return line("".join(t[-40:] for t in self._texts[-20:]) if lone_word else text, MAX_NOTE_CHARS)

    def as_answer(self) -> str:
        if not self._fragments:
            return "" if self._last.endswith(("...", "…")) else self._last
        check_answer_size(self._size)
        return "".join(self._texts)


def _continues(before: str, text: str) -> bool:
    # Phrases that all begin in lower case are a log, not one text that was cut in the middle of words.
    cut = " " not in before or (text[0].islower() and not before[0].islower())
    mid_word = before[-1].isalnum() and not text[0].isupper() and cut
    return mid_word or text[0].isspace() or before[-1] == " "


def answer_in(history: list[Any]) -> str:
    """Return the answer in what the agent has said since the user last spoke."""
    own = takewhile(lambda message: message.get("role") in _AGENT, map(as_dict, reversed(history)))
    notes = Notes()
    for message in reversed(list(own)):
        notes.add(joined_parts(read_parts(message)))
    return notes.as_answer()
