"""Reading the numbers of a text, whatever its locale."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trunkline.hub.figures import words
from trunkline.hub.figures.labels import LETTER, PLAIN_WORD, without_labels
from trunkline.hub.figures.words import any_of

MAX_DIGITS = 30
FLOAT_DIGITS = 15
"""Later digits are a float's noise, as in 15966.899999999998."""

_NARROW = str.maketrans(
    "０１２３４５６７８９％．￥＄＋－−～٫٬’\u00a0\u202f\u2009", "0123456789%.¥$+--~.,'   "
)
_WIDE_COMMA = re.compile(r"(?<=[０-９])，(?=[０-９]{3})")
_POWER = f"[{''.join([*words.HAN_POWERS, *words.HAN_MYRIADS])}]"
_HAN = f"[{''.join([*words.HAN_DIGITS, *words.HAN_POWERS])}]"
_TENS = any_of(word for word, value in words.NUMBER_WORDS.items() if 20 <= value < 100)
_WORD_START = f"(?-i:{any_of({case[:3] for word in words.NUMBER_WORDS for case in (word, word.title())})})"
# These only save time, by passing over prose.
_PROSE = rf"(?-i:(?!{_WORD_START}){PLAIN_WORD}(?=[A-Za-z]))++"
_MAY_START = (
    r"(?-i:(?![ ]|(?<=[a-zA-Z])[a-z]))"
    rf"(?=[-+–.\d$€£¥₹]|{_HAN}|(?<![{LETTER}])(?=[{LETTER}])(?:[\w$.]{{1,7}}\s?-?\d|{_WORD_START}))"
)
_NUMBER = re.compile(
    rf"""(?P<prose>{_PROSE})|{_MAY_START}
    (?:(?<![\d{LETTER}%])(?<![\d%][ ])(?P<sign>[-+–])(?![ ]))?
    (?:(?<![{LETTER}])(?P<currency>{any_of(words.CURRENCIES)}|百分之)[ ]?(?P<inner_sign>-)?)?
    (?:(?P<han>\d[\d,.]{{0,12}}{_POWER}{{1,2}}(?:\d[\d,]{{0,4}}{_POWER}{{0,2}}){{1,4}})
      |(?P<digits>\d{{1,3}}(?:[ ']\d{{3}}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)
        (?:e(?P<exponent>[+-]?\d\d?)\b)?
      |(?<![{LETTER}])(?:(?P<hundreds>[a-z]{{1,5}})[ ]hundred[ ](?:and[ ])?)?
        (?P<word>(?:{_TENS}-)?{any_of(words.NUMBER_WORDS)})(?![{LETTER}])
      |(?P<spelled_han>{_HAN}(?:{_HAN}|{_POWER}){{0,15}}))
    (?:\*{{0,2}}[ ]?(?P<scale>{any_of(words.SCALES)}(?:\.?(?=[ ]?(?:€|eur))|(?![{LETTER}]))))?
    (?:[多余]?\*{{0,2}}[ -]?(?:de[ ]|d')?(?P<unit>{any_of(words.UNITS)})
      (?:(?<![a-z])|(?![{LETTER}]))(?!(?<=[$€£¥])\d))?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}|\d+|")  # The second is India's.
_DECIMAL_POINT = re.compile(r"\d\.\d\d?(?![.,]?\d)|\d,\d{3},\d")
_DECIMAL_COMMA = re.compile(r"\d,\d\d?(?![.,]?\d)|\d\.\d{3}\.\d")
_RANGE = re.compile(rf" ?(?:{words.RANGE}) ?")
_HAN_PART = re.compile(r"[\d.]+|\D")
_YEAR = re.compile(r"199\d|20[0-4]\d")
_OUT_OF = re.compile(r"(?:/ ?|\b(?:out of|von|sur|sobre|top|per|pro|par) |满分 ?)$", re.IGNORECASE)
_COUNTER = re.compile("[件個个人名台条位家款つ]")
_NOUN = re.compile(rf"[ -]?(?!(?:{words.LINKING})\b)[{LETTER}]|[\u4e00-\u9fff]")
_PIECES = re.compile(rf" (?:{words.PIECES})\b|[件個个人名台]", re.IGNORECASE)


class Reading(NamedTuple):
    value: float
    step: float
    """The worth of the last digit that is written."""
    is_whole: bool = True
    """It has no decimals, so zeros at its end may be mere padding."""

    def times(self, factor: float) -> "Reading":
        return Reading(float(f"{self.value * factor:.{FLOAT_DIGITS}g}"), self.step * factor, self.is_whole)


@dataclass(slots=True, eq=False)
class Number:
    start: int
    end: int
    digits: str
    """As they are written, with their separators."""
    readings: list[Reading]
    """It may have several: 1.234 is about one in London, and over a thousand in Berlin."""
    sign: str = ""
    scale: float = 1
    unit: str = ""
    counts: bool = False
    """A word follows that may say what it counts."""
    is_year: bool = False
    is_incidental: bool = False
    """It may be a year, or a manner of speaking as in "two things" and "4.6 out of 5"."""


def read_numbers(text: str) -> Iterator[Number]:
    """Find the numbers that are no labels. Each end of a range is one."""
    text = without_labels(text if text.isascii() else _WIDE_COMMA.sub(",", text).translate(_NARROW))
    points = len(_DECIMAL_POINT.findall(text))
    commas = len(_DECIMAL_COMMA.findall(text))
    decimal_marks = "." if points and not commas else "," if commas and not points else ".,"
    last = None
    for found in _NUMBER.finditer(text):
        for number in () if found["prose"] else _numbers_in(found, decimal_marks):
            if last:
                if _RANGE.fullmatch(text, last.end, number.start):
                    _join_range(last, number)
                yield last
            last = number
    if last:
        yield last


def _numbers_in(found: re.Match[str], decimal_marks: str) -> Iterator[Number]:
    if readings := _readings(found, decimal_marks):
        if number := _with_surroundings(found, readings):
            yield number
    elif found["digits"] and "," in found["digits"]:  # It is a list, such as 10,20,30.
        for item in re.compile(r"[^,]+").finditer(found.string, *found.span("digits")):
            if readings := _parse(item[0], "."):
                yield Number(*item.span(), item[0], readings)


def _readings(found: re.Match[str], decimal_marks: str) -> list[Reading]:
    if word := found["word"]:
        parts = [word.lower()] if word.lower() in words.NUMBER_WORDS else word.lower().split("-")
        hundreds = words.NUMBER_WORDS.get(found["hundreds"].lower(), 1) if found["hundreds"] else 0
        return [Reading(100 * hundreds + sum(words.NUMBER_WORDS.get(part, 0) for part in parts), 1)]
    if han := found["han"] or found["spelled_han"]:
        return _parse_han(han.replace(",", ""))
    readings = _parse(found["digits"], decimal_marks)
    if found["exponent"] or len(found["digits"]) > FLOAT_DIGITS:
        return [reading.times(10.0 ** int(found["exponent"] or 0)) for reading in readings]
    return readings


def _parse(digits: str, decimal_marks: str) -> list[Reading]:
    """Read digits with either decimal mark. If both make sense, the rest of the text decides."""
    if len(digits) > MAX_DIGITS:
        return []
    if digits.isdecimal():
        return [Reading(float(digits), 1.0)]
    is_decided = len(decimal_marks) == 1 or "." not in digits
    readings = []
    for mark, other in (",.", ".,") if decimal_marks == "," else (".,", ",."):
        whole, _, fraction = digits.partition(mark)
        whole = whole.replace(other, "_").replace(" ", "_").replace("'", "_")
        if _GROUPED.fullmatch(whole) and (fraction.isdecimal() or not fraction):
            readings.append(Reading(float(f"{whole}.{fraction}"), 10.0 ** -len(fraction), not fraction))
            if is_decided:
                break
    return readings


def _parse_han(text: str) -> list[Reading]:
    """Read a number such as 1億2000万 or 三百五十."""
    total = section = current = 0.0
    for part in _HAN_PART.findall(text):
        if part in words.HAN_MYRIADS:
            total += (section + current) * words.HAN_MYRIADS[part]
            section = current = 0
        elif part in words.HAN_POWERS:
            section += (current or 1) * words.HAN_POWERS[part]
            current = 0
        elif current or part.count(".") > 1 or part == ".":
            return []
        else:
            current = words.HAN_DIGITS[part] if part in words.HAN_DIGITS else float(part)
    return [Reading(total + section + current, 1).times(1)]


def _with_surroundings(found: re.Match[str], readings: list[Reading]) -> Number | None:
    text = found.string
    start, end = found.span()
    unit = _unit(found)
    if found["spelled_han"] and not (unit or _COUNTER.match(text, end)):
        return None
    scale = words.SCALES.get((found["scale"] or "").rstrip(".").lower(), 1)
    if found[0].endswith(("TEUR", "T€")):
        scale = 1e3
    elif found[0].endswith((" m", " mm", " t")) and not unit:
        scale = 1
        unit = found["scale"]
    scaled = [reading.times(scale) for reading in readings] if scale != 1 else readings
    if found["scale"] in words.DOUBTFUL_SCALES and unit not in words.MONEY:
        scaled += readings
    sign = (found["sign"] or found["inner_sign"] or "").replace("–", "-")
    number = Number(start, end, found["digits"] or "", scaled, sign, scale, unit)
    if not (unit or found["scale"]):
        number.counts = bool(_NOUN.match(text, end))
        is_amount = _PIECES.match(text, end) or (number.counts and number.digits == "2000")
        number.is_year = bool(_YEAR.fullmatch(number.digits)) and not is_amount
    number.is_incidental = number.is_year or _is_incidental(found, number)
    if (markup := found[0].find("*")) > 0:
        number.end = start + markup
    return number


def _unit(found: re.Match[str]) -> str:
    word = found["currency"] or found["unit"] or ""
    is_percent = word == "百分之" or found["scale"] in ("bps", "basis points")
    return "%" if is_percent else words.UNITS.get(word.lower(), "")


def _is_incidental(found: re.Match[str], number: Number) -> bool:
    if number.digits or found["han"]:
        is_limit = number.digits in ("3", "5", "10", "100") and number.scale == 1 and not number.unit
        return is_limit and bool(_OUT_OF.search(found.string, max(number.start - 8, 0), number.start))
    value = number.readings[0].value
    return value == 1 or (not number.unit and (value <= 3 or found[0].lower() in words.DOUBTFUL_WORDS))


def _join_range(low: Number, high: Number) -> None:
    """Share what is written only once, as in "1.2 to 1.5 million" and "$10-20"."""
    if low.is_year or high.is_year:
        return
    if low.scale == 1 and high.scale != 1 and low.readings[0].value * high.scale < high.readings[0].value * 2:
        low.readings = [reading.times(high.scale) for reading in low.readings] + low.readings
        low.scale = high.scale
    low.counts = high.counts
    # A fall is more often two figures side by side, as in "340 and 12%".
    if high.unit and not low.unit and low.readings[0].value <= high.readings[0].value:
        low.unit = high.unit
    elif low.unit and not high.unit and high.start - low.end == 1:
        high.unit = low.unit
