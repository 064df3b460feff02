"""Adding a REST API, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.connectors.openapi.apis import crm, described, document, operation
from tests.support.accounts import served
from tests.support.model_server import model_server
from tests.web.administering import LOOPBACK, press, shows

pytestmark = pytest.mark.asyncio(loop_scope="session")

QUESTION = "Who is customer 42?"


def decide(body):
    last = body["messages"][-1]
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    if last["role"] == "tool":
        return "That is Ada Sample." if "Ada Sample" in last["content"] else "Nobody."
    if "ask_crm" in names:
        return [("ask_crm", {"request": QUESTION, "final": True})]
    return [("getCustomer", {"id": "42"})] if "getCustomer" in names else "No tools."


async def paste(site, visit, url):
    ann = await site.user("ann@a.example", role="admin")
    page = await visit(site, "/admin/add-agent", ann)
    await page.get_by_label("Agent URL").fill(url)
    await press(page, "Look it up")
    await shows(page, "a REST API with an OpenAPI document")
    return ann, page


async def test_an_admin_pastes_a_fastapi_app_and_the_next_question_uses_it(visit, accessible):
    with model_server(decide) as model:
        async with crm() as api, served(LOOPBACK | {"model": model.settings}) as site:
            ann, page = await paste(site, visit, f"{api.url}/docs")
            await shows(page, "Every user of this agent can read whatever its credential reads")
            await expect(
                page.get_by_role("group", name="Tools").get_by_role("checkbox", checked=True)
            ).to_have_count(0)
            for name in ("getCustomer GET", "getSalary GET", "Wait for approval of getSalary"):
                await page.get_by_role("checkbox", name=name).check()
            await accessible(page)
            await press(page, "Save the agent")
            await shows(page, "Reads that wait for approval")
            settings = (await ann.get("/api/agents/crm")).json()["settings"]
            assert (settings["tools"], settings["approval"]) == (["getCustomer", "getSalary"], ["getSalary"])

            await press(page, "Back to chat", "link")
            await page.get_by_label("Message", exact=True).fill(QUESTION)
            await press(page, "Send")
            await expect(page.locator("#conversation")).to_contain_text("That is Ada Sample.")
            await press(page, "Data source")
            panel = page.get_by_role("dialog", name="Data source")
            await expect(panel).to_contain_text("GET /customers/42")
            await expect(panel).not_to_contain_text("127.0.0.1")


async def test_a_thousand_operations_are_searched_chosen_and_changed(visit):
    paths = {
        f"/area{n // 100}/item{n}": {"get": operation(f"get{n}", summary="<b>Sample</b>")}
        for n in range(1000)
    }
    async with described(document(paths)) as api, served(LOOPBACK) as site:
        ann, page = await paste(site, visit, api.url)
        await page.get_by_label("Search tools").fill("/area9/")
        await press(page, "Choose all found")
        await shows(page, "100 of 1,000 chosen")
        await press(page, "Save the agent")
        await shows(page, "Breaker")

        await press(page.get_by_role("navigation", name="Agent"), "Settings", "link")
        await page.get_by_role(
            "checkbox", name="get900 GET /area9/item900 Only reads. <b>Sample</b>"
        ).uncheck()
        await press(page, "Save settings")
        await shows(page, "Breaker")
        chosen = (await ann.get("/api/agents/things")).json()["settings"]["tools"]
        assert chosen == [f"get{n}" for n in range(901, 1000)]
