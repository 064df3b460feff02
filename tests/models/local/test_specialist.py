from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.local.observatory import TOOLS, did, visiting
from trunkline import Context, HistoryMessage, Lookup, Option, Request, tool
from trunkline.matching.matcher import Matcher
from trunkline.models.local.arguments import fill
from trunkline.models.local.draft import CallDraft, Dialogue
from trunkline.models.local.questions import CONTEXT


@pytest.fixture
async def visitor(matcher):
    async with visiting(matcher) as visitor:
        yield visitor


@pytest.mark.parametrize(
    ("message", "name", "arguments"),
    [
        ("telescopes under $1,200.50", "list", {"max": 1200.5}),
        ("telescopes for no more than thirty five dollars", "list", {"max": 35}),
        ("list telescopes between $10 and $25", "list", {"min": 10, "max": 25}),
        ("list telescopes in the 10 to 25 dollar range", "list", {"min": 10, "max": 25}),
        ("telescopes with at least 4 stars, 40 bucks or less", "list", {"rating": 4, "max": 40}),
        ("show portable telescopes for beginners", "list", {"portable": True, "level": "beginner"}),
        ("list telescopes that aren't portable", "list", {"portable": False}),
        ("aperture of the dobsonain?", "aperture", {"telescope": 4}),
        ("what aperture does the sun telescope have", "aperture", {"telescope": 3}),
        ("aperture of the suntelescope", "aperture", {"telescope": 3}),
        ("aperture of telescope 2", "aperture", {"telescope": 2}),
        ("compare the Quillon with the Salt and Star binoculars", "compare", {"telescopes": [4, 5]}),
        ("how cloudy were the past two weeks", "clouds", {"days": 14}),
        ("cloud cover over the last month", "clouds", {"days": 30}),
        ("sunset on 4th of July 2031", "sunset", {"day": "2031-07-04"}),
        ("search the logbook for lunar eclipse", "search", {"query": "lunar eclipse"}),
        ("is my pass qx-481 still valid", "pass", {"code": "QX-481"}),
        ("please reserve three of the nebula reflectors", "reserve", {"telescope": 2, "quantity": 3}),
        ("reserve the two-mirror scope", "reserve", {"telescope": 2, "quantity": 1}),
        ("resreve the Dobsonian", "reserve", {"telescope": 4, "quantity": 1}),
        ("reserve 2 Dobsonians", "reserve", {"telescope": 4, "quantity": 2}),
    ],
)
async def test_arguments_are_filled_by_their_types(visitor, message, name, arguments):
    await (visitor.agree_to if name == "reserve" else visitor.say)(message)
    assert visitor.done == [(name, arguments)]


async def test_it_works_by_words_alone():
    async with visiting(Matcher(None)) as visitor:
        await visitor.say("What is the aperture of the Dobsonian?")
    assert visitor.done == [("aperture", {"telescope": 4})]


@pytest.mark.parametrize("reply", ["2", "the second", "nebula", "the reflector please"])
async def test_an_unclear_name_is_asked_about_with_its_candidates(visitor, reply):
    question = await visitor.say("what is the aperture of the Halden?")
    assert "1. Halden Comet Refractor\n2. Halden Nebula Reflector" in question
    assert visitor.last.text == ""
    await visitor.say(reply)
    assert visitor.done == [("aperture", {"telescope": 2})]


async def test_a_new_request_abandons_the_question(visitor):
    await visitor.say("reserve the Halden")
    await visitor.say("what is the aperture of the nebula reflector?")
    await visitor.say("2")
    assert "reserve" not in dict(visitor.done)
    assert visitor.done[0] == ("aperture", {"telescope": 2})


async def test_a_missing_reason_is_asked_for_and_the_approved_call_is_rendered(visitor):
    assert "reason" in await visitor.say("cancel my latest booking")
    await visitor.say("The forecast is bad")
    assert visitor.last.approvals[0].arguments == {"booking": 7012, "reason": "The forecast is bad"}
    assert visitor.done == []
    assert await visitor.approve() == "Noted."
    assert visitor.done == [("cancel", {"booking": 7012, "reason": "The forecast is bad"})]


async def test_a_name_inside_a_reason_is_not_the_target(visitor):
    await visitor.say("cancel booking 7003 because I prefer the Dobsonian")
    assert visitor.last.approvals[0].arguments == {"booking": 7003, "reason": "I prefer the Dobsonian"}


@pytest.mark.parametrize(
    "message",
    [
        "reserve the Halden",
        "reserve a telescope",
        "reserve it",
        "reserve the solar filter",
        "reserve a few Dobsonians",
        "reserve 2 or 3 Dobsonians",
        "reserve the Dobsonian or the refractor",
        "don't reserve the Dobsonian",
        "did I reserve the Dobsonian?",
        "reserve the 8 inch Dobsonian",
        "I reserved the Dobsonian",
        "tell me how to reserve the Dobsonian",
        "reserve the Dobsonian?",
        "reserve the Dobsonian. No, wait",
        "reserve a tripod for the Quillon Dobsonian",
        "reserve anything but the Dobsonian",
        "cancel last week's booking because I am ill",
        "cancel my booking because I am ill",
        "cancel my last booking, no wait",
        "cancel booking 7003, actually never mind",
        "cancel booking 9999 because I am ill",
        "cancel the booking before my last because I am ill",
    ],
)
async def test_a_write_is_never_guessed(visitor, message):
    await visitor.say(message)
    assert "reserve" not in dict(visitor.done)
    assert not visitor.last.approvals


@pytest.mark.parametrize("message", ["please don't reserve the Dobsonian", "did I reserve the Dobsonian?"])
async def test_a_negation_or_a_question_is_not_met_with_the_offer_of_a_write(visitor, message):
    await visitor.say(message)
    await visitor.say("yes")
    assert "reserve" not in dict(visitor.done)


async def test_it_stands_for_the_code_that_was_just_given(visitor):
    await visitor.say("is pass QX-481 valid?")
    await visitor.say("check that pass again")
    assert visitor.done == [("pass", {"code": "QX-481"})] * 2


async def test_a_request_is_not_taken_for_the_reason_that_was_asked_for(visitor):
    await visitor.say("cancel my latest booking")
    await visitor.say("show me something nice")
    assert not visitor.last.approvals


async def test_a_question_can_be_waved_away(visitor):
    await visitor.say("reserve the Halden")
    await visitor.say("never mind")
    await visitor.say("yes")
    assert visitor.done == []


async def test_each_thing_in_a_list_gets_its_own_call(visitor):
    await visitor.say("what is the aperture of the sun telescope and the Quillon Dobsonian?")
    assert sorted(found["telescope"] for _, found in visitor.done) == [3, 4]


async def test_two_requests_in_one_message_are_both_met(visitor):
    await visitor.say("Is pass AB-124 valid, and how cloudy was it in the last 5 days?")
    assert dict(visitor.done) == {"pass": {"code": "AB-124"}, "clouds": {"days": 5}}


async def test_the_first_two_are_those_that_were_shown_first(visitor):
    await visitor.say("list the telescopes")
    await visitor.say("compare the first two")
    assert visitor.done[-1] == ("compare", {"telescopes": [5, 4]})


async def test_a_doubtful_write_runs_after_a_yes(visitor):
    assert "Quillon Dobsonian" in await visitor.say("maybe reserve the Dobsonian")
    await visitor.say("yes please")
    assert visitor.done == [("reserve", {"telescope": 4, "quantity": 1})]


async def test_places_and_pronouns_point_at_what_was_shown(visitor):
    await visitor.say("list the telescopes")
    await visitor.say("what is the aperture of the second one?")
    await visitor.say("what about the refractor?")
    await visitor.agree_to("reserve it")
    assert [arguments["telescope"] for _, arguments in visitor.done[1:]] == [4, 1, 1]


async def test_a_list_that_another_agent_showed_counts_by_its_rows(visitor):
    shown = HistoryMessage("assistant", "1. A star chart\n2. Mirzam Solar Scope\n3. Quillon Dobsonian")
    assert "Which telescope" in await visitor.say("reserve the first one", history=[shown])
    await visitor.say("no")
    await visitor.agree_to("reserve the second one", history=[shown])
    assert visitor.done == [("reserve", {"telescope": 3, "quantity": 1})]


async def test_a_clause_leans_on_the_rest_of_its_message(visitor):
    await visitor.say(f"what is its aperture?{CONTEXT}Who makes the Dobsonian, and what is its aperture?")
    assert visitor.done == [("aperture", {"telescope": 4})]


async def test_a_refusal_is_shown_as_it_is(visitor):
    assert await visitor.say("check pass ZZ-000") == "That pass was *withdrawn*."


async def test_when_nothing_fits_it_shows_what_can_be_asked(visitor):
    reply = await visitor.say("recipe for banana bread")
    assert reply.startswith("Sorry")
    assert "- List the telescopes" in reply


async def test_one_of_thousands_is_found_by_a_lookup_that_narrows(matcher):
    stars = [Option(at, f"Star HD {10_000 + at}") for at in range(5000)] + [Option(5000, "Betelgeuse")]

    async def narrowed(context, words):
        return [] if words.isdigit() else stars

    @tool(examples=["How bright is Vega?"])
    def brightness(star: Annotated[int, Lookup(narrowed)], context: Context):
        """How bright a star is."""
        return did(context, "brightness", star=star)

    async with visiting(matcher, [brightness]) as visitor:
        await visitor.say("how bright is HD 14321")
        await visitor.say("how bright is betelguese in winter")
    assert [found for _, found in visitor.done] == [
        {"star": 4321},
        {"star": 5000},
    ]


PIECES = [
    "under",
    "$",
    "1e999",
    "9" * 400,
    "one",
    "last",
    "0th",
    "31 June",
    "k",
    "it",
    "the Halden",
    '"',
    "░",
    "²",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8).map(" ".join))
async def test_any_message_gives_only_known_arguments(message):
    scene = Dialogue(
        Context(Request(message), print), [HistoryMessage("assistant", "- Quillon Dobsonian\n- Other")]
    )
    for each in TOOLS:
        draft = await fill(CallDraft(each, message, scene))
        assert draft.arguments.keys() <= each.parameters["properties"].keys()


@pytest.mark.parametrize(("reply", "place"), [("1", 0), ("the second", 1), ("neither", None)])
async def test_two_close_tools_are_offered_and_a_short_reply_settles_it(matcher, reply, place):
    @tool(examples=["When is the tide?"])
    def high_tide(context: Context, days: int = 0):
        """High water."""
        return did(context, "High", days=days)

    @tool(examples=["When is the tide?"])
    def low_tide(context: Context, days: int = 0):
        """Low water."""
        return did(context, "Low", days=days)

    async with visiting(matcher, [high_tide, low_tide]) as visitor:
        question = await visitor.say("harbour tide timetable")
        offered = [line.split()[1] for line in question.splitlines()[2:]]
        assert sorted(offered) == ["High", "Low"]
        assert visitor.done == []
        await visitor.say(reply)
    assert [name for name, _ in visitor.done] == ([] if place is None else [offered[place]])


async def test_a_name_in_the_remark_after_a_clear_target_is_a_reason(visitor):
    await visitor.say("cancel booking 7003 - wrong Dobsonian")
    assert visitor.last.approvals[0].arguments == {"booking": 7003, "reason": "wrong Dobsonian"}


@pytest.mark.parametrize(("message", "quantity"), [("reserve one for me", 1), ("reserve 2", 2)])
async def test_a_bare_number_means_what_was_last_talked_of(visitor, message, quantity):
    await visitor.say("what is the aperture of the Dobsonian?")
    await visitor.agree_to(message)
    assert visitor.done[-1] == ("reserve", {"telescope": 4, "quantity": quantity})


async def test_a_narrowed_list_keeps_its_earlier_arguments(visitor):
    await visitor.say("list portable telescopes")
    await visitor.say("only ones under 39.99")
    assert visitor.done[-1] == ("list", {"portable": True, "max": 39.99})
