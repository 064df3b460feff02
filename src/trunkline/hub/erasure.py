"""Erasing what was deleted, in transactions so small that no turn waits long for the database.

A deletion begins with one commit that hides the thread or removes the user. Any replica can finish it.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.hub.services import Services
from trunkline.store import erasure, threads
from trunkline.store.database import Database

SETTLE_SECONDS = 30
LONGEST_PAUSE_SECONDS = 0.2


async def in_batches(database: Database, step: Callable[[Connection], bool]) -> None:
    """Commit `step` for as long as it says that more may be left."""
    while True:
        began = time.monotonic()
        if not await database.write(step):
            return
        # Other processes get SQLite's lock only if it is left free for a while.
        await asyncio.sleep(min(time.monotonic() - began, LONGEST_PAUSE_SECONDS))


async def erase_threads(database: Database, hidden: Sequence[str]) -> None:
    for start in range(0, len(hidden), erasure.BATCH_THREADS):
        thread_ids = hidden[start : start + erasure.BATCH_THREADS]
        await in_batches(database, partial(erasure.erase_batch, thread_ids=thread_ids))


async def erase_user(services: Services, user: Asker) -> None:
    """Erase what a removed user left. All of their threads are hidden first, which ends their turns."""
    database = services.database
    hidden: list[str] = []
    while found := await database.read(lambda db: erasure.threads_of(db, user.tenant, user.id)):
        await database.write(partial(threads.hide_threads, thread_ids=found))
        hidden += found
    await services.links.forget(user=user)
    await erase_threads(database, hidden)
    await in_batches(database, partial(erasure.drop_deliveries, user_id=user.id))
    await in_batches(database, partial(erasure.drop_served_tasks, user_id=user.id))


async def finish_erasing(services: Services) -> None:
    """Finish the deletions that were interrupted, in whichever process they began."""
    database = services.database
    for user in await database.read(erasure.unerased_users):
        await erase_user(services, Asker(user.id, user.tenant))
        await database.write(partial(erasure.mark_erased, user_id=user.id, settle_seconds=SETTLE_SECONDS))
    while hidden := await database.read(erasure.hidden_threads):
        await erase_threads(database, hidden)
