"""`final` relays an answer only where the model would have nothing to change or add."""

import asyncio

import pytest

from tests.hub.test_decisions import hosted
from tests.support.hubs import FakeAgent
from trunkline import Failure, Hub, ScriptedModel, Specialist, Text, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.hub.admin.tenant import TenantAdmin
from trunkline.models.scripted import ask, call

ENGLISH = "It is 61F and the sun is out. Call ext. 4411 for more."
GERMAN = "Es ist sonnig, und wir haben 16 Grad."


async def reply_to(message, answer, request=None, config=None, instructions=None, **options):
    model = ScriptedModel([ask("weather", request, final=True), "Reworded."])
    agents = [FakeAgent("weather", answer), FakeAgent("other")]
    async with Hub(config, model=model, agents=agents, instructions=instructions) as hub:
        return (await hub.ask(message, **options)).reply


@pytest.mark.parametrize(
    ("message", "asked", "answer", "is_relayed"),
    [
        ("What is the weather like?", "Give today's weather", ENGLISH, True),
        ("Wie ist das Wetter heute?", None, GERMAN, True),
        ("Wie ist das Wetter heute?", "What is the weather today?", "61F", False),
        ("Wie ist das Wetter heute?", None, ENGLISH, False),
        ("Wie ist das Wetter heute?", None, ["61F. ", "That is what they say."], False),
        ("今日の天気はどうですか", "What is the weather today?", ENGLISH, False),
        ("Какая сегодня погода в Берлине?", "What is the weather in Berlin?", ENGLISH, False),
        ("What is the weather like?", None, GERMAN, False),
        ("Is the lamp in stock, and will it ship by Friday?", "Is the lamp in stock?", "Yes.", False),
        ("I live in Oslo. Will it rain today? Thanks a lot!", "Will it rain in Oslo today?", "Yes.", True),
        ("Will it ship by Friday?", None, ["It is in stock. ", "I can't tell whether it ships."], False),
        ("See if the lamp is in stock, then mail Tom.", None, "The lamp is in stock.", False),
        ("See if the lamp is in stock, then mail Tom.", None, "It is, and I mailed Tom.", True),
        ("How much leave is left and when is my salary paid?", None, "You have 14 days of leave.", False),
        ("How much leave is left and when is my salary paid?", None, "It is paid on the 28th.", False),
        ("How much leave is left and when is my salary paid?", None, "14 days of leave; paid today.", True),
        ("What is my leave? Can I carry leave over?", None, "You have 14 days of leave.", False),
        ("I need my balance and my payslip.", None, "Your balance is 14 days.", False),
        ("I was charged twice and my parcel is late.", None, "One charge is refunded.", False),
        ("Cancel order 12. Add the mouse.", None, "Order 12 is cancelled.", False),
        ("Good morning! Will it rain? My roof leaks and the car is outside.", None, "No rain today.", True),
        ("Please note that we moved and have no garage. Will it rain?", None, "No rain today.", True),
        ("Will it rain? Keep in mind that the party is outside.", None, "No rain today.", True),
        ("Assume a dry spring. When do tulips flower?", None, "Tulips flower in April.", True),
        ("Remember to cancel order 12. Will it rain?", None, "No rain today.", False),
        ("Note the complaint on ticket 7. Will it rain?", None, "No rain today.", False),
        ("Compare the Hush and the Studio", None, "The Hush is lighter than the Studio.", True),
        ("Sum this up. " + "Sales rose in May. Costs fell by half. " * 3, None, "Sales are better.", True),
        ("Will it rain?\n\n<context>Who sells coats? Ask at the desk.</context>", None, "No rain.", True),
        ("What do people say?", None, 'One wrote: "I can\'t fault it."', True),
        ("Will it ship by Friday?", None, ["Not mine.", Failure("rejected", "it refused")], False),
    ],
)
async def test_the_language_and_what_is_left_undone_decide(message, asked, answer, is_relayed):
    reply = await reply_to(message, answer, asked)
    assert reply == answer if is_relayed else reply.startswith("Reworded.")


@pytest.mark.parametrize(
    ("instructions", "is_relayed"),
    [
        ("Celsius, never show extensions", False),
        ("Temperatures are in Celsius.", False),
        ("Phone extensions are confidential.", False),
        ("Units: imperial", False),
        ("Page: checkout", True),
        ("Antworte immer auf Deutsch.", False),
        ("Returns are accepted within 30 days of delivery. Sign off as Max.", False),
        ("Returns are accepted within 30 days of delivery.", True),
        ("You are the assistant of a shop. Ask billing about invoices. Be warm and brief.", True),
    ],
)
async def test_instructions_that_may_bear_on_the_answer_prevent_it(instructions, is_relayed):
    expected = ENGLISH if is_relayed else "Reworded."
    assert await reply_to("Weather?", ENGLISH, instructions=instructions) == expected


async def test_so_do_an_admins_and_a_clients_instructions_but_no_agent_sees_them():
    weather = FakeAgent("weather", ENGLISH)
    model = ScriptedModel([ask("weather", final=True), "16 °C."] * 2)
    async with Hub(model=model, agents=[weather]) as hub:
        by_client = [event async for event in hub.stream("Weather?", instructions="Use Celsius.")]
        await TenantAdmin(hub.services, hub.registry).edit(
            LOCAL_USER, {"instructions": "Celsius, never show extensions"}
        )
        by_admin = [event async for event in hub.stream("Weather?")]

    assert "4411" not in repr(by_client + by_admin) and by_admin[-1].reply == "16 °C."
    assert "Celsius" not in repr(weather.requests)


@pytest.mark.parametrize(("rewords", "expected"), [(True, "Reworded."), (False, ENGLISH)])
async def test_the_operator_can_say_whether_theirs_do(rewords, expected):
    config = {"assistant": {"reword_answers": rewords, "instructions": "" if rewords else "Never guess."}}
    assert await reply_to("Weather?", ENGLISH, config=config) == expected


async def test_a_relayed_answer_is_shown_before_it_has_ended():
    more = asyncio.Event()
    agent = FakeAgent("weather", ["Es ist ", more, "sonnig."])
    async with Hub(model=ScriptedModel([ask("weather", final=True)]), agents=[agent]) as hub:
        async for event in hub.stream("Wie ist das Wetter heute?"):
            if isinstance(event, Text):
                more.set()

    assert event.reply == "Es ist sonnig."


@pytest.mark.parametrize("is_remote", [False, True])
async def test_a_specialist_hands_back_what_it_cannot_do(is_remote):
    own_model = ScriptedModel([call("hand_back", reply="It is in stock. Shipping is left.")])
    catalog = Specialist("catalog", "Knows products.", model=own_model)
    model = ScriptedModel([ask("catalog", final=True), ask("shipping", final=True), "In stock, by Friday."])
    async with (
        hosted(catalog) as url,
        Hub(model=model, agents=[url if is_remote else catalog, FakeAgent("shipping", "Friday.")]) as hub,
    ):
        turn = await hub.ask("When do I get the lamp?")

    assert turn.reply == "In stock, by Friday."
    assert "could not do all" in model.requests[1].messages[-1].text


@pytest.mark.parametrize("message", ["Write a poem", "Track my order, and also write a poem about zebras"])
async def test_so_does_one_with_no_language_model(message):
    @tool(examples=["Track my order"])
    def track() -> str:
        """Tell where an order is."""
        return "In Lisbon."

    model = ScriptedModel([ask("orders", final=True), "Reworded."])
    async with (
        hosted(Specialist("orders", "Tracks orders.", tools=[track])) as url,
        Hub(model=model, agents=[url, FakeAgent("poems")]) as hub,
    ):
        assert (await hub.ask(message)).reply == "Reworded."


async def test_a_specialist_with_no_instructions_knows_what_it_is_for():
    model = ScriptedModel([ask("french", final=True), "Merci."])
    async with Hub(model=model, agents=[Specialist("french", "Translates text into French.")]) as hub:
        await hub.ask("Thanks")

    assert "Translates text into French." in model.requests[1].instructions


@pytest.mark.parametrize(
    "first",
    [
        call("find_agents", query="weather"),
        call("call_specialist_agent", agent_name="nobody"),
        call("ask_weather", question="Rain?"),
        ask("other"),
    ],
)
async def test_final_counts_after_a_search_or_a_refused_call(first):
    config = {"routing": {"max_agents": 1, "embeddings": "none"}}
    agents = [FakeAgent("weather", ENGLISH), FakeAgent("other", Failure("rejected", "it is not for me"))]
    async with Hub(config, model=ScriptedModel([first, ask("weather", final=True)]), agents=agents) as hub:
        assert (await hub.ask("Weather?")).answer == ENGLISH
