from typing import Literal

import pytest

from tests.models.local.observatory import TOOLS, Booking, did, visiting
from trunkline import Context, tool

HOME = "6 Kiln Yard, Midvale"


@tool(examples=["Set my address to 2 Mill Walk, Eastmere", "Change my postal address"], writes=True)
def set_address(address: str, context: Context):
    """Set the visitor's postal address."""
    return did(context, "address", address=address)


def redirecting(approval):
    @tool(examples=["Redirect booking 5000 to 2 Mill Walk, Eastmere"], approval=approval)
    def redirect_booking(booking: Booking, address: str, context: Context):
        """Say where a booking should go."""
        return did(context, "redirect", booking=booking, address=address)

    return redirect_booking


@pytest.fixture
async def visitor(matcher):
    async with visiting(matcher, [*TOOLS, set_address]) as visitor:
        yield visitor


@pytest.mark.parametrize("remark", [" so use that", ", thanks", " from now on", " because I have moved", "!"])
async def test_an_address_ends_where_a_remark_begins(visitor, remark):
    await visitor.agree_to(f"set my address to {HOME}{remark}")
    assert visitor.done == [("address", {"address": HOME})]


async def test_a_write_is_shown_with_its_labels_and_defaults_and_runs_once(visitor):
    shown = await visitor.agree_to("reserve the Dobsonian")
    assert "Reserve a telescope (Telescope: Quillon Dobsonian, Quantity: 1)" in shown
    await visitor.say("yes")
    assert visitor.done == [("reserve", {"telescope": 4, "quantity": 1})]


@pytest.mark.parametrize("reply", ["no", "thanks", "please", "...", "ok?", "yes but only later", "yes no"])
async def test_only_a_plain_yes_runs_it(visitor, reply):
    await visitor.say("reserve the Dobsonian")
    await visitor.say(reply)
    assert "reserve" not in dict(visitor.done)


async def test_a_yes_after_another_request_runs_nothing(visitor):
    for message in ("reserve the Dobsonian", "list the telescopes", "yes"):
        await visitor.say(message)
    assert "reserve" not in dict(visitor.done)


@pytest.mark.parametrize(
    ("message", "labels"),
    [
        ("reserve the Quillon Dobsonian and the Mirzam Solar Scope", ["Quillon Dobsonian", "Mirzam Solar"]),
        (f"reserve the Dobsonian, and change my address to {HOME}", ["Quillon Dobsonian", HOME]),
    ],
)
async def test_one_question_shows_every_write_of_a_message(visitor, message, labels):
    shown = await visitor.agree_to(message)
    assert all(label in shown for label in labels)
    assert len(visitor.done) == 2


async def test_a_plain_function_that_sounds_like_a_write_is_shown_too(matcher):
    def delete_booking(booking: Booking, context: Context):
        """Delete a booking."""
        return did(context, "delete", booking=booking)

    async with visiting(matcher, [delete_booking]) as visitor:
        assert "Booking 7003 (Solar Scope)" in await visitor.agree_to("delete booking 7003")
    assert visitor.done == [("delete", {"booking": 7003})]


async def test_an_approval_is_the_only_question_and_gives_labels(visitor):
    await visitor.say("cancel my last booking because I am ill")
    assert visitor.last.question is None
    assert "Booking 7012 (Quillon Dobsonian)" in visitor.last.approvals[0].summary


async def test_a_write_does_not_slip_through_when_its_approval_function_changes_its_mind(matcher):
    verdicts = iter(["Redirect it."])
    tools = [redirecting(lambda booking, address, context: next(verdicts, None))]
    async with visiting(matcher, tools) as visitor:
        await visitor.say(f"redirect booking 7012 to {HOME}")
        assert visitor.done == []
        assert HOME in visitor.last.approvals[0].summary


async def test_an_unusual_address_in_a_reply_is_stored_after_a_yes(visitor):
    await visitor.say("change my address")
    assert "Shall I" in await visitor.say("The Old Forge, Midvale")
    await visitor.say("yes")
    assert visitor.done == [("address", {"address": "The Old Forge, Midvale"})]


async def test_a_wish_goes_straight_to_its_approval(matcher):
    async with visiting(matcher, [redirecting(True)]) as visitor:
        await visitor.say(f"booking 7012 should go to {HOME}")
        assert visitor.done == []
        await visitor.approve()
        assert visitor.done == [("redirect", {"booking": 7012, "address": HOME})]


async def test_a_wish_needs_a_yes_when_this_call_has_no_approval(matcher):
    async with visiting(matcher, [redirecting(lambda booking, address, context: None)]) as visitor:
        assert "Shall I" in await visitor.say(f"booking 7012 should go to {HOME}")
        assert visitor.done == []


async def test_a_comma_in_a_list_of_names_hides_nothing_that_follows_it(visitor):
    await visitor.say("reserve the Dobsonian, the solar scope covers")
    assert visitor.done == []


async def test_a_remark_that_names_a_choice_sets_it(matcher):
    @tool(examples=["Cancel my last booking", "Call off booking 5000"], writes=True)
    def call_off(
        booking: Booking, context: Context, reason: str = "", refund: Literal["cash", "gift voucher"] = "cash"
    ):
        """Cancel a booking."""
        return did(context, "cancel", refund=refund)

    async with visiting(matcher, [call_off]) as visitor:
        if "Shall I" in await visitor.say("cancel my last booking, a gift voucher is fine"):
            await visitor.say("yes")

    assert visitor.done == [("cancel", {"refund": "gift voucher"})]
