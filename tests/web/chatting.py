"""Using the chat page, as a person does."""

from contextlib import asynccontextmanager

from playwright.async_api import expect

from tests.support.accounts import served


@asynccontextmanager
async def chat(visit, *agents, config=None, model=None, size="desktop"):
    """The page of a signed-in user. It has the `site`, and the user's API client as `user`."""
    async with served(config, agents=list(agents), model=model) as site:
        user = await site.user("ann@a.example")
        page = await visit(site, user=user, size=size)
        page.site, page.user = site, user
        await expect(page.get_by_text("What can I help with?")).to_be_visible()
        yield page
        await page.close()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page):
    return page.get_by_role("textbox", name="Message")


def last_turn(page):
    return page.locator(".turn").last


async def send(page, text):
    await box(page).fill(text)
    await button(page, "Send").click()


async def ask(page, text):
    """Send a message, and wait for the end of its turn."""
    before = await page.locator(".actions").count()
    await send(page, text)
    await expect(page.locator(".actions")).to_have_count(before + 1)
    return last_turn(page)
