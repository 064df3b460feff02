"""What the pages tell a user is true, and in their own words."""

from typing import Annotated

import pytest
from playwright.async_api import expect
from pydantic import Field

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.web.administering import press, shows
from tests.web.chatting import ask, chat, send
from trunkline import Lookup, Option, ScriptedModel, Specialist, tool
from trunkline.models.scripted import call

pytestmark = pytest.mark.asyncio(loop_scope="session")


@tool(approval=True, examples=["Close the ticket about the printer"])
def close_ticket(ticket: Annotated[int, Lookup(lambda *_: [Option(101, "Printer on fire")])]) -> str:
    """Close a ticket."""
    return "Closed."


@tool(examples=["Show 5 open tickets"])
def open_tickets(page_size: Annotated[int, Field(multiple_of=5)]) -> str:
    """List open tickets."""
    return "None."


@pytest.mark.parametrize("has_model", [True, False])
async def test_an_approval_card_gives_the_label_beside_the_value(visit, has_model):
    model = ScriptedModel(lambda _: call("close_ticket", ticket="printer")) if has_model else None
    desk = Specialist("desk", "Tickets.", tools=[close_ticket], model=model)
    async with chat(visit, desk) as page:
        await ask(page, "@desk close the ticket Printer on fire")
        card = page.get_by_role("group", name="Approval needed")
        await expect(card).to_contain_text("ticket: Printer on fire (101)")
        await page.reload()
        await expect(card).to_contain_text("ticket: Printer on fire (101)")


async def test_the_chat_words_a_bad_value_a_disabled_agent_and_a_deleted_thread(visit):
    desk = Specialist("desk", "Tickets.", tools=[open_tickets])
    off = {"agent": FakeAgent("travel"), "enabled": False}
    hidden = {"agent": FakeAgent("payroll"), "enabled": False, "roles": ["finance"]}
    async with chat(visit, desk, off | {"name": "travel"}, hidden | {"name": "payroll"}) as page:
        page.expected_errors.append("404")
        for message, reply in {
            "@desk show 7 open tickets": "I cannot do that. page size: this should be a multiple of 5.",
            "@travel hello": "The agent travel is disabled.",
            "@payroll hello": "There is no agent named",
        }.items():
            await expect(await ask(page, message)).to_contain_text(reply)
        await page.user.delete(f"/api/threads/{page.url.rpartition('/')[2]}")
        await send(page, "Hello?")
        await expect(page.get_by_text("It may have been deleted, so start a new chat.")).to_be_visible()


async def test_a_disabled_user_is_told_so_only_once_the_password_is_right(visit):
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        await site.browser(bob := await site.user("bob@a.example"))
        await ann.patch(f"/api/users/{bob.asker.id}", json={"disabled": True})
        page = await visit(site, "/signin")
        page.expected_errors.append("401")
        await page.get_by_label("Email").fill("bob@a.example")
        for password, reply in (("a wrong guess", "password is wrong"), (PASSWORD, "account is disabled")):
            await page.get_by_label("Password").fill(password)
            await press(page, "Sign in")
            await shows(page, reply)
        assert (await page.request.get("/api/threads")).status == 401


async def test_the_consoles_forms_show_no_pattern_and_no_path(visit):
    async with served() as site:
        page = await visit(site, "/admin/settings", await site.user("ann@a.example", role="admin"))
        page.expected_errors.append("400")
        await press(page, "Add extension")
        await page.get_by_label("Extension URI").fill("not a uri")
        await press(page, "Save settings")
        await shows(page, "Extensions 1, uri: write it with no spaces")
        await page.get_by_label("Instructions").fill("x" * 20_001)
        await press(page, "Save settings")
        await shows(page, "Instructions: this may have 20000 characters at most.")
