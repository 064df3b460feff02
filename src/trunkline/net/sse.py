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
        is_between_events = not (self._line or self._data or self._name)
        if is_between_events and len(chunk) <= self._limit and (plain := _plain_events(chunk)):
            self._after_cr = False
            self._count_lines(2 * len(plain))
            return plain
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
        self._count_lines(len(lines))
        return lines

    def _count_lines(self, count: int) -> None:
        self._line_count += count
        if self._line_count > MAX_LINES:
            raise Failed(Failure("too_large", f"its stream had more than {MAX_LINES:,} lines"))


def _plain_events(chunk: bytes) -> list[SseEvent]:
    """Split a chunk at once if it holds only whole, unnamed, one-line events, as most do."""
    end = b"\r\n\r\n" if chunk.endswith(b"\r\n") else b"\n\n"
    if not (chunk.startswith(b"data: ") and chunk.endswith(end)):
        return []
    found = chunk[len(b"data: ") : -len(end)].split(end + b"data: ")
    has_other_lines = chunk.count(b"\n") + chunk.count(b"\r") != len(end) * len(found)
    return [] if has_other_lines else [(b"", data) for data in found if data and not data.isspace()]
