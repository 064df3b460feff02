"""A locally matched write waits for a yes, whoever owns the tool and whichever door the user comes by."""

import pytest

from tests.doors.clients import A2aChat, McpChat, OpenAiChat
from tests.specialist.mcp_shop import shop
from tests.support.accounts import served
from tests.support.servers import serve_asgi
from trunkline import Hub, McpServer, ScriptedModel, Specialist, tool
from trunkline.models.local import LocalModel
from trunkline.models.scripted import ask, say
from trunkline.store.database import IN_MEMORY

booked = []


@tool(examples=["Reserve 2 seats", "Reserve a seat for me"])
def reserve_seats(count: int = 1) -> str:
    """Reserve seats."""
    booked.append(count)
    return "They are yours."


@pytest.fixture(autouse=True)
def nothing_booked():
    booked.clear()


@pytest.mark.parametrize("door", [OpenAiChat, A2aChat, McpChat])
async def test_a_specialists_write_in_each_door(door):
    async with served(
        model=None, agents=[Specialist("seats", "Reserves seats.", tools=[reserve_seats])]
    ) as site:
        chat = door(site, (await site.user("ann@a.example")).key)
        assert "Reserve seats (Count: 3)" in (await chat.say("Reserve three seats")).text
        assert booked == []
        assert "They are yours." in (await chat.say("yes")).text
        await chat.say("yes")
    assert booked == [3]


async def test_the_assistants_own_write():
    config = {"database": IN_MEMORY, "assistant": {"tools": [f"{__name__}:reserve_seats"]}}
    async with Hub(config, agents=[Specialist("none", "Knows the weather.")]) as hub:
        shown = await hub.ask("Reserve three seats")
        assert shown.questions and booked == []
        await hub.ask("yes", thread_id=shown.thread_id)
    assert booked == [3]


async def test_an_mcp_write_whose_approval_is_waived():
    orders = []
    async with serve_asgi(shop(orders).streamable_http_app()) as url:
        server = McpServer(url=f"{url}/mcp", no_approval=["order"])
        buyer = Specialist("buyer", "Order a product.", tools=[server])
        async with Hub({"database": IN_MEMORY}, agents=[buyer]) as hub:
            shown = await hub.ask('Order a product: "coat"')
            assert "Order a product (Product: coat)" in shown.reply and orders == []
            await hub.ask("yes", thread_id=shown.thread_id)
    assert orders == ["coat"]


async def test_a_language_model_at_the_hub_cannot_say_the_yes_by_itself(matcher):
    seats = Specialist("seats", "Reserves seats.", tools=[reserve_seats], model=LocalModel(matcher))
    reserve = ask("seats", "Reserve three seats")
    agree = ask("seats", "Yes, please")
    model = ScriptedModel([reserve, agree, say("Shall I?"), ask("seats", "yes"), say("Done.")])
    async with Hub({"database": IN_MEMORY}, agents=[seats], model=model) as hub:
        shown = await hub.ask("Reserve three seats")
        assert shown.questions and booked == []
        await hub.ask("Yes, those three", thread_id=shown.thread_id)
    assert booked == [3]
