"""Periods as people write them, in UTC. Weeks start on Monday."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

FORMS = (
    "last 7 days, this month, last quarter, yesterday, Q3 2026, since 2026-12-01, or 2026-11-01 to 2026-11-15"
)

_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split()) + "|sept"
_UNIT = "hour|day|week|month|quarter|year"
_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_SPAN = (
    rf"(?:(?:the )?(?:last|past|previous) (?:(?:\d{{1,4}}|{_NUMBERS.replace(' ', '|')}) )?(?:{_UNIT})s?"
    rf"|(?:this|(?:the )?current) (?:{_UNIT})|(?:{_UNIT})[ -]to[ -]date|ytd|today|yesterday"
    rf"|{_YEAR}-\d\d(?:-\d\d)?|q[1-4](?: (?:of )?{_YEAR})?"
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
_IN_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True, slots=True)
class Period:
    words: str
    start: datetime | None
    end: datetime | None
    """The first moment after the period."""


def this_moment() -> datetime:
    """Return the time, rounded up, so that a row written this very second counts."""
    return datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)


def number_in(word: str) -> int | None:
    spelt = _NUMBERS.split()
    return int(word) if word.isdecimal() else spelt.index(word) + 1 if word in spelt else None


def find_period(text: str, now: datetime) -> Period | None:
    """Find the first period that a text names. Return None also if that is no real date."""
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
                start, end = _span(only, now, now)
                sides = {"since": (start, None), "after": (end, None), "before": (None, start)}
                sides |= dict.fromkeys(("until", "up to", "as of"), (None, end))
                return Period(found[0], *sides.get(lead, (start, end)))
            end = _span(found["last"].lower(), now, now)[1]
            start = _span((found["first"] or found["from"]).lower(), now, end - timedelta(seconds=1))[0]
        except (ValueError, OverflowError):
            return None
        return Period(found[0], start, end) if start < end else None
    return None


def _span(text: str, now: datetime, latest: datetime) -> tuple[datetime, datetime]:
    """A date with no year is the last such date up to `latest`."""
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)", "", text.replace("ytd", "this year"))
    words = re.findall(r"[a-z]+\d?|\d+", plain)
    if words[0] in ("today", "yesterday"):
        return _whole("day", now, -1 if words[0] == "yesterday" else 0)
    if unit := next((word.rstrip("s") for word in words if re.fullmatch(f"(?:{_UNIT})s?", word)), None):
        if not {"last", "past", "previous"} & set(words):
            return _whole(unit, now, 0)
        count = number_in(words[-2])
        if count is None and ("previous" in words or words[0] == "last"):
            return _whole(unit, now, -1)
        return _moved(now, unit, -1 if count is None else -count), now
    year = next((int(word) for word in words if re.fullmatch(_YEAR, word)), None)
    numbers = [int(word) for word in words if word.isdigit() and len(word) <= 2]
    if words[0][0] == "q":
        unit = "quarter"
        month = int(words[0][1]) * 3 - 2
    else:
        numbers[:0] = [at for at, name in enumerate(_MONTHS.split(), 1) if name[:3] in (w[:3] for w in words)]
        unit = ("year", "month", "day")[len(numbers)]
        month = numbers[0] if numbers else 1
    day = numbers[1] if unit == "day" else 1
    year = year or latest.year - ((month, day) > (latest.month, latest.day))
    return _whole(unit, datetime(year, month, day, tzinfo=UTC), 0)


def _whole(unit: str, moment: datetime, offset: int) -> tuple[datetime, datetime]:
    """Return the calendar unit that holds a moment, or one `offset` units from it."""
    start = moment.replace(hour=moment.hour if unit == "hour" else 0, minute=0, second=0, microsecond=0)
    if unit == "week":
        start -= timedelta(days=start.weekday())
    elif unit in _IN_MONTHS:
        start = start.replace(month=start.month - (start.month - 1) % _IN_MONTHS[unit], day=1)
    return _moved(start, unit, offset), _moved(start, unit, offset + 1)


def _moved(moment: datetime, unit: str, count: int) -> datetime:
    if unit not in _IN_MONTHS:
        return moment + timedelta(**{f"{unit}s": count})
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _IN_MONTHS[unit], 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))
