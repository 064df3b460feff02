"""The text of an answer, as artifacts grow and are replaced, and what of it is still to be shown."""

from dataclasses import dataclass, field
from itertools import pairwise

from trunkline.a2a.client.parts import Block, size_of
from trunkline.a2a.client.values import check_answer_size, clean, over_limit
from trunkline.core.events import Replace, Text
from trunkline.core.translation import lazy

MAX_ARTIFACTS = 10_000
# Shorter text may be the same twice by chance.
MIN_ECHO = 16
_PREVIEW = "\0preview"
_COMMAS = ",\uff0c\u3001\u060c"
_CLAUSE_MARKS = f"{_COMMAS}.;:!?\u3002\uff01\uff1f"


@dataclass(slots=True)
class _Piece:
    runs_on: bool = False
    """It continues the piece before it, with no gap."""
    name: str = ""
    """The name of its artifact."""
    chunks: list[str] = field(default_factory=list)
    size: int = 0
    after_block: bool = False
    earlier: str = ""
    """What it held before this turn, which the user has already seen."""

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    def add(self, parts: list[str | Block]) -> str:
        added: list[str] = []
        for part in parts:
            is_block = isinstance(part, Block)
            if (is_block or self.after_block) and (added or self.size):
                added.append("\n\n")
            added.append(part.text if isinstance(part, Block) else part)
            self.after_block = is_block
        text = "".join(added)
        if text:
            self.chunks.append(text)
            self.size += len(text)
        return text


class AnswerDraft:
    def __init__(self) -> None:
        self._pieces: dict[str, _Piece] = {}
        self._size = 0
        self._last_piece: _Piece | None = None
        """The piece that ends the text as it was last worked out: what it gains can be shown as it is."""
        self._shown: list[str] = []
        self._unshown_chunks: list[str] = []
        self._needs_layout = False
        self._half_pair = ""

    @property
    def text(self) -> str:
        return "".join(self._layout())

    def append(self, key: str, parts: list[str | Block], last: bool = False) -> None:
        piece = self._pieces.get(key) or self._new(key, runs_on=not (parts and isinstance(parts[0], Block)))
        if last and piece.size >= MIN_ECHO and parts == [piece.text]:
            return  # a closing copy of the whole, wrongly marked as more
        self._grow(size_of(parts))
        text = piece.add(parts)
        if piece is self._last_piece:
            self._unshown_chunks.append(text)
        elif text:
            self._needs_layout = True

    def extend(self, key: str, text: str) -> bool:
        """Append text to the end of the answer quickly. Return False if `key` is not that end."""
        piece = self._last_piece
        if piece is None or piece.after_block or self._pieces.get(key) is not piece:
            return False
        if text:
            self._grow(len(text))
            piece.chunks.append(text)
            piece.size += len(text)
            self._unshown_chunks.append(text)
        return True

    def put(self, key: str, parts: list[str | Block], name: str = "", *, may_lag: bool = False) -> bool:
        """Set a piece's whole content. With `may_lag`, leave a copy that is behind, and return False."""
        piece = self._pieces.get(key) or self._new(key, runs_on=False)
        piece.name = name or piece.name
        whole = _Piece()
        text = whole.add(parts)
        if may_lag and whole.size < piece.size and piece.text.startswith(text):
            return False
        if text and (whole.size != piece.size or text != piece.text):
            self._grow(whole.size - piece.size)
            was_empty = len(self._pieces) == 1 and not piece.size and not self._shown
            piece.chunks = whole.chunks
            piece.size = whole.size
            piece.after_block = whole.after_block
            if was_empty and not self._needs_layout:
                self._last_piece = piece
                self._unshown_chunks.append(text)
            else:
                self._needs_layout = True
        return True

    def would_lose(self, key: str, parts: list[str | Block]) -> bool:
        """Return whether putting these would drop text, and not just restate it with more."""
        return key in self._pieces and not _Piece().add(parts).startswith(self._pieces[key].text)

    def preview(self, key: str, parts: list[str | Block]) -> None:
        """Show text until the artifact `key`, or another, restates it."""
        self.put(key, [])
        self.put(_PREVIEW, [])
        self.append(_PREVIEW, parts)

    def drop_preview(self) -> None:
        if piece := self._pieces.pop(_PREVIEW, None):
            self._size -= piece.size
            self._last_piece = None
            self._needs_layout = True

    def clear(self) -> None:
        self._pieces = {}
        self._size = 0
        self._last_piece = None
        self._needs_layout = True

    def forget(self) -> None:
        """Leave what there is so far out of the answer: an earlier turn showed it."""
        for piece in self._pieces.values():
            piece.earlier = piece.text
        self._last_piece = None
        self._unshown_chunks = []
        self._needs_layout = False

    def flush(self, *, final: bool = False) -> Text | Replace | None:
        """Return what changed since the last time."""
        text = self._half_pair + "".join(self._unshown_chunks)
        replaces = False
        self._unshown_chunks.clear()
        if self._needs_layout:
            whole = self.text
            shown = "".join(self._shown)
            replaces = not whole.startswith(shown)
            kept = "" if replaces else shown
            text = whole[len(kept) :]
            self._shown = [kept] if kept else []
            self._needs_layout = False
        # JavaScript counts in halves of a pair, and so may end a chunk in the middle of an emoji.
        self._half_pair = text[-1] if text and not final and "\ud800" <= text[-1] <= "\udbff" else ""
        if self._half_pair:
            text = text[:-1]
        if text:
            self._shown.append(text)
        text = clean(text)
        return Replace(text) if replaces else Text(text) if text else None

    def _new(self, key: str, runs_on: bool) -> _Piece:
        if len(self._pieces) >= MAX_ARTIFACTS:
            raise over_limit(lazy("its answer had more than {limit:,} artifacts", limit=MAX_ARTIFACTS))
        piece = self._pieces[key] = _Piece(runs_on)
        return piece

    def _grow(self, chars: int) -> None:
        check_answer_size(self._size + chars)
        self._size += chars

    def _one_artifact_per_token(self) -> bool:
        """Detect an agent that calls an SDK's `new_text_artifact` in a loop, with a new id each time."""
        count = len(self._pieces)
        if count < 3 or self._size > 12 * count:
            return False
        starts = [piece.chunks[0][0] for piece in self._pieces.values() if piece.chunks]
        return " " in starts or (count >= 8 and self._size <= 3 * count and not "".join(starts).isascii())

    def _chunked_names(self) -> set[str]:
        """Find the names under which one text came as many artifacts, as a cut between two shows."""
        prose = (piece for piece in self._pieces.values() if piece.chunks and not piece.earlier)
        namesakes = (pair for pair in pairwise(prose) if _are_namesakes(*pair))
        return {after.name for before, after in namesakes if _is_cut(before.chunks[-1], after.chunks[0])}

    def _layout(self) -> list[str]:
        texts: list[str] = []
        size = chunks = 0
        self._needs_layout = True
        tokens = self._one_artifact_per_token()
        chunked = self._chunked_names()
        before = _Piece()
        for piece in self._pieces.values():
            text = piece.text.removeprefix(piece.earlier)
            if not text:
                continue
            echoes = (size >= MIN_ECHO or chunks > 1) and size <= len(text) <= size + 4
            if echoes and text.strip() == "".join(texts).strip():
                self._last_piece = None
                continue
            is_chunk = piece.name in chunked and _are_namesakes(before, piece)
            runs_on = piece.runs_on or tokens or is_chunk
            if texts and not runs_on and texts[-1][-1] != " " and text[0] != " ":
                text = f"\n\n{text}"
            texts.append(text)
            size += len(text)
            chunks += len(piece.chunks)
            self._last_piece = before = piece
        return texts


def _are_namesakes(before: _Piece, after: _Piece) -> bool:
    return bool(after.name) and after.name == before.name and not (before.after_block or after.after_block)


def _is_cut(before: str, after: str) -> bool:
    """Return whether two texts meet in the middle of a sentence, in any script."""
    last = before[-1]
    first = after[0]
    if " " in (last, first) or first in _CLAUSE_MARKS or last in _COMMAS:
        return True
    if not (last.isalpha() and first.isalpha()) or first.isupper():
        return False
    # Words that all begin in lower case are the items of a list.
    return not before[0].islower() or " " in before or " " in after
