"""Adding agents that have no card, in Chromium."""

import json

import pytest
from playwright.async_api import expect

from tests.connectors.bots import bot
from tests.connectors.mcp_servers import reference_server
from tests.connectors.toolbox import ToolboxConnector, toolbox
from tests.support.accounts import served
from tests.web.administering import LOOPBACK, confirm, press, shows
from trunkline.connectors.kinds import KINDS
from trunkline.models.scripted import ScriptedModel, ask, call

pytestmark = pytest.mark.asyncio(loop_scope="session")

DRAFT = {"description": "Explains <b>invoices</b>.", "examples": ["Why this charge?"]}


async def test_an_admin_pastes_a_bot_edits_the_draft_and_asks_it(visit, accessible):
    model = ScriptedModel([json.dumps(DRAFT), ask("billing", "Why?", final=True)])
    with bot(["It is the yearly fee."], models=["support", "billing"]) as server:
        async with served(LOOPBACK, model=model) as site:
            ann = await site.user("ann@a.example", role="admin")
            page = await visit(site, "/admin/add-agent", ann)
            await page.get_by_label("Agent URL").fill(server.origin)
            await press(page, "Look it up")
            await shows(page, "an OpenAI-compatible endpoint")
            await page.get_by_role("combobox", name="Model").select_option("billing")
            await press(page, "Draft the description")
            description = page.get_by_role("textbox", name="Description")
            await expect(description).to_have_value(DRAFT["description"])
            await description.fill("Explains invoices and fees.")
            await accessible(page)
            await press(page, "Save the agent")
            await shows(page, "Why this charge?")
            await press(page.get_by_role("navigation", name="Agent"), "Settings", "link")
            await expect(description).to_have_value("Explains invoices and fees.")

            await press(page, "Back to chat", "link")
            await page.get_by_label("Message", exact=True).fill("Why this charge?")
            await press(page, "Send")
            await expect(page.locator("#conversation")).to_contain_text("It is the yearly fee.")
    assert "invoices and fees" in model.requests[1].tools[0].description


async def test_an_admin_pastes_the_mcp_reference_server_and_asks_it(visit, accessible, node):
    draft = json.dumps({"description": "Adds numbers.", "examples": ["What is 2 and 3?"]})
    steps = iter([draft, ask("everything", final=True), call("get-sum", a=19, b=23)])
    model = ScriptedModel(lambda request: next(steps, request.messages[-1].text))
    async with reference_server(node) as url, served(LOOPBACK, model=model) as site:
        ann = await site.user("ann@a.example", role="admin")
        page = await visit(site, "/admin/add-agent", ann)
        await page.get_by_label("Agent URL").fill(f"{url}/mcp")
        await press(page, "Look it up")
        await shows(page, "an MCP server")
        await page.get_by_role("textbox", name="Instructions").fill("Show your sums.")
        await accessible(page)
        await press(page, "Save the agent")
        await shows(page, "What is 2 and 3?")

        await press(page, "Back to chat", "link")
        await page.get_by_label("Message", exact=True).fill("What is 19 and 23?")
        await press(page, "Send")
        await expect(page.locator("#conversation")).to_contain_text("The sum of 19 and 23 is 42.")
    assert "Show your sums." in model.requests[2].instructions


async def test_an_admin_chooses_tools_and_approves_a_change(visit, accessible, monkeypatch):
    monkeypatch.setitem(KINDS, "toolbox", ToolboxConnector())
    tools = {f"tool{number}": False for number in range(30)}
    async with toolbox(tools) as url, served(LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        page = await visit(site, "/admin/add-agent", ann)
        await page.get_by_label("Agent URL").fill(url)
        await press(page, "Look it up")
        await page.get_by_label("Search tools").fill("tool29")
        await page.get_by_role("group", name="Tools").get_by_role("checkbox").uncheck()
        await accessible(page)
        await press(page, "Save the agent")
        await shows(page, "Breaker")
        assert (await ann.get("/api/agents/toolbox")).json()["settings"]["tools"] == [*tools][:-1]

        tools["tool3"] = True
        await press(page, "Refresh card")
        await shows(page, "tool3 (with no approval)")
        await press(page, "Approve the change")
        await confirm(page, "Approve")
        await expect(page.get_by_text("A changed card awaits approval")).to_be_hidden()
