import asyncio
import time

import pytest

from tests.support.accounts import PASSWORD, served
from tests.support.servers import until
from trunkline.hub.accounts.passwords import GUESSES_AT_ONE_USER, GUESSES_FROM_ONE_NETWORK

ANN = "ann@example.com"


def token_of(link):
    return link.partition("/setup#")[2]


async def whoami(client):
    return (await client.get("/api/me")).json()["user"]


def sign_in(client, email=ANN, password=PASSWORD, **more):
    return client.post("/api/session", json={"email": email, "password": password, **more})


def at(site, address):
    """A client behind a proxy on this machine."""
    return site.client(**{"X-Forwarded-For": address})


async def test_the_first_link_creates_one_admin_and_ends_all_such_links(site):
    tokens = [token_of(await site.hub.accounts.setup_link()) for _ in "12"]
    browsers = [site.client() for _ in tokens]
    assert (await browsers[0].get("/api/me")).json()["needs_setup"]
    assert (await browsers[0].post("/api/setup/check", json={"token": tokens[0]})).json()["first"]

    replies = await asyncio.gather(
        *(
            browser.post(
                "/api/setup", json={"token": token, "email": f"{token[:9]}@x.example", "password": PASSWORD}
            )
            for browser, token in zip(browsers, tokens, strict=True)
        )
    )

    assert sorted(reply.status_code for reply in replies) == [204, 404]
    assert [user["role"] for browser in browsers if (user := await whoami(browser))] == ["admin"]
    assert await site.hub.accounts.setup_link() is None
    assert not (await site.client().get("/api/me")).json()["needs_setup"]


async def test_the_first_link_dies_when_the_operator_makes_an_admin(quick_site):
    token = token_of(await quick_site.hub.accounts.setup_link())
    await quick_site.user(ANN, role="admin")
    late = {"token": token, "email": "eve@example.com", "password": PASSWORD}
    assert (await quick_site.client().post("/api/setup", json=late)).status_code == 404


async def test_an_invitation_survives_a_bad_password_and_works_once(site):
    admin, browser = await site.user("boss@example.com", "acme", "admin"), site.client()
    new = {"email": " Ann@Example.com ", "role": "clerk", "attributes": {"region": "west"}}
    token = token_of((await admin.post("/api/users", json=new)).json()["link"])
    assert (await admin.post("/api/users", json={"email": ANN})).status_code == 409

    short = await browser.post("/api/setup", json={"token": token, "password": "short"})
    assert (short.status_code, short.json()) == (400, {"error": "A password has 12 to 1024 characters."})
    chosen = {"token": token, "password": PASSWORD, "email": "other@example.com", "tenant": "rival"}
    assert (await browser.post("/api/setup", json=chosen)).status_code == 204

    assert (await whoami(browser)).items() >= (new | {"email": ANN, "tenant": "acme"}).items()
    assert (await site.client().post("/api/setup", json=chosen)).status_code == 404


async def test_signing_out_ends_the_session_and_not_just_its_cookie(site):
    await site.browser(await site.user(ANN))
    await sign_in(browser := site.client(), "ANN@example.com ")
    copy = site.client(Cookie=f"trunkline_session={browser.cookies['trunkline_session']}")
    assert (await whoami(copy))["email"] == ANN

    await browser.delete("/api/session")

    assert await whoami(browser) is None
    assert (await copy.get("/api/threads")).status_code == 401


async def test_a_session_expires():
    async with served({"auth": {"session_hours": 0.0001}}) as site:
        link = await site.hub.accounts.setup_link()
        body = {"token": token_of(link), "email": ANN, "password": PASSWORD}
        cookie = (await site.client().post("/api/setup", json=body)).headers["set-cookie"].partition(";")[0]

        async def refused():
            return (await site.client(Cookie=cookie).get("/api/threads")).status_code == 401

        assert cookie.startswith("trunkline_session=")
        await until(refused)


async def test_a_refusal_does_not_tell_whether_the_user_exists(quick_site):
    await quick_site.browser(await quick_site.user(ANN))
    await quick_site.user("keys-only@example.com")
    emails = ANN, "keys-only@example.com", "nobody@example.com"
    replies = [await sign_in(quick_site.client(), email, "") for email in emails]
    assert {(reply.status_code, reply.text) for reply in replies} == {
        (401, '{"error":"The e-mail or the password is wrong."}')
    }


async def test_one_e_mail_can_be_in_several_tenants(site):
    for tenant, password in (("a", PASSWORD), ("b", PASSWORD), ("c", "quite another one")):
        await site.browser(await site.user(ANN, tenant), password)
    browser = site.client()

    unclear = await sign_in(browser)
    assert unclear.status_code == 409
    assert ": a, b." in unclear.text
    await sign_in(browser, tenant="b")
    assert (await whoami(browser))["tenant"] == "b"
    await sign_in(browser, password="quite another one")
    assert (await whoami(browser))["tenant"] == "c"
    assert (await sign_in(browser, tenant="c")).status_code == 401


async def refusals(admin):
    entries = (await admin.get("/api/audit")).json()["entries"]
    return [entry["details"]["address"] for entry in entries if entry["action"] == "session.refused"]


async def test_a_tenant_that_invites_an_address_sees_none_of_its_failed_sign_ins(quick_site):
    rival = await quick_site.user("boss@rival.example", "rival", "admin")
    await rival.post("/api/users", json={"email": ANN})
    await quick_site.browser(ann := await quick_site.user(ANN, "acme", "admin"))

    await sign_in(at(quick_site, "192.0.2.7"), password="a typing mistake")

    assert await until(lambda: refusals(ann)) == ["192.0.2.7"]
    assert await refusals(rival) == []


async def test_nor_does_one_that_chooses_the_password_itself(quick_site, caplog):
    browser = await quick_site.browser(ann := await quick_site.user(ANN, "acme", "admin"))
    await quick_site.browser(rival := await quick_site.user(ANN, "rival", "admin"), "the rival's own choice")

    await sign_in(at(quick_site, "192.0.2.7"), password="a typing mistake")
    await sign_in(at(quick_site, "192.0.2.8"), password="a typing mistake", tenant="acme")
    await sign_in(browser, password="a typing mistake")

    async def both():
        return sorted(await refusals(ann)) == ["127.0.0.1", "192.0.2.8"]

    await until(both)
    assert await refusals(rival) == []
    assert "192.0.2.7" in caplog.text


async def test_a_password_is_the_same_however_its_accents_are_typed(quick_site):
    await quick_site.browser(await quick_site.user(ANN), "caf\u00e9 au lait, merci")
    assert (await sign_in(quick_site.client(), password="cafe\u0301 au lait, merci")).status_code == 204


async def test_a_guesser_is_throttled_and_the_user_is_not(site):
    await site.browser(await site.user(ANN))
    guesser = at(site, "192.0.2.1")

    guesses = await asyncio.gather(
        *(sign_in(guesser, password=str(n)) for n in range(GUESSES_AT_ONE_USER + 5))
    )

    assert [reply.status_code for reply in guesses].count(401) == GUESSES_FROM_ONE_NETWORK
    right = await sign_in(guesser)
    assert right.status_code == 429
    assert 0 < int(right.headers["Retry-After"]) <= 60
    assert (await sign_in(at(site, "192.0.2.2"))).status_code == 204


async def test_guesses_from_many_places_do_not_shut_out_a_browser_that_is_known(quick_site):
    browser = await quick_site.browser(await quick_site.user(ANN))
    others = await quick_site.browser(await quick_site.user("eve@example.com"))
    await browser.delete("/api/session")

    for n in range(2 * GUESSES_AT_ONE_USER):
        if (await sign_in(at(quick_site, f"192.0.2.{n}"), password="wrong")).status_code == 429:
            break

    assert (await sign_in(others, password="wrong")).status_code == 429
    assert (await sign_in(browser)).status_code == 204


async def test_right_passwords_are_never_throttled(quick_site):
    await quick_site.browser(await quick_site.user(ANN))
    for _ in range(GUESSES_FROM_ONE_NETWORK + 2):
        assert (await sign_in(quick_site.client())).status_code == 204


async def test_a_new_password_ends_the_other_sessions(site):
    ann = await site.user(ANN)
    laptop, phone = await site.browser(ann), site.client()
    await sign_in(phone)
    change = {"current": PASSWORD, "password": "something else entirely"}
    assert (await laptop.post("/api/me/password", json=change | {"current": "guess"})).status_code == 403

    await laptop.post("/api/me/password", json=change)

    assert await whoami(laptop)
    assert await whoami(phone) is None
    assert (await sign_in(phone)).status_code == 401
    await site.browser(ann, "set by a reset link")
    assert await whoami(laptop) is None


async def test_an_old_link_is_refused(quick_site, monkeypatch):
    token, later = token_of(await quick_site.hub.accounts.setup_link()), time.time() + 4 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await quick_site.client().post("/api/setup/check", json={"token": token})).status_code == 404


async def test_passwords_can_be_switched_off():
    async with served({"auth": {"passwords": False}}) as site:
        admin = await site.user("boss@example.com", role="admin")
        added = (await admin.post("/api/users", json={"email": ANN})).json()
        assert added["link"] is None
        assert (await admin.post(f"/api/users/{added['id']}/link")).status_code == 403
        assert (await sign_in(site.client())).status_code == 403


@pytest.mark.parametrize("public_url", [None, "https://hub.example"])
async def test_cookies_are_hidden_from_scripts_and_secure_over_https(public_url):
    async with served({"public_url": public_url}) as site:
        body = {"token": token_of(await site.hub.accounts.setup_link()), "email": ANN, "password": PASSWORD}
        cookies = (await site.client().post("/api/setup", json=body)).headers.get_list("set-cookie")
    assert cookies
    for cookie in cookies:
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie
        assert ("Secure" in cookie) == cookie.startswith("__Host-") == bool(public_url)
