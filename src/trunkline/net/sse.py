"""Server-sent events, read from bytes that are split anywhere."""

from codecs import BOM_UTF8

from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy

MAX_EVENT_BYTES = 8 * 2**20
MAX_LINES = 2_000_000

SseEvent = tuple[bytes, bytes]
"""An event's name (empty if it has none) and its data."""


def too_large(what: str, limit: int) -> Failed:
    return Failed(
        Failure(
            "too_large",
            lazy("{what} was over the limit of {megabytes:g} MB", what=what, megabytes=limit / 2**20),
        )
    )


class SseParser:
    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._name = b""
        self._data = bytearray()
        self._after_cr = False
        self._line_count = 0

    def feed(self, chunk: bytes) -> list[SseEvent]:
        """Return the events that `chunk` completes. Comments and events without data are dropped."""
        events: list[SseEvent] = []
        data = self._data
        for line in self._complete_lines(chunk):
            if not line:
                if len(data) > self._limit:
                    break
                if data and not data.isspace():
                    del data[-1]
                    events.append((self._name, bytes(data)))
                data.clear()
                self._name = b""
            elif line.startswith(b"data:"):
                data += line[5:].removeprefix(b" ")
                data += b"\n"
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
        if len(data) + len(self._line) > self._limit:
            raise too_large(lazy("one event of the reply"), self._limit)
        return events

    def finish(self) -> list[SseEvent]:
        """Return a last event that lacks its blank line, as some servers end a stream."""
        return self.feed(b"\n\n")

    def _complete_lines(self, chunk: bytes) -> list[bytes]:
        """Return the lines that end in `chunk`, and keep the start of the next."""
        if not chunk:
            return []
        text = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = text.split(b"\n")
        if lines:
            lines[0] = b"".join((self._line, lines[0]))
            self._line.clear()
            if not self._line_count:
                lines[0] = lines[0].removeprefix(BOM_UTF8)
        self._line += rest
        self._line_count += len(lines)
        if self._line_count > MAX_LINES:
            raise Failed(Failure("too_large", f"its stream had more than {MAX_LINES:,} lines"))
        return lines
