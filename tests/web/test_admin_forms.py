"""What the console's forms send is what the hub stores."""

import pytest
from playwright.async_api import expect

from tests.support.accounts import served
from tests.web.administering import LOOPBACK, add, confirm, parcels, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_credentials_of_each_shape_are_saved_and_never_shown(visit):
    async with parcels() as (url, _, _), served(LOOPBACK) as site:
        await add(ann := await site.user("ann@a.example", role="admin"), url)
        page = await visit(site, "/admin/agents/parcels", ann)
        client = {
            "Client id": "hub",
            "Client secret": "planted",
            "Token URL": f"{url}/token",
            "Scopes": "a, b",
        }
        for kind, typed, stored in [
            ("api_key", {"Key": "planted", "Sent under the name": "X-Key"}, {"name": "X-Key", "key": None}),
            (
                "headers",
                {"Name of the header": "X-A", "Value of the header": "planted"},
                {"headers": {"X-A": None}},
            ),
            ("oauth2", client, {"client_id": "hub", "scopes": ["a", "b"]}),
            ("oauth2", {"Audience": "parcels"}, {"client_id": "hub", "audience": "parcels"}),
        ]:
            await press(page.get_by_label("Agent", exact=True), "Settings", "link")
            await page.get_by_label("Credentials").select_option(kind)
            for label, text in typed.items():
                await page.get_by_label(label, exact=True).fill(text)
            await press(page, "Save settings")
            await shows(page, "Breaker")
            reply = await ann.get("/api/agents/parcels")
            assert reply.json()["settings"]["auth"].items() >= (stored | {"type": kind}).items()
            assert "planted" not in reply.text

        page.expected_errors.append("status of 400")
        await press(page.get_by_label("Agent", exact=True), "Settings", "link")
        await page.get_by_label("Name", exact=True).fill("not a name")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("letters, digits")).to_be_in_viewport()


async def test_an_admin_changes_users_the_budget_and_extensions(visit):
    async with served() as site:
        ann, bob = await site.user("ann@a.example", role="admin"), await site.user("bob@a.example")
        page = await visit(site, "/admin/users", ann)
        await press(page, "Actions for bob@a.example")
        await press(page, "Role and attributes", "menuitem")
        await page.get_by_label("Role", exact=True).fill("staff")
        await confirm(page, "Save")
        await shows(page, "staff")
        await press(page, "Actions for bob@a.example")
        await press(page, "Disable", "menuitem")
        await confirm(page, "Disable")
        await shows(page, "Disabled")
        assert (await bob.get("/api/agents")).status_code == 401

        await press(page, "Usage", "link")
        await press(page, "Change budget")
        await page.get_by_label("Tokens a month").fill("5000")
        await confirm(page, "Save")
        await shows(page, "0 of 5,000 tokens")

        await press(page, "Settings", "link")
        await press(page, "Add extension")
        await page.get_by_label("Extension URI").fill("urn:a")
        await page.get_by_label("JSON Schema").fill("{type")
        await press(page, "Save settings")
        await shows(page, "is not JSON")
        await page.get_by_label("JSON Schema").fill('{"type": "object"}')
        await press(page, "Save settings")
        await expect(page.get_by_text("The settings are saved.")).to_be_visible()
        saved = (await ann.get("/api/tenant")).json()["extensions"]
        assert saved == [{"uri": "urn:a", "schema": {"type": "object"}}]
