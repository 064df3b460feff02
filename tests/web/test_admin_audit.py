"""Searching and exporting the audit log, its old and new values, and the labels of keys."""

import csv
import io

import pytest
from playwright.async_api import expect

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.web.administering import LOOPBACK, add, parcels, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


async def test_the_log_is_searched_and_exported_with_old_and_new_values(visit, accessible):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await ann.patch(f"/api/users/{bob.asker.id}", json={"role": "clerk"})
        await ann.patch("/api/tenant", json={"instructions": "Be brief."})
        for tokens in (5000, 7000):
            await ann.put("/api/budget", json={"tokens": tokens})
        page = await visit(site, "/admin/audit", ann)
        await shows(page, "tokens: 5000 → 7000")
        await shows(page, "instructions: (none) → Be brief.")

        await page.get_by_label("Person").fill("BOB@")
        await page.keyboard.press("Enter")
        await page.get_by_label("Action", exact=True).select_option("user.changed")
        await expect(page.locator("tbody tr")).to_have_count(1)
        await shows(page, "role: user → clerk")
        await accessible(page)
        async with page.expect_download() as started:
            await press(page, "Export as CSV", "link")
        [row] = rows_of((await (await started.value).path()).read_bytes())
        assert (row["actor"], row["subject"]) == ("ann@a.example", "bob@a.example")
        await press(page, "Show the whole entry")
        await expect(page.get_by_role("group", name="Changes")).to_contain_text("roleuserclerk")

        await page.reload()
        await expect(page.get_by_label("Person")).to_have_value("BOB@")
        await page.get_by_label("To", exact=True).fill("2001-01-01")
        await shows(page, "No entry matches")
        day = await page.evaluate("(time) => new Date(time).toLocaleDateString('sv')", row["time"])
        await page.get_by_label("From", exact=True).fill(day)
        await page.get_by_label("To", exact=True).fill(day)
        await shows(page, "role: user → clerk")


async def test_an_agents_change_shows_old_and_new_values_but_no_secret(visit):
    async with parcels() as (url, *_), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        await add(ann, f"{url}?code=planted", examples=["Old"])
        auth = {"type": "bearer", "token": "planted-again"}
        await ann.patch("/api/agents/parcels", json={"examples": ["New"], "url": url, "auth": auth})
        page = await visit(site, "/admin/audit", ann)
        await shows(page, 'examples: ["Old"] → ["New"]')
        assert "planted" not in (await ann.get("/api/audit/export")).text


async def test_a_key_has_one_label_with_its_owner(visit):
    async with served(agents=[FakeAgent("shop")]) as site:
        ann = await site.user("ann@a.example", role="admin")
        key = (await ann.post("/api/keys", json={"name": "reports"})).json()["key"]
        await site.client(key).post("/api/chat", json={"message": "@shop Hello"})
        page = await visit(site, "/admin/keys", ann)
        for path in ("keys", "usage?by=key", "audit?action=key.created", "audit?action=agent.called"):
            await page.goto(f"/admin/{path}")
            await shows(page, f"reports …{key[-4:]} (ann@a.example)")
