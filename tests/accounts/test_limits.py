import time

import pytest

from tests.support.accounts import served
from tests.support.model_server import model_server
from tests.support.servers import until

TOKENS_A_TURN = 1107


@pytest.fixture
def model():
    with model_server(lambda _: "Hello.") as server:
        yield server.settings


def ask(client):
    return client.post("/api/chat", json={"message": "Hello"})


async def statuses(client, count):
    return [(await ask(client)).status_code for _ in range(count)]


async def test_each_rate_limit_is_a_429_that_names_it_and_stores_nothing():
    async with served({"limits": {"turns_per_minute": {"key": 1, "user": 2, "tenant": 3}}}) as site:
        keys = [await site.user(f"{name}@example.com") for name in ("ann", "ann", "ann", "bob", "cat")]
        for client, refusal in (
            (keys[0], None),
            (keys[0], "This API key reached the limit of 1 "),
            (keys[1], None),
            (keys[2], "You reached the limit of 2 "),
            (keys[3], None),
            (keys[4], "Your organisation reached the limit of 3 "),
            (await site.user("ann@example.com", "other"), None),
        ):
            reply = await ask(client)
            assert reply.status_code == (429 if refusal else 200)
            if refusal:
                assert reply.json()["error"].startswith(refusal)
                assert 0 < int(reply.headers["Retry-After"]) <= 60
        assert len((await keys[0].get("/api/threads")).json()) == 2


async def test_waiting_as_long_as_told_is_enough(monkeypatch):
    async with served({"limits": {"turns_per_minute": {"key": 2}}}) as site:
        ann = await site.user("ann@example.com")
        assert await statuses(ann, 5) == [200, 200, 429, 429, 429]
        await site.hub.accounts.share()
        wait, clock = int((await ask(ann)).headers["Retry-After"]), time.time
        monkeypatch.setattr(time, "time", lambda: clock() + wait)
        assert await statuses(ann, 2) == [200, 429]


async def test_the_defaults_let_one_key_send_hundreds_of_turns_at_once(quick_site):
    asker = (await quick_site.user("ann@example.com")).asker
    turns = [await quick_site.hub.ask("Hello", user=asker) for _ in range(400)]
    assert {turn.outcome for turn in turns} == {"completed"}


async def test_a_tenants_own_limits_replace_only_what_they_name():
    general = {"turns_per_minute": {"key": 1, "user": 2}, "tokens_per_month": 500}
    async with served({"limits": general | {"tenants": {"big": {"turns_per_minute": {"key": 0}}}}}) as site:
        ann = await site.user("ann@example.com", "big", "admin")
        assert await statuses(ann, 3) == [200, 200, 429]
        assert (await ann.get("/api/budget")).json()["limit"] == 500


async def test_a_rate_limit_holds_across_replicas(database_url):
    config = {"database": database_url, "limits": {"turns_per_minute": {"key": 3}}}
    async with served(config) as one, served(config) as two:
        here = await one.user("ann@example.com")
        there = two.client(here.key)
        assert await statuses(here, 3) == [200] * 3
        await one.hub.accounts.share()
        await ask(there)  # the overshoot: this replica has not heard of the key yet
        await two.hub.accounts.share()

        refused = await ask(there)

        assert refused.status_code == 429


async def test_a_budget_holds_across_replicas_and_restarts(database_url, model):
    config = {"database": database_url, "model": model, "limits": {"tokens_per_month": 2 * TOKENS_A_TURN}}
    async with served(config) as one, served(config) as two:
        here = await one.user("ann@example.com", role="admin")
        there = two.client(here.key)
        assert await statuses(here, 3) == [200, 200, 429]

        async def heard():
            return (await there.get("/api/budget")).json()["used"] == 2 * TOKENS_A_TURN

        await until(heard)
        refused = await ask(there)
        assert (refused.status_code, "budget of 2,214 tokens" in refused.text) == (429, True)
        assert 0 < int(refused.headers["Retry-After"]) <= 31 * 24 * 3600
        other = await two.user("bob@example.com", "other", "admin")
        assert await statuses(other, 1) == [200]
    async with served(config) as again:
        assert await statuses(again.client(here.key), 1) == [429]
        assert (await again.client(other.key).get("/api/budget")).json()["used"] == TOKENS_A_TURN


async def test_an_admin_can_lower_the_budget_but_not_raise_it(model):
    async with served({"model": model, "limits": {"tokens_per_month": 10_000}}) as site:
        ann = await site.user("ann@example.com", role="admin")
        assert (await ann.put("/api/budget", json={"tokens": 10_001})).status_code == 400
        assert (await ann.put("/api/budget", json={"tokens": 1})).json()["limit"] == 1
        assert await statuses(ann, 2) == [200, 429]
        await ann.put("/api/budget", json={"tokens": None})
        assert await statuses(ann, 1) == [200]
        await ann.put("/api/budget", json={"tokens": 0})
        assert await statuses(ann, 1) == [429]


async def test_a_budget_starts_again_each_month(model, monkeypatch):
    async with served({"model": model, "limits": {"tokens_per_month": 1}}) as site:
        ann = await site.user("ann@example.com")
        await ask(ann)
        wait, clock = int((await ask(ann)).headers["Retry-After"]), time.time
        monkeypatch.setattr(time, "time", lambda: clock() + wait)
        assert await statuses(ann, 2) == [200, 429]
