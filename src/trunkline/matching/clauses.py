"""Where one request may end and another begin, judged by wording alone.

The word lists are English. In other languages only punctuation divides a message.
"""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import dropwhile, pairwise

from trunkline.matching.text import COMMON, vocabulary, words

MAX_CLAUSES = 8

_QUESTION = "what whats when where wheres which who whose why how hows"
_AUXILIARY = "am is are was were do does did can could will would should may has have"
_VERBS = vocabulary(
    "add apply book buy calculate call cancel change check compare convert create delete describe draft "
    "email estimate explain fetch find get give help let list look make move open order pay place play "
    "please put read recommend refund remind remove report reset return schedule search see send set share "
    "ship show start stop suggest summarise summarize switch take tell track transfer translate turn "
    "update use write"
)
_ASKING = vocabulary(f"{_QUESTION} {_AUXILIARY} any")
_SPEAKER = vocabulary("i im we my")
_WANTING = vocabulary("need want like wish wonder wondering looking")
_POINTING = vocabulary("it its that those them they their these this one ones there same instead else again")
_FILLER = vocabulary("also and but first hello hey hi just now oh ok okay plus so thanks then")
_EMPTY = (COMMON | _ASKING | _POINTING | _FILLER | _WANTING) | vocabulary(
    "advance advice check clue don dont help idea let no not possible sure thank things think two"
)

_ADDING = r"\b(?:also|plus|then|additionally|after that|by the way|btw)\b"
_JOINING = rf"(?:\b(?:oh,? )?(?:and|but)\b|{_ADDING})"
_BULLET = r"(?<=\n)(?:\d{1,2}[.)]|[-*•]) "
_OPENING = (
    rf"(?:what|when|where|who|why|how)(?:['’]s| (?:{_AUXILIARY.replace(' ', '|')}|many|much|long))"
    r"|(?:can|could|would|will|do|did|should|am|is|are) (?:you|i|it|my|there)"
    r"|i(?: need| want| would|['’]d)|(?:tell|give|show|remind|help) me|please(?! and)"
)
_GAP = re.compile(
    rf"(?:(?P<stop>(?<=[?!.])\s|(?<=[\uff1f\uff01\u3002])|[;\uff1b\n])|[,:]\s|{_JOINING})(?:[\s,;]|{_BULLET}|{_JOINING})*"
    rf"|(?P<bare> (?=(?:{_OPENING})\b))",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"(?:and )?(?:what|how) about |and (?:the|for|in|an?) |same for ", re.IGNORECASE)
_ADDS = re.compile(_ADDING, re.IGNORECASE)
# After one of these, a question is part of the same sentence: "tell me what is due".
_LEADS_ON = vocabulary(
    f"{_QUESTION} {_AUXILIARY} about as ask because if know me of out please see so that to whether you"
)
_PAIRING = vocabulary("between both compare comparing versus vs")


class Break(IntEnum):
    """How plainly a clause is set off from the one before."""

    NONE = 0
    """Only its first words suggest it: "what time is it can you call Ann"."""
    JOINED = 1
    """A comma or "and", which also join the parts of one request."""
    STOP = 2
    """A new sentence or line, or words such as "and also"."""


@dataclass(frozen=True, slots=True)
class Clause:
    start: int
    end: int
    after: Break


def clauses(message: str, verbs: Container[str] = ()) -> list[Clause]:
    """Find the parts of a message that may each be a request. `verbs` are more words that can open one."""
    found: list[Clause] = []
    start = 0
    after = Break.STOP
    for gap in _GAP.finditer(message):
        before = _after_filler(message[max(start, gap.start() - 200) : gap.start()])
        kind = _break_at(gap, before, _after_filler(message[gap.end() :][:100]), verbs)
        if kind is not None:
            found.append(Clause(start, gap.start(), after))
            start = gap.end()
            after = kind
    found.append(Clause(start, len(message), after))
    if len(found) > MAX_CLAUSES:
        middle = slice(MAX_CLAUSES // 2, 1 - MAX_CLAUSES // 2)
        found[middle] = [replace(found[middle][0], end=found[middle][-1].end)]
    return found


def _break_at(gap: re.Match[str], before: list[str], rest: list[str], verbs: Container[str]) -> Break | None:
    """Judge by the words on both sides whether a gap divides two clauses, and how plainly."""
    if not before or len(rest) < 2 or (len(before) < 2 and not gap["stop"]):
        return None
    if gap["bare"]:
        return Break.NONE if min(len(before), len(rest)) >= 3 and _is_complete(before) else None
    if gap["stop"] is not None or _ADDS.search(gap[0]):
        return Break.STOP
    orders = rest[0] in _VERBS or (rest[0] in verbs and _PAIRING.isdisjoint(before))
    return Break.JOINED if orders or rest[0] in _ASKING | _SPEAKER | {"its", "their"} else None


def separate_requests(message: str) -> list[str]:
    """Split a message into clauses, if each is worded as a request and more than a comma joins them."""
    found = clauses(message)
    parts = [message[clause.start : clause.end].strip() for clause in found]
    listed = any(message[one.end : other.start].strip() == "," for one, other in pairwise(found))
    return parts if not listed and all(is_request(part) and has_substance(part) for part in parts) else []


def _after_filler(text: str) -> list[str]:
    return list(dropwhile(lambda word: word in _FILLER, words(text)))


def _is_complete(said: list[str]) -> bool:
    """Tell whether a clause can end here. "How many days" lacks its verb, and "tell me" its question."""
    turning = [word for word in said[-5:] if word in _ASKING]
    return said[-1] not in _LEADS_ON and not (turning and turning[-1] in _QUESTION.split())


def opening(text: str) -> str:
    return next(iter(_after_filler(text)), "")


def is_question(text: str) -> bool:
    return opening(text) in _ASKING - {"do", "have"} or text.rstrip().endswith(("?", "\uff1f"))


def is_request(text: str, verbs: Container[str] = ()) -> bool:
    """Tell whether a text asks or orders, unlike "I bought a coat last week" or "12 Mill Lane"."""
    first = opening(text)
    if first in _SPEAKER:
        return not _WANTING.isdisjoint(words(text)[:6])
    return first in _ASKING or first in _VERBS or first in verbs or is_question(text)


def has_substance(text: str) -> bool:
    """Tell whether a text names something of its own, unlike "can you help?" or "I have no idea why"."""
    return not _EMPTY.issuperset(words(text))


def points_back(text: str) -> bool:
    """Tell whether a text leans on something said before, as "cancel that" does."""
    return not _POINTING.isdisjoint(words(text))


def is_elliptical(text: str) -> bool:
    """Tell whether a text repeats the last request for something else, as "what about Friday?" does."""
    return _ELLIPSIS.match(text) is not None


def may_hold_several(message: str) -> bool:
    """Suspect more than `clauses` does, since "the price and the reviews" may need two agents too."""
    is_joined = "&" in message or not {"and", "also", "plus"}.isdisjoint(words(message)[1:])
    return is_joined or len(clauses(message)) > 1
