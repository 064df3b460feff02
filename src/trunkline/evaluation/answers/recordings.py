"""Finding the recording for a call, although another model words its request differently."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from trunkline.a2a.client.values import as_list
from trunkline.core.events import Json
from trunkline.core.requests import whole_numbers
from trunkline.core.text import clipped
from trunkline.core.words import UNSPACED, WORD, folded
from trunkline.hub.cases.format import RecordedCall
from trunkline.matching.text import COMMON
from trunkline.matching.word_lists import FOREIGN_GRAMMAR

_FIX = "Add it under the turn's `calls`, record the case with --live --record FILE, or run with --live."
_NUMBER = re.compile(r"\d+")
_THOUSANDS_MARK = re.compile(r"(?<=\d)[,.](?=\d{3}\b)")
_INNER_WORD = re.compile(r"(?<=[^.!?:\s] )[^\W\d_]{2,}")  # The first of a sentence always has a capital.
_UNSPACED = re.compile(f"[{UNSPACED}]")
_GRAMMAR = COMMON | FOREIGN_GRAMMAR


@dataclass(frozen=True, slots=True)
class Wording:
    in_order: tuple[str, ...]
    words: frozenset[str]
    numbers: frozenset[str]
    names: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Wording":
        digits = _NUMBER.findall(_THOUSANDS_MARK.sub("", folded(text)))
        numbers = frozenset(number.lstrip("0") for number in digits)
        names = frozenset(folded(word) for word in _INNER_WORD.findall(text) if word[0].isupper())
        in_order = tuple(WORD.findall(folded(text)))
        return cls(in_order, frozenset(in_order) | names, numbers, names)

    def contradicts(self, other: "Wording") -> bool:
        """Tell whether each has a number, or each a name, that the other lacks: order 12 and order 13."""
        other_numbers = self.numbers - other.numbers and other.numbers - self.numbers
        return bool(other_numbers or (self.names - other.words and other.names - self.words))

    def strays_from(self, recorded: "Wording", message: "Wording") -> bool:
        """Tell whether it has lost the user's numbers, or differs from the recording in one of their words.

        That finds the names that have no capital: "weather in paris" and "weather in tokyo".
        """
        if recorded.numbers & message.numbers and not self.numbers:
            return True
        ours, theirs = self._own_phrases(recorded), recorded._own_phrases(self)
        for place in ours.keys() & theirs.keys():
            are_users = [phrase <= message.words for phrase in (ours[place], theirs[place])]
            # Where each character counts as a word, most rewordings would look like this.
            if all(are_users) or (any(are_users) and not _UNSPACED.search("".join(ours[place]))):
                return True
        return False

    def _own_phrases(self, other: "Wording") -> dict[tuple[str, str], frozenset[str]]:
        """Find the phrases that the other lacks and that hold no grammar, by the words on either side."""
        runs = [list(run) for _, run in groupby(("", *self.in_order, ""), (other.words | {""}).__contains__)]
        return {
            (runs[at - 1][-1], runs[at + 1][0]): frozenset(runs[at])
            for at in range(1, len(runs), 2)
            if _GRAMMAR.isdisjoint(runs[at])
        }

    def is_part_of(self, other: "Wording") -> bool:
        """Tell whether it asks about some of the things that the other does, and about no more."""
        has_things = bool(self.numbers or self.names)
        return has_things and self.numbers <= other.numbers and self.names <= other.words

    def likeness(self, other: "Wording") -> float:
        shared_things = len(self.numbers & other.numbers) + len(self.names & other.words)
        return shared_things + len(self.words & other.words) / (len(self.words | other.words) or 1)


class Recordings:
    """One turn's recorded calls. The unused one that is most like a call answers it."""

    def __init__(self, calls: Sequence[RecordedCall], message: str) -> None:
        self._calls = calls
        self._message = Wording.of(message)
        self._used: set[int] = set()
        self.problems: list[str] = []

    def for_agent(self, agent: str, request: str) -> RecordedCall | None:
        asked = Wording.of(request)
        own = {at: call for at, call in enumerate(self._calls) if call.agent == agent}
        wordings = {at: Wording.of(call.request or "") for at, call in own.items()}
        # A model may ask twice, or split what was once a single request.
        fitting = {
            at: recorded
            for at, recorded in wordings.items()
            if not (asked.contradicts(recorded) or asked.strays_from(recorded, self._message))
            and (at not in self._used or asked == recorded or asked.is_part_of(recorded))
        }
        if not fitting:
            self._note_missing(f"agent {agent}", request, [call.request or "" for call in own.values()])
        return self._take(asked, fitting)

    def for_tool(self, tool: str, arguments: Json, defaults: Json) -> RecordedCall | None:
        """An argument that is left out counts as its default."""
        own = {at: call for at, call in enumerate(self._calls) if call.tool == tool}
        given = defaults | _without_nulls(arguments)
        fitting = {
            at: Wording.of(_written(call.arguments))
            for at, call in own.items()
            if self._agree(given, defaults | _without_nulls(call.arguments))
            and (at not in self._used or arguments == call.arguments)
        }
        if not fitting:
            recorded = [_written(call.arguments) for call in own.values()]
            self._note_missing(f"tool {tool}", _written(arguments), recorded)
        return self._take(Wording.of(_written(arguments)), fitting)

    def values_of(self, tool: str, key: str) -> list[Any]:
        """List what an argument of the tool was recorded with."""
        given = [call.arguments.get(key) for call in self._calls if call.tool == tool]
        return [value for each in given for value in as_list(each)]

    def _agree(self, given: Any, recorded: Any) -> bool:
        """Tell whether two arguments ask for the same. Only a text of several words may be reworded."""
        if isinstance(given, dict) and isinstance(recorded, dict):
            keys = given.keys() | recorded.keys()
            return all(self._agree(given.get(key), recorded.get(key)) for key in keys)
        if isinstance(given, list) and isinstance(recorded, list):
            pairs = zip(sorted(given, key=str), sorted(recorded, key=str), strict=False)
            return len(given) == len(recorded) and all(self._agree(*pair) for pair in pairs)
        if isinstance(given, str) and isinstance(recorded, str) and (" " in given or " " in recorded):
            first, second = (Wording.of(f"about {text}") for text in (given, recorded))
            differs = first.contradicts(second) or first.strays_from(second, self._message)
            return len(first.words & second.words) > 1 and not differs
        return folded(str(whole_numbers(given))) == folded(str(whole_numbers(recorded)))

    def _take(self, asked: Wording, fitting: dict[int, Wording]) -> RecordedCall | None:
        if not fitting:
            return None
        best = max(fitting, key=lambda at: (at not in self._used, asked.likeness(fitting[at])))
        self._used.add(best)
        return self._calls[best]

    def _note_missing(self, callee: str, asked: str, recorded: Sequence[str]) -> None:
        problem = f"A call to the {callee} was not recorded: {clipped(asked, 200)!r}."
        if recorded:
            problem += f" The case has only: {', '.join(repr(clipped(each, 200)) for each in recorded[:3])}."
        self.problems.append(f"{problem} {_FIX}")


def _written(arguments: Json) -> str:
    return orjson.dumps(arguments, default=str, option=orjson.OPT_SORT_KEYS).decode()


def _without_nulls(arguments: Json) -> Json:
    return {key: value for key, value in arguments.items() if value is not None}
