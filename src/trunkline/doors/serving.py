"""Running the hub's server until it is told to stop."""

import socket
from collections.abc import Awaitable, Callable

from trunkline.core.errors import ConfigError
from trunkline.doors.app import create_app
from trunkline.hub.hub import Hub
from trunkline.net.listening import is_loopback, serve_app, url_of


async def serve_hub(hub: Hub, listener: socket.socket, announce: Callable[[], Awaitable[None]]) -> None:
    if hub.config.auth.mode == "none" and not is_loopback(listener.getsockname()[0]):
        raise ConfigError(
            "With auth: {mode: none} the hub listens on loopback only. Use accounts, or drop --host."
        )
    if not hub.config.public_url:
        hub.public_url = url_of(listener)
    app = create_app(hub)
    async with hub:
        await announce()
        await serve_app(app, listener, drain=lambda: hub.turns.drain(hub.config.drain_seconds))
