"""Keeping tokens and keys for a while, and fetching each once for all who wait."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from trunkline.core.clocks import SteadyClock

T = TypeVar("T")


class ExpiringCache(Generic[T]):
    """A cache whose entries have a deadline. When it is full, the oldest goes."""

    def __init__(self, size: int = 2048) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, tuple[T, float]] = OrderedDict()
        self._clock = SteadyClock()

    def get(self, key: Hashable) -> T | None:
        entry = self._entries.get(key)
        return entry[0] if entry and self._clock.now() < entry[1] else None

    def put(self, key: Hashable, value: T, until: float) -> T:
        """Keep a value until a time on the wall clock. Setting that clock back does not keep it longer."""
        self._entries[key] = value, self._clock.now() + until - time.time()
        self._entries.move_to_end(key)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)
        return value

    def drop(self, key: Hashable) -> None:
        self._entries.pop(key, None)


class SingleFlight(Generic[T]):
    """Callers with the same key share one run. It finishes even if they are all cancelled."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[T]] = {}

    async def run(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await asyncio.shield(self.start(key, work))

    def start(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        if key not in self._running:
            self._running[key] = asyncio.create_task(work())
            self._running[key].add_done_callback(lambda _: self._ended(key))
        return self._running[key]

    def _ended(self, key: Hashable) -> None:
        task = self._running.pop(key)
        if not task.cancelled():
            task.exception()  # Or else asyncio would log it once all its waiters have left.
