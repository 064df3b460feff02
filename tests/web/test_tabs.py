"""Tabs of one browser share its cookies, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.web.administering import confirm, press, shows
from tests.web.chatting import box, button, chat, send
from trunkline import Asker

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def someone_else_signs_in(site, page, role="user"):
    page.expected_errors.append("412")
    await site.browser(bob := await site.user("bob@b.example", "b", role))
    await page.request.post("/api/session", data={"email": "bob@b.example", "password": PASSWORD})
    return bob


async def says_so(page):
    await expect(page.get_by_role("heading", name="The user has changed")).to_be_visible()


async def test_a_chat_left_open_sends_nothing_as_the_next_user(visit):
    async with chat(visit, FakeAgent("shop")) as page:
        await page.wait_for_load_state("networkidle")
        bob = await someone_else_signs_in(page.site, page)
        await send(page, "@shop my private question")

        await says_so(page)
        assert (await bob.get("/api/threads")).json() == (await page.user.get("/api/threads")).json() == []
        await press(page, "Go to the chat", "link")
        await expect(button(page, "Account: bob@b.example user")).to_be_visible()
        await expect(box(page)).to_have_value("")


async def test_it_neither_exports_the_next_users_chats_nor_signs_them_out(visit):
    async with chat(visit) as page:
        await page.wait_for_load_state("networkidle")
        await page.locator("#account").click()
        async with page.expect_response("**/api/me/links"):  # It would tell the page of the change too soon.
            await press(page, "Account", "menuitem")
        await someone_else_signs_in(page.site, page)
        export = await page.get_by_role("link", name="Export").get_attribute("href")
        assert (await page.request.get(export)).status == 412

        await page.keyboard.press("Escape")
        await page.locator("#account").click()
        await press(page, "Sign out", "menuitem")
        await says_so(page)
        assert (await (await page.request.get("/api/me")).json())["user"]["email"] == "bob@b.example"


async def test_a_console_left_open_changes_nothing_in_the_next_admins_tenant(visit):
    async with served() as site:
        page = await visit(site, "/admin/users", await site.user("ann@a.example", role="admin"))
        await press(page, "Invite a user")
        await page.get_by_role("dialog").get_by_label("E-mail address").fill("carol@a.example")
        await page.wait_for_load_state("networkidle")
        bob = await someone_else_signs_in(site, page, "admin")
        await page.get_by_role("dialog").get_by_role("button", name="Invite").click()

        await says_so(page)
        assert [user["email"] for user in (await bob.get("/api/users")).json()] == ["bob@b.example"]


async def test_a_switch_of_sample_user_in_one_tab_stops_the_other(visit):
    async with served(agents=[FakeAgent("shop")]) as site:
        ada, ben = (Asker(name, "shop", f"{name}@a.example", "customer") for name in ("adä 100%", "ben"))
        site.hub.accounts.allow_guests([(ada, "Ada"), (ben, "Ben")], ada)
        page = await visit(site)
        page.expected_errors.append("412")
        await box(page).fill("@shop cancel my order")
        await page.wait_for_load_state("networkidle")
        await page.request.post("/api/me/sample", data={"id": "ben"})
        await button(page, "Send").click()

        await says_so(page)
        assert await site.hub.threads.latest(ben) == []


async def test_the_console_keeps_and_extends_a_list_of_values(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        await ann.patch(f"/api/users/{ann.asker.id}", json={"attributes": {"region": ["west", "east"]}})
        page = await visit(site, "/admin/users", ann)
        await press(page, "Actions for ann@a.example")
        await press(page, "Role and attributes", "menuitem")
        await press(page, "Add attribute")
        await page.get_by_label("Name of the attribute").last.fill("region")
        await page.get_by_label("Value of the attribute").last.fill("north")
        await confirm(page, "Save")

        await shows(page, "region: west, east, north")
        assert (await ann.get("/api/me")).json()["user"]["attributes"] == {
            "region": ["west", "east", "north"]
        }
