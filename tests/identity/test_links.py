import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, consent
from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, Failed
from trunkline.identity.links import AccountLinks
from trunkline.identity.vault import Vault
from trunkline.net.auth_settings import AuthorizationCodeAuth
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, SignInNeeded, origin_of
from trunkline.net.schemes import Scheme
from trunkline.store.database import Database

ADA, BOB = Asker("1", "acme"), Asker("2", "acme")


class Replica:
    def __init__(self, database, http, oauth):
        self.links = AccountLinks(database, Vault("key"), http, lambda: "https://hub.example/")
        self.http, self.oauth = http, oauth

    def credential(self, origin="https://agent.example", **changes):
        urls = {"token_url": f"{self.oauth.url}/token", "authorization_url": f"{self.oauth.url}/authorize"}
        auth = AuthorizationCodeAuth(
            **{"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET} | urls | changes
        )
        return build_credential(auth, (), self.http, trusted=True, origin=origin, links=self.links.of("mail"))

    async def token(self, user=ADA, **changes):
        return (await self.credential(**changes).prove(user)).headers["Authorization"].split()[1]

    async def offer(self, user=ADA, **changes):
        with pytest.raises(SignInNeeded) as needed:
            await self.token(user, **changes)
        return needed.value.url

    async def link(self, user=ADA, **changes):
        callback = (await consent(await self.offer(user, **changes), user.id)).query
        await self.links.finish(callback["state"], callback["code"], user)


@pytest.fixture
async def replicas(database_url, http, oauth):
    async with AsyncExitStack() as stack:
        yield [Replica(await stack.enter_async_context(Database(database_url)), http, oauth) for _ in "12"]


@pytest.fixture
async def replica(tmp_path, http, oauth):
    async with Database(f"sqlite:///{tmp_path}/hub.db") as database:
        yield Replica(database, http, oauth)


async def test_a_link_works_once_on_any_replica_and_only_for_its_user(replicas, oauth):
    one, two = replicas
    callback = await consent(await one.offer(), "ada")
    assert str(callback).startswith("https://hub.example/links/callback?")
    state, code = callback.query["state"], callback.query["code"]
    for stranger in (BOB, replace(ADA, tenant="rival")):
        with pytest.raises(BadInput, match="another user"):
            await two.links.finish(state, code, stranger)

    assert await two.links.finish(state, code, ADA) == "mail"

    assert oauth.access[await one.token()].user == "ada"
    await one.offer(BOB)
    with pytest.raises(BadInput, match="already used"):
        await one.links.finish(state, code, ADA)


async def test_replicas_spend_a_refresh_token_once(replicas, oauth, later):
    await replicas[0].link()
    seen, oauth.delay = {await replicas[0].token()}, 0.1
    for count in (2, 3):
        later(3600)
        seen |= set(await asyncio.gather(*(replica.token() for replica in replicas * 5)))
        assert len(seen) == len(oauth.requests) == count


async def test_forgetting_holds_on_every_replica(replicas):
    one, two = replicas
    await one.link(ADA)
    await one.link(BOB)
    await two.links.forget(user=ADA)
    await two.links.forget(agent_key="another")
    await one.offer(ADA)
    assert await one.token(BOB)
    await two.links.forget(agent_key="mail")
    await one.offer(BOB)


async def test_an_offer_expires(replica, later):
    callback = (await consent(await replica.offer(), "ada")).query
    later(1000)
    with pytest.raises(BadInput, match="expired"):
        await replica.links.finish(callback["state"], callback["code"], ADA)


async def test_a_public_client_links_by_pkce_alone(replica, oauth):
    oauth.client["method"] = "none"
    await replica.link(client_secret=None)
    assert await replica.token(client_secret=None) in oauth.access


@pytest.mark.parametrize(
    "change", [{"origin": "https://other.example"}, {"origin": "http://agent.example"}, {"scopes": "more"}]
)
async def test_tokens_do_not_follow_an_agent_that_changes(replica, change):
    await replica.link()
    assert "/authorize?" in await replica.offer(**change)


async def test_a_revoked_link_is_offered_again_but_a_passing_fault_loses_nothing(replica, oauth, later):
    await replica.link()
    later(3600)
    with pytest.raises(Failed, match="invalid_client"):
        await replica.token(client_secret="mistyped")
    assert await replica.token() in oauth.access
    oauth.refresh.clear()
    later(3600)
    await replica.link()
    assert await replica.token() in oauth.access


async def test_the_database_holds_no_secret_in_the_clear(replica, oauth, tmp_path):
    await replica.link()
    offer = await replica.offer(BOB)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("hub.db*"))
    planted = [*oauth.access, *oauth.refresh, CLIENT_SECRET, oauth.requests[0]["code_verifier"]]
    planted.append((await consent(offer, "bob")).query["state"])
    assert [secret for secret in planted if secret.encode() in stored] == []


async def test_a_real_provider_is_discovered_from_the_card_and_a_401_renews(replica, http, openid):
    scheme = Scheme("oidc", discovery_url=f"{openid.url}/.well-known/openid-configuration", scopes=("email",))
    auth, origin = AuthorizationCodeAuth(client_id="hub", client_secret="s"), origin_of(openid.url)
    links = replica.links.of("profile")
    credential = build_credential(auth, [scheme], http, trusted=True, origin=origin, links=links)

    async def whose():
        async with http.request(
            "GET", f"{origin}/userinfo", Access(origin, True, credential), user=ADA
        ) as reply:
            return await reply.read(1000)

    with pytest.raises(SignInNeeded) as needed:
        await whose()
    callback = (await consent(needed.value.url, "linked@acme.example")).query
    await replica.links.finish(callback["state"], callback["code"], ADA)
    assert b"linked@acme.example" in await whose()

    first = await credential.prove(ADA)
    assert credential.refused(first, ADA)
    assert await credential.prove(ADA) != first
    assert b"linked@acme.example" in await whose()
