"""Entra, Google, Okta, Auth0 and Keycloak, each set up as docs/providers.md says."""

from contextlib import asynccontextmanager

import pytest
from pydantic import ValidationError

from tests.support.accounts import served
from tests.support.hubs import TaskAgent
from tests.support.providers import CLIENT, CONSUMERS, CONTOSO, FABRIKAM, Auth0, Entra, Google, Keycloak, Okta
from trunkline.identity.issuers import IssuerSettings
from trunkline.identity.jwts import unverified

ANN = "ann@example.com"
APP = CLIENT["client_id"]
QUESTION = {"message": "Hello", "agent": "worker"}


@asynccontextmanager
async def trusting(provider, bearer=None, agents=(), **settings):
    settings = {"issuer": provider.issuer} | settings
    oidc = CLIENT | settings
    issuer = {"audience": APP} | {name: value for name, value in settings.items() if name != "scopes"}
    async with served(
        {"auth": {"oidc": [oidc], "issuers": [issuer | (bearer or {})]}, "agents": agents}
    ) as site:
        yield site


async def sign_in(site, provider, **person):
    """Return a browser, with the user that it ends up as and the last page that it saw."""
    provider.person = person
    browser = site.client()
    browser.page = await browser.get("/auth/oidc/sso", follow_redirects=True)
    browser.user = (await browser.get("/api/me")).json()["user"]
    return browser


async def bearer_of(site, token):
    """Return the user, or the refusal's text."""
    reply = (await site.client(token).get("/api/me")).json()
    return reply.get("user") or reply["error"]


@pytest.mark.parametrize("directory", ["common", "organizations", "{tenantid}"])
async def test_a_multi_tenant_issuer_lets_in_only_the_listed_directories(directory):
    async with (
        Entra().serving() as entra,
        trusting(
            entra, issuer=f"{entra.url}/{directory}/v2.0", directories=[CONTOSO, FABRIKAM.upper()]
        ) as site,
    ):
        ann = (await sign_in(site, entra, sub="s", oid="o", tid=CONTOSO)).user
        namesake = (await sign_in(site, entra, sub="s", oid="o", tid=FABRIKAM)).user
        outsider = await sign_in(site, entra, sub="s", oid="o", tid=CONSUMERS)
        assert ann["id"] != namesake["id"]
        assert (outsider.user, "not allowed here" in outsider.page.text) == (None, True)

        claims = {"sub": "in another app", "oid": "o", "tid": CONTOSO}
        v1 = {"iss": f"https://sts.windows.net/{CONTOSO}/", "aud": f"api://{APP}"}
        assert await bearer_of(site, entra.sign(claims)) == ann
        assert await bearer_of(site, entra.sign(claims | v1)) == ann
        for change, kid, reason in [
            ({"tid": CONSUMERS}, "personal", "not allowed here"),
            ({}, "personal", "not signed by a key"),
            (v1, "personal", "not signed by a key"),
            ({"iss": f"{entra.url}/{CONSUMERS}/v2.0"}, "usual", "not from an issuer"),
            (v1 | {"tid": FABRIKAM}, "usual", "not from an issuer"),
            ({"tid": "{tenantid}"}, "usual", "not from an issuer"),
            ({"tid": None, "iss": entra.issuer}, "usual", "not from an issuer"),
            ({"aud": "api://another"}, "usual", "audience"),
        ]:
            assert reason in await bearer_of(site, entra.sign(claims | change, kid))
        metadata = await site.client().get("/.well-known/oauth-protected-resource/mcp")
        assert "{" not in metadata.json()["authorization_servers"][0]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"issuer": "https://login.example/common/v2.0"}, "under directories"),
        ({"issuer": "https://login.example/{tenantid}/v2.0"}, "under directories"),
        ({"issuer": "https://login.example/common/v2.0", "directories": ["*"]}, "GUID"),
        ({"issuer": "https://login.example", "directories": [CONTOSO]}, "/common/v2.0"),
    ],
)
def test_a_multi_tenant_issuer_needs_its_directories(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        IssuerSettings(audience="api", **settings)


async def test_one_entra_directory_with_both_versions_and_an_overage():
    mapping = {"claims": {"groups": "groups"}, "groups": {"g1": "finance"}}
    async with Entra().serving() as entra, trusting(entra, scopes=[f"api://{APP}/use"], **mapping) as site:
        ann = (await sign_in(site, entra, sub="s", oid="o", groups=["g1"])).user
        assert ann["groups"] == ["finance"]
        v1 = {"sub": "t", "oid": "o", "iss": f"https://sts.windows.net/{CONTOSO}/"}
        assert await bearer_of(site, entra.sign(v1 | {"groups": ["g1"]})) == ann
        assert "200 groups" in await bearer_of(site, entra.sign(v1 | {"_claim_names": {"groups": "src1"}}))
        other = {"sub": "s", "oid": "o", "tid": FABRIKAM}
        assert "not allowed here" in await bearer_of(site, entra.sign(other))
        assert "not from an issuer" in await bearer_of(site, entra.sign(other | {"iss": entra.issuer}))


@pytest.mark.parametrize(
    ("kind", "claims", "settings", "joins"),
    [
        (Entra, {"xms_edov": True}, {}, True),
        (Entra, {"xms_edov": False}, {}, False),
        (Keycloak, {"xms_edov": True, "tid": CONTOSO}, {}, False),
        (Okta, {"email_verified": True}, {}, True),
        (
            Keycloak,
            {"email": "eve@example.com", "email_verified": True, "nick": ANN},
            {"email": "nick"},
            False,
        ),
    ],
)
async def test_only_a_verified_address_joins_an_account(kind, claims, settings, joins):
    async with kind().serving() as provider, trusting(provider, claims=settings) as site:
        ann = await site.user(ANN, role="admin")
        browser = await sign_in(site, provider, **{"sub": "s", "email": ANN} | claims)
        assert (browser.user and browser.user["id"]) == (ann.asker.id if joins else None)
        assert browser.page.url.path == ("/" if joins else "/signin/link")


async def test_google_lets_in_only_the_listed_domains():
    async with Google().serving() as google, trusting(google, domains=["Example.com"]) as site:
        person = {"sub": "1", "email": ANN, "email_verified": True}
        assert (await sign_in(site, google, **person, hd="example.com")).user["email"] == ANN
        for claims in ({}, {"hd": "example.org"}):
            assert (
                "Only accounts of example.com" in (await sign_in(site, google, **person, **claims)).page.text
            )


async def test_googles_issuer_has_two_spellings_and_verifies_only_the_addresses_that_it_hosts():
    async with Google().serving() as google:
        issuer = {"issuer": "https://accounts.google.com", "audience": APP, "jwks_url": f"{google.url}/keys"}
        with pytest.raises(ValidationError, match="anyone with a Google account"):
            IssuerSettings(**issuer)
        async with served({"auth": {"issuers": [issuer | {"domains": ["*"]}]}}) as site:
            ann = await site.user(ANN)
            person = {"iss": "accounts.google.com", "email": ANN, "email_verified": True}
            assert (await bearer_of(site, google.sign(person | {"sub": "1"})))["id"] != ann.asker.id
            for spelling in ("accounts.google.com", "https://accounts.google.com"):
                token = google.sign(person | {"iss": spelling, "sub": "2", "hd": "example.com"})
                assert (await bearer_of(site, token))["id"] == ann.asker.id


async def test_oktas_access_token_is_the_same_user_as_its_sign_in():
    bearer = {"audience": "api://default", "claims": {"subject": "uid", "groups": "groups"}}
    mapping = {"claims": {"groups": "groups"}, "groups": {"Finance": "finance"}}
    async with Okta().serving() as okta, trusting(okta, bearer, **mapping) as site:
        ann = (await sign_in(site, okta, sub="00u1", email=ANN, groups=["Everyone", "Finance"])).user
        assert ann["groups"] == ["finance"]
        claims = {"sub": ANN, "aud": "api://default", "groups": ["Finance"]}
        assert await bearer_of(site, okta.sign(claims | {"uid": "00u1"})) == ann
        assert "'uid'" in await bearer_of(site, okta.sign(claims))


@pytest.mark.parametrize("slash", ["", "/"])
async def test_auth0_with_namespaced_claims_and_a_token_for_an_api(slash):
    claims = {"groups": "https://example.com/groups", "attributes": {"team": "https://example.com/app.team"}}
    settings = {"claims": claims, "groups": {"fin": "finance"}, "audience": "https://api.example.com"}
    async with Auth0().serving() as auth0, TaskAgent().serving() as agent:
        agents = [{"url": agent.url, "auth": {"type": "forward"}}]
        async with trusting(auth0, agents=agents, issuer=auth0.url + slash, **settings) as site:
            person = {"https://example.com/groups": ["fin"], "https://example.com/app": {"team": "ops"}}
            browser = await sign_in(site, auth0, sub="auth0|1", **person)
            assert (browser.user["groups"], browser.user["attributes"]) == (["finance"], {"team": "ops"})
            await browser.post("/api/chat", json=QUESTION)
            token = agent.headers[0]["Authorization"].removeprefix("Bearer ")
            assert unverified(token)[1]["aud"] == ["https://api.example.com"]
            assert await bearer_of(site, token) == browser.user


async def test_keycloaks_group_paths_and_nested_roles():
    settings = {"claims": {"groups": "groups", "role": "resource_access.hub.example.com.roles"}}
    settings |= {"groups": {"/emea/finance": "finance", "/it": "it"}, "roles": {"hub-admin": "admin"}}
    async with Keycloak().serving() as keycloak, trusting(keycloak, **settings) as site:
        access = {"hub": {"roles": []}, "hub.example.com": {"roles": ["other", "hub-admin"]}}
        groups = ["/emea/finance", "/guests/it"]
        user = (await sign_in(site, keycloak, sub="1", groups=groups, resource_access=access)).user
        assert (user["role"], user["groups"]) == ("admin", ["finance"])


@asynccontextmanager
async def linked(provider, scopes="email offline_access"):
    """Yield a site, and a browser whose user has linked an account at its agent."""
    auth = {"type": "authorization_code", "scopes": scopes, "token_url": f"{provider.url}/token", **CLIENT}
    auth["authorization_url"] = provider.url + provider.authorize_path
    async with TaskAgent().serving() as agent, served({"agents": [{"url": agent.url, "auth": auth}]}) as site:
        browser = await site.browser(await site.user(ANN))
        await link(browser)
        yield site, browser


async def link(browser):
    [offer] = (await browser.post("/api/chat", json=QUESTION)).json()["sign_ins"]
    assert "is linked" in (await browser.get(offer["url"], follow_redirects=True)).text


def expire_tokens(site, provider):
    for token in provider.access:
        site.hub.services.links.refused.put(token, True, float("inf"))


@pytest.mark.parametrize(
    ("kind", "scopes"),
    [*((kind, "email offline_access") for kind in (Google, Okta, Auth0, Keycloak)), (Entra, "Mail.Read")],
)
async def test_a_linked_account_outlives_its_access_tokens(kind, scopes):
    async with kind().serving() as provider, linked(provider, scopes) as (site, browser):
        for count in (2, 3):
            expire_tokens(site, provider)
            assert (await browser.post("/api/chat", json=QUESTION)).json()["reply"] == "Done: Hello"
            assert len(provider.access) == count


async def test_a_refresh_that_needs_the_user_asks_for_a_new_sign_in():
    async with Entra().serving() as entra, linked(entra) as (site, browser):
        for entra.refresh_error in ("interaction_required", "consent_required", "invalid_grant"):
            expire_tokens(site, entra)
            await link(browser)
            assert (await browser.post("/api/chat", json=QUESTION)).json()["reply"] == "Done: Hello"


async def test_a_user_unlinks_their_own_account_only():
    async with Okta().serving() as okta, linked(okta) as (site, browser):
        boss = await site.user("boss@example.com", role="admin")
        assert (await boss.get("/api/me/links")).json() == []
        assert (await boss.delete("/api/me/links/worker")).status_code == 404
        assert (await browser.get("/api/me/links")).json() == [{"agent": "worker"}]

        assert [(await browser.delete("/api/me/links/worker")).status_code for _ in "12"] == [204, 404]
        assert "account.unlinked" in (await boss.get("/api/audit")).text
        await link(browser)
