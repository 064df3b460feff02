"""Measuring periods on a machine whose clock may be set back."""

import math
import time


class SteadyClock:
    """A clock that never goes back. Only the differences between its own readings mean anything.

    Unlike the monotonic clock it follows the wall clock forwards, so time in which the machine slept counts.
    """

    def __init__(self) -> None:
        self._offset = -math.inf

    def now(self) -> float:
        wall = time.time()
        monotonic = time.monotonic()
        self._offset = max(self._offset, wall - monotonic)
        return monotonic + self._offset
