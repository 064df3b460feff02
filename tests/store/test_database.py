import asyncio
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import text

from trunkline import ConfigError
from trunkline.store.database import Database


def run(sql):
    return lambda db: db.execute(text(sql)).rowcount


async def test_one_failed_write_does_not_fail_the_others(database_url):
    async with Database(database_url) as database:
        await database.write(run("CREATE TABLE numbers (n INTEGER PRIMARY KEY)"))
        writes = [database.write(run(f"INSERT INTO numbers VALUES ({n})")) for n in [*range(20), 7, 20]]
        results = await asyncio.gather(*writes, return_exceptions=True)

        assert results.count(1) == 21
        assert await database.read(lambda db: db.scalar(text("SELECT count(*) FROM numbers"))) == 21


async def test_a_newer_schema_is_refused(database_url):
    async with Database(database_url) as database:
        await database.write(run("UPDATE trunkline_version SET version_num = '9999'"))
        await database.write(run("UPDATE compatibility SET oldest_revision = '9999'"))

    with pytest.raises(ConfigError, match="newer than this release"):
        await Database(database_url).__aenter__()


async def test_processes_can_start_together(postgres):
    url = postgres.new_database()

    async def start():
        async with Database(url) as database:
            return await database.read(lambda db: db.scalar(text("SELECT count(*) FROM trunkline_version")))

    assert await asyncio.gather(start(), start(), start()) == [1, 1, 1]


async def test_another_programs_file_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE costs (amount)")
        with pytest.raises(ConfigError, match="belongs to another program"):
            await Database(f"sqlite:///{tmp_path}/theirs.db").__aenter__()

        assert theirs.execute("SELECT name FROM sqlite_master").fetchall() == [("costs",)]
