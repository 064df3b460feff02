"""From a thumbs-down to a passing case."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.demo.command import Demo
from tests.feedback.test_cases import run
from tests.support.hubs import FakeAgent
from tests.web.administering import confirm, press, shows
from tests.web.chatting import ask, button, chat
from tests.web.test_embed import embedded

pytestmark = pytest.mark.asyncio(loop_scope="session")

ADMIN = "uma.sterling@example.com"
QUESTION = "Is the Whirlen vacuum worth its price?"
COMMENT = "I wanted <b>opinions</b>."
CONSENT = "Let admins read this answer"


async def test_a_rating_is_kept_shares_nothing_by_default_and_is_withdrawn(visit, accessible):
    async with chat(visit, FakeAgent("orders"), size="phone") as page:
        admin = await page.site.user("boss@a.example", role="admin")
        await ask(page, "@orders Where is it?")
        await press(page, "Bad answer")
        await expect(page.get_by_label(CONSENT)).not_to_be_checked()
        await accessible(page)
        await page.get_by_label("Comment").fill(COMMENT)
        await confirm(page, "Send feedback")
        await expect(page.get_by_role("dialog")).to_have_count(0)
        console = await visit(page.site, "/admin/feedback", admin)
        await shows(console, COMMENT)
        await shows(console, "Not shared")
        await expect(console.get_by_role("group", name="By agent")).to_contain_text("@orders")
        await accessible(console)

        await page.reload()
        await expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "true")
        await press(page, "Bad answer")
        await expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "false")
        await console.reload()
        await shows(console, "No ratings")


async def test_the_embedded_chat_rates_as_its_own_user(visit):
    async with embedded(visit, FakeAgent("orders")) as (page, frame):
        await ask(frame, "@orders Where is it?")
        await press(frame, "Bad answer")
        await confirm(frame, "Send feedback")
        await expect(frame.get_by_text("Thank you for your feedback.")).to_be_visible()
        [given] = (await (await page.request.get(f"{page.site.url}/api/feedback")).json())["feedback"]
        assert given["user"] == "ann@a.example"


@pytest.fixture
async def demo(tmp_path):
    (tmp_path / "shop-data").mkdir()
    demo = Demo(tmp_path / "shop-data")
    await asyncio.to_thread(demo.start)
    yield demo
    demo.stop()


async def test_in_the_demo_a_thumbs_down_becomes_a_case_that_passes_once_mended(
    visit, accessible, demo, tmp_path
):
    def evaluate(cases, *options):
        arguments = "--config", "shop-data/demo.yaml", "--answers", "--cases", cases, *options
        return run("eval", *arguments, cwd=tmp_path)

    page = await visit(demo)
    await expect(await ask(page, QUESTION)).to_contain_text("pricing-promotions")
    await press(page, "Bad answer")
    await page.get_by_label("Comment").fill(COMMENT)
    await page.get_by_label(CONSENT).check()
    await confirm(page, "Send feedback")
    await expect(page.get_by_role("dialog")).to_have_count(0)

    page = await visit(demo, "/admin/feedback", extra_http_headers={"Trunkline-Sample-User": ADMIN})
    await press(page, "Make a case")
    await shows(page, "This case checks nothing yet")
    await page.get_by_label("@review-sentiment").check()
    await expect(page.get_by_text("it passes only with --live")).to_be_visible()
    await page.get_by_label("Texts that it must have").fill("reviews")
    await accessible(page)
    await press(page, "Save")
    await expect(page.get_by_text("This case checks nothing yet")).to_have_count(0)
    async with page.expect_download() as download:
        await press(page, "Download all cases")
    await (await download.value).save_as(tmp_path / "cases.yaml")
    assert "fenwick@" not in (tmp_path / "cases.yaml").read_text()
    failed = await evaluate("cases.yaml")
    assert failed.returncode == 1 and "but it called pricing-promotions" in failed.stdout

    await page.goto("/admin/routing")
    await page.get_by_label("Question").fill(QUESTION)
    await press(page, "Match")
    rows = page.get_by_role("group", name="Matches").get_by_role("row")
    await press(rows.filter(has_text="@review-sentiment"), "Add as example")
    await confirm(page, "Add example")
    await shows(page, "Goes to @review-sentiment")

    await run("cases", "export", "cases", "--url", demo.url, "--as", ADMIN, cwd=tmp_path)
    live = await evaluate("cases", "--live", "--record", "recorded.yaml")
    assert live.returncode == 0, live.stdout + live.stderr
    replayed = await evaluate("recorded.yaml")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
