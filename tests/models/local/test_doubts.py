import pytest

from tests.models.local.observatory import TOOLS, Booking, did, visiting
from trunkline import Context, HistoryMessage, tool


@tool(examples=["When does my booking start?", "My confirmation has not arrived"])
def booking_start(booking: Booking, context: Context):
    """When a booking starts."""
    return did(context, "start", booking=booking)


@pytest.fixture
async def visitor(matcher):
    async with visiting(matcher, [*TOOLS, booking_start]) as visitor:
        yield visitor


@pytest.mark.parametrize(
    ("message", "unexplained"),
    [
        ("list the telescopes that are not for beginners", "not for beginners"),
        ("list telescopes other than expert ones", "other than expert"),
        ("search the logbook for entries without meteors", "without meteors"),
        ("what is the aperture of the Zeiss Dobsonian?", "Zeiss"),
        ("what is the aperture of the dobsonian finder?", "finder"),
        ("list Bob's telescopes", "Bob"),
        ("list telescopes nicht beginner", "nicht"),
        ("when does my kayak booking start?", "kayak"),
        ("when does my booking of the refractor start?", "refractor"),
        ("cancel booking 7003, not the Dobsonian, because I am ill", "not the Dobsonian"),
    ],
)
async def test_what_a_call_leaves_unexplained_is_asked_about(visitor, message, unexplained):
    assert f"I did not understand “{unexplained}" in await visitor.say(message)
    assert not visitor.done and not visitor.last.approvals


async def test_a_negation_that_an_example_has_is_understood(visitor):
    await visitor.say("my confirmation still hasn't arrived")
    assert visitor.done == [("start", {"booking": 7012})]


async def test_a_doubtful_read_runs_after_a_yes(visitor):
    await visitor.say("what is the aperture of the Zeiss Dobsonian?")
    await visitor.say("yes")
    assert visitor.done == [("aperture", {"telescope": 4})]


async def test_a_negation_in_a_reply_stops_the_write(visitor):
    await visitor.say("reserve the Halden")
    await visitor.say("not the second")
    await visitor.say("yes")
    assert visitor.done == []


@pytest.mark.parametrize(
    "later",
    [
        "Our offers.\n\n1. Free tea\n2. Half price on the Halden Comet Refractor",
        "One is left.\n\n| Name |\n| --- |\n| Halden Comet Refractor |",
    ],
)
async def test_a_place_never_reaches_past_the_last_list(visitor, later):
    history = [
        HistoryMessage("assistant", "1. Mirzam Solar Scope\n2. Quillon Dobsonian"),
        HistoryMessage("assistant", later),
    ]
    assert "Which telescope" in await visitor.say("what is the aperture of the second one?", history=history)
    assert visitor.done == []
