"""Which other sites may call the hub, and frame its pages."""

import re

import pytest

from tests.support.accounts import served
from tests.support.embedding import company_app
from tests.support.hubs import NO_ACCOUNTS, FakeAgent
from trunkline import ConfigError, Hub

ALLOWED = "Access-Control-Allow-Origin"
RUN = {"threadId": "t", "runId": "r", "messages": [{"id": "1", "role": "user", "content": "@orders Hi"}]}


@pytest.fixture
async def site():
    async with company_app() as app, served(app.config, agents=[FakeAgent("orders")]) as site:
        site.app = app
        yield site


async def test_only_a_listed_origin_may_read_replies_of_any_status_and_never_with_cookies(site, monkeypatch):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    monkeypatch.setattr(site.hub.threads, "latest", None)
    for origin, allowed in [(site.app.url, site.app.url), ("http://127.0.0.1:1", None), ("null", None)]:
        client = site.client(site.app.token("ann"), Origin=origin, Connection="close")
        replies = [
            await client.options("/agui", headers=asking),
            await client.post("/agui", json=RUN),
            await client.post("/agui", json={}),
            await client.get("/api/me", headers={"Authorization": "Bearer a.b.c"}),
            await client.get("/api/threads"),
        ]
        assert [reply.status_code for reply in replies] == [200 if allowed else 400, 200, 400, 401, 500]
        assert {reply.headers.get(ALLOWED) for reply in replies} == {allowed}
        assert not any("Access-Control-Allow-Credentials" in reply.headers for reply in replies)


async def test_a_session_counts_neither_in_the_frame_nor_from_a_listed_origin(site):
    browser = await site.browser(await site.user("ann@a.example"))
    same_site = {"Origin": site.app.url, "Sec-Fetch-Site": "same-site"}

    for headers in (same_site, {"Trunkline-Embedded": "true"}):
        for path in ("/api/me", "/api/threads", "/"):
            assert (await browser.get(path, headers=headers)).status_code == 401
        assert (await browser.post("/agui", json=RUN, headers=headers)).status_code == 401
    await browser.delete("/api/session", headers=same_site)
    assert (await browser.get("/api/threads")).status_code == 200


async def test_loopback_does_not_vouch_for_a_listed_origin():
    origin = "http://127.0.0.1:1"
    async with served(NO_ACCOUNTS | {"doors": {"embed": {"origins": [origin]}}}) as site:
        for headers in ({"Origin": origin}, {"Trunkline-Embedded": "true"}):
            for key in (None, "any"):
                assert (await site.client(key, **headers).get("/api/threads")).status_code == 401
        assert (await site.client().get("/api/threads")).status_code == 200


async def test_only_the_embedded_page_can_be_framed(site):
    admin = await site.user("ann@a.example", role="admin")
    for path in ("/embed", "/", "/admin", "/signin"):
        headers = (await admin.get(path)).headers
        ancestors = re.search("frame-ancestors ([^;]*)", headers["Content-Security-Policy"])[1]
        expected = (f"{site.app.url} {site.app.other_site}", None) if path == "/embed" else ("'none'", "DENY")
        assert (ancestors, headers.get("X-Frame-Options")) == expected


async def test_a_hub_with_no_origins_offers_nothing():
    async with served() as site:
        for path in ("/embed", "/embed.js"):
            reply = await site.client(Origin="http://127.0.0.1:1").get(path)
            assert (reply.status_code, reply.headers.get(ALLOWED)) == (404, None)
            assert "doors.embed.origins" in reply.json()["error"]


@pytest.mark.parametrize(
    ("origin", "advice"),
    [
        ("https://a.example/", "Write https://a.example$"),
        ("https://a.example/app", "no path"),
        ("*", "List each site"),
        ("https://*.a.example", "List each site"),
        ("a.example", "SCHEME://HOST"),
        ("null", "SCHEME://HOST"),
    ],
)
def test_a_mistaken_origin_is_refused_at_the_start(origin, advice):
    with pytest.raises(ConfigError, match=rf"doors\.embed\.origins\[0\].*{advice}"):
        Hub({"doors": {"embed": {"origins": [origin]}}})


def test_an_origin_is_compared_as_a_browser_writes_it():
    hub = Hub({"doors": {"embed": {"origins": ["HTTPS://Bücher.example:443"]}}})
    assert hub.config.doors.embed.origins == ["https://xn--bcher-kva.example"]
