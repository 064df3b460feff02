import re
import subprocess
import sys

import pytest
from playwright.async_api import expect

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.support.oidc import consent
from tests.web.chatting import ask, box, button, chat
from trunkline import Asker

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def choose(page, item):
    await page.get_by_role("button", name="Account:").click()
    await page.get_by_role("menu").get_by_text(item).click()


async def sign_in(page, email, password):
    await page.get_by_label("Email").fill(email)
    await page.get_by_label("Password").fill(password)
    await button(page, "Sign in").click()


async def test_the_first_run_makes_an_admin_and_its_link_works_once(visit, accessible):
    async with served() as site:
        link = await site.hub.accounts.setup_link()
        page = await visit(site)
        await expect(page.get_by_text("This hub has no admin yet")).to_be_visible()
        await page.goto(link)
        await page.get_by_label("Email").fill("root@a.example")
        await page.get_by_label("Password").fill(PASSWORD)
        await accessible(page)
        await button(page, "Create the admin").click()
        await expect(page.get_by_role("link", name="Add an agent")).to_be_visible()
        await expect(page.get_by_text("No language model is in use")).to_be_visible()

        page.expected_errors.append("status of 404")
        await page.goto(link)
        await expect(page.get_by_role("heading")).to_have_text("This link does not work")


async def test_an_invited_person_chooses_a_password_changes_it_and_signs_in_again(visit, accessible):
    async with served() as site:
        ann = await site.user("ann@a.example")
        page = await visit(site, await site.hub.accounts.invite(ann.asker, ann.asker.id))
        await page.get_by_label("Password").fill(PASSWORD)
        await button(page, "Save and sign in").click()
        await box(page).fill("a private draft")
        await choose(page, "Account")
        await page.get_by_label("Current password").fill(PASSWORD)
        await page.get_by_label("New password").fill("another long password")
        await button(page, "Change password").click()
        await expect(page.get_by_text("Your password is changed")).to_be_visible()
        await accessible(page)
        await page.keyboard.press("Escape")
        await choose(page, "Sign out")

        page.expected_errors.append("status of 401")
        await sign_in(page, "ann@a.example", PASSWORD)
        await expect(page.get_by_role("alert")).to_be_visible()
        await accessible(page)
        assert "private" not in await page.evaluate("JSON.stringify(localStorage)")
        await sign_in(page, "ann@a.example", "another long password")
        await expect(box(page)).to_be_visible()


async def test_signing_in_leads_only_to_a_path_of_this_site(visit):
    async with served() as site:
        page, host = await visit(site, "/docs", await site.user("ann@a.example")), site.url.partition("//")[2]
        for wanted, reached in (("/docs", "/docs"), (f"//{host}/docs", "/"), (f"/%5C{host}/docs", "/")):
            await page.goto(f"/signin?next={wanted}", wait_until="commit")
            await expect(page).to_have_url(site.url + reached)


async def test_an_openid_provider_signs_a_person_in(visit, openid):
    provider = {"name": "corp", "label": "Corp", "issuer": openid.url, "client_id": "a", "client_secret": "b"}
    await openid.set_claims("olga", email="olga@a.example", email_verified=True)
    async with served({"auth": {"oidc": [provider]}}) as site:
        await site.user("olga@a.example")
        page = await visit(site)
        # The provider's own page loads a stylesheet from elsewhere, so the browser is kept away from it.
        link = await page.get_by_role("link", name="Continue with Corp").get_attribute("href")
        away = await page.request.get(link, max_redirects=0)
        await page.goto(str(await consent(away.headers["location"], "olga")))
        await expect(page.get_by_role("button", name="Account: olga@a.example")).to_be_visible()


async def test_each_sample_user_has_their_own_chats(visit, accessible):
    async with served(agents=[FakeAgent("shop")]) as site:
        ada, ben = (Asker(name, "shop", f"{name}@a.example", "customer") for name in ("ada", "ben"))
        site.hub.accounts.allow_guests([(ada, "Ada: Buys a lot."), (ben, "Ben")], ada)
        page = await visit(site)
        await ask(page, "@shop hello")
        await button(page, "Sample user: Ada").click()
        await accessible(page)
        await page.get_by_role("button", name="Ben").click()
        await expect(button(page, "Sample user: Ben")).to_be_visible()
        await expect(page.get_by_text("Your chats will appear here.")).to_be_visible()


async def test_a_chosen_theme_outlasts_a_reload(visit):
    async with chat(visit) as page:
        await choose(page, "Dark")
        await page.reload()
        await expect(page.locator("html")).to_have_css("color-scheme", "dark")


async def test_the_reference_shows_every_operation(visit, accessible):
    async with served() as site:
        paths = (await site.client().get("/openapi.json")).json()["paths"]
        page = await visit(site, "/docs")
        await expect(page.locator("summary")).to_have_count(sum(map(len, paths.values())))
        await page.get_by_text("/api/chat", exact=True).click()
        await expect(page.get_by_role("cell", name="files[].name")).to_be_visible()
        await accessible(page)


async def test_pages_allow_no_inline_code_and_nothing_from_elsewhere():
    async with served() as site:
        ann = await site.user("ann@a.example")
        for path in ("/", "/threads/any", "/signin", "/setup", "/docs"):
            reply = await ann.get(path)
            policy = reply.headers["content-security-policy"]
            assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|:", policy)
            assert not re.search(r"<style|style=|<script(?![^>]* src=)", reply.text)
        assert (await ann.get("/static/%2e%2e/pages.py")).status_code == 404


async def test_the_pages_routes_show_a_thread_to_its_owner_alone():
    async with served(agents=[FakeAgent("shop")]) as site:
        ann, bob = await site.user("ann@a.example"), await site.user("bob@a.example", role="admin")
        turn = await site.hub.ask("@shop hello", user=ann.asker)
        thread = f"/web/threads/{turn.thread_id}"
        for client, status in ((ann, 200), (bob, 404), (site.client(), 401)):
            for path in (thread, f"{thread}/sources/{turn.turn_id}", f"/web/turns/{turn.turn_id}"):
                assert (await client.get(path)).status_code == status
            more = {"message": "@shop more", "thread_id": turn.thread_id}
            assert (await client.post("/web/chat", json=more)).status_code == status


async def test_a_thread_is_read_by_pages(database_url):
    async with served({"database": database_url}, agents=[FakeAgent("shop")]) as site:
        ann, thread_id, ids = await site.user("ann@a.example"), None, []
        for _ in range(32):
            turn = await site.hub.ask("@shop more", thread_id=thread_id, user=ann.asker)
            thread_id = turn.thread_id
            ids.append(turn.turn_id)
        for query, turns, earlier in (
            ({}, ids[2:], True),
            ({"before": ids[30]}, ids[:30], False),
            ({"after": ids[0]}, ids[1:], False),
            ({"after": ids[-1]}, [], False),
        ):
            page = (await ann.get(f"/web/threads/{thread_id}", params=query)).json()
            assert ([turn["turn_id"] for turn in page["turns"]], page["earlier"]) == (turns, earlier)


async def test_a_hub_starts_without_loading_the_renderers():
    code = (
        "import sys, trunkline; trunkline.create_app(trunkline.Hub({}));"
        "print(*{'jinja2', 'markdown_it', 'nh3'} & set(sys.modules), end='')"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b""
