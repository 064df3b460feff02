import pytest

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from trunkline import Asker

HELLO = {"message": "Hello"}
FOREIGN = [
    {"Origin": "https://other.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
]
NOT_LOCAL = [{"Host": "other.example"}, {"Host": "127.0.0.1.other.example"}, {"X-Forwarded-For": "192.0.2.1"}]
GOLD, CLERK = Asker("gold", "shop", role="customer"), Asker("a clerk", "shop", role="clerk")


@pytest.fixture
async def shop(quick_site):
    quick_site.hub.accounts.allow_guests([(GOLD, "Gold customer"), (CLERK, "Clerk")], GOLD)
    return quick_site


async def test_another_site_cannot_write_with_a_users_cookie(quick_site):
    ann = await quick_site.user("ann@example.com")
    browser, again = await quick_site.browser(ann), {"email": "ann@example.com", "password": PASSWORD}
    for headers in FOREIGN:
        assert (await browser.post("/api/chat", json=HELLO, headers=headers)).status_code == 403
        assert (await browser.delete("/api/session", headers=headers)).status_code == 403
        assert (
            await quick_site.client().post("/api/session", json=again, headers=headers)
        ).status_code == 403
    assert (await browser.get("/api/threads", headers={"Sec-Fetch-Site": "cross-site"})).json() == []

    for headers in ({"Origin": quick_site.url}, {"Sec-Fetch-Site": "same-origin"}):
        assert (await browser.post("/api/chat", json=HELLO, headers=headers)).status_code == 200
    assert (await ann.post("/api/chat", json=HELLO, headers=FOREIGN[0])).status_code == 200


async def test_a_session_is_not_a_key_nor_a_key_a_session(quick_site):
    ann = await quick_site.user("ann@example.com")
    secret = (await quick_site.browser(ann)).cookies["trunkline_session"]
    for client in (quick_site.client(secret), quick_site.client(Cookie=f"trunkline_session={ann.key}")):
        assert (await client.get("/api/threads")).status_code == 401


async def test_without_accounts_only_this_machines_own_pages_and_programs_get_in():
    config = {"auth": {"mode": "none"}, "limits": {"turns_per_minute": {"user": 1, "tenant": 1}}}
    async with served(config) as site:
        client = site.client("dummy")
        for headers in FOREIGN + NOT_LOCAL:
            assert (await client.post("/api/chat", json=HELLO, headers=headers)).status_code == 403
        assert (await client.get("/api/threads", headers=NOT_LOCAL[0])).status_code == 403
        for headers in ({}, {"Host": "localhost:80"}, {"Host": "[::1]:80"}, {"Origin": site.url}):
            assert (await client.post("/api/chat", json=HELLO, headers=headers)).status_code == 200
        assert (await client.get("/api/me")).json()["via"] == "local"
        assert (await client.post("/api/keys", json={})).status_code == 409
        assert await site.hub.accounts.setup_link() is None


async def test_sample_users_need_no_sign_in_and_keep_their_threads_apart(shop):
    browser = shop.client()
    thread = (await browser.post("/api/chat", json=HELLO)).json()["thread_id"]
    me = (await browser.get("/api/me")).json()
    assert (me["user"]["id"], [each["label"] for each in me["samples"]]) == (
        "gold",
        ["Gold customer", "Clerk"],
    )

    await browser.post("/api/me/sample", json={"id": CLERK.id})

    assert (await browser.get("/api/me")).json()["user"]["role"] == "clerk"
    assert (await browser.get(f"/api/threads/{thread}")).status_code == 404
    for name, status in (("gold", 200), ("nobody", 401)):
        reply = await browser.get(f"/api/threads/{thread}", headers={"Trunkline-Sample-User": name})
        assert reply.status_code == status
    assert await shop.hub.accounts.setup_link() is None


async def test_sample_users_are_only_for_this_machine_and_real_keys_still_work(shop):
    ann = await shop.user("ann@example.com")
    for headers in FOREIGN + NOT_LOCAL:
        assert (await shop.client().post("/api/chat", json=HELLO, headers=headers)).status_code == 403
    assert (await ann.get("/api/me", headers=NOT_LOCAL[0])).json()["user"]["email"] == "ann@example.com"
    assert (await shop.client("dummy").get("/api/me")).json()["via"] == "sample"
    assert (await shop.client(ann.key + "0").get("/api/me")).status_code == 401


async def test_suggestions_are_the_operators_or_come_from_the_users_own_agents():
    agents = [
        FakeAgent("orders", examples=["Where is it?", "Cancel it"]),
        {"agent": FakeAgent("payroll", examples=["Pay everyone"]), "roles": ["manager"]},
    ]
    async with served({"assistant": {"suggestions": {"clerk": ["What is due?"]}}}, agents=agents) as site:
        for role, expected in {
            "clerk": ["What is due?"],
            "user": ["Where is it?", "Cancel it"],
            "manager": ["Where is it?", "Pay everyone", "Cancel it"],
        }.items():
            user = await site.user(f"{role}@example.com", role=role)
            assert (await user.get("/api/me")).json()["suggestions"] == expected
        assert (await site.client().get("/api/me")).json()["suggestions"] == []
