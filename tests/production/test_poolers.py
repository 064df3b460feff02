"""The database as managed services hand it out: behind PgBouncer, or with limits of its own."""

import asyncio
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import text

from tests.production.stage import NO_MODEL, read_stop_and_queue
from tests.semantic.library import Library, rows
from tests.support.databases import pgbouncer
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline import ConfigError, Hub
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Unavailable
from trunkline.store.copies import back_up, copy_database
from trunkline.store.database import Database

pytestmark = pytest.mark.usefixtures("secret_key")

WORDS = "Grüße, 你好 🙂"


def hub_on(url, agent=None):
    return Hub({"database": url, "model": NO_MODEL}, agents=[agent or FakeAgent("orders", WORDS)])


async def converse(*hubs):
    """Twenty threads at once, each of which goes from one replica to the next."""

    async def thread():
        thread_id = None
        for hub in hubs * 3:
            turn = await hub.ask(f"@orders {WORDS}", thread_id=thread_id)
            thread_id = turn.thread_id
        return [message["text"] for message in (await hubs[0].threads.get(LOCAL_USER, thread_id))["messages"]]

    expected = [f"@orders {WORDS}", WORDS] * 3 * len(hubs)
    assert await asyncio.gather(*(thread() for _ in range(20))) == [expected] * 20


def run(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def limited_to(postgres, connections):
    url, role = postgres.new_database(), f"role_{uuid4().hex}"
    run(
        url,
        f"CREATE ROLE {role} LOGIN CONNECTION LIMIT {connections}",
        f"GRANT ALL ON SCHEMA public TO {role}",
    )
    return url.replace("//postgres@", f"//{role}@")


@pytest.mark.parametrize(
    ("mode", "settings"),
    [("transaction", {"default_pool_size": 3}), ("transaction", {"server_round_robin": 1}), ("session", {})],
)
async def test_two_replicas_start_and_work_through_pgbouncer(postgres, mode, settings):
    with pgbouncer(postgres.new_database(), mode, **settings) as url:
        one, two = hub_on(url), hub_on(url)
        await asyncio.gather(one.start(), two.start())
        async with one, two:
            if mode == "session":
                await until(lambda: one.services.database.notices.listening)
            await converse(one, two)
            assert one.services.database.notices.listening == (mode == "session")


async def test_reading_stopping_and_queueing_across_replicas_in_transaction_mode(postgres):
    agent = FakeAgent("orders", ["So far", asyncio.Event()], "Next.")
    with pgbouncer(postgres.new_database(), "transaction") as url:
        async with hub_on(url, agent) as one, hub_on(url, agent) as two, asyncio.timeout(30):
            await read_stop_and_queue(one, two)


async def test_our_limits_hold_in_each_transaction_and_reach_no_other_client_of_the_pooler(postgres):
    with pgbouncer(postgres.new_database(), "transaction", default_pool_size=1) as url:
        async with hub_on(url) as hub:
            await converse(hub)
            assert await hub.services.database.write(lambda db: db.scalar(text("SHOW lock_timeout"))) == "7s"
        with psycopg.connect(url) as other:
            left = """SELECT current_setting('lock_timeout'), (SELECT count(*) FROM pg_prepared_statements),
                (SELECT count(*) FROM pg_listening_channels())"""
            assert other.execute(left).fetchone() == ("0", 0, 0)


@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_a_slow_statement_behind_pgbouncer_is_not_cut(postgres, mode):
    def slow(db):
        return db.scalar(text("SELECT 1 FROM pg_sleep(4.5)"))

    with pgbouncer(postgres.new_database(), mode) as url:
        async with Database(url) as database:
            assert await asyncio.gather(database.read(slow), database.write(slow)) == [1, 1]


async def test_a_pooler_with_no_free_connection_is_an_outage_that_ends(postgres):
    def one(db):
        return db.scalar(text("SELECT 1"))

    with pgbouncer(postgres.new_database(), "transaction", default_pool_size=1) as url:
        async with Database(url) as database:
            with psycopg.connect(url) as greedy:
                greedy.execute("SELECT 1")
                with pytest.raises(Unavailable):
                    await asyncio.wait_for(database.write(one), 30)
            assert await database.write(one) == 1


async def test_a_small_pool_in_session_mode_is_enough(postgres):
    with pgbouncer(postgres.new_database(), "session", default_pool_size=3) as url:
        async with hub_on(url) as hub:
            await converse(hub)


@pytest.mark.parametrize(
    ("mode", "size", "cause"), [("session", 1, "raise its pool size"), ("statement", 20, "statement pooling")]
)
async def test_a_pooler_that_cannot_work_is_refused_at_start(postgres, mode, size, cause):
    with (
        pgbouncer(postgres.new_database(), mode, default_pool_size=size) as url,
        pytest.raises(ConfigError, match=cause),
    ):
        await hub_on(url).start()


async def test_the_semantic_layer_works_in_transaction_mode(postgres, tmp_path):
    library = Library(postgres.new_database(), tmp_path)
    expected = rows(await library.query(metrics=["loans"]))
    with pgbouncer(library.url, "transaction", default_pool_size=1) as library.url:
        answers = await asyncio.gather(*(library.query(metrics=["loans"]) for _ in range(8)))

    assert list(map(rows, answers)) == [expected] * 8


async def test_backing_up_and_restoring_through_pgbouncer(postgres, tmp_path):
    with pgbouncer(postgres.new_database(), "transaction", default_pool_size=1) as url:
        async with hub_on(url) as hub:
            await converse(hub)
        empty = url.rpartition("/")[0] + "/" + postgres.new_database().rpartition("/")[2]
        back_up(url, tmp_path / "backup.db")
        assert copy_database(f"sqlite:///{tmp_path}/backup.db", empty)["turns"] == 60


@pytest.mark.parametrize(("connections", "replicas"), [(2, 1), (5, 1), (6, 2)])
async def test_a_role_with_few_connections_is_enough(postgres, connections, replicas):
    url = limited_to(postgres, connections)
    hubs = tuple(hub_on(url) for _ in range(replicas))
    try:
        for hub in hubs:
            await hub.start()
        await converse(*hubs)
        if connections == 5:
            async with Database(url):  # as a command does, while the hub runs
                pass
    finally:
        await asyncio.gather(*(hub.close() for hub in hubs))


async def test_connections_that_others_hold_cost_no_turn(postgres):
    url = limited_to(postgres, 16)
    others = [psycopg.connect(url) for _ in range(13)]
    try:
        async with hub_on(url) as hub:
            await converse(hub)
            assert await hub.services.database.read(lambda db: db.scalar(text("SELECT 1 FROM pg_sleep(3.5)")))
    finally:
        for other in others:
            other.close()


async def test_a_role_with_one_connection_is_refused_at_start(postgres):
    with pytest.raises(ConfigError, match="too many connections for role"):
        await hub_on(limited_to(postgres, 1)).start()


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
async def test_a_database_that_is_not_utf8_is_refused_at_start(postgres, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(ConfigError, match=f"has the encoding {encoding}.*UTF-8"):
        await hub_on(url).start()


async def test_the_defaults_of_a_database_change_nothing(postgres):
    url = postgres.new_database()
    change = f"ALTER DATABASE {url.rpartition('/')[2]} SET"
    run(
        url,
        f"{change} client_encoding = 'LATIN1'",
        f"{change} default_transaction_isolation = 'serializable'",
    )
    async with hub_on(url) as hub:
        await converse(hub)
