"""Applying changes to the config file's agents and address policy without a restart."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from trunkline.config.imports import forgetting_failed_imports
from trunkline.core.errors import TrunklineError
from trunkline.core.periodic import to_next
from trunkline.hub.config import Config, load_config

log = logging.getLogger(__name__)

CHECK_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 30
APPLY_SECONDS = 120

Apply = Callable[[Config], Awaitable[None]]


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


async def watch_config(path: Path, apply: Apply) -> None:
    """Apply each change. One that fails is tried again, since its cause may be mended outside the file."""
    applied = seen = _content(path)
    problem: str | None = None
    next_try = 0.0
    pause = CHECK_SECONDS
    while True:
        await asyncio.sleep(to_next(CHECK_SECONDS))
        before, seen = seen, _content(path)
        if seen != before:  # an editor may be halfway through saving, so the file must hold still first
            problem = None
            next_try = 0.0
            pause = CHECK_SECONDS
        elif seen and seen != applied and time.monotonic() >= next_try:
            if (problem := await _reload(path, apply, problem)) is None:
                applied = seen
            next_try = time.monotonic() + pause
            pause = min(pause * 2, LONGEST_RETRY_SECONDS)


async def _reload(path: Path, apply: Apply, known_problem: str | None) -> str | None:
    """Returns what went wrong, which is logged unless it is known already."""
    try:
        with forgetting_failed_imports(path.parent):
            async with asyncio.timeout(APPLY_SECONDS):
                await apply(load_config(path))
    except TimeoutError:
        problem = f"Its new agents did not start within {APPLY_SECONDS} s."
    except Exception as error:
        problem = str(error) if isinstance(error, TrunklineError) else repr(error)
    else:
        log.info("Applied `agents` and `network` from %s. Other keys need a restart.", path)
        return None
    if problem != known_problem:
        log.error("The changed config was not applied. %s", problem)
    return problem
