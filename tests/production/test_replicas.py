import asyncio
import signal
from contextlib import asynccontextmanager

import psutil
import psycopg
import pytest

from tests.production.stage import NO_MODEL, Process, hub, read_stop_and_queue, scrape
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, http_client, streamed_chat
from tests.support.nginx import nginx
from tests.support.servers import free_port, serve_asgi, until
from trunkline import ConfigError, Hub, ScriptedModel, Specialist
from trunkline.core.askers import LOCAL_USER
from trunkline.core.events import Accepted
from trunkline.store import turns

pytestmark = pytest.mark.usefixtures("secret_key")


@pytest.fixture
def config(postgres):
    return {"database": postgres.new_database(), "model": NO_MODEL, "drain_seconds": 0}


@asynccontextmanager
async def pair(config, **options):
    async with Hub(config, **options) as one, Hub(config, **options) as two:
        await until(
            lambda: one.services.database.notices.listening and two.services.database.notices.listening
        )
        yield one, two


@pytest.fixture
def no_polling(monkeypatch):
    monkeypatch.setattr("trunkline.hub.turns.replica.LOOK_SECONDS", 600)
    monkeypatch.setattr("trunkline.store.engine.notices.POLL_SECONDS_WHILE_LISTENING", 600)


def query(config, sql):
    with psycopg.connect(config["database"], autocommit=True) as connection:
        return connection.execute(sql).fetchone()[0]


async def test_reading_stopping_and_queueing_across_replicas_need_no_polling(config, no_polling):
    agent = FakeAgent("orders", ["So far", asyncio.Event()], "Next.")
    async with pair(config, agents=[agent]) as (one, two), asyncio.timeout(30):
        await read_stop_and_queue(one, two)


async def test_a_queued_turn_hears_of_the_end_without_asking_for_snapshots(config, no_polling):
    agent = FakeAgent("orders", ["One.", release := asyncio.Event()], "Two.")
    async with pair(config, agents=[agent]) as (one, two), asyncio.timeout(30):
        first = await one.submit("@orders a")
        queued = await two.submit("@orders b", thread_id=first.thread_id)
        await until(lambda: query(config, "SELECT count(*) FROM turns WHERE NOT watched"))
        release.set()

        assert (await queued.result()).reply == "Two."


async def test_an_ordinary_turn_notifies_nobody(config):
    with psycopg.connect(config["database"], autocommit=True) as listener:
        listener.execute("LISTEN trunkline")
        async with Hub(config, agents=[FakeAgent("orders")]) as one:
            await one.ask("@orders b", thread_id=(await one.ask("@orders a")).thread_id)
            assert list(listener.notifies(timeout=0.2)) == []
        assert list(listener.notifies(timeout=30, stop_after=1)), "but leaving does"


async def test_a_replica_that_leaves_hands_its_turns_over_at_once(config, worker, no_polling):
    worker.release.clear()
    async with pair(config, agents=[worker.url]) as (one, two), asyncio.timeout(30):
        stream = await one.submit("@worker go")
        await until(lambda: query(config, "SELECT count(task_id) FROM calls"))
        await one.close()
        await until(lambda: two.turns.running)
        worker.release.set()

        assert "Done: go" in (await (await two.turns.attach(LOCAL_USER, stream.turn_id)).result()).reply


async def test_deleting_a_thread_cancels_its_task_on_another_replica(config):
    agent = FakeAgent("orders", [Accepted(context_id="c", task_id="task"), asyncio.Event()])
    async with pair(config, agents=[agent]) as (one, two):
        stream = await one.submit("@orders go")
        await until(lambda: agent.requests)
        await two.services.database.write(lambda db: db.exec_driver_sql("DELETE FROM threads"))

        assert await until(lambda: agent.canceled) == ["task"]
        await until(lambda: stream.turn_id not in one.turns.running)


async def test_a_turn_waits_for_one_that_is_behind_many_stopped_ones(database_url):
    agent = FakeAgent("orders", [release := asyncio.Event(), "One."], "Two.")
    async with Hub({"database": database_url, "model": NO_MODEL}, agents=[agent, FakeAgent("other")]) as one:
        thread_id = (await one.submit("@orders first")).thread_id
        for _ in range(turns.RECENT_TURNS):
            stopped = await one.submit("@orders never", thread_id=thread_id)
            await one.turns.stop(LOCAL_USER, thread_id, stopped.turn_id)
            await stopped.result()
        last = await one.submit("@orders last", thread_id=thread_id)
        await one.ask("@other a later turn, on a thread of its own")
        assert len(agent.requests) == 1
        release.set()

        assert (await last.result()).reply == "Two."


async def test_a_turn_that_outlives_too_many_owners_is_ended(config):
    agent = FakeAgent("orders", [asyncio.Event()])
    async with Hub(config, agents=[agent]) as one:
        stream = await one.submit("@orders go")
    query(config, "UPDATE turns SET fence = 20 RETURNING id")
    async with Hub(config, agents=[agent]) as two:
        turn = await (await two.turns.attach(LOCAL_USER, stream.turn_id)).result()

    assert turn.outcome == "failed" and "interrupted again and again" in turn.reply


async def test_a_paused_replica_loses_its_turn_once_and_writes_nothing_afterwards(config, worker, tmp_path):
    config |= NO_ACCOUNTS | {"agents": [worker.url]}
    worker.release.clear()
    async with (
        hub(tmp_path, config) as paused,
        http_client(paused.url) as client,
        pair(config) as others,
        streamed_chat(client, "@worker go") as events,
    ):
        await until(lambda: query(config, "SELECT count(task_id) FROM calls"))
        paused.popen.send_signal(signal.SIGSTOP)
        worker.release.set()

        async def taken_over():
            for other in others:  # as a load balancer does, which must not hold the takeover up
                await other.replica.check()
            return query(config, "SELECT reply FROM turns")

        reply = await until(taken_over)
        stored = "SELECT concat(turns.xmin, calls.xmin, (SELECT count(*) FROM usage)) FROM turns, calls"
        versions = query(config, stored)
        paused.popen.send_signal(signal.SIGCONT)
        name, done = [event async for event in events][-1]

    assert (name, done["reply"]) == ("done", reply) and "Done: go" in reply
    assert (query(config, stored), query(config, "SELECT fence FROM turns")) == (versions, 1)
    assert (worker.received, worker.canceled) == (["go"], [])


async def test_accounts_agents_approvals_and_keys_are_the_same_on_every_replica(config, worker):
    specialist, paid = refunds()
    config |= {"network": {"allow": [worker.url.removeprefix("http://")]}}
    async with served(config, agents=[specialist]) as one, served(config, agents=[specialist]) as two:
        here = await one.user("admin@example.com", role="admin")
        there = two.client(here.key)

        async def say(client, message):
            return (await client.post("/api/chat", json={"message": message})).json()

        [approval] = (await say(here, "@refunds refund 40"))["pending"]
        decisions = [
            it.post(f"/api/approvals/{approval['id']}", json={"approve": True}) for it in (there, here)
        ]
        assert sorted(reply.status_code for reply in await asyncio.gather(*decisions)) == [200, 409]
        assert [amount for amount, _ in paid] == [40]

        await say(there, "@refunds refund 1")
        (await here.post("/api/agents", json={"url": worker.url})).raise_for_status()
        assert (await say(there, "@worker hello"))["reply"] == "Done: hello"

        keys = [(await it.get("/.well-known/jwks.json")).json()["keys"] for it in (here, there)]
        assert keys[0] == keys[1] != []

        async def refused():
            return (await there.get("/api/threads")).status_code == 401

        (await here.delete(f"/api/keys/{here.asker.key_id}")).raise_for_status()
        await until(refused)


async def test_replicas_share_a_rate_limit(config, monkeypatch):
    monkeypatch.setattr("trunkline.hub.accounts.service.SHARE_SECONDS", 3600)  # Only the test exchanges.
    config |= {"limits": {"turns_per_minute": {"key": 4}}}
    async with served(config, agents=[FakeAgent("a")]) as one, served(config, agents=[FakeAgent("a")]) as two:
        here = await one.user("user@example.com")
        statuses = []
        for site, client in [(one, here)] * 3 + [(two, two.client(here.key))] * 2:
            statuses.append((await client.post("/api/chat", json={"message": "@a hi"})).status_code)
            await site.hub.accounts.share()

    assert statuses == [200, 200, 200, 200, 429]


async def test_a_replica_without_the_shared_key_refuses_to_start(config, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    async with Hub(config):
        monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "another key that is long enough")
        with pytest.raises(ConfigError, match="encrypted with another key"):
            await Hub(config).start()
        monkeypatch.delenv("TRUNKLINE_SECRET_KEY")
        with pytest.raises(ConfigError, match="set TRUNKLINE_SECRET_KEY"):
            await Hub(config).start()


async def test_replicas_of_a_specialist_share_its_memory_and_its_approvals(config, postgres):
    specialist, paid = refunds()
    counter = Specialist("Counter", "Counts.", model=ScriptedModel(lambda asked: str(len(asked.messages))))
    database = postgres.new_database()

    @asynccontextmanager
    async def replicated(agent):
        ports = free_port(), free_port()
        async with nginx(*(f"http://127.0.0.1:{port}" for port in ports)) as url:
            one, two = (agent.app(url=url, trust={"open": True}, database=database) for _ in ports)
            async with serve_asgi(one, ports[0]), serve_asgi(two, ports[1]):
                yield url

    async with (
        replicated(specialist) as refunding,
        replicated(counter) as counting,
        Hub(config, agents=[refunding, counting]) as front,
    ):
        turn = await front.ask("@counter one")
        later = [(await front.ask("@counter more", thread_id=turn.thread_id)).reply for _ in range(2)]
        approval = (await front.ask("@refunds refund 40")).pending[0]
        assert (await front.decide(approval.id, True)).reply == "Paid 40."

    assert (later, len(paid)) == (["3", "5"], 1)


async def test_workers_share_a_port_are_replaced_and_stop_together(database_url, worker, tmp_path):
    config = NO_ACCOUNTS | {"database": database_url, "model": NO_MODEL, "agents": [worker.url]}
    async with hub(tmp_path, config, "--workers", "2") as served_hub, http_client(served_hub.url) as client:
        parent = psutil.Process(served_hub.popen.pid)

        async def counted(name):
            return {
                dict(labels)["worker"]: n for (it, labels), n in (await scrape(client)).items() if it == name
            }

        async def both_serve():
            return len(await counted("trunkline_turns_running")) == 2

        async def all_counted():
            return sum((await counted("trunkline_turns_total")).values()) == 20

        await until(both_serve, 60)
        replies = await asyncio.gather(
            *(client.post("/api/chat", json={"message": f"@worker {n}"}) for n in range(20))
        )
        assert [reply.json()["reply"] for reply in replies] == [f"Done: {n}" for n in range(20)]
        await until(all_counted)

        (killed := parent.children()[0]).kill()
        workers = await until(lambda: killed not in (now := parent.children()) and len(now) == 2 and now)
        parent.terminate()
        assert await asyncio.to_thread(served_hub.popen.wait) == 0

    assert not any(each.is_running() for each in workers)
    assert served_hub.log.read_text().count("Trunkline is at") == 1


async def test_workers_say_a_mistake_once(tmp_path):
    (tmp_path / "trunkline.yaml").write_text("model: ollama:unused")
    process = Process(tmp_path, "serve", "--workers", "3", env={"TRUNKLINE_SECRET_KEY": "short"})
    with pytest.raises(AssertionError):
        await process.__aenter__()

    [line] = process.log.read_text().splitlines()
    assert line.startswith("Error: TRUNKLINE_SECRET_KEY is too short")
