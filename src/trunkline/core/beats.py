"""A common beat for periodic duties. Waking the process costs more than most of them do."""

import time

_EARLY = 0.01  # a timer may fire just before its time, which must not count as another period


def to_next(period: float) -> float:
    """Seconds until the clock's next multiple of `period`."""
    return period + _EARLY - (time.monotonic() + _EARLY) % period
