import time
from types import SimpleNamespace

import jwt
import orjson
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ed25519
from jwt.utils import base64url_encode
from pydantic import ValidationError

from tests.support.oidc import consent
from tests.support.servers import serve_routes
from trunkline.core.errors import Unauthenticated, Unavailable
from trunkline.identity.issuers import Issuer, IssuerSettings
from trunkline.identity.oidc import OidcSettings, OidcSignIn
from trunkline.identity.vault import Vault

KEY = ed25519.Ed25519PrivateKey.generate()
CALLBACK = "http://127.0.0.1:8000/signed-in"
pytestmark = pytest.mark.filterwarnings("ignore:EdDSA is deprecated")


@pytest.fixture
async def issuer(http):
    """An issuer that signs whatever a test asks for."""
    public = jwt.algorithms.OKPAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}
    it = SimpleNamespace(discovery={}, keys=["junk", {"kid": "1", "kty": "unheard-of"}, public])

    async def discovery(_):
        return web.json_response({"issuer": it.url, "jwks_uri": f"{it.url}/keys"} | it.discovery)

    async def keys(_):
        return web.json_response({"keys": it.keys})

    def token(key=KEY, algorithm="EdDSA", **claims):
        claims = {"iss": it.url, "aud": ["other", "hub"], "sub": "7", "exp": time.time() + 9000} | claims
        return jwt.encode(claims, key, algorithm, headers={"kid": "1", "vendor": "x" * 2000})

    it.token = token
    it.verifier = lambda **more: Issuer(IssuerSettings(issuer=it.url, audience="hub", **more), "hub", http)
    async with serve_routes(
        web.get("/.well-known/openid-configuration", discovery), web.get("/keys", keys)
    ) as it.url:
        yield it


async def test_a_real_providers_claims_become_an_asker(openid, http):
    await openid.set_claims(
        "ada", email="ada@acme.example", org="acme", realm={"groups": ["staff", "it"]}, n=3
    )
    settings = IssuerSettings(
        issuer=openid.url,
        audience="hub",
        claims={"tenant": "org", "role": "realm.groups", "attributes": {"floor": "n", "team": "absent"}},
        roles={"it": "admin", "staff": "agent"},
    )
    token = await openid.jwt_for("ada", "hub")
    asker = await Issuer(settings, settings.audience, http).verify(token)
    assert (asker.tenant, asker.email, asker.role) == ("acme", "ada@acme.example", "admin")
    assert (asker.attributes, asker.token) == ({"floor": "3"}, token)


async def test_only_claims_that_the_operator_named_give_a_role_or_a_tenant(issuer):
    token = issuer.token(role="admin", tenant="rival", email="boss@acme.example", email_verified=False)
    asker = await issuer.verifier().verify(token)
    assert (asker.role, asker.tenant, asker.email) == ("user", "default", None)
    mapped = issuer.verifier(claims={"role": "role"}, roles={"staff": "agent"})
    assert (await mapped.verify(token)).role == "user"


async def test_one_subject_in_two_tenants_is_two_users_and_no_tenant_is_refused(issuer):
    verifier = issuer.verifier(claims={"tenant": "org"})
    assert len({(await verifier.verify(issuer.token(org=org))).id for org in ("a", "b")}) == 2
    for org in (None, "", ["a", "b"]):
        with pytest.raises(Unauthenticated, match="one tenant"):
            await verifier.verify(issuer.token(org=org))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"aud": "other"}, "audience is 'other'"),
        ({"aud": None}, "audience"),
        ({"iss": "https://other.example"}, "is from 'https://other.example'"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "no expiry"),
        ({"nbf": 2**40}, "not valid for another"),
        ({"sub": ""}, "no subject"),
        ({"key": None, "algorithm": "none"}, "public-key"),
        ({"key": "k" * 32, "algorithm": "HS256"}, "public-key"),
        ({"key": ed25519.Ed25519PrivateKey.generate()}, "not signed by"),
        ({"padding": "x" * 20_000}, "limit"),
    ],
)
async def test_a_bad_token_is_refused_with_its_reason(issuer, change, reason):
    with pytest.raises(Unauthenticated, match=reason):
        await issuer.verifier().verify(issuer.token(**change))


async def test_a_malformed_token_is_only_ever_refused(issuer):
    verifier, (header, claims, signature) = issuer.verifier(), issuer.token().split(".")
    tokens = ["", "..", "a.b.c", "é.é.é", "\udcff.a.b", f"{header}.{claims}.é", f"{header}.W10.{signature}"]
    for name in ("alg", "kid", "crit", "b64", "typ", "jwk"):
        for value in (None, 1, False, "RS256", [], [[]], [1], {}, orjson.loads("[" * 200 + "]" * 200)):
            odd = base64url_encode(orjson.dumps({"alg": "EdDSA", "kid": "1", name: value})).decode()
            tokens.append(f"{odd}.{claims}.{signature}")
    deep = base64url_encode(b'{"iss":' + b"[" * 1020 + b"]" * 1020 + b"}").decode()
    for token in [*tokens, f"{header}.{deep}.{signature}"]:
        with pytest.raises(Unauthenticated):
            await verifier.verify(token)


async def test_withdrawing_a_key_ends_its_tokens(issuer, later):
    verifier, token = issuer.verifier(), issuer.token()
    await verifier.verify(token)
    issuer.keys = []
    later(301)
    with pytest.raises(Unauthenticated, match="not signed by"):
        await verifier.verify(token)


async def test_discovery_cannot_lead_to_a_private_address_but_the_operator_can(issuer, hub):
    elsewhere = issuer.discovery["jwks_uri"] = f"{hub.url}/.well-known/jwks.json"
    with pytest.raises(Unavailable, match=r"network\.allow"):
        await issuer.verifier().verify(issuer.token())
    assert hub.fetches == 0
    with pytest.raises(Unauthenticated, match="not signed by"):
        await issuer.verifier(jwks_url=elsewhere).verify(issuer.token())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"audience": None}, "audience"),
        ({"issuer": "acme"}, "set jwks_url"),
        ({"roles": {"a": "b"}}, "claims.role"),
        ({"tenant": "a", "claims": {"tenant": "org"}}, "not both"),
    ],
)
def test_settings_that_cannot_work_are_refused(change, reason):
    with pytest.raises(ValidationError, match=reason):
        IssuerSettings(**{"issuer": "https://id.example", "audience": "hub"} | change)


@pytest.fixture
def sign_in(openid, http):
    settings = {"issuer": openid.url, "client_id": "hub", "client_secret": "s"}
    return lambda **more: OidcSignIn(OidcSettings(**settings, **more), http, Vault("key"))


async def test_a_sign_in_begins_on_one_replica_and_ends_once_on_another(sign_in):
    url, cookie = await sign_in().begin(CALLBACK)
    callback = (await consent(url, "grace@acme.example")).query
    # The token lacks this attribute, so user info is asked too.
    other = sign_in(tenant="acme", claims={"attributes": {"team": "team"}})
    asker = (await other.finish(cookie, callback["state"], callback["code"])).asker
    assert (asker.email, asker.tenant, asker.role) == ("grace@acme.example", "acme", "user")
    with pytest.raises(Unauthenticated, match="already used"):
        await other.finish(cookie, callback["state"], callback["code"])


async def test_a_sign_in_ends_only_in_the_browser_that_began_it_and_in_time(sign_in, later):
    flow = sign_in()
    (my_url, my_cookie), (their_url, _) = await flow.begin(CALLBACK), await flow.begin(CALLBACK)
    mine, theirs = (await consent(my_url, "me")).query, (await consent(their_url, "them")).query
    for cookie in (my_cookie, "", "junk", Vault("key").seal("another secret")):
        with pytest.raises(Unauthenticated, match="another browser"):
            await flow.finish(cookie, theirs["state"], theirs["code"])
    with pytest.raises(Unauthenticated, match="another sign-in"):
        await flow.finish(my_cookie, mine["state"], theirs["code"])
    later(1000)
    with pytest.raises(Unauthenticated, match="expired"):
        await flow.finish(my_cookie, mine["state"], mine["code"])
