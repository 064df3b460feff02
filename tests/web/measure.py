"""The figures in docs/web.md: `pytest -s tests/web/measure.py`. All are CPU times."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.support.hubs import FakeAgent
from tests.web.chatting import box, chat, send
from tests.web.test_markdown import BLOCKS, LONG
from trunkline import Text
from trunkline.doors.web.growing import GrowingText

pytestmark = pytest.mark.asyncio(loop_scope="session")

PROSE = "Plain words, with **a few** in bold and `some` as code, make up most of it. " * 8
MIXED = "\n\n".join([PROSE, *BLOCKS[1:5], PROSE, ""])
CHUNK = 200


def answer(words, lead="", unit=MIXED):
    return lead + unit * (words // len(unit.split()))


@asynccontextmanager
async def measured(page, label, steps=1):
    """The CPU time of the page's main thread, for each step."""
    session = await page.context.new_cdp_session(page)
    await session.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def spent():
        metrics = (await session.send("Performance.getMetrics"))["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    before = await spent()
    yield
    await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    print(f"\n{label}: {(await spent() - before) * 1000 / steps:.1f} ms")
    await session.detach()


async def test_the_hub_rendering():
    for shape, parts in {
        "mixed": ("", MIXED),
        **{n: LONG[n] for n in ("one line", "a table", "code")},
    }.items():
        for words in (5_000, 20_000):
            text, began = answer(words, *parts), time.process_time()
            arriving = GrowingText()
            for at in range(0, len(text), CHUNK):
                arriving.add(text[at : at + CHUNK])
            arriving.whole(text)
            print(f"\n{shape}, {words} words: {time.process_time() - began:.2f} s", end="")


async def test_a_long_answer(visit):
    text, gates = answer(20_000), [asyncio.Event(), asyncio.Event()]

    class Writer(FakeAgent):
        async def ask(self, request):
            yield Text(text + "Nearly.")
            await gates[0].wait()
            for at in range(50):
                yield Text(text[at * CHUNK : (at + 1) * CHUNK])
                await asyncio.sleep(0.15)
            yield Text("\n\nThe end.")
            await gates[1].wait()

    def shown(words):
        return page.wait_for_function(
            "(words) => document.querySelector('.markdown > :last-child')?.textContent.endsWith(words)",
            arg=words,
            polling=200,
        )

    async with chat(visit, Writer("writer")) as page:
        async with measured(page, "20,000 words at once"):
            await send(page, "@writer go")
            await shown("Nearly.")
        async with measured(page, "Each further chunk", 50):
            gates[0].set()
            await shown("The end.")
        async with measured(page, "The end of the turn"):
            gates[1].set()
            await page.locator(".actions").wait_for()


async def test_a_long_thread(visit):
    async with chat(visit, FakeAgent("shop", MIXED)) as page:
        hub, thread_id = page.site.hub, None
        for _ in range(250):
            thread_id = (await hub.ask("@shop more", thread_id=thread_id, user=page.user.asker)).thread_id
        await page.reload()
        await page.locator("#threads a").wait_for()
        async with measured(page, "Opening 500 messages"):
            await page.locator("#threads a").click()
            await page.locator(".turn").first.wait_for()
        async with measured(page, "Each earlier page", 8):
            for count in range(60, 271, 30):
                await page.evaluate("document.getElementById('scroller').scrollTop = 0")
                await expect(page.locator(".turn")).to_have_count(min(count, 250))
        await box(page).focus()
        async with measured(page, "A key, with all 500 shown", 40):
            await page.keyboard.type("x" * 40, delay=30)


async def test_many_agents(visit):
    async with chat(visit, *(FakeAgent(f"agent-{number}") for number in range(1000))) as page:
        async with measured(page, "The first @, with 1,000 agents"):
            await page.keyboard.type("@")
            await page.locator("#mention-0").wait_for()
        async with measured(page, "Each key after it", 9):
            await page.keyboard.type("agent-999", delay=30)
        await expect(page.get_by_role("option")).to_have_count(1)
