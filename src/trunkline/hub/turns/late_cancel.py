"""Canceling a task that is stopped before its agent has named it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

from trunkline.core.agents import Events
from trunkline.core.errors import TrunklineError
from trunkline.core.events import Accepted

NAMING_SECONDS = 120


async def with_late_cancel(
    events: Events,
    cancel: Callable[[Accepted], Awaitable[None]],
    spawn: Callable[[Coroutine[Any, Any, None]], object],
    is_needed: Callable[[], bool] = lambda: True,
) -> Events:
    """The same events. If their reader is stopped before the first, that one is awaited in the background."""
    first = asyncio.ensure_future(anext(events, None))

    async def cancel_once_named() -> None:
        with suppress(TimeoutError, TrunklineError):
            async with aclosing(events), asyncio.timeout(NAMING_SECONDS):
                if isinstance(opening := await first, Accepted) and opening.task_id:
                    await cancel(opening)

    try:
        opening = await asyncio.shield(first)
    except asyncio.CancelledError:
        if is_needed():
            spawn(cancel_once_named())
        else:
            first.cancel()
        raise
    async with aclosing(events):
        if opening is not None:
            yield opening
            async for event in events:
                yield event
