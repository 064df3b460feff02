"""An example that an admin adds draws the questions that are like it, and no others."""

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.matching import Known, known, matcher  # noqa: F401
from tests.support.model_server import model_server
from trunkline import Hub
from trunkline.core.cards import as_skills
from trunkline.matching.matcher import Matcher

ON_SHIPPINGS_CARD = ["Where is my parcel?", "How much is express delivery?", "Do you ship to Norway?"]
ADDED = "Where is my return parcel?"
EXAMPLES = "/api/agents/returns/examples"


def shop():
    return [
        FakeAgent("shipping", examples=ON_SHIPPINGS_CARD),
        FakeAgent("returns", examples=["I want to send these shoes back", "When do I get my refund?"]),
    ]


async def answered_by(client, message):
    turn = (await client.post("/api/chat", json={"message": message})).json()
    return [call["agent"] for call in turn["calls"]]


@pytest.mark.parametrize("by_meaning", [True, False])
async def test_an_added_example_takes_nothing_that_is_nearer_to_another_card(matcher, by_meaning):  # noqa: F811
    shipping = known("shipping", ("shipping", "Deliveries.", *ON_SHIPPINGS_CARD))
    card = known("returns", ("returns", "Refunds.", "I want to send these shoes back"))
    returns = Known("returns", (*card.skills, *as_skills([ADDED])))
    index = (matcher if by_meaning else Matcher(None)).index([returns, shipping])
    wanted = {
        "Where is my parcel?": shipping,
        "where is my parcel now": shipping,
        ADDED: returns,
        "where is my return parcel now": returns,
    }
    assert {text: (await index.choose(text))[0].item for text in wanted} == wanted


@pytest.mark.parametrize("by_meaning", [True, False])
@pytest.mark.parametrize("copy", ["Where is my parcel?", "where is my  PARCEL"])
async def test_a_copy_of_another_cards_example_takes_nothing_from_it(matcher, by_meaning, copy):  # noqa: F811
    shipping = known("shipping", ("shipping", "Deliveries.", *ON_SHIPPINGS_CARD))
    card = known("returns", ("returns", "Refunds.", "I want to send these shoes back"))
    returns = Known("returns", (*card.skills, *as_skills([copy])))
    index = (matcher if by_meaning else Matcher(None)).index([returns, shipping])
    for text in (copy, "Where is my parcel?", "where is my parcel now"):
        assert (await index.choose(text))[0].item is shipping


async def test_an_example_for_an_operators_agent_holds_in_one_tenant_until_it_is_removed(database_url):
    async with served({"database": database_url}, agents=shop()) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        eve = await site.user("eve@b.example", "b", "admin")
        bob = await site.user("bob@a.example", "a")
        assert (await bob.patch(EXAMPLES, json={"add": [ADDED]})).status_code == 403
        for _ in range(2):
            assert (await ann.patch(EXAMPLES, json={"add": [ADDED]})).json()["examples"] == [ADDED]
        (await ann.patch("/api/tenant", json={"instructions": "Be brief."})).raise_for_status()
        assert await answered_by(bob, ADDED) == ["returns"]
        assert await answered_by(bob, "Where is my parcel?") == ["shipping"]
        assert await answered_by(eve, ADDED) == ["shipping"]
        assert (await eve.get("/api/agents/returns")).json()["examples"] == []

        too_many = {"add": [f"Question {at}" for at in range(200)]}
        assert "200 added examples" in (await ann.patch(EXAMPLES, json=too_many)).json()["error"]
        await ann.patch(EXAMPLES, json={"remove": [ADDED]})
        assert await answered_by(bob, ADDED) == ["shipping"]


async def test_a_preview_saves_nothing_and_reads_others_questions_only_as_the_policy_allows():
    async with served(agents=shop()) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        asked = "Where is my return parcel today?"
        await answered_by(await site.user("bob@a.example", "a"), asked)
        await answered_by(await site.user("eve@b.example", "b"), "Where is my return parcel, please?")

        async def preview():
            return (await ann.post(f"{EXAMPLES}/preview", json={"add": [ADDED]})).json()

        moved = {"before": ["shipping"], "after": ["returns"]}
        assert await preview() == {
            "changed": [{"question": ADDED, **moved}],
            "examples": {"tried": 3, "rerouted": []},
            "recent": {"tried": 0, "rerouted": [], "only_own": True},
        }
        await ann.patch("/api/tenant", json={"inspect_content": True})
        assert (await preview())["recent"]["rerouted"] == [{"question": asked, **moved}]
        assert "turn.read" in (await ann.get("/api/audit")).text
        assert await answered_by(ann, ADDED) == ["shipping"]


@pytest.mark.parametrize("others", [1, 100])
async def test_a_model_sees_a_late_example_when_it_fits_and_its_cached_prefix_stays(others):
    examples = [*(f"What about form {at}?" for at in range(199)), ADDED]
    agents = [{"agent": FakeAgent("returns"), "examples": examples}]
    agents += [FakeAgent(f"desk{at}") for at in range(others)]
    with model_server(lambda _: "Hello.") as server:
        async with Hub({"routing": {"embeddings": "none"}, "model": server.settings}, agents=agents) as hub:
            turn = await hub.ask("Good morning")
            await hub.ask("Has my return parcel come?", thread_id=turn.thread_id)

    first, second = server.requests
    assert (ADDED in str(first), ADDED in str(second)) == (False, True)
    assert str(second).count("What about form") <= 20
    assert second["tools"] == first["tools"]
    assert second["messages"][: len(first["messages"])] == first["messages"]
