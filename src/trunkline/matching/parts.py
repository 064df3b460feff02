"""Comparing what texts are about, by their words: the parts of a request, and sentences that add nothing."""

import re
from collections import Counter

from trunkline.core.words import WORD, folded
from trunkline.matching.text import vocabulary
from trunkline.matching.word_lists import ENGLISH_GRAMMAR, FOREIGN_GRAMMAR

_STEM = 4
_ENDING = re.compile(r"(?<=...)(?:s|ed|ing)$")
_SAMPLE = 2000
_COURTESY = vocabulary(
    "all appreciated cheers dear hello hey lot many possible quick advance danke merci gracias"
)
_FILLER = (ENGLISH_GRAMMAR | FOREIGN_GRAMMAR | _COURTESY | {"for", "was", "will"}) - {"not", "nicht", "pas"}
_BETWEEN_PARTS = re.compile(
    r"[;?!\n\u3002\uff1f]|\.\s|\b(?:and|then|also|afterwards|und|dann|danach|et|puis|ensuite|y|luego)\b", re.I
)
_NEXT_STEP = re.compile(r"\b(?:then|once|after that|afterwards|dann|danach|puis|ensuite|luego)\b", re.I)
_AFTER_SENTENCE = re.compile(r"(?<=[.?!])\s+|(?<=[\n\u3002\uff1f])")
_STATEMENT = re.compile(
    r"(?:i|we|my|our|it|this|that|the|there|ich|wir|meine?|je|nous|mon|ma|yo|mi)\b"
    r"(?!(?: also)?(?: need| want| would like|.d like))",
    re.I,
)
# These have the form of an order, but only give background, on which no answer need say a word.
_BACKGROUND = re.compile(
    r"(?:please |just )?(?:(?:note|remember|be aware)(?: that\b|[:,]| (?:i|we|my|our)\b)"
    r"|(?:(?:keep|bear) in mind|assume|suppose|imagine|fyi|for (?:context|reference|background))\b)",
    re.I,
)
_MARKUP = re.compile(r"\n(?:[#<>]|```)")  # It starts a quotation, or the passages that a client adds.
_MOST_REQUESTS = 5


def subjects(text: str) -> set[str]:
    """Return the numbers, and the starts of the words that carry meaning."""
    said = set(WORD.findall(folded(text))) - _FILLER
    telling = (word for word in said if len(word) > 2 or not (word.isascii() and word.isalpha()))
    return {_ENDING.sub("", word)[:_STEM] if word.isalpha() else word for word in telling}


def parts_of(message: str) -> list[set[str]]:
    """Return the subjects of each sentence or clause that may be a request of its own."""
    return list(filter(None, map(subjects, _BETWEEN_PARTS.split(message[-_SAMPLE:]))))


def leaves_out_a_part(request: str, message: str) -> bool:
    """Tell whether the message goes on beyond the request. What comes before is taken for background."""
    if request == message or len(parts := parts_of(message)) < 2:
        return False
    asked = subjects(request)
    covered = [2 * len(part & asked) >= len(part) for part in parts]
    return True in covered and not all(covered[covered.index(True) :])


def says_it_all(request: str, message: str) -> bool:
    """Tell whether the message asks for one thing, all of which is in the request."""
    parts = parts_of(message)
    return len(parts) == 1 and parts[0] <= subjects(request)


def misses_a_step(answer: str, message: str) -> bool:
    """Tell whether the message lays out steps, and the answer has no word on one of the later ones."""
    found = _NEXT_STEP.search(message)
    if found is None:
        return False
    said = subjects(answer)
    return any(said.isdisjoint(part) for part in parts_of(message[found.end() :]))


def misses_a_request(answer: str, message: str) -> bool:
    """Tell whether the message asks for several things, and the answer has no word on one of them."""
    if _NEXT_STEP.search(message):  # A later step shows that those before it were taken.
        return misses_a_step(answer, message)
    if not _BETWEEN_PARTS.search(message.rstrip(" \n.?!")):
        return False
    parts = _requests_in(message)
    if len(parts) < 2:
        return False
    said = subjects(answer)
    # A word that two parts share does not show which of them was answered.
    uses = Counter(word for part in parts for word in part)
    distinct = ({word for word in part if uses[word] == 1} or part for part in parts)
    return any(map(said.isdisjoint, distinct))


def _requests_in(message: str) -> list[set[str]]:
    """Return the parts that ask for something. Greetings, background and a pasted text do not."""
    own_words = _MARKUP.split(message, 1)[0][-_SAMPLE:].strip()
    sentences = [each.strip() for each in _AFTER_SENTENCE.split(own_words)]
    questions = [each for each in sentences if each.endswith(("?", "\uff1f"))]
    orders = [each for each in sentences if each not in questions and _is_order(each)]
    requests = questions + orders if len(orders) <= _MOST_REQUESTS else questions
    return [part for each in requests or sentences[-1:] for part in parts_of(each)]


def _is_order(sentence: str) -> bool:
    return len(sentence.split()) > 2 and not (_STATEMENT.match(sentence) or _BACKGROUND.match(sentence))


def misses_a_part(answer: str, message: str) -> bool:
    """Tell whether the message has several parts or steps, and the answer has no word on one of them."""
    parts = parts_of(message)
    return (len(parts) > 1 and any(map(subjects(answer).isdisjoint, parts))) or misses_a_step(answer, message)
