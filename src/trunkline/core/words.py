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
# Turkish dotless i, the curly apostrophe, letters with a stroke, and the Persian forms of two Arabic letters.
_PLAIN = dict(zip("\u0131\u2019\u0142\u0111\u00f8\u06a9\u06cc", "i'ldo\u0643\u064a", strict=True))
# Chinese and Japanese put no spaces in a query. Most words have two characters, or are in katakana.
_UNSPACED_WORD = re.compile(
    "[\u3400-\u9fff]{2}(?:[\u3400-\u9fff](?![\u3400-\u9fff]))?|[\u30a1-\u30fa\u30fc]{2,}"
)
_SEPARATOR = re.compile(r"[\s\u3001\u3002\u300a-\u3011]|(?<=[^ -~]),")
_PUNCTUATION = ',.;:!?"\u00a1\u00bf\u00ab\u00bb\u201c\u201d\u201e\u060c\u061f\u0964'
MAX_TERMS = 50


def words(text: str) -> list[str]:
    """Return the words, without case. Where a script has no spaces, each character counts as one."""
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def folded(text: str) -> str:
    """Give one spelling to texts that differ only in case, accents, width or Unicode form.

    Turns store their text in this form, so a change to it needs a migration.
    """
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _PLAIN.items():
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def search_terms(query: str) -> list[str]:
    """Return what the `folded` form of a text must all contain, to be found by a query."""
    pieces = [piece for piece in _SEPARATOR.split(_UNSPACED_WORD.sub(r" \g<0> ", folded(query))) if piece]
    terms = {piece.strip(_PUNCTUATION) for piece in pieces} - {""} or set(pieces)
    return sorted(terms, key=len, reverse=True)[:MAX_TERMS]
