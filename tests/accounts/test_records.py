import time

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.model_server import model_server
from tests.support.servers import until
from trunkline import Failure

DAY = 24 * 3600


@pytest.fixture
async def busy(database_url):
    """Ann has asked the model twice and two agents once each; her admin has asked the model once."""
    with model_server(lambda _: "Hello.") as model:
        prices = {"currency": "EUR", "models": {"test-model": {"input": 2, "output": 10}}}
        config = {"database": database_url, "model": model.settings, "prices": prices}
        agents = [FakeAgent("orders"), FakeAgent("broken", Failure("agent", "it failed"))]
        async with served(
            config | {"retention": {"thread_days": 10, "record_days": 20}}, agents=agents
        ) as site:
            site.boss, site.ann = (
                await site.user("boss@example.com", role="admin"),
                await site.user("ann@example.com"),
            )
            for client, agent in [
                (site.boss, None),
                *((site.ann, a) for a in (None, None, "orders", "broken")),
            ]:
                await client.post("/api/chat", json={"message": "A private question", "agent": agent})
            yield site


async def usage(client, by, *columns):
    rows = (await client.get(f"/api/usage?by={by}")).json()["rows"]
    return {row["name"]: [row[column] for column in columns] for row in rows}


async def test_usage_is_counted_by_user_key_model_and_agent(busy):
    assert await usage(busy.boss, "user", "turns", "input_tokens", "output_tokens", "cost") == {
        "boss@example.com": [1, 1100, 7, 0.00227],
        "ann@example.com": [4, 2200, 14, 0.00454],
    }
    assert await usage(busy.boss, "model", "turns", "cost") == {"test-model": [3, 0.00681], "": [2, None]}
    assert await usage(busy.boss, "agent", "calls", "failed") == {"orders": [1, 0], "broken": [1, 1]}
    own = (await busy.ann.get("/api/usage?by=key")).json()
    assert [(row["id"], row["turns"]) for row in own["rows"]] == [(busy.ann.asker.key_id, 4)]
    assert own["currency"] == "EUR"
    assert own["rows"][0]["day"] == time.strftime("%Y-%m-%d", time.gmtime())


async def test_the_audit_log_pages_through_sign_ins_changes_and_delegations(busy):
    await busy.browser(busy.ann)
    await busy.boss.patch(f"/api/users/{busy.ann.asker.id}", json={"role": "clerk"})
    await busy.client().post("/api/session", json={"email": "ann@example.com", "password": "wrong"})

    async def whole():
        entries = (await busy.boss.get("/api/audit")).json()["entries"]
        return entries if entries[0]["action"] == "session.refused" else None

    entries, paged, cursor = await until(whole), [], ""
    while cursor is not None:
        page = (await busy.boss.get("/api/audit", params={"limit": 2, "cursor": cursor})).json()
        paged, cursor = paged + page["entries"], page["next"]

    assert paged == entries
    assert {(entry["actor"], entry["action"], entry["subject"]) for entry in entries} >= {
        ("operator", "user.added", "ann@example.com"),
        ("ann@example.com", "agent.called", "orders"),
        ("ann@example.com", "session.opened", "ann@example.com"),
        ("boss@example.com", "user.changed", "ann@example.com"),
    }
    assert "private question" not in str(entries)
    calls = (await busy.boss.get("/api/audit?kind=delegations")).json()["entries"]
    assert [entry["details"]["outcome"] for entry in calls] == ["failed", "completed"]


async def test_an_export_holds_all_of_the_users_threads_and_no_others(busy):
    export = (await busy.ann.get("/api/me/export")).json()
    listed = (await busy.ann.get("/api/threads")).json()
    assert len(listed) == 4
    assert export["threads"] == [
        (await busy.ann.get(f"/api/threads/{each['thread_id']}")).json() for each in listed
    ]


async def test_retention_takes_threads_and_records_each_in_their_time(busy, monkeypatch):
    clock = time.time

    async def left_after(days):
        monkeypatch.setattr(time, "time", lambda: clock() + days * DAY)
        await busy.hub.accounts.sweep()
        return (
            len((await busy.ann.get("/api/threads")).json()),
            len((await busy.boss.get("/api/audit")).json()["entries"]),
            len((await busy.boss.get("/api/usage")).json()["rows"]),
        )

    assert [await left_after(days) for days in (9, 11, 21)] == [(4, 6, 2), (0, 6, 2), (0, 0, 0)]


async def test_by_default_everything_is_kept(quick_site, monkeypatch):
    ann, clock = await quick_site.user("ann@example.com"), time.time
    await ann.post("/api/chat", json={"message": "Hello"})
    monkeypatch.setattr(time, "time", lambda: clock() + 10_000 * DAY)
    await quick_site.hub.accounts.sweep()
    assert len((await ann.get("/api/threads")).json()) == 1
