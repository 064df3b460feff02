"""One Chromium for the whole session. Mark a module `pytest.mark.asyncio(loop_scope="session")` to use it."""

import fcntl
import subprocess
from pathlib import Path

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support.accounts import PASSWORD
from tests.support.servers import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Each window would load Chromium's own toolbar and a spare renderer, which cost more than our page.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI,"
    "WebUIReloadButton,SpareRendererForSitePerProcess,PaintHolding",
    "--no-proxy-server",
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# A toast leaves after seconds, so on a slow machine a test could miss it.
KEEP_TOASTS = """{
  const remove = Element.prototype.remove;
  Element.prototype.remove = function () { if (this.parentNode?.id !== "toasts") remove.call(this); };
}"""
PATIENCE = 60_000
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 780}}


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest_asyncio.fixture(loop_scope="session")
async def visit(browser):
    """`await visit(site, path, user)` is a page, signed in as a `site.user(...)` if one is given.

    The test fails on any console error, unless it holds one of the strings in `page.expected_errors`.
    """
    pages, errors = [], []

    async def open_page(site, path="/", user=None, size="desktop", theme="light", locale="en-US", **options):
        context = await browser.new_context(
            base_url=site.url,
            viewport=SIZES[size],
            color_scheme=theme,
            reduced_motion="reduce",
            locale=locale,
            **options,
        )
        context.set_default_timeout(PATIENCE)
        await context.add_init_script(KEEP_TOASTS)
        if user:
            link = await site.hub.accounts.invite(user.asker, user.asker.id)
            setup = {"token": link.partition("#")[2], "password": PASSWORD}
            assert (await context.request.post("/api/setup", data=setup)).ok
        pages.append(page := await context.new_page())
        page.expected_errors = []

        def heard(text):
            # The hub of a test ends before its pages do.
            if not any(part in text for part in [*page.expected_errors, "ERR_CONNECTION_REFUSED"]):
                errors.append(text)

        page.on("console", lambda message: message.type == "error" and heard(message.text))
        page.on("pageerror", lambda error: heard(error.stack or error.message))
        await page.goto(path)
        return page

    yield open_page
    for page in pages:
        await page.context.close()
    assert errors == []


@pytest.fixture(scope="session")
def accessible():
    """`await accessible(page)` fails on a serious or critical finding of axe-core, in either theme."""
    folder = Path(__file__).parent
    script = folder / "node_modules" / "axe-core" / "axe.min.js"
    with (folder / "package-lock.json").open() as lockfile:
        fcntl.flock(lockfile, fcntl.LOCK_EX)  # other test workers wait here
        if not script.exists():
            install = [program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(install, cwd=folder, check=True)

    async def check(page):
        if not await page.evaluate("'axe' in window"):
            await page.evaluate(script.read_text(encoding="utf-8"))
        for theme, only in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
            await page.emulate_media(color_scheme=theme)
            options = {"resultTypes": ["violations"], "preload": False, **only}
            found = await page.evaluate("async (options) => (await axe.run(options)).violations", options)
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(theme, each["id"], node["html"]) for each in serious for node in each["nodes"]] == []

    return check
