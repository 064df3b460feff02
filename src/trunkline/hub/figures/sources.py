"""The numbers that a text gives, ready to be looked up by value."""

# ruff: noqa: RUF001

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from trunkline.core.events import FigureOrigin
from trunkline.hub.figures import words
from trunkline.hub.figures.labels import LETTER, blanked
from trunkline.hub.figures.numbers import Number, read_numbers

CANDIDATES = 8
"""Only so many numbers of a text are compared with a figure, which keeps the work linear."""
CONTEXT_CHARACTERS = 100
CONTEXTS_KEPT = 1000
WHOLE_CHARACTERS = 100_000
"""A model sees less than this of a text. The rest is searched only for figures as the reply writes them."""

_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_JSON = re.compile(r"^```json\n[^`]*|\A\s*[\[{]\s*[\"\d\[{].*", re.MULTILINE | re.DOTALL)
_QUOTED_OR_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|,')
# A table is known by its heading, and a row alone by a word that a comma joins to a number.
# Chinese prose puts no space after a comma either, but its numbers run into words.
_ROW = r"(?=.*,)(?!.*\d[\u3040-\u9fff]).+"
_CSV = re.compile(
    rf'^(?!.*, )(?:(?=.*[^\W\d]"?,"?[^\W\d])(?!.*(?:\d,\d|:)){_ROW}(?:\n{_ROW})+|(?=.*[^\W\d]"?,\d){_ROW})',
    re.MULTILINE,
)
_CODE = re.compile(r"^```(?!json|text|csv|markdown)\w+\n(?:(?!```).*\n?)*", re.MULTILINE)
_SCALE = words.any_of(words.SCALES)
_DECLARED_SCALE = re.compile(
    r"(?-i:(?=[(（_单単A-Z]|(?<![a-z])[iet]))"  # This only saves time, by passing over prose.
    rf"(?:(?:[(（] ?(?:in |en )?(?:[$€£]|usd|eur)? ?|"
    rf"\b(?:in|en) (?=\w{{3}})|_|(?-i:(?<=[a-z])(?=[A-Z][a-z]{4}))|[单単]位[:：] ?)({_SCALE})"
    rf"(?:usd|eur)?(?![{LETTER}])|\b(?:T(?:EUR|€)|en miles))",
    re.IGNORECASE,
)
_STEM = re.compile(rf"((?:[A-Z]{{2,}}|[{LETTER}][a-zß-ÿ]{{2,}}))|([\u30a1-\u30fc\u4e00-\u9fff]{{2}})")
SENTENCE_END = re.compile(r"\n|[.!?] (?=[A-Z])|。")


def stems(text: str) -> set[str]:
    return set(_stems_in_order(text))


def _stems_in_order(text: str) -> list[str]:
    found = (word[:4].lower() or pair for word, pair in _STEM.findall(text))
    return [stem for stem in found if stem not in words.COMMON_STEMS]


class Passage:
    """A text with its numbers."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._contexts: dict[int, dict[str, float]] = {}
        self.numbers = list(read_numbers(self._readable()))
        # A table's heading or a field's name may give the scale for its numbers.
        factors = {words.SCALES.get(word.lower(), 1e3) for word in _DECLARED_SCALE.findall(text)}
        for number in self.numbers if factors else ():
            if number.scale == 1 and (number.unit in words.MONEY or not number.unit):
                number.readings += [each.times(factor) for each in number.readings for factor in factors]

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)

    def context(self, number: Number) -> dict[str, float]:
        """Return the stems of the number's sentence or row. The nearer one is, the more it weighs."""
        if number.start in self._contexts:
            return self._contexts[number.start]
        before = self.text[max(number.start - CONTEXT_CHARACTERS, 0) : number.start]
        before = SENTENCE_END.split(before)[-1]
        after = SENTENCE_END.split(self.text[number.end : number.end + CONTEXT_CHARACTERS], 1)[0]
        weights: dict[str, float] = {}
        for side in (_stems_in_order(before)[::-1], _stems_in_order(after)):
            for distance, stem in enumerate(side, 1):
                weights[stem] = max(weights.get(stem, 0), 1 / distance)
        if len(self._contexts) >= CONTEXTS_KEPT:
            self._contexts.clear()
        self._contexts[number.start] = weights
        return weights

    def _readable(self) -> str:
        """Blank source code, and the commas between the values of JSON and CSV."""
        text = _CODE.sub(blanked, self.text)
        return _CSV.sub(_with_semicolons, _JSON.sub(_with_semicolons, text))


def _with_semicolons(data: re.Match[str]) -> str:
    return _QUOTED_OR_COMMA.sub(lambda found: found[1] or ";", data[0])


@dataclass(frozen=True, slots=True)
class Given:
    """A text that the model could take figures from."""

    text: str
    origin: FigureOrigin
    agent: str | None = None


class IndexedSource(Passage):
    def __init__(self, given: Given, wanted: set[str]) -> None:
        super().__init__(_excerpts(given.text, wanted))
        self.given = given
        self._by_key: defaultdict[float | str, list[Number]] = defaultdict(list)
        for number in self.numbers:
            keys: set[float | str] = {number.digits, *(reading.value for reading in number.readings)}
            for key in keys:
                if len(self._by_key[key]) < CANDIDATES:
                    self._by_key[key].append(number)
        self._values = sorted(key for key in self._by_key if not isinstance(key, str))

    @cached_property
    def digit_runs(self) -> set[str]:
        """Return all that is written in digits, labels included."""
        return set(re.findall(r"\d+", self.text))

    def written_as(self, digits: str) -> list[Number]:
        return self._by_key.get(digits, []) if digits else []

    def equal_to(self, value: float) -> list[Number]:
        return self._by_key.get(value, [])

    def between(self, low: float, high: float) -> list[tuple[float, Number]]:
        first = bisect_left(self._values, low)
        values = self._values[first : min(bisect_right(self._values, high), first + CANDIDATES)]
        return [(value, number) for value in values for number in self._by_key[value]]


def _excerpts(text: str, wanted: set[str]) -> str:
    """Keep a long text's start, and after that the first place where each of the `wanted` digits stand."""
    if len(text) <= WHOLE_CHARACTERS:
        return text
    excerpts = {"": text[:WHOLE_CHARACTERS].rstrip("0123456789.,")}
    for found in _DIGITS.finditer(text, len(excerpts[""])):
        if found[0] in wanted and found[0] not in excerpts:
            before = text[found.start() - CONTEXT_CHARACTERS : found.start()].lstrip("0123456789.,")
            after = text[found.end() : found.end() + CONTEXT_CHARACTERS].rstrip("0123456789.,")
            excerpts[found[0]] = before.rpartition("\n")[2] + found[0] + after.partition("\n")[0]
    return "\n".join(excerpts.values())
