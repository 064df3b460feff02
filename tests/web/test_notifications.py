import pytest
from playwright.async_api import expect

from tests.notifications.refunds import PRIVATE, ask_managers, refunds
from tests.support.accounts import PASSWORD, served
from tests.support.mail import MailServer, link_in
from tests.support.servers import until
from tests.web.chatting import button

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_manager_resets_a_password_and_follows_an_approvals_link(visit, accessible):
    async with (
        MailServer().serving() as mail,
        served({"notify": {"email": mail.settings()}}, agents=[refunds]) as site,
    ):
        await site.browser(await site.user("max@example.com", role="managers"), "the forgotten password")
        page = await visit(site, "/signin")
        await page.get_by_role("link", name="Forgot your password?").click()
        await expect(button(page, "Send me a link")).to_be_visible()
        await page.get_by_label("Email").fill("max@example.com")
        await accessible(page)
        await button(page, "Send me a link").click()
        await expect(page.get_by_text("a link is on its way")).to_be_visible()
        await page.goto(link_in(await mail.wait_for("max@example.com", "Reset")))
        await page.get_by_label("Password").fill(PASSWORD)
        await button(page, "Save and sign in").click()
        await page.wait_for_url(f"{site.url}/")

        await ask_managers(await site.user("ann@example.com"))
        page = await visit(site, link_in(await mail.wait_for("max@example.com", "approval")))
        await page.get_by_label("Email").fill("max@example.com")
        await page.get_by_label("Password").fill(PASSWORD)
        await button(page, "Sign in").click()
        await expect(page.get_by_role("dialog")).to_contain_text(f"Refund for {PRIVATE}")
        await button(page, "Approve").click()
        await expect(page.get_by_role("dialog").locator(".badge")).to_have_text("Approved")


async def test_an_admin_sees_why_an_invitation_failed_and_tries_again(visit, accessible):
    async with MailServer().serving() as mail, served({"notify": {"email": mail.settings()}}) as site:
        boss = await site.user("boss@example.com", role="admin")
        page = await visit(site, "/admin/users", boss)
        mail.unknown.add("ann@example.com")
        await button(page, "Invite a user").click()
        await page.get_by_role("dialog").get_by_label("E-mail address").fill("ann@example.com")
        await button(page, "Invite").click()
        await expect(page.get_by_role("dialog")).to_contain_text("on its way by e-mail")
        await until(lambda: has_failure(boss))

        await page.goto("/admin/agents?show=attention")
        await page.get_by_role("link", name="See why").click()
        row = page.get_by_role("row", name="E-mail to ann@example.com")
        await expect(row).to_contain_text("refused the recipient (550 <b>No</b> such user)")
        await expect(row).to_contain_text("Given up")
        await accessible(page)
        mail.unknown.clear()
        await button(page, "Try again").click()
        await expect(page.get_by_text("No failed deliveries")).to_be_visible()
        assert len(mail.to("ann@example.com")) == 1


async def has_failure(admin):
    return (await admin.get("/api/deliveries")).json()["total"]
