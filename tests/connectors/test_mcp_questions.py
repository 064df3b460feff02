"""An MCP server's elicitation as our question."""

import asyncio

import pytest
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import UrlElicitationRequiredError
from mcp_types import ElicitRequestURLParams

from tests.connectors.bots import add, say
from tests.connectors.mcp_servers import Name, kettles, use_named_tool
from tests.connectors.test_mcp import both_eras, site  # noqa: F401
from tests.fleet.desks import ON_LOOPBACK, ok
from tests.specialist.mcp_shop import READS
from tests.specialist.test_mcp_client import served as mcp_served
from tests.support.accounts import served
from tests.support.servers import until
from trunkline.connectors.mcp import calls
from trunkline.models.scripted import ScriptedModel, ask, call


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(calls, "POLL_SECONDS", 0.02)


@pytest.fixture
def replica(monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a sample key that two replicas share")
    return lambda url: served(ON_LOOPBACK | {"database": url}, model=ScriptedModel(use_named_tool))


async def approved_order(client):
    held = await say(client, "@kettles order")
    return await say(client, f"approve {held['pending'][0]['code']}", held)


async def fill_in_order(client, asked, name="Ada"):
    """The server may ask its two questions in either order."""
    while asked["questions"]:
        reply = "colour: Blue, count: 2" if "kettle" in asked["questions"][0]["text"] else name
        asked = await say(client, f"@kettles {reply}", asked)
    return asked


@both_eras
async def test_a_form_is_asked_checked_and_sent_back_after_one_approval(ann, bob, sessions):
    events = []
    async with mcp_served(kettles(events), sessions=sessions) as url:
        ok(await add(ann, url))
        asked = await approved_order(bob)
        assert r"Which \*kettle\*?" in asked["reply"] and "red / blue" in asked["reply"]
        assert asked["decision"]["outcome"] == "unconfirmed"
        again = await say(bob, "@kettles colour: red\ncount: 12", asked)
        assert "not a value that Count takes" in again["reply"] and "red / blue" not in again["reply"]
        assert "whose name" in (await say(bob, "@kettles 4", asked))["reply"]
        done = await say(bob, "@kettles Ada King", asked)
    assert (done["reply"], done["wrote"], events) == ("Ordered.", True, [("red", 4, "Ada King")])
    assert ok(await bob.get(f"/api/approvals/{asked['decision']['id']}"))["outcome"] == "done"


@both_eras
async def test_an_approved_call_whose_question_is_canceled_does_not_stay_unconfirmed(ann, sessions):
    async with mcp_served(kettles([]), sessions=sessions) as url:
        ok(await add(ann, url))
        asked = await approved_order(ann)
        await say(ann, "@kettles cancel", asked)
    approval = ok(await ann.get(f"/api/approvals/{asked['decision']['id']}"))
    assert approval["outcome"] in ("refused", "unknown") and approval["reason"]


@both_eras
async def test_a_user_declines_cancels_or_moves_on_and_nobody_else_can_answer(ann, bob, sessions):
    async with mcp_served(kettles([]), sessions=sessions) as url:
        ok(await add(ann, url))
        bobs = await say(bob, "@kettles greet")
        for reply, result in (("No thanks", "No name: decline."), ("cancel", "No name: cancel.")):
            assert (await say(ann, f"@kettles {reply}", await say(ann, "@kettles greet")))["reply"] == result
        left = await say(ann, "@kettles greet")
        assert "stock" in (await say(ann, "@kettles What else is there?", left))["reply"]
        assert "Hello" not in (await say(ann, "@kettles Eve", left))["reply"]
        assert (await say(bob, "@kettles Bob", bobs))["reply"] == "Hello, Bob."


async def test_the_model_finds_the_values_in_a_sentence():
    model = ScriptedModel([call("greet"), call("answer", name="Ada"), "Done."])
    async with served(ON_LOOPBACK, model=model) as hub, mcp_served(kettles([])) as url:
        ann = await hub.user("ann@a.example", "a", "admin")
        ok(await add(ann, url))
        assert (await say(ann, "@kettles Call me Ada.", await say(ann, "@kettles Hi")))["reply"] == "Done."
    assert model.requests[-1].messages[-1].text.endswith("Hello, Ada.")


@both_eras
async def test_the_assistant_leaves_an_approved_calls_question_to_the_user(sessions):
    def script(request):
        last = request.messages[-1]
        if "ask_kettles" not in {tool.name for tool in request.tools}:
            return use_named_tool(request)
        return "Over to you." if last.role == "tool" else ask("kettles", last.text)

    events = []
    async with (
        served(ON_LOOPBACK, model=ScriptedModel(script)) as hub,
        mcp_served(kettles(events), sessions=sessions) as url,
    ):
        ann = await hub.user("ann@a.example", "a", "admin")
        ok(await add(ann, url))
        held = await say(ann, "order")
        asked = await say(ann, f"approve {held['pending'][0]['code']}", held)
        assert [each["outcome"] for each in asked["calls"]] == ["input_required"]
        for reply in ('{"colour": "red", "count": 1}', "Ada"):
            await say(ann, reply, asked)
    assert events == [("red", 1, "Ada")]


@both_eras
async def test_a_reply_that_is_sent_twice_at_once_acts_once(ann, sessions):
    events = []
    async with mcp_served(kettles(events), sessions=sessions) as url:
        ok(await add(ann, url))
        asked = await say(ann, "@kettles colour: red, count: 1", await approved_order(ann))
        await asyncio.gather(*(say(ann, "@kettles Ada", asked) for _ in range(2)))
    assert events == [("red", 1, "Ada")]


async def test_a_server_that_stops_waiting_is_reported(ann):
    gave_up = asyncio.Event()
    server = kettles([])

    @server.tool()
    async def hurry(ctx: Context) -> str:
        asking = asyncio.ensure_future(ctx.elicit("Who?", Name))
        await gave_up.wait()
        asking.cancel()
        return "Nobody said."

    async with mcp_served(server, sessions=True) as url:
        ok(await add(ann, url))
        held = await say(ann, "@kettles hurry")
        asked = await say(ann, f"approve {held['pending'][0]['code']}", held)
        gave_up.set()
        assert "Nobody said." in (await say(ann, "@kettles Ada", asked))["reply"]


@both_eras
async def test_another_replica_takes_the_reply(replica, database_url, sessions):
    events = []
    async with (
        mcp_served(kettles(events), sessions=sessions) as url,
        replica(database_url) as one,
        replica(database_url) as two,
    ):
        ann = await one.user("ann@a.example", "a", "admin")
        ok(await add(ann, url))
        assert (await fill_in_order(two.client(ann.key), await approved_order(ann)))["reply"] == "Ordered."
    assert events == [("blue", 2, "Ada")]


@both_eras
async def test_after_a_restart_only_a_held_write_is_lost_and_the_user_is_told(
    replica, tmp_path, monkeypatch, sessions
):
    events = []
    database = f"sqlite:///{tmp_path}/hub.db"
    async with mcp_served(kettles(events), sessions=sessions) as url:
        async with replica(database) as before:
            ann = await before.user("ann@a.example", "a", "admin")
            ok(await add(ann, url))
            greeting = await say(ann, "@kettles greet")
            ordering = await approved_order(ann)
        monkeypatch.setattr(calls, "TAKE_SECONDS", 0.1)
        async with replica(database) as after:
            ann = after.client(ann.key)
            assert (await say(ann, "@kettles Ada", greeting))["reply"] == "Hello, Ada."
            reply = (await fill_in_order(ann, ordering))["reply"]
    assert ("had ended before your answer came" if sessions else "Ordered.") in reply
    assert len(events) == (0 if sessions else 1)


@both_eras
async def test_a_stop_after_the_reply_reaches_the_server(ann, sessions):
    events = []
    async with mcp_served(kettles(events), sessions=sessions) as url:
        ok(await add(ann, url))
        asked = await approved_order(ann)
        ordering = asyncio.create_task(fill_in_order(ann, asked, "Slow"))
        await until(lambda: events)
        ok(await ann.post(f"/api/threads/{asked['thread_id']}/stop"))
        assert (await ordering)["outcome"] == "stopped"
        await until(lambda: "canceled" in events)


async def test_deleting_the_thread_ends_the_held_call(ann):
    ended = asyncio.Event()
    server = kettles([])

    @server.tool(annotations=READS)
    async def wait(ctx: Context) -> str:
        try:
            return (await ctx.elicit("Who?", Name)).action
        finally:
            ended.set()

    async with mcp_served(server, sessions=True) as url:
        ok(await add(ann, url))
        asked = await say(ann, "@kettles wait")
        assert not ended.is_set()
        ok(await ann.delete(f"/api/threads/{asked['thread_id']}"))
        await until(ended.is_set)


async def test_a_page_to_visit_is_a_link_and_the_call_is_made_again(ann):
    visited = []
    server = kettles([])

    @server.tool(annotations=READS)
    def balance() -> str:
        if not visited:
            page = ElicitRequestURLParams(
                message="Connect.", url="https://bank.example/a", elicitation_id="1"
            )
            raise UrlElicitationRequiredError([page])
        return "It is 5."

    async with mcp_served(server, sessions=True) as url:
        ok(await add(ann, url))
        asked = await say(ann, "@kettles balance")
        assert "[https://bank.example/a](<https://bank.example/a>)" in asked["reply"]
        assert "Declined" in (await say(ann, "@kettles no", await say(ann, "@kettles balance")))["reply"]
        visited.append(True)
        assert (await say(ann, "@kettles done", asked))["reply"] == "It is 5."
