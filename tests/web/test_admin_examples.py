"""Mending a route in the console."""

import pytest
from playwright.async_api import expect

from tests.fleet.test_examples import ADDED, answered_by, shop
from tests.support.accounts import served
from tests.web.administering import confirm, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_example_is_previewed_added_to_an_operators_agent_and_undone(visit, accessible):
    async with served(agents=shop()) as site:
        ann = await site.user("ann@a.example", role="admin")
        await answered_by(ann, "Where is my return parcel today?")
        page = await visit(site, "/admin/routing", ann)
        await page.get_by_label("Question").fill(ADDED)
        await press(page, "Match")
        returns = page.get_by_role("group", name="Matches").get_by_role("row").filter(has_text="@returns")
        await press(returns, "Add as example")
        rerouted = page.get_by_role("group", name="Recent question")
        await expect(rerouted).to_contain_text("parcel today?@shipping → @returns")
        await accessible(page)
        await confirm(page, "Cancel")
        assert await answered_by(ann, ADDED) == ["shipping"]

        await press(returns, "Add as example")
        await confirm(page, "Add example")
        await shows(page, "Goes to @returns")
        assert await answered_by(ann, "Where is my parcel?") == ["shipping"]
        await press(page, "Undo")
        await shows(page, "Goes to @shipping")

        await ann.patch("/api/agents/returns/examples", json={"add": [ADDED]})
        await press(page, "Match")
        await press(returns, "Remove example")
        await confirm(page, "Remove example")
        await shows(page, "Goes to @shipping")

        await page.get_by_label("Question").fill("Where is my parcel?")
        await press(page, "Match")
        await expect(page.get_by_role("button", name="Undo")).to_have_count(0)
        await press(returns, "Add as example")
        await expect(page.get_by_role("dialog")).to_contain_text("This would not send it to @returns.")
