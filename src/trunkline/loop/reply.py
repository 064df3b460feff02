"""The text of an answer, as the model and a relayed agent add to it in turn."""

from trunkline.core.events import Data, Emit, Event, FileLink, Replace, Text


class ReplyWriter:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._before = ""
        self._current: list[str] = []

    @property
    def text(self) -> str:
        return self._before + "".join(self._current)

    def new_paragraph(self) -> None:
        """Set whatever comes next apart from what is there."""
        self._before = self.text
        self._current = []

    def write(self, delta: str) -> None:
        if delta:
            self._current.append(delta if self._current or not self._before else f"\n\n{delta}")
            self._emit(Text(self._current[-1]))

    def add_paragraph(self, text: str) -> None:
        """Write a paragraph, unless the answer holds it already."""
        if text not in self.text:
            self.new_paragraph()
            self.write(text)

    def emit(self, event: Event) -> None:
        """Pass on a tool's event. Its `Replace` covers only the current paragraph."""
        if isinstance(event, Text):
            if type(event) in (Data, FileLink):
                self._current.append(event.delta)
                self._emit(event)
            else:
                self.write(event.delta)
        elif isinstance(event, Replace):
            self._current = [f"\n\n{event.text}" if self._before else event.text] if event.text else []
            self._emit(Replace(self.text))
        else:
            self._emit(event)
