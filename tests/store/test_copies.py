import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from tests.support.hubs import FakeAgent
from trunkline import ConfigError, File, Hub, ScriptedModel
from trunkline.core.askers import LOCAL_USER
from trunkline.store.copies import back_up, copy_database

PICTURE = File("dot.png", "image/png", bytes(range(256)))


@pytest.fixture(autouse=True)
def secret_key(monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a sample key that is long enough")


def hub_on(url):
    return Hub({"database": url}, model=ScriptedModel([]), agents=[FakeAgent("orders", "Schön 😀")])


async def use(hub):
    """Leave something in several tables. Returns a check that another hub has it all."""
    turn = await hub.ask("@orders where's 注文 17?", files=[PICTURE])
    key = await hub.accounts.directory.issue_key("shop", "user@example.com", "user")
    thread, keys = await hub.threads.get(LOCAL_USER, turn.thread_id), hub.services.keyring.jwks()

    async def check(url):
        async with hub_on(url) as other:
            assert await other.threads.get(LOCAL_USER, turn.thread_id) == thread
            file = await other.threads.file(LOCAL_USER, thread["messages"][0]["files"][0]["id"])
            assert (file.content, other.services.keyring.jwks()) == (PICTURE.content, keys)
            assert (await other.accounts.by_bearer(key)).email == "user@example.com"
            assert (await other.ask("@orders and 18?", thread_id=turn.thread_id)).reply == "Schön 😀"

    return check


def db(folder, *arguments):
    command = [sys.executable, "-m", "trunkline", "db", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


async def test_a_running_hubs_backup_restores_to_either_database(database_url, postgres, tmp_path):
    (tmp_path / "trunkline.yaml").write_text(f"database: {database_url}\nmodel: ${{NOT_SET}}")
    async with hub_on(database_url) as hub:
        check = await use(hub)
        db(tmp_path, "backup", "saved.db")

    assert [(file.name, file.stat().st_mode & 0o777) for file in tmp_path.glob("*saved*")] == [
        ("saved.db", 0o600)
    ]
    target = postgres.new_database()
    assert "Copied and verified" in db(tmp_path, "copy", target, "--from", "saved.db")
    await check(target)
    await check(f"sqlite:///{tmp_path}/saved.db")


async def test_a_restored_hub_does_not_repeat_what_was_queued_in_the_backup(tmp_path):
    agent = FakeAgent("pay", [release := asyncio.Event(), "Paid."])
    source, saved = f"sqlite:///{tmp_path}/hub.db", tmp_path / "saved.db"
    async with Hub({"database": source}, model=ScriptedModel([]), agents=[agent]) as hub:
        queued = await hub.submit("@pay two", thread_id=(await hub.submit("@pay one")).thread_id)
        await asyncio.to_thread(back_up, source, saved)
        release.set()
        await queued.result()
    async with Hub({"database": f"sqlite:///{saved}"}, model=ScriptedModel([]), agents=[agent]) as hub:
        turn = await (await hub.turns.attach(LOCAL_USER, queued.turn_id)).result()

    assert (turn.outcome, len(agent.requests)) == ("stopped", 2)


async def test_only_a_stopped_hub_is_copied_and_only_into_an_empty_database(postgres, tmp_path):
    source, target = f"sqlite:///{tmp_path}/hub.db", postgres.new_database()
    async with hub_on(source) as hub:
        check = await use(hub)
        with pytest.raises(ConfigError, match="A hub is running"):
            copy_database(source, target)

    assert copy_database(source, target)["turns"] == 1
    with pytest.raises(ConfigError, match="not empty"):
        copy_database(source, target)
    await check(target)


async def test_a_copy_that_fails_leaves_nothing_behind(postgres, tmp_path):
    source, target = f"sqlite:///{tmp_path}/hub.db", postgres.new_database()
    async with hub_on(source) as hub:
        await use(hub)
    with closing(sqlite3.connect(tmp_path / "hub.db")) as database, database:
        database.execute("UPDATE turns SET reply = ?", ["no\0good"])

    with pytest.raises(ConfigError, match=r"Nothing was copied.*NUL"):
        copy_database(source, target)
    with psycopg.connect(target) as connection:
        assert connection.execute("SELECT to_regclass('threads')").fetchone() == (None,)


async def test_a_backup_names_what_is_wrong_and_overwrites_nothing(tmp_path):
    source = f"sqlite:///{tmp_path}/hub.db"
    with pytest.raises(ConfigError, match="no database at"):
        back_up(source, tmp_path / "saved.db")
    assert list(tmp_path.iterdir()) == []
    async with hub_on(source):
        with pytest.raises(ConfigError, match="already exists"):
            back_up(source, tmp_path / "hub.db")
        with pytest.raises(ConfigError, match="No such file or directory"):
            back_up(source, tmp_path / "missing" / "saved.db")
