"""Reading a turn's events. The turn belongs to the server: readers come and go."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator

from trunkline.core.agents import joined
from trunkline.core.errors import TrunklineError
from trunkline.core.events import Event, Progress, Replace, Started, Text, Turn

PROGRESS_KEPT = 50


class TurnStream(ABC):
    """Every reader gets `Started`, all that has happened so far, live events, and last the `Turn`."""

    thread_id: str
    turn_id: str

    @abstractmethod
    def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        """Yield all the events that are waiting, or an empty batch after `patience` seconds without any.

        Raises a `TrunklineError` if the turn's end cannot be confirmed.
        """

    async def __aiter__(self) -> AsyncIterator[Event]:
        async for batch in self.batches():
            for event in batch:
                yield event

    async def result(self) -> Turn:
        async for event in self:
            last = event
        assert isinstance(last, Turn)
        return last


class LiveTurn(TurnStream):
    """One log for all readers, so that a slow one costs no memory. What is outdated gets blanked."""

    def __init__(self, thread_id: str, turn_id: str) -> None:
        self.thread_id = thread_id
        self.turn_id = turn_id
        self.log: list[Event | None] = [Started(thread_id, turn_id)]
        self.first_text: float | None = None
        self._replaced_until = 0
        self._progress: deque[int] = deque()
        self._waiters: list[asyncio.Future[None]] = []
        self._ending: Turn | TrunklineError | TurnStream | None = None

    def emit(self, event: Event) -> None:
        if self._ending is not None:
            return
        log = self.log
        if type(event) is Text:
            self.first_text = self.first_text or time.time()
        elif type(event) is Replace:
            for at in range(self._replaced_until, len(log)):
                if isinstance(log[at], Text | Replace):
                    log[at] = None
            self._replaced_until = len(log)
        elif type(event) is Progress:
            self._progress.append(len(log))
            if len(self._progress) > PROGRESS_KEPT:
                log[self._progress.popleft()] = None
        log.append(event)
        self._wake()

    def end(self, ending: Turn | TrunklineError | TurnStream) -> None:
        """End with the stored turn, with an error, or by sending readers on to the turn's new owner."""
        if self._ending is None:
            if isinstance(ending, Turn):
                self.log.append(ending)
            self._ending = ending
            self._wake()

    async def batches(self, patience: float | None = None) -> AsyncIterator[list[Event]]:
        read = 0
        while self._ending is None or read < len(self.log):
            if read == len(self.log):
                await self._changed(patience)
            events = self.log[read:]
            read = len(self.log)
            if events or self._ending is None:
                yield joined([event for event in events if event])
        if isinstance(self._ending, TrunklineError):
            raise self._ending
        if isinstance(self._ending, TurnStream):
            async for batch in self._ending.batches(patience):
                yield [Replace("") if isinstance(event, Started) else event for event in batch]

    async def result(self) -> Turn:
        while self._ending is None:
            await self._changed(None)
        return self._ending if isinstance(self._ending, Turn) else await super().result()

    async def _changed(self, patience: float | None) -> None:
        loop = asyncio.get_running_loop()
        self._waiters.append(waiter := loop.create_future())
        timer = loop.call_later(patience, _settle, waiter) if patience else None
        try:
            await waiter
        finally:
            if timer:
                timer.cancel()

    def _wake(self) -> None:
        while self._waiters:
            _settle(self._waiters.pop())


def _settle(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)
