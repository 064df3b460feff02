"""A request goes on after an approval or a background task, whichever door it came through."""

import asyncio
import re

import pytest

from tests.doors.clients import A2aChat, OpenAiChat, agui_runs, mcp_client, relaying
from tests.doors.test_mcp import answering
from tests.doors.test_stacked import chat, put_under
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import until
from trunkline import ScriptedModel
from trunkline.models.scripted import ask

JOB = "Refund me, and then add the mouse"
REPLY = "Paid 40.\n\nI added it."


@pytest.fixture
async def site():
    script = [ask("refunds", "Refund 40"), "Please approve.", ask("cart", "Add mouse"), "I added it."]
    async with served(model=ScriptedModel(script), agents=[refunds()[0], FakeAgent("cart")]) as site:
        site.ann = await site.user("ann@a.example")
        yield site


async def test_through_the_openai_door(site):
    client = OpenAiChat(site, site.ann.key)
    typed = re.search(r"approve \w{6}", (await client.say(JOB)).text)[0]
    assert (await client.say(typed)).text == REPLY


async def test_through_the_mcp_door(site):
    async with mcp_client(site, site.ann.key, **answering(approve=True)) as client:
        result = await client.call_tool("trunkline", {"message": JOB})
    assert result.content[0].text.endswith(REPLY)


async def test_through_the_agui_door(node, site):
    runs = await agui_runs(node, site, site.ann.key, JOB, [("resolved", True)], interrupts=["approval"])
    assert runs[-1]["reply"] == REPLY


async def test_through_an_upper_hub(site):
    async with served(model=relaying("lower")) as upper:
        await put_under(upper, site, site.ann.key)
        ben = await upper.user("ben@b.example")
        asked = await chat(ben, JOB)
        turn = await chat(ben, f"approve {asked['pending'][0]['code']}", thread_id=asked["thread_id"])
    assert turn["reply"] == REPLY


async def test_an_a2a_task_lasts_through_a_chain_of_background_tasks():
    script = [ask("worker", "Count"), "Counting.", ask("worker", "Sum up"), "Summing.", "That is all."]
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        agents = [{"url": worker.url, "slow": True}]
        async with served(
            {"delegation": {"foreground": 0}}, model=(model := ScriptedModel(script)), agents=agents
        ) as site:
            client = A2aChat(site, (await site.user("ann@a.example")).key)
            asking = asyncio.create_task(client.say("Count the stock, then total it"))
            for model_calls in (2, 4):
                await until(lambda wanted=model_calls: len(model.requests) == wanted)
                worker.release.set()
                worker.release.clear()

            assert (await asking).text.endswith("Done: Sum up\n\nThat is all.")
