"""Work that is done again and again. It shares one beat, since waking the process is what costs most."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from trunkline.core.errors import Unavailable

log = logging.getLogger(__name__)

Duty = Callable[[], Awaitable[None]]

_EARLY = 0.01  # a timer may fire just before its time, which must not count as another period


def to_next(period: float) -> float:
    """Return the seconds until the clock's next multiple of `period`."""
    return period + _EARLY - (time.monotonic() + _EARLY) % period


async def repeat(duty: Duty, seconds: Callable[[], float], woken: asyncio.Event | None = None) -> None:
    """Run `duty` now, and then on each beat or when `woken` is set, even after a round has failed."""
    woken = woken or asyncio.Event()
    while True:
        try:
            with suppress(Unavailable):
                await duty()
        except Exception:
            log.exception("%s failed", duty.__qualname__)
        await until_set(woken, to_next(seconds()))


async def until_set(event: asyncio.Event, seconds: float | None) -> None:
    """Wait for the event for at most `seconds`, and then clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
