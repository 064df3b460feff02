"""Someone who has an account signs in through a provider that has not verified their address."""

import pytest

from tests.accounts.test_named_providers import ANN, bearer_of, sign_in, trusting
from tests.support.accounts import PASSWORD, served
from tests.support.providers import CLIENT, Entra

PERSON = {"sub": "s", "oid": "o", "preferred_username": "Ann@Example.com"}
TO_LINK = "/auth/oidc/sso?next=/signin/link"


@pytest.fixture
async def entra():
    async with Entra().serving() as entra:
        yield entra


async def choose(browser, **choice):
    return await browser.post("/api/session/link", json=choice)


async def test_an_admin_links_their_account_by_its_password(entra, database_url):
    issuer = {"issuer": entra.issuer}
    auth = {"oidc": [CLIENT | issuer], "issuers": [issuer | {"audience": CLIENT["client_id"]}]}
    async with served({"database": database_url, "auth": auth}) as site:
        ann = await site.user(ANN, role="admin")
        await site.browser(ann)
        token = entra.sign(PERSON | {"sub": "in another app"})
        assert "Sign in once" in await bearer_of(site, token)

        browser = await sign_in(site, entra, **PERSON)
        assert (browser.user, browser.page.url.path) == (None, "/signin/link")
        assert (await choose(browser)).status_code == 401
        by_key = await browser.post("/api/session/link", json={}, headers=ann.headers)
        assert by_key.status_code == 401
        assert (await choose(await site.browser(ann))).status_code == 404  # It is another browser.

        await browser.post("/api/session", json={"email": ANN, "password": PASSWORD})
        kept = browser.cookies["trunkline_pending"]
        assert (await choose(browser)).json() == {"next": "/"}
        assert (
            await choose(site.client(Cookie=f"trunkline_pending={kept}"), new_account=True)
        ).status_code == 404

        user = (await sign_in(site, entra, **PERSON)).user
        assert (user["id"], user["role"]) == (ann.asker.id, "admin")
        assert await bearer_of(site, token) == user
        assert len((await ann.get("/api/users")).json()) == 1


async def test_a_hub_without_passwords_takes_a_one_time_link(entra):
    async with served({"auth": {"oidc": [CLIENT | {"issuer": entra.issuer}], "passwords": False}}) as site:
        ann = await site.user(ANN, role="admin")
        token = await site.hub.accounts.directory.invite(ann.asker, ann.asker.id)
        browser = await sign_in(site, entra, **PERSON)
        assert (await choose(browser, token="mistyped")).status_code == 404
        assert (await choose(browser, token=token)).is_success
        assert (await browser.get("/api/me")).json()["user"]["id"] == ann.asker.id
        assert (await browser.post("/api/setup/check", json={"token": token})).status_code == 404


async def test_a_namesake_begins_an_account_whose_sign_in_nobody_else_can_link(entra):
    async with trusting(entra) as site:
        ann = await site.user(ANN, role="admin")
        namesake = await sign_in(site, entra, **PERSON, email=ANN)
        await choose(namesake, new_account=True)
        user = (await sign_in(site, entra, **PERSON, email=ANN)).user
        assert (user["role"], user["email"]) == ("user", None)

        browser = await site.browser(ann)
        assert (await browser.get(TO_LINK, follow_redirects=True)).status_code == 409
        await ann.delete(f"/api/users/{user['id']}")
        await browser.get(TO_LINK, follow_redirects=True)
        assert (await choose(browser)).is_success


async def test_an_account_has_one_sign_in_until_an_admin_unlinks_it(entra):
    async with trusting(entra, claims={"groups": "groups"}, groups={"g": "finance"}) as site:
        boss, ann = await site.user("boss@example.com", role="admin"), await site.user(ANN)
        browser = await site.browser(ann)
        for name, status in (("first", 200), ("second", 409)):
            entra.person = {"sub": name, "oid": name, "email": "other@example.com", "groups": ["g"]}
            await browser.get(TO_LINK, follow_redirects=True)
            assert (await choose(browser)).status_code == status

        assert (await boss.delete(f"/api/users/{ann.asker.id}/provider")).status_code == 204
        assert (await browser.get("/api/threads")).status_code == 401
        assert (await ann.get("/api/me")).json()["user"]["groups"] == []
        assert (await sign_in(site, entra, sub="first", oid="first")).user["id"] != ann.asker.id


async def test_a_provider_whose_tenant_was_forgotten_says_so(entra):
    async with trusting(entra) as site:
        await site.browser(await site.user(ANN, "acme", "admin"))
        browser = await sign_in(site, entra, **PERSON)
        await browser.post("/api/session", json={"email": ANN, "password": PASSWORD})
        assert "set the provider's tenant" in (await choose(browser)).json()["error"]
