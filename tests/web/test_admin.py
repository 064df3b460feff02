"""The admin console, in Chromium."""

import re

import pytest
from playwright.async_api import expect

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.web.administering import LOOPBACK, TOKEN, add, confirm, parcels, press, shows
from trunkline.core.failures import Failure
from trunkline.models.scripted import ScriptedModel, ask

pytestmark = pytest.mark.asyncio(loop_scope="session")

HOSTILE = '<img src=x onerror="console.error(1)"><script>console.error(2)</script>'


async def test_an_admin_signs_in_adds_an_agent_by_url_and_asks_it(visit, accessible):
    async with parcels() as (url, _, called), served(LOOPBACK) as site:
        await site.browser(ann := await site.user("ann@a.example", role="admin"))
        page = await visit(site, "/admin/add-agent")
        await page.get_by_label("Email").fill("ann@a.example")
        await page.get_by_label("Password").fill(PASSWORD)
        await press(page, "Sign in")

        await page.get_by_label("Agent URL").fill(url)
        await press(page, "Look it up")
        await shows(page, "Where is my parcel?")
        await page.get_by_label("Token", exact=True).fill("wrong")
        await press(page, "Send a test")
        await shows(page, "The test failed")
        await page.get_by_label("Token", exact=True).fill(TOKEN)
        await press(page, "Send a test")
        await shows(page, "it comes on Friday")
        await accessible(page)
        assert (await ann.get("/api/agents")).json() == []
        await press(page, "Save the agent")
        await shows(page, "Breaker")

        await press(page, "Back to chat", "link")
        await page.get_by_label("Message", exact=True).fill("Where is my parcel?")
        await press(page, "Send")
        await expect(page.locator("#conversation")).to_contain_text("it comes on Friday")
        assert len(called) == 2


async def test_an_owner_approves_a_changed_card_and_manages_the_agent(visit, accessible):
    async with parcels() as (url, card, called), served(LOOPBACK) as site:
        ann, bob = await site.user("ann@a.example", role="admin"), await site.user("bob@a.example")
        await add(ann, url, owners=["bob@a.example"])
        page = await visit(site, "/", bob, size="phone")
        await press(page, "Open the menu")
        await press(page, "Your agents", "link")
        await press(page, "Tracks parcels", "link")
        card["supportedInterfaces"][0]["url"] = f"{url}/new"
        await press(page, "Refresh card")
        await shows(page, f"{url}/new")
        await accessible(page)
        await bob.post("/api/chat", json={"message": "@parcels hello"})
        await press(page, "Approve the change")
        await confirm(page, "Approve")
        await expect(page.get_by_text("A changed card awaits approval")).to_be_hidden()

        await press(page, "Settings", "link")
        await expect(page.get_by_label("Share who is asking")).to_be_disabled()
        await page.get_by_label("Examples").fill("Has it shipped?\n")
        await accessible(page)
        await press(page, "Overview", "link")
        await confirm(page, "Cancel")  # to leaving without saving
        await press(page, "Save settings")
        await shows(page, "Added examples")
        await bob.post("/api/chat", json={"message": "@parcels hello"})
        assert called == ["/old", "/new"]  # so the token outlasted both changes

        await press(page, "Settings", "link")
        await press(page, "Remove agent")
        await confirm(page, "Cancel")
        assert len((await ann.get("/api/agents")).json()) == 1
        await press(page, "Remove agent")
        await confirm(page, "Remove")
        await shows(page, "You own no agents")
        assert "Your agents" not in (await bob.get("/")).text
        assert (await bob.get("/admin/turns")).status_code == 403


async def test_the_inspector_shows_content_only_as_policy_allows_and_the_look_is_audited(visit, accessible):
    agents = [FakeAgent("orders", "It left on Monday."), FakeAgent("stock", Failure("failed", "it broke"))]
    model = ScriptedModel(
        [[ask("orders", "Find order 17"), ask("stock", "Count lamps")], "It is on its way."]
    )
    async with served(model=model, agents=agents) as site:
        ann, bob = await site.user("ann@a.example", role="admin"), await site.user("bob@a.example")
        await bob.post("/api/chat", json={"message": "A private question"})
        page = await visit(site, "/admin/turns", ann)
        await page.get_by_role("link", name=re.compile("^Turn [0-9a-f]")).click()
        steps = page.get_by_role("group", name="Waterfall").get_by_role("button")
        await expect(steps).to_have_count(5)
        await expect(steps.filter(has_text="stock")).to_contain_text("Failed")
        await steps.filter(has_text="orders").click()
        await shows(page, "hidden by your organisation")
        assert not re.search("private question|order 17|Monday", await page.content())
        link = page.url

        await press(page.get_by_label("Main"), "Settings", "link")
        await page.get_by_label("Admins may read").check()
        await press(page, "Save settings")
        await confirm(page, "Allow")
        await expect(page.get_by_text("The settings are saved.")).to_be_visible()
        await page.goto(link)
        await shows(page, "This look is recorded")
        await expect(page.get_by_label("The chosen step")).to_contain_text(
            re.compile("Find order 17.*Monday")
        )
        await accessible(page)
        await press(page, "Audit log", "link")
        await shows(page, "Read the messages of the turn")


async def test_every_page_is_accessible_and_keeps_hostile_text_as_text(visit, accessible):
    async with parcels(HOSTILE) as (url, _, _), served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        await add(ann, url)
        await ann.post("/api/chat", json={"message": f"@parcels {HOSTILE}"})
        await ann.post("/api/keys", json={"name": HOSTILE})
        await ann.post("/api/users", json={"email": "bob@a.example", "attributes": {"team": HOSTILE}})
        await ann.patch("/api/tenant", json={"instructions": HOSTILE, "extensions": [{"uri": "urn:a"}]})
        page = await visit(site, "/admin", ann)

        async def check():
            await shows(page, HOSTILE)
            await expect(page.locator("#main :is(img, script)")).to_have_count(0)
            await accessible(page)

        await check()
        await press(page, HOSTILE, "link")
        await shows(page, "Breaker")
        await check()
        await press(page, "Routing", "link")
        await page.get_by_label("Question").fill("Did my parcel ship?")
        await press(page, "Match")
        await press(page, "Add as example")
        await confirm(page, "Add example")
        await shows(page, "“Did my parcel ship?”")
        await accessible(page)
        await press(page, "Turns", "link")
        await check()
        await page.get_by_role("link", name=HOSTILE).click()
        await shows(page, "Whole turn")
        await check()
        for name in ("Users", "Keys", "Audit log", "Settings"):
            await press(page, name, "link")
            await check()
        await page.goto("/admin/usage?by=key")
        await shows(page, "Turns by day")
        await accessible(page)


async def test_an_admin_invites_a_user_and_revokes_a_key(visit):
    async with served() as site:
        page = await visit(site, "/admin/users", await site.user("ann@a.example", role="admin"))
        await press(page, "Invite a user")
        await page.get_by_role("dialog").get_by_label("E-mail address").fill("bob@a.example")
        await press(page, "Add attribute")
        await page.get_by_label("Name of the attribute").fill("region")
        await page.get_by_label("Value of the attribute").fill("west")
        await confirm(page, "Invite")
        token = (await page.locator("dialog pre").inner_text()).partition("#")[2]
        await (bob := site.client()).post("/api/setup", json={"token": token, "password": PASSWORD})
        assert (await bob.get("/api/me")).json()["user"]["attributes"] == {"region": "west"}
        await confirm(page, "Done")

        await press(page, "Keys", "link")
        await press(page, "Create a key")
        await page.get_by_role("dialog").get_by_label("Name").fill("reports")
        await confirm(page, "Create")
        program = site.client(await page.locator("dialog pre").inner_text())
        await confirm(page, "Done")
        assert (await program.get("/api/agents")).status_code == 200
        await press(page.get_by_role("row", name="reports"), "Revoke")
        await confirm(page, "Revoke")
        await shows(page, "Revoked")
        assert (await program.get("/api/agents")).status_code == 401


async def test_a_thousand_agents_come_by_pages_and_are_all_searched(visit):
    async with served(agents=[FakeAgent(f"agent{n:04}") for n in range(1000)]) as site:
        page = await visit(site, "/admin", await site.user("ann@a.example", role="admin"))
        await expect(rows := page.locator("tbody tr")).to_have_count(50)
        await press(page, "Show more")
        await expect(rows).to_have_count(100)
        await page.get_by_label("Search agents").fill("agent0987")
        await shows(page, "1 of 1,000 agents")
        await press(page, "agent0987", "link")
        await page.go_back()
        await expect(rows).to_have_count(1)


async def test_turns_users_and_the_audit_log_come_by_pages_with_no_row_twice(visit):
    async with served(agents=[FakeAgent("shop")]) as site:
        ann = await site.user("ann@a.example", role="admin")
        for number in range(101):
            (await ann.post("/api/users", json={"email": f"u{number}@a.example"})).raise_for_status()
        for number in range(51):
            await site.hub.ask(f"@shop number {number}", user=ann.asker)
        page = await visit(site, "/admin/turns", ann)
        audited = (await ann.get("/api/audit?limit=500")).json()["entries"]
        for name, size, total in (("Turns", 50, 51), ("Users", 100, 102), ("Audit log", 100, len(audited))):
            await page.locator("#sidebar").get_by_text(name).click()
            rows = page.locator(f'[aria-label="{name}"] tbody tr')
            for count in range(size, total, size):
                await expect(rows).to_have_count(count)
                await page.get_by_text("Show more").click()
            await expect(rows).to_have_count(total)
            await expect(page.get_by_text("Show more")).to_be_hidden()
            assert name == "Audit log" or len(set(await rows.all_text_contents())) == total


async def test_a_user_who_is_no_admin_finds_their_keys_from_the_chat(visit, accessible):
    async with served() as site:
        page = await visit(site, user=await site.user("bob@a.example"))
        await press(page, "Account: bob@a.example user")
        await press(page, "Account", "menuitem")
        await press(page, "Manage keys", "link")
        await press(page, "Create a key")
        await page.get_by_role("dialog").get_by_label("Name").fill("mine")
        await accessible(page)
        await confirm(page, "Create")
        program = site.client(await page.locator("dialog pre").inner_text())
        await accessible(page)
        assert (await program.get("/api/me")).json()["user"]["email"] == "bob@a.example"
