"""Taking out the reasoning that a server without a reasoning parser leaves in a reply's text."""

import re

from trunkline.models.base import ModelRequest
from trunkline.models.text_calls import prompt_texts

_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
CLOSING_TAG = "</think>"
# A tag in backticks or quotes is being talked about.
_UNOPENED = re.compile(rf"(?<![`'\"]){CLOSING_TAG}(?![`'\"])")


class ThoughtFilter:
    """Lets the answer through. Only reasoning before the answer counts: a tag within it is its text."""

    def __init__(self, request: ModelRequest, starts_in_thought: bool) -> None:
        self._request = request
        self._held = ""
        self._unread: list[str] = []
        """Pieces that follow what is held, and that cannot have ended a thought or begun the answer."""
        self._tail = ""
        self._is_in_unopened = False
        self._awaited = ""
        self._is_answering = False
        self._may_be_unopened = True
        self._waits_for_closing_tag = starts_in_thought
        self.found_unopened = False
        """The reply began with reasoning that had no opening tag."""

    def feed(self, text: str) -> str:
        """Take in more of the reply, and return what has turned out to be part of the answer."""
        if self._is_answering:
            return text
        recent = self._tail + text
        self._tail = recent[1 - len(CLOSING_TAG) :]
        # Looking through all that is held, for each piece of a long thought, would take quadratic time.
        if text.isspace() or (self._is_in_unopened and CLOSING_TAG not in recent):
            self._unread.append(text)
            return ""
        self._held = "".join((self._held, *self._unread, text))
        self._unread.clear()
        self._is_in_unopened = False
        while self._skip_thought() and self._find_start():
            pass
        return self._held if self._is_answering else ""

    def rest(self, cut_off: bool) -> str:
        """Return what is still held at the end of the reply, unless it is a thought."""
        is_thought = self._awaited or (cut_off and self._waits_for_closing_tag and self._may_be_unopened)
        held = "".join((self._held, *self._unread))
        return "" if self._is_answering or is_thought or held.isspace() else held

    def correction(self, whole: str) -> str | None:
        """Return the true answer if reasoning was let through, and must be taken back."""
        return self._after_unopened(whole) if self._is_answering else None

    def _skip_thought(self) -> bool:
        """Drop held text up to the end of any open thought, and return whether that end has come."""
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
        """Look for the start of the answer, and return whether another thought has opened instead."""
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
        self._is_in_unopened = self._waits_for_closing_tag and self._may_be_unopened
        if not self._is_in_unopened:
            self._is_answering = True
            self._held = self._held if self._may_be_unopened else start
        return False

    def _after_unopened(self, text: str) -> str | None:
        found = _UNOPENED.search(text) if self._may_be_unopened and CLOSING_TAG in text else None
        if not found:
            return None
        if "<think>" in text[: found.start()]:
            return None
        # The model may only be repeating a tag that stood in the prompt.
        if not self._waits_for_closing_tag and any(CLOSING_TAG in it for it in prompt_texts(self._request)):
            return None
        self._may_be_unopened = False
        self.found_unopened = True
        return text[found.end() :].lstrip()
