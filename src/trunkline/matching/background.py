"""Long jobs that run off the event loop, and that a process may leave unfinished when it exits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_steps = ThreadPoolExecutor(1, "trunkline-matching")


def in_background(job: Callable[[], R]) -> Future[R]:
    """Run `job` on a thread that exit does not wait for. One waiter giving up does not cancel it."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="trunkline-matching", daemon=True).start()
    return future


def step(work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a short part of a job that exit does wait for: ending a thread inside native code aborts."""
    return _steps.submit(work, *args, **kwargs).result()
