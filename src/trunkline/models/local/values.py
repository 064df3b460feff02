"""Reading numbers, periods, dates, codes and free text out of a message."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from trunkline.core.events import Json
from trunkline.models.local.words import FILLER, TAKEN, WORD, Span, respelled, stem, stems

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = (
    {word: at for at, word in enumerate(f"{_SMALL} sixteen seventeen eighteen nineteen".split())}
    | {word: 20 + 10 * at for at, word in enumerate(_TENS.split())}
    | {"couple": 2, "single": 1}
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "grand": 1000, "k": 1000, "million": 10**6}
_SPELT = "|".join(sorted({*NUMBERS, *_SCALES} - {"k"}, key=len, reverse=True))
DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30, "quarter": 90, "year": 365}
_MOST = r"under|below|(?:less|fewer|cheaper|lower) than|at most|up to|max\w*|within|budget\w*|only have|tops"
_MOST += (
    r"|(?:no|not|nothing|without|n't)(?: \w+){0,3} (?:more than|over|above)|or (?:less|under|below|fewer)"
)
_LEAST = (
    r"over|above|(?:more|higher|better) than|at least|min\w*|\+|(?:or|and) (?:more|up|above|higher|better)"
)
_AMOUNT = re.compile(
    rf"(?:\b(?:(?P<max>{_MOST})|(?P<min>{_LEAST}|between|from))(?:\s(?:of|is|about|around))*\s*)?"
    r"(?<![\w#.])(?P<number>(?P<sign>[$€£]\s?|[x#]|(?<!\S)-)?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d+)?)?"
    rf"(?P<spelt>(?:[\s-]?(?:{_SPELT}|(?<=\d)k)\b){{0,6}}))(?<=\w)x?(?!\w)"
    r"\+?(?:[\s-]?(?P<unit>[$€£%]|(?!or\b|and\b)[a-z]+))?",
    re.I,
)
_AFTER = re.compile(rf"\s*(?:(?P<max>{_MOST})|(?P<min>{_LEAST}))(?!\s*[$€£]?\d)(?!\w)", re.I)
_PERIOD = re.compile(rf"\b(?:(half an?)|last|past|this|previous|an?|the) ({'|'.join(DAYS)})\b", re.I)
_NO_REMARK = r"(?i)\?|^the \w+ one$|\b(?:no\W+wait|never ?mind|actually no)\b"
_ADDRESS_END = (
    rf"(?<=\w{{4}})\.\s|[!?;]|\s[-–—]+\s|\s(?:{'|'.join(sorted(FILLER - {'the', 'on'}))}|because|not)\b(?!-)"
)
_CURRENCY = set(stems("dollars bucks usd euros pounds quid"))
_CURRENCY_SIGNS = set("$€£")
_MONEY = set(stems("price total cost budget spend amount dollars fee"))
_COUNT = set(stems("quantity qty count limit top n units size number"))
_MONTHS = {name.lower()[:3]: at for at, name in enumerate(calendar.month_abbr) if name}
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:[a-z]*(?:ary|ber|ch|il|ust)|[ety])?"
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:(?P<iso>\d{4}-\d\d-\d\d)|(?P<near>yesterday|today|tomorrow)"
    rf"|(?P<weekday>{'|'.join(calendar.day_name)})"
    rf"|(?P<named>{_MONTH} {_NTH}|{_NTH} (?:of )?{_MONTH})(?:,? (?P<year>\d{{4}}))?)\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Amount:
    value: float
    span: Span
    before: str = ""
    unit: str = ""
    """The stem of the next word, or "$" for money."""
    bound: str = ""
    """The bound is "min", "max", or "#" for a number that counts nothing."""
    unit_span: Span = (0, 0)


def amounts(text: str) -> list[Amount]:
    found: list[Amount] = []
    at = 0
    while match := _AMOUNT.search(text, at):
        at = max(match.end("number"), at + 1)
        spelt = re.findall("[a-z]+", match["spelt"].lower())
        before = [word.lower() for word in WORD.findall(text[max(0, match.start() - 40) : match.start()])]
        if not (match["digits"] or spelt) or (spelt == ["one"] and not _counts_one(before, text[at:])):
            continue
        unit = stem(match["unit"] or "")
        sign = (match["sign"] or "").strip()
        money = sign in _CURRENCY_SIGNS or unit in _CURRENCY or match["unit"] in _CURRENCY_SIGNS
        after = _AFTER.match(text, at) or _AFTER.match(text, match.end())
        bound = _bound(match) or _bound(after)
        if found and re.fullmatch(r"\s*(and|to|-)\s*", text[found[-1].span[1] : match.start()]) and not bound:
            # This may be the end of a range, as in "between $10 and 25".
            first = found[-1]
            money = money or (first.unit == "$" and first.bound != "max")
            if first.bound == "min" or (money and not first.bound):
                found[-1] = replace(first, unit="$" if money else first.unit, bound="min")
                bound = "max"
        value = _value(match["digits"] or "0", spelt) * (0.5 if before[-2:] == ["half", "a"] else 1)
        amount = Amount(
            value=-value if sign == "-" else value,
            span=(match.start(), after.end() if after else at),
            before=next(filter(None, map(stem, reversed(before[-3:]))), ""),
            unit="$" if money else unit,
            bound="#" if sign == "#" else bound,
            unit_span=match.span("unit") if unit and (unit in _CURRENCY or not money) else (0, 0),
        )
        found.append(amount)
    for match in _PERIOD.finditer(text):
        found.append(Amount(0.5 if match[1] else 1, match.span(), unit=stem(match[2])))
    return found


def _bound(match: re.Match[str] | None) -> str:
    return next((side for side in ("max", "min") if match and match[side]), "")


def _value(digits: str, spelt: list[str]) -> float:
    value = float(digits.replace(",", ""))
    for word in spelt:
        low = value % 1000
        value = value + NUMBERS[word] if word in NUMBERS else value - low + (low or 1) * _SCALES[word]
    return value


def _counts_one(before: list[str], after: str) -> bool:
    """Tell whether "one" is a number, as it is not in "a warmer one"."""
    if before[-1:] in (["to"], ["just"], ["only"], []):
        return True
    goes_on = re.match(rf"(?i) (?!or\b|and\b)[a-z{TAKEN}]", after)
    return bool(goes_on) and not {"the", "a", "that", "this", "which"} & set(before[-2:])


def fit(amount: Amount, name: str, schema: Json) -> tuple[int, float]:
    """Rate from 0 to 4 how surely an amount is meant for a parameter, and convert it to that one's unit."""
    named = set(stems(name))
    described = named | set(stems(schema.get("description", "")))
    own = next((days for unit, days in DAYS.items() if stem(unit) in named), None)
    said = next((days for unit, days in DAYS.items() if stem(unit) == amount.unit), None)
    if own and said:
        return 4, max(1, round(amount.value * said / own))
    bound = next((side for side in ("min", "max") if any(word.startswith(side) for word in named)), "")
    money = bool(named & _MONEY)
    if own or said or (amount.unit == "$" and not money) or {bound, amount.bound} == {"min", "max"}:
        return 0, 0
    by_unit = amount.unit in described or (amount.unit == "$" and money)
    by_unit |= amount.unit == "star" and stem("rating") in named
    by_unit &= amount.bound != "#"
    by_name = amount.before in named or (amount.before in ("top", "first") and "limit" in named)
    in_range = schema.get("minimum", amount.value) <= amount.value <= schema.get("maximum", amount.value)
    if by_unit or by_name:
        # A bare price is the most that someone would pay, and any other bare figure the least they accept.
        return 3 + (bound == (amount.bound or ("max" if money else "min"))), amount.value
    if bound:
        return 2 * (bound == amount.bound and in_range and amount.unit != "star"), amount.value
    priced = money and (not amount.unit or amount.value % 1)
    return int(bool(named & _COUNT or priced) and not amount.bound), amount.value


def dates(text: str, today: date) -> Iterator[tuple[date, Span]]:
    for found in _DATE.finditer(text):
        with suppress(ValueError):  # such as the 31st of June
            if found["iso"]:
                day = date.fromisoformat(found["iso"])
            elif found["near"]:
                day = today + timedelta(["yesterday", "today", "tomorrow"].index(found["near"].lower()) - 1)
            elif found["weekday"]:
                ahead = (list(calendar.day_name).index(found["weekday"].title()) - today.weekday()) % 7
                past = text[: found.start()].lower().endswith(("last ", "since "))
                day = today + timedelta(ahead - 7 if past else ahead or 7)
            else:
                month = next(at for name, at in _MONTHS.items() if name in found["named"].lower())
                day = date(int(found["year"] or today.year), month, int(re.sub(r"\D", "", found["named"])))
            yield day, found.span()


def code(text: str, name: str, pattern: str) -> re.Match[str] | None:
    """Find the one word that fits the pattern, and looks like a code or follows the parameter's name."""
    words = re.finditer(r"[\w@+-]+(?:[./][\w@+-]+)*", text)
    own = (m for m in words if stem(m[0]) not in ("", *stems(name)))
    fitting = [m for m in own if re.search(pattern, m[0]) or re.search(pattern, m[0].upper())]
    odd = [m for m in fitting if not m[0].isalpha() or (m[0].isupper() and not text.isupper())]
    named = [m for m in fitting if set(stems(text[: m.start()])[-1:]) & set(stems(name))]
    return next((found[0] for found in (odd, named) if len(found) == 1), None)


def marked_text(text: str, name: str) -> tuple[str, Span] | None:
    """Find free text that is quoted, follows the parameter's name, or is a reason or a street address."""
    cues = [r'["“]([^"”]+)["”]']
    if "address" in name:
        start = r"\d+\w?,? (?!to\b)[a-z]|(?:flat|apt|unit|suite|po box)\b"
        street = rf"((?:{start}).*?)(?=,?(?:{_ADDRESS_END})|$)"
        cues += [rf"(?:{lead})\s+{street}" for lead in (r"\bto", r"\b(?:at|is|as|be|use|address)|[:,]")]
    else:
        cues += [rf"\b{re.escape(name.split('_')[-1])}(?: is|:)\s+(.+)", r":\s+(.+)"]
    if re.search("reason|why", name):
        cues.append(r"\b(?:because|since|cause|cos|due to|as(?= i| the))\s+(.+)")
    found = next(filter(None, (re.search(cue, text, re.I | re.S) for cue in cues)), None)
    return (tidied(found[1]), found.span()) if found else None


def trailing_remark(text: str, ordinary: set[str]) -> tuple[str, Span] | None:
    """Find what follows the request itself, as in "cancel it, I found a cheaper one"."""
    for found in re.compile(r"[,.;?!]\s+|\s[-–—]+\s|\ssaying\s").finditer(text, text.rfind(TAKEN) + 1):
        head = text[: found.start()]
        tail = text[found.end() :]
        requests = set(stems(respelled(head, ordinary))) & ordinary
        if requests and set(stems(tail)) - ordinary and not re.search(_NO_REMARK, tail):
            return tidied(tail), (found.start(), len(text))
    return None


def tidied(text: str) -> str:
    return re.sub(r"(?i),?\s(?:please|thanks|thank you|instead)$", "", text.strip().rstrip(".?!")).strip(", ")
