from itertools import cycle

import pytest

from tests.fleet.desks import ON_LOOPBACK, QUESTION, Desk, add, ask, audited, ok, refusal
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.model_server import error, model_server
from trunkline import Failure, ScriptedModel
from trunkline.models import scripted
from trunkline.store import inspection

PRIVATE = "My parcel holds a confidential ring"


class TwoModels(ScriptedModel):
    """As when a fallback takes over in mid-turn."""

    names = cycle(["first", "second"])

    async def reply(self, request, on_text):
        self.name = next(self.names)
        return await super().reply(request, on_text)


def relaying(request):
    last = request.messages[-1]
    return "Done." if last.call_id else scripted.ask(last.text.split()[-1], PRIVATE)


async def every_page(client, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = ok(await client.get("/api/inspect/turns", params=query | {"cursor": cursor}))
        found, cursor = [*found, *(turn["id"] for turn in page["turns"])], page["next"]
    return found


@pytest.mark.parametrize("searched", [3, 5000])
async def test_paging_finds_each_turn_once_with_or_without_filters(database_url, monkeypatch, searched):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a sample key for this database")
    monkeypatch.setattr(inspection, "TURNS_SEARCHED", searched)
    agents = [FakeAgent("well"), FakeAgent("sick", Failure("failed", "it broke"))]
    async with served({"database": database_url}, model=TwoModels(relaying), agents=agents) as site:
        ann, eve = (
            await site.user("ann@a.example", "a", "admin"),
            await site.user("e@b.example", "b", "admin"),
        )
        asked = [(await ask(ann, name))["turn_id"] for name in ("sick", "well", "well", "well", "sick")][::-1]
        assert await every_page(ann, limit=3) == await every_page(ann, limit=1) == asked
        assert await every_page(ann, agent="well", limit=2) == asked[1:4]
        assert await every_page(ann, outcome="failed") == [asked[0], asked[4]]
        assert await every_page(ann, agent="well", outcome="failed") == await every_page(eve) == []
        assert await every_page(ann, user="ANN@", limit=2) == await every_page(ann, until=9e10) == asked
        assert await every_page(ann, id=asked[4]) == await every_page(ann, id=asked[4][-8:]) == [asked[4]]
        for nothing in ({"user": "%"}, {"since": 9e10}, {"until": 9}, {"min_seconds": 9e5}, {"id": "%"}):
            assert await every_page(ann, **nothing) == []
        assert await every_page(eve, id=asked[0]) == await every_page(ann, outcome="running") == []
        refusal(await eve.get(f"/api/inspect/turns/{asked[0]}"), 404)
        refusal(await ann.get("/api/inspect/turns?cursor=nan"), 400)
        activity = ok(await ann.get("/api/agents/sick"))["activity"]
        assert (activity["calls"], activity["outcomes"]) == (2, {"failed": 2})
        assert ok(await eve.get("/api/agents/sick"))["activity"]["calls"] == 0


async def test_a_waterfall_shows_model_calls_delegations_and_retries():
    busy = Failure("busy", "it is busy", resendable=True, detail="queue full")
    config, agents = {"auth": {"mode": "none"}}, [FakeAgent("shop", busy, "In stock.")]
    async with served(config, model=ScriptedModel(relaying), agents=agents) as site:
        asked = await ask(operator := site.client(), "shop")
        turn = ok(await operator.get(f"/api/inspect/turns/{asked['turn_id']}"))
    assert (turn["content"], turn["message"], turn["reply"]) == ("own", "shop", "Done.")
    assert [step["kind"] for step in turn["steps"]] == ["model", "agent", "model"]
    call = turn["steps"][1]
    assert (call["sent"], call["received"], call["retries"]) == (PRIVATE, "In stock.", 1)
    assert call["errors"] == [{"kind": "busy", "text": "it is busy (queue full)"}]


@pytest.mark.parametrize(("status", "is_told"), [(400, True), (403, False)])
async def test_an_admin_is_told_why_the_model_refused_a_turn_that_they_may_read(status, is_told):
    with model_server(lambda _: error(status, "A sample reason.")) as server:
        async with served({"model": server.settings}, agents=[FakeAgent("shop")]) as site:
            ann = await site.user("ann@a.example", "a", "admin")
            bob = await site.user("bob@a.example", "a", "user")
            turns = [(await ask(user, "Hello"))["turn_id"] for user in (ann, bob)]
            shown = [(await ann.get(f"/api/inspect/turns/{turn}")).text for turn in turns]
    assert ["A sample reason." in text for text in shown] == [is_told, False]


async def test_anothers_content_is_shown_only_under_the_policy_and_each_look_is_audited(ann, bob, desk):
    await add(ann, desk, owners=["bob@a.example"])
    desk.error = f"cannot read {PRIVATE}"
    place = f"/api/inspect/turns/{(await ask(bob, f'@parcel-desk {PRIVATE}'))['turn_id']}"
    refusal(await bob.get(place), 403)
    for path in (place, "/api/inspect/turns", "/api/agents/parcel-desk"):
        shown = (await ann.get(path)).text
        assert "failed" in shown
        assert "confidential" not in shown
    assert "confidential" in ok(await bob.get("/api/agents/parcel-desk"))["activity"]["errors"][0]["text"]

    ok(await ann.patch("/api/tenant", json={"inspect_content": True}))
    assert "confidential" not in (await ann.get("/api/inspect/turns")).text
    await ann.get(place)
    turn = ok(await ann.get(place))
    assert (turn["content"], turn["user"], turn["steps"][0]["sent"]) == ("audited", "bob@a.example", PRIVATE)
    assert PRIVATE in turn["steps"][0]["errors"][0]["text"]
    assert [e["subject"] for e in await audited(ann) if e["action"] == "turn.read"] == [turn["id"]] * 2

    ok(await bob.delete(f"/api/threads/{turn['thread_id']}"))
    refusal(await ann.get(place), 404)
    assert ok(await ann.get("/api/agents/parcel-desk"))["activity"]["errors"] == []


async def test_the_console_explains_a_choice_and_finds_overlaps_without_calling_anyone(desk):
    async with (
        served(ON_LOOPBACK, agents=[FakeAgent("weather", examples=["Will it rain?"])]) as site,
        Desk("Twin").serving() as twin,
    ):
        ann = await site.user("ann@a.example", "a", "admin")

        async def explain(message, **more):
            return ok(await ann.post("/api/routing/explain", json={"message": message, **more}))

        await add(ann, desk, roles=["staff"])
        why = await explain("where is the parcel")
        assert (why["decided_by"], why["chosen"][0]["agent"]) == ("matching", "parcel-desk")
        best, other = why["ranked"]
        assert (best["agent"], best["skill"], best["example"]) == ("parcel-desk", "Tracking", QUESTION)
        assert best["score"] > other["score"]
        assert (await explain("where is the parcel", role="user"))["chosen"] == []
        assert (await explain("@weather hello"))["chosen"] == [{"agent": "weather", "text": "hello"}]

        assert ok(await ann.get("/api/routing/overlaps")) == []
        await add(ann, twin)
        (overlap,) = ok(await ann.get("/api/routing/overlaps"))
        assert {overlap["first"], overlap["second"]} == {"parcel-desk", "twin"}
        assert desk.calls == twin.calls == []
