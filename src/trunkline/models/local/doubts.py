"""The words of a message that a call leaves unexplained, and that could change what was asked."""

import re
from itertools import pairwise

from trunkline.matching.clauses import clauses, has_substance, is_request
from trunkline.matching.language import CLEARLY_FOREIGN, englishness
from trunkline.models.local.draft import CallDraft
from trunkline.models.local.naming import NEWEST
from trunkline.models.local.references import PRONOUN
from trunkline.models.local.values import amounts
from trunkline.models.local.words import NEGATION, TAKEN, WORD, covered, respelled, stem, stems

_DETERMINER = r"\b(?:the|my|our|that|this|those|these|an?|of|for|about|with)"
_IN_NOUN_PHRASE = re.compile(rf"{_DETERMINER} ((?:(?!{_DETERMINER} )[\w'’{TAKEN}-]+ ){{0,2}})$", re.I)
_CLAUSE_END = re.compile(r"[,.;!?]")
_AND = re.compile(r" (?:and|&|as well as) ", re.I)
_FAREWELL = re.compile(r"\b(?:(?:good)?bye|cheers|regards)\b", re.I)
_SLANG = 6  # A word no longer than this that is in no dictionary is more often slang than foreign.
_NEAR = 80  # This many characters beside a word are looked at.


def negations(draft: CallDraft) -> list[str]:
    """List each negated phrase, unless an argument took it or the tool's examples negate the same word."""
    if draft.tool.checks_wording:
        return []
    usual = {_negated(text, found) for text in draft.examples for found in NEGATION.finditer(text)}
    found = NEGATION.finditer(draft.unsearched)
    unusual = (each for each in found if _negated(draft.unsearched, each) not in usual - {""})
    phrases = [_clause_from(draft.text, each.start()) for each in unusual]
    return [phrase for phrase in phrases if phrase.lower() != "no"]  # "No, the other one" negates nothing.


def is_reversed(draft: CallDraft, negated: list[str]) -> bool:
    """Tell whether an argument came out of a negated phrase, so that the call would do the opposite."""
    return any(draft.text[slice(*span)] in phrase for span in draft.chosen for phrase in negated)


def _clause_from(text: str, start: int) -> str:
    return _CLAUSE_END.split(text[start : start + _NEAR])[0].strip()


def _negated(text: str, negation: re.Match[str]) -> str:
    """Return the word that a negation is about, unless that is an argument."""
    following = _clause_from(text, negation.end()).partition(TAKEN)[0]
    return next(iter(stems(following)), "")


def unknown_names(draft: CallDraft) -> list[str]:
    """List the names and figures that no argument took."""
    if draft.tool.checks_wording:
        return []
    spans = [span for span in draft.dialogue.named if draft.rest[span[0]] != TAKEN]
    spans = [span for span in spans if not draft.familiar.issuperset(stems(draft.text[slice(*span)]))]
    for amount in () if draft.missing else amounts(draft.rest):  # It may be what is asked about anyway.
        if draft.tool.writes or amount.bound or amount.unit == "$" or amount.value >= 100:
            spans.append(amount.span)
    if draft.searched is not None:
        spans += [amount.span for amount in amounts(draft.searched) if amount.bound]  # A limit is no keyword.
    for word in WORD.finditer(draft.rest):
        if draft.dialogue.is_new(word[0]) and (_is_a_name(draft, word) or _may_reverse(draft, word[0])):
            spans.append(word.span())
    return list(dict.fromkeys(draft.text[slice(*span)] for span in sorted(spans)))


def unmet_parts(*drafts: CallDraft) -> list[str]:
    """List the further things that a message asks for, of which a call's tool knows no word."""
    return [part for draft in drafts for part in _unmet_parts(draft)]


def _unmet_parts(draft: CallDraft) -> list[str]:
    if draft.rival or draft.tool.checks_wording or negations(draft) or unknown_names(draft):
        return []  # The user is asked about the message anyway, or the tool reads it by itself.
    ands = [found.span() for found in _AND.finditer(draft.rest)]
    gaps = [(one.end, other.start) for one, other in pairwise(clauses(draft.text))]
    joints = ands + [gap for gap in gaps if draft.text[slice(*gap)].strip() != ","]
    unmet = []
    for part in re.finditer("[^\0]+", covered(draft.text, joints, "\0")) if joints else ():
        said = stems(respelled(draft.rest[slice(*part.span())], draft.dialogue.vocabulary))
        is_item = len(said) < 3 and any(part.start() == end or part.end() == start for start, end in ands)
        asks = (is_item or is_request(part[0])) and has_substance(_FAREWELL.sub("", part[0]))
        if said and draft.familiar.isdisjoint(said) and asks:
            unmet.append(part[0].strip())
    return unmet


def _may_reverse(draft: CallDraft, word: str) -> bool:
    """Tell whether a new word could turn the request round wherever it stands: "unpaid", or a foreign one."""
    opposite = word.lower().startswith("un") and stem(word[2:]) in draft.dialogue.known
    weight = englishness(word, draft.dialogue.dictionary) if draft.dialogue.dictionary else 0
    return opposite or weight <= CLEARLY_FOREIGN or (weight < 0 and len(word) > _SLANG)


def _is_a_name(draft: CallDraft, word: re.Match[str]) -> bool:
    """Tell whether a word that no tool knows is written like a name, or stands where one would."""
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
