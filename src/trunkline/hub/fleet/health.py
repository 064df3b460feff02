"""Keeping a sick agent from slowing anyone else."""

import asyncio
import time

from trunkline.core.events import Failure

FAILURES_TO_OPEN = 5
OPEN_SECONDS = 10.0
_IN_TRANSPORT = ("unreachable", "gateway", "disconnected", "timeout", "busy")


class Health:
    """One agent's concurrency limit and circuit breaker, in this process."""

    def __init__(self, concurrency: int) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.failures_in_a_row = 0
        self._next_try = 0.0

    @property
    def is_open(self) -> bool:
        return self.failures_in_a_row >= FAILURES_TO_OPEN

    def refusal(self) -> Failure | None:
        """While the breaker is open, one call in each period is let through to find out."""
        if not self.is_open:
            return None
        if (wait := self._next_try - time.monotonic()) <= 0:
            self._next_try = time.monotonic() + OPEN_SECONDS
            return None
        text = f"it was not called, because its last {self.failures_in_a_row} calls could not get through"
        return Failure("unreachable", text, retryable=True, retry_after=wait)

    def record(self, failure: Failure | None) -> None:
        if failure and failure.kind in _IN_TRANSPORT:
            self.failures_in_a_row += 1
            self._next_try = time.monotonic() + OPEN_SECONDS
        else:
            self.failures_in_a_row = 0
