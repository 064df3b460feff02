"""What must reach someone later. It is stored with the commit that causes it, and any replica delivers it.

A message is delivered at least once, in no fixed order. A receiver can tell a repeat by its id.
"""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from sqlalchemy import Connection

from trunkline.core.errors import Failed, RateLimited, TrunklineError, Unavailable
from trunkline.core.events import Json
from trunkline.core.periodic import repeat
from trunkline.core.requests import new_id
from trunkline.hub.metrics import Metrics
from trunkline.identity.vault import Vault
from trunkline.store import outbox
from trunkline.store.database import Database
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
ATTEMPT_SECONDS = 20.0
CLAIM_SECONDS = 30.0
RETIRE_SECONDS = 5.0
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 3600.0
MAX_AT_ONCE = 32


class Undeliverable(TrunklineError):
    """Trying again would not help."""


class Postponed(Exception):
    """Nothing has failed, but the message is to be taken up again after some seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    tenant: str
    payload: Json
    attempt: int
    """The first is 1."""


@dataclass(frozen=True, slots=True)
class Outcome:
    problem: str | None = None
    """Why the message was not delivered, in words that are safe to show."""
    retry_in: float | None = None


class Sender(ABC):
    """Delivers one kind of message."""

    kind: str
    label: str = ""
    """What the console calls its deliveries."""
    at_once: int = MAX_AT_ONCE
    """How many of them one process attempts together."""
    give_up_seconds: float = 3 * 24 * 3600
    longest_retry_seconds: float = LONGEST_RETRY_SECONDS
    """The longest pause between attempts, unless the receiver asks for more."""

    @abstractmethod
    async def send(self, message: Message) -> None:
        """Raise `Undeliverable` to give up. After any other error, the message is tried again."""

    def describe(self, payload: Json) -> str:
        """Say in a few words, which are no conversation, what a message is. Admins see this if it fails."""
        return ""

    def record(self, connection: Connection, message: Message, outcome: Outcome) -> None:  # noqa: B027
        """Write what follows from an attempt, in the commit that ends it."""


class Outbox:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        metrics: Metrics,
        spawn: Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"],
    ) -> None:
        self._database = database
        self._vault = vault
        self._metrics = metrics
        self._spawn = spawn
        self._senders: dict[str, Sender] = {}
        self._under_way: dict[str, str] = {}
        """The kind of each message that is being attempted here, by its id or a ticket."""
        self._retired: set[str] = set()
        self._woken = asyncio.Event()

    def register(self, sender: Sender) -> None:
        """A replica leaves the kinds that it has no sender for to the others."""
        self._senders[sender.kind] = sender
        self._retired.discard(sender.kind)

    async def retire(self, kinds: set[str]) -> None:
        """Leave these kinds to other replicas, and give the attempts under way a moment to end."""
        self._retired |= kinds
        deadline = time.monotonic() + RETIRE_SECONDS
        while not kinds.isdisjoint(self._under_way.values()) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def add(
        self,
        connection: Connection,
        kind: str,
        tenant: str | None,
        payload: Json,
        delay: float = 0,
        *,
        user_id: str | None = None,
        thread_id: str | None = None,
    ) -> str:
        """Store a message in the caller's transaction, and return its id.

        It is erased with the user whom it is for, and with the thread that it is about.
        """
        sealed = self._vault.seal(encode(payload))
        return outbox.add(
            connection, delay, kind=kind, tenant=tenant, sealed=sealed, user_id=user_id, thread_id=thread_id
        )

    def describe(self, row: AnyRow) -> tuple[str, str]:
        """Return what a stored message's kind is called, and what the message is."""
        if sender := self._senders.get(row.kind):
            return sender.label or row.kind, sender.describe(orjson.loads(self._vault.unseal(row.sealed)))
        return row.kind, ""

    def wake(self) -> None:
        """Call this after a commit that added messages, so that they need not wait for the next poll."""
        self._woken.set()

    async def run(self) -> None:
        await repeat(self._start_due, lambda: POLL_SECONDS, self._woken)

    async def attempt(self, message_id: str, earlier_attempts: int = 0) -> Outcome | None:
        """Try a message at once, even before it is due. Returns None if another replica has it."""
        write = self._database.write
        row = await write(lambda db: outbox.claim(db, message_id, earlier_attempts, CLAIM_SECONDS))
        return await self._attempt_claimed(row) if row else None

    async def attempt_after(self, kind: str, work: Callable[[Connection], str | None]) -> bool:
        """Commit `work`, which may return the id of a new message that is due. Return whether it did.

        If there is room here, the same commit claims the first attempt, which then runs in the background.
        """
        has_room = kind in self._kinds_with_room()

        def write(connection: Connection) -> tuple[str | None, outbox.Claimed | None]:
            message_id = work(connection)
            if message_id and has_room:
                return message_id, outbox.claim(connection, message_id, 0, CLAIM_SECONDS)
            return message_id, None

        ticket = new_id()  # It holds the room, since the message's id is not known yet.
        self._under_way[ticket] = kind
        try:
            message_id, row = await self._database.write(write)
        finally:
            del self._under_way[ticket]
        if row:
            self._start(ticket, kind, partial(self._attempt_claimed, row))
        else:
            self.wake()
        return message_id is not None

    async def _attempt_claimed(self, row: outbox.Claimed) -> Outcome:
        sender = self._senders[row.kind]
        message = Message(row.id, row.tenant, orjson.loads(self._vault.unseal(row.sealed)), row.attempts)
        outcome = await _send(sender, message, has_failed=row.problem is not None)
        if outcome.problem and time.time() - row.created > sender.give_up_seconds:
            outcome = Outcome(outcome.problem)
        if outcome.problem and (outcome.retry_in is None or row.problem is None):
            then = "It is given up" if outcome.retry_in is None else "It will be tried again"
            log.warning(
                "A message of the kind %s was not delivered: %r. %s.", row.kind, outcome.problem, then
            )
        result = "delivered" if not outcome.problem else "given_up" if outcome.retry_in is None else "failed"
        if outcome.problem or outcome.retry_in is None:
            self._metrics.deliveries.labels(row.kind, result).inc()

        def settle(connection: Connection) -> None:
            if outbox.settle(connection, row, outcome.problem, outcome.retry_in):
                sender.record(connection, message, outcome)

        await self._database.write(settle)
        return outcome

    async def _start_due(self) -> None:
        """Each attempt is a task of its own, so that a slow receiver holds up no other."""
        kinds = self._kinds_with_room()
        for row in await self._database.read(lambda db: outbox.due(db, kinds, MAX_AT_ONCE)):
            if row.kind not in self._kinds_with_room():
                self.wake()  # Messages of other kinds may be waiting behind these.
            elif row.id not in self._under_way:
                self._start(row.id, row.kind, partial(self.attempt, row.id, row.attempts))

    def _kinds_with_room(self) -> list[str]:
        busy = Counter(self._under_way.values())
        with_room = (kind for kind, sender in self._senders.items() if busy[kind] < sender.at_once)
        return [kind for kind in with_room if kind not in self._retired]

    def _start(self, key: str, kind: str, attempt: Callable[[], Awaitable[object]]) -> None:
        self._under_way[key] = kind
        # A task of the outbox must not inherit the language or the trace of the request that added it.
        Context().run(self._spawn, self._run_attempt(key, attempt))

    async def _run_attempt(self, key: str, attempt: Callable[[], Awaitable[object]]) -> None:
        try:
            with suppress(Unavailable):
                await attempt()
                self.wake()  # More may be waiting for room.
        finally:
            del self._under_way[key]


async def _send(sender: Sender, message: Message, has_failed: bool) -> Outcome:
    doublings = min(message.attempt - 1, 20) if has_failed else 0
    wait = min(FIRST_RETRY_SECONDS * 2**doublings, sender.longest_retry_seconds)
    try:
        async with asyncio.timeout(ATTEMPT_SECONDS):
            await sender.send(message)
        return Outcome()
    except Postponed as postponed:
        return Outcome(None, postponed.seconds)
    except Undeliverable as error:
        return Outcome(str(error))
    except TimeoutError:
        problem = "it did not answer in time"
    except TrunklineError as error:
        problem = str(error)
        if isinstance(error, Failed):
            wait = max(wait, error.failure.retry_after or 0)
        elif isinstance(error, RateLimited):
            wait = max(wait, error.retry_after)
    except Exception:
        log.exception("Sending a message of the kind %s failed", sender.kind)
        problem = "the hub hit an internal error"
    return Outcome(problem, min(wait, LONGEST_RETRY_SECONDS))
