"""Taking out the reasoning that a server without a reasoning parser leaves in a reply's text."""

import re
from collections.abc import Callable

from trunkline.models.base import OnText

_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
CLOSING_TAG = "</think>"
# A tag in backticks or quotes is being talked about.
_UNOPENED = re.compile(rf"(?<![`'\"]){CLOSING_TAG}(?![`'\"])")


class ThoughtFilter:
    """Passes on the answer. Only reasoning before the answer counts: a tag within the answer is its text."""

    def __init__(self, on_text: OnText, starts_in_thought: bool, was_quoted: Callable[[str], bool]) -> None:
        """`was_quoted` tells whether the prompt holds a text, which the model may then be repeating."""
        self._on_text = on_text
        self._was_quoted = was_quoted
        self._held = ""
        self._awaited = ""
        self._is_answering = False
        self._may_be_unopened = True
        self._waits_for_closing_tag = starts_in_thought
        self.found_unopened = False
        """The reply began with reasoning that had no opening tag."""

    def feed(self, text: str) -> None:
        if self._is_answering:
            self._on_text(text)
            return
        self._held += text
        while self._skip_thought() and self._find_start():
            pass

    def finish(self, whole: str, cut_off: bool) -> str | None:
        """Pass on what is held. Returns the answer if reasoning has gone out, and must be taken back."""
        if not self._is_answering:
            is_thought = self._awaited or (cut_off and self._waits_for_closing_tag and self._may_be_unopened)
            if self._held.strip() and not is_thought:
                self._on_text(self._held)
            return None
        return self._after_unopened(whole)

    def _skip_thought(self) -> bool:
        """Returns whether the held text is past any thought that is open."""
        if not self._awaited:
            return True
        _, closed, rest = self._held.partition(self._awaited)
        if not closed:
            self._held = self._held[-len(self._awaited) :]
            return False
        self._held = rest
        self._awaited = ""
        return True

    def _find_start(self) -> bool:
        """Returns whether another thought has opened."""
        start = self._held.lstrip()
        if start[:1] in "<[◁":
            for opening, closing in _TAGS.items():
                if start.startswith(opening):
                    self._awaited = closing
                    self._may_be_unopened = False
                    return True
                if opening.startswith(start):
                    return False
        if (answer := self._after_unopened(start)) is not None:
            self._held = answer
            return True
        if not (self._waits_for_closing_tag and self._may_be_unopened):
            self._is_answering = True
            self._on_text(self._held if self._may_be_unopened else start)
        return False

    def _after_unopened(self, text: str) -> str | None:
        if not (self._may_be_unopened and CLOSING_TAG in text and (found := _UNOPENED.search(text))):
            return None
        if not self._waits_for_closing_tag and self._was_quoted(CLOSING_TAG):
            return None
        if "<think>" in text[: found.start()]:
            return None
        self._may_be_unopened = False
        self.found_unopened = True
        return text[found.end() :].lstrip()
