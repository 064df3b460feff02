"""Names for agents that are safe as tool names, and finding them in a message."""

import re
import unicodedata
from collections.abc import Container, Iterable
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from trunkline.hub.fleet.entries import MAX_NAME

T = TypeVar("T")

_WORD = re.compile(r"[^\W_]+")
_SUFFIX = 5  # a hyphen, and enough of an agent's key to tell twins apart


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", plain)[: MAX_NAME - _SUFFIX].strip("-_")


def name_for(card_name: str, url: str) -> str:
    """From the card's name or, when that has no Latin letters, from the address."""
    address = urlsplit(url.partition("/.well-known/")[0])
    return (
        slug(card_name)
        or slug(address.path.rstrip("/").rpartition("/")[2])
        or slug(address.netloc)
        or "agent"
    )


def distinct(name: str, key: str, taken: Container[str]) -> str:
    """`taken` holds names as `spelled` gives them."""
    return suffixed(name, key) if spelled(name) in taken else name


def suffixed(name: str, key: str) -> str:
    return f"{name[: MAX_NAME - _SUFFIX]}-{key[-4:]}"


def spelled(name: str) -> str:
    """One spelling for names that would be taken for each other."""
    return "-".join(_words(name))


def spellings(name: str) -> set[str]:
    """All that `Names` finds a name by."""
    return {spelled(name), spelled(name).removesuffix("-agent")}


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


class Names(Generic[T]):
    """Finds things by any spelling of their names: `Supply Chain Agent`, `supply_chain`, `supply-chain`."""

    def __init__(self, named: Iterable[tuple[str, T]], before: "Names[T] | None" = None) -> None:
        """Earlier names win over later ones, and those of `before` come first."""
        self._before = before
        pairs = [(words, item) for name, item in named if (words := _words(name))]
        pairs += [(words[:-1], item) for words, item in pairs if len(words) > 1 and words[-1] == "agent"]
        self._items = dict(reversed(pairs))
        self._lengths = sorted({len(words) for words in self._items})
        # Some scripts put no spaces around a name.
        self._unspaced = [
            (words[0], item) for words, item in pairs if len(words) == 1 and max(words[0]) >= "\u0e00"
        ]

    def get(self, name: str) -> T | None:
        return (self._before and self._before.get(name)) or self._items.get(_words(name))

    def found_in(self, message: str) -> list[T]:
        words = _words(message)
        spans = (words[at : at + length] for length in self._lengths for at in range(len(words) - length + 1))
        found = self._before.found_in(message) if self._before else []
        found += [self._items[span] for span in spans if span in self._items]
        return list(dict.fromkeys(found + [item for name, item in self._unspaced if name in message]))
