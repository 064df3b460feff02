"""Linking a person in Slack, and the console's page on that."""

import pytest
from playwright.async_api import expect

from benchmarks.standins.slack import serve_slack
from tests.support.accounts import served
from tests.support.slack import point_at, shown, slack_door
from tests.web.administering import confirm, press
from trunkline.doors.slack.manifest import manifest

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_admin_links_a_person_closes_a_channel_and_unlinks(visit, accessible):
    async with serve_slack(manifest()) as slack, served(slack_door(slack)) as site:
        point_at(slack, site.url)
        admin = await site.user("ann@old.example", role="admin")
        await admin.put("/api/messaging/channels/slack/C1", json={"name": "<b>sales</b>"})
        await slack.say(ann := slack.add_user("ann", "ann@a.example", real_name="<i>ann</i>"), "hello")
        link = (await shown(slack, ann, "Sign in")).buttons["Sign in"]["url"]

        page = await visit(site, link.removeprefix(site.url), admin)
        await expect(page.get_by_role("main")).to_contain_text("<i>ann</i>", ignore_case=True)
        await accessible(page)
        await press(page, "This is me")
        await expect(page.get_by_role("heading")).to_have_text("Your account is linked")

        await page.goto(f"{site.url}/admin")
        await page.get_by_role("link", name="Slack and Teams").click()
        await expect(page.get_by_role("main")).to_contain_text("<b>sales</b>")
        await accessible(page)
        await page.get_by_role("row").filter(has_text="sales").get_by_role("button").click()
        await expect(page.get_by_role("main")).to_contain_text("None. To open one")
        await press(page, "Unlink")
        await confirm(page, "Unlink")
        await expect(page.get_by_role("main")).to_contain_text("Nobody is linked.")
