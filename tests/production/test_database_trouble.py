import asyncio
import sqlite3
import sys
from contextlib import asynccontextmanager, closing

import psutil
import psycopg
import pytest
from sqlalchemy import text

from tests.production.stage import NO_MODEL, hub
from tests.support.databases import Postgres
from tests.support.hubs import NO_ACCOUNTS, http_client, served_hub, streamed_chat
from tests.support.servers import until
from trunkline.core.errors import Unavailable
from trunkline.store.database import Database

pytestmark = pytest.mark.usefixtures("secret_key")


def config_for(url, worker):
    return NO_ACCOUNTS | {"database": url, "model": NO_MODEL, "agents": [worker.url]}


async def survives(client, worker, outage, cause):
    """One turn is under way when the outage begins, and another is tried during it."""
    worker.release.clear()
    async with streamed_chat(client, "@worker before") as events:
        _, started = await anext(events)
        await until(lambda: worker.received)
        async with outage:
            worker.release.set()
            refused = await client.post("/api/chat", json={"message": "@worker during"})
            assert refused.status_code == 503 and cause in refused.json()["error"]
            assert (await client.get("/ready")).status_code == 503
            assert (await client.get("/health")).status_code == 200
            names = [name async for name, _ in events]
            assert names[-1] == "error" and "done" not in names

    async def recovered():
        turn = await client.get(f"/api/turns/{started['turn_id']}")
        return turn.json().get("reply") == "Done: before" and (await client.get("/ready")).is_success

    async def answers():
        return (await client.post("/api/chat", json={"message": "@worker after"})).is_success

    await until(recovered, 60)
    await until(answers)
    assert sorted(thread["title"] for thread in (await client.get("/api/threads")).json()) == [
        "@worker after",
        "@worker before",
    ]
    assert worker.received == ["before", "after"]


async def test_postgresql_restarts(worker):
    @asynccontextmanager
    async def outage():
        server.stop()
        try:
            yield
        finally:
            server.start()

    with Postgres() as server:
        async with served_hub(config_for(server.new_database(), worker)) as client:
            await survives(client, worker, outage(), "is unavailable")


async def test_postgresql_hangs(worker):
    @asynccontextmanager
    async def outage():
        for process in (frozen := server.processes()):
            process.suspend()
        try:
            yield
        finally:
            for process in frozen:
                process.resume()

    with Postgres("autovacuum=off") as server:
        async with served_hub(config_for(server.new_database(), worker)) as client:
            await survives(client, worker, outage(), "Try again shortly")


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the limits of another process")
async def test_the_disk_under_sqlite_takes_no_more(worker, tmp_path):
    @asynccontextmanager
    async def outage():
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, limits[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, limits)

    async with hub(tmp_path, config_for("sqlite:///hub.db", worker)) as it, http_client(it.url) as client:
        process = psutil.Process(it.popen.pid)
        await survives(client, worker, outage(), "disk is full")


async def test_it_is_not_ready_while_only_small_writes_fit(worker, tmp_path):
    def allow_pages(more):
        def limit(db):
            return db.scalar(text(f"PRAGMA max_page_count = {db.scalar(text('PRAGMA page_count')) + more}"))

        return client.hub.services.database.write(limit)

    async with served_hub(config_for(f"sqlite:///{tmp_path}/hub.db", worker)) as client:
        await allow_pages(0)
        assert (
            await client.post("/api/chat", json={"message": "@worker " + "x" * 50_000})
        ).status_code == 503
        assert "disk is full" in (await client.get("/ready")).json()["error"]
        await allow_pages(1000)
        assert (await client.get("/ready")).is_success


async def test_a_locked_sqlite_file_refuses_all_waiting_writes_and_none_happens_later(tmp_path):
    async with Database(f"sqlite:///{tmp_path}/hub.db") as database:
        await database.write(lambda db: db.execute(text("CREATE TABLE numbers (n INTEGER)")))
        with closing(sqlite3.connect(database.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            writes = [
                database.write(lambda db: db.execute(text("INSERT INTO numbers VALUES (1)")))
                for _ in range(2000)
            ]
            results = await asyncio.gather(*writes, return_exceptions=True)

        assert {type(result) for result in results} == {Unavailable}
        assert await database.write(lambda db: db.scalar(text("SELECT count(*) FROM numbers"))) == 0


async def test_a_slow_query_is_not_taken_for_a_hung_connection(postgres):
    async with Database(postgres.new_database()) as database:
        assert await database.read(lambda db: db.scalar(text("SELECT 1 FROM pg_sleep(4.5)"))) == 1


async def test_connections_that_were_closed_meanwhile_cost_no_request(postgres, worker):
    url = postgres.new_database()
    async with served_hub(config_for(url, worker)) as client:
        for _ in range(2):
            replies = [await client.post("/api/chat", json={"message": "@worker hi"}) for _ in range(5)]
            assert [reply.json().get("reply") for reply in replies] == ["Done: hi"] * 5
            with psycopg.connect(url) as connection:
                connection.execute("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid()""")
