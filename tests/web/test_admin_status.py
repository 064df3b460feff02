"""The console says how agents really fare, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.fleet.desks import Desk, ok
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi
from tests.web.administering import LOOPBACK, add, parcels, press, shows
from trunkline import Failure, Specialist

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_agent_needs_attention_while_its_latest_call_or_test_failed(visit, accessible):
    async with Desk().serving() as desk, parcels() as (url, _, _), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await add(ann, desk.url, name="desk")
        await add(ann, url, auth={"type": "bearer", "token": "wrong"})
        desk.error = "a confidential cause"
        for name in ("desk", "parcels"):
            ok(await bob.post("/api/chat", json={"message": f"@{name} hello"}))
        assert "confidential" not in (await ann.get("/api/agents")).text
        page = await visit(site, "/admin/agents?show=attention", ann)
        await expect(page.get_by_text("Failing")).to_have_count(2)
        await press(page, "Tracks parcels", "link")
        await expect(page.get_by_text("Its latest call failed")).to_contain_text("(HTTP 401)")
        await accessible(page)

        page = await visit(site, "/admin/agents/desk/test", ann)
        for error, status in ((None, "Ready"), ("it broke", "Failing")):
            desk.error = error
            await press(page, "Send a test")
            await expect(page.locator("[data-status-of]")).to_have_text(status)
        desk.error = None
        ok(await bob.post("/api/chat", json={"message": "@desk hello"}))
        assert ok(await ann.get("/api/agents/desk"))["failing"] is None


async def test_one_tenants_failures_are_not_shown_to_another(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a sample key for this database")
    sick = FakeAgent("sick", Failure("failed", "it broke"))
    async with served({"database": database_url}, agents=[sick]) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        eve = await site.user("eve@b.example", "b", "admin")
        for path, was_test in (("/api/chat", False), ("/api/agents/sick/test", True)):
            ok(await ann.post(path, json={"message": "@sick hello"}))
            failing = ok(await ann.get("/api/agents/sick"))["failing"]
            assert (failing["kind"], failing["was_test"]) == ("failed", was_test)
            assert ok(await eve.get("/api/agents/sick"))["failing"] is None


async def test_a_card_that_names_another_endpoint_than_the_override_is_reported(visit):
    async with parcels() as (url, _, _), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        await add(ann, url, endpoint=f"{url}/new?key=planted-key")
        await add(ann, url, endpoint=f"{url}/old", name="same")
        page = await visit(site, "/admin/agents/parcels", ann)
        await shows(page, f"names the endpoint {url}/old, but requests go to {url}/new,")
        assert ok(await ann.get("/api/agents/same"))["warnings"] == []


async def test_a_hosted_specialists_refusal_gives_the_tenant_option_that_mends_it(visit):
    def count_stock() -> str:
        """Count the stock."""
        return "Seven are left."

    stock = Specialist("Stock", description="Counts stock.", tools=[count_stock])
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    async with served(LOOPBACK) as site:
        page = await visit(site, "/admin/add-agent", await site.user("ann@a.example", "acme", "admin"))
        result = page.get_by_role("status").filter(has_text="The test failed")
        async with serve_asgi(stock.app(url=url, hub=site.url, database="sqlite://"), port):
            await page.get_by_label("Agent URL").fill(url)
            await press(page, "Look it up")
            await press(page, "Send a test")
            await expect(result).to_contain_text("command: --tenant acme")
            await expect(result).to_contain_text("Share who is asking")
            await expect(result.locator("pre")).to_be_hidden()
        trust = {"hub": site.url, "tenants": ["acme"]}
        async with serve_asgi(stock.app(url=url, trust=trust, database="sqlite://"), port):
            await page.get_by_label("Share who is asking").check()
            await press(page, "Send a test")
            await shows(page, "Reply")
            await expect(result).to_be_hidden()
