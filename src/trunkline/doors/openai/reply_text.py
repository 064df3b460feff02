"""A reply's text as it goes to a client that cannot take text back, within `stop` and `max_tokens`."""

from collections.abc import Sequence

from trunkline.core.events import Turn
from trunkline.core.translation import _
from trunkline.hub.file_links import FileLinks
from trunkline.models.tokens import first_tokens, fractional_tokens


def cut_off_note() -> str:
    return "\n\n*" + _("This answer was cut off at max_tokens.") + "*"


class ReplyText:
    def __init__(self, links: FileLinks, stops: Sequence[str], max_tokens: int) -> None:
        self._links = links
        self._stops = stops
        self._max_tokens = max_tokens
        self._overlap = max(map(len, stops), default=1) - 1
        """So much is held back, since it may be the start of a stop sequence."""
        self._sent: list[str] = []
        self._begin()

    @property
    def sent(self) -> str:
        return "".join(self._sent)

    @property
    def finish_reason(self) -> str:
        return self._ended or "stop"

    def add(self, delta: str) -> str:
        """Return what can be sent, now that more of the reply has come."""
        if text := self._links.feed(self._within_limits(delta, self._overlap)):
            self._sent.append(text)
        return text

    def restart(self) -> bool:
        """Forget the text so far. Returns False if it is too late for that."""
        if not self._sent:
            self._links.flush()
            self._begin()
        return not self._sent

    def finish(self, turn: Turn) -> str:
        """Return the rest. A limit cuts the answer, but never what the user has to be told."""
        received = "".join(self._received)
        rest = ""
        if not turn.reply.startswith(received):
            correction = _("The text above was withdrawn. The answer is:")
            rest = "" if self.restart() else self._without_stops(f"\n\n---\n\n*{correction}*\n\n")
            received = ""
            self._begin()
        rest += self._within_limits(turn.reply[len(received) :], 0)
        if self._ended:
            kept = turn.reply[: self._length]
            texts = dict.fromkeys(notice.text for notice in turn.notices if notice.text not in kept)
            ending = "".join(f"\n\n{text}" for text in texts if self._without_stops(text).strip() not in kept)
            rest += self._without_stops(ending + cut_off_note() if self._ended == "length" else ending)
        return self.close(rest)

    def close(self, text: str) -> str:
        """Send a last text, whatever the limits."""
        last = self._links.feed(self._held + text) + self._links.flush()
        self._sent.append(last)
        return last

    def _begin(self) -> None:
        self._received: list[str] = []
        self._held = ""
        self._length = 0
        self._tokens = 0.0
        self._ended = ""

    def _within_limits(self, delta: str, hold_back: int) -> str:
        self._received.append(delta)
        if self._ended:
            return ""
        text = self._held + delta
        end = max(0, len(text) - hold_back)
        # The sequence that is complete first counts, so that the borders of chunks change nothing.
        if found := [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]:
            end = min(found)[1]
            self._ended = "stop"
        if self._max_tokens:
            fitting = first_tokens(text[:end], self._max_tokens - self._tokens)
            self._tokens += fractional_tokens(fitting)
            if len(fitting) < end:
                end = len(fitting)
                self._ended = "length"
        self._length += end
        self._held = "" if self._ended else text[end:]
        return text[:end]

    def _without_stops(self, text: str) -> str:
        filler = "" if any(" " in stop for stop in self._stops) else " "
        while stop := next((stop for stop in self._stops if stop in text), None):
            text = text.replace(stop, filler)
        return text
