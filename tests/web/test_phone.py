"""The pages on a phone."""

from io import BytesIO

import pytest
from PIL import Image

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.web.administering import shows
from tests.web.chatting import ask, chat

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
