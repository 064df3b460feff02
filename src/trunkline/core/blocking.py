"""Running blocking code on threads, so that what is slow holds up only its own callers.

The event loop's default pool has few threads and belongs to everyone, so nothing here depends on it.
"""

import asyncio
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

P = ParamSpec("P")
T = TypeVar("T")

THREADS_PER_OWNER = 32

# Each starts a thread only when none of its own is idle.
_for_computing = ThreadPoolExecutor(min(32, (os.cpu_count() or 1) + 4), "trunkline-compute")
_for_waiting = ThreadPoolExecutor(4096, "trunkline-blocking")
# Two threads that enter one package at different modules can each find it half imported.
_for_importing = ThreadPoolExecutor(1, "trunkline-import")
_loaded: dict[str, Any] = {}
_free_threads: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


async def compute(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run our own work, which needs only the CPU."""
    call = partial(copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_for_computing, call)


async def load_module(name: str) -> Any:
    """Import a heavy module without holding up the event loop."""
    if name not in _loaded:
        _loaded[name] = await asyncio.get_running_loop().run_in_executor(_for_importing, import_module, name)
    return _loaded[name]


async def run_blocking(owner: Hashable, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run code that may wait for long. Past `THREADS_PER_OWNER`, the calls of one owner take turns."""
    loop = asyncio.get_running_loop()
    free = _free_threads.setdefault((loop, owner), asyncio.Semaphore(THREADS_PER_OWNER))

    def ended(future: "asyncio.Future[T]") -> None:
        free.release()
        future.exception()  # asyncio would log it if the caller has left

    await free.acquire()
    running = loop.run_in_executor(_for_waiting, partial(copy_context().run, function, *args, **kwargs))
    running.add_done_callback(ended)
    # A thread cannot be stopped, so it counts against its owner until it ends.
    return await asyncio.shield(running)
