"""Names for agents that are safe as tool names, and finding them in a message."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from trunkline.core.words import MARKS, UNSPACED, WORD, folded
from trunkline.hub.fleet.entries import MAX_NAME

T = TypeVar("T")

# Japanese and Chinese put no space after a name, and Korean none before its grammar.
_GLUED = re.compile(f"[{UNSPACED}\uac00-\ud7a3]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_MENTION = re.compile(rf"[\s\u200e\u200f]*[@\uff20]([\w{MARKS}.\uff0d-]*[\w{MARKS}])")
_AFTER_MENTION = re.compile(r"[\s,:\u060c\u3001\uff0c\uff1a]*")
_MAX_MENTIONS = 100
_SUFFIX = 5  # a hyphen, and enough of an agent's key to tell twins apart


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", plain)[: MAX_NAME - _SUFFIX].strip("-_")


def name_for(card_name: str, url: str) -> str:
    """Make a name from the card's name or, when that has no Latin letters, from the address."""
    address = urlsplit(url.partition("/.well-known/")[0])
    last_segment = address.path.rstrip("/").rpartition("/")[2]
    return slug(card_name) or slug(last_segment) or slug(address.netloc) or "agent"


def suffixed(name: str, key: str) -> str:
    return f"{name[: MAX_NAME - _SUFFIX]}-{key[-4:]}"


def spelled(name: str) -> str:
    """Return one spelling for names that would be taken for each other."""
    return "-".join(_words(name))


def spellings(name: str) -> set[str]:
    """Return all that `NameIndex` finds a name by."""
    return {spelled(name), spelled(name).removesuffix("-agent")}


def _words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(folded(text)))


def opening_mention(message: str, exists: Callable[[str], object]) -> tuple[str, str] | None:
    """Return a message's opening `@name`, and the rest. Where no space ends it, the longest name wins."""
    if not (found := _MENTION.match(message)):
        return None
    run = found[1]
    inner = (end for end in range(min(len(run) - 1, MAX_NAME), 0, -1) if _GLUED.search(run, end - 1, end + 1))
    name = next((run[:end] for end in (len(run), *inner) if exists(run[:end])), run)
    rest = message[found.start(1) + len(name) :]
    return name, _AFTER_MENTION.sub("", rest, count=1)


def mentions_any(text: str, exists: Callable[[str], object]) -> bool:
    starts = (found.start() for found in islice(re.finditer("[@\uff20]", text), _MAX_MENTIONS))
    named = (opening_mention(text[start : start + 2 * MAX_NAME], exists) for start in starts)
    return any(exists(name) for name, _ in filter(None, named))


class NameIndex(Generic[T]):
    """An index by any spelling of a name: `Supply Chain Agent`, `supply_chain`, `supply-chain`."""

    def __init__(self, named: Iterable[tuple[str, T]], before: "NameIndex[T] | None" = None) -> None:
        """Earlier names win over later ones, and those of `before` come first."""
        self._before = before
        pairs = [(words, item) for name, item in named if (words := _words(name))]
        pairs += [(words[:-1], item) for words, item in pairs if len(words) > 1 and words[-1] == "agent"]
        self._items = dict(reversed(pairs))
        self._lengths = sorted({len(words) for words in self._items})
        self._korean = [(" ".join(words), item) for words, item in pairs if _HANGUL.match(words[-1][-1])]

    def get(self, name: str) -> T | None:
        return (self._before and self._before.get(name)) or self._items.get(_words(name))

    def found_in(self, message: str) -> list[T]:
        words = _words(message)
        text = " ".join(words)
        spans = (words[at : at + length] for length in self._lengths for at in range(len(words) - length + 1))
        found = self._before.found_in(message) if self._before else []
        found += [self._items[span] for span in spans if span in self._items]
        # A Korean name is followed by its grammar, with no space between.
        found += [item for name, item in self._korean if name in text]
        return list(dict.fromkeys(found))
