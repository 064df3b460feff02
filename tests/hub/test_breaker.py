"""What opens the circuit breaker that all tenants share, and what does not."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.fleet.desks import ON_LOOPBACK, Desk, add, ask, edit, ok
from tests.support.accounts import served
from tests.support.hubs import TaskAgent
from tests.support.servers import serve_routes
from trunkline import Asker, Hub, ScriptedModel
from trunkline.hub.admin import trials
from trunkline.hub.fleet.health import FAILURES_TO_OPEN

ANN = Asker("ann", "a", token="anns-token")
BOB = Asker("bob", "b", token="bobs-token")


class TroubledDesk(Desk):
    """Leaves each message that says "trouble" to that function."""

    def __init__(self, trouble):
        super().__init__()
        self._trouble = trouble

    async def handle(self, request):
        if "trouble" in await request.text():
            return await self._trouble(request)
        return await super().handle(request)


def status(code):
    async def answer(_):
        return web.Response(status=code, text="Try again later.")

    return answer


def rpc(**reply):
    async def answer(request):
        return web.json_response({"jsonrpc": "2.0", "id": (await request.json())["id"], **reply})

    return answer


def failed_task(text):
    said = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}
    return rpc(result={"task": {"id": "t", "status": {"state": "TASK_STATE_FAILED", "message": said}}})


async def silence(_):
    await asyncio.Event().wait()


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def empty_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


async def silent_stream(request):
    await empty_stream(request)
    await silence(request)


async def crash_in_stream(request):
    """As a web framework does when its handler raises after the headers went out."""
    response = await empty_stream(request)
    request.transport.close()
    return response


@asynccontextmanager
async def hub_for(agent, config=None, **entry):
    config = {"delegation": {"retries": 0}, **(config or {})}
    async with (
        agent.serving(),
        Hub(config, model=ScriptedModel([]), agents=[{"url": agent.url, "name": "desk", **entry}]) as hub,
    ):
        yield hub


async def ann_fails(hub):
    turns = await asyncio.gather(*(hub.ask("@desk trouble", user=ANN) for _ in range(FAILURES_TO_OPEN + 1)))
    assert all(turn.failures for turn in turns)


async def bob_gets_through(hub):
    return "was not called" not in (await hub.ask("@desk hello", user=BOB)).reply


@pytest.mark.parametrize(
    "trouble",
    [
        failed_task("Try again later."),
        rpc(error={"code": -32603, "message": "Rate limit reached for this account"}),
        *map(status, (401, 429, 500, 503)),
        rpc(error={"code": 504, "message": "This account's warehouse timed out"}),
        empty_stream,
        crash_in_stream,
    ],
)
async def test_what_the_agent_says_to_one_tenant_shuts_out_no_other(trouble):
    async with hub_for(TroubledDesk(trouble)) as hub:
        await ann_fails(hub)
        assert await bob_gets_through(hub)


@pytest.mark.parametrize(
    ("trouble", "entry"),
    [
        (status(502), {}),
        (status(504), {}),
        (hang_up, {}),
        (silence, {"timeout": 1}),
        (silence, {"idle_timeout": 1}),
        (silent_stream, {"idle_timeout": 1}),
    ],
)
async def test_failures_of_transport_and_silence_open_it(trouble, entry):
    async with hub_for(TroubledDesk(trouble), **entry) as hub:
        await ann_fails(hub)
        assert not await bob_gets_through(hub)


async def test_tasks_that_outlast_their_deadline_do_not():
    (worker := TaskAgent()).release.clear()
    async with hub_for(worker, timeout=1) as hub:
        await ann_fails(hub)
        worker.release.set()
        assert await bob_gets_through(hub)


async def test_deadlines_that_were_spent_in_the_queue_do_not():
    async with hub_for(TroubledDesk(silence), timeout=1, concurrency=1) as hub:
        await ann_fails(hub)
        assert await bob_gets_through(hub)


@pytest.mark.parametrize("trouble", [hang_up, silence, status(503)])
async def test_one_tenants_credentials_do_not(trouble):
    async def token(request):
        if ANN.token in await request.text():
            return await trouble(request)
        return web.json_response({"access_token": "exchanged", "expires_in": 60})

    async with serve_routes(web.post("/token", token)) as url:
        auth = {"type": "token_exchange", "client_id": "hub", "token_url": f"{url}/token"}
        async with hub_for(Desk(), auth=auth, timeout=1) as hub:
            await ann_fails(hub)
            assert (await hub.ask("@desk hello", user=BOB)).reply == "It is on its way."


async def test_the_short_deadline_of_a_test_message_does_not(monkeypatch):
    monkeypatch.setattr(trials, "TEST_SECONDS", 0.05)
    async with TroubledDesk(silence).serving() as desk, served(agents=[desk.url]) as site:
        admin = await site.user("ann@a.example", "a", "admin")
        await ask(admin, "@parcel-desk hello")
        for _ in range(FAILURES_TO_OPEN):
            tried = ok(await admin.post("/api/agents/parcel-desk/test", json={"message": "trouble"}))
            assert "timed out" in tried["error"]
        assert (await ask(admin, "@parcel-desk hello"))["reply"] == "It is on its way."


async def test_an_edit_or_a_new_card_leaves_it_open_and_a_new_address_is_tried_at_once():
    async with TroubledDesk(status(502)).serving() as desk, served(ON_LOOPBACK) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        await add(ann, desk)
        for _ in range(FAILURES_TO_OPEN):
            await ask(ann, "@parcel-desk trouble")

        ok(await edit(ann, examples=["Anything"], concurrency=3))
        desk.card["description"] = "Changed."
        ok(await ann.post("/api/agents/parcel-desk/refresh"))
        assert ok(await ann.get("/api/agents/parcel-desk"))["breaker"] == {"open": True, "failures": 5}
        assert "was not called" in (await ask(ann, "@parcel-desk hello"))["reply"]

        async with Desk().serving() as moved:
            ok(await edit(ann, url=moved.url))
            assert (await ask(ann, "@parcel-desk hello"))["reply"] == "It is on its way."
