"""Whole turns, from a message in Slack to its answer there."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks.standins.slack import BOT
from tests.doors.clients import relaying
from tests.production import stage
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import until
from tests.support.slack import point_at, shown, slack_door, slack_hub
from trunkline import File, ScriptedModel
from trunkline.core.events import Progress
from trunkline.models.scripted import call

both_transports = pytest.mark.parametrize("socket_mode", [False, True], ids=["events", "socket"])


@both_transports
async def test_two_agents_answer_one_question(slack, ann, socket_mode):
    counted = asyncio.Event()
    stock = FakeAgent(
        "stock", [Progress("Counting"), counted, "12 kettles.", File("stock.csv", content=b"12")]
    )
    orders = FakeAgent("orders", "3 orders.")
    merged = "| Kettles | Orders |\n|--|--|\n| 12 | 3 |"
    model = ScriptedModel(
        [[call("ask_stock", request="Stock?"), call("ask_orders", request="Orders?")], merged]
    )

    async with slack_hub(slack, socket_mode=socket_mode, model=model, agents=[stock, orders]):
        await slack.say(ann, "How do we stand?", thread_ts=slack.next_ts())
        await slack.until(lambda: any("stock: Counting" in json.dumps(it.tasks) for it in slack.seen_by(ann)))
        await slack.delivery.send(slack.sent[0], first_attempt=1)
        counted.set()
        answer = await shown(slack, ann, "12 | 3")
        (file,) = await slack.until(lambda: [file for it in slack.seen_by(ann) for file in it.files])

    assert [message for message in slack.seen_by(ann) if not message.files] == [answer]
    assert (answer.blocks[0]["type"], file.name, file.content) == ("table", "stock.csv", b"12")
    assert (len(stock.requests), slack.refusals) == (1, [])


@both_transports
async def test_a_manager_approves_what_someone_else_asked_for(slack, ann, socket_mode):
    payer, paid = refunds()
    max_ = slack.add_user("max", "max@a.example")
    channel = slack.add_channel(ann, max_)

    async with served(slack_door(slack, socket_mode), model=relaying(), agents=[payer]) as site:
        if not socket_mode:
            point_at(slack, site.url)
        await site.user("ann@a.example")
        await site.user("max@a.example", role="manager")
        await slack.say(ann, f"<@{BOT}> @refunds refund 500", channel)
        await slack.click(ann, await shown(slack, ann, "Approve"), "Approve")
        request = await shown(slack, max_, "Approve", slack.direct(max_))
        assert ("Refund 500" in request.text, paid) == (True, [])

        await slack.click(max_, request, "Approve")
        await shown(slack, ann, "Paid 500.")
        await slack.until(lambda: "Approve" not in request.buttons)

    assert ([amount for amount, _ in paid], slack.seen_by(max_, channel)) == ([500], [])


async def test_a_long_answer_to_a_file_arrives_whole_and_in_order_through_a_rate_limit(slack, ann):
    lines = [f"Line {number} of the report, for <!channel>." for number in range(300)]
    orders = FakeAgent("orders", "\n".join(lines))
    slack.rate_limit("chat.postMessage", 1)

    async with slack_hub(slack, model=relaying(), agents=[orders]):
        await slack.say(ann, "@orders R&amp;D?", files=[slack.attach("notes.txt", b"Sample notes")])
        await shown(slack, ann, "Line 299")

    read = "\n".join(message.text for message in slack.seen_by(ann))
    assert read.replace("\u2060", "").splitlines() == lines
    assert (orders.requests[0].text, orders.requests[0].files[0].content) == ("R&D?", b"Sample notes")
    assert slack.refusals == [("chat.postMessage", "ratelimited")]


def has_stored_task(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT 1 FROM calls WHERE task_id IS NOT NULL").fetchone()


@both_transports
async def test_the_answer_arrives_although_the_hub_is_killed_in_mid_turn(slack, ann, tmp_path, socket_mode):
    async with TaskAgent().serving() as worker, stage.routing_model() as model:
        worker.release.clear()
        config = {"model": model, "agents": [worker.url], "auth": {"mode": "none"}}
        async with stage.hub(tmp_path, config | slack_door(slack, socket_mode)) as hub:
            if not socket_mode:
                point_at(slack, hub.url)
            # The hub will be killed before it hears that its stream has begun.
            slack.withheld["chat.startStream"] = asyncio.Event()
            await slack.say(ann, "Count the stock", thread_ts=slack.next_ts())
            await until(lambda: slack.seen_by(ann) and has_stored_task(tmp_path / "trunkline.db"))

            hub.kill()
            worker.release.set()
            await hub.start()
            answer = await shown(slack, ann, "Done: Count the stock")

    assert (slack.seen_by(ann), worker.received) == ([answer], ["Count the stock"])
