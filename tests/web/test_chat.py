import asyncio
import re

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import serve_routes, until
from tests.web.chatting import ask, box, button, chat, last_turn, send
from trunkline.core.events import File, Progress, Replace
from trunkline.core.failures import Failure
from trunkline.models import scripted

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_two_agents_are_seen_working_side_by_side(visit, accessible):
    first, second = asyncio.Event(), asyncio.Event()
    stores = FakeAgent("stores", [Progress("Reading the map"), first, "Four."], examples=["Who sells it?"])
    stock = FakeAgent("stock", [Progress("Counting shelves"), second, "43."])
    reply = "| Store | Units |\n|---|--:|\n| Old Town | 43 |\n\n```sql\nSELECT 1\n```"
    model = scripted.ScriptedModel([[scripted.ask("stores"), scripted.ask("stock")], reply])
    async with chat(visit, stores, stock, model=model) as page:
        await accessible(page)
        await button(page, "Who sells it?").click()
        calls = page.get_by_role("list", name="Agents").get_by_role("listitem")
        await expect(calls).to_contain_text(["Reading the map", "Counting shelves"])
        assert (await calls.first.bounding_box())["y"] == (await calls.last.bounding_box())["y"]
        first.set()
        await expect(calls).to_contain_text(["Done", "Counting shelves"])
        await accessible(page)
        second.set()

        await expect(page.get_by_role("cell", name="43")).to_have_css("text-align", "end")
        await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        for name, copied in (("Copy the answer", reply), ("Copy the code", "SELECT 1")):
            await button(page, name).click()
            assert await page.evaluate("navigator.clipboard.readText()") == copied
        await expect(page).to_have_url(re.compile(r"/threads/\w+$"))
        await expect(page.get_by_text("No language model")).to_have_count(0)
        await accessible(page)


async def test_a_reload_in_mid_answer_loses_neither_the_answer_nor_the_draft(visit):
    gate = asyncio.Event()
    agent = FakeAgent("poet", ["One.\n\n", "Two **and", gate, " a half**.\n\nThree."])
    async with chat(visit, agent) as page:
        await send(page, "@poet count")
        await expect(page.locator(".markdown")).to_have_text("One.Two **and")
        await box(page).fill("and then?")
        await page.reload()
        await expect(page.locator(".markdown")).to_have_text("One.Two **and")
        await expect(box(page)).to_have_value("and then?")
        gate.set()
        await expect(page.locator(".markdown")).to_have_text("One.Two and a half.Three.")
        await expect(page.locator(".bubble")).to_have_text(["@poet count"])
    assert len(agent.requests) == 1


@pytest.mark.parametrize("heard", ["nothing", "the start"])
async def test_a_dropped_connection_neither_loses_nor_repeats_a_message(visit, heard):
    agent = FakeAgent("shop", "Bought.")
    async with chat(visit, agent) as page:
        page.expected_errors.append("ERR_CONNECTION_RESET")

        async def drop(route):
            frames = await (await route.fetch()).text()
            if heard == "nothing":
                await route.abort("connectionreset")
            else:
                await route.fulfill(body=frames.partition("\n\n")[0] + "\n\n")

        await page.route("**/web/chat", drop, times=1)
        await expect(await ask(page, "@shop buy it")).to_contain_text("Bought.")
        await expect(page.locator(".turn")).to_have_count(1)
    assert len(agent.requests) == 1


async def test_a_reload_before_the_hub_has_answered_sends_the_message_once(visit):
    agent, arrived = FakeAgent("shop", "Bought."), asyncio.Event()
    async with chat(visit, agent) as page:

        async def swallow(route):
            await route.fetch()
            arrived.set()

        await page.route("**/web/chat", swallow, times=1)
        await send(page, "@shop buy it")
        await arrived.wait()
        await page.reload()
        await expect(page.locator(".markdown")).to_have_text("Bought.")
        await expect(box(page)).to_be_empty()
    assert len(agent.requests) == 1


async def test_a_refused_message_comes_back_with_the_reason(visit):
    async with chat(visit) as page:
        page.expected_errors.append("status of 413")
        await send(page, "x" * 100_001)
        await expect(page.get_by_role("alert")).to_contain_text("The limit is 100,000")
        assert await box(page).input_value() == "x" * 100_001
        await expect(page.get_by_text("What can I help with?")).to_be_visible()


async def test_stopping_keeps_what_was_said_and_the_question_can_be_asked_again(visit):
    agent = FakeAgent("poet", ["A draft", Replace("So far"), asyncio.Event()], "All of it.")
    async with chat(visit, agent) as page:
        await send(page, "@poet go")
        await expect(page.locator(".markdown")).to_have_text("So far")
        await button(page, "Stop").click()
        await expect(page.locator(".markdown")).to_contain_text(re.compile("So far.*Stopped"))
        await expect(button(page, "Stop")).to_be_hidden()
        await button(page, "Ask again").click()
        await expect(last_turn(page)).to_contain_text("All of it.")


async def test_a_failure_is_shown_once_with_a_retry_only_where_it_can_help(visit, accessible):
    flaky = FakeAgent("flaky", Failure("failed", "its database is busy", retryable=True), "Better now.")
    strict, fine = FakeAgent("strict", Failure("rejected", "it refused")), FakeAgent("fine")
    model = scripted.ScriptedModel([[scripted.ask("flaky"), scripted.ask("fine")], "Half of it."])
    async with chat(visit, flaky, strict, fine, model=model) as page:
        turn = await ask(page, "Do both")
        await expect(turn.get_by_text("its database is busy")).to_have_count(1)
        await accessible(page)
        await button(page, "Try again").click()
        await expect(last_turn(page)).to_contain_text("Better now.")
        assert len(fine.requests) == 1

        turn = await ask(page, "@strict please")
        await expect(turn.locator(".failure")).to_have_text("strict failed: it refused.")
        await expect(turn.locator(".failure button, .retry")).to_have_count(0)


async def test_files_go_to_an_agent_and_come_back_as_downloads(visit):
    agent = FakeAgent("clerk", ["Filed.", File("report.html", "text/html", b"<h1>Hi</h1>")])
    async with chat(visit, agent) as page:
        notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": "café".encode()}
        huge = {"name": "huge.bin", "mimeType": "text/plain", "buffer": bytes(5 * 2**20)}
        await page.locator("#files").set_input_files([notes, notes, huge])
        await expect(page.get_by_text("huge.bin was not attached")).to_be_visible()
        await button(page, "Remove notes (2).txt").click()
        turn = await ask(page, "@clerk file this")
        async with page.expect_download() as saving:
            await turn.get_by_role("link", name="report.html").click()
        assert (await (await saving.value).path()).read_bytes() == b"<h1>Hi</h1>"

        await page.reload()
        await button(page, "Ask again").click()
        await until(lambda: len(agent.requests) == 2)
    for request in agent.requests:
        assert [(file.name, file.content.decode()) for file in request.files] == [("notes.txt", "café")]


async def test_a_background_task_shows_its_answer_when_it_ends(visit):
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        slow, config = {"url": worker.url, "slow": True}, {"delegation": {"foreground": 0}}
        async with chat(visit, slow, FakeAgent("other"), config=config) as page:
            await ask(page, "@worker the report")
            await expect(button(page, "Stop this task")).to_be_visible()
            await ask(page, "@other meanwhile")
            worker.release.set()
            await expect(page.locator(".turn").nth(1)).to_contain_text("Done: the report")
            await expect(button(page, "Stop this task")).to_have_count(0)


async def test_a_job_that_goes_on_after_a_background_task_is_shown_once(visit):
    model = scripted.ScriptedModel([scripted.ask("worker", "Count"), "Counting.", "I added the mouse."])
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        slow, config = {"url": worker.url, "slow": True}, {"delegation": {"foreground": 0}}
        async with chat(visit, slow, FakeAgent("other"), config=config, model=model) as page:
            await ask(page, "Count the stock, then add a mouse")
            await expect(button(page, "Stop this task")).to_be_visible()
            await ask(page, "@other meanwhile")
            worker.release.set()
            await expect(page.get_by_text("I added the mouse.").first).to_be_visible()
            await ask(page, "@other later")
            await expect(page.locator(".turn")).to_have_count(4)
            await page.reload()
            await expect(page.locator(".turn").nth(2)).to_contain_text("I added the mouse.")


async def test_the_chat_works_by_keyboard_alone(visit, accessible):
    agents = FakeAgent("orders"), FakeAgent("organics", ["Growing", asyncio.Event()])
    async with chat(visit, *agents) as page:
        keys = page.keyboard
        await keys.type("@or")
        await expect(page.get_by_role("option")).to_have_count(2)
        await accessible(page)
        await keys.press("ArrowDown")
        await keys.press("Enter")
        await keys.type("one")
        await keys.press("Shift+Enter")
        await keys.type("two")
        await keys.press("Enter")
        await expect(page.locator(".markdown")).to_have_text("Growing")
        await keys.press("Tab")
        await keys.press("Enter")
        await expect(page.locator(".markdown")).to_contain_text("Stopped.")
        await expect(box(page)).to_be_focused()

        for _ in range(10):
            if not await button(page, "Options for this chat").evaluate("it => it.matches(':focus')"):
                await keys.press("Shift+Tab")
        await keys.press("Enter")
        await keys.press("Enter")
        await keys.type("Garden")
        await keys.press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Garden")
    assert agents[1].requests[0].text == "one\ntwo"


async def test_hostile_markdown_and_card_names_stay_text(visit):
    fetched, markup = [], "<img src=/planted onerror=alert(1)>"

    async def picture(request):
        fetched.append(request.path)
        return web.Response(text="A picture")

    async with serve_routes(web.get("/{any}", picture)) as elsewhere:
        reply = (
            f"{markup}\n\n<script>alert(1)</script>\n\n[a](javascript:alert(1)) [b](data:text/html,x)"
            f" [c](/api/me) [d]({elsewhere[5:]}/d) [site]({elsewhere}/site)\n\n![chart]({elsewhere}/chart)"
        )
        steps = [Progress(markup), reply, File(markup)]
        agent = FakeAgent(markup, steps, description=markup, examples=[markup])
        async with chat(visit, {"agent": agent, "name": "odd"}) as page:
            await expect(button(page, markup)).to_be_visible()
            await box(page).press_sequentially("@o")
            await expect(page.get_by_role("option")).to_contain_text(markup)
            turn = await ask(page, f"@odd {markup}")

            await expect(turn.locator(".markdown")).to_contain_text(f"{markup}<script>alert(1)</script>")
            await expect(page.locator("main img, main script, #threads img")).to_have_count(0)
            links = await turn.locator(".markdown a").evaluate_all("all => all.map(a => [a.href, a.rel])")
            assert links == [[f"{elsewhere}/{path}", "noopener noreferrer"] for path in ("site", "chart")]
            assert fetched == []
            await turn.get_by_role("link", name="chart").click()
            await until(lambda: "/chart" in fetched)
