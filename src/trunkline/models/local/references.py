"""What "the second one" and "it" point to in the conversation."""

import re
from collections.abc import Sequence

from trunkline.core.requests import Said
from trunkline.core.tools import Option
from trunkline.models.local.lookups import Names
from trunkline.models.local.values import NUMBERS
from trunkline.models.local.words import NEGATION, YES, Span

_PLACES = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
PLACE = re.compile(
    r"\b(?:(?:first|top) (?P<few>two|three)|(?:option|number) (?P<number>\d)|(?:last|top) one"
    rf"|(?:(?P<word>{'|'.join(_PLACES)})|(?P<nth>\d\d?)(?:st|nd|rd|th))"
    r"(?! (?:time|class|page)\b)(?: one)?)\b",
    re.I,
)
PRONOUN = re.compile(r"\b(?:it|its|that|this|them|they|their|those|these|both|same|one|ones)\b", re.I)
ELLIPSIS = re.compile(r"\W*(?:and|(?:and )?(?:what|how) about|same for|only|just|now)\b", re.I)
_LISTS = re.compile(r"^\|[-:| ]+\|\n((?:\|.*\n?)+)|((?:^(?:\d+\.|[-*]) (?!\*\*[^*]+:\*\*).*\n?){2,})", re.M)


def places_of(found: re.Match[str]) -> list[int]:
    """The indexes that a match of `PLACE` stands for."""
    if found["few"]:
        return list(range(NUMBERS[found["few"].lower()]))
    if found["word"]:
        return [_PLACES.index(found["word"].lower())]
    return [int(found["nth"] or found["number"] or found[0].lower().startswith("top")) - 1]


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


def at_place(names: Names, place: int, earlier: Sequence[Said], writes: bool) -> list[Option]:
    """What that row of the latest list names. A write never looks past the latest list."""
    for said in earlier:
        lists = [(table or items).splitlines() for table, items in _LISTS.findall(said.text)]
        for rows in lists:
            if place < len(rows) and (named := names.written_in(rows[place])):
                return named[:1]
        if writes and lists:
            break
        if len(named := names.written_in(said.text)) > max(place, 1) and not writes:
            return [named[place]]
    return []


def last_named(
    names: Names, earlier: Sequence[Said], ordinary: set[str], several: bool = False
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
