import asyncio
from contextlib import AsyncExitStack
from time import time

import pytest

from tests.notifications.refunds import PRIVATE, ask_managers, decide, refunds, settled
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.mail import link_in
from tests.support.servers import free_port, until
from trunkline import Approval, Failure
from trunkline.hub.fleet import outages
from trunkline.hub.notifications import alerts, audience
from trunkline.hub.notifications.channels import Channel


async def test_those_who_may_decide_are_told_and_then_the_asker(config, mail, hook):
    async with served(config, agents=[refunds]) as site:
        boss = await site.user("boss@example.com", role="admin")
        ann, max_, gone = [
            await site.user(f"{name}@example.com", role="managers") for name in ("ann", "max", "gone")
        ]
        member = await site.user("member@example.com")
        await site.user("bystander@example.com")
        await site.user("rival@example.com", "rival", "managers")
        await boss.patch(f"/api/users/{member.asker.id}", json={"groups": ["managers"]})
        await boss.patch(f"/api/users/{gone.asker.id}", json={"disabled": True})

        approval = await ask_managers(ann)
        await settled(site)
        assert sorted(it["To"] for it in mail.messages) == ["max@example.com", "member@example.com"]
        request = mail.to("max@example.com")[0]
        assert "ann@example.com asks for approval of refunds / refund." in request.get_content()
        assert (await max_.get(link_in(request))).is_success
        assert len((await max_.get("/api/approvals")).json()) == 1

        await decide(max_, approval, True)
        await settled(site)
    [outcome] = mail.to("ann@example.com")
    assert "max@example.com has approved" in outcome.get_content()
    assert link_in(outcome) == f"{site.url}/threads/{approval['thread_id']}"
    [posted] = [it for it in hook.of_type("approval.requested") if it["role"]]
    assert (posted["tenant"], posted["user"]["email"]) == ("default", "ann@example.com")
    assert posted["link"] == link_in(request)
    assert PRIVATE not in str([hook.events, [(it["Subject"], it.get_content()) for it in mail.messages]])


async def test_a_refusal_and_a_later_failure_reach_the_asker_in_their_language(config, mail, hook):
    async with served(config, agents=[refunds]) as site:
        ann, boss = await site.user("ann@example.com"), await site.user("boss@example.com", role="admin")
        declined = await ask_managers(ann, locale="de")
        await mail.wait_for("boss@example.com", "An approval waits")  # Nobody else could decide.
        await decide(boss, declined, False)
        await mail.wait_for("ann@example.com", "Ihre Anfrage wurde abgelehnt")
        await decide(boss, await ask_managers(ann, f"closed {PRIVATE}"), True)
        failed = await mail.wait_for("ann@example.com", "did not go through")
        await settled(site)
    assert hook.of_type("approval.failed")[0]["outcome"] == "refused"
    assert PRIVATE not in failed.get_content() + str(hook.events)


def asking(seconds, tool="pay"):
    return FakeAgent("till", Approval("1", tool, {}, "d", PRIVATE, time() + seconds, "managers"))


async def test_the_asker_hears_of_an_expiry(config, mail, hook):
    async with served(config, agents=[asking(0.5, f"visit {PRIVATE}.example")]) as site:
        await (await site.user("ann@example.com")).post("/api/chat", json={"message": "@till pay"})
        expired = await mail.wait_for("ann@example.com", "has expired")
        await settled(site)
    assert PRIVATE not in expired.get_content() + str(hook.of_type("approval.expired")[0])


async def test_a_large_group_is_bounded_and_a_door_can_add_a_channel(database_url, monkeypatch, caplog):
    monkeypatch.setattr(audience, "MAX_RECIPIENTS", 3)
    told = []

    class Pager(Channel):
        name = label = "pager"

        def reaches(self, user):
            return True

        def carries(self, connection, thread_id):
            return True

        async def send(self, user, notification):
            told.append((user.email, notification.type))

    async with served({"database": database_url}, agents=[refunds]) as site:
        site.hub.notifications.register(Pager())
        managers = [await site.user(f"{number}@example.com", role="managers") for number in range(6)]
        await site.browser(managers[5])
        approval = await ask_managers(await site.user("ann@example.com"))
        await settled(site)
        await decide(managers[4], approval, True)
        await settled(site)
    assert len(told) == 3 and ("5@example.com", "approval.requested") in told
    assert "only the 3 who signed in last are told" in caplog.text


async def test_the_end_of_a_background_task(config, mail, hook):
    worker = TaskAgent()
    worker.release.clear()
    async with worker.serving():
        config |= {"agents": [{"url": worker.url, "slow": True}], "delegation": {"foreground": 0}}
        async with served(config) as site:
            ann = await site.user("ann@example.com")
            turn = (await ann.post("/api/chat", json={"message": f"@worker {PRIVATE}"})).json()
            await settled(site)
            assert mail.messages == []
            worker.release.set()
            ended = await mail.wait_for("ann@example.com", "background task has ended")
            await settled(site)
    assert link_in(ended).endswith(turn["thread_id"]) and PRIVATE not in ended.get_content()
    assert [it["outcome"] for it in hook.of_type("task.ended")] == ["completed"]


async def test_a_shared_agents_failing_is_told_once_and_only_where_it_failed(
    config, mail, hook, database_url, monkeypatch
):
    monkeypatch.setattr(alerts, "RECHECK_SECONDS", 0)
    config["database"] = database_url
    agent = FakeAgent("stock")

    async def call(replies, *clients):
        agent._replies = [replies]
        await asyncio.gather(*(it.post("/api/chat", json={"message": "@stock hi"}) for it in clients))
        await settled(one)
        return len(hook.of_type("agent.failing"))

    async with served(config, agents=[agent]) as one, served(config, agents=[agent]) as two:
        await one.user("rival@example.com", "rival", "admin")
        boss = await one.user("boss@example.com", "acme", "admin")
        there = two.client(boss.key)
        broken = Failure("failed", PRIVATE)
        assert await call(broken, boss, there) == 0
        assert await call(broken, boss, there, boss, there) == 1
        await call("Fine.", boss)
        assert [await call(broken, it) for it in (boss, there, boss)] == [1, 1, 1]
        monkeypatch.setattr(alerts, "QUIET_SECONDS", 0)
        assert await call(broken, boss, there, boss, there) == 1  # It has not answered since.
        await call("Fine.", boss)
        assert [await call(broken, it) for it in (boss, there, boss)] == [1, 1, 2]
    assert [it["To"] for it in mail.messages] == ["boss@example.com"] * 2
    assert link_in(mail.messages[0]).endswith("/admin/agents/stock") and PRIVATE not in str(hook.events)


async def test_an_agent_that_goes_down_is_told_of_without_its_address(config, mail, hook):
    worker = TaskAgent()
    async with AsyncExitStack() as up:
        await up.enter_async_context(worker.serving())
        async with served(config | {"delegation": {"retries": 0}}, agents=[worker.url]) as site:
            boss = await site.user("boss@example.com", role="admin")
            await boss.post("/api/chat", json={"message": "@worker hi"})
            await up.aclose()
            for _ in range(8):
                await boss.post("/api/chat", json={"message": "@worker hi"})
            await settled(site)
    [told] = mail.messages
    assert "calls to worker have failed" in told.get_content()
    assert worker.url not in told.get_content() + str(hook.events)


async def test_an_agent_that_is_down_and_never_called_is_told_of_once_where_it_serves(
    config, mail, hook, database_url, monkeypatch
):
    monkeypatch.setattr(outages, "CHECK_SECONDS", 0.05)
    down = {"url": f"http://127.0.0.1:{free_port()}", "name": "stock", "tenants": ["acme"]}
    config |= {"database": database_url, "network": {"allow": ["127.0.0.1"]}}
    async with served(config) as site:
        await site.user("boss@example.com", "acme", "admin")
        rival_key = (await site.user("rival@example.com", "rival", "admin")).key
    async with served(config, agents=[down]) as one, served(config, agents=[down]):
        await mail.wait_for("boss@example.com")
        rival = one.client(rival_key)
        async with TaskAgent().serving() as worker:
            (await rival.post("/api/agents", json={"url": worker.url})).raise_for_status()
        await rival.post("/api/agents/worker/refresh")
        await until(lambda: len(hook.events) > 1)
        await settled(one)
    told = [(it["tenant"], it["agent"]) for it in hook.of_type("agent.failing")]
    assert told == [("acme", "stock"), ("rival", "worker")]
    assert [it["To"] for it in mail.messages] == ["boss@example.com", "rival@example.com"]
    assert "to reach stock, and cannot" in mail.messages[0].get_content()


@pytest.mark.parametrize("limit", ["tokens_per_month", "user_tokens_per_month"])
async def test_each_threshold_of_a_budget_is_told_once(config, mail, hook, database_url, limit):
    config |= {"database": database_url, "limits": {limit: 1000}}
    async with served(config) as one, served(config) as two:
        await one.user("boss@example.com", role="admin")
        await one.user("rival@example.com", "rival", "admin")
        ann = await one.user("ann@example.com")
        for tokens in (390, 20, 20, 200, 200):
            for site in (one, two):
                site.hub.accounts.budgets.count(ann.asker, tokens)
            await asyncio.gather(one.hub.accounts.share(), two.hub.accounts.share())
            await settled(one)
    assert [it["Subject"] for it in mail.messages] == ["A budget is nearly used up", "A budget is used up"]
    whose = "ann@example.com" if limit.startswith("user") else "Your organisation"
    assert mail.to("boss@example.com")[0].get_content().startswith(f"{whose} has used 8")
    assert [it["type"] for it in hook.events] == ["budget.warning", "budget.spent"]


async def test_a_webhook_can_be_kept_to_some_tenants(config, hook):
    config["notify"]["webhook"]["tenants"] = ["acme"]
    async with served(config, agents=[refunds]) as site:
        for tenant in ("acme", "rival"):
            await ask_managers(await site.user("ann@example.com", tenant))
        await settled(site)
    assert {it["data"]["tenant"] for it in hook.events} == {"acme"}
