"""One of the demo's agents, running as a service in a process of its own."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import typer

from trunkline.core.errors import Failed
from trunkline.demo import agents, services
from trunkline.net.http import Access, Http, origin_of

RESTART_SECONDS = 5
"""This leaves time to see how the hub answers without the agent."""
LONGEST_RESTART_SECONDS = 60


class AgentProcess:
    def __init__(self, name: str, url: str, hub_url: str, folder: Path, model: str | None) -> None:
        self.name = name
        self.url = url
        self.log = folder / f"{name}.log"
        self._folder = folder
        self._command = [sys.executable, "-m", "trunkline", "host", f"{services.__name__}:{name}"]
        self._command += ["--hub", hub_url, "--port", url.rpartition(":")[2]]
        self._command += ["--model", model] if model else []

    def __enter__(self) -> Self:
        self.log.write_bytes(b"")
        self._start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._process.terminate()
        self._process.wait()

    @property
    def pid(self) -> int:
        return self._process.pid

    async def becomes_healthy(self) -> bool:
        """Wait until the agent answers, or its process ends."""
        access = Access(origin_of(self.url), trusted=True)
        async with Http() as http:
            while self._process.poll() is None:
                with suppress(Failed):
                    async with http.request("GET", f"{self.url}/health", access):
                        return True
                await asyncio.sleep(0.1)
        return False

    async def keep_running(self, until: Callable[[], bool]) -> None:
        """Start the agent again whenever it ends, with longer pauses while it fails to start."""
        pause = RESTART_SECONDS
        while True:
            while self._process.poll() is None:  # A Popen has nothing to await.
                await asyncio.sleep(0.5)
            await asyncio.sleep(pause)
            if until():
                return
            typer.echo(f"{self.name} has stopped, and is being started again. Its log is {self.log}.")
            self._start()
            if await self.becomes_healthy():
                typer.echo(f"{self.name} is running again, as process {self.pid}.")
                pause = RESTART_SECONDS
            else:
                pause = min(2 * pause, LONGEST_RESTART_SECONDS)

    def _start(self) -> None:
        environment = os.environ | (agents.TRIAGE_ENVIRONMENT if self.name == "triage" else {})
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
