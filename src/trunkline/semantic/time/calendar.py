"""When a company's days, weeks and fiscal years begin."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import TypeVar

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "fiscal_quarter": 3, "fiscal_year": 12}

Day = TypeVar("Day", bound=date)


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: tzinfo = UTC
    first_weekday: int = 0
    """Monday is 0."""
    first_fiscal_month: int = 1

    @property
    def is_utc(self) -> bool:
        return str(self.zone) in ("UTC", "Etc/UTC")

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone)

    def first_month(self, grain: str) -> int:
        """Return the month from which a grain's units are counted."""
        return self.first_fiscal_month if grain.startswith("fiscal") else 1

    def first_day(self, grain: str, day: date) -> date:
        """Return the first day of the week, month or other unit that holds a day."""
        if grain == "day":
            return day
        if grain == "week":
            return day - timedelta(days=(day.weekday() - self.first_weekday) % 7)
        return moved(day.replace(day=1), "month", -((day.month - self.first_month(grain)) % MONTHS_IN[grain]))

    def fiscal_year(self, day: date) -> int:
        """A fiscal year is named for the year in which it ends."""
        return day.year + (1 < self.first_fiscal_month <= day.month)

    def fiscal_year_start(self, year: int) -> date:
        return date(year - (self.first_fiscal_month > 1), self.first_fiscal_month, 1)

    def label(self, grain: str, day: date) -> str:
        """Name the unit that begins on a day, such as 2026-12, 2026-Q4 or FY2027."""
        if grain in ("day", "week"):
            return day.isoformat()
        if grain == "month":
            return day.isoformat()[:7]
        year = f"FY{self.fiscal_year(day)}" if grain.startswith("fiscal") else f"{day.year:04}"
        quarter = (day.month - self.first_month(grain)) % 12 // 3 + 1
        return f"{year}-Q{quarter}" if grain.endswith("quarter") else year


def moved(day: Day, unit: str, count: int) -> Day:
    """Move by the wall clock. A day that the new month lacks becomes its last."""
    if unit not in MONTHS_IN:
        return day + timedelta(**{f"{unit}s": count})
    year, month = divmod(day.year * 12 + day.month - 1 + count * MONTHS_IN[unit], 12)
    return day.replace(year=year, month=month + 1, day=min(day.day, monthrange(year, month + 1)[1]))


def first_whole_day(moment: datetime) -> date:
    """Return the first day that begins at or after a moment."""
    return moment.date() + timedelta(days=moment.time() != time())


def as_date(value: object) -> date:
    """Read a day as a driver returns it: a date, a time or ISO 8601 text."""
    return date.fromisoformat(str(value)[:10])
