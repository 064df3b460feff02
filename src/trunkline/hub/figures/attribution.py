"""Deciding who gave each figure of a reply. In doubt, nobody did."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator, Sequence

from trunkline.core.events import Figure
from trunkline.hub.figures import words
from trunkline.hub.figures.labels import LETTER
from trunkline.hub.figures.numbers import Number, Reading
from trunkline.hub.figures.sources import SENTENCE_END, Given, IndexedSource, Passage, stems

MAX_ROUNDING = 0.07
"""How far a round number such as 2,000 may lie from the figure that it stands for."""
MAX_GAP = 100
SAME_WORDING = 0.34
"""A reply that has less than this share of an answer's words is taken to be its translation."""

_HEDGE_BEFORE = re.compile(
    rf"(?<![{LETTER}])(?:(?P<about>{words.ABOUT})|(?P<above>{words.ABOVE})|(?P<below>{words.BELOW}))"
    r"(?: (?:un|el|los|the))?[. *]*$",
    re.IGNORECASE,
)
_HEDGE_AFTER = re.compile(
    rf"[件個个人名台条 *]{{0,3}}を?(?:(?P<about>{words.ABOUT_AFTER})|(?P<above>{words.ABOVE_AFTER})"
    rf"|(?P<below>{words.BELOW_AFTER}))"
)
_ASIDE = re.compile(r"\W*(?:\w+\W*)?(?:[(（]|\bor ).{0,16}")
# For each kind of hedge, how many steps below and above the written value the true one may lie.
_SPREAD = {None: (0.5, 0.5), "about": (0.5, 0.5), "above": (0.0, 1.0), "below": (1.0, 0.0)}
_MEASURE_OF = {unit: group for group in words.MEASURES for unit in group}

Match = tuple[IndexedSource, Number]


class Attribution:
    """The figures of one reply. More sources can be added, for those that still have none."""

    def __init__(self, reply: str, texts: Sequence[Given]) -> None:
        self._reply = Passage(reply)
        self._open = [number for number in self._reply.numbers if not _is_article(number)]
        self._found: list[Figure] = []
        self._translated: dict[IndexedSource, bool] = {}
        self._quoted: dict[Number, Number] = {}
        """For a source's number, a figure that repeats it exactly."""
        if self._open:
            self.search(texts)

    @property
    def is_complete(self) -> bool:
        return all(number.is_incidental for number in self._open)

    def figures(self) -> list[Figure]:
        own = [
            self._figure(number, Given("", "assistant")) for number in self._open if not number.is_incidental
        ]
        return sorted(self._found + own, key=lambda figure: figure.start)

    def search(self, texts: Sequence[Given]) -> None:
        """Match the figures that have no source yet. Between equal matches, the earlier text wins."""
        wanted = {number.digits for number in self._open}
        sources = [IndexedSource(given, wanted) for given in texts if given.text]
        with_numbers = [source for source in sources if source.numbers]
        for find_matches in (self._exact, self._rounded):
            still_open = []
            for figure in self._open:
                if matches := find_matches(figure, with_numbers):
                    self._found.append(self._figure(figure, self._best(figure, matches).given))
                elif not _is_label(figure, sources):
                    still_open.append(figure)
            self._open = still_open

    def _figure(self, number: Number, given: Given) -> Figure:
        return Figure(self._reply.text[number.start : number.end], given.agent, given.origin, number.start)

    def _exact(self, figure: Number, sources: Sequence[IndexedSource]) -> list[Match]:
        matches = []
        converted = list(_in_other_units(figure))
        for source in sources:
            # A model may copy an agent's separators into a reply in another language.
            same = [number for number in source.written_as(figure.digits) if number.scale == figure.scale]
            for reading in figure.readings:
                same += [number for number in source.equal_to(reading.value) if number not in same]
            matches += [(source, number) for number in same if _may_be_same(figure, number)]
            for reading, unit in converted:
                others = source.equal_to(reading.value)
                matches += [(source, number) for number in others if _is_in(unit, number)]
        matches = [match for match in matches if self._is_same_subject(figure, match)]
        self._quoted |= {number: figure for _, number in matches}
        return matches

    def _is_same_subject(self, figure: Number, match: Match) -> bool:
        """Where an equal value says little, the words around it have to agree as well."""
        source, number = match
        gains_percent = figure.unit == "%" and not number.unit and number.readings[0].is_whole
        bare = number if figure.unit else figure
        is_price_or_count = bare.counts and not words.MONEY.isdisjoint((figure.unit, number.unit))
        if figure.is_incidental or gains_percent or (is_price_or_count and bare.readings[0].value < 100):
            return self._shares_words(figure, match) or self._is_translated(source)
        return True

    def _rounded(self, figure: Number, sources: Sequence[IndexedSource]) -> list[Match]:
        if figure.is_incidental:
            return []
        hedge = self._hedge(figure)
        return [
            (source, number)
            for source in sources
            for reading, value, number in _rounding_to(figure, hedge, source)
            if self._is_likely(figure, hedge, reading, value, (source, number))
        ]

    def _is_likely(
        self, figure: Number, hedge: str | None, reading: Reading, value: float, match: Match
    ) -> bool:
        """One or two digits can match by chance, so the words around them have to agree as well."""
        digits = str(round(reading.value / reading.step))
        significant = len(digits.rstrip("0") if reading.is_whole else digits)
        if significant >= (2 if reading.value > 10_000 else 3):
            return True
        shares_words = self._shares_words(figure, match)
        if other := self._quoted.get(match[1]):
            # A sentence gives one number twice only as an aside, as in "1,234 (about 1,200)".
            first, second = sorted((other, figure), key=lambda number: number.start)
            gap = self._reply.text[first.end : min(second.start, first.end + MAX_GAP)]
            if len(gap) < MAX_GAP and not SENTENCE_END.search(gap):
                return bool(_ASIDE.fullmatch(gap))
            return shares_words
        if not (shares_words or self._is_translated(match[0])):
            return False
        if significant > 1 or (hedge and shares_words):
            return True
        if hedge:
            return abs(value - reading.value) <= 2 * MAX_ROUNDING * value
        has_unit = bool(figure.unit) or reading.value >= 1000 or not reading.is_whole
        return has_unit and abs(value - reading.value) <= MAX_ROUNDING * value

    def _is_translated(self, source: IndexedSource) -> bool:
        if source not in self._translated:
            shared = source.stems & self._reply.stems
            self._translated[source] = len(shared) < SAME_WORDING * len(source.stems) or not source.stems
        return self._translated[source]

    def _shares_words(self, figure: Number, match: Match) -> bool:
        source, number = match
        return not self._reply.context(figure).keys().isdisjoint(source.context(number))

    def _hedge(self, figure: Number) -> str | None:
        text = self._reply.text
        found = _HEDGE_BEFORE.search(text, max(figure.start - 24, 0), figure.start)
        found = found or _HEDGE_AFTER.match(text, figure.end)
        if not found and re.search("[多余]", text[figure.start : figure.end]):
            return "above"
        return found.lastgroup if found else None

    def _best(self, figure: Number, matches: Sequence[Match]) -> IndexedSource:
        """An agent comes before anyone else. Among agents, the unit and the nearest words decide."""
        matches = [match for match in matches if match[0].given.agent] or matches
        if len({source.given.agent for source, _ in matches}) == 1:
            return matches[0][0]
        context = self._reply.context(figure)

        def likeness(match: Match) -> float:
            source, number = match
            theirs = dict.fromkeys(stems(source.given.agent or ""), 1.0) | source.context(number)
            same_form = (figure.unit == number.unit) + (figure.digits == number.digits) / 2
            return same_form + sum(weight * theirs.get(stem, 0) ** 0.5 for stem, weight in context.items())

        return max(matches, key=likeness)[0]


def _is_article(number: Number) -> bool:
    return not number.digits and number.readings[0].value == 1


def _is_label(number: Number, sources: Sequence[IndexedSource]) -> bool:
    """A reply may repeat an id without the word that marked it as one."""
    is_bare = not number.unit and number.scale == 1 and len(number.digits) >= 4
    return is_bare and any(number.digits in source.digit_runs for source in sources)


def _may_be_same(figure: Number, given: Number) -> bool:
    """Equal values are one figure unless their signs or their units differ."""
    if {figure.sign, given.sign} == {"+", "-"} or (figure.is_year and given.is_year):
        return False
    if figure.unit and given.unit:
        return figure.unit == given.unit
    unit, other = (figure.unit, given) if figure.unit else (given.unit, figure)
    return not (unit == "%" and other.counts and other.readings[0].is_whole)


def _in_other_units(figure: Number) -> Iterator[tuple[Reading, str]]:
    """Yield the figure in each unit that differs from its own only in scale. A fraction has no unit."""
    group = _MEASURE_OF.get(figure.unit, {})
    for reading in figure.readings:
        if figure.unit == "%":
            yield reading.times(0.01), ""
        elif not figure.unit and reading.value < 1:
            yield reading.times(100), "%"
        for unit, worth in group.items():
            if unit != figure.unit:
                yield reading.times(group[figure.unit] / worth), unit


def _is_in(unit: str, given: Number) -> bool:
    return given.unit == unit and bool(unit or given.readings[0].step < 1)


def _rounding_to(
    figure: Number, hedge: str | None, source: IndexedSource
) -> Iterator[tuple[Reading, float, Number]]:
    """Find each reading of the figure that is a rounding, with the value and the number that it rounds."""
    for reading in figure.readings:
        for value, number in source.between(*_bounds(reading, hedge)):
            has_lost_unit = number.unit and not figure.unit and figure.counts
            if _may_be_same(figure, number) and not (number.is_year or has_lost_unit):
                yield reading, value, number
    for reading, unit in _in_other_units(figure):
        for value, number in source.between(*_bounds(reading, hedge)):
            if _is_in(unit, number) and (unit or value <= 1):
                yield reading, value, number


def _bounds(reading: Reading, hedge: str | None) -> tuple[float, float]:
    """Return the least and the most that rounds to this."""
    value, step, is_whole = reading
    units = round(value / step)
    padded = step
    while (is_whole or hedge) and units and units % 10 == 0:
        units //= 10
        padded *= 10
    if hedge and units > 5 and units % 5 == 0:
        padded *= 5  # "About 250" may be to the nearest 50.
    limit = max(step, value * MAX_ROUNDING * (2 if hedge in ("above", "below") else 1))
    below, above = (min(padded * share, limit) for share in _SPREAD[hedge])
    slack = value * 1e-12
    return value - below - slack, value + above + slack
