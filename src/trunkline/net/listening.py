"""Listening for HTTP, for the hub and for a served specialist alike."""

import asyncio
import errno
import gc
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from ipaddress import ip_address
from types import FrameType
from typing import Any, TypeVar

from trunkline.core.errors import ConfigError
from trunkline.core.periodic import to_next, until_set

T = TypeVar("T")

CLOSE_SECONDS = 5
OPEN_FILES = 65_536
ACCEPTED_AT_ONCE = 16


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a program on the quickest event loop that the platform has."""
    # The default, 700 new objects, suits a script. A busy server would keep searching its live requests.
    gc.set_threshold(10_000)
    if sys.platform == "win32":
        return asyncio.run(main)
    import resource

    import uvloop

    # Each open stream holds two sockets, and the usual allowance is 1,024.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, OPEN_FILES)), most))
    return uvloop.run(main)


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that one in use is said before anything starts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ConfigError(f"Port {port} is already in use. Choose another with --port.") from None
        raise ConfigError(f"Cannot listen on {host}:{port}: {error}.") from None


def url_of(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches the listener."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve_app(
    app: Any, listener: socket.socket, drain: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Serve an ASGI app until SIGTERM or Ctrl-C. `drain` runs before connections are closed."""
    import uvicorn

    loop = asyncio.get_running_loop()
    signaled = asyncio.Event()

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            """Tick once a second, for the Date header. Uvicorn's ten would be most of an idle hub's CPU."""
            while not await self.on_tick(0):
                await until_set(signaled, to_next(1))

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            super().handle_exit(sig, frame)
            loop.call_soon_threadsafe(signaled.set)

        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            """Catch signals without raising them again, which would skip the caller's clean-up."""
            before = {kind: signal.signal(kind, self.handle_exit) for kind in (signal.SIGINT, signal.SIGTERM)}
            try:
                yield
            finally:
                for kind, handler in before.items():
                    signal.signal(kind, handler)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if drain:
                await drain()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        backlog=4096,
        timeout_keep_alive=75,  # longer than a load balancer's own, so that it closes first
        timeout_graceful_shutdown=CLOSE_SECONDS,
    )
    # On each round, uvloop accepts one connection for each descriptor. A busy server's rounds are long.
    copies = [listener.dup() for _ in range(ACCEPTED_AT_ONCE - 1)] if sys.platform != "win32" else []
    await Server(config).serve([listener, *copies])
