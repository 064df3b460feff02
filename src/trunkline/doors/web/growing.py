"""Rendering an answer while it arrives, at a cost that is linear in its length."""

from markdown_it.token import Token

from trunkline.doors.web.markdown import as_html, parse, render

OPEN_LIMIT = 3_000
OPEN_CODE_LIMIT = 20_000  # code has no inline markup, so it is cheap


class GrowingText:
    """A finished block is rendered once. Only the open one is rendered again, and is cut if it gets long.

    A cut leaves a seam, such as a table's repeated header, until the whole answer is rendered at its end.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._open = ""
        self._open_html = ""
        self._due_cut: tuple[str, str] | None = None  # It waits for more text, which may never come.
        self._seamless = True
        self._settled: list[tuple[str, str]] = []  # the text and HTML of the blocks before the first cut

    def add(self, delta: str) -> tuple[str, str]:
        """Return the HTML of the blocks that this finishes, and of what is still open."""
        bulk = ""
        if self._due_cut:
            head, self._open = self._due_cut
            bulk = render(head)
            self._seamless = False
        text = (self._open + delta).replace("\r\n", "\n")
        tokens = parse(text)
        lines = text.replace("\r", "\n").split("\n")
        # A block whose first line is not whole may yet turn out to be part of the one before.
        starts = [
            (at, token.map[0])
            for at, token in enumerate(tokens)
            if token.level == 0 and token.map and token.map[0] < len(lines) - 1
        ]
        at, line = starts[-1] if len(starts) > 1 else (0, 0)
        finished = as_html(tokens[:at], len(text)) if at else ""
        self._open = text[sum(map(len, lines[:line])) + line :]
        if finished and self._seamless:
            self._settled.append((text[: len(text) - len(self._open)], finished))
        is_code = tokens[at:] and tokens[at].type == "fence"
        is_long = len(self._open) > (OPEN_CODE_LIMIT if is_code else OPEN_LIMIT)
        self._due_cut = _cut(self._open, lines, line, tokens[at:]) if is_long else None
        self._open_html = as_html(tokens[at:], len(text))
        return bulk + finished, self._open_html

    def whole(self, text: str) -> str:
        """Render the final text. Blocks that it begins with are not rendered a second time."""
        head = "".join(source for source, _ in self._settled)
        if "]:" in text or not text.startswith(head):  # a link's definition reaches into other blocks
            return render(text)
        rest = text[len(head) :]
        rest_html = self._open_html if rest == self._open else render(rest)
        return "".join(html for _, html in self._settled) + rest_html


def _cut(text: str, lines: list[str], first: int, tokens: list[Token]) -> tuple[str, str]:
    """Split a long block, which begins at line `first`, into its bulk and a short text that carries it on."""
    lead = ""
    line = len(lines) - 1
    if tokens and tokens[0].map:
        start, end = tokens[0].map
        items = [
            token.map[0]
            for token in tokens
            if token.type == "list_item_open" and token.level == 1 and token.map
        ]
        if tokens[0].type == "table_open" and end >= line:
            lead = f"{lines[start]}\n{lines[start + 1]}\n"
        elif tokens[0].type == "fence" and tokens[0].content.count("\n") >= line - start - 1:  # not closed
            lead = f"{lines[start]}\n"
        elif items and sum(map(len, lines[items[-1] :])) < OPEN_LIMIT // 2:
            line = items[-1]
    at = sum(map(len, lines[first:line])) + line - first
    if len(text) - at > OPEN_LIMIT // 2:  # one long line
        at = text.rfind(" ", -100) + 1 or len(text)
    return text[:at], (lead if len(lead) < OPEN_LIMIT // 2 else "") + text[at:]
