"""Two real hubs on one PostgreSQL, of which one is killed."""

import asyncio

import psycopg
import pytest

from tests.doors.messaging.steps import read_by
from tests.production.stage import NO_MODEL, hub
from tests.support.hubs import NO_ACCOUNTS, TaskAgent
from tests.support.servers import until
from tests.support.slack import point_at, shown, slack_door


@pytest.fixture
async def worker():
    async with TaskAgent().serving() as agent:
        yield agent


async def test_each_message_is_answered_once_despite_repeats_and_a_kill(slack, worker, postgres, tmp_path):
    url = postgres.new_database()
    config = NO_ACCOUNTS | slack_door(slack) | {"database": url, "model": NO_MODEL, "agents": [worker.url]}
    ann, bob, cat = (slack.add_user(name) for name in ("ann", "bob", "cat"))

    def count(table):
        with psycopg.connect(url) as connection:
            return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    async with hub(tmp_path, config) as doomed, hub(tmp_path, config) as survivor:
        point_at(slack, doomed.url)
        first = asyncio.create_task(slack.say(ann, "@worker repeated"))
        await until(lambda: slack.sent)
        point_at(slack, survivor.url)
        await asyncio.gather(first, slack.delivery.send(slack.sent[0]), slack.delivery.send(slack.sent[0]))
        await shown(slack, ann, "Done: repeated")
        await until(lambda: count("outbox") == 0)

        # With the survivor down meanwhile, the doomed hub surely has both turns.
        survivor.kill()
        worker.release.clear()
        point_at(slack, doomed.url)
        # It will be killed before it hears that its draft was posted.
        slack.withheld["chat.postMessage"] = killed = asyncio.Event()
        await slack.say(bob, "@worker in mid-turn")
        await until(lambda: slack.seen_by(bob) and count("calls WHERE task_id IS NOT NULL") == 2)
        with psycopg.connect(url) as connection:
            connection.execute("LOCK TABLE threads")  # The event can be stored, but no turn can begin.
            await slack.say(cat, "@worker only acknowledged")
            doomed.kill()
        killed.set()

        await survivor.start()
        worker.release.set()
        await shown(slack, bob, "Done: in mid-turn")
        await shown(slack, cat, "Done: only acknowledged")
        await until(lambda: count("outbox") == 0)

    assert len(worker.received) == 3
    for user in (ann, bob, cat):
        assert (len(slack.seen_by(user)), read_by(slack, user).count("Done:")) == (1, 1)
