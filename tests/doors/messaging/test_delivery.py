"""An answer arrives whole and once, whatever happens on the way."""

import asyncio
import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from tests.doors.messaging.steps import mention, read_by, rows, settled
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import until
from tests.support.slack import shown
from trunkline import Middleware, Refused
from trunkline.core.events import File, Progress
from trunkline.doors.messaging.platform import Platform
from trunkline.doors.messaging.splitting import split_markdown


async def test_a_long_answer_comes_in_order_and_once_despite_a_rate_limit(slack, open_site):
    lines = [f"Line {number}: {'word ' * 40}" for number in range(150)]
    site = await open_site(agents=[FakeAgent("orders", "\n\n".join(lines))])
    ann = (await site.member("ann")).in_slack
    limited = asyncio.create_task(
        slack.until(lambda: slack.seen_by(ann) and slack.rate_limit("chat.postMessage", 1) is None)
    )

    await slack.say(ann, "@orders all of them")
    await slack.delivery.send(slack.sent[-1])
    await shown(slack, ann, "Line 149")
    await limited
    await settled(site.hub)

    assert re.findall(r"Line (\d+)", read_by(slack, ann)) == list(map(str, range(150)))
    assert slack.refusals == [("chat.postMessage", "ratelimited")]
    seconds = Counter(message.ts.partition(".")[0] for message in slack.seen_by(ann))
    assert max(seconds.values()) <= 3  # Slack may drop the messages of a longer burst.


async def test_an_answer_streams_and_stop_ends_it(slack, open_site):
    site = await open_site(agents=[FakeAgent("orders", ["So far, so good. ", asyncio.Event()])])
    ann = (await site.member("ann")).in_slack
    await slack.say(ann, "@orders go")
    await slack.until(lambda: any("So far" in it.text + it.streamed for it in slack.seen_by(ann)))

    await slack.say(ann, "stop")
    await shown(slack, ann, "Stopped.")
    await slack.say(ann, "stop")
    await shown(slack, ann, "Nothing of yours")

    assert read_by(slack, ann).count("So far") == 1


async def test_a_thread_that_is_deleted_under_way_leaves_nothing_in_slack(slack, open_site):
    site = await open_site(agents=[FakeAgent("orders", ["The word is walnut. ", asyncio.Event()])])
    ann = await site.member("ann")
    await slack.say(ann.in_slack, "@orders go")
    await slack.until(lambda: any("walnut" in it.text + it.streamed for it in slack.seen_by(ann.in_slack)))

    [thread] = (await ann.get("/api/threads")).json()
    (await ann.delete(f"/api/threads/{thread['thread_id']}")).raise_for_status()
    await shown(slack, ann.in_slack, "no longer available")

    assert "walnut" not in read_by(slack, ann.in_slack)


async def test_a_background_result_for_a_channel_reaches_the_asker_directly_and_once(slack, open_site):
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        site = await open_site(
            {"delegation": {"foreground": 0}, "agents": [{"url": worker.url, "slow": True}]}
        )
        ann, bob = (await site.member("ann")).in_slack, (await site.member("bob")).in_slack
        await slack.say(ann, mention("@worker the report"), slack.add_channel(ann, bob))
        await shown(slack, ann, "in the background")

        worker.release.set()
        result = await shown(slack, ann, "Done: the report")
        await settled(site.hub)

    assert slack.seen_by(ann, slack.direct(ann)) == [result]
    assert slack.seen_by(bob) == []
    await slack.click(ann, result, "Share in the channel")
    await shown(slack, bob, "Done: the report")


async def test_a_slow_private_answer_is_announced_once_and_then_comes_directly(slack, open_site, monkeypatch):
    monkeypatch.setattr("trunkline.doors.messaging.answers.PRESENT_SECONDS", 0)
    steps = [counting := asyncio.Event(), Progress("Counting"), counted := asyncio.Event(), "Sales are 43."]
    site = await open_site(agents=[FakeAgent("sales", steps)])
    ann, bob = (await site.member("ann")).in_slack, (await site.member("bob")).in_slack
    await slack.say(ann, mention("@sales total"), channel := slack.add_channel(ann, bob))
    begun = await slack.until(lambda: slack.seen_by(ann))
    counting.set()
    await asyncio.sleep(2 * Platform.draft_seconds)  # The news would have been posted by now.

    counted.set()

    answer = await shown(slack, ann, "Sales are 43.", slack.direct(ann))
    assert answer.text.startswith("About your question in a channel:")
    assert (slack.seen_by(ann, channel), slack.seen_by(bob)) == (begun, [])


async def test_files_go_both_ways_and_refusals_come_in_words(slack, open_site):
    class NoCards(Middleware):
        async def on_message(self, message):
            if "4111" in message.text:
                raise Refused("No card numbers, please.")
            return message

    orders = FakeAgent("orders", ["Here.", File("out.csv", "text/csv", b"a,b")])
    limits = {"limits": {"turns_per_minute": {"user": 1}}}
    site = await open_site(limits, agents=[orders], middleware=[NoCards])
    ann = (await site.member("ann")).in_slack

    await slack.say(ann, "@orders card 4111")
    await shown(slack, ann, "No card numbers")
    await slack.say(ann, "@orders this", files=[slack.attach("big.txt", b"x" * (5 * 2**20 + 1))])
    await shown(slack, ann, "5 MB together")
    await slack.say(ann, "@orders these", files=[slack.attach("a.txt", text) for text in (b"one", b"two")])
    await slack.until(
        lambda: [file for it in slack.seen_by(ann) for file in it.files if file.content == b"a,b"]
    )
    await slack.say(ann, "@orders more")
    await shown(slack, ann, "reached the limit")

    [request] = orders.requests
    assert [(file.name, file.content) for file in request.files] == [("a.txt", b"one"), ("a (2).txt", b"two")]
    assert "4111" not in str(await rows(site.hub, "SELECT title FROM threads"))


async def test_an_answer_that_cannot_be_delivered_is_shown_to_admins(slack, open_site):
    site = await open_site(agents=[FakeAgent("orders", "The word is walnut.")])
    admin = await site.member("boss", "admin")
    slack.disabled["chat.postMessage"] = slack.disabled["chat.startStream"] = "account_inactive"

    await slack.say(admin.in_slack, "@orders go")

    async def failures():
        listed = (await admin.get("/api/deliveries")).text
        return "account_inactive" in listed and listed

    assert "walnut" not in await until(failures)


_BLOCKS = [
    "A sentence of some words. " * 9,
    "字" * 700,
    "```sql\n" + "SELECT 1;\n" * 60 + "```",
    "| h1 | h2 |\n|---|---|\n" + "| 1 | 2 |\n" * 70,
]


@given(st.lists(st.sampled_from(_BLOCKS), min_size=1, max_size=6), st.integers(200, 900))
def test_split_parts_fit_and_read_well_alone(blocks, limit):
    text = "\n\n".join(blocks)
    parts = split_markdown(text, limit)

    for part in parts:
        assert len(part) <= limit
        assert part.count("```") % 2 == 0
        assert "| 1 | 2 |" not in part or "| h1 | h2 |\n|---|---|" in part
    for unit in ("字", "words", "SELECT 1;", "| 1 | 2 |"):
        assert "".join(parts).count(unit) == text.count(unit)


async def test_a_message_that_cannot_be_handled_yet_is_not_lost_in_silence(slack, open_site, monkeypatch):
    monkeypatch.setattr("trunkline.hub.outbox.FIRST_RETRY_SECONDS", 0)
    site = await open_site(agents=[FakeAgent("orders")])
    ann = (await site.member("ann")).in_slack
    slack.disabled["users.info"] = "internal_error"

    await slack.say(ann, "@orders go")
    await shown(slack, ann, "keep trying")
    slack.disabled.clear()

    await shown(slack, ann, "All is well")
