"""The words of a message that a call leaves unexplained, and that could change what was asked."""

import re

from trunkline.models.local.draft import Draft
from trunkline.models.local.naming import NEWEST
from trunkline.models.local.references import PRONOUN
from trunkline.models.local.values import amounts
from trunkline.models.local.words import NEGATION, TAKEN, WORD, stem, stems

_DETERMINER = r"\b(?:the|my|our|that|this|those|these|an?|of|for|about|with)"
_IN_NOUN_PHRASE = re.compile(rf"{_DETERMINER} ((?:(?!{_DETERMINER} )[\w'’{TAKEN}-]+ ){{0,2}})$", re.I)
_CLAUSE_END = re.compile(r"[,.;!?]")
_NEAR = 80  # how many characters beside a word are looked at


def negations(draft: Draft) -> list[str]:
    """Each negated phrase, unless an argument took it or the tool's examples negate the same word."""
    if draft.tool.checks_wording:
        return []
    usual = {_negated(text, found) for text in draft.examples for found in NEGATION.finditer(text)}
    found = NEGATION.finditer(draft.unsearched)
    unusual = (each for each in found if _negated(draft.unsearched, each) not in usual - {""})
    phrases = [_clause_from(draft.text, each.start()) for each in unusual]
    return [phrase for phrase in phrases if phrase.lower() != "no"]  # "No, the other one" negates nothing.


def _clause_from(text: str, start: int) -> str:
    return _CLAUSE_END.split(text[start : start + _NEAR])[0].strip()


def _negated(text: str, negation: re.Match[str]) -> str:
    """The word that a negation is about, unless that is an argument."""
    following = _clause_from(text, negation.end()).partition(TAKEN)[0]
    return next(iter(stems(following)), "")


def unknown_names(draft: Draft) -> list[str]:
    """The names and figures that no argument took."""
    if draft.tool.checks_wording:
        return []
    spans = [span for span in draft.scene.named if draft.rest[span[0]] != TAKEN]
    spans = [span for span in spans if draft.strange(draft.text[slice(*span)])]
    for amount in () if draft.missing else amounts(draft.rest):  # It may be what is asked about anyway.
        if draft.tool.writes or amount.bound or amount.unit == "$" or amount.value >= 100:
            spans.append(amount.span)
    for word in WORD.finditer(draft.rest):
        if draft.scene.is_new(word[0]) and _is_a_name(draft, word):
            spans.append(word.span())
    return list(dict.fromkeys(draft.text[slice(*span)] for span in sorted(spans)))


def _is_a_name(draft: Draft, word: re.Match[str]) -> bool:
    """Whether a word that no tool knows is written like a name, or stands where one would."""
    before = draft.rest[: word.start()][-_NEAR:]
    capital = word[0].istitle() and re.search(rf"[\w{TAKEN}] $", before) and not draft.text.istitle()
    if capital or re.search(r"[^\W\da-z]|[a-z]\d|['’]s$", word[0].lower()):
        return True
    if draft.guessed and not (PRONOUN.search(draft.rest) or NEWEST.search(draft.text)):
        return True  # Nothing points at the guess, so any word may be what was meant.
    precedes_a_name = any(start == word.end() + 1 for start, _ in draft.chosen)
    phrase = _IN_NOUN_PHRASE.search(before)
    if not phrase or not all(stem(other) or TAKEN in other for other in phrase[1].split()):
        return precedes_a_name
    unset = any(draft.is_choice(name) and name not in draft.arguments for name in draft.schemas)
    if draft.guessed or (unset and not draft.chosen):
        return True
    follows_a_name = any(end == word.start() - 1 for _, end in draft.chosen)
    is_for_a_name = re.match(rf" for (?:the |my )?{TAKEN}", draft.rest[word.end() :])
    return precedes_a_name or follows_a_name or bool(is_for_a_name)
