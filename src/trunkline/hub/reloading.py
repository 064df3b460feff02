"""Applying changes to the config file's agents and address policy without a restart."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from trunkline.core.beats import to_next
from trunkline.core.errors import TrunklineError
from trunkline.hub.config import Config, load_config

log = logging.getLogger(__name__)

CHECK_SECONDS = 1.0


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


async def watch_config(path: Path, apply: Callable[[Config], Awaitable[None]]) -> None:
    applied = seen = _content(path)
    while True:
        await asyncio.sleep(to_next(CHECK_SECONDS))
        before, seen = seen, _content(path)
        # An editor may be halfway through saving, so the file must hold still first.
        if seen and seen == before != applied:
            applied = seen
            try:
                await apply(load_config(path))
            except TrunklineError as error:
                log.error("The changed config was not applied. %s", error)
            else:
                log.info("Applied `agents` and `network` from %s. Other keys need a restart.", path)
