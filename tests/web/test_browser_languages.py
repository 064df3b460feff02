"""The pages in the browser's language."""

import pytest
from playwright.async_api import expect

from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.web.chatting import button
from trunkline import ScriptedModel

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.mark.parametrize(
    ("locale", "send", "approve", "approved"),
    [("de-AT", "Senden", "Freigeben", "Freigegeben"), ("ja-JP", "送信", "承認する", "承認済み")],
)
async def test_a_person_approves_on_a_phone(visit, accessible, locale, send, approve, approved):
    model = ScriptedModel(["Hello."])
    async with served(model=model, agents=[refunds()[0]]) as site:
        user = await site.user("ann@a.example")
        page = await visit(site, user=user, size="phone", locale=locale, timezone_id="Asia/Tokyo")
        await expect(page.locator(".welcome")).to_be_visible()
        for count, message in enumerate(("Hi", "@refunds 40"), 1):
            await page.locator("#message").fill(message)
            await button(page, send).click()
            await expect(page.locator(".actions")).to_have_count(count)
        await button(page, approve).click()

        await expect(page.locator(".prompt .badge")).to_have_text(approved)
        await expect(page.locator("html")).to_have_attribute("lang", locale[:2])
        assert "(Asia/Tokyo)" in model.requests[0].instructions and locale in model.requests[0].instructions
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await accessible(page)


async def test_signing_in_is_translated_and_the_console_is_not(visit):
    async with served() as site:
        admin = await site.user("ann@a.example", role="admin")
        page = await visit(site, "/signin", locale="fr-FR")
        page.expected_errors = ["401"]
        await page.get_by_label("E-mail").fill("ann@a.example")
        await page.get_by_label("Mot de passe").fill("not the password")
        await button(page, "Se connecter").click()
        await expect(page.get_by_role("alert")).to_contain_text("le mot de passe est incorrect")

        console = await visit(site, "/admin", admin, locale="fr-FR")
        await expect(console.get_by_text("No agents yet")).to_be_visible()
        await expect(console.locator("html")).to_have_attribute("lang", "en")
