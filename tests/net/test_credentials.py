import asyncio
import os
import ssl
import sys
import time
from types import SimpleNamespace

import orjson
import pytest
import trustme
from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, EXCHANGE
from tests.support.servers import serve_routes
from trunkline.config.settings import explain
from trunkline.core.askers import Asker
from trunkline.core.errors import Failed, Forbidden
from trunkline.net.auth_settings import AuthSettings, operator_only, reveal
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, Http
from trunkline.net.policy import AddressPolicy
from trunkline.net.schemes import Scheme

read = TypeAdapter(AuthSettings).validate_python
ADA = Asker("1", token="adas-token")
CLIENT = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
OAUTH2, KEY = {"type": "oauth2"} | CLIENT, {"type": "api_key", "key": "k"}
PEM = "-----BEGIN CERTIFICATE-----\nplanted"


@pytest.fixture
async def agent():
    """An agent that echoes what it was sent, and refuses what `accepts` does not."""
    it = SimpleNamespace(accepts=lambda token: True)

    async def echo(request):
        if not it.accepts(request.headers.get("Authorization", "").removeprefix("Bearer ")):
            return web.json_response({"refused": True}, status=401)
        return web.json_response({**request.headers, "query": request.query_string})

    def caller(auth, *schemes, trusted=True):
        credential = build_credential(read(auth), schemes, it.http, trusted=trusted, origin=it.url)

        async def call(user=ADA):
            async with it.http.request("GET", it.url, Access(it.url, True, credential), user=user) as reply:
                return orjson.loads(await reply.read(10_000))

        return call

    it.caller = caller
    async with Http() as it.http, serve_routes(web.get("/", echo)) as it.url:
        yield it


@pytest.mark.parametrize(
    ("auth", "schemes", "sent"),
    [
        ({"type": "bearer", "token": "t\n"}, [], {"Authorization": "Bearer t"}),
        ({"type": "bearer", "token": "Bearer t"}, [], {"Authorization": "Bearer t"}),
        ({"type": "basic", "username": "é", "password": 12}, [], {"Authorization": "Basic w6k6MTI="}),
        ({"type": "headers", "headers": {"X-Org": 7}}, [], {"X-Org": "7"}),
        ({"type": "forward"}, [], {"Authorization": "Bearer adas-token"}),
        (KEY, [], {"X-API-Key": "k"}),
        (KEY, [Scheme("bearer")], {"Authorization": "Bearer k"}),
        (KEY, [Scheme("bearer"), Scheme("api_key", "X-Key")], {"X-Key": "k"}),
        (KEY, [Scheme("api_key", "key", "query")], {"query": "key=k"}),
        (KEY, [Scheme("api_key", "key", "cookie")], {"Cookie": "key=k"}),
        (KEY | {"name": "Mine", "location": "header"}, [Scheme("api_key", "key", "query")], {"Mine": "k"}),
    ],
)
async def test_a_credential_arrives_where_it_should(agent, auth, schemes, sent):
    assert sent.items() <= (await agent.caller(auth, *schemes)()).items()


@pytest.mark.parametrize("name", ["Host", "Trunkline-Identity", "a\r\nb", "a b"])
async def test_a_card_cannot_use_the_key_to_reshape_the_request(agent, name):
    with pytest.raises(Failed, match=r"auth\.name"):
        await agent.caller(KEY, Scheme("api_key", name))()


@pytest.mark.parametrize(
    ("auth", "reason"),
    [
        ({"type": "bearer", "token": "planted\r\nX: y"}, "token: it goes into a header"),
        ({"type": "bearer", "token": "planted’"}, "ASCII"),
        ({"type": "bearer", "token": " "}, "empty"),
        ({"type": "bearer", "tokn": "planted"}, "Did you mean 'token'"),
        ({"type": "headers", "headers": {"Host": "planted"}}, "header name"),
        ({"type": "basic", "username": "a:b", "password": "planted"}, "colon"),
        (OAUTH2 | {"token_url": "https://me:planted@id.example"}, "no user name"),
        ({"type": "token_exchange"} | CLIENT, "token_url"),
        ({"type": "mtls", "cert": "/planted.pem"}, "cert_file"),
        ({"type": "mtls"}, "PEM"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_secret(auth, reason):
    with pytest.raises(ValidationError) as error:
        read(auth)
    assert reason in explain(error.value)
    assert "planted" not in explain(error.value)


@pytest.mark.parametrize(
    ("auth", "for_tenants"),
    [
        ({"type": "headers", "headers": {"X-Key": "planted"}}, True),
        (OAUTH2 | {"scopes": []}, True),
        ({"type": "authorization_code", "scopes": "a b"} | CLIENT, True),
        ({"type": "mtls", "cert": PEM}, True),
        ({"type": "mtls", "cert": PEM, "key_file": "key.pem"}, False),
        ({"type": "forward"}, False),
        ({"type": "token_exchange", "token_url": "https://id.example"} | CLIENT, False),
    ],
)
def test_settings_hide_their_secrets_survive_storage_and_know_who_may_use_them(auth, for_tenants):
    settings = read(auth)
    assert "planted" not in repr(settings) + settings.model_dump_json()
    assert read(orjson.loads(orjson.dumps(reveal(settings)))) == settings
    assert (operator_only(settings) is None) == for_tenants
    if not for_tenants:
        with pytest.raises(Forbidden, match="Only the operator"):
            build_credential(settings, (), Http(), trusted=False)


async def test_one_token_serves_all_calls_until_it_is_refused_or_old(agent, oauth, monkeypatch):
    agent.accepts = oauth.access.__contains__
    call = agent.caller(OAUTH2 | {"token_url": f"{oauth.url}/token"}, Scheme("oauth2", scopes=("a", "b")))
    soon = time.time() + 3590
    for spoil in (lambda: None, oauth.access.clear, lambda: monkeypatch.setattr(time, "time", lambda: soon)):
        spoil()
        oauth.requests.clear()
        assert (
            len({seen["Authorization"] for seen in await asyncio.gather(*(call() for _ in range(20)))}) == 1
        )
        assert oauth.requests == [{"grant_type": "client_credentials", "scope": "a b"}]


async def test_a_stopped_call_does_not_fail_those_that_wait_with_it(agent, oauth):
    call, oauth.delay = agent.caller(OAUTH2 | {"token_url": f"{oauth.url}/token"}), 0.05
    stopped, waiting = asyncio.create_task(call()), asyncio.create_task(call())
    await asyncio.sleep(0)
    stopped.cancel()
    assert "Authorization" in await waiting


async def test_an_agent_that_refuses_every_token_costs_one_renewal(agent, oauth):
    agent.accepts = lambda _: False
    assert await agent.caller(OAUTH2 | {"token_url": f"{oauth.url}/token"})() == {"refused": True}
    assert len(oauth.requests) == 2


async def test_a_server_that_wants_the_secret_in_the_form_gets_it_there(agent, oauth):
    oauth.client["method"] = "client_secret_post"
    assert "Authorization" in await agent.caller(OAUTH2 | {"token_url": f"{oauth.url}/token"})()


async def test_only_a_token_url_that_the_operator_wrote_is_exempt_from_the_policy(agent, oauth):
    url = f"{oauth.url}/token"
    calls = [
        agent.caller(OAUTH2, Scheme("oauth2", token_url=url)),
        agent.caller(OAUTH2 | {"token_url": url}, trusted=False),
    ]
    for call in calls:
        with pytest.raises(Failed, match=r"network\.allow"):
            await call()
    assert oauth.requests == []
    agent.http.policy = AddressPolicy([oauth.url.removeprefix("http://")])
    for call in calls:
        assert "Authorization" in await call()


@pytest.mark.parametrize(
    ("origin", "problem"), [("http://agent.example", "another host"), ("https://127.0.0.1", "plain http")]
)
@pytest.mark.parametrize("field", ["token_url", "discovery_url"])
async def test_a_card_cannot_steer_the_client_secret(oauth, origin, problem, field):
    async with Http(AddressPolicy([oauth.url.removeprefix("http://")])) as http:
        scheme = Scheme("oauth2", **{field: f"{oauth.url}/token"})
        with pytest.raises(Failed, match=rf"{problem}.*auth\.token_url"):
            await build_credential(read(OAUTH2), [scheme], http, trusted=True, origin=origin).prove(ADA)
    assert oauth.requests == []


async def test_a_card_is_read_without_a_token_that_cannot_be_had_yet(agent):
    for auth in (OAUTH2, {"type": "forward"}, {"type": "authorization_code"} | CLIENT):
        assert "Authorization" not in await agent.caller(auth)(None)
    with pytest.raises(Failed, match=r"auth\.token_url"):
        await agent.caller(OAUTH2)(ADA)


async def test_each_users_token_is_exchanged_for_their_own(agent, oauth):
    auth = {"type": "token_exchange", "token_url": f"{oauth.url}/token", "audience": "orders"} | CLIENT
    call = agent.caller(auth, Scheme("oauth2", scopes=("everything",)))
    for user in [ADA, Asker("2", token="bobs-token")] * 2:
        assert oauth.access[(await call(user))["Authorization"].split()[1]].user == user.token
    asked = [(form["grant_type"], form["audience"], form.get("scope")) for form in oauth.requests]
    assert asked == [(EXCHANGE, "orders", None)] * 2
    with pytest.raises(Failed, match="your own token"):
        await call(Asker("3"))


@pytest.mark.parametrize(
    ("status", "reply", "kind"),
    [
        (401, {"error": "invalid_client", "error_description": CLIENT_SECRET}, "denied"),
        (400, {"error": [CLIENT_SECRET]}, "denied"),
        (200, {"access_token": "planted\r\nX: y"}, "protocol"),
        (200, [], "protocol"),
        (200, {"access_token": "planted" * 200_000}, "too_large"),
        (503, {}, "busy"),
        (307, {}, "denied"),
        (None, {}, "unreachable"),
    ],
)
async def test_a_token_server_at_fault_is_classified_and_never_quoted(agent, oauth, status, reply, kind):
    async def token(request):
        if status is None:
            request.transport.abort()
        return web.json_response(reply, status=status or 200, headers={"Location": f"{oauth.url}/token"})

    agent.http.policy = AddressPolicy([oauth.url.removeprefix("http://")])
    async with serve_routes(web.post("/", token)) as url:
        with pytest.raises(Failed, match="the token request") as error:
            await agent.caller(OAUTH2 | {"token_url": url})()
    assert error.value.failure.kind == kind
    assert "planted" not in repr(error.value.failure)
    assert oauth.requests == []


@pytest.fixture
async def private_ca(tmp_path, monkeypatch):
    """A CA that SSL_CERT_FILE names, and a server of its own that tells whether a certificate was shown."""
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_OPTIONAL
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    async def shown(request):
        return web.Response(text="known" if request.transport.get_extra_info("peercert") else "unknown")

    runner = web.ServerRunner(web.Server(shown), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    yield ca, f"https://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()


async def test_a_client_certificate_is_shown_from_text_or_from_a_file(private_ca, tmp_path):
    ca, url = private_ca
    mine, other = ca.issue_cert("hub.example"), ca.issue_cert("other.example")
    mine.private_key_and_cert_chain_pem.write_to_path(tmp_path / "hub.pem")
    inline = {"cert": mine.cert_chain_pems[0].bytes().decode(), "key": mine.private_key_pem.bytes().decode()}

    async def call(auth, origin=url):
        async with Http() as http:
            credential = build_credential(
                read({"type": "mtls"} | auth), (), http, trusted=True, origin=origin
            )
            async with http.request("GET", origin, Access(origin, True, credential)) as reply:
                return await reply.read(100)

    assert await call(inline) == await call({"cert_file": tmp_path / "hub.pem"}) == b"known"
    with pytest.raises(Failed, match="matching"):
        await call(inline | {"key": other.private_key_pem.bytes().decode()})
    with pytest.raises(Failed, match="No such file"):
        await call({"cert_file": tmp_path / "absent.pem"})
    with pytest.raises(Failed, match="only be shown over https"):
        await call(inline, url.replace("https", "http"))


FETCH = """
import asyncio, sys
from trunkline.net.http import Access, Http

async def main(url):
    async with Http() as http, http.request("GET", url, Access(url, True)) as reply:
        print(reply.status)

asyncio.run(main(sys.argv[1]))
"""


async def test_a_private_ca_is_trusted_by_a_process_that_starts_with_ssl_cert_file(private_ca):
    _, url = private_ca
    async with Http() as http:
        with pytest.raises(Failed, match="SSL_CERT_FILE"):
            await http.request("GET", url, Access(url, True)).__aenter__()
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", FETCH, url, stdout=asyncio.subprocess.PIPE, env=os.environ
    )
    assert (await process.communicate())[0].strip() == b"200"
