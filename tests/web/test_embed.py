"""The chat in a company's own page, which has another origin than the hub."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from tests.files.making import image
from tests.hub.test_durability import stored_task_ids
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.embedding import company_app
from tests.support.hubs import FakeAgent, TaskAgent, hub_process
from tests.support.servers import free_port, until
from tests.web.chatting import ask, box, button, last_turn, send
from trunkline import File, ScriptedModel
from trunkline.core.events import SignIn
from trunkline.models import scripted

pytestmark = pytest.mark.asyncio(loop_scope="session")

LOCKED = "Sign in to this site to use the chat"


def inline(hub_url, token):
    return f"""<input id="own" autofocus><div id="here"></div>
        <script>token = "{token}"; getToken = ({{ expired }}) => (expired ? window.fresh : token)</script>
        <script src="{hub_url}/embed.js" data-token-function="getToken" data-target="#here"></script>"""


def launcher(hub_url, token):
    return f'<h1>Intranet</h1><script src="{hub_url}/embed.js" data-token="{token}"></script>'


@asynccontextmanager
async def embedded(visit, *agents, model=None, html=inline, other_site=True, **options):
    """Ann's page of the app, in a browser that is signed in to the hub as somebody else."""
    async with company_app() as app, served(app.config, agents=agents, model=model) as site:
        app.html = html(site.url, app.token("ann"))
        url = app.other_site if other_site else app.url
        page = await visit(site, url, await site.user("root@a.example", role="admin"), **options)
        page.app, page.site = app, site
        yield page, page.frame_locator("iframe")
        await page.close()


@pytest.mark.parametrize("other_site", [True, False], ids=["another site", "the same site, with cookies"])
async def test_two_agents_answer_with_files_both_ways_and_the_thread_outlives_the_page(visit, other_site):
    more = asyncio.Event()
    orders = FakeAgent(
        "orders", ["Sent.", image(), File("größe.txt", "text/plain", b"42")], ["One, ", more, "two."]
    )
    billing = FakeAgent("billing", SignIn("Link your account.", "https://billing.example/link"))
    model = ScriptedModel(
        [[scripted.ask("orders", "Where?"), scripted.ask("billing", "Paid?")], "It is sent."]
    )
    async with embedded(visit, orders, billing, model=model, other_site=other_site) as (page, chat):
        requests = []
        page.on("request", lambda request: requests.append(request))
        await expect(chat.get_by_text("What can I help with?")).to_be_visible()
        await expect(page.locator("#own")).to_be_focused()
        await expect(chat.locator("#account")).to_contain_text("ann@a.example")
        pages_visited = await page.evaluate("history.length")

        await ask(chat, "Where is it, and is it paid?")
        await expect(chat.locator(".call")).to_have_count(2)
        await expect(chat.get_by_role("link", name="Sign in")).to_have_attribute("target", "_blank")
        await expect(last_turn(chat).locator("img")).to_have_js_property("naturalWidth", 40)
        async with page.expect_download() as saving:
            await chat.get_by_role("link", name="größe.txt").click()
        saved = await saving.value
        assert (saved.suggested_filename, (await saved.path()).read_bytes()) == ("größe.txt", b"42")

        await chat.locator("#files").set_input_files(
            {"name": "a.txt", "mimeType": "text/plain", "buffer": b"7"}
        )
        await expect(button(chat, "Remove a.txt")).to_be_visible()
        await send(chat, "@orders Count")
        await expect(last_turn(chat)).to_contain_text("One,")
        await page.reload()
        await expect(last_turn(chat)).to_contain_text("One,")
        more.set()
        await expect(last_turn(chat)).to_contain_text("One, two.")
        assert orders.requests[-1].files[0].content == b"7"

        await chat.get_by_role("link", name="New chat").click()
        await chat.get_by_role("link", name="Where is it").click()
        await expect(chat.locator(".turn")).to_have_count(2)
        assert await page.evaluate("history.length") == pages_visited
        token = await page.evaluate("token")
        assert token not in await page.frames[1].evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert not any(token in request.url for request in requests)
        sent = next(request for request in requests if request.url.endswith("/web/chat"))
        assert "cookie" not in await sent.all_headers()


async def test_a_message_outlives_an_expiry_and_the_next_user_sees_nothing_of_it(visit):
    orders = FakeAgent("orders")
    async with embedded(visit, orders) as (page, chat):
        page.expected_errors.append("401")
        await expect(chat.get_by_text("What can I help with?")).to_be_visible()
        expired, fresh, bobs = page.app.token("ann", -600), page.app.token("ann"), page.app.token("bob")
        await page.evaluate("(tokens) => ([token, window.fresh] = tokens)", [expired, fresh])
        await ask(chat, "@orders My secret")

        await page.evaluate("(token) => Trunkline.chat.setToken(token)", expired)
        await expect(chat.get_by_text(LOCKED)).to_be_visible()
        await expect(chat.locator(".bubble")).to_be_hidden()
        await page.evaluate("Trunkline.chat.setToken(() => fresh)")
        await expect(chat.locator(".bubble")).to_be_visible()

        # The page does not say that its user has changed.
        await box(chat).fill("@orders Another secret")
        await page.evaluate("(token) => (fresh = token)", bobs)
        await box(chat).press("Enter")
        await expect(chat.locator("#account")).to_contain_text("bob@a.example")
        await expect(chat.get_by_text("Your chats will appear here.")).to_be_visible()
        assert "secret" not in await page.frames[1].evaluate(
            "document.body.innerHTML + JSON.stringify(sessionStorage)"
        )
        await expect(box(chat)).to_have_value("")
        assert len(orders.requests) == 1

        await page.evaluate("Trunkline.chat.setToken(null)")
        await expect(chat.get_by_text(LOCKED)).to_be_visible()
        assert "bob" not in await page.frames[1].content()


@pytest.mark.parametrize("size", ["desktop", "phone"])
async def test_the_launcher_works_by_keyboard_and_fills_a_phone(visit, size):
    async with embedded(visit, FakeAgent("orders"), html=launcher, size=size) as (page, chat):
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
        await expect(chat.get_by_text("What can I help with?")).to_be_visible()
        await expect(box(chat)).to_be_focused()
        await page.keyboard.type("@orders Where is it?")
        await page.keyboard.press("Enter")
        await expect(last_turn(chat)).to_contain_text("All is well")
        assert (await page.locator("iframe").bounding_box())["width"] == (390 if size == "phone" else 420)

        await page.keyboard.press("Escape")
        await expect(button(page, "Chat")).to_be_focused()
        await expect(page.locator("iframe")).to_be_hidden()
        await page.keyboard.press("Enter")
        await expect(box(chat)).to_be_focused()
        await button(chat, "Close").click()
        await expect(button(page, "Chat")).to_have_attribute("aria-expanded", "false")


async def test_an_approval_takes_two_people(visit):
    payer, paid = refunds()
    async with embedded(visit, {"agent": payer, "share": ["identity"]}) as (page, chat):
        await ask(chat, "@refunds 400")
        await button(chat, "Approve").click()
        await expect(chat.get_by_text("Waiting for approval by manager")).to_be_visible()

        page.app.html = inline(page.site.url, page.app.token("max", role="manager"))
        managers = (await visit(page.site, page.app.url)).frame_locator("iframe")
        await managers.get_by_role("button", name="Approvals").click()
        assert paid == []
        await button(managers, "Approve").click()

        await expect(last_turn(chat)).to_contain_text("Paid 400")
        assert len(paid) == 1


async def test_a_third_origin_can_neither_frame_nor_call(visit):
    async with embedded(visit, FakeAgent("orders")) as (page, _), company_app() as third:
        third.html = page.app.html
        call = """([url, token]) => fetch(`${url}/api/me`, { headers: { Authorization: `Bearer ${token}` } })
            .then(async (reply) => (await reply.json()).user.email, () => "refused")"""
        arguments = [page.site.url, page.app.token("ann")]
        assert await page.evaluate(call, arguments) == "ann@a.example"

        page.expected_errors += [
            "frame-ancestors",
            "CORS",
            "ERR_FAILED",
            "doors.embed.origins",
            "postMessage",
        ]
        async with page.expect_console_message(lambda message: "doors.embed.origins" in message.text):
            await page.goto(third.url)
        await expect(box(page.frame_locator("iframe"))).to_have_count(0)
        assert await page.evaluate(call, arguments) == "refused"


async def test_the_answer_arrives_though_the_hub_is_killed_in_mid_turn(visit, tmp_path):
    port = free_port()
    async with company_app() as app, TaskAgent().serving() as agent:
        agent.release.clear()
        config = app.config | {"agents": [agent.url], "routing": {"embeddings": "none"}}
        async with hub_process(tmp_path, config, port) as hub:
            app.html = inline(hub.url, app.token("ann"))
            page = await visit(app)
            page.expected_errors.append("net::ERR_")
            chat = page.frame_locator("iframe")
            await expect(chat.get_by_text("What can I help with?")).to_be_visible()
            await send(chat, "@worker Ship it")
            await until(lambda: stored_task_ids(tmp_path / "trunkline.db"))
            hub.process.kill()
        agent.release.set()
        async with hub_process(tmp_path, config, port):
            await expect(last_turn(chat)).to_contain_text("Done: Ship it")
            await page.close()

    assert agent.received == ["Ship it"]
