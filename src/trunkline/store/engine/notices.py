"""Hints between processes, by LISTEN and NOTIFY. One can be missed, so whoever waits also polls."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Engine, text

from trunkline.core.periodic import until_set
from trunkline.store.engine.factory import side_connection
from trunkline.store.engine.postgres import POOLER_WAIT_SECONDS, is_pooled, keep_their_sessions
from trunkline.store.engine.prepared import Prepared

if TYPE_CHECKING:
    from psycopg import AsyncConnection

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
POLL_SECONDS_WHILE_LISTENING = 2.0

_NOTIFY = Prepared(text("SELECT pg_notify('trunkline', :topic)"))


def notify(connection: Connection, topic: str) -> None:
    """Send a notice on commit. Such commits take turns in PostgreSQL, so keep it off the usual path."""
    if connection.dialect.name == "postgresql":
        _NOTIFY(connection, {"topic": topic})


class Notices:
    def __init__(self, engine: Engine) -> None:
        self.listening = False
        self.may_listen = False
        """Whether the database is PostgreSQL, and has a connection to spare."""
        self._engine = engine
        self._subscribers: dict[str, set[Callable[[], None]]] = {}

    def subscribe(self, topic: str, callback: Callable[[], None]) -> None:
        self._subscribers.setdefault(topic, set()).add(callback)

    @contextmanager
    def expecting(self, topic: str) -> Iterator[Callable[[float], Awaitable[None]]]:
        """Yield a function that waits until it is worth looking again, or for so many seconds."""
        heard = asyncio.Event()

        async def wait(seconds: float) -> None:
            poll = POLL_SECONDS_WHILE_LISTENING if self.listening else POLL_SECONDS
            await until_set(heard, min(seconds, poll))

        self.subscribe(topic, heard.set)
        try:
            yield wait
        finally:
            self._subscribers[topic].remove(heard.set)
            if not self._subscribers[topic]:
                del self._subscribers[topic]

    async def listen(self) -> None:
        """Listen until canceled, where that is possible."""
        while self.may_listen:
            try:
                async with side_connection(self._engine) as connection:
                    if await is_pooled(connection) and not await self._pools_by_session(connection):
                        return
                    await connection.execute("LISTEN trunkline")
                    self.listening = True
                    self._publish(*self._subscribers)  # whatever was missed
                    async for notice in connection.notifies():
                        self._publish(notice.payload)
            except self._engine.dialect.loaded_dbapi.Error as error:
                log.debug("Not listening to the database: %r", str(error))
            finally:
                self.listening = False
            await asyncio.sleep(1)

    async def _pools_by_session(self, connection: "AsyncConnection[Any]") -> bool:
        """A pooler in transaction mode accepts LISTEN, and then sends the notices to other clients."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POOLER_WAIT_SECONDS), side_connection(self._engine) as another:
                return await keep_their_sessions(connection, another)
        return False

    def _publish(self, *topics: str) -> None:
        for topic in topics:
            for callback in self._subscribers.get(topic, ()):
                callback()
