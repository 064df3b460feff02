"""What `chat` and `ask` do."""

import asyncio
import logging
import mimetypes
import os
import shlex
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import orjson

from trunkline.cli.app import LOCAL_HUB
from trunkline.cli.clients import HubClient, InProcessClient, RemoteClient
from trunkline.cli.terminal import stderr, take_turn
from trunkline.core.errors import BadInput, ConfigError, TrunklineError
from trunkline.core.event_json import as_json
from trunkline.core.events import File
from trunkline.core.text import well_formed
from trunkline.matching.background import in_background
from trunkline.net.http import Http

if TYPE_CHECKING:
    from trunkline.hub.hub import Hub

Verdict = Literal["up", "down", "none"]

_RATING_COMMANDS: dict[str, Verdict] = {"/up": "up", "/down": "down", "/unrate": "none"}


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

    @property
    def keeps_turns(self) -> bool:
        return not self.runs_own_hub or bool(self.config) or Path("trunkline.yaml").exists()

    @property
    def options(self) -> str:
        """The options by which another command finds the same hub and user. A key is not shown."""
        given = {"--url": self.url, "--config": self.config, "--as": self.sample_user}
        shown = "".join(f" {name} {shlex.quote(str(value))}" for name, value in given.items() if value)
        return f"{shown} --key KEY" if self.key else shown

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
    elif sys.stderr.isatty() and target.keeps_turns:
        stderr.print(f"To rate it: trunkline rate {turn.turn_id} up|down [COMMENT]{target.options}")
    return turn.outcome == "completed"


async def rate_once(target: Target, turn_id: str, rating: Verdict, comment: str, share: bool | None) -> None:
    async with target.client() as client:
        await _rate(client, turn_id, rating, comment, share)


async def _rate(client: HubClient, turn_id: str, rating: Verdict, comment: str, share: bool | None) -> None:
    """Only a person at a terminal is asked for consent, since a piped line was meant for something else."""
    if well_formed(turn_id + comment) != turn_id + comment:
        raise BadInput("The comment is not valid UTF-8.")
    if rating == "none":
        await client.withdraw_rating(turn_id)
        stderr.print("Your feedback is withdrawn.")
        return
    if share is None and rating == "down" and sys.stdin.isatty():
        answer = await _read_line("May admins read this answer and the conversation before it? [y/N] ")
        share = (answer or "").lower() in ("y", "yes")
    await client.rate(turn_id, rating, comment, bool(share))
    stderr.print(
        "Thank you." + (" Admins may read this answer and the conversation before it." if share else "")
    )


async def converse(target: Target, thread_id: str | None) -> None:
    async with target.client() as client, AsyncExitStack() as stack:
        with suppress(ImportError):
            if sys.stdin.isatty():
                import readline  # noqa: F401  # It turns on arrow keys and history.
                import termios

                # Ctrl-C leaves while the reading thread still has the echo off.
                stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        usage = "/new starts afresh, Ctrl-C stops an answer, Ctrl-D leaves."
        usage += (
            "\n/up or /down rates the last answer, with any comment after it, and /unrate takes that back."
        )
        turn_id = None
        stderr.print(f"{await client.mode_notice()}\n{usage}".strip())
        while (message := await _read_line()) not in (None, "/quit", "/exit"):
            command, _, comment = (message or "").partition(" ")
            try:
                if message == "/new":
                    thread_id = None
                elif command in _RATING_COMMANDS:
                    if turn_id is None:
                        raise BadInput("There is no answer to rate yet.")
                    await _rate(client, turn_id, _RATING_COMMANDS[command], comment, None)
                elif message:
                    turn = await take_turn(client, message, thread_id, (), show=True)
                    thread_id = turn.thread_id
                    turn_id = turn.turn_id
            except TrunklineError as error:
                stderr.print(f"Error: {error}")


async def _read_line(prompt: str = "> ") -> str | None:
    """Read a line on a thread that does not keep the program alive, so that the hub goes on meanwhile."""
    print()
    try:
        return await asyncio.wrap_future(in_background(lambda: input(prompt).strip()))
    except EOFError:
        return None
