import pytest

from tests.support.accounts import served
from trunkline import Hub
from trunkline.core.errors import ConfigError

METADATA = "/.well-known/oauth-protected-resource"
HUB = "https://hub.example"


@pytest.mark.parametrize("prefix", ["", "/assistant"])
async def test_each_document_names_its_own_resource_and_the_issuers_whatever_the_host_header(prefix):
    public_url = HUB + prefix
    issuers = [
        {"issuer": "batch", "audience": "hub", "jwks_url": "https://batch.example/keys"},
        {"issuer": "https://old.example", "audience": "hub"},
        {
            "issuer": "https://id.example/",
            "audience": f"{public_url}/mcp",
            "scopes": ["mcp", "api://hub/use"],
        },
        {"issuer": "https://id.example/", "audience": "hub"},
    ]
    async with served({"public_url": public_url, "auth": {"issuers": issuers}}) as site:
        client = site.client(Host="other.example")
        for path in ("", "/mcp", "/a2a", "/v1"):
            for suffix in (path, prefix + path):
                assert (await client.get(METADATA + suffix)).json()["resource"] == public_url + path
        document = (await client.get(f"{METADATA}/mcp")).json()
        refused = await client.post("/mcp", json={})
        assert [(await client.get(METADATA + end)).status_code for end in ("/other", "mcp")] == [404, 404]

    assert document["authorization_servers"] == ["https://id.example/", "https://old.example"]
    assert document["scopes_supported"] == ["mcp", "api://hub/use"]
    assert (refused.status_code, refused.headers["www-authenticate"]) == (
        401,
        f'Bearer resource_metadata="{public_url}{METADATA}/mcp", scope="mcp api://hub/use"',
    )


async def test_a_token_for_another_audience_is_challenged(openid):
    config = {"public_url": HUB, "auth": {"issuers": [{"issuer": openid.url, "audience": f"{HUB}/mcp"}]}}
    async with served(config) as site:
        right = await site.client(await openid.jwt_for("ann", f"{HUB}/mcp")).get("/mcp")
        wrong = await site.client(await openid.jwt_for("ann", "https://other.example/mcp")).get("/mcp")

    assert (right.status_code, wrong.status_code) == (405, 401)
    assert wrong.headers["www-authenticate"].startswith('Bearer error="invalid_token", resource_metadata=')
    assert "audience" in wrong.json()["error"]["message"]


async def test_a_hub_without_issuers_sends_no_client_to_sign_in():
    async with served() as site:
        assert (await site.client().get(f"{METADATA}/mcp")).status_code == 404
        assert (await site.client().post("/mcp", json={})).headers["www-authenticate"] == "Bearer"


def test_a_scope_that_would_break_the_challenge_is_refused():
    with pytest.raises(ConfigError, match="scopes"):
        Hub({"auth": {"issuers": [{"issuer": "https://id.example", "audience": "a", "scopes": ['a"b']}]}})
