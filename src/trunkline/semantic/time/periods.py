"""Periods as people write them, in a company's calendar."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from trunkline.semantic.time.calendar import MONTHS, Calendar, moved

FORMS = (
    "last 7 days, this month, last quarter, yesterday, Q3 2026, last fiscal year, since 2026-12-01, "
    "or 2026-11-01 to 2026-11-15"
)

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_TO_DATE = {"wtd": "week", "mtd": "month", "qtd": "quarter", "ytd": "year", "fytd": "fiscal year"}
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_FISCAL = "(?:fiscal|financial)"
_UNIT = rf"hour|day|week|month|(?:{_FISCAL} )?(?:quarter|year)|fy"
_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FISCAL_YEAR = rf"(?:fy ?(?:{_YEAR}|\d\d)|{_FISCAL} (?:year )?{_YEAR})"
_SPAN = (
    rf"(?:(?:the )?(?:last|past|previous) (?:(?:\d{{1,4}}|{_NUMBERS.replace(' ', '|')}) )?(?:{_UNIT})s?"
    rf"|(?:(?:this|(?:the )?current) )?(?:{_UNIT})[ -]to[ -]date|(?:this|(?:the )?current) (?:{_UNIT})"
    rf"|{'|'.join(_TO_DATE)}|today|yesterday"
    rf"|q[1-4] (?:of )?{_FISCAL_YEAR}|{_FISCAL_YEAR}(?:[ -]q[1-4])?"
    rf"|{_YEAR}-\d\d(?:-\d\d)?|{_YEAR}[ -]q[1-4]|(?:{_FISCAL} )?q[1-4](?: (?:of )?{_YEAR})?"
    rf"|(?:{_DAY} (?:{_MONTH})|(?:{_MONTH})(?: {_DAY}\b)?)(?:,? {_YEAR})?|{_YEAR})"
)
_PERIOD = re.compile(
    rf"(?<![\w$€£#-])(?:(?P<always>(?:over |of )?all[ -]time|ever)"
    rf"|(?:between (?P<first>{_SPAN}) and|(?:from )?(?P<from>{_SPAN}) (?:to|through|until)) (?P<last>{_SPAN})"
    r"|(?:(?P<lead>since|after|before|until|up to|as of|in|on|for|from|during|over|within|of) )?"
    rf"(?P<only>{_SPAN}))"
    r"(?![\w-])",
    re.I,
)

Span = tuple[datetime, datetime]


@dataclass(frozen=True, slots=True)
class Period:
    words: str
    start: datetime | None
    end: datetime | None
    """The first moment after the period."""

    @property
    def is_to_date(self) -> bool:
        """Tell whether it leaves out the days of its unit that are still to come."""
        return bool(re.search(r"(to[ -]date|td)$", self.words, re.I))

    @property
    def is_fiscal(self) -> bool:
        return bool(re.search(f"{_FISCAL}|fy", self.words, re.I))


def this_moment() -> datetime:
    """Return the time, rounded up, so that a row written this very second counts."""
    return datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)


def number_in(word: str) -> int | None:
    spelt = _NUMBERS.split()
    return int(word) if word.isdecimal() else spelt.index(word) + 1 if word in spelt else None


def find_period(text: str, now: datetime, calendar: Calendar) -> Period | None:
    """Find the first period that a text names. Return None also if that is no real date."""
    now = now.astimezone(calendar.zone)
    spans = _Spans(calendar, now)
    for found in _PERIOD.finditer(text):
        only = (found["only"] or "").lower()
        lead = (found["lead"] or "").lower()
        # By themselves, these are more often a verb or an amount.
        if re.fullmatch(r"may|march|mar|\d+", only) and lead in ("", "over") and found[0] != text.strip():
            continue
        try:
            if found["always"]:
                return Period(found[0], None, None)
            if only:
                start, end = spans.read(only, now.date())
                sides = {"since": (start, None), "after": (end, None), "before": (None, start)}
                sides |= dict.fromkeys(("until", "up to", "as of"), (None, end))
                return Period(found[0], *sides.get(lead, (start, end)))
            end = spans.read(found["last"], now.date())[1]
            start = spans.read(found["first"] or found["from"], (end - timedelta(seconds=1)).date())[0]
        except (ValueError, OverflowError):
            return None
        return Period(found[0], start, end) if start < end else None
    return None


class _Spans:
    def __init__(self, calendar: Calendar, now: datetime) -> None:
        self._calendar = calendar
        self._now = now

    def read(self, text: str, latest: date) -> Span:
        """A date with no year is the last such date up to `latest`."""
        plain = _TO_DATE.get(text.lower(), text.lower())
        plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)", "", plain.replace("financial", "fiscal"))
        words = re.findall(r"q\d|[a-z]+|\d+", plain.replace("fy", "fiscal year "))
        if words[0] in ("today", "yesterday"):
            return self._whole("day", self._now.date(), -1 if words[0] == "yesterday" else 0)
        unit = next((word.rstrip("s") for word in words if re.fullmatch(f"(?:{_UNIT})s?", word)), None)
        is_back = bool({"last", "past", "previous"} & set(words))
        if "fiscal" in words:
            if not is_back and any(word[-1].isdigit() for word in words):
                return self._named_fiscal(words, latest)
            unit = f"fiscal_{unit}"
        if not unit:
            return self._named(words, latest)
        return self._back(unit, words) if is_back else self._current(unit, 0)

    def _back(self, unit: str, words: list[str]) -> Span:
        count = next((number for word in words if (number := number_in(word)) is not None), None)
        if count == 0:
            raise ValueError("an empty period")
        if unit.startswith("fiscal") or (count is None and ("previous" in words or words[0] == "last")):
            return self._current(unit, -(count or 1))[0], self._current(unit, 0)[0]
        if unit == "hour":
            return self._hours_from(self._now, -(count or 1)), self._now
        return moved(self._now, unit, -(count or 1)), self._now

    def _current(self, unit: str, offset: int) -> Span:
        if unit != "hour":
            return self._whole(unit, self._now.date(), offset)
        start = self._now.replace(minute=0, second=0, microsecond=0)
        return self._hours_from(start, offset), self._hours_from(start, offset + 1)

    def _hours_from(self, moment: datetime, count: int) -> datetime:
        """Unlike days, hours are counted as they pass, also when the clocks change."""
        return (moment.astimezone(UTC) + timedelta(hours=count)).astimezone(self._calendar.zone)

    def _named(self, words: list[str], latest: date) -> Span:
        year = next((int(word) for word in words if re.fullmatch(_YEAR, word)), None)
        numbers = [int(word) for word in words if word.isdigit() and len(word) <= 2]
        if quarter := _quarter_in(words):
            unit = "quarter"
            month = quarter * 3 - 2
        else:
            numbers[:0] = [at for at, name in enumerate(MONTHS, 1) if name[:3] in (it[:3] for it in words)]
            unit = ("year", "month", "day")[len(numbers)]
            month = numbers[0] if numbers else 1
        day = numbers[1] if unit == "day" else 1
        year = year or latest.year - ((month, day) > (latest.month, latest.day))
        return self._whole(unit, date(year, month, day), 0)

    def _named_fiscal(self, words: list[str], latest: date) -> Span:
        given = next((int(word) + 2000 * (len(word) == 2) for word in words if word.isdigit()), None)
        start = self._calendar.fiscal_year_start(given or self._calendar.fiscal_year(latest))
        quarter = _quarter_in(words)
        if not quarter:
            return self._whole("fiscal_year", start, 0)
        start = moved(start, "quarter", quarter - 1)
        return self._whole("fiscal_quarter", start, -4 if start > latest and not given else 0)

    def _whole(self, unit: str, day: date, offset: int) -> Span:
        """Return the calendar unit that holds a day, or one `offset` units from it."""
        start = self._calendar.midnight(self._calendar.first_day(unit, day))
        return moved(start, unit, offset), moved(start, unit, offset + 1)


def _quarter_in(words: list[str]) -> int | None:
    return next((int(word[1]) for word in words if re.fullmatch(r"q\d", word)), None)
