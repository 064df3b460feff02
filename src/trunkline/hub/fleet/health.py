"""Keeping a sick agent from slowing anyone else."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.http import CallState, current_call

FAILURES_TO_OPEN = 5
OPEN_SECONDS = 10.0
_TIMER_SLACK = 0.02


@dataclass(slots=True)
class WatchedCall(CallState):
    """What the breaker is told about one call."""

    heard: bool = False
    """The agent sent something, so it can be reached, however its task ends."""
    failure: Failure | None = None

    @property
    def was_reached(self) -> bool:
        return self.heard and not self.awaits_server

    @property
    def got_through(self) -> bool:
        """An agent that takes a request and then breaks off was reached. One that falls silent was not."""
        if self.was_reached or self.failure is None:
            return True
        return self.was_accepted if self.failure.is_network_error else self.failure.kind != "timeout"


class Health:
    """One agent's concurrency limit and circuit breaker, in this process.

    Tenants share the breaker, so it counts only what would happen to anyone's call.
    """

    def __init__(self, concurrency: int) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.failures_in_a_row = 0
        self._concurrency = concurrency
        self._next_try = 0.0

    @property
    def is_open(self) -> bool:
        return self.failures_in_a_row >= FAILURES_TO_OPEN

    def follow_edit(self, concurrency: int, moved: bool) -> None:
        """Keep the count. An agent that has `moved` to another address is worth trying at once."""
        if concurrency != self._concurrency:
            self._concurrency = concurrency
            self.slots = asyncio.Semaphore(concurrency)
        if moved:
            self._next_try = 0.0

    def refusal(self) -> Failure | None:
        """While the breaker is open, one call in each period is let through to find out."""
        if not self.is_open:
            return None
        if (wait := self._next_try - time.monotonic()) <= 0:
            self._next_try = time.monotonic() + OPEN_SECONDS
            return None
        text = lazy(
            "it was not called, because its last {count} calls could not get through",
            count=self.failures_in_a_row,
        )
        return Failure("unreachable", text, retryable=True, retry_after=wait)

    @contextmanager
    def watching(self, seconds_left: float, timeout: float) -> Iterator[WatchedCall]:
        """Judge a call that will be canceled in `seconds_left`, to an agent that is allowed `timeout`."""
        attempt = WatchedCall()
        deadline = time.monotonic() + seconds_left
        token = current_call.set(attempt)
        try:
            yield attempt
        except asyncio.CancelledError:
            # A stop, or a deadline that left the agent little of its time, says nothing about it.
            timed_out = time.monotonic() >= deadline - _TIMER_SLACK and seconds_left >= timeout / 2
            if timed_out or attempt.was_reached:
                self._record(attempt, got_through=attempt.was_reached)
            raise
        else:
            self._record(attempt, attempt.got_through)
        finally:
            current_call.reset(token)

    def _record(self, attempt: WatchedCall, got_through: bool) -> None:
        if attempt.lacks_credential:
            self._next_try = 0.0  # the agent was not tried, so the next caller may find out
        elif got_through:
            self.failures_in_a_row = 0
        else:
            self.failures_in_a_row += 1
            self._next_try = time.monotonic() + OPEN_SECONDS
