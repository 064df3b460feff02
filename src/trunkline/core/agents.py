"""The one interface of a remote agent, an in-process specialist and the hub's own assistant."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable

from trunkline.core.answers import Answer
from trunkline.core.askers import Asker
from trunkline.core.cards import Card
from trunkline.core.events import Emit, Event, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.core.translation import lazy

Events = AsyncGenerator[Event, None]

OUTCOME_UNKNOWN = lazy(
    "the call was interrupted, and its outcome is unknown: it may or may not have been acted on"
)


class Agent(ABC):
    """A card, and a stream of events for each request.

    The task is complete when the stream ends, unless it held a `Failure`, or ended on a `Question`, a
    `SignIn` or an `Approval`. A failure is yielded, not raised. Closing a stream only stops listening.
    """

    card: Card
    screens_messages = False
    """It decides what is stored of a message, so its server must not keep the message's words."""

    @abstractmethod
    def ask(self, request: Request) -> Events: ...

    async def follow(self, request: Request) -> Events:
        """Yield the whole answer of the task `request.task_id`, which was sent before. Sends no message."""
        yield Failure("disconnected", OUTCOME_UNKNOWN)

    async def cancel(self, request: Request) -> None:  # noqa: B027 (most agents end with their stream)
        """Ask the agent to stop the task `request.task_id`. It may carry on all the same."""

    async def erase_user(self, asker: Asker) -> bool:
        """Have a remote agent erase what it holds for a removed user. Returns False if it has no way to."""
        return False

    async def answer(self, request: Request | str) -> Answer:
        """Ask, and wait for all of it."""
        answer = Answer()
        async for event in self.ask(Request(request) if isinstance(request, str) else request):
            answer.add(event)
        return answer


def joined(events: list[Event], *, keep_kinds: bool = False) -> list[Event]:
    """Join each run of text into one event. `keep_kinds` leaves `Data` and its like as they are."""
    result: list[Event] = []
    run: list[str] = []
    for event in events:
        if isinstance(event, Text) and (type(event) is Text or not keep_kinds):
            run.append(event.delta)
            continue
        if run:
            result.append(Text("".join(run)))
            run = []
        result.append(event)
    return [*result, Text("".join(run))] if run else result


async def streamed(work: Callable[[Emit], Awaitable[None]]) -> Events:
    """Run `work`, and yield what it emits. Closing the stream cancels it."""
    waiting: list[Event] = []
    changed = asyncio.Event()

    def emit(event: Event) -> None:
        waiting.append(event)
        changed.set()

    task = asyncio.ensure_future(work(emit))
    task.add_done_callback(lambda _: changed.set())
    try:
        while waiting or not task.done():
            await changed.wait()
            changed.clear()
            batch = joined(waiting, keep_kinds=True)
            waiting.clear()
            for event in batch:
                yield event
        task.result()
    finally:
        task.cancel()
