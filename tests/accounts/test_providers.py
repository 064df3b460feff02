import time
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx2
import pytest
from aiohttp import web
from joserfc import jwt
from joserfc.jwk import RSAKey
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import select
from yarl import URL

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import TaskAgent
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, consent
from tests.support.servers import free_port, serve_routes
from trunkline.store.tables.secrets import account_links

ANN = "ann@example.com"
CLAIMS = {"tenant": "org", "role": "groups", "attributes": {"team": "department"}}


def provider(openid, **more):
    return {"issuer": openid.url, "client_id": "hub", "client_secret": "a secret", **more}


async def person(openid, **claims):
    await openid.set_claims(subject := uuid4().hex, **claims)
    return subject


async def sign_in(site, subject, query=""):
    """The browser, who it is signed in as, and the callback's reply."""
    browser = site.client()
    away = await browser.get(f"/auth/oidc/sso{query}")
    reply = await browser.get(str(await consent(away.headers["Location"], subject)))
    if reply.headers.get("Location") == "/signin/link":  # These people cannot prove that account theirs.
        await browser.post("/api/session/link", json={"new_account": True})
    return browser, (await browser.get("/api/me")).json()["user"], reply


async def test_a_provider_signs_people_in_and_rules_over_what_it_maps(openid, database_url):
    oidc = provider(openid, claims=CLAIMS, roles={"hub-admins": "admin"})
    async with served({"database": database_url, "auth": {"oidc": [oidc]}}) as site:
        subject = await person(openid, email=ANN, org="acme", groups=["hub-admins"], department="ops")
        browser, ann, reply = await sign_in(site, subject, "?next=/threads/1?a=b")
        assert reply.headers["Location"] == "/threads/1?a=b"
        assert [ann[name] for name in ("tenant", "email", "role")] == ["acme", ANN, "admin"]
        assert ann["attributes"] == {"team": "ops"}
        program = site.client((await browser.post("/api/keys", json={})).json()["key"])
        assert (await browser.post(f"/api/users/{ann['id']}/link")).status_code == 409

        await openid.set_claims(subject, email="married@example.com", org="acme", groups=[])
        await sign_in(site, subject)

        now = ann | {"email": "married@example.com", "role": "user", "attributes": {}}
        assert (await program.get("/api/me")).json()["user"] == now


@pytest.mark.parametrize(
    ("claims", "joins"),
    [
        ({"email_verified": True, "org": "acme"}, True),
        ({"email_verified": False, "org": "acme"}, False),
        ({"org": "acme"}, False),
        ({"email_verified": True, "org": "rival"}, False),
    ],
)
async def test_an_account_is_joined_only_on_a_verified_e_mail_in_its_own_tenant(openid, claims, joins):
    async with served({"auth": {"oidc": [provider(openid, claims={"tenant": "org"})]}}) as site:
        ann = await site.user(ANN, "acme", "admin")
        _, user, _ = await sign_in(site, await person(openid, email=ANN, **claims))
        assert (user["id"] == ann.asker.id) == (user["role"] == "admin") == joins
        assert joins or (user["tenant"], user["email"]) != ("acme", ANN)


async def test_an_account_that_one_identity_has_is_never_given_to_another(openid):
    async with served({"auth": {"oidc": [provider(openid)]}}) as site:
        _, first, _ = await sign_in(site, await person(openid, email=ANN, email_verified=True))
        _, second, _ = await sign_in(site, await person(openid, email=ANN, email_verified=True))
        assert first["id"] != second["id"]
        assert (first["email"], second["email"]) == (ANN, None)


async def test_a_callback_signs_in_only_the_browser_that_began_it_and_stays_on_the_hub(openid):
    async with served({"auth": {"oidc": [provider(openid)]}}) as site:
        away, other = await site.client().get("/auth/oidc/sso"), site.client()
        lured = await other.get(str(await consent(away.headers["Location"], ANN)))
        assert (lured.status_code, "another browser" in lured.text) == (401, True)
        assert (await other.get("/api/me")).json()["user"] is None
        for elsewhere in (
            "//other.example",
            "https://other.example",
            "/%5Cother.example",
            "/%09/other.example",
        ):
            assert (await sign_in(site, ANN, f"?next={elsewhere}"))[2].headers["Location"] == "/"


@pytest.mark.parametrize("path", ["/auth/oidc/sso/callback", "/links/callback"])
async def test_a_providers_error_is_explained_and_never_echoed(quick_site, path):
    declined = await quick_site.client().get(path, params={"error": "access_denied"})
    assert (declined.status_code, "declined" in declined.text) == (400, True)
    assert "Phone" not in (await quick_site.client().get(path, params={"error": "Phone this number"})).text


async def test_a_bearer_jwt_is_the_same_user_as_the_sign_in_and_can_be_disabled(openid, database_url):
    issuers = [{"issuer": openid.url, "audience": audience, "claims": CLAIMS} for audience in ("old", "api")]
    auth = {"issuers": issuers, "oidc": [provider(openid, claims=CLAIMS)]}
    async with served({"database": database_url, "auth": auth}) as site:
        subject = await person(openid, email=ANN, org="acme", groups=["clerk"], department="ops")
        program = site.client(await openid.jwt_for(subject, "api"))
        me = (await program.get("/api/me")).json()
        assert (me["via"], me["user"]["role"]) == ("token", "clerk")
        assert me["user"] == (await sign_in(site, subject))[1]
        assert (await program.post("/api/keys", json={})).status_code == 403
        for token in (await openid.jwt_for(subject, "another service"), "a.b.c", "..", "e30.W10.x"):
            assert (await site.client(token).get("/api/threads")).status_code == 401

        boss = await site.user("boss@example.com", "acme", "admin")
        await boss.patch(f"/api/users/{me['user']['id']}", json={"disabled": True})

        assert (await program.get("/api/threads")).status_code == 401
        assert (await sign_in(site, subject))[1] is None


async def test_a_signed_in_users_token_can_be_forwarded(openid):
    async with TaskAgent().serving() as agent:
        agents = [{"url": agent.url, "auth": {"type": "forward"}}]
        async with served({"auth": {"oidc": [provider(openid)]}, "agents": agents}) as site:
            browser, _, _ = await sign_in(site, ANN)
            await browser.post("/api/chat", json={"message": "Hello", "agent": "worker"})
            assert await subject_at(site, openid, agent.headers[0]) == ANN


@pytest.mark.parametrize("is_for_mcp", [False, True])
async def test_an_mcp_clients_token_is_exchanged_and_never_passed_on(openid, oauth, is_for_mcp):
    port = free_port()
    audience = f"http://127.0.0.1:{port}/mcp" if is_for_mcp else "api"
    exchange = {"type": "token_exchange", "token_url": f"{oauth.url}/token"}
    exchange |= {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    async with TaskAgent("lent").serving() as lent, TaskAgent("safe").serving() as safe:
        agents = [{"url": lent.url, "auth": {"type": "forward"}}, {"url": safe.url, "auth": exchange}]
        auth = {"issuers": [{"issuer": openid.url, "audience": audience}]}
        async with served({"auth": auth, "agents": agents}, port=port) as site:
            token = await openid.jwt_for(ANN, audience)
            headers = {"Authorization": f"Bearer {token}"}
            async with (
                httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
                Client(streamable_http_client(f"{site.url}/mcp", http_client=http)) as client,
            ):
                refused = await client.call_tool("ask_lent", {"message": "Hello"})
                answered = await client.call_tool("ask_safe", {"message": "Hello"})
            assert "may not be passed on" in refused.content[0].text
            assert (lent.headers, answered.content[0].text) == ([], "Done: Hello")
            assert oauth.requests[0]["subject_token"] == token
            assert token not in str(safe.headers)

            await site.client(token).post("/api/chat", json={"message": "Hello", "agent": "lent"})
            assert (token in str(lent.headers)) != is_for_mcp


async def subject_at(site, openid, headers):
    reply = await site.client().get(
        f"{openid.url}/userinfo", headers={"Authorization": headers["Authorization"]}
    )
    return reply.json()["sub"]


async def test_a_link_is_finished_by_the_user_who_asked_and_goes_when_they_do(openid):
    urls = {"authorization_url": f"{openid.url}/oauth2/authorize", "token_url": f"{openid.url}/oauth2/token"}
    auth = {"type": "authorization_code", "client_id": "hub", "client_secret": "a secret", "scopes": "openid"}
    async with (
        TaskAgent().serving() as agent,
        served({"agents": [{"url": agent.url, "auth": auth | urls}]}) as site,
    ):
        ann, boss = await site.user(ANN), await site.user("boss@example.com", role="admin")
        question = {"message": "Hello", "agent": "worker"}
        [offer] = (await ann.post("/api/chat", json=question)).json()["sign_ins"]
        callback = str(await consent(offer["url"], "ann at the agent"))

        detour = URL((await site.client().get(callback)).headers["Location"])
        assert detour.path == "/signin"
        assert (await (await site.browser(boss)).get(callback)).status_code == 400
        assert (await (await site.browser(ann)).get(detour.query["next"])).status_code == 200

        assert (await ann.post("/api/chat", json=question)).json()["reply"] == "Done: Hello"
        assert await subject_at(site, openid, agent.headers[-1]) == "ann at the agent"
        await boss.delete(f"/api/users/{ann.asker.id}")
        assert await site.hub.services.database.read(lambda db: db.execute(select(account_links)).all()) == []


SOURCES = {"src1": {"endpoint": "https://graph.example/getMemberObjects"}}
OVERAGES = [
    {"_claim_names": {"groups": "src1"}, "_claim_sources": SOURCES},
    {"groups": "src1", "_claim_sources": SOURCES},
    {"hasgroups": True},
]


def with_groups(openid, claims, **more):
    issuers = [{"issuer": openid.url, "audience": name, "claims": claims, **more} for name in ("api", "old")]
    return {"auth": {"issuers": issuers, "oidc": [provider(openid, claims=claims, **more)]}}


@pytest.mark.parametrize("marker", OVERAGES)
async def test_groups_that_were_left_out_refuse_the_token_and_demote_nobody(openid, marker):
    async with served(with_groups(openid, {"role": "groups"}, roles={"hub-admins": "admin"})) as site:
        subject = await person(openid, email=ANN, groups=["hub-admins"])
        browser, _, _ = await sign_in(site, subject)

        await openid.set_claims(subject, email=ANN, **marker)
        _, nobody, page = await sign_in(site, subject)
        reply = await site.client(await openid.jwt_for(subject, "api")).get("/api/me")

        assert (nobody, page.status_code, reply.status_code) == (None, 401, 401)
        assert "more than 200 groups" in page.text
        assert "more than 200 groups" in reply.text
        assert (await browser.get("/api/me")).json()["user"]["role"] == "admin"


@pytest.mark.parametrize(
    ("claims", "status"), [({"attributes": {"team": "groups"}}, 401), ({"role": "roles"}, 200)]
)
async def test_an_overage_matters_only_for_a_claim_that_is_used(openid, claims, status):
    async with served(with_groups(openid, claims)) as site:
        token = await openid.jwt_for(await person(openid, roles=["clerk"], **OVERAGES[0]), "api")
        assert (await site.client(token).get("/api/me")).status_code == status


async def test_a_providers_change_of_role_is_audited_with_the_previous_one(openid):
    async with served(with_groups(openid, {"role": "groups"})) as site:
        boss = await site.user("boss@example.com", role="admin")
        await sign_in(site, subject := await person(openid, email=ANN, groups=["admin"]))
        await openid.set_claims(subject, email=ANN, groups=["clerk"])
        await site.client(await openid.jwt_for(subject, "api")).get("/api/me")
        await openid.set_claims(subject, email=ANN)
        await sign_in(site, subject)

        entries = (await boss.get("/api/audit")).json()["entries"]
    assert [(e["actor"], e["subject"], e["details"]) for e in entries if e["action"] == "user.changed"] == [
        (openid.url, ANN, {"role": "user", "previous_role": "clerk"}),
        (openid.url, ANN, {"role": "clerk", "previous_role": "admin"}),
    ]


async def test_a_provisioned_user_is_known_by_entras_object_id(openid, database_url):
    async with served({"database": database_url, "auth": {"oidc": [provider(openid)]}}) as site:
        directory = await site.user("directory@example.com", role="admin")
        object_id = str(uuid4())
        new = {
            "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"],
            "userName": ANN,
            "externalId": object_id,
        }
        provisioned = (await directory.post("/scim/v2/Users", json=new)).json()
        _, namesake, _ = await sign_in(site, await person(openid, email=ANN, oid=object_id[:8]))
        assert namesake is None

        subject = await person(openid, email=ANN, oid=object_id)
        browser, ann, _ = await sign_in(site, subject)
        assert (ann["id"], ann["email"], ann["attributes"]) == (provisioned["id"], ANN, {})
        await directory.put(f"/scim/v2/Users/{ann['id']}", json=new | {"active": False})
        assert (await browser.get("/api/threads")).status_code == 401
        assert (await sign_in(site, subject))[1] is None


async def provision(directory, kind, **attributes):
    body = {"schemas": [f"urn:ietf:params:scim:schemas:core:2.0:{kind}"], **attributes}
    path = f"/scim/v2/{kind}s"
    if "id" in attributes:
        return await directory.put(f"{path}/{attributes['id']}", json=body)
    return await directory.post(path, json=body)


async def test_a_directory_does_not_find_an_account_by_an_address_that_nobody_has_verified():
    async with trusting("other") as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        assert (await client("other", sub="eve", email=ANN).get("/api/me")).is_success

        found = await directory.get("/scim/v2/Users", params={"filter": f'userName eq "{ANN}"'})
        assert found.json()["totalResults"] == 0
        assert ANN not in (await directory.get("/scim/v2/Users")).text
        assert (await provision(directory, "User", userName=ANN)).status_code == 409


async def test_a_token_does_not_change_the_address_that_a_directory_gave(openid):
    async with served({"auth": {"oidc": [provider(openid)]}}) as site:
        directory = await site.user("directory@example.com", role="admin")
        await provision(directory, "User", userName=ANN, externalId=(object_id := str(uuid4())))
        _, ann, _ = await sign_in(site, await person(openid, email="boss@example.com", oid=object_id))
        assert ann["email"] == ANN


async def test_someone_whom_a_directory_has_deactivated_gets_no_second_account():
    async with trusting("other") as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        await provision(
            directory, "User", userName="ab12@corp.example", emails=[{"value": ANN}], active=False
        )
        for name in ({"email": ANN}, {"preferred_username": "AB12@corp.example"}, {"sub": ANN}):
            reply = await client("other", **{"sub": "ann"} | name).get("/api/me")
            assert (reply.status_code, "directory has made an account" in reply.text) == (403, True)


async def test_a_token_from_before_a_removal_begins_no_account():
    async with trusting(f"{DIRECTORY_ID}/v2.0") as (site, client):
        boss = await site.user("boss@example.com", role="admin")

        async def me(subject, age):
            claims = {"sub": subject, "tid": DIRECTORY_ID, "oid": "ann", "iat": int(time.time()) - age}
            return (await client(f"{DIRECTORY_ID}/v2.0", **claims).get("/api/me")).json()

        ann = (await me("in one app", 60))["user"]
        assert (await boss.delete(f"/api/users/{ann['id']}")).is_success
        for subject in ("in one app", "in another"):
            assert await me(subject, 60) == {"error": "Your account was removed."}
        assert (await me("in one app", 0))["user"]["id"] != ann["id"]


async def test_an_oid_that_is_not_entras_joins_no_account():
    async with trusting("other") as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        ann = (await provision(directory, "User", userName=ANN, externalId="42")).json()
        assert (await client("other", sub="eve", oid=42).get("/api/me")).json()["user"]["id"] != ann["id"]


async def test_an_address_that_is_verified_later_is_then_found_by_the_directory():
    async with trusting("other") as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        for verified in ({}, {"email_verified": True}):
            ann = (await client("other", sub="ann", email=ANN, **verified).get("/api/me")).json()["user"]
        found = await directory.get("/scim/v2/Users", params={"filter": f'userName eq "{ANN}"'})
        assert [user["id"] for user in found.json()["Resources"]] == [ann["id"]]


async def test_an_account_with_a_password_moves_to_the_address_that_its_directory_gives():
    new_address = "ann.lee@example.com"
    async with trusting("other") as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        ann = await site.user(ANN)
        await site.browser(ann)
        mailed = await site.hub.accounts.invite(directory.asker, ann.asker.id)
        assert (await provision(directory, "User", id=ann.asker.id, userName=new_address)).is_success

        async def account_of(email):
            reply = await client("other", sub=email, email=email, email_verified=True).get("/api/me")
            return reply.json()["user"]["id"]

        assert await account_of(ANN) != ann.asker.id
        assert await account_of(new_address) == ann.asker.id
        for email, works in ((ANN, False), (new_address, True)):
            reply = await site.client().post("/api/session", json={"email": email, "password": PASSWORD})
            assert reply.is_success == works
        setup = {"token": mailed.partition("#")[2], "password": PASSWORD}
        assert (await site.client().post("/api/setup", json=setup)).status_code == 404


async def test_renaming_a_group_gives_nobody_a_name_that_their_token_is_not_mapped_to(openid):
    async with served(with_groups(openid, {"groups": "groups"}, groups={"g1": "interns"})) as site:
        directory = await site.user("directory@example.com", role="admin")
        browser, _, _ = await sign_in(site, await person(openid, email=ANN, groups=["g1"]))
        [group] = (await directory.get("/scim/v2/Groups")).json()["Resources"]
        assert (await provision(directory, "Group", id=group["id"], displayName="finance")).is_success
        assert (await browser.get("/api/me")).json()["user"]["groups"] == []


DIRECTORY_ID = "9188040d-6c67-4c5b-b112-36a304b66dad"


@asynccontextmanager
async def trusting(*issuers):
    """Serve a hub, with a function that makes a client from an issuer's claims."""
    key = RSAKey.generate_key(auto_kid=True)

    async def keys(request):
        return web.json_response({"keys": [key.as_dict(private=False)]})

    async with serve_routes(web.get("/keys", keys)) as url:
        listed = [{"issuer": f"{url}/{it}", "audience": "api", "jwks_url": f"{url}/keys"} for it in issuers]
        async with served({"auth": {"issuers": listed}}) as site:

            def client(issuer, **claims):
                claims |= {"iss": f"{url}/{issuer}", "aud": "api", "exp": int(time.time()) + 600}
                return site.client(jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key))

            yield site, client


@pytest.mark.parametrize("user_name", [ANN, "ab1234@corp.example"])
async def test_deactivating_closes_every_app_of_someone_who_signed_in_before_they_were_provisioned(user_name):
    async def id_of(program):
        return (await program.get("/api/me")).json()["user"]["id"]

    issuers = (f"{DIRECTORY_ID}/v2.0", f"{DIRECTORY_ID}/", "other")
    claims = {"tid": DIRECTORY_ID, "oid": str(uuid4()), "email": ANN}
    async with trusting(*issuers) as (site, client):
        directory = await site.user("directory@example.com", role="admin")
        first, second, stranger = (client(it, sub=uuid4().hex, **claims) for it in issuers)
        ann = await id_of(first)
        assert await id_of(second) == ann
        assert await id_of(stranger) != ann

        profile = {"userName": user_name, "externalId": claims["oid"], "emails": [{"value": ANN}]}
        assert (await provision(directory, "User", **profile)).json()["id"] == ann
        assert (await provision(directory, "User", **profile)).status_code == 409
        await provision(directory, "User", id=ann, active=False, **profile)
        for program in (first, second, client(issuers[0], sub="a third app", **claims)):
            assert (await program.get("/api/threads")).status_code == 401
