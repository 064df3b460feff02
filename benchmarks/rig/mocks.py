"""Serve the scripted model and a set of agents on one loopback port."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import uvloop
from aiohttp import web

from rig import apis, bots, mcp_servers
from rig.agents import Agent
from rig.cast import EVERYONE
from rig.model import Model

REALISTIC = {"first_token": 0.4, "per_token": 0.01, "think": 1.0, "per_chunk": 0.01}  # seconds


@asynccontextmanager
async def serve(model: Model, agents: Sequence[Agent]) -> AsyncIterator[str]:
    """Run the mocks in this event loop and yield their base URL."""

    async def pace(request: web.Request) -> web.Response:
        delays = await request.json()
        model.first_token, model.per_token = delays.get("first_token", 0), delays.get("per_token", 0)
        for agent in agents:
            agent.think, agent.per_chunk = delays.get("think", 0), delays.get("per_chunk", 0)
        return web.json_response(delays)

    async def calls(_: web.Request) -> web.Response:
        return web.json_response(model.calls)

    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/rig/pace", pace), web.get("/rig/calls", calls)])
    model.mount(app)
    for agent in agents:
        agent.mount(app)
        apis.mount(agent, app)
        bots.mount(agent, app)
        mcp_servers.mount(agent, app)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
        for agent in agents:
            for task in agent.tasks.values():
                if task.worker:
                    task.worker.cancel()


@dataclass
class Mocks:
    """The whole cast, served by a process of its own so that it never waits for the driver."""

    url: str
    http: aiohttp.ClientSession

    def urls(self, agents: Sequence[Agent]) -> list[str]:
        return [f"{self.url}/{agent.keyword}" for agent in agents]

    async def model_calls(self) -> int:
        async with self.http.get("/rig/calls") as response:
            return await response.json()

    @asynccontextmanager
    async def paced(self) -> AsyncIterator[None]:
        """Meanwhile the model and the agents take their time, and each chunk arrives on its own."""
        await self.http.post("/rig/pace", json=REALISTIC)
        try:
            yield
        finally:
            await self.http.post("/rig/pace", json={})


@asynccontextmanager
async def mock_process() -> AsyncIterator[Mocks]:
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __name__, cwd=Path(__file__).parent.parent, stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        async with aiohttp.ClientSession(url) as http:
            yield Mocks(url, http)
    finally:
        process.terminate()
        await process.wait()


async def _main() -> None:
    async with serve(Model(agent.keyword for agent in EVERYONE), EVERYONE) as url:
        print(url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_main())
