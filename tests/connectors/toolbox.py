"""A sample kind that offers tools, for testing what the hub does for any such kind."""

from contextlib import asynccontextmanager

import orjson
from aiohttp import web

from tests.support.servers import serve_routes
from trunkline import Card, tool
from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.base import AgentReport, OfferedTool, UrlConnector, unusable
from trunkline.connectors.specialists import specialist_for


class ToolboxConnector(UrlConnector):
    kind = "toolbox"
    label = "a toolbox"
    keys = ("tools", "instructions")
    runs_here = True

    async def fetch(self, settings, http, access, etag):
        async with http.request("GET", f"{settings.url}/tools", access) as response:
            if response.status != 200:
                raise unusable("no list of tools was found at /tools")
            return Fetched(await response.read(2**20), settings.url)

    def read(self, raw, source, settings):
        tools = [OfferedTool(name, "A sample.", read_only) for name, read_only in orjson.loads(raw).items()]
        return AgentReport(Card("toolbox"), source, "Toolbox", tools=tools)

    def connect(self, report, link):
        def run() -> str:
            """Run it."""
            return "It ran."

        tools = [tool(name=each.name, approval=not each.read_only)(run) for each in report.tools]
        return specialist_for(report, link, tools)


@asynccontextmanager
async def toolbox(tools):
    """`tools` says for each name whether it is read-only, and may be changed."""

    async def listed(_):
        return web.json_response(tools)

    async with serve_routes(web.get("/tools", listed)) as url:
        yield url
