"""What "the second one" and "it" point to in the conversation."""

import re
from collections.abc import Sequence

from trunkline.core.requests import HistoryMessage
from trunkline.core.tools import Option
from trunkline.models.local.lookups import Names
from trunkline.models.local.values import NUMBERS
from trunkline.models.local.words import NEGATION, YES, Span, stems

_PLACES = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
PLACE = re.compile(
    r"\b(?:(?:first|top) (?P<few>two|three)|(?:option|number) (?P<number>\d)|(?:last|top) one"
    rf"|(?:(?P<word>{'|'.join(_PLACES)})|(?P<nth>\d\d?)(?:st|nd|rd|th))"
    r"(?! (?:time|class|page)\b)(?: one)?)\b",
    re.I,
)
PRONOUN = re.compile(r"\b(?:it|its|that|this|them|they|their|those|these|both|same|one|ones)\b", re.I)
ELLIPSIS = re.compile(r"\W*(?:and|(?:and )?(?:what|how) about|same for|only|just|now)\b", re.I)
LISTS = re.compile(r"^\|[-:| ]+\|\n((?:\|.*\n?)+)|((?:^(?:\d+\.|[-*]) (?!\*\*[^*]+:\*\*).*\n?){2,})", re.M)


def places_of(found: re.Match[str]) -> list[int]:
    """The indexes that a match of `PLACE` stands for."""
    if found["few"]:
        return list(range(NUMBERS[found["few"].lower()]))
    if found["word"]:
        return [_PLACES.index(found["word"].lower())]
    return [int(found["nth"] or found["number"] or found[0].lower().startswith("top")) - 1]


def points_at_a_row(text: str) -> bool:
    """Whether it says "the second one" or "the second", unlike "the first train" or "cheapest first"."""
    for found in PLACE.finditer(text):
        following = "".join(text[found.end() :].split()[:1])
        stands_alone = text[: found.start()].lower().endswith("the ") and not stems(following)
        if stands_alone or found[0].lower().endswith(" one"):
            return True
    return False


def picked(text: str, offered: Sequence[Option], noun: str = "") -> tuple[Option, list[Span]] | None:
    """Which of a question's options a reply picks, and by which words."""
    reply, place = text.strip(" .!#"), PLACE.search(text)
    at = places_of(place)[0] if place else int(reply) - 1 if re.fullmatch(r"\d", reply) else len(offered)
    if len(offered) == 1 and YES.fullmatch(reply):
        at = 0
    if offered and at < len(offered):
        return offered[at], [place.span() if place else (0, len(text))]
    named = Names(offered, noun).mentions(text)
    clear = named and len(named[0].options) == 1 and not NEGATION.search(reply)
    return (named[0].options[0], named[0].spans) if clear else None


def at_place(names: Names, place: int, replies: Sequence[HistoryMessage]) -> list[Option]:
    """The option in that row of the last list shown. There is none if that lists things of another kind."""
    for said in replies:
        lists = [(table or items).splitlines() for table, items in LISTS.findall(said.text)]
        subjects = ([_subject(names, row) for row in rows] for rows in lists)
        if listed := next(filter(any, subjects), None):
            return listed[place] if place < len(listed) else []
        # A table in an answer about one option holds its details, and is no list to pick from.
        if lists and len(names.written_in(said.text.partition("\n")[0])) != 1:
            break
    return []


def is_unlisted(names: Names, options: Sequence[Option], earlier: Sequence[HistoryMessage]) -> bool:
    """Whether a list was shown, and the last one holds none of these options."""
    listing = next((said for said in earlier if said.role == "assistant" and LISTS.search(said.text)), None)
    return listing is not None and not any(option in options for option in names.written_in(listing.text))


def _subject(names: Names, row: str) -> list[Option]:
    """The option that a row is about: one that starts a cell, with any others in that cell."""
    for text in re.sub(r"^\d+\. ", "", row).split("|"):
        options = names.written_in(text)
        for option in options[:1]:
            known_as = (option.label, str(option.value), *option.aliases)
            if any(stems(text)[: len(stems(name))] == stems(name) != () for name in known_as):
                return options if row.startswith("|") else [option]
    return []


def last_named(
    names: Names, earlier: Sequence[HistoryMessage], ordinary: set[str], several: bool = False
) -> list[Option]:
    """What was talked of last: a reply's subject, or else all that it lists, or what the user named."""
    for said in earlier:
        if said.role == "assistant":
            subject = "" if several else said.text.partition("\n")[0]
            named = names.written_in(subject) or names.written_in(said.text)
        else:
            named = [option for found in names.mentions(said.text, ordinary)[:1] for option in found.options]
        if named:
            return named
    return []
