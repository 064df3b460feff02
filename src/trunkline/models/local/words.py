"""The little English that filling arguments needs."""

import re
import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache
from string import ascii_lowercase

from trunkline.matching.word_lists import FOREIGN_GRAMMAR

Span = tuple[int, int]

TAKEN = "░"
"""This character covers the words that an argument has used, so that no other uses them."""
WORD = re.compile(r"[$€£#]?\d+(?:[.,]\d+)+|[$€£#]?[^\W_]+(?:['’][a-z]{1,2}\b)?")
NEGATION = re.compile(
    r"\b(?:not?|non|nor|never|nothing|neither|cannot|without|except|exclud\w+|\w+n['’]t"
    r"|(?:do|does|did|wo|ca|is|are|was|were|has|have)nt|(?:other|rather) than|apart from|instead of"
    r"|(?:all|anything|everything) but)\b",
    re.I,
)
_COURTESY = r"(?:please|thanks|thank you|bitte|danke|merci|gracias|por favor|[\s,.!\u3001\u3002\uff01])"
# These include the words that the translations of "Say yes or no" ask for.
_YES = r"(?:y|yes|yeah|yep|yup|sure|ok|okay|correct|right|confirm|do it|please do|go ahead"
_YES += r"|ja|oui|s[ií]|はい|是的?)"
_NO = r"(?:no|nope|nah|never ?mind|forget (?:it|that)|neither|none|nein|non|いいえ|否|不是?)"
YES = re.compile(rf"{_COURTESY}*(?:{_YES}\b{_COURTESY}*){{1,4}}", re.I)
NO = re.compile(rf"{_COURTESY}*(?:{_NO}\b{_COURTESY}*){{1,4}}", re.I)
_FILLER = """
    a about actually again all also am an and any anything anyone are as at be been but by can could d did do
    does for from get give go got great guys had has have hello here hey hi how i if in instead into is it its
    just kindly know let like ll look looking m many may me might mine much my need now of ok okay on one ones
    onto or our out please pls plz s see should show so some something still tell than thank thanks that the
    their them then there these they thing this those to too u up us ve very want wanna was we were what whats
    when where which who why will with would yes you your ill im ive thats theres hows rn atm ugh hmm oh ur
    wheres
"""
FILLER = frozenset(_FILLER.split())
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies?|ied|iest|ness|ing|est|ed|es|(?<!s)s|e|y)$")


@lru_cache(100_000)
def stem(word: str) -> str:
    """Return what a word's forms have in common, or nothing for a word that says nothing by itself."""
    if re.search("n['’]t$", word):
        return ""
    plain = unicodedata.normalize("NFKD", re.split("['’]", word.casefold())[0].lstrip("#"))
    plain = "".join(letter for letter in plain if not unicodedata.combining(letter))
    return "" if plain in FILLER else re.sub(r"([a-z])\1$", r"\1", _ENDING.sub("", _ENDING.sub("", plain)))


@lru_cache(50_000)
def stems(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(stem, WORD.findall(text))))


def respelled(text: str, known: Container[str]) -> str:
    """Mend two letters that were swapped, or one that was doubled or lost, to give a known word."""

    def mended(found: re.Match[str]) -> str:
        word = found[0]
        if word in known or word in FOREIGN_GRAMMAR or not stem(word):
            return word
        meant = set()
        for at in range(1, len(word) + 1):
            head = word[:at]
            tail = word[at:]
            # A letter more makes too many short words into others: "sock" is no stock.
            lost = ascii_lowercase if len(word) > 4 and tail else head[-1]
            swapped = head + tail[1::-1] + tail[2:]
            single = head + tail.removeprefix(head[-1])
            meant |= {each for each in (swapped, single, *(head + c + tail for c in lost)) if each in known}
        return meant.pop() if len(meant) == 1 else word

    return re.sub(r"\b[a-z]{2,15}\b", mended, text)


def covered(text: str, spans: Iterable[Span], cover: str = TAKEN) -> str:
    for start, end in spans:
        text = text[:start] + cover * (end - start) + text[end:]
    return text


def nameless(text: str, names: Iterable[Span]) -> str:
    """Put a neutral word in place of each name, which leaves what is asked about it."""
    return re.sub(rf"{TAKEN}+(?: {TAKEN}+| \d+)*", "item", covered(text, names))


def spaced(name: str) -> str:
    return name.removesuffix("_ids").removesuffix("_id").replace("_", " ")
