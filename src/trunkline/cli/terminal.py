"""Showing a turn in a terminal: Markdown as it streams, and which agents are at work."""

import asyncio
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner
from rich.text import Text as Styled

from trunkline.cli.clients import HubClient
from trunkline.core.answers import Answer
from trunkline.core.errors import BadInput
from trunkline.core.events import CallEnded, CallStarted, Event, File, Progress, Started, Turn
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.text import well_formed

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

stdout = Console(highlight=False, markup=False)
stderr = Console(stderr=True, highlight=False, markup=False, style="dim", soft_wrap=True)


def sanitize(text: str) -> str:
    """Remove the characters by which an agent's text could drive the terminal."""
    return _CONTROL.sub("", text)


class _TurnView:
    def __init__(self) -> None:
        self.thread_id: str | None = None
        self._answer = Answer()
        self._working: dict[str, tuple[str, Spinner]] = {}

    def add(self, event: Event) -> None:
        self._answer.add(event)
        match event:
            case Started():
                self.thread_id = event.thread_id
            case CallStarted():
                spinner = Spinner("dots", Styled(sanitize(event.name), "dim"))
                self._working[event.call_id] = (event.name, spinner)
            case Progress() if event.call_id in self._working:
                name, spinner = self._working[event.call_id]
                spinner.update(text=Styled(sanitize(f"{name}: {' '.join(event.text.split())[:200]}"), "dim"))
            case CallEnded():
                self._working.pop(event.call_id, None)

    def __rich__(self) -> RenderableType:
        # Only what fits is drawn, so that a long answer does not slow down as it grows.
        room = max(stdout.height - len(self._working) - 2, 1)
        tail = self._answer.text[-room * stdout.width :].splitlines()[-room:]
        spinners = [spinner for _, spinner in list(self._working.values())]
        return Group(Markdown(sanitize("\n".join(tail)), hyperlinks=False), *spinners)


async def take_turn(
    client: HubClient, message: str, thread_id: str | None, files: Sequence[File], show: bool
) -> Turn:
    """Run one turn. Ctrl-C stops it, and a second Ctrl-C leaves the program."""
    if well_formed(message) != message:
        raise BadInput("The message is not valid UTF-8.")
    view = _TurnView()
    live = show and stdout.is_terminal
    with (
        Live(view, console=stdout, transient=True, refresh_per_second=10) if live else nullcontext(),
        _stoppable(client, view),
    ):
        async for event in client.ask(message, thread_id, files):
            view.add(event)
            if show and not live and isinstance(event, CallStarted):
                stderr.print(f"Asking {sanitize(event.name)}…")
    assert isinstance(event, Turn)
    if show:
        _print(event)
    return event


def _print(turn: Turn) -> None:
    if stdout.is_terminal:
        stdout.print(Markdown(sanitize(turn.reply), hyperlinks=False))
    else:
        print(sanitize(turn.reply), flush=True)
    for source in turn.sources:
        query = source.payload.get("query") if source.uri == DATA_CONTEXT else None
        if query and query.get("text"):
            values = f" with {query['parameters']}" if query.get("parameters") else ""
            stderr.print(sanitize(f"Query by {source.agent}: {' '.join(query['text'].split())}{values}"))


@contextmanager
def _stoppable(client: HubClient, view: _TurnView) -> Iterator[None]:
    loop = asyncio.get_running_loop()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        if view.thread_id is None:
            sys.exit(130)
        asyncio.run_coroutine_threadsafe(client.stop(view.thread_id), loop)

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
