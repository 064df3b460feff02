import pytest

from tests.support.matching import known, shop
from trunkline.core.cards import Skill
from trunkline.matching.matcher import Matcher


async def test_a_ranking_holds_every_agent_and_says_why(either):
    agents = [*shop(), known("silent")]
    index = either.index(agents)

    ranked = await index.rank("has the parcel shipped")

    assert {match.item for match in ranked} == set(agents)
    assert [match.score for match in ranked] == sorted((match.score for match in ranked), reverse=True)
    assert (ranked[0].item.name, ranked[0].skill.name) == ("orders", "track_order")
    assert await index.nearest_example("has the parcel shipped", ranked[0].skill) == "Has my parcel shipped?"


async def test_a_rare_name_stands_out_among_identical_cards(either):
    branches = [
        known(f"branch{n}", ("hours", "Opening hours of a branch.", "When do you open?")) for n in range(200)
    ]
    index = either.index(branches)

    assert branches[193] in await index.shortlist("When does branch193 open?", 4)
    assert branches[193] in await index.shortlist("opening hours of branch 193", 4)
    assert [choice.item for choice in await index.choose("When does branch193 open?")] == [branches[193]]


async def test_a_shortlist_serves_each_clause(either):
    couriers = [
        known(f"courier{n}", ("track", "Where a parcel is.", "Where is my parcel?")) for n in range(30)
    ]
    weather = known("weather", ("forecast", "Whether it will rain."))
    message = "Where is my parcel, the parcel that I sent by courier? Will it rain?"

    found = await either.index([*couriers, weather]).shortlist(message, 3)

    assert len(found) == 3
    assert weather in found


async def test_agents_that_do_the_same_job_overlap(either):
    twin = known(
        "parcels", ("track_parcel", "Where an order is.", "Where is my parcel?", "Has my order shipped?")
    )

    [overlap] = await either.index([*shop(), twin]).overlaps()

    assert (overlap.first.name, overlap.second.name) == ("orders", "parcels")
    assert (overlap.first_skill.name, overlap.second_skill.name) == ("track_order", "track_parcel")


async def test_an_index_is_reused_until_its_skills_change(either):
    agents = shop()
    assert either.index(agents) is either.index(list(agents))

    agents[-1].skills += (Skill("poems", "Write a poem."),)

    assert (await either.index(agents).rank("write me a poem"))[0].item is agents[-1]


def test_similarities_follow_the_order_of_the_texts(either):
    lamp, coat, empty = either.similarities("a warm coat", ["Desk lamp", "Winter coat", ""])
    assert coat > max(lamp, empty)
    assert either.similarities("a warm coat", []) == []


@pytest.mark.parametrize(
    ("message", "name"), [("我的订单在哪里", "订单"), ("Какая завтра погода?", "погода")]
)
async def test_words_are_matched_in_any_script(message, name):
    agents = [known("订单", ("订单", "查询订单状态")), known("погода", ("погода", "Прогноз погоды"))]
    assert [choice.item.name for choice in await Matcher(None).index(agents).choose(message)] == [name]
