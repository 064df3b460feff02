"""Server-sent events, read from bytes that are split anywhere."""

from codecs import BOM_UTF8

from trunkline.core.errors import Failed
from trunkline.core.events import Failure

MAX_EVENT_BYTES = 8 * 2**20
MAX_LINES = 2_000_000
_NEWLINE = ord("\n")

SseEvent = tuple[bytes, bytes]
"""An event's name (empty if it has none) and its data."""


def too_large(what: str, limit: int) -> Failed:
    return Failed(Failure("too_large", f"{what} was over the limit of {limit / 2**20:g} MB"))


class SseParser:
    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._name = b""
        self._data = bytearray()
        self._after_cr = False
        self._at_start = True
        self._lines = 0

    def feed(self, chunk: bytes) -> list[SseEvent]:
        """The events that `chunk` completes. Comments and events without data are dropped."""
        if not chunk:
            return []
        whole = chunk[1:] if self._after_cr and chunk.startswith(b"\n") else chunk
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in whole:
            whole = whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if plain := self._plain_events(whole):
            return plain
        *lines, rest = whole.split(b"\n")
        self._lines += len(lines)
        if self._lines > MAX_LINES:
            raise Failed(Failure("too_large", f"its stream had more than {MAX_LINES:,} lines"))
        if lines:
            lines[0] = b"".join((self._line, lines[0]))
            self._line.clear()
            if self._at_start:
                lines[0], self._at_start = lines[0].removeprefix(BOM_UTF8), False
        self._line += rest

        events: list[SseEvent] = []
        data = self._data
        for line in lines:
            if line.startswith(b"data:"):
                data += memoryview(line)[6 if line.startswith(b" ", 5) else 5 :]
                data += b"\n"
            elif not line:
                if len(data) > self._limit:
                    break
                if data and not data.isspace():
                    events.append((self._name, bytes(memoryview(data)[:-1])))
                data.clear()
                self._name = b""
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
        if len(data) + len(self._line) > self._limit:
            raise too_large("one event of the reply", self._limit)
        return events

    def _plain_events(self, chunk: bytes) -> list[SseEvent] | None:
        """The quick way, for a chunk of whole events that are each one line of JSON."""
        if self._line or self._data or self._name or len(chunk) > self._limit or not chunk.endswith(b"\n\n"):
            return None
        blocks = chunk[:-2].split(b"\n\n")
        events = [(b"", block[6:]) for block in blocks if block[:7] == b"data: {" and _NEWLINE not in block]
        if len(events) < len(blocks):
            return None
        self._at_start = False
        return events

    def finish(self) -> list[SseEvent]:
        """A last event that lacks its blank line, as some servers end a stream."""
        return self.feed(b"\n\n")
