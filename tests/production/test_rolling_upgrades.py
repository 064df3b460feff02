"""This release beside the next, which is a copy of the package with one more migration."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

import trunkline
from tests.production.stage import NO_MODEL, SECRET, hub
from tests.specialist.refunds import refunds
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, http_client
from trunkline import ConfigError, Hub
from trunkline.core.askers import LOCAL_USER
from trunkline.store import replicas
from trunkline.store.database import Database
from trunkline.store.engine.factory import make_engine
from trunkline.store.upgrade import OLDEST_COMPATIBLE, migrate, revisions

pytestmark = pytest.mark.usefixtures("secret_key")

NEXT_MIGRATION = f"""
import sqlalchemy as sa
from alembic import op

revision = "9000"
down_revision = "{revisions()[-1]}"

def upgrade():
    for table in ("calls", "turns", "threads", "usage"):
        op.add_column(table, sa.Column("colour", sa.Text(), nullable=False, server_default="blue"))
    op.create_table("stars", sa.Column("id", sa.Text(), sa.ForeignKey("threads.id", ondelete="CASCADE")))
"""


def next_release(folder, database, oldest_compatible=OLDEST_COMPATIBLE):
    package = shutil.copytree(Path(trunkline.__file__).parent, folder / "next" / "trunkline")
    (package / "store/migrations/versions/9000_next.py").write_text(NEXT_MIGRATION)
    with (package / "store/upgrade.py").open("a") as module:
        module.write(f"OLDEST_COMPATIBLE = {oldest_compatible!r}\n")
    config = {**NO_ACCOUNTS, "database": database, "model": NO_MODEL}
    return hub(folder, config, env=SECRET | {"PYTHONPATH": str(package.parent)})


def this_release(database, *agents):
    return Hub({"database": database, "model": NO_MODEL}, agents=agents or [FakeAgent("orders")])


def scalar(database, sql):
    engine = make_engine(database)
    with engine.connect() as connection:
        value = connection.scalar(text(sql))
    engine.dispose()
    return value


async def test_a_migration_that_only_adds_lets_this_release_go_on_and_restart(database_url, tmp_path):
    turns = []
    upgraded = asyncio.Event()

    async def keep_asking(old):
        while not upgraded.is_set():
            turns.append(await old.ask("@orders a"))
            await asyncio.sleep(0.02)

    async with this_release(database_url) as old, asyncio.TaskGroup() as askers:
        askers.create_task(keep_asking(old))
        askers.create_task(keep_asking(old))
        async with next_release(tmp_path, database_url) as new, http_client(new.url) as http:
            upgraded.set()
            turns.append(await old.ask("@orders b"))
            assert (await http.get(f"/api/threads/{turns[-1].thread_id}")).status_code == 200

    async with this_release(database_url) as restarted:
        turns.append(await restarted.ask("@orders c", thread_id=turns[0].thread_id))

    assert {turn.outcome for turn in turns} == {"completed"}
    assert scalar(database_url, "SELECT count(*) FROM turns WHERE colour = 'blue'") == len(turns)


async def test_a_migration_that_does_more_waits_until_this_release_has_stopped(database_url, tmp_path):
    new = next_release(tmp_path, database_url, oldest_compatible="9000")
    async with this_release(database_url) as old:
        with pytest.raises(AssertionError, match="An earlier release is running on this database"):
            await new.start()
        assert (await old.ask("@orders a")).outcome == "completed"
        assert scalar(database_url, "SELECT * FROM trunkline_version") == revisions()[-1]

    async with new:
        with pytest.raises(ConfigError, match="schema 9000, which is newer"):
            await this_release(database_url).start()


async def test_the_lease_of_a_killed_replica_does_not_stop_an_upgrade(database_url, monkeypatch):
    monkeypatch.setattr("trunkline.store.database.RENEWAL_WAIT_SECONDS", 0)
    engine = make_engine(database_url)
    with engine.begin() as connection:
        migrate(connection, "0001")
        replicas.renew_lease(connection, "killed", 600)
    engine.dispose()

    async with Database(database_url):
        assert scalar(database_url, "SELECT * FROM trunkline_version") == revisions()[-1]


def with_new_field(value):
    """Add a field to each object of a stored record, except those that hold the user's own keys."""
    if isinstance(value, list):
        return list(map(with_new_field, value))
    if not isinstance(value, dict):
        return value
    own_keys = ("arguments", "attributes", "labels")
    fields = {name: item if name in own_keys else with_new_field(item) for name, item in value.items()}
    return fields | {"colour": "blue"}


async def test_fields_that_a_later_release_stored_are_ignored(database_url):
    columns = {"turns": ["job", "result", "transcript"], "approvals": ["shown", "held"]}

    def add_fields(connection):
        for table, names in columns.items():
            for name in names:
                stored = json.loads(connection.scalar(text(f"SELECT {name} FROM {table}")))
                changed = {"value": json.dumps(with_new_field(stored))}
                connection.execute(text(f"UPDATE {table} SET {name} = :value"), changed)

    specialist, paid = refunds()
    async with this_release(database_url, specialist) as old:
        first = await old.ask("@refunds refund 30")
        await old.services.database.write(add_fields)

        assert await (await old.attach(LOCAL_USER, first.turn_id)).result() == first
        assert (await old.decide(first.pending[0].id, True)).outcome == "completed"
        assert [amount for amount, _ in paid] == [30]


def shape(connection):
    """Split a schema into what a release relies on, and what would refuse the writes of one that lacks it."""
    schema = inspect(connection)
    relied_on, demands = set(), set()
    for table in schema.get_table_names():
        relied_on.add((table, "key", *schema.get_pk_constraint(table)["constrained_columns"]))
        for column in schema.get_columns(table):
            relied_on.add((table, column["name"], str(column["type"]), column["nullable"]))
            if not column["nullable"] and column["default"] is None:
                demands.add((table, "a value", column["name"]))
        for index in schema.get_indexes(table):
            if index["unique"]:
                demands.add((table, "unique", *index["column_names"]))
        for key in schema.get_foreign_keys(table):
            if key["options"].get("ondelete") not in ("CASCADE", "SET NULL"):
                demands.add((key["referred_table"], "no deletion", table))
    return relied_on, demands


def breaking_changes(database, since):
    engine = make_engine(database)
    with engine.begin() as connection:
        migrate(connection, since)
        old_tables = inspect(connection).get_table_names()
        relied_on, demanded = shape(connection)
        migrate(connection)
        kept, demands = shape(connection)
    engine.dispose()
    return (relied_on - kept) | {demand for demand in demands - demanded if demand[0] in old_tables}


def test_migrations_after_the_oldest_compatible_one_only_add(postgres):
    assert breaking_changes(postgres.new_database(), OLDEST_COMPATIBLE) == set()
    assert breaking_changes(postgres.new_database(), "0001") >= {
        ("threads", "has_files", "BOOLEAN", False),
        ("users", "unique", "tenant", "user_name"),
    }
