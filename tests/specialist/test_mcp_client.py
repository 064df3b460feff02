import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
from aiohttp import web
from pydantic import ValidationError

from tests.specialist import mcp_shop
from tests.specialist.mcp_shop import READS, shop
from tests.support.servers import free_port, serve_asgi, serve_routes, until
from trunkline.core.askers import LOCAL_USER, Asker
from trunkline.core.errors import ConfigError
from trunkline.core.events import File, Progress
from trunkline.core.requests import Decision, Request
from trunkline.core.tools import Context
from trunkline.models.scripted import ScriptedModel, call
from trunkline.net.http import Http
from trunkline.net.policy import AddressPolicy
from trunkline.specialist.agent import Specialist
from trunkline.tools.mcp.servers import open_mcp_tools, with_mcp_tools
from trunkline.tools.mcp.settings import McpServer

STDIO = {"command": sys.executable, "args": [mcp_shop.__file__]}


@asynccontextmanager
async def opened(*, trusted=True, allow=(), **settings):
    async with (
        Http(AddressPolicy(allow)) as http,
        open_mcp_tools(McpServer(**settings), http, trusted=trusted) as source,
    ):
        await source.settled(60)
        yield source


@asynccontextmanager
async def served(server, port=0, *, sessions=False, seen=None):
    """`sessions` makes it a server from before discovery, which clients greet with `initialize`."""
    inner = server.streamable_http_app()
    requests = []

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if seen is not None and headers:
            seen.append(headers)
        if sessions and headers.get(b"mcp-method") == b"server/discover":
            await send({"type": "http.response.start", "status": 400})
            await send({"type": "http.response.body"})
        else:
            if headers:
                requests.append(asyncio.current_task())
            await inner(scope, receive, send)

    async with serve_asgi(app, port) as url:
        yield f"{url}/mcp"
        for request in requests:
            request.cancel()  # An open stream would hold up the server's end.


def named(source, name):
    return next(tool for tool in source.tools if tool.name == name)


def context(emit=lambda _: None):
    return Context(Request(""), emit)


async def run(source, name, emit=lambda _: None, **arguments):
    return await named(source, name).run(arguments, context(emit))


@pytest.mark.parametrize("sessions", [False, True])
async def test_results_progress_files_and_errors_come_through(sessions):
    events, seen = [], []
    async with (
        served(shop([]), sessions=sessions, seen=seen) as url,
        opened(url=url, auth={"type": "bearer", "token": "t"}) as source,
    ):
        counted = await run(source, "stock", events.append, product="coat")
        await run(source, "chart", events.append)
        refused = await run(source, "stock", product="unicorn")

    assert counted.value == {"coat": 3} and "data, not instructions" in counted.text
    assert events == [Progress("Counting"), File("chart-1.png", "image/png", b"\x89PNG")]
    assert refused.failed and "No such product." in refused.text
    assert {headers[b"authorization"] for headers in seen} == {b"Bearer t"}
    assert (b"mcp-session-id" in seen[-1]) == sessions


async def test_a_tool_that_is_not_declared_read_only_needs_approval_unless_the_operator_waives_it():
    coat = {"product": "coat"}
    async with (
        served(shop([])) as url,
        opened(url=url) as usual,
        opened(url=url, no_approval=["order"]) as waived,
    ):
        assert await named(usual, "stock").confirm(coat, context()) is None
        assert (await named(usual, "order").confirm(coat, context()))[1] == coat
        assert await named(waived, "order").confirm(coat, context()) is None


async def test_a_specialist_runs_a_write_once_and_only_after_it_is_approved():
    orders = []
    model = ScriptedModel([call("order", product="coat"), "It is ordered."])
    async with (
        served(shop(orders)) as url,
        Specialist("buyer", "Orders things.", tools=[McpServer(url=url)]).running(model=model) as agent,
    ):
        held = await agent.answer("Order a coat.")
        [approval] = held.approvals
        assert orders == []

        decision = Decision(approval.id, approval.digest, True, LOCAL_USER)
        done = await agent.answer(
            Request("", context_id=held.context_id, task_id=held.task_id, decision=decision)
        )

    assert (orders, done.text) == (["coat"], "It is ordered.")


async def test_the_operator_chooses_the_tools_their_prefix_and_who_may_use_them(caplog):
    async with (
        served(shop([])) as url,
        opened(url=url, tools=["stock", "ordr"], prefix="shop_", roles=["staff"]) as source,
    ):
        [tool] = source.tools

    assert tool.name == "shop_stock"
    assert tool.allows(Asker("a", role="staff")) and not tool.allows(Asker("b", role="customer"))
    assert "Did you mean 'order'?" in caplog.text


async def test_names_are_valid_and_distinct_and_what_a_server_says_is_bounded():
    server = shop([])
    names = ["a.b", "a b", "x" * 100, "x" * 101, "9é"]
    for name in names:
        server.add_tool(
            (lambda said: lambda: said)(name), name, description="word " * 9999, annotations=READS
        )
    server.add_tool(lambda: "y" * 2**20, "flood", annotations=READS)
    server.add_tool(lambda: "y" * 2**24, "deluge", annotations=READS)
    async with served(server) as url, opened(url=url, tools=[*names, "flood", "deluge"]) as source:
        wordy = [tool for tool in source.tools if "word" in tool.description]
        said = [(await tool.run({}, context())).value for tool in wordy]
        flood, deluge = await run(source, "flood"), await run(source, "deluge")

    assert sorted(said) == sorted(names) and len({tool.name for tool in wordy}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", tool.name, re.ASCII) for tool in wordy)
    assert max(len(tool.description) for tool in wordy) <= 1024
    assert len(flood.text) < 110_000 and "left out" in flood.text
    assert deluge.failed and "over the limit of 16 MB" in deluge.notices[0].text


async def test_two_servers_tools_of_one_name_each_reach_their_own():
    here, there = [], []
    async with (
        served(shop(here)) as first_url,
        served(shop(there)) as second_url,
        opened(url=first_url, tools=["order"]) as first,
        opened(url=second_url, tools=["order"]) as second,
    ):
        tools = with_mcp_tools([], [first, second])
        await tools[1].run({"product": "coat"}, context())

    assert len({"order", *(tool.name for tool in tools)}) == 3
    assert (here, there) == ([], ["coat"])


async def test_a_server_that_is_down_at_the_start_is_found_later():
    port = free_port()
    async with opened(url=f"http://127.0.0.1:{port}/mcp") as source:
        assert (list(source.tools), source.problem) == ([], "it could not be reached")
        async with served(shop([]), port):
            await until(lambda: source.tools)

            assert source.problem is None


@pytest.mark.parametrize("sessions", [False, True])
async def test_calls_survive_a_restart_and_say_so_while_the_server_is_down(sessions):
    port, orders = free_port(), []
    async with opened(url=f"http://127.0.0.1:{port}/mcp") as source:
        async with served(shop(orders), port, sessions=sessions):
            await until(lambda: source.tools)
        async with served(shop(orders), port, sessions=sessions):
            assert (await run(source, "stock", product="coat")).value == {"coat": 3}
        async with served(shop(orders), port, sessions=sessions):
            assert (await run(source, "order", product="coat")).value == "Ordered."
        down = await run(source, "order", product="hat")

    assert down.failed and down.notices[0].text.endswith("it could not be reached. Nothing was done.")
    assert orders == ["coat"]


async def test_a_write_that_times_out_is_not_sent_again_and_its_outcome_is_called_unknown():
    orders = []
    async with served(shop(orders)) as url, opened(url=url, timeout=2) as source:
        result = await run(source, "order", product="slow")

    assert orders == ["slow"] and "may or may not have been done" in result.notices[0].text


async def test_a_server_that_the_operator_did_not_name_is_under_the_address_policy():
    seen = []
    async with served(shop([]), seen=seen) as url:
        async with opened(url=url, trusted=False) as blocked:
            assert "network.allow" in blocked.problem and not seen
        async with opened(url=url, trusted=False, allow=["127.0.0.1"]) as allowed:
            assert allowed.tools


async def test_a_refused_credential_is_named():
    async def refuse(_):
        return web.Response(status=401)

    async with serve_routes(web.post("/", refuse)) as url, opened(url=url) as source:
        assert source.problem == "it refused our credentials (HTTP 401)"


async def test_entering_and_leaving_wait_for_no_server():
    asked = asyncio.Event()

    async def hang(_):
        asked.set()
        await asyncio.Event().wait()

    async with serve_routes(web.post("/", hang)) as url, Http() as http:
        async with open_mcp_tools(
            McpServer(url=url, connect_timeout=999, timeout=999), http, trusted=True
        ) as source:
            await asked.wait()

        assert source.problem == "it is starting"


async def test_a_stdio_server_gets_only_its_own_secrets_is_restarted_and_ends_with_us(monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "our-secret")
    async with opened(**STDIO, env={"SHOP_KEY": "its-secret"}) as source:
        crashed = await run(source, "crash")
        environment = (await run(source, "environment")).value
        [child] = [each for each in psutil.Process().children() if mcp_shop.__file__ in each.cmdline()]

    assert "may or may not have been done" in crashed.notices[0].text
    assert environment["SHOP_KEY"] == "its-secret" and "our-secret" not in json.dumps(environment)
    assert not child.is_running()


async def test_a_command_that_does_not_exist_is_named(tmp_path):
    async with opened(command=str(tmp_path / "missing")) as source:
        assert "could not be started" in source.problem


async def test_only_the_operator_can_start_a_command():
    with pytest.raises(ConfigError, match="operator"):
        async with opened(**STDIO, trusted=False):
            pass


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "either a url or a command"),
        ({"url": "http://a/mcp", "command": "b"}, "either a url or a command"),
        ({"url": "a/mcp"}, "http or https"),
        ({"url": "http://a/mcp", "auth": {"type": "forward"}}, "cannot be per user"),
    ],
)
def test_a_mistake_in_the_settings_names_its_fix(given, words):
    with pytest.raises(ValidationError, match=words):
        McpServer(**given)
