"""Which of a layer's names a question holds, and which of its words are left over.

With no language model, these become the options of the query tool's lookups. Only whole names count, and
any other word that carries meaning is reported, since ignoring it could give the wrong number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trunkline.core.events import Json
from trunkline.models.local.words import NEGATION, WORD, stem, stems
from trunkline.semantic.joins import fans_out
from trunkline.semantic.layer import GRAINS, Layer, spoken
from trunkline.semantic.query import NONE
from trunkline.semantic.time.periods import Period, number_in

_TOKEN = re.compile(rf"{WORD.pattern}|[,;%]")
_JOINERS = {"and", "or", "by", "per", ",", ";"}
_PARTICLES = {"out", "up"}  # "out for delivery" is not "delivered"
_COMPARING = {"compare", "between", "versus", "vs"}
_GROUPING = {"by", "per", "each", "every", "which", "what", "across"}
_ASKING = set(
    stems(
        "number count total overall list display report break broken down breakdown split group each every "
        "across come came define definition currently current right far make made take took bring "
        "brought generate receive amount figure table ask find calculate altogether same during"
    )
)
_HIGHEST = {"top", "most", "highest", "best", "biggest", "largest"}
_LOWEST = {"bottom", "least", "fewest", "lowest", "worst", "smallest"}
_ADVERBS = dict(zip(("daily", "weekly", "monthly", "quarterly", "yearly"), GRAINS, strict=False))
_LONGEST_NAME = 8
_AGAINST = r"(?:compared (?:with|to)|versus|vs\.?|against) (?:the )?"
_PHRASES = [
    (
        rf"{_AGAINST}(?:(?:previous|prior) year|year before|a year (?:ago|earlier))|year[ -]over[ -]year",
        "compare",
        "previous year",
    ),
    (rf"{_AGAINST}(?:(?:previous|prior) period|period before)", "compare", "previous period"),
    (r"(?:by|per|each) fiscal quarter", "by", "fiscal_quarter"),
    (r"(?:by|per|each) fiscal year", "by", "fiscal_year"),
]


@dataclass(frozen=True, slots=True)
class Phrase:
    """Some words of a question, and what they give one parameter of the query tool."""

    words: str
    parameter: str
    value: Any


@dataclass(frozen=True, slots=True)
class _Name:
    parameter: str
    name: str
    spelling: frozenset[str]
    value: Any = None
    ranked: bool = False
    """It counts only after a word such as "best" or "worst"."""


@dataclass(frozen=True, slots=True)
class _Token:
    word: str
    key: str
    start: int
    end: int


def _tokens(text: str) -> Iterator[_Token]:
    """Filler is left out, unless it is in capitals, as the country US is."""
    shouted = text.isupper() and len(text) > 5
    for found in _TOKEN.finditer(text):
        word = found[0].casefold()
        is_acronym = found[0].isupper() and len(word) > 1 and not shouted
        kept = word in _JOINERS | _PARTICLES or NEGATION.fullmatch(word) or is_acronym
        if key := stem(word) or (word if kept else ""):
            yield _Token(word, key, *found.span())


def _key(tokens: Sequence[_Token]) -> tuple[str, ...]:
    """Make a key that ignores order, so that "delivered orders" is "orders were delivered"."""
    return tuple(sorted(token.key for token in tokens))


def as_alternatives(filters: Sequence[Json]) -> list[Json]:
    """Each value in a question is read as a filter of its own, but "north and south" means either of them."""
    values: dict[tuple[str, str], list[Any]] = {}
    for each in filters:
        values.setdefault((each["dimension"], each["operator"]), []).extend(each["values"])
    return [
        {"dimension": name, "operator": operator, "values": listed}
        for (name, operator), listed in values.items()
    ]


class ParsedQuestion:
    def __init__(
        self, text: str, layer: Layer, values: Mapping[str, Sequence[Any]], period: Period | None
    ) -> None:
        """`values` holds those of each dimension that can be listed, and `period` is the text's first."""
        self._layer = layer
        self.phrases: list[Phrase] = []
        if period:
            self.phrases.append(Phrase(period.words, "period", period.words))
            text = re.sub(rf"(?<!\w){re.escape(period.words)}(?!\w)", ";", text, count=1)
        text = self._read_phrases(text)
        self._text = text
        self._tokens = list(_tokens(text))
        self._free = set(range(len(self._tokens)))
        found = self._longest_names(self._names(values))
        self._read_metrics(found)
        self._read_dimensions(found)
        self._read_comparison()
        self._read_time_and_rank()

    @property
    def unread(self) -> list[str]:
        harmless = _ASKING | _JOINERS | set(stems(" ".join([self._layer.spec.name, *_COMPARING])))
        left = (self._tokens[at] for at in sorted(self._free))
        return [self._text[token.start : token.end] for token in left if token.key not in harmless]

    def _read_phrases(self, text: str) -> str:
        """Read the fixed phrases, and return the text without them."""
        for pattern, parameter, value in _PHRASES:
            if found := re.search(rf"\b(?:{pattern})\b", text, re.I):
                self.phrases.append(Phrase(found[0], parameter, value))
                text = text.replace(found[0], ";", 1)
        return text

    def _names(self, values: Mapping[str, Sequence[Any]]) -> dict[tuple[str, ...], list[_Name]]:
        spec = self._layer.spec
        spelt: list[tuple[str, str, str, Any]] = [
            (parameter, name, text, None)
            for parameter, offered, named in (
                ("metrics", self._layer.metrics, spec.metrics),
                ("by", self._layer.dimensions, spec.dimensions),
            )
            for name in offered
            for text in (name, *named[name].aliases)
        ]
        # In "returns requested last month", the verb names the metric's time column and no status.
        dated = (
            (name, self._layer.time_of(it))
            for name in self._layer.metrics
            if (it := spec.metrics[name]).table
        )
        spelt += (("metrics", name, f"{name} {time}", None) for name, time in dated if time)
        for name, known in values.items():
            spelt += (("filters", name, value, value) for value in known if isinstance(value, str))
        names = defaultdict(list)
        for parameter, name, text, value in spelt:
            tokens = list(_tokens(spoken(text)))
            # An alias such as "best selling" holds a rank, and "worst selling" is the same metric.
            is_alias = parameter == "metrics" and text != name
            ranked = is_alias and len(tokens) > 1 and tokens[0].word in ("best", "worst")
            if ranked:
                tokens = tokens[1:]
            spelling = frozenset(token.word for token in tokens)
            names[_key(tokens)].append(_Name(parameter, name, spelling, value, ranked))
        return names

    def _longest_names(self, names: Mapping[tuple[str, ...], list[_Name]]) -> dict[range, list[_Name]]:
        found = {}
        free = set(self._free)
        for size in range(_LONGEST_NAME, 0, -1):
            for start in range(len(self._tokens) - size + 1):
                places = range(start, start + size)
                candidates = names.get(_key(self._tokens[start : start + size]), [])
                if free.issuperset(places) and (fitting := self._fitting(places, candidates)):
                    found[places] = fitting
                    free -= set(places)
        return dict(sorted(found.items(), key=lambda item: item[0].start))

    def _fitting(self, places: range, names: list[_Name]) -> list[_Name]:
        """Keep names of one kind. The exact spelling wins, so that "returned" is not taken for "returns"."""
        tokens = self._tokens[places.start : places.stop]
        if not places.start or self._tokens[places.start - 1].word not in _HIGHEST | _LOWEST:
            names = [name for name in names if not name.ranked]
        if len(tokens) == 1 and self._is_grammar(places.start):
            names = [name for name in names if name.parameter != "filters"]
        # "Orders with status…" does not name the dimension "order status".
        has_gaps = len(WORD.findall(self._text, tokens[0].start, tokens[-1].end)) > len(tokens)
        inexact = [name for name in names if name.parameter == "metrics"] if has_gaps else names
        fitting = [name for name in names if name.spelling == {token.word for token in tokens}] or inexact
        grouped = [name for name in fitting if name.parameter == "by" and self._is_grouping(places.start)]
        return grouped or [name for name in fitting if name.parameter == fitting[0].parameter]

    def _is_grammar(self, at: int) -> bool:
        """In "rock or jazz" and "with no genre", no state OR and no country NO is meant."""
        token = self._tokens[at]
        in_capitals = self._text[token.start : token.end].isupper() and not self._text.isupper()
        leads_on = any(following.word not in _JOINERS for following in self._tokens[at + 1 : at + 2])
        is_function_word = token.word in _JOINERS or bool(NEGATION.fullmatch(token.word))
        return is_function_word and leads_on and not in_capitals

    def _read_metrics(self, found: Mapping[range, list[_Name]]) -> None:
        """Of metrics that share a word, take the first that the question's dimensions describe directly."""
        spec = self._layer.spec
        describing = [names for names in found.values() if names[0].parameter != "metrics"]

        def misfits(metric: _Name) -> int:
            routes = self._layer.routes.get(spec.metrics[metric.name].table or "", {})
            reached = {table for table, route in routes.items() if route is not None and not fans_out(route)}
            tables = [{spec.dimensions[each.name].table for each in names} for names in describing]
            return sum(map(reached.isdisjoint, tables))

        for places, names in found.items():
            if names[0].parameter == "metrics":
                self._take(places, "metrics", min(names, key=misfits).name)

    def _read_dimensions(self, found: Mapping[range, list[_Name]]) -> None:
        named = {name.name for names in found.values() for name in names if name.parameter == "by"}
        operators: dict[str, str] = {}
        for places, names in found.items():
            if names[0].parameter != "filters":
                continue
            if name := self._nearest([each for each in names if each.name in named] or names):
                before = places.start - 1
                if before in self._free and NEGATION.fullmatch(self._tokens[before].word):
                    self._free.remove(before)
                    operators[name.name] = "is not"
                operator = operators.setdefault(name.name, "is")
                condition = {"dimension": name.name, "operator": operator, "values": [name.value]}
                self._take(places, "filters", condition)
        for places, names in found.items():
            if names[0].parameter != "by":
                continue
            if operators.keys() & {name.name for name in names} and not self._is_grouping(places.start):
                self._free -= set(places)  # as in "the west region"
            elif name := self._nearest(names):
                self._read_dimension(places, name.name)

    def _read_dimension(self, places: range, name: str) -> None:
        """Group by a dimension, except in "with no region" and "region is (none)"."""
        before = places.start - 1
        after = places.stop
        if before in self._free and self._tokens[before].word in ("no", "without"):
            places = range(before, places.stop)
        elif after in self._free and self._tokens[after].word == "none":
            places = range(places.start, after + 1)
        else:
            self._take(places, "by", name)
            return
        self._take(places, "filters", {"dimension": name, "operator": "is", "values": [NONE]})

    def _read_comparison(self) -> None:
        """Values that are compared get a row each."""
        filtered = [phrase.value["dimension"] for phrase in self.phrases if phrase.parameter == "filters"]
        compared = [name for name in filtered if filtered.count(name) > 1]
        cues = [at for at in sorted(self._free) if self._tokens[at].word in _COMPARING]
        if cues and compared:
            self._take(range(cues[0], cues[0] + 1), "by", compared[0])

    def _nearest(self, names: Sequence[_Name]) -> _Name | None:
        """Of dimensions that share a word, find the one closest to the metric, unless two are as close."""
        layer = self._layer
        metrics = layer.parts_of([phrase.value for phrase in self.phrases if phrase.parameter == "metrics"])
        routes = layer.routes[layer.spec.metrics[metrics[0]].table or ""] if metrics else {}

        def distance(name: _Name) -> tuple[int, int]:
            route = routes.get(layer.spec.dimensions[name.name].table)
            return (2, 0) if route is None else (fans_out(route), len(route))

        best = min(names, key=distance)
        return None if any(n.name != best.name and distance(n) == distance(best) for n in names) else best

    def _read_time_and_rank(self) -> None:
        for at in sorted(self._free):
            word = self._tokens[at].word
            if word in _ADVERBS or (word.rstrip("s") in GRAINS and self._is_grouping(at)):
                self._take(range(at, at + 1), "by", _ADVERBS.get(word, word.rstrip("s")))
            elif word == "over" and [token.word for token in self._tokens[at + 1 : at + 2]] == ["time"]:
                self._take(range(at, at + 2), "by", "month")
        if not any(phrase.parameter == "by" for phrase in self.phrases):
            return
        for at in sorted(self._free):
            word = self._tokens[at].word
            if word in _LOWEST:
                self._take(range(at, at + 1), "lowest_first", True)
            elif word in _HIGHEST:
                self._free.remove(at)
            elif at and self._tokens[at - 1].word in ("top", "bottom") and (count := number_in(word[:6])):
                self._take(range(at, at + 1), "top", count)

    def _is_grouping(self, at: int) -> bool:
        before = [word.casefold() for word in WORD.findall(self._text, 0, self._tokens[at].start)]
        return bool(_GROUPING.intersection(before if before[-1:] == ["and"] else before[-1:]))

    def _take(self, places: range, parameter: str, value: Any) -> None:
        self._free -= set(places)
        words = self._text[self._tokens[places[0]].start : self._tokens[places[-1]].end]
        self.phrases.append(Phrase(words, parameter, value))
