"""The console of a large organisation: what is rare can be found, and long lists come in pages."""

import re

import pytest
from playwright.async_api import expect

from tests.fleet.desks import ask
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.web.administering import press
from trunkline.store import inspection

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_keys_come_in_pages_newest_first_and_are_found_by_their_owner(visit, accessible):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        for number in range(55):
            await site.hub.accounts.directory.issue_key("default", f"user{number}@a.example")
        page = await visit(site, "/admin/keys", ann)
        rows = page.locator("tbody tr")
        await expect(rows).to_have_count(50)
        await expect(rows.first).to_contain_text("user54@")
        await press(page, "Show more")
        await expect(rows).to_have_count(56)
        await page.get_by_label("Search keys").fill("ANN@")
        await expect(rows).to_have_text([re.compile("ann@a.example")])
        await accessible(page)


async def test_a_turn_that_is_far_back_is_found_without_asking_for_each_stretch(visit, monkeypatch):
    monkeypatch.setattr(inspection, "TURNS_SEARCHED", 2)
    async with served(agents=[FakeAgent("desk")]) as site:
        ann = await site.user("ann@a.example", role="admin")
        await ask(await site.user("bob@a.example"), "@desk Hello")
        for _ in range(4):
            await ask(ann, "@desk Hello")
        page = await visit(site, "/admin/turns?user=bob", ann)
        await expect(page.locator("tbody tr")).to_contain_text(["bob@a.example"])


async def test_a_provisioned_user_is_found_by_name_and_many_groups_are_summed_up(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        person = {"schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"], "userName": "AB1234"}
        user_id = (await ann.post("/scim/v2/Users", json=person)).json()["id"]
        await ann.patch(f"/api/users/{user_id}", json={"groups": [f"team {number}" for number in range(40)]})
        page = await visit(site, "/admin/users?q=Ab12", ann)
        await expect(page.locator("tbody tr")).to_have_text([re.compile("ab1234.*and 35 more")])
