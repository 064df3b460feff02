"""What `chat` and `ask` do."""

import asyncio
import logging
import mimetypes
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from trunkline.cli.app import LOCAL_HUB
from trunkline.cli.clients import HubClient, InProcessClient, RemoteClient
from trunkline.cli.terminal import stderr, take_turn
from trunkline.core.errors import ConfigError, TrunklineError
from trunkline.core.event_json import as_json
from trunkline.core.events import File
from trunkline.matching.background import in_background
from trunkline.net.http import Http

if TYPE_CHECKING:
    from trunkline.hub.hub import Hub


@dataclass(frozen=True, slots=True)
class Target:
    """A running hub at `url`, or else one of the command's own if anything describes it."""

    url: str | None
    key: str | None
    config: Path | None
    agents: Sequence[str] | None
    model: str | None
    sample_user: str | None = None

    @property
    def api_key(self) -> str | None:
        return self.key or os.environ.get("TRUNKLINE_KEY") or None

    @property
    def runs_own_hub(self) -> bool:
        described = self.config or self.agents or self.model
        if described and (self.url or self.sample_user):
            running = "--url names a running hub" if self.url else "--as is for the running demo"
            raise ConfigError(f"{running}, so it does not go with --config, --agent or --model.")
        at_hand = Path("trunkline.yaml").exists() or os.environ.get("AGENT_REGISTRY")
        return bool(described or (at_hand and not (self.url or self.key or self.sample_user)))

    def own_hub(self) -> "Hub":
        """Build a hub that leaves a server's turns alone. With no config file, it leaves no file behind."""
        from trunkline.hub.config import load_config
        from trunkline.hub.hub import Hub
        from trunkline.store.database import IN_MEMORY

        config = load_config(self.config)
        if config.file is None:
            config = config.model_copy(update={"database": IN_MEMORY})
        return Hub(config, agents=self.agents or (), model=self.model, takes_over=False)

    @asynccontextmanager
    async def client(self) -> AsyncIterator[HubClient]:
        if self.runs_own_hub:
            logging.basicConfig(format="%(message)s")
            async with self.own_hub() as hub:
                yield InProcessClient(hub)
        else:
            async with Http() as http:
                yield RemoteClient(http, self.url or LOCAL_HUB, self.api_key, self.sample_user)


async def ask_once(
    target: Target, message: str, thread_id: str | None, paths: Sequence[Path], as_data: bool
) -> bool:
    """Ask one question, print the answer, and return whether the turn completed."""
    files = [
        File(path.name, mimetypes.guess_type(path)[0] or "application/octet-stream", path.read_bytes())
        for path in paths
    ]
    async with target.client() as client:
        if not as_data and (note := await client.mode_notice()):
            stderr.print(note)
        turn = await take_turn(client, message, thread_id, files, show=not as_data)
    if as_data:
        print(orjson.dumps(as_json(turn), option=orjson.OPT_INDENT_2).decode())
    return turn.outcome == "completed"


async def converse(target: Target, thread_id: str | None) -> None:
    async with target.client() as client, AsyncExitStack() as stack:
        with suppress(ImportError):
            if sys.stdin.isatty():
                import readline  # noqa: F401  # It turns on arrow keys and history.
                import termios

                # Ctrl-C leaves while the reading thread still has the echo off.
                stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        usage = "/new starts afresh, Ctrl-C stops an answer, Ctrl-D leaves."
        stderr.print(f"{await client.mode_notice()}\n{usage}".strip())
        while (message := await _read_line()) not in (None, "/quit", "/exit"):
            if message == "/new":
                thread_id = None
            elif message:
                try:
                    thread_id = (await take_turn(client, message, thread_id, (), show=True)).thread_id
                except TrunklineError as error:
                    stderr.print(f"Error: {error}")


async def _read_line() -> str | None:
    """Read a line on a thread that does not keep the program alive, so that the hub goes on meanwhile."""
    print()
    try:
        return await asyncio.wrap_future(in_background(lambda: input("> ").strip()))
    except EOFError:
        return None
