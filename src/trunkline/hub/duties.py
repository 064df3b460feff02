"""Work that a hub does again and again, for as long as it runs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from trunkline.core.beats import to_next
from trunkline.core.errors import Unavailable
from trunkline.store.notices import until_set

log = logging.getLogger(__name__)

Duty = Callable[[], Awaitable[None]]


async def repeat(duty: Duty, seconds: Callable[[], float], woken: asyncio.Event | None = None) -> None:
    """Do it now, and then on each beat or when `woken` is set. One round's failure does not end the rest."""
    woken = woken or asyncio.Event()
    while True:
        try:
            with suppress(Unavailable):
                await duty()
        except Exception:
            log.exception("%s failed", duty.__qualname__)
        await until_set(woken, to_next(seconds()))
