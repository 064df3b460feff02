"""Keeping a model from telling the user again what they are told anyway."""

import re
from collections.abc import Iterable

from trunkline.core.events import Notice
from trunkline.matching.parts import subjects
from trunkline.models.base import OnText

_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[^\n])(?=\n)|(?<=\u3002)")
_LAST_WORD = re.compile(r"\w{0,40}\Z")
_LIST_OR_CODE = re.compile(r"\s*[-*|#`\d]")
_APOLOGY = subjects(
    "sorry afraid unfortunately agent service system not unable unavailable reach respond answer failed "
    "error problem currently right moment try later"
)


class RetellingFilter:
    """Passes a model's text on, without each sentence that says nothing new.

    A sentence is held back only until its first new word.
    """

    def __init__(self, on_text: OnText, shown: str, failures: Iterable[Notice]) -> None:
        self._on_text = on_text
        self._known = [subjects(shown), *(subjects(notice.text) | _APOLOGY for notice in failures)]
        self._sentence = ""
        self._passed = 0
        self._began = False

    def write(self, delta: str) -> None:
        *whole, unfinished = _SENTENCE_END.split(self._sentence + delta)
        for sentence in whole:
            self._sentence = sentence
            self.flush()
        self._sentence = unfinished
        if self._passed or self._is_new(subjects(_LAST_WORD.sub("", unfinished))):
            self._pass_on()

    def flush(self) -> None:
        """End the current sentence."""
        said = subjects(self._sentence)
        if self._passed or len(said) < 2 or self._is_new(said) or _LIST_OR_CODE.match(self._sentence):
            self._pass_on()
        self._sentence = ""
        self._passed = 0

    def _is_new(self, said: set[str]) -> bool:
        return not any(said <= known for known in self._known)

    def _pass_on(self) -> None:
        text = self._sentence[self._passed :]
        self._passed = len(self._sentence)
        if text := text if self._began else text.lstrip():
            self._began = True
            self._on_text(text)
