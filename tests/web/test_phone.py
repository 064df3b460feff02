"""The pages on a phone."""

from io import BytesIO

import pytest
from PIL import Image
from playwright.async_api import expect

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.web.administering import press, shows
from tests.web.chatting import ask, button, chat

pytestmark = pytest.mark.asyncio(loop_scope="session")

TOO_SMALL = """(buttons) => buttons
  .filter((button) => Math.min(button.offsetWidth, button.offsetHeight) < 44)
  .map((button) => button.ariaLabel ?? button.textContent)"""


def table(columns):
    return "\n".join("|" + f" {cell} |" * columns for cell in ("Warehouse", "---", "1"))


def small_buttons(page):
    return page.locator(".button:visible").evaluate_all(TOO_SMALL)


async def shaded_sides(frame):
    """Whether the left and the right edge of the last row are darker than the page."""
    image = Image.open(BytesIO(await frame.screenshot())).convert("L")
    return [image.getpixel((x, image.height - 9)) < 230 for x in (3, image.width - 4)]


async def test_a_table_is_shaded_on_the_side_where_there_is_more(visit):
    async with chat(visit, FakeAgent("stock", table(2), table(12)), size="phone") as page:
        narrow = (await ask(page, "@stock a few")).locator(".table")
        assert await shaded_sides(narrow) == [False, False]
        wide = (await ask(page, "@stock all")).locator(".table")
        assert await shaded_sides(wide) == [False, True]
        await wide.evaluate("(frame) => frame.scrollTo(frame.scrollWidth, 0)")
        assert await shaded_sides(wide) == [True, False]
        assert await small_buttons(page) == []


async def test_buttons_are_large_enough_for_a_finger(visit):
    async with served(agents=[FakeAgent("stock")]) as site:
        page = await visit(site, "/signin", size="phone")
        await shows(page, "Forgot your password?")
        assert await small_buttons(page) == []
        page = await visit(site, "/admin/users", await site.user("ann@a.example", role="admin"), size="phone")
        await shows(page, "ann@a.example")
        assert await small_buttons(page) == []


async def test_a_welcome_that_does_not_fit_is_shown_from_its_top(visit):
    long_ones = [f"{number} {'long words ' * 15}" for number in range(6)]
    config = {"assistant": {"suggestions": {"user": long_ones}}}
    async with chat(visit, FakeAgent("stock"), config=config, size="phone") as page:
        await expect(page.locator(".suggestion")).to_have_count(6)
        await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        await expect(page.get_by_text("What can I help with?")).to_be_in_viewport(ratio=1)


async def test_a_thumb_stays_under_the_finger_that_pressed_it(visit):
    async with chat(visit, FakeAgent("stock"), size="phone") as page:
        await page.set_viewport_size({"width": 280, "height": 780})
        await ask(page, "@stock all")
        before = await button(page, "Good answer").bounding_box()
        await press(page, "Good answer")
        await expect(button(page, "Your feedback")).to_be_visible()
        assert await button(page, "Good answer").bounding_box() == before
