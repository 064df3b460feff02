"""The clock is set back by an hour."""

import asyncio
import time

import pytest
from sqlalchemy import update

from tests.production.stage import NO_MODEL
from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline import Hub
from trunkline.core.askers import LOCAL_USER
from trunkline.core.events import Accepted
from trunkline.hub.accounts.directory import Directory, operator
from trunkline.hub.accounts.passwords import GUESSES_FROM_ONE_NETWORK
from trunkline.hub.turns import replica
from trunkline.store import replicas
from trunkline.store.database import Database
from trunkline.store.tables.threads import turns

pytestmark = pytest.mark.usefixtures("secret_key")

HOUR = 3600


@pytest.fixture
def move_clock(monkeypatch):
    def move(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return move


def hub_on(url, **config):
    return served({"database": url, "model": NO_MODEL, **config}, agents=[FakeAgent("desk")])


async def statuses(site, key, count):
    """Each is followed by an exchange with the database, as happens once a second."""
    found = []
    for _ in range(count):
        found.append((await site.client(key).post("/api/chat", json={"message": "@desk hi"})).status_code)
        await site.hub.accounts.share()
    return found


@pytest.mark.parametrize("restart", [False, True])
async def test_a_rate_limit_neither_locks_out_nor_forgets(database_url, move_clock, restart):
    limits = {"turns_per_minute": {"tenant": 4}}
    async with hub_on(database_url, limits=limits) as site:
        key = (await site.user("ann@example.com")).key
        assert await statuses(site, key, 1) == [200]
        move_clock(-HOUR)
        if not restart:
            assert await statuses(site, key, 4) == [200, 200, 200, 429]
            return
    async with hub_on(database_url, limits=limits) as site:
        assert await statuses(site, key, 4) == [200, 200, 200, 429]
        move_clock(16)
        assert await statuses(site, key, 1) == [200]


async def test_a_lock_out_lasts_no_longer_and_no_shorter(database_url, move_clock):
    async with hub_on(database_url) as site:
        await site.browser(await site.user("ann@example.com"))

        def sign_in(password):
            return site.client().post("/api/session", json={"email": "ann@example.com", "password": password})

        for _ in range(GUESSES_FROM_ONE_NETWORK):
            await sign_in("wrong")
        move_clock(-HOUR)
        refused = await sign_in(PASSWORD)
        assert refused.status_code == 429 and int(refused.headers["Retry-After"]) <= 60
        move_clock(60)
        assert (await sign_in(PASSWORD)).status_code == 204


async def test_a_key_that_is_revoked_elsewhere_is_not_trusted_for_an_hour(tmp_path, move_clock):
    async with hub_on(url := f"sqlite:///{tmp_path}/hub.db") as site, Database(url) as elsewhere:
        ann = await site.user("ann@example.com")
        move_clock(-HOUR)
        await Directory(elsewhere).revoke_key(operator("default"), ann.asker.key_id)

        async def is_refused():
            return (await ann.get("/api/me")).status_code == 401

        await until(is_refused)


async def test_an_agent_is_sent_its_latest_context(move_clock):
    agent = FakeAgent("desk", *([Accepted(context, "task"), "Done."] for context in ("old", "new")))
    async with Hub({"model": NO_MODEL}, agents=[agent]) as hub:
        thread_id = (await hub.ask("@desk one")).thread_id
        move_clock(-HOUR)
        for _ in range(2):
            await hub.ask("@desk more", thread_id=thread_id)

    assert [request.context_id for request in agent.requests] == [None, "old", "new"]


async def test_the_turn_of_a_replica_that_died_before_is_taken_over(database_url, monkeypatch):
    monkeypatch.setattr(replica, "LEASE_SECONDS", 1)
    config = {"database": database_url, "model": NO_MODEL, "drain_seconds": 0}
    async with Hub(config, agents=[agent := FakeAgent("desk", asyncio.Event())]) as dying:
        stream = await dying.submit("@desk go")
        await until(lambda: agent.requests)

    def as_the_database_sees_it(db):
        replicas.renew_lease(db, "dead", HOUR)
        db.execute(update(turns).values(owner="dead"))

    async with Database(database_url) as database:
        await database.write(as_the_database_sees_it)
    async with Hub(config, agents=[agent]) as heir, asyncio.timeout(30):
        turn = await (await heir.turns.attach(LOCAL_USER, stream.turn_id)).result()
        assert "its outcome is unknown" in turn.reply and len(agent.requests) == 1
