"""A service for an `Agent` that is not a `Specialist`."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette

from trunkline.core.agents import Agent
from trunkline.models.scripted import ScriptedModel
from trunkline.specialist.host import Host, own_host
from trunkline.specialist.standalone import standalone_app


def agent_app(
    agent: Agent,
    *,
    database: str,
    url: str | None = None,
    hub: str | None = None,
    trust: Mapping[str, Any] | None = None,
) -> Starlette:
    """Build an ASGI app that serves the agent over A2A. The options are those of `Specialist.app`."""

    @asynccontextmanager
    async def started() -> AsyncIterator[tuple[Host, Agent]]:
        # Such an agent never asks its host's model, so none is loaded.
        async with own_host(ScriptedModel([]), database) as host:
            yield host, agent

    return standalone_app(started, url=url, hub=hub, trust=trust, plain=False)
