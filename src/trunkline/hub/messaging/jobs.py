"""Work in the outbox that is added only once, keeps its order, and remembers how far it has come."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection

from trunkline.core.events import Json
from trunkline.hub.outbox import Sender
from trunkline.hub.services import Services
from trunkline.store.messaging import jobs
from trunkline.store.schema import encode

QUEUE_SECONDS = 5.0
_LOOK_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Job:
    kind: str
    id: str
    """A second job with this id is dropped. Its sender finds the id in the payload, as `job`."""
    tenant: str | None
    payload: Json = field(default_factory=dict)
    queue: str | None = None
    delay: float = 0
    user_id: str | None = None
    """The account with which it is erased."""
    progress: Json = field(default_factory=dict)
    """What its first attempt starts from."""


class Jobs:
    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._outbox = services.outbox
        self._vault = services.keyring.vault

    @asynccontextmanager
    async def done_by(self, senders: Sequence[Sender]) -> AsyncIterator[None]:
        """At the end, what is being sent may finish, since a message that is cut short could be repeated."""
        for sender in senders:
            self._outbox.register(sender)
        try:
            yield
        finally:
            await self._outbox.retire({sender.kind for sender in senders})

    def store(self, connection: Connection, job: Job) -> str | None:
        """Add a job in the caller's transaction, and return its message's id. Returns None for a repeat."""
        if not jobs.add(connection, job.id, job.queue):
            return None
        payload = job.payload | {"job": job.id}
        message_id = self._outbox.add(
            connection, job.kind, job.tenant, payload, job.delay, user_id=job.user_id
        )
        jobs.change(connection, job.id, message_id=message_id, sealed=self._sealed(job.progress))
        return message_id

    async def add(self, job: Job) -> bool:
        """Add a job that has no delay, and begin it. Returns False for a repeat."""
        return await self._outbox.attempt_after(job.kind, lambda db: self.store(db, job))

    def wake(self) -> None:
        self._outbox.wake()

    async def drop_old(self) -> None:
        await self._database.write(jobs.drop_old)

    async def is_known(self, job_id: str) -> bool:
        return await self._database.read(lambda db: jobs.is_known(db, job_id))

    async def wait_in_queue(self, job_id: str) -> None:
        """Wait for the earlier jobs of its queue, but not for long: their process may have been killed."""
        deadline = time.monotonic() + QUEUE_SECONDS
        while await self._database.read(lambda db: jobs.has_earlier(db, job_id)):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(_LOOK_SECONDS)

    async def put_off(self, job_id: str, seconds: float, progress: Json) -> bool:
        """Move a job's first attempt, and say what it starts from. Returns False if that is too late."""
        return bool(await self._database.write(lambda db: self._move(db, job_id, seconds, progress)))

    async def start(self, kind: str, job_id: str, progress: Json) -> None:
        """Make the first attempt now at a job that was put off."""
        await self._outbox.attempt_after(kind, lambda db: self._move(db, job_id, 0, progress))

    async def progress(self, job_id: str) -> Json:
        sealed = await self._database.read(lambda db: jobs.progress(db, job_id))
        return orjson.loads(self._vault.unseal(sealed)) if sealed else {}

    async def save_progress(self, job_id: str, progress: Json) -> None:
        await self._database.write(lambda db: jobs.change(db, job_id, sealed=self._sealed(progress)))

    def _move(self, connection: Connection, job_id: str, seconds: float, progress: Json) -> str | None:
        if message_id := jobs.set_due(connection, job_id, seconds):
            jobs.change(connection, job_id, sealed=self._sealed(progress))
        return message_id

    def _sealed(self, progress: Json) -> str | None:
        return self._vault.seal(encode(progress)) if progress else None
