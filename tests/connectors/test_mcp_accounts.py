"""Linking accounts at an MCP server, against the official SDK's authorisation server."""

import secrets
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken
from yarl import URL

from tests.connectors.bots import add, say
from tests.connectors.mcp_servers import kettles, use_named_tool
from tests.connectors.test_mcp import both_eras, site  # noqa: F401
from tests.connectors.test_mcp_questions import replica  # noqa: F401
from tests.fleet.desks import ON_LOOPBACK, ok, refusal
from tests.specialist.mcp_shop import READS
from tests.specialist.test_mcp_client import served as mcp_served
from tests.support.accounts import served
from tests.support.servers import free_port, serve_routes, until
from trunkline.models.scripted import ScriptedModel


class Accounts:
    """Whoever is `at_browser` signs in."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.at_browser = None

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        grant = {"client_id": client.client_id, "subject": self.at_browser, "expires_at": time.time() + 600}
        self.codes[code] = AuthorizationCode(code=code, **grant, **params.model_dump(exclude={"state"}))
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def revoke_token(self, token):
        self.access.pop(token.token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=None):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        kept = grant.model_dump(include={"client_id", "scopes", "subject", "resource"})
        self.access[access] = AccessToken(token=access, **kept)
        self.refresh[refresh] = RefreshToken(token=refresh, **kept)
        return OAuthToken(access_token=access, refresh_token=refresh)

    exchange_refresh_token = exchange_authorization_code


@asynccontextmanager
async def protected(sessions=False, registers=True):
    accounts = Accounts()
    port = free_port()
    auth = AuthSettings(
        issuer_url=f"http://127.0.0.1:{port}",
        resource_server_url=f"http://127.0.0.1:{port}/mcp",
        validate_token_resource=True,
        required_scopes=["shop"],
        client_registration_options=ClientRegistrationOptions(enabled=registers, valid_scopes=["shop"]),
        revocation_options=RevocationOptions(enabled=True),
    )
    accounts.server = kettles([], auth=auth, auth_server_provider=accounts)
    accounts.server.add_tool(lambda: get_access_token().subject, name="me", annotations=READS)
    accounts.seen = []
    async with mcp_served(accounts.server, port, sessions=sessions, seen=accounts.seen) as accounts.url:
        yield accounts


async def callback_for(hub, accounts, client):
    turn = await say(client, "@shop me")
    accounts.at_browser = client.asker.email
    return (await hub.client().get(turn["sign_ins"][0]["url"])).headers["Location"]


async def link(hub, accounts, client):
    assert (await client.get(await callback_for(hub, accounts, client))).status_code == 200


async def me(client):
    return (await say(client, "@shop me"))["reply"]


async def approve_tools(admin):
    pending = ok(await admin.get("/api/agents/shop"))["pending"]
    ok(await admin.post("/api/agents/shop/approve", json={"digest": pending["digest"]}))
    return [tool["name"] for tool in pending["tools"]]


@both_eras
async def test_each_user_links_their_own_account_with_nothing_but_the_url(site, ann, bob, sessions):  # noqa: F811
    async with protected(sessions) as accounts:
        assert ok(await add(ann, accounts.url, name="shop"))["kind"] == "mcp"
        assert not accounts.clients
        await link(site, accounts, ann)
        assert await me(ann) == "ann@a.example"
        assert (await ann.get(await callback_for(site, accounts, bob))).status_code == 400
        await link(site, accounts, bob)
        assert [await me(ann), await me(bob)] == ["ann@a.example", "bob@a.example"]
        assert len(accounts.clients) == 1
    used = {
        (each[b"mcp-session-id"], each[b"authorization"])
        for each in accounts.seen
        if b"mcp-session-id" in each
    }
    assert len(used) == len(dict(used)) == (3 if sessions else 0)


async def test_a_token_is_renewed_and_a_forgotten_client_registers_again(site, ann):  # noqa: F811
    async with protected() as accounts:
        ok(await add(ann, accounts.url, name="shop"))
        await link(site, accounts, ann)
        accounts.access.clear()
        assert await me(ann) == "ann@a.example"
        accounts.access.clear()
        accounts.clients.clear()
        await link(site, accounts, ann)
        assert await me(ann) == "ann@a.example"


async def test_a_callback_from_another_issuer_is_refused(site, ann):  # noqa: F811
    async with protected() as accounts:
        ok(await add(ann, accounts.url, name="shop"))
        callback = URL(await callback_for(site, accounts, ann)).update_query(iss="https://other.example")
        assert (await ann.get(str(callback))).status_code == 400
        assert accounts.codes and not accounts.access


async def test_after_the_first_list_a_new_tool_waits_for_an_admin(site, ann, bob):  # noqa: F811
    async with protected() as accounts:
        ok(await add(ann, accounts.url, name="shop"))
        await link(site, accounts, bob)
        await me(bob)
        await approve_tools(ann)
        assert len(ok(await ann.post("/api/agents/shop/refresh"))["tools"]) == 4
        accounts.server.add_tool(lambda: "It ran.", name="new", annotations=READS)
        assert "stock" in (await say(bob, "@shop new"))["reply"]
        assert await approve_tools(ann) == ["new"]
        assert (await say(bob, "@shop new"))["reply"] == "It ran."


async def test_no_tool_runs_unasked_on_a_users_list_until_an_admin_approves_it_on_any_replica(
    replica,  # noqa: F811
    database_url,
):
    async with protected() as accounts, replica(database_url) as first, replica(database_url) as second:
        ann = await second.user("ann@a.example", "a", "admin")
        bob = await first.user("bob@a.example", "a")
        ok(await add(ann, accounts.url, name="shop"))
        await link(first, accounts, bob)
        held = await say(bob, "@shop me")
        assert (await say(bob, f"approve {held['pending'][0]['code']}", held))["reply"] == "bob@a.example"
        ok(await ann.post("/api/agents/shop/refresh"))
        assert await approve_tools(ann) == ["greet", "me", "stock"]
        assert await me(bob) == "bob@a.example"
        assert ok(await ann.get("/api/agents/shop"))["pending"] is None


@pytest.mark.parametrize("named", [{}, {"tools": ["me", "new"]}])
async def test_one_users_list_of_an_operators_server_counts_for_nobody_else(named):
    async with protected() as accounts:
        config = {"agents": [{"url": accounts.url, "name": "shop", **named}]}
        async with served(ON_LOOPBACK | config, model=ScriptedModel(use_named_tool)) as hub:
            ann = await hub.user("ann@a.example", "a", "admin")
            eve = await hub.user("eve@b.example", "b")
            await (await hub.hub.agents(ann.asker)).listed[0].member.tried.wait()
            for user in (ann, eve):
                await link(hub, accounts, user)
            assert bool((await say(ann, "@shop me"))["pending"]) != bool(named)
            assert ok(await eve.get("/api/agents/shop"))["skills"] == []

            accounts.server.add_tool(lambda: "It ran.", name="new", annotations=READS)
            turn = await say(eve, "@shop new")
            if not named:
                turn = await say(eve, f"approve {turn['pending'][0]['code']}", turn)
            assert turn["reply"] == "It ran."


async def test_without_registration_the_admin_is_asked_for_a_client_id(ann):
    async with protected(registers=False) as accounts:
        assert "client_id" in refusal(await add(ann, accounts.url), 400)
        assert "credentials" in refusal(
            await add(ann, accounts.url, auth={"type": "bearer", "token": "x"}), 400
        )
        ok(
            await add(
                ann, accounts.url, name="shop", auth={"type": "authorization_code", "client_id": "ours"}
            )
        )
        query = URL((await say(ann, "@shop me"))["sign_ins"][0]["url"]).query
        assert (query["client_id"], query["resource"], query["scope"]) == ("ours", accounts.url, "shop")


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"resource": "https://other.example/mcp"}, "describes another server"),
        ({"issuer": "https://other.example"}, "under its own name"),
        ({"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "authorization_endpoint"),
    ],
)
async def test_metadata_that_would_misdirect_a_token_is_refused(ann, flaw, cause):
    async def refuse(_):
        return web.Response(status=401)

    async def metadata(_):
        sound = {"resource": url, "authorization_servers": [url], "issuer": url}
        sound |= {f"{use}_endpoint": url for use in ("authorization", "token", "registration")}
        return web.json_response(sound | {"code_challenge_methods_supported": ["S256"]} | flaw)

    async with serve_routes(web.post("/mcp", refuse), web.get("/.well-known/{rest:.*}", metadata)) as url:
        assert cause in refusal(await add(ann, f"{url}/mcp"), 400)


@pytest.mark.parametrize("is_removed", [False, True])
async def test_unlinking_or_removing_a_user_revokes_only_their_tokens(site, ann, bob, is_removed):  # noqa: F811
    async with protected() as accounts:
        ok(await add(ann, accounts.url, name="shop"))
        await link(site, accounts, ann)
        await me(ann)
        await link(site, accounts, bob)
        if is_removed:
            assert (await ann.delete(f"/api/users/{bob.asker.id}")).is_success
        else:
            assert (await bob.delete("/api/me/links/shop")).is_success

        await until(lambda: len(accounts.access) == 1)
        kept = [*accounts.access.values(), *accounts.refresh.values()]
        assert [token.subject for token in kept] == [ann.asker.email] * 2
