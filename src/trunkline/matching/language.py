"""A text's language, judged by its words. The default embedding model reads only English."""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise

from trunkline.core.words import UNSPACED, WORD, folded
from trunkline.matching.word_lists import (
    ALSO_ENGLISH,
    AMBIGUOUS,
    COMMON_WORDS,
    ENGLISH_GRAMMAR,
    ENGLISH_WORDS,
    FOREIGN_GRAMMAR,
)

Dictionary = Callable[[str], bool] | None
"""A function that tells whether a lower-case word is English. Only an embedding model provides one."""

CLEARLY_ENGLISH = 3.0
LIKELY_ENGLISH = 1.0
CLEARLY_FOREIGN = -2.0
_STEM = 5

# Addresses, identifiers and codes belong to no language.
_NOT_PROSE = re.compile(r"(?<![!-~])(?=[!-~]*(?:[_@\d]|://|\w\.\w))[!-~]+", re.ASCII)
_SENTENCE_END = re.compile(r"[.?!:\n\u3002]")
_ENDING = re.compile(r"(?<=....)(?:s|ed|ing)$")
_LATIN = re.compile("[a-z\u00df-\u024f\u1e00-\u1eff]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# A Korean word is a short stem, followed by its grammar.
_HANGUL_STEM = re.compile("[\uac00-\ud7a3]{2}")
# The grammar of Japanese, which is spelled in hiragana, of Chinese and of Thai.
_UNSPACED_GRAMMAR = re.compile(
    "[\u3041-\u3096的了吗呢吧我你您是么什怎哪这那个想帮]|ของ|ฉัน|อยู่|ที่|ไหน|อยาก|อะไร|เป็น|ครับ|ค่ะ"
)
# Japanese comes first, since it uses Chinese characters too. Few of those alone could be either.
_SCRIPTS = {
    "ja": re.compile("[\u3041-\u30fa]"),
    "ko": re.compile("[\uac00-\ud7a3]"),
    "zh": re.compile("[的了吗呢吧我你您是么请这们帮哪怎]|[\u3400-\u9fff]{7}"),
    "th": re.compile("[\u0e01-\u0e3a]"),
    "el": re.compile("[\u0386-\u03ce]{3}"),
    "he": re.compile("[\u05d0-\u05ea]"),
}
_SAMPLE = 400
_ALL_COMMON_WORDS = frozenset[str]().union(*COMMON_WORDS.values())
_LATIN_WORD = re.compile("[a-z]+")


def _prose(text: str) -> list[str]:
    plain = _NOT_PROSE.sub(" ", unicodedata.normalize("NFKC", text))
    return [word for word in WORD.findall(plain) if not word.isdigit()]


def _weight(word: str, is_name: bool, dictionary: Dictionary) -> float:
    """Rate how much a word says for English, or against it if negative."""
    lower = word.lower()
    if lower in ENGLISH_GRAMMAR:
        return 2.0
    if lower in AMBIGUOUS:
        return 0.4
    if not _LATIN.match(lower):
        return -0.6 if _UNSPACED.match(lower) else -1.5
    if folded(word) in FOREIGN_GRAMMAR:
        return -0.5 if is_name else -2.0
    forms = {lower, _ENDING.sub("", lower)}
    if not ENGLISH_WORDS.isdisjoint(forms):
        return 1.2
    # A model's vocabulary holds many short words of other languages, and names of all.
    if dictionary and len(lower) > 2 and any(map(dictionary, forms)):
        return 0.0 if is_name else 1.0 if len(lower) > 3 else 0.3
    against = 1.5 if not lower.isascii() else 0.9 if dictionary else 0.4
    return -against * (0.4 if is_name else 1)


def englishness(text: str, dictionary: Dictionary) -> float:
    """Score a text above zero for English, below it for other languages, and zero if it has no words."""
    said = _prose(text)
    # A capital at the start of a sentence says nothing, unless the whole text is a name.
    first_name = 0 if len(said) > 1 and all(map(str.istitle, said)) else 1
    return sum(_weight(word, at >= first_name and word.istitle(), dictionary) for at, word in enumerate(said))


def is_english(text: str, dictionary: Dictionary) -> bool:
    """A request in English, before or after pasted text in another language, makes the whole English."""
    if englishness(text, dictionary) >= 0:
        return True
    sentences = [part for part in _SENTENCE_END.split(text) if part.strip()]
    return any(englishness(part, dictionary) >= CLEARLY_ENGLISH for part in (sentences[0], sentences[-1]))


def is_foreign(text: str, dictionary: Dictionary) -> bool:
    """Tell whether a text is surely another language, and not just a name, a typo or jargon."""
    weight = englishness(text, dictionary)
    return weight <= CLEARLY_FOREIGN or (weight < 0 and not any(map(_LATIN.match, _prose(text.lower()))))


def language_of(text: str) -> str | None:
    """Return the code of the language that a message is written in, or None if that is not clear."""
    sample = text[:_SAMPLE]
    said = _ALL_COMMON_WORDS.intersection(_LATIN_WORD.findall(folded(sample)))
    hits = {language: said & common for language, common in COMMON_WORDS.items()}
    best, second, *_ = sorted(hits, key=lambda language: -len(hits[language]))
    # One short word may be part of a name, as in Los Angeles.
    has_long_word = any(len(word) > 3 for word in hits[best] - ALSO_ENGLISH)
    is_telling = len(hits[best]) > 1 or best == "en" or has_long_word
    found = best if is_telling and len(hits[best]) > len(hits[second]) else None
    if not sample.isascii() and found in (None, "en"):
        script = next((language for language, letters in _SCRIPTS.items() if letters.search(sample)), None)
        if script and not is_english(sample, None):
            return script
    return None if found not in (None, "en") and is_english(sample, None) else found


def keywords(text: str) -> set[str]:
    """Extract what texts on one subject share: the starts of words, or pairs of characters."""
    said = _prose(_UNSPACED_GRAMMAR.sub(" x ", folded(text)))
    found = {"".join(pair) for pair in pairwise(said) if all(map(_UNSPACED.match, pair))}
    for word in said:
        if stem := _HANGUL_STEM.match(word):
            found |= {stem[0]} - FOREIGN_GRAMMAR
        elif len(word) > 2 and not _UNSPACED.match(word) and word not in FOREIGN_GRAMMAR:
            found.add(word[:_STEM])
    return found
