# ruff: noqa: RUF001
"""Typing and searching in other scripts."""

import pytest
from playwright.async_api import expect

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.web.chatting import box, chat

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_enter_ends_a_composition_and_a_mention_completes_in_any_script(visit):
    async with chat(visit, FakeAgent("注文 orders"), FakeAgent("shop")) as page:
        keyboard = await page.context.new_cdp_session(page)
        await box(page).focus()
        await keyboard.send(
            "Input.imeSetComposition", {"text": "ちゅう", "selectionStart": 3, "selectionEnd": 3}
        )
        await keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
        await keyboard.send("Input.insertText", {"text": "＠注文"})
        await expect(page.get_by_role("option")).to_have_count(1)
        await page.keyboard.press("Enter")

        await expect(box(page)).to_have_value("＠orders ")
        await expect(page.locator(".bubble")).to_have_count(0)
        await expect(box(page)).to_have_css("unicode-bidi", "plaintext")


async def test_the_search_for_agents_ignores_case_accents_and_width(visit):
    agents = [FakeAgent("bank", description="Überweisung, Straße, ｼｬﾂ"), FakeAgent("shop")]
    async with served(agents=agents) as site:
        page = await visit(site, "/admin", await site.user("ann@a.example", role="admin"))
        await page.get_by_label("Search agents").fill("uberweisung STRASSE シャツ ＢＡＮＫ")

        await expect(page.locator("tbody tr")).to_have_count(1)
        await expect(page.locator("tbody tr")).to_contain_text("@bank")
