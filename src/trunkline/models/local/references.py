"""What "the second one" and "it" point to in the conversation."""

import re
from collections.abc import Sequence

from trunkline.core.requests import HistoryMessage
from trunkline.core.tools import Option
from trunkline.models.local.lookups import OptionIndex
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
    """Return the indexes that a match of `PLACE` stands for."""
    if found["few"]:
        return list(range(NUMBERS[found["few"].lower()]))
    if found["word"]:
        return [_PLACES.index(found["word"].lower())]
    return [int(found["nth"] or found["number"] or found[0].lower().startswith("top")) - 1]


def points_at_a_row(text: str) -> bool:
    """Tell whether a text says "the second one" or "the second", and not "the first train"."""
    for found in PLACE.finditer(text):
        following = "".join(text[found.end() :].split()[:1])
        stands_alone = text[: found.start()].lower().endswith("the ") and not stems(following)
        if stands_alone or found[0].lower().endswith(" one"):
            return True
    return False


def picked(text: str, offered: Sequence[Option], noun: str = "") -> tuple[Option, list[Span]] | None:
    """Find which of a question's options a reply picks, and by which words."""
    reply = text.strip(" .!#")
    if place := PLACE.search(text):
        at = places_of(place)[0]
    elif re.fullmatch(r"\d", reply):
        at = int(reply) - 1
    else:
        at = 0 if len(offered) == 1 and YES.fullmatch(reply) else len(offered)
    if offered and at < len(offered):
        return offered[at], [place.span() if place else (0, len(text))]
    named = OptionIndex(offered, noun).mentions(text)
    clear = named and len(named[0].options) == 1 and not NEGATION.search(reply)
    return (named[0].options[0], named[0].spans) if clear else None


def at_place(names: OptionIndex, place: int, replies: Sequence[HistoryMessage]) -> list[Option]:
    """Find the option in that row of the last list shown, unless it lists things of another kind."""
    for message in replies:
        lists = [(table or items).splitlines() for table, items in LISTS.findall(message.text)]
        subjects = ([_subject(names, row) for row in rows] for rows in lists)
        if listed := next(filter(any, subjects), None):
            return listed[place] if place < len(listed) else []
        # A table in an answer about one option holds its details, and is no list to pick from.
        if lists and len(names.written_in(message.text.partition("\n")[0])) != 1:
            break
    return []


def is_unlisted(names: OptionIndex, options: Sequence[Option], earlier: Sequence[HistoryMessage]) -> bool:
    """Tell whether a list was shown, and the last one holds none of these options."""
    lists = [each.text for each in earlier if each.role == "assistant" and LISTS.search(each.text)]
    return bool(lists) and not any(option in options for option in names.written_in(lists[0]))


def _subject(names: OptionIndex, row: str) -> list[Option]:
    """Find the option that a row is about: one that starts a cell, with any others in that cell."""
    for text in re.sub(r"^\d+\. ", "", row).split("|"):
        options = names.written_in(text)
        for option in options[:1]:
            known_as = (option.label, str(option.value), *option.aliases)
            if any(stems(text)[: len(stems(name))] == stems(name) != () for name in known_as):
                return options if row.startswith("|") else [option]
    return []


def last_named(
    names: OptionIndex, earlier: Sequence[HistoryMessage], ordinary: set[str], several: bool = False
) -> list[Option]:
    """Find what was talked of last: a reply's subject, or else all that it lists, or what the user named."""
    for message in earlier:
        if message.role == "assistant":
            subject = "" if several else message.text.partition("\n")[0]
            named = names.written_in(subject) or names.written_in(message.text)
        else:
            mentions = names.mentions(message.text, ordinary)
            named = mentions[0].options if mentions else []
        if named:
            return named
    return []
