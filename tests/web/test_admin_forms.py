"""What the console's forms send is what the hub stores."""

import pytest
import trustme
from aiohttp import web
from playwright.async_api import expect

from tests.support.accounts import PASSWORD, served
from tests.support.servers import serve_routes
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
        pem = trustme.CA().issue_cert("hub.example").private_key_and_cert_chain_pem.bytes().decode()
        for kind, typed, stored in [
            ("api_key", {"Key": "planted", "Sent under the name": "X-Key"}, {"name": "X-Key", "key": None}),
            (
                "headers",
                {"Name of the header": "X-A", "Value of the header": "planted"},
                {"headers": {"X-A": None}},
            ),
            ("oauth2", client, {"client_id": "hub", "scopes": ["a", "b"]}),
            ("oauth2", {"Audience": "parcels"}, {"client_id": "hub", "audience": "parcels"}),
            ("basic", {"User name": "hub", "Password": "planted"}, {"username": "hub", "password": None}),
            (
                "authorization_code",
                client | {"Authorisation URL": f"{url}/consent"},
                {"authorization_url": f"{url}/consent"},
            ),
            ("mtls", {"Certificate": pem}, {"cert": None}),
        ]:
            await press(page.get_by_label("Agent", exact=True), "Settings", "link")
            await page.get_by_label("Credentials").select_option(kind)
            for label, text in typed.items():
                await page.get_by_label(label, exact=True).fill(text)
            await press(page, "Save settings")
            await shows(page, "Breaker")
            reply = await ann.get("/api/agents/parcels")
            assert reply.json()["settings"]["auth"].items() >= (stored | {"type": kind}).items()
            assert "planted" not in reply.text and "PRIVATE KEY" not in reply.text

        page.expected_errors.append("status of 400")
        await press(page.get_by_label("Agent", exact=True), "Settings", "link")
        await page.get_by_label("Name", exact=True).fill("not a name")
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("letters, digits")).to_be_in_viewport()


async def test_an_admin_changes_users_the_budget_and_extensions(visit, accessible):
    async with served() as site:
        ann, bob = await site.user("ann@a.example", role="admin"), await site.user("bob@a.example")
        page = await visit(site, "/admin/users", ann)
        await press(page, "Actions for bob@a.example")
        await press(page, "Role and attributes", "menuitem")
        await page.get_by_label("Role", exact=True).fill("staff")
        await accessible(page)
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
        await accessible(page)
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


async def test_a_plain_agent_gets_its_shared_secret_and_an_example_from_routing(visit, accessible):
    secrets = []

    async def card(request):
        url = f"http://{request.host}"
        return web.json_response({"name": "Desk", "description": "Orders.", "url": url, "version": "1"})

    async def send(request):
        secrets.append(request.headers.get("x-agent-secret"))
        return web.json_response({"response": "Shipped."})

    routes = web.get("/.well-known/agent-card.json", card), web.post("/message:send", send)
    async with serve_routes(*routes) as url, served(LOOPBACK) as site:
        page = await visit(site, "/admin/add-agent", ann := await site.user("ann@a.example", role="admin"))
        await page.get_by_label("Agent URL").fill(url)
        await press(page, "Look it up")
        await page.get_by_label("Shared secret").fill("planted")
        await press(page, "Save the agent")
        await shows(page, "Turn on “Share who is asking”")
        await page.get_by_label("Share who is asking").check()
        await press(page, "Save the agent")
        await shows(page, "Breaker")
        await ann.post("/api/chat", json={"message": "@desk hello"})
        assert secrets == ["planted"]

        await press(page, "Routing", "link")
        await page.get_by_label("Question").fill("Is it gift wrapped?")
        await press(page, "Match")
        await press(page, "Add as an example of another agent")
        await expect(page.get_by_role("dialog")).to_contain_text("@desk")
        await accessible(page)
        await confirm(page, "Continue")
        await confirm(page, "Add example")
        await shows(page, "Goes to @desk")


async def test_an_admin_resets_a_password_and_removes_the_user(visit, accessible):
    async with served() as site:
        await site.browser(bob := await site.user("bob@a.example"), "the forgotten password")
        page = await visit(site, "/admin/users", await site.user("ann@a.example", role="admin"))
        await press(page, "Actions for bob@a.example")
        await press(page, "Reset password", "menuitem")
        await confirm(page, "Make the link")
        token = (await page.locator("dialog pre").inner_text()).partition("#")[2]
        assert (
            await site.client().post("/api/setup", json={"token": token, "password": PASSWORD})
        ).is_success
        await confirm(page, "Done")

        await press(page, "Actions for bob@a.example")
        await press(page, "Remove", "menuitem")
        await accessible(page)
        await confirm(page, "Remove")
        await expect(page.locator("tbody tr")).to_have_count(1)
        assert (await bob.get("/api/agents")).status_code == 401
