"""Turning what a model wrote into what it meant: an answer without its thoughts, or calls of real tools."""

from trunkline.models.base import ModelReply, ModelRequest, OnText
from trunkline.models.text_calls import may_be_calls, read_text_calls
from trunkline.models.thoughts import ThoughtFilter
from trunkline.models.toolset import Toolset

_PIECES_TO_JUDGE = 100


class ReplyReader:
    """A reader that passes a reply on, but holds back text while it may be a thought or a call."""

    def __init__(self, request: ModelRequest, toolset: Toolset, on_text: OnText, starts_in_thought: bool):
        self._request = request
        self._toolset = toolset
        self._on_text = on_text
        self.thoughts = ThoughtFilter(request, starts_in_thought)
        self._takes_text_calls = bool(request.tools) and not request.response_format
        self._answer: list[str] = []
        self.has_shown_text = False

    def feed(self, text: str) -> None:
        self._add_to_answer(self.thoughts.feed(text))

    def finish(self, reply: ModelReply) -> None:
        """Put the reply right, and pass on the rest of its text."""
        message = reply.message
        self._add_to_answer(self.thoughts.rest(reply.cut_off))
        corrected = self.thoughts.correction(message.text)
        message.text = "".join(self._answer) if corrected is None else corrected
        may_hold_calls = self._takes_text_calls and not reply.cut_off and may_be_calls(message.text)
        if may_hold_calls and (calls := read_text_calls(message.text, self._request, self._toolset)):
            message.text = ""
            message.calls = message.calls or calls
        message.calls = [self._toolset.as_meant(call) for call in message.calls]
        if self.has_shown_text:
            reply.replaces_text = corrected is not None or not message.text
        elif message.text:
            self._on_text(message.text)

    def _add_to_answer(self, text: str) -> None:
        if not text:
            return
        self._answer.append(text)
        if not self.has_shown_text:
            is_judged = len(self._answer) > _PIECES_TO_JUDGE
            if self._takes_text_calls and (is_judged or may_be_calls("".join(self._answer))):
                return
            self.has_shown_text = True
            text = "".join(self._answer)
        self._on_text(text)
