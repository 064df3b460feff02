"""A time zone's offsets from UTC, for databases that do not know time zones."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

_WEEK = 7 * 86_400

Change = tuple[datetime, int]
"""A moment in UTC, and the offset in minutes from then on."""


def offset_changes(zone: tzinfo, start: datetime, end: datetime) -> list[Change]:
    """List the offset at `start`, and then each change up to `end`."""
    changes = (change for year in range(start.year, end.year + 1) for change in _changes_in(zone, year))
    return [(start, _offset(zone, start.timestamp())), *(it for it in changes if start < it[0] < end)]


@lru_cache(4096)
def _changes_in(zone: tzinfo, year: int) -> list[Change]:
    first, last = (int(datetime(it, 1, 1, tzinfo=UTC).timestamp()) for it in (year, year + 1))
    changes = []
    for start in range(first, last, _WEEK):
        end = min(start + _WEEK, last)
        after = _offset(zone, end)
        if after != _offset(zone, start):
            second = start + bisect_left(range(start, end), True, key=lambda it: _offset(zone, it) == after)
            changes.append((datetime.fromtimestamp(second, UTC), after))
    return changes


def _offset(zone: tzinfo, second: float) -> int:
    return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) // timedelta(minutes=1)
