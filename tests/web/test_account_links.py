"""Linking single sign-on to an account, and unlinking an account at an agent."""

import pytest
from playwright.async_api import expect

from tests.accounts.test_named_providers import ANN, linked
from tests.support.accounts import PASSWORD, served
from tests.support.providers import CLIENT, Entra, Okta
from tests.web.administering import confirm, press

pytestmark = pytest.mark.asyncio(loop_scope="session")


def with_microsoft(entra):
    return served({"auth": {"oidc": [CLIENT | {"issuer": entra.issuer, "label": "Microsoft"}]}})


async def open_account(page):
    await page.locator("#account").click()
    await page.get_by_role("menuitem", name="Account").click()


async def test_an_admin_who_continues_with_microsoft_keeps_their_account(visit, accessible):
    async with Entra().serving() as entra, with_microsoft(entra) as site:
        ann = await site.user(ANN, role="admin")
        await site.browser(ann)
        entra.person = {"sub": "s", "oid": "o", "email": ANN}
        page = await visit(site, "/admin/keys")
        page.expected_errors.append("401")
        await page.get_by_text("Continue with Microsoft").click()
        await expect(page.get_by_label("Email")).to_have_value(ANN)
        await accessible(page)

        await page.get_by_label("Password", exact=True).fill("not the right one")
        await press(page, "Sign in and link")
        await expect(page.get_by_text("the password is wrong")).to_be_visible()
        await page.get_by_label("Password", exact=True).fill(PASSWORD)
        await press(page, "Sign in and link")

        await page.wait_for_url("**/admin/keys")
        assert [user["external"] for user in (await ann.get("/api/users")).json()] == [True]


async def test_someone_links_a_sign_in_with_another_address_from_their_account(visit):
    async with Entra().serving() as entra, with_microsoft(entra) as site:
        ann = await site.user(ANN)
        entra.person = {"sub": "s", "oid": "o", "preferred_username": "ab12@corp.example"}
        page = await visit(site, "/", ann)
        await open_account(page)
        await page.get_by_role("link", name="Link Microsoft").click()
        await expect(page.get_by_text("signed you in as ab12@corp.example")).to_be_visible()
        await press(page, f"Link to {ANN}")
        await expect(page.locator("#account")).to_contain_text(ANN)
        assert (await ann.get("/api/me")).json()["has_provider"]


async def test_an_admin_unlinks_a_sign_in_and_can_then_invite_that_user(visit):
    async with Entra().serving() as entra, with_microsoft(entra) as site:
        page = await visit(site, "/admin/users", await site.user("boss@example.com", role="admin"))
        entra.person = {"sub": "s", "oid": "o", "email": ANN, "xms_edov": True}
        ann = site.client()
        await ann.get("/auth/oidc/sso", follow_redirects=True)
        await page.reload()
        await press(page, f"Actions for {ANN}")
        await expect(page.get_by_role("menuitem", name="New invite link")).to_have_count(0)
        await press(page, "Unlink single sign-on", "menuitem")
        await confirm(page, "Unlink")
        await expect(page.get_by_role("row", name=ANN)).to_contain_text("No sign-in yet")
        assert (await ann.get("/api/threads")).status_code == 401

        await press(page, f"Actions for {ANN}")
        await press(page, "New invite link", "menuitem")
        await expect(page.get_by_role("dialog")).to_contain_text("/setup#")


async def test_a_user_unlinks_an_agent(visit):
    async with Okta().serving() as okta, linked(okta) as (site, _):
        ann = await site.user(ANN)
        page = await visit(site, "/", ann)
        await open_account(page)
        await press(page, "Unlink")
        await expect(page.get_by_text("Linked accounts")).to_be_hidden()
        assert (await ann.get("/api/me/links")).json() == []
