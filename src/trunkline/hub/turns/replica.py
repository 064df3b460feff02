"""This process among others: its lease, what they ask of its turns, and taking over theirs."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from trunkline.core.errors import Unavailable
from trunkline.hub.turns.running import RunningTurn
from trunkline.hub.turns.service import Turns
from trunkline.hub.turns.stored import snapshot_of
from trunkline.store import replicas, turns

log = logging.getLogger(__name__)

LEASE_SECONDS = 8.0
RENEW_SECONDS = 2.0
LOOK_SECONDS = 1.0
SNAPSHOT_SECONDS = 0.25


class Replica:
    """A lease only says when a takeover may happen. Safety rests on each turn's fencing number."""

    def __init__(self, owner: Turns, takes_over: bool) -> None:
        self._turns, self._takes_over = owner, takes_over
        self._database, self._id = owner.services.database, owner.services.replica
        self._woken = asyncio.Event()
        self._renewed = time.monotonic()
        self._trust_leases_from = 0.0
        self._strays: set[str] = set()
        self._snapshots: dict[str, int] = {}

    def wake(self) -> None:
        """Look now, since another replica has asked for something."""
        self._woken.set()

    async def renew(self) -> None:
        await self._database.write(lambda db: replicas.renew_lease(db, self._id, LEASE_SECONDS))
        now = time.monotonic()
        if now - self._renewed > LEASE_SECONDS / 2 + RENEW_SECONDS / 2:
            # The database was away, or this process was. Give the others time to renew theirs too.
            self._trust_leases_from = now + 2 * RENEW_SECONDS
        self._renewed = now

    async def check(self) -> None:
        """Raises `Unavailable` unless a turn could be stored now."""
        if self._turns.closing:
            raise Unavailable("The hub is shutting down.")
        try:
            async with asyncio.timeout(RENEW_SECONDS):
                await self.renew()
        except TimeoutError:
            raise Unavailable("The database does not answer.") from None

    async def leave(self) -> None:
        with suppress(Unavailable):
            await self._database.write(lambda db: replicas.end_lease(db, self._id))

    async def keep(self) -> None:
        await self._take_over_orphans()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(SNAPSHOT_SECONDS if self._snapshots else LOOK_SECONDS):
                    await self._woken.wait()
            self._woken.clear()
            try:
                if due := time.monotonic() - self._renewed >= RENEW_SECONDS:
                    await self.renew()
                    await self._take_over_orphans()
                if due or self._turns.running:
                    await self._look_at_own()
            except Unavailable:
                continue
            except Exception:
                log.exception("Looking after turns failed")

    async def _take_over_orphans(self) -> None:
        if self._takes_over and time.monotonic() >= self._trust_leases_from:
            with suppress(Unavailable):
                for row in await self._database.read(replicas.orphaned_turns):
                    await self._take_over(row.id, row.fence)

    async def _take_over(self, turn_id: str, fence: int) -> None:
        if self._turns.closing or turn_id in self._turns.running:
            return
        claim = partial(replicas.take_over, turn_id=turn_id, fence=fence, replica=self._id)
        if row := await self._database.write(claim):
            log.info("Picking up the turn %s", turn_id)
            self._turns.take_up(row)

    async def _look_at_own(self) -> None:
        running = dict(self._turns.running)
        owned = {
            row.id: row for row in await self._database.read(lambda db: replicas.owned_turns(db, self._id))
        }
        for turn_id, turn in running.items():
            if (row := owned.get(turn_id)) is None or row.fence != turn.journal.hold.fence:
                turn.lose()
            elif row.stopping:
                turn.stop()
            elif row.watched:
                await self._save_snapshot(turn)
        self._snapshots = {key: length for key, length in self._snapshots.items() if key in owned}
        # Stored as ours but not running: its caller went away, or its commit was never acknowledged.
        strays = owned.keys() - running.keys() - self._turns.running.keys() - self._turns.expected
        for turn_id in strays & self._strays:
            await self._take_over(turn_id, owned[turn_id].fence)
        self._strays = strays

    async def _save_snapshot(self, turn: RunningTurn) -> None:
        live = turn.live
        if self._snapshots.get(live.turn_id) != len(live.log):
            self._snapshots[live.turn_id], snapshot = len(live.log), snapshot_of(live, turn.reply.text)
            await self._database.write(lambda db: turns.save_snapshot(db, turn.journal.hold, snapshot))
