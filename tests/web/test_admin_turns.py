"""Finding turns in the console, and learning why they failed, in Chromium."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.fleet.desks import Desk, ask, edit, ok
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.model_server import error, model_server
from tests.web.administering import LOOPBACK, add, press, shows
from trunkline import Failure, ScriptedModel
from trunkline.models import scripted

pytestmark = pytest.mark.asyncio(loop_scope="session")


def asking_each(request):
    """Ask the agents that the message names, one after another."""
    names = next(each.text for each in request.messages if each.role == "user").split()
    asked = sum(bool(each.call_id) for each in request.messages)
    return scripted.ask(names[asked], "Hello") if asked < len(names) else "Done."


async def test_turns_are_found_by_outcome_user_id_time_and_duration(visit, accessible):
    release = asyncio.Event()
    slow = FakeAgent("slow", [release, "At last."])
    agents = [FakeAgent("well"), FakeAgent("sick", Failure("failed", "it broke")), slow]
    async with served(model=ScriptedModel(asking_each), agents=agents) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await ask(ann, "well")
        partial = await ask(bob, "well sick")
        waiting = asyncio.create_task(ask(bob, "slow"))
        async with asyncio.timeout(30):
            while not slow.requests:
                await asyncio.sleep(0.01)
        page = await visit(site, "/admin/turns", ann, size="phone")
        rows = page.locator('[aria-label="Turns"] tbody tr')
        await expect(rows).to_contain_text(["Running", "Partly failed", "Completed"])
        await accessible(page)
        for outcome, shown in (("Failed", "Partly failed"), ("Running", "Running"), ("Completed", "ann@")):
            await page.get_by_label("Outcome").select_option(label=outcome)
            await expect(rows).to_have_count(1)
            await expect(rows).to_contain_text(shown)
        await page.get_by_label("Outcome").select_option("")
        release.set()
        await waiting

        for label, typed, count in (
            ("User", "Bob", 2),
            ("Id", partial["turn_id"][-8:], 1),
            ("Id", partial["thread_id"], 1),
            ("Ended before", "2001-01-01T00:00", 0),
            ("Ended after", "2999-01-01T00:00", 0),
        ):
            for value, expected in ((typed, count), ("", 3)):
                await page.get_by_label(label, exact=True).fill(value)
                await page.keyboard.press("Tab")
                await expect(rows).to_have_count(expected)
        await page.get_by_label("Duration").select_option("300")
        await shows(page, "No turn matches")


async def test_a_renamed_agent_keeps_its_turns_and_its_old_name_inherits_none(visit):
    async with Desk().serving() as desk, served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        await add(ann, desk.url)
        await ask(ann, "@parcels hello")
        ok(await edit(ann, "parcels", name="post"))
        await add(ann, desk.url)
        assert ok(await ann.get("/api/inspect/turns?agent=parcels"))["turns"] == []
        page = await visit(site, "/admin/agents/post", ann)
        await press(page, "Its turns", "link")
        await press(page, "@parcels hello", "link")
        await page.locator("button.of-agent").click()
        await press(page, "@parcels", "link")
        await expect(page.locator(".handle")).to_have_text("@post")


async def test_an_admin_sees_the_cause_of_a_models_failure_but_not_the_servers_words(visit):
    with model_server(lambda _: error(403, "A sample reason.")) as server:
        async with served({"model": server.settings}, agents=[FakeAgent("shop")]) as site:
            ann = await site.user("ann@a.example", role="admin")
            turn = await ask(await site.user("bob@a.example"), "Hello")
            page = await visit(site, f"/admin/turns/{turn['turn_id']}?step=1", ann)
            await shows(page, "the model's server refused access (HTTP 403)")
            await expect(page.get_by_text("A sample reason.")).to_have_count(0)
