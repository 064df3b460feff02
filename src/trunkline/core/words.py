"""Comparing text, and cutting it into words, in any script."""

import re
import unicodedata

# `\w` leaves out combining marks, which are the vowels of Hindi, Tamil, Thai and many more.
MARKS = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c).startswith("M"))
UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\u3400-\u9fff"
)
"""The letters of Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""

WORD = re.compile(rf"[{UNSPACED}][{MARKS}]*|(?:[^\W_{UNSPACED}]+[{MARKS}]*)+")
# Accents, the optional vowel signs of Hebrew and Arabic, and characters that only steer the layout.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0640\u00ad\u200b-\u200f\u202a-\u202e\u2066-\u2069]"
)
_SEPARATOR = re.compile(r"[\s\u3001\u3002]|(?<=[^ -~]),")
_PUNCTUATION = ',.;:!?"\u00bf\u201c\u201d\u201e\u060c\u061f'
MAX_TERMS = 50


def words(text: str) -> list[str]:
    """The words, without case. Where a script has no spaces, each character counts as one."""
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def folded(text: str) -> str:
    """One spelling for texts that differ only in case, accents, width or Unicode form."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    # Turkish has a dotless i, whose capital is the plain I.
    return unicodedata.normalize("NFC", bare.replace("\u0131", "i").replace("\u2019", "'"))


def search_terms(query: str) -> list[str]:
    """What the `folded` form of a text must all contain, to be found by a query."""
    terms = {term.strip(_PUNCTUATION) or term for term in _SEPARATOR.split(folded(query)) if term}
    return sorted(terms, key=len, reverse=True)[:MAX_TERMS]
