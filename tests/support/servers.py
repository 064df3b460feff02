"""Real servers on loopback."""

import asyncio
import secrets
import shutil
import socket
from contextlib import asynccontextmanager, nullcontext, suppress

import pytest
import uvicorn
from aiohttp import web


def program(name, *folders):
    """The path of an installed program. Skips the test where there is none."""
    found = next(filter(None, (shutil.which(name, path=path) for path in (None, *folders))), None)
    return found or pytest.skip(f"{name} is not installed")


def free_port():
    """Pick a port below those that the system hands out, so that no connection takes it before it is used."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


async def until(condition, seconds=30):
    """Wait for a function, sync or async, to return something true."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := (await value if asyncio.iscoroutine(value) else value):
                return value
            await asyncio.sleep(0.02)


@asynccontextmanager
async def serve_asgi(app, port=0):
    # By default the server drops an idle connection after 5 s, just when httpx may be using it again.
    config = uvicorn.Config(
        app, port=port, log_config=None, timeout_graceful_shutdown=2, timeout_keep_alive=600
    )
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext
    running = asyncio.create_task(server.serve())
    await until(lambda: server.started or running.done())
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        await running


@asynccontextmanager
async def serve_routes(*routes, port=0):
    """Serve aiohttp routes, such as `web.get("/", handler)`."""
    app = web.Application(client_max_size=2**26)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
