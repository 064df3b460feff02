"""Measuring programs that are not servers."""

import asyncio
import resource
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from rig.cast import ONE
from rig.chat import Turn, timed_turn
from rig.hubs import ENVIRONMENT, output_of
from rig.measure import Subject, checked


@asynccontextmanager
async def conversing(*command: object, prefix: str = "") -> AsyncIterator[Subject]:
    """A program that reads questions from its input, each after `prefix`, and prints the answers."""
    process = await asyncio.create_subprocess_exec(
        *map(str, command),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        cwd=Path(__file__).parent.parent,
        env=ENVIRONMENT | {"PYTHONUNBUFFERED": "1"},
    )

    async def send(message: str) -> Turn:
        async with timed_turn() as turn:
            process.stdin.write(f"{prefix}{message}\n".encode())
            while not turn.says(ONE.agents[0].answer):
                if not (output := await process.stdout.read(2**16)):
                    raise ValueError(f"the program ended after {turn.reply!r}")
                turn.reply += output.decode()
        return turn

    try:
        yield Subject(process.pid, send, ONE)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def cost_of_asking(*command: object) -> float:
    """Milliseconds of CPU that a command takes to start, answer one question and exit."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    checked(Turn(reply=output_of(*command, ONE.text)), ONE)
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def seconds_to_run(*command: object) -> float:
    began = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - began
