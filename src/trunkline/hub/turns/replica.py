"""This process among others: its lease, what they ask of its turns, and taking over theirs."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from trunkline.core.errors import Unavailable
from trunkline.core.periodic import repeat
from trunkline.hub.turns.running import RunningTurn
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.stored import snapshot_of
from trunkline.store import replicas, turns
from trunkline.store.engine.connection import no_answer

log = logging.getLogger(__name__)

LEASE_SECONDS = 8.0
RENEW_SECONDS = 2.0
LOOK_SECONDS = 1.0
SNAPSHOT_SECONDS = 0.25
READY_SECONDS = 3.0


class Replica:
    """A lease only says when a takeover may happen. Safety rests on each turn's fencing number."""

    def __init__(self, owner: Turns, takes_over: bool) -> None:
        self._turns = owner
        self._takes_over = takes_over
        self._database = owner.services.database
        self._id = owner.services.replica
        self._renewed = time.monotonic()
        self._trust_leases_from = 0.0
        self._strays: set[str] = set()
        self._snapshots: dict[str, int] = {}
        self._checking: asyncio.Task[None] | None = None

    async def renew(self) -> None:
        await self._database.write(lambda db: replicas.renew_lease(db, self._id, LEASE_SECONDS))
        now = time.monotonic()
        if now - self._renewed > 2 * RENEW_SECONDS:
            # The database was away, or this process was. Give the others time to renew theirs too.
            self._trust_leases_from = now + 1.5 * RENEW_SECONDS
        self._renewed = now

    async def check(self) -> None:
        """Raises `Unavailable` unless a turn could be stored now. Callers share one write."""
        if self._turns.closing:
            raise Unavailable("The hub is shutting down.")
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._try_write())
        await asyncio.shield(self._checking)

    async def leave(self) -> None:
        with suppress(Unavailable):
            await self._database.write(lambda db: replicas.end_lease(db, self._id))

    async def keep(self) -> None:
        """Each duty has a loop of its own, so that no other can delay the lease."""
        async with asyncio.TaskGroup() as duties:
            duties.create_task(self._database.notices.listen())
            duties.create_task(repeat(self.renew, lambda: RENEW_SECONDS))
            duties.create_task(repeat(self._look_at_own, self._look_seconds, self._notice_of(self._id)))
            if self._takes_over:
                left = self._notice_of(replicas.LEFT)
                duties.create_task(repeat(self._take_over_orphans, lambda: RENEW_SECONDS, left))

    def _notice_of(self, topic: str) -> asyncio.Event:
        heard = asyncio.Event()
        self._database.notices.subscribe(topic, heard.set)
        return heard

    def _look_seconds(self) -> float:
        return SNAPSHOT_SECONDS if self._snapshots else LOOK_SECONDS

    async def _try_write(self) -> None:
        try:
            async with asyncio.timeout(READY_SECONDS):
                await self.renew()
                await self._database.check_room()
        except TimeoutError:
            raise no_answer() from None

    async def _take_over_orphans(self) -> None:
        overlong, orphans = await self._database.read(
            lambda db: (replicas.overlong_leases(db, LEASE_SECONDS), replicas.orphaned_turns(db, self._id))
        )
        for replica in overlong:  # it gets one more lease, which a dead replica will not renew
            await self._database.write(partial(replicas.renew_lease, replica=replica, seconds=LEASE_SECONDS))
        # Whoever has not just renewed cannot tell a dead replica from a database that was away.
        if self._trust_leases_from <= time.monotonic() <= self._renewed + 2 * RENEW_SECONDS:
            await self._take_over(orphans)

    async def _take_over(self, found: Sequence[replicas.Unfinished]) -> None:
        for start in range(0, len(found), replicas.TAKEN_AT_ONCE):
            if self._turns.closing:
                return
            batch = found[start : start + replicas.TAKEN_AT_ONCE]
            for row in await self._database.write(partial(replicas.take_over, found=batch, replica=self._id)):
                log.info("Picking up the turn %s", row.id)
                self._turns.resume(row)

    async def _look_at_own(self) -> None:
        running = dict(self._turns.running)
        owned = {
            row.id: row for row in await self._database.read(lambda db: replicas.owned_turns(db, self._id))
        }
        watched = []
        for turn_id, turn in running.items():
            if (row := owned.get(turn_id)) is None or row.fence != turn.journal.claim.fence:
                if turn.working:
                    await self._let_go(turn)
            elif row.stopping:
                turn.stop()
            elif row.watched:
                watched.append(turn)
        self._snapshots = {key: length for key, length in self._snapshots.items() if key in owned}
        await asyncio.gather(*map(self._save_snapshot, watched))
        # Stored as ours but not running: its caller went away, or its commit was never acknowledged.
        strays = owned.keys() - running.keys() - self._turns.running.keys() - self._turns.expected
        confirmed = strays & self._strays
        self._strays = strays
        await self._take_over([owned[turn_id] for turn_id in confirmed])

    async def _let_go(self, turn: RunningTurn) -> None:
        """A turn that was taken over leaves its tasks running. One whose thread was deleted cancels them."""
        kept = await self._database.read(lambda db: turns.existing_threads(db, [turn.live.thread_id]))
        if not kept:
            turn.stop()
        elif turn.working:  # if it is being finished, that write will tell
            turn.abandon()

    async def _save_snapshot(self, turn: RunningTurn) -> None:
        live = turn.live
        if self._snapshots.get(live.turn_id) != (length := len(live.log)):
            snapshot = snapshot_of(live, turn.draft.shown_text)
            await self._database.write(lambda db: turns.write_turn(db, turn.journal.claim, snapshot=snapshot))
            self._snapshots[live.turn_id] = length
