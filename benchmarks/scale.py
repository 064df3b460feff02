"""The figures in docs/operations.md. Each drives a real `trunkline serve` over HTTP, with API keys.

A turn is one model call and one A2A call, both to mocks on loopback.

    python -m benchmarks.scale streams            memory with 2,000 open streams
    python -m benchmarks.scale memory             memory over 100,000 turns
    python -m benchmarks.scale data [postgresql]  a million messages and 1,000 tenants, against none
    python -m benchmarks.scale feedback [postgresql]  the console's feedback, with 100,000 turns in a tenant
    python -m benchmarks.scale load               what a turn costs PostgreSQL
"""

import asyncio
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import psycopg

from benchmarks.scale_data import fill
from tests.production.stage import STREAM, client, events, hub, routing_model
from tests.support.databases import Postgres
from tests.support.hubs import TaskAgent
from tests.support.servers import until
from trunkline.hub.accounts.directory import Directory
from trunkline.net.listening import run
from trunkline.store.database import Database

NO_LIMITS = {"turns_per_minute": dict.fromkeys(("key", "user", "tenant"), 10**9)}
TURNS_PER_THREAD = 5
QUESTION = "Where is my order from last Tuesday, and will it be here before the weekend? " * 2


class Bench:
    def __init__(self, process, session, agent, url):
        self.process, self.session, self.agent, self.url = process, session, agent, url

    async def add_user(self, tenant, role="user"):
        async with Database(self.url) as database:
            key = await Directory(database).issue_key(tenant, "sample@example.com", role)
        return {"Authorization": f"Bearer {key}"}

    async def turn(self, user, thread_id=None):
        body = {"message": QUESTION, "thread_id": thread_id}
        async with self.session.post("/api/chat", json=body, headers=user | STREAM) as response:
            name, last = [event async for event in events(response)][-1]
        assert name == "done" and last["reply"].startswith("Done: "), last
        return last["thread_id"]

    async def turns(self, users, total, at_once=20):
        threads = iter(range(total // TURNS_PER_THREAD))

        async def converse():
            for number in threads:
                thread_id = None
                for _ in range(TURNS_PER_THREAD):
                    thread_id = await self.turn(users[number % len(users)], thread_id)

        await asyncio.gather(*(converse() for _ in range(at_once)))

    @property
    def megabytes(self):
        return self.process.memory_info().rss / 1e6


@asynccontextmanager
async def bench(url=None):
    with TemporaryDirectory() as folder:
        url = url or f"sqlite:///{folder}/hub.db"
        async with routing_model() as model, TaskAgent().serving() as agent:
            agents = [{"url": agent.url, "concurrency": 5000}]
            config = {"database": url, "model": model, "agents": agents, "limits": NO_LIMITS}
            async with hub(Path(folder), config) as served, client(served.url) as session:
                yield Bench(psutil.Process(served.popen.pid), session, agent, url)


async def streams():
    async with bench() as it:
        user = await it.add_user("sample")
        await it.turns([user], 100)
        print(f"warm: {it.megabytes:.0f} MB")
        it.agent.release.clear()
        reading = []
        for _ in range(20):
            reading += [asyncio.create_task(it.turn(user)) for _ in range(100)]
            await until(lambda: len(it.agent.received) == 100 + len(reading), 120)  # noqa: B023
        await asyncio.sleep(12)  # past two keep-alives
        print(f"{sum(not task.done() for task in reading):,} open streams: {it.megabytes:.0f} MB")
        it.agent.release.set()
        print(f"{len(await asyncio.gather(*reading)):,} completed: {it.megabytes:.0f} MB")


async def memory():
    async with bench() as it:
        users = [await it.add_user(f"sample-{number}") for number in range(10)]
        for done in range(5000, 100_001, 5000):
            await it.turns(users, 5000)
            print(f"{done:,} turns: {it.megabytes:.1f} MB", flush=True)


async def data(kind="sqlite"):
    """The two hubs take turns, request by request, so that both meet the same noise."""
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if kind == "postgresql" else None
        hubs = [await stack.enter_async_context(bench(postgres and postgres.new_database())) for _ in "12"]
        users = [[await it.add_user(f"tenant-{number}") for number in range(10)] for it in hubs]
        for it, theirs in zip(hubs, users, strict=True):
            await it.turns(theirs, 2500)  # so that each list is a full page of 50 threads
        await asyncio.to_thread(fill, hubs[1].url, messages=1_000_000, tenants=1000)

        async def thread_list(it, user):
            async with it.session.get("/api/threads", headers=user) as response:
                assert len(await response.json()) == 50

        threads = {}

        async def turn(it, user):
            thread_id, turns = threads.get(key := user["Authorization"], (None, count(1)))
            threads[key] = await it.turn(user, thread_id), turns
            if next(turns) == TURNS_PER_THREAD:
                del threads[key]

        for request in (thread_list, turn):
            seconds = [], []
            for _, side in zip(range(2000), cycle((0, 1))):
                started = time.perf_counter()
                await request(hubs[side], users[side][len(seconds[side]) % 10])
                seconds[side].append(time.perf_counter() - started)
            empty, full = (1000 * median(each) for each in seconds)
            print(f"{kind} {request.__name__}: {empty:.2f} ms, then {full:.2f} ms: {full / empty:.2f}x")


async def feedback(kind="sqlite"):
    with Postgres() if kind == "postgresql" else nullcontext() as postgres:
        async with bench(postgres and postgres.new_database()) as it:
            admin = await it.add_user("sample", "admin")
            await it.turns([admin], TURNS_PER_THREAD)
            await asyncio.to_thread(fill, it.url, messages=200_000, tenants=0, rated_share=0.1)
            for path in ("/api/feedback?limit=20", "/api/feedback?agent=none", "/api/feedback/report"):
                seconds = []
                for _ in range(5):
                    started = time.perf_counter()
                    async with it.session.get(path, headers=admin, raise_for_status=True) as response:
                        found = await response.json()
                    seconds.append(time.perf_counter() - started)
                print(f"{kind} {path}: {1000 * median(seconds):.0f} ms")
            print(found["agents"])


async def load(turns=5000):
    totals = """
        SELECT xact_commit, tup_inserted, tup_updated, pg_current_wal_lsn() - '0/0', pg_database_size(datid),
               (SELECT sum(calls) FROM pg_stat_statements)
        FROM pg_stat_database WHERE datname = current_database()"""
    names = ("transactions", "rows inserted", "rows updated", "WAL bytes", "stored bytes", "statements")
    with Postgres("shared_preload_libraries=pg_stat_statements") as postgres:
        async with bench(postgres.new_database()) as it:
            users = [await it.add_user(f"sample-{number}") for number in range(10)]
            with psycopg.connect(it.url, autocommit=True) as connection:
                connection.execute("CREATE EXTENSION pg_stat_statements")

                async def reading():
                    await asyncio.sleep(11)  # PostgreSQL's counters lag by up to 10 s
                    used = [sum(each.cpu_times()[:4]) for each in postgres.processes()]
                    cpu = 1000 * sum(used), 1000 * sum(it.process.cpu_times()[:2])
                    return [*map(float, connection.execute(totals).fetchone()), *cpu]

                await it.turns(users, 1000)
                connection.execute("ANALYZE")
                before = await reading()
                await it.turns(users, turns)
                after = await reading()
    for name, first, last in zip((*names, "PostgreSQL CPU ms", "hub CPU ms"), before, after, strict=True):
        print(f"{name} per turn: {(last - first) / turns:,.2f}")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [""]
    measure = {each.__name__: each for each in (streams, memory, data, feedback, load)}.get(name)
    run(measure(*arguments)) if measure else sys.exit(__doc__)
