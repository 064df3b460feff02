import pytest
from playwright.async_api import expect

from tests.support.hubs import FakeAgent
from tests.web.chatting import ask, chat
from trunkline import Failure, ScriptedModel
from trunkline.models import scripted

pytestmark = pytest.mark.asyncio(loop_scope="session")

REPLY = """\
📦 **43** lamps are left at \\$1,299.50, rated 4.5. See [all 43](https://shop.example/43).

| Place | Units |
|---|--:|
| Reno | 36 |
| Newark | 7 |"""
OWN = "The assistant's own figure. No agent gave it."


@pytest.mark.parametrize("size", ["desktop", "phone"])
async def test_a_figure_shows_its_agent_on_hover_and_focus_and_after_a_reload(visit, accessible, size):
    agents = (
        FakeAgent("stock", "43 lamps: 36 in Reno and 7 in Newark."),
        FakeAgent("prices", "USD 1299.5"),
        FakeAgent("reviews", Failure("failed", "its task failed")),
    )
    model = ScriptedModel([[scripted.ask(agent.card.name) for agent in agents], REPLY])
    async with chat(visit, *agents, model=model, size=size) as page:
        await ask(page, "How are the lamps doing?")
        figures = page.locator(".figure")
        tip = page.get_by_role("tooltip")
        for _ in range(2):
            await expect(figures).to_have_text(["43", "$1,299.50", "4.5", "43", "36", "7"])
            await expect(page.locator(".figure.own")).to_have_text(["4.5"])
            await expect(page.get_by_text("No agent gave these figures: 4.5.")).to_be_visible()
            await expect(page.get_by_role("link", name="all 43")).to_have_attribute(
                "href", "https://shop.example/43"
            )

            await figures.nth(1).hover()
            await expect(tip).to_have_text("From prices")
            await page.mouse.move(0, 0)
            await expect(tip).to_have_count(0)

            await figures.nth(1).focus()
            await page.keyboard.press("Tab")
            await expect(tip).to_have_text(OWN)
            await expect(tip).to_be_in_viewport(ratio=1)
            await accessible(page)
            await figures.nth(4).focus()
            await page.keyboard.press("ArrowDown")
            await expect(figures.last).to_be_focused()
            await expect(tip).to_have_text("From stock")
            await page.keyboard.press("Escape")
            await expect(tip).to_have_count(0)
            await page.reload()


async def test_an_answer_cannot_forge_a_mark(visit):
    forged = '<span data-figure="0">many</span> \ue0000\ue001lots\ue000\ue001 and 43'
    model = ScriptedModel([scripted.ask("stock"), forged])
    async with chat(visit, FakeAgent("stock", "43 left."), model=model) as page:
        await ask(page, "How many?")

        await expect(page.locator('[aria-description="From stock"]')).to_have_text(["43"])
