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
    await visitor.say(f"set my address to {HOME}{remark}")
    assert visitor.done == [("address", {"address": HOME})]


@pytest.mark.parametrize(
    "address", [f"{HOME} going forward", f"{HOME} Tomorrow", "6 kiln yard then", "6 Kiln Yard - Midvale"]
)
async def test_an_address_with_an_unclear_end_needs_a_yes(visitor, address):
    assert "Shall I" in await visitor.say(f"set my address to {address}")
    assert visitor.done == []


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
