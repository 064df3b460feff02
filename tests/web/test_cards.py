import time
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from tests.support.hubs import FakeAgent
from tests.web.chatting import ask, button, chat, last_turn
from trunkline import Confirm, Specialist, tool
from trunkline.core.events import Question, SignIn, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.models import scripted

pytestmark = pytest.mark.asyncio(loop_scope="session")


def refunds(paid, role=None):
    @tool(examples=["Refund order 17"], approval=lambda order: Confirm(f"Refund order {order}.", role=role))
    def refund(order: int) -> str:
        """Pay a refund."""
        paid.append(order)
        return "The money is on its way."

    return Specialist("refunds", "Pays refunds.", tools=[refund])


@pytest.mark.parametrize(("choice", "state"), [("Approve", "Approved"), ("Decline", "Declined")])
async def test_an_approval_shows_the_exact_action_and_waits_for_a_click(visit, accessible, choice, state):
    order = 2**53 + 1  # a JavaScript number would round it
    model = scripted.ScriptedModel([scripted.call("refund", order=order), "Paid."])
    async with chat(visit, refunds(paid := []), model=model) as page:
        turn = await ask(page, "@refunds Refund it")
        await expect(turn.get_by_role("definition")).to_have_text(["refunds", "refund", f"order: {order}"])
        await expect(turn.get_by_text(f"Refund order {order}.")).to_have_count(1)
        await accessible(page)
        assert paid == []

        await button(page, choice).click()
        await expect(page.locator(".actions")).to_have_count(2)
        for _ in range(2):
            await expect(page.get_by_role("group", name="Approval").locator(".badge")).to_have_text(state)
            await expect(button(page, choice)).to_have_count(0)
            await page.reload()
        assert paid == ([order] if choice == "Approve" else [])


async def test_someone_with_the_role_approves_and_the_asker_sees_the_outcome(visit, accessible):
    async with chat(visit, refunds(paid := [], role="manager")) as page:
        await ask(page, "@refunds Refund order 12")
        await button(page, "Approve").click()
        await expect(page.get_by_text("Waiting for approval by manager")).to_have_count(1)
        await expect(button(page, "Approve")).to_have_count(0)

        other = await visit(page.site, user=await page.site.user("meg@a.example", role="manager"))
        await other.get_by_role("button", name="Approvals").click()
        await expect(other.get_by_role("dialog")).to_contain_text("ann@a.example")
        await accessible(other)
        await button(other, "Approve").click()
        await expect(other.get_by_role("dialog")).to_contain_text("Approved")
        await expect(last_turn(page)).to_contain_text("The money is on its way.")
        assert paid == [12]


async def test_questions_and_sign_in_requests_are_cards_and_are_said_once(visit, accessible):
    agents = (
        FakeAgent("tailor", ["Nearly there.", Question("Which **size**?")]),
        FakeAgent("bank", SignIn("Link your account.", "https://bank.example/link")),
        FakeAgent("crook", SignIn("Trust me.", "javascript:alert(1)")),
    )
    async with chat(visit, *agents) as page:
        turn = await ask(page, "@tailor a coat")
        await expect(turn.locator(".markdown")).to_have_text(["Nearly there.", "Which size?"])
        await expect(turn.get_by_role("group", name="tailor asks")).to_contain_text("Which size?")

        turn = await ask(page, "@bank my balance")
        await expect(turn.get_by_text("Link your account.")).to_have_count(1)
        await expect(turn.get_by_role("link")).to_have_attribute("href", "https://bank.example/link")
        await accessible(page)
        await button(page, "Ask again").click()
        await expect(page.locator(".actions")).to_have_count(3)
        await expect((await ask(page, "@crook hello")).get_by_role("link")).to_have_count(0)


async def test_data_source_shows_where_figures_came_from_as_of_their_turn(visit, accessible, monkeypatch):
    def hours_ago(hours):
        return datetime.fromtimestamp(time.time() - hours * 3600, UTC).isoformat()

    envelope = {
        "query": {"text": "SELECT region, n FROM sales WHERE year = $1", "parameters": [2026]},
        "semantics": [{"term": "sale", "definition": "a paid order", "scope": "finance"}],
        "lineage": [
            {"source": "sales", "as_of": hours_ago(3), "max_age_seconds": 86400},
            {"source": "rates", "as_of": hours_ago(73), "max_age_seconds": 86400},
            {"source": "regions", "as_of": hours_ago(3)},
        ],
        "confidence": {"score": 0.9, "caveats": ["Refunds are left out."]},
        "governance": {"flags": ["row-filtered"]},
        "result": {"columns": ["region", "n"], "rows": [["<b>west</b>", 7], ["east", 0], [None, None]]},
    }
    cost = "https://example.com/cost"
    agent = FakeAgent("sales", ["Seven.", Source(DATA_CONTEXT, envelope), Source(cost, {"usd": 0.25})])
    config = {"extensions": [{"uri": cost, "schema": {"type": "object"}}]}
    async with chat(visit, agent, config=config) as page:
        await ask(page, "@sales how many?")
        later = time.time() + 2 * 86400
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            await button(page, "Data source").click()
            panel = page.get_by_role("dialog", name="Data source")
            lineage = panel.get_by_role("group", name="Lineage").locator("tbody tr")
            await expect(lineage.locator(".badge")).to_have_text(["Fresh", "Overdue", "Unknown"])
        await expect(lineage).to_contain_text(["3 hours old", "3 days old", "3 hours old"])
        for text in ("year = $1", "2026", "a paid order", "90%", "left out", "row-filtered", '"usd": 0.25'):
            await expect(panel).to_contain_text(text)
        await expect(panel.get_by_role("img", name="n by region")).to_be_visible()
        await expect(panel.get_by_role("cell", name="<b>west</b>")).to_be_visible()
        await accessible(page)
        async with page.expect_download() as saving:
            await panel.get_by_role("link", name="CSV").click()
        assert '"east",0' in (await (await saving.value).path()).read_text("utf-8-sig")


async def test_a_chart_shows_units_and_small_figures_and_keeps_days_apart(visit):
    shares = [["west", 0.183, 0.0015], ["east", 0.9996, -1234.5]]
    days = [[f"2026-03-{day:02}", 0.25] for day in (1, 2, 3, 11)]
    results = [
        {"columns": ["region", "rate", "cost"], "units": ["", "%", "$"], "rows": shares},
        {"columns": ["day", "rate"], "units": ["", "%"], "rows": days},
    ]
    agent = FakeAgent("sales", ["Here.", *(Source(DATA_CONTEXT, {"result": result}) for result in results)])
    async with chat(visit, agent) as page:
        await ask(page, "@sales the rates?")
        await button(page, "Data source").click()

        async def attributes(selector, name):
            await page.locator(selector).first.wait_for()
            return [await each.get_attribute(name) for each in await page.locator(selector).all()]

        assert await attributes(".chart-bar", "data-value") == ["18.3%", "99.96%"]
        await page.get_by_label("Column to chart").select_option("cost")
        assert await attributes(".chart-bar", "data-value") == ["$0.0015", "-$1,234.50"]
        assert await attributes(".chart-lines circle", "cx") == ["0%", "10%", "20%", "100%"]
        await expect(page.locator(".chart-lines text")).to_have_text(["0%", "10%", "20%", "30%"])
