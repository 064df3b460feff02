"""A made-up observatory that lends telescopes, and a way to talk to it."""

from contextlib import asynccontextmanager
from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from trunkline import Context, Decision, Lookup, Option, Request, Specialist, ToolError, tool
from trunkline.models.local import LocalModel

TELESCOPES = [
    Option(1, "Halden Comet Refractor"),
    Option(2, "Halden Nebula Reflector", ["two-mirror scope"]),
    Option(3, "Mirzam Solar Scope", ["sun telescope"]),
    Option(4, "Quillon Dobsonian"),
    Option(5, "Salt and Star Binoculars"),
]
BOOKINGS = [
    Option(7012, "Booking 7012", ["Quillon Dobsonian"]),
    Option(7003, "Booking 7003", ["Solar Scope"]),
]

Telescope = Annotated[int, Lookup(lambda context, words: TELESCOPES)]
Booking = Annotated[int, Lookup(lambda context, words: BOOKINGS, newest_first=True)]


def did(context, name, **arguments):
    context.state.append((name, {key: value for key, value in arguments.items() if value is not None}))
    return "Noted."


@tool(
    examples=["List the telescopes", "Which telescopes cost under $20 a night?", "Show portable telescopes"]
)
def list_telescopes(
    context: Context,
    max_price: float | None = None,
    min_price: float | None = None,
    min_rating: float | None = None,
    portable: bool | None = None,
    level: Literal["beginner", "expert"] | None = None,
):
    """List the telescopes for hire."""
    did(context, "list", max=max_price, min=min_price, rating=min_rating, portable=portable, level=level)
    return {"summary": "We have these.", "rows": [{"name": option.label} for option in TELESCOPES[::-1]]}


@tool(examples=["What is the aperture of the refractor?", "How big is its aperture?"])
def get_aperture(telescope: Telescope, context: Context):
    """The aperture of one telescope."""
    return did(context, "aperture", telescope=telescope)


@tool(
    examples=["Compare the refractor and the reflector", "Which is better, the refractor or the Dobsonian?"]
)
def compare(telescopes: Annotated[list[Telescope], Field(min_length=2)], context: Context):
    """Compare telescopes."""
    return did(context, "compare", telescopes=telescopes)


@tool(examples=["How cloudy was it in the last 3 days?", "Cloud cover this week"])
def cloud_cover(context: Context, days: int = 1):
    """Cloud cover of late."""
    return did(context, "clouds", days=days)


@tool(examples=["When is sunset on March 3?", "What time does the sun set tomorrow?"])
def sunset(day: date, context: Context):
    """The time of sunset."""
    return did(context, "sunset", day=day.isoformat())


@tool(examples=["Search the logbook for meteors", "Find logbook entries about Saturn"])
def search_logbook(query: str, context: Context):
    """Search the logbook."""
    return did(context, "search", query=query)


@tool(examples=["Is pass AB-123 valid?", "Check my visitor pass"])
def check_pass(code: Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{3}$")], context: Context):
    """Check a visitor's pass."""
    if code == "ZZ-000":
        raise ToolError("That pass was *withdrawn*.")
    return did(context, "pass", code=code)


@tool(examples=["Reserve the refractor", "Hire two reflectors", "Reserve it for me"], writes=True)
def reserve(telescope: Telescope, context: Context, quantity: int = 1):
    """Reserve a telescope."""
    return did(context, "reserve", telescope=telescope, quantity=quantity)


@tool(examples=["Cancel my last booking", "Cancel booking 5000 because I am ill"], approval=True)
def cancel_booking(booking: Booking, reason: str, context: Context):
    """Cancel a booking."""
    return did(context, "cancel", booking=booking, reason=reason)


TOOLS = [
    list_telescopes, get_aperture, compare, cloud_cover, sunset, search_logbook, check_pass, reserve,
    cancel_booking,
]  # fmt: skip


class Visitor:
    def __init__(self, agent, done):
        self.agent, self.done, self.last = agent, done, None

    async def say(self, text, **request):
        self.last = await self.agent.answer(Request(text, context_id="visit", **request))
        assert self.last.failure is None
        return self.last.question.text if self.last.question else self.last.text

    async def agree_to(self, text, **request):
        """Ask for a write, which must be shown first, and say yes. Returns what was shown."""
        before = list(self.done)
        question = await self.say(text, **request)
        assert question.startswith("Shall I do this?") and self.done == before
        await self.say("yes")
        return question

    async def approve(self):
        [approval] = self.last.approvals
        decision = Decision(approval.id, approval.digest, True, Request("").asker)
        return await self.say("", task_id=self.last.task_id, decision=decision)


@asynccontextmanager
async def visiting(matcher, tools=TOOLS):
    done = []

    @asynccontextmanager
    async def lifespan():
        yield done

    specialist = Specialist("observatory", "Lends telescopes.", tools=tools, lifespan=lifespan)
    async with specialist.running(model=LocalModel(matcher)) as agent:
        yield Visitor(agent, done)
