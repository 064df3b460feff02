"""Roles, groups and users' budgets in the console."""

import pytest
from playwright.async_api import expect

from tests.support.accounts import served
from tests.support.model_server import model_server
from tests.web.administering import LOOPBACK, add, confirm, parcels, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")


def offered(control):
    return control.evaluate("(input) => [...input.list.options].map((option) => option.value)")


async def test_the_forms_offer_known_names_and_refuse_what_would_not_work(visit, accessible):
    async with parcels() as (url, *_), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        await add(ann, url, roles=["staff"])
        await ann.post("/api/users", json={"email": "cat@a.example", "groups": ["Sales, EMEA"]})
        page = await visit(site, "/admin/users", ann)
        page.expected_errors += ["400", "422"]
        await press(page, "Invite a user")
        dialog = page.get_by_role("dialog")
        email = dialog.get_by_label("E-mail address")
        role = dialog.get_by_role("combobox", name="Role")
        groups = dialog.get_by_role("combobox", name="Groups")
        assert await offered(role) == ["admin", "staff", "user", "Sales, EMEA"]

        await email.fill("bob@a.example")
        await role.fill("Admin")
        await expect(dialog).to_contain_text("Did you mean “admin”?")
        await confirm(page, "Invite")
        await expect(dialog.get_by_role("alert")).to_contain_text("would give no rights")
        await role.fill("user")
        await email.fill("bob@a.example,")
        await confirm(page, "Invite")
        await expect(dialog.get_by_role("alert")).to_contain_text("write it as an e-mail address")

        await email.fill("bob@a.example")
        await groups.fill("customer support,")
        assert "customer support, staff" in await offered(groups)
        await groups.fill("customer support, Sales, EMEA")
        await accessible(page)
        await confirm(page, "Invite")
        await shows(page, "customer support")
        [bob] = (await ann.get("/api/users?q=bob")).json()
        assert bob["groups"] == ["Sales, EMEA", "customer support"]

        await page.goto("/admin/agents/parcels/settings")
        await page.get_by_role("combobox", name="Roles").fill("customer support, staff")
        await page.keyboard.press("Enter")
        await expect(page.locator("#toasts")).to_contain_text("saved")
        settings = (await ann.get("/api/agents/parcels")).json()["settings"]
        assert settings["roles"] == ["customer support", "staff"]


async def test_a_user_and_an_admin_see_a_budget_near_its_end(visit, accessible):
    with model_server(lambda _: "Hello.") as model:
        async with served({"model": model.settings, "limits": {"user_tokens_per_month": 1300}}) as site:
            ann = await site.user("ann@a.example", role="admin")
            bob = await site.user("bob@a.example")
            await bob.post("/api/chat", json={"message": "Hello"})

            chat = await visit(site, "/", bob)
            await expect(chat.locator(".welcome")).to_contain_text("You have used 85% of your budget")
            await chat.goto("/admin/usage")
            await shows(chat, "1,107 of 1,300 tokens used.")

            console = await visit(site, "/admin", ann)
            await shows(console, "1 user has used most or all of their budget")
            await press(console, "Usage", "link")
            near = console.get_by_role("group", name="Users near the end of their budget")
            await expect(near).to_contain_text("bob@a.example1,10785% used")
            await accessible(console)


async def test_a_key_can_expire_and_a_removal_names_the_agents_that_were_not_told(visit, accessible):
    async with parcels() as (url, *_), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await add(ann, url, name="parcels")
        await bob.post("/api/chat", json={"message": "@parcels Where is mine?"})
        page = await visit(site, "/admin/keys", ann)
        await press(page, "Create a key")
        await page.get_by_label("Days until it expires").fill("30")
        await confirm(page, "Create")
        await confirm(page, "Done")
        key = (await ann.get("/api/keys")).json()[-1]
        assert round((key["expires"] - key["created"]) / 86_400) == 30

        await press(page, "Users", "link")
        await page.get_by_role("row", name="bob@a.example").get_by_role("button").last.click()
        await page.get_by_role("menuitem", name="Remove").click()
        await confirm(page, "Remove")
        await expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text("parcels: it")
        await accessible(page)


async def test_a_warning_goes_once_the_budget_is_raised_and_a_stale_form_saves_nothing(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        await ann.put("/api/budget", json={"tokens": 0})
        page = await visit(site, "/admin/usage", ann)
        await shows(page, "has used its budget")
        await press(page, "Change budget")
        await page.get_by_label("Tokens a month").fill("5000")
        await confirm(page, "Save")
        await shows(page, "0 of 5,000 tokens")
        await expect(page.locator("#content")).not_to_contain_text("has used its budget")

        await press(page, "Change budget")
        await ann.put("/api/budget", json={"tokens": 7000})
        await confirm(page, "Save")
        await expect(page.get_by_role("dialog")).to_contain_text("changed elsewhere")
        assert (await ann.get("/api/budget")).json()["own"] == 7000


async def test_a_user_who_has_changed_since_the_list_was_drawn_is_not_removed(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        page = await visit(site, "/admin/users", ann)
        await press(page, "Actions for bob@a.example")
        await ann.patch(f"/api/users/{bob.asker.id}", json={"role": "admin"})
        await press(page, "Remove", "menuitem")
        await confirm(page, "Remove")
        await expect(page.locator("#toasts")).to_contain_text("in the meantime: role")
        assert (await bob.get("/api/agents")).is_success


async def test_the_cost_names_the_models_that_it_leaves_out(visit, tmp_path):
    config = {
        "database": f"sqlite:///{tmp_path}/hub.db",
        "prices": {"models": {"priced": {"input": 1, "output": 1}}},
    }
    with model_server(lambda _: "Hello.") as model:
        async with served(config | {"model": model.settings | {"name": "free"}}) as site:
            await (await site.user("bob@a.example")).post("/api/chat", json={"message": "Hello"})
        async with served(config | {"model": model.settings | {"name": "priced"}}) as site:
            ann = await site.user("ann@a.example", role="admin")
            await ann.post("/api/chat", json={"message": "Hello"})
            page = await visit(site, "/admin/usage", ann)
            await expect(page.locator(".stats")).to_contain_text(
                "0.0011 USDLeaves out what has no price: free"
            )
