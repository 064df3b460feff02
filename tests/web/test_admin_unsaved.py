"""The console loses neither a secret that is shown once, nor unsaved or newer settings."""

import pytest
from playwright.async_api import expect

from tests.support.accounts import served
from tests.web.administering import LOOPBACK, add, confirm, parcels, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_only_a_deliberate_done_closes_a_secret(visit, accessible):
    async with served() as site:
        page = await visit(site, "/admin/keys", await site.user("ann@a.example", role="admin"))
        await page.get_by_role("button", name="Create a key").dblclick()
        await page.get_by_label("Name", exact=True).fill("reports")
        await page.mouse.click(5, 5)
        await page.keyboard.press("Enter")
        secret = page.locator("dialog[open] pre")
        await expect(secret).to_be_focused()

        for key in ("Enter", "Escape", "Escape"):
            await page.keyboard.press(key)
        await page.mouse.click(5, 5)
        await page.get_by_role("button", name="Done").hover()
        await page.mouse.down(click_count=2)
        await page.mouse.up(click_count=2)
        assert await secret.is_visible()
        await accessible(page)
        await confirm(page, "Done")
        await expect(secret).to_have_count(0)


async def test_a_stale_form_does_not_overwrite_newer_values(visit):
    async with parcels() as (url, *_), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = f"/api/users/{(await site.user('bob@a.example')).asker.id}"
        await add(ann, url)
        page = await visit(site, "/admin/users", ann)
        await press(page, "Actions for bob@a.example")
        await ann.patch(bob, json={"attributes": {"team": "red"}})
        await press(page, "Role and attributes", "menuitem")
        await expect(page.get_by_label("Value of the attribute")).to_have_value("red")
        await page.get_by_label("Value of the attribute").fill("blue")
        newer = {"team": "red", "region": "north"}
        await ann.patch(bob, json={"attributes": newer})
        await confirm(page, "Save")
        await expect(page.get_by_role("dialog")).to_contain_text("in the meantime: attributes")
        assert (await ann.get(bob)).json()["attributes"] == newer
        stranger = await site.user("eve@b.example", role="admin", tenant="other")
        assert (await stranger.get(bob)).status_code == 404

        await page.goto("/admin/agents/parcels/settings")
        await page.get_by_label("Example").fill("Mine")
        await ann.patch("/api/agents/parcels", json={"examples": ["Theirs"]})
        await press(page, "Save settings")
        await confirm(page, "Save")
        await shows(page, "in the meantime: examples")
        await page.get_by_label("Example").fill("")
        await page.get_by_label("Calls at once").fill("3")
        await press(page, "Save settings")
        await shows(page, "Breaker")
        settings = (await ann.get("/api/agents/parcels")).json()["settings"]
        assert (settings["examples"], settings["concurrency"]) == (["Theirs"], 3)


async def test_back_asks_before_it_drops_unsaved_settings(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        page = await visit(site, "/admin/keys", ann)
        await press(page, "Settings", "link")
        await page.get_by_label("Instructions").fill("Be brief.")
        await page.evaluate("history.back()")
        await confirm(page, "Cancel")
        await expect(page.get_by_label("Instructions")).to_have_value("Be brief.")
        await expect(page).to_have_url("/admin/settings")

        await ann.patch("/api/tenant", json={"instructions": "Be kind."})
        await press(page, "Save settings")
        await shows(page, "in the meantime: instructions")
        await page.evaluate("history.back()")
        await confirm(page, "Leave")
        await shows(page, "A key acts as")
        await expect(page).to_have_url("/admin/keys")
