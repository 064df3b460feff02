import json

import pytest
from playwright.async_api import expect

from tests.support.hubs import FakeAgent
from tests.web.chatting import ask, box, button, chat

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def choose(page, action):
    await button(page, "Options for this chat").click()
    await page.get_by_role("menuitem", name=action).click()


async def test_threads_are_listed_searched_renamed_exported_and_deleted(visit, accessible):
    async with chat(visit, FakeAgent("shop", "A kettle.", "A tent.")) as page:
        links = page.locator("#threads").get_by_role("link")
        await ask(page, "@shop kitchen")
        await box(page).fill("a draft")
        await page.get_by_role("link", name="New chat").click()
        await expect(box(page)).to_be_empty()
        await ask(page, "@shop camping")
        await expect(links).to_have_text(["@shop camping", "@shop kitchen"])
        await page.get_by_role("searchbox").fill("kettle")
        await expect(links).to_have_text(["@shop kitchen"])
        await links.click()
        await expect(page.locator(".markdown")).to_have_text("A kettle.")
        await expect(box(page)).to_have_value("a draft")

        await choose(page, "Rename")
        await page.get_by_label("Title").fill("Tea")
        await accessible(page)
        await button(page, "Save").click()
        await expect(links).to_have_text(["Tea"])
        async with page.expect_download() as saving:
            await choose(page, "Export")
        assert json.loads((await (await saving.value).path()).read_bytes())["title"] == "Tea"

        await choose(page, "Delete")
        await button(page, "Delete").click()
        await expect(page.get_by_text("No chat matches that.")).to_be_visible()
        page.expected_errors.append("status of 404")
        await page.go_back()
        await expect(page.get_by_text("This chat is not here")).to_be_visible()
        await page.go_back()
        await expect(page.locator(".markdown")).to_have_text("A tent.")


async def test_a_long_thread_opens_at_its_end_and_loads_the_rest_on_the_way_up(visit):
    async with chat(visit, FakeAgent("shop")) as page:
        thread_id, questions = None, [f"@shop number {number}" for number in range(45)]
        for question in questions:
            thread_id = (
                await page.site.hub.ask(question, thread_id=thread_id, user=page.user.asker)
            ).thread_id
        await page.goto(f"/threads/{thread_id}")
        await expect(page.locator(".bubble")).to_have_text(questions[15:])
        await expect(page.locator(".bubble").last).to_be_in_viewport()
        await page.get_by_role("region", name="Conversation").press("Home")
        await expect(page.locator(".bubble")).to_have_text(questions)
        await button(page, "Go to the latest message").click()
        await expect(page.locator(".bubble").last).to_be_in_viewport()


async def test_on_a_phone_the_threads_are_in_a_drawer_and_nothing_spills_sideways(visit, accessible):
    wide = f"{'x' * 300}\n\n|{'heading|' * 20}\n|{'-|' * 20}\n\n```\n{'y' * 300}\n```"
    async with chat(visit, FakeAgent("shop", wide), size="phone") as page:
        await ask(page, f"@shop {'z' * 300}")
        for element in (page.locator("html"), page.get_by_role("region", name="Conversation")):
            assert await element.evaluate("it => it.scrollWidth <= it.clientWidth")
        await accessible(page)
        await button(page, "Open the menu").click()
        await page.get_by_role("link", name="New chat").click()
        await expect(page.get_by_role("navigation")).to_be_hidden()
        await expect(page.get_by_text("What can I help with?")).to_be_visible()
