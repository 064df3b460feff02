"""Credentials and identity, from the admin's entry to the agent's door."""

import logging
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web
from sqlalchemy import func, select

from tests.fleet.desks import ON_LOOPBACK, QUESTION, Desk, add, ask, edit, ok
from tests.support.accounts import served
from tests.support.hubs import hub_process
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, consent
from tests.support.servers import free_port, serve_asgi
from trunkline import Context, ScriptedModel, Specialist
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.models import scripted
from trunkline.store.tables.agents import cards
from trunkline.store.tables.secrets import account_links

CLIENT = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}


def asking_for(scheme):
    return {"securitySchemes": {"s": scheme}, "security": [{"s": []}]}


def token_of(call):
    return call.headers["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize(
    ("auth", "place", "header", "value"),
    [
        ({"type": "bearer", "token": "planted"}, None, "Authorization", "Bearer planted"),
        ({"type": "basic", "username": "u", "password": "p"}, None, "Authorization", "Basic dTpw"),
        ({"type": "headers", "headers": {"X-Desk": "planted"}}, None, "X-Desk", "planted"),
        ({"type": "api_key", "key": "planted"}, "header", "desk", "planted"),
        ({"type": "api_key", "key": "planted"}, "cookie", "Cookie", "desk=planted"),
    ],
)
async def test_a_fixed_credential_arrives_where_the_card_says(ann, bob, desk, auth, place, header, value):
    desk.card |= asking_for({"type": "apiKey", "in": place, "name": "desk"}) if place else {}
    assert (await add(ann, desk, auth=auth))["warnings"] == []
    await ask(bob)
    assert desk.calls[0].headers[header] == value


async def test_client_credentials_use_the_cards_token_url_and_one_token(ann, bob, desk, oauth):
    flow = {"tokenUrl": f"{oauth.url}/token", "scopes": {}}
    desk.card |= asking_for({"type": "oauth2", "flows": {"clientCredentials": flow}})
    await add(ann, desk, auth={"type": "oauth2", **CLIENT})
    await ask(ann), await ask(bob)
    assert [token_of(call) for call in desk.calls] == [*oauth.access] * 2


async def test_each_user_links_an_account_which_goes_when_the_agent_does(site, ann, bob, desk, oauth):
    places = {"token_url": f"{oauth.url}/token", "authorization_url": f"{oauth.url}/authorize"}
    await add(ann, desk, auth={"type": "authorization_code", **places, **CLIENT})
    (sign_in,) = (await ask(bob))["sign_ins"]
    callback = await consent(sign_in["url"], "bob-over-there")
    assert (await (await site.browser(bob)).get(str(callback))).is_success
    await ask(bob)
    assert (await ask(ann))["calls"][0]["outcome"] == "auth_required"
    assert [token_of(call) for call in desk.calls] == [*oauth.access]

    ok(await ann.delete("/api/agents/parcel-desk"))
    for table in (account_links, cards):
        counted = select(func.count()).select_from(table)
        assert await site.hub.services.database.read(lambda db, query=counted: db.scalar(query)) == 0


async def test_the_operator_can_forward_or_exchange_the_users_own_token(desk, oauth, openid):
    exchange = {"type": "token_exchange", "token_url": f"{oauth.url}/token", **CLIENT}
    agents = [
        {"url": desk.url, "name": "forwarded", "auth": {"type": "forward"}},
        {"url": desk.url, "name": "exchanged", "auth": exchange},
    ]
    async with served(
        {"auth": {"issuers": [{"issuer": openid.url, "audience": "hub"}]}, "agents": agents}
    ) as site:
        user = site.client(own := await openid.jwt_for("cy@a.example", "hub"))
        await ask(user, "@forwarded hello"), await ask(user, "@exchanged hello")
    assert [token_of(call) for call in desk.calls] == [own, *oauth.access]
    assert oauth.requests[0]["subject_token"] == own


async def test_a_client_certificate_opens_an_agent_under_a_private_ca(tmp_path, monkeypatch):
    ca, desk, context = trustme.CA(), Desk(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    await (runner := web.ServerRunner(web.Server(desk.handle))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    desk.url = f"https://127.0.0.1:{runner.addresses[0][1]}"
    config = ON_LOOPBACK | {"auth": {"mode": "none"}, "routing": {"embeddings": "none"}}
    try:
        async with hub_process(tmp_path, config) as hub:
            assert (await hub.client.post("/api/agents", json={"url": desk.url})).status_code == 400
            pem = ca.issue_cert("hub.example").private_key_and_cert_chain_pem.bytes().decode()
            await add(hub.client, desk, auth={"type": "mtls", "cert": pem})
            assert (await ask(hub.client))["reply"] == "It is on its way."
    finally:
        await runner.cleanup()


@asynccontextmanager
async def doorman(site):
    """A served specialist that trusts this hub's tenant `a`, and says who is asking."""

    def who(context: Context) -> str:
        """Say who is asking."""
        return f"You are {context.asker.email}."

    model = ScriptedModel(
        lambda asked: asked.messages[-1].text if asked.messages[-1].call_id else scripted.call("who")
    )
    agent, port = Specialist("doorman", "Says who is asking.", tools=[who], model=model), free_port()
    trust = {"hub": site.url, "tenants": ["a"]}
    async with serve_asgi(
        agent.app(url=f"http://127.0.0.1:{port}", trust=trust, database="sqlite://"), port
    ) as url:
        yield url


async def test_a_specialist_verifies_the_asker_and_takes_no_token_that_another_agent_got(
    site, ann, bob, desk
):
    async with doorman(site) as url:
        added = ok(await ann.post("/api/agents", json={"url": url}))
        assert added["credentials"] == []
        assert "unless identity is shared" in added["warnings"][0]
        assert ok(await edit(ann, "doorman", share=["identity"]))["warnings"] == []
        assert "You are bob@a.example." in (await ask(bob, "@doorman Who am I?"))["reply"]

        eve = await site.user("bob@a.example", "b", "admin")
        ok(await eve.post("/api/agents", json={"url": url, "share": ["identity"]}))
        assert (await ask(eve, "@doorman Who am I?"))["failures"][0]["kind"] == "denied"

        await add(ann, desk, share=["identity"])
        await ask(bob, "@parcel-desk hello")
        headers = {IDENTITY_HEADER: desk.calls[0].headers[IDENTITY_HEADER], "A2A-Version": "1.0"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {}}
        assert (await site.client().post(added["endpoint"], json=body, headers=headers)).status_code == 401


async def test_no_secret_reaches_a_reply_a_log_a_model_or_the_database(tmp_path, desk, caplog):
    caplog.set_level(logging.DEBUG, "trunkline")
    model = ScriptedModel([scripted.ask("parcel-desk", QUESTION), "It failed."])
    auth = {
        "type": "oauth2",
        "client_id": "hub",
        "client_secret": "planted",
        "token_url": f"{desk.url}/token",
    }
    entry = {"url": f"{desk.url}?code=planted", "auth": auth, "secret": "planted"}
    desk.error = "Refused: Bearer planted-access at /?code=planted"
    async with served(ON_LOOPBACK | {"database": f"sqlite:///{tmp_path}/hub.db"}, model=model) as site:
        ann = await site.user("ann@a.example", "a", "admin")
        seen = [ok(await ann.post(f"/api/agents{path}", json=entry)) for path in ("/preview", "")]
        seen += [turn := await ask(ann), ok(await edit(ann, auth={"client_secret": "planted-2"}))]
        seen += [ok(await ann.post(f"/api/agents/parcel-desk/{path}")) for path in ("test", "refresh")]
        for path in ("agents", "agents/parcel-desk", "audit", f"inspect/turns/{turn['turn_id']}"):
            seen.append(ok(await ann.get(f"/api/{path}")))
        stored = b"".join(file.read_bytes() for file in tmp_path.glob("hub.db*"))
    assert token_of(desk.calls[0]) == "planted-access"
    assert b"Refused: Bearer [secret] at /?code=[secret]" in stored
    assert "planted" not in f"{seen} {caplog.text} {model.requests} {stored}"
