"""Deleted means deleted: at any moment of a turn, on any replica, and however much there is."""

import asyncio
import random
from contextlib import suppress

import pytest
from sqlalchemy import event, func, select

from tests.production.stage import NO_MODEL, SECRET
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline import File, Hub, Specialist, tool
from trunkline.core.errors import NotFound, Unauthenticated, Unavailable
from trunkline.hub import erasure
from trunkline.hub.accounts.directory import operator
from trunkline.models.base import Message, Model, ModelReply, ToolCall
from trunkline.store.tables.threads import calls, files, threads
from trunkline.store.upgrade import whole_schema

MARKER = "planted-marker"
ADMIN = operator("default")


@pytest.fixture(autouse=True)
def secret_key(monkeypatch):
    for name, value in SECRET.items():
        monkeypatch.setenv(name, value)


class Clerk(Model):
    """Calls the tool that the message begins with, and then repeats the result."""

    name = "clerk"

    async def reply(self, request, on_text):
        await asyncio.sleep(0.002)
        last = request.messages[-1]
        if last.role == "user":
            return ModelReply(
                Message("assistant", calls=[ToolCall("call", last.text.split()[0], {"text": last.text})])
            )
        on_text(last.text)
        return ModelReply(Message("assistant", last.text))


@tool
async def note(text: str) -> str:
    """Take a note."""
    await asyncio.sleep(0.005)
    return text


@tool(approval=True)
async def publish(text: str) -> str:
    """Publish a text."""
    return text


def hub_on(url):
    desk = Specialist("desk", "Takes notes.", tools=[note, publish])
    return Hub({"database": url}, model=Clerk(), agents=[desk], tools=[publish])


async def new_user(hub, name):
    return await hub.accounts.by_bearer(
        await hub.accounts.directory.issue_key("default", f"{name}@example.com")
    )


async def tables_with_marker(hub):
    def scan(db):
        tables = whole_schema().sorted_tables
        return {table.name for table in tables if MARKER in repr(db.execute(select(table)).all())}

    return await hub.services.database.read(scan)


def count(hub, table):
    return hub.services.database.read(lambda db: db.scalar(select(func.count()).select_from(table)))


async def settled(*hubs):
    await until(lambda: not any(hub.turns.running for hub in hubs))


MESSAGES = [f"{start} {MARKER}" for start in ("@desk note", "@desk publish", "publish")]


async def test_the_scan_finds_what_turns_store(database_url):
    async with hub_on(database_url) as hub:
        for message in MESSAGES:
            await hub.ask(message)
        assert await tables_with_marker(hub) >= {"turns", "calls", "memories", "actions", "approvals"}


async def test_a_thread_that_is_deleted_at_any_moment_leaves_no_text(database_url):
    chance = random.Random(1)
    async with hub_on(database_url) as one, hub_on(database_url) as two:
        user = await new_user(one, "ann")

        async def ask_and_delete():
            for _ in range(25):
                stream = await one.submit(chance.choice(MESSAGES), user=user)
                await asyncio.sleep(chance.uniform(0, 0.04))
                await chance.choice([one, two]).threads.delete(user, stream.thread_id)

        await asyncio.gather(*(ask_and_delete() for _ in range(4)))
        await settled(one)
        assert await tables_with_marker(one) == set()
        assert await count(one, threads) == 0
        assert await count(one, calls) > 0, "that a call was made stays on record"


async def test_a_user_who_is_removed_while_sending_leaves_no_text(database_url):
    chance = random.Random(2)
    async with hub_on(database_url) as one, hub_on(database_url) as two:

        async def keep_sending(user, thread_id):
            with suppress(Unauthenticated, NotFound):
                while True:
                    await one.submit(chance.choice(MESSAGES), user=user, thread_id=thread_id)
                    await asyncio.sleep(0.01)

        for number in range(15):
            user = await new_user(one, f"user{number}")
            thread_id = (await one.submit(MESSAGES[0], user=user)).thread_id
            sending = asyncio.gather(keep_sending(user, None), keep_sending(user, thread_id))
            await asyncio.sleep(chance.uniform(0, 0.05))
            await chance.choice([one, two]).accounts.remove_user(ADMIN, user.id)
            await asyncio.wait_for(sending, 30)

        await settled(one)
        assert await tables_with_marker(one) == set()
        assert await count(one, threads) == 0


async def test_a_task_at_the_a2a_door_goes_with_a_thread_that_is_deleted_as_it_begins(database_url):
    agent = FakeAgent("desk", asyncio.Event())
    async with served({"database": database_url, "model": NO_MODEL}, agents=[agent]) as site:
        ann = await site.user("ann@example.com")
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": MARKER}]}
        body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        sending = asyncio.create_task(ann.post("/a2a/desk", json=body, headers={"A2A-Version": "1.0"}))
        await until(lambda: agent.requests)
        assert "served_tasks" in await tables_with_marker(site.hub)

        [thread] = await site.hub.threads.latest(ann.asker)
        await site.hub.threads.delete(ann.asker, thread["thread_id"])
        await sending
        assert await tables_with_marker(site.hub) == set()


async def test_a_named_thread_that_is_deleted_as_it_begins_is_no_server_error(database_url, monkeypatch):
    async with served({"database": database_url, "model": NO_MODEL}, agents=[FakeAgent("desk")]) as site:
        ann = await site.user("ann@example.com")
        submit = site.hub.submit

        async def submit_and_delete(*arguments, **options):
            stream = await submit(*arguments, **options)
            await site.hub.threads.delete(ann.asker, stream.thread_id)
            return stream

        monkeypatch.setattr(site.hub, "submit", submit_and_delete)
        message = {"id": "1", "role": "user", "content": f"@desk {MARKER}"}
        reply = await ann.post("/agui", json={"threadId": "chat", "runId": "1", "messages": [message]})
        assert reply.status_code == 200
        assert await tables_with_marker(site.hub) == set()


@pytest.mark.parametrize("name", ["note", "publish"])
async def test_an_admins_test_message_is_not_kept_since_no_deletion_would_find_it(name):
    desk = Specialist("desk", "Takes notes.", tools=[note, publish])
    async with served(model=Clerk(), agents=[desk]) as site:
        admin = await site.user("boss@example.com", role="admin")
        tried = await admin.post("/api/agents/desk/test", json={"message": f"{name} {MARKER}"})
        assert tried.json()["outcome"] in ("completed", "approval_required")
        assert await tables_with_marker(site.hub) == set()


async def upload(hub, user, turns):
    attached = [
        File(f"{n}.bin", "application/octet-stream", MARKER.encode() + bytes(2**20)) for n in range(4)
    ]
    thread_id = None
    for _ in range(turns):
        thread_id = (await hub.ask("@desk hi", user=user, files=attached, thread_id=thread_id)).thread_id
    return thread_id


async def test_large_files_go_a_few_at_a_time(database_url):
    async with Hub({"database": database_url, "model": NO_MODEL}, agents=[FakeAgent("desk")]) as hub:
        ann, bob = await new_user(hub, "ann"), await new_user(hub, "bob")
        await upload(hub, ann, turns=5)
        await upload(hub, bob, turns=1)
        left = []

        @event.listens_for(hub.services.database.engine, "after_execute")
        def note_files_left(db, statement, *_):
            if getattr(statement, "is_delete", False):
                left.append(db.scalar(select(func.count()).select_from(files)))

        await hub.accounts.remove_user(ADMIN, ann.id)
        assert sorted(set(left)) == [4, 8, 12, 16, 20, 24]


@pytest.mark.parametrize("what", ["user", "thread"])
async def test_an_interrupted_deletion_holds_at_once_and_is_finished_later(database_url, monkeypatch, what):
    config = {"database": database_url, "model": NO_MODEL}

    async def outage(*_):
        raise Unavailable("The database is unavailable.")

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "in_batches", outage)
        async with served(config, agents=[FakeAgent("desk")]) as site:
            ann, admin = await site.user("ann@example.com"), await site.user("boss@example.com", role="admin")
            thread_id = await upload(site.hub, ann.asker, turns=2)
            path = f"/api/threads/{thread_id}"
            file_id = (await ann.get(path)).json()["messages"][0]["files"][0]["id"]
            link = site.hub.file_links(thread_id).url(file_id).removeprefix(site.hub.public_url)
            assert (await site.client().get(link)).status_code == 200
            deleting = ann.delete(path) if what == "thread" else admin.delete(f"/api/users/{ann.asker.id}")

            assert (await deleting).status_code == 503
            assert (await ann.get(path)).status_code == (404 if what == "thread" else 401)
            assert (await site.client().get(link)).status_code == 401
            assert await count(site.hub, files) == 8

    async with Hub(config) as restarted:

        async def is_erased():
            return not await count(restarted, threads)

        await until(is_erased)
        assert await tables_with_marker(restarted) == set()
