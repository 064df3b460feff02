import pytest
from playwright.async_api import expect

from tests.support.accounts import served

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_chosen_theme_outlasts_a_reload(visit, accessible):
    async with served() as site:
        page = await visit(site, user=await site.user("ann@a.example"))
        await page.get_by_role("button", name="Account: ann@a.example").click()
        await accessible(page)
        await page.get_by_role("menuitemradio", name="Dark").click()
        await page.reload()
        await expect(page.locator("html")).to_have_css("color-scheme", "dark")
