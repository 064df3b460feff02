"""Looking up host names, so that a lookup that hangs delays only calls to that host."""

import asyncio
import socket
import sys
import threading
from concurrent.futures import Future
from typing import Any

from aiohttp.abc import AbstractResolver, ResolveResult

from trunkline.net.caching import SingleFlight

# With this flag, Windows does not find localhost while it is offline.
_FLAGS = 0 if sys.platform == "win32" else socket.AI_ADDRCONFIG


class Resolver(AbstractResolver):
    """The system's resolver, on a thread for each name. The event loop's own has only a few for all names."""

    def __init__(self) -> None:
        self._lookups: SingleFlight[list[Any]] = SingleFlight()

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await self._lookups.run((host, port, family), lambda: _look_up(host, port, family))
        return [
            ResolveResult(
                hostname=host,
                host=_spelled(address),
                port=address[1],
                family=its_family,
                proto=protocol,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for its_family, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        """There is nothing to release: a lookup cannot be stopped, and exit does not wait for one."""


async def _look_up(host: str, port: int, family: socket.AddressFamily) -> list[Any]:
    found: Future[list[Any]] = Future()
    found.set_running_or_notify_cancel()

    def run() -> None:
        try:
            found.set_result(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM, 0, _FLAGS))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=run, name="trunkline-dns", daemon=True).start()
    return await asyncio.wrap_future(found)


def _spelled(address: tuple[Any, ...]) -> str:
    """Write an address as text, with the zone that a link-local IPv6 address needs."""
    return f"{address[0]}%{address[3]}" if len(address) == 4 and address[3] else str(address[0])
