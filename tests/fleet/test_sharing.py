"""Tenants share what is prepared for the operator's agents, and nothing else. A removed agent is let go."""

import gc
import weakref

import pytest
from pydantic import SecretStr

from tests.fleet.desks import ON_LOOPBACK, Desk, add, called, edit, ok
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.matching import known, shop
from tests.support.servers import until
from trunkline import Hub, ScriptedModel
from trunkline.core.askers import LOCAL_USER
from trunkline.doors.mcp.tools import tools_for
from trunkline.matching.corpus import Corpus
from trunkline.matching.matcher import Matcher

ROOMS = 40


def rooms():
    return [FakeAgent(f"room{n}", examples=[f"Book room{n} for a meeting"]) for n in range(ROOMS)]


def alive(kind):
    gc.collect()
    return [thing for thing in gc.get_objects() if type(thing) is kind]


async def test_tenants_and_roles_use_one_corpus_and_see_only_their_own_agents(matcher):
    earlier = alive(Corpus)
    async with (
        Desk("Parcel Desk").serving() as parcels,
        Desk("Poem Desk", ["Write me a poem about the sea"]).serving() as poems,
        served(ON_LOOPBACK, agents=rooms()) as site,
    ):
        ann, bob, cat = [await site.user(f"admin@{tenant}.example", tenant, "admin") for tenant in "abc"]
        dan = await site.user("dan@a.example", "a")
        await add(ann, parcels, roles=["admin"])
        await add(bob, poems)
        messages = ("Where is my parcel?", "Write me a poem about the sea", "Book room7 for a meeting")
        answered = [[await called(user, message) for message in messages] for user in (ann, bob, cat, dan)]
        sizes = sorted(len(corpus.skills) for corpus in alive(Corpus) if corpus not in earlier)

    assert answered == [
        [["parcel-desk"], [], ["room7"]],
        [[], ["poem-desk"], ["room7"]],
        [[], [], ["room7"]],
        [[], [], ["room7"]],
    ]
    assert sizes == [1, 1, ROOMS]


@pytest.mark.parametrize("semantic", [True, False])
async def test_sharing_changes_no_choice_and_shows_no_hidden_agent(matcher, semantic):
    hidden = known("payroll", ("pay_salary", "Pays salaries from fund77.", "Pay my salary"))
    common = [hidden, *(known(f"room{n}", (f"room {n}", "Books a room.")) for n in range(ROOMS)), *shop()[1:]]
    visible = [shop()[0], *common[1:]]
    alone, sharing = (Matcher() if semantic else Matcher(None) for _ in range(2))
    await alone.prepare()
    await sharing.prepare()
    sharing.share(common)

    for message in ("Which stores sell the kettle?", "Where is my order? Show reviews of the tent"):
        expected, found = [await each.index(visible).choose(message) for each in (alone, sharing)]
        assert found and [choice.item for choice in found] == [choice.item for choice in expected]
        assert [c.score for c in found] == pytest.approx([c.score for c in expected], abs=0.02)
    index = sharing.index(visible)
    assert hidden not in await index.shortlist("Pay my salary from fund77", 100)
    assert "Pay my salary" not in index.words(lambda skill: skill.examples)


@pytest.mark.parametrize("keyless", [True, False])
@pytest.mark.parametrize("removal", ["delete", "new credentials"])
async def test_a_removed_agent_is_let_go_with_its_credentials(matcher, keyless, removal):
    model = None if keyless else ScriptedModel(lambda _: "Hello.")
    auth = {"type": "oauth2", "client_id": "hub", "client_secret": "planted-secret"}
    async with Desk().serving() as desk, served(ON_LOOPBACK, agents=rooms(), model=model) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        await add(ann, desk, auth=auth | {"token_url": f"{desk.url}/token"})
        assert await called(ann, "@parcel-desk Where is my parcel?") == ["parcel-desk"]
        await called(ann)
        ok(await ann.post("/api/routing/explain", json={"message": "Where is my parcel?"}))
        tools_for(await site.hub.registry.roster(ann.asker))
        member = weakref.ref((await site.hub.registry.roster(ann.asker)).find("parcel-desk").member)
        if model:
            model.requests.clear()

        if removal == "delete":
            ok(await ann.delete("/api/agents/parcel-desk"))
        else:
            ok(await edit(ann, auth={"type": "bearer", "token": "another-secret"}))

        await until(lambda: gc.collect() is not None and member() is None, 10)
        assert "planted-secret" not in [secret.get_secret_value() for secret in alive(SecretStr)]


async def test_an_agent_that_the_operator_removes_is_let_go_though_no_turn_follows(matcher):
    async with Desk().serving() as desk, Hub(agents=[desk.url, *rooms()]) as hub:
        await hub.ask("Where is my parcel?")
        member = weakref.ref((await hub.registry.roster(LOCAL_USER)).find("parcel-desk").member)

        await hub.registry.configure([])

        await until(lambda: gc.collect() is not None and member() is None, 10)
