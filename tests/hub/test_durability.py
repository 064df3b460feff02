import asyncio
import signal
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest
from sqlalchemy import select

from tests.support.hubs import NO_ACCOUNTS, FakeAgent, TaskAgent, hub_process, streamed_chat
from tests.support.servers import free_port, until
from trunkline import File, Hub, Progress, ScriptedModel, Text, Turn
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Conflict, Unavailable
from trunkline.core.events import Replace
from trunkline.hub.turns.live import LiveTurn
from trunkline.store.tables.threads import turns

UNUSED_MODEL = {"base_url": f"http://127.0.0.1:{free_port()}/v1", "name": "unused", "api_key": "none"}


@pytest.fixture
async def worker():
    async with TaskAgent().serving() as agent:
        agent.release.clear()
        yield agent


@pytest.fixture
def shared(database_url, monkeypatch):
    """A config under which several hubs are replicas of each other."""
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")
    return {"database": database_url, "model": UNUSED_MODEL, "drain_seconds": 0}


async def texts(hub, thread_id, count):
    async def enough():
        messages = (await hub.threads.get(LOCAL_USER, thread_id))["messages"]
        return len(messages) >= count and [message["text"] for message in messages]

    return await until(enough)


def stored_task_ids(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(task_id) FROM calls").fetchone()[0]


async def test_a_reader_that_comes_late_gets_a_snapshot_and_then_live_events():
    more = asyncio.Event()
    agent = FakeAgent("orders", ["One, ", Progress("Looking"), "two, ", more, "three."])
    async with Hub(model=ScriptedModel([]), agents=[agent]) as hub:
        stream = await hub.submit("@orders count")
        await until(lambda: agent.requests)
        seen = []
        async for event in await hub.turns.attach(LOCAL_USER, stream.turn_id):
            seen.append(event)
            more.set()
        after_the_end = [event async for event in await hub.turns.attach(LOCAL_USER, stream.turn_id)]

    assert "".join(event.delta for event in seen if isinstance(event, Text)) == "One, two, three."
    assert after_the_end[1:] == [Text("One, two, three."), seen[-1]]


async def test_what_is_outdated_is_not_kept_for_a_slow_reader():
    live = LiveTurn("thread", "turn")
    for number in range(1000):
        live.emit(Progress(str(number)))
        live.emit(Replace(str(number)))
    live.end(Turn("thread", "turn"))

    events = [event async for event in live]
    assert len(events) < 60 and events[-2] == Replace("999")


async def test_two_messages_at_once_on_a_thread_are_ordered_across_replicas(shared, worker):
    async with Hub(shared, agents=[worker.url]) as one, Hub(shared, agents=[worker.url]) as two:
        first = await one.submit("@worker a")
        later = [
            await hub.submit(f"@worker {text}", thread_id=first.thread_id)
            for hub, text in ((two, "b"), (one, "c"))
        ]
        watched = select(turns.c.id).where(turns.c.watched.is_not(None))

        async def both_wait():
            found = await one.services.database.read(lambda db: db.scalars(watched).all())
            return worker.received and set(found) == {first.turn_id, later[0].turn_id}

        await until(both_wait)
        assert worker.received == ["a"]
        worker.release.set()
        await later[-1].result()

        expected = ["@worker a", "Done: a", "@worker b", "Done: b", "@worker c", "Done: c"]
        assert await texts(two, first.thread_id, 6) == expected


async def test_another_replica_can_read_and_stop_a_turn(shared):
    agent = FakeAgent("orders", ["So far", asyncio.Event()])
    async with Hub(shared, agents=[agent]) as one, Hub(shared, agents=[agent]) as two:
        stream = await one.submit("@orders go")
        async for event in await two.turns.attach(LOCAL_USER, stream.turn_id):
            if event == Text("So far"):
                await two.turns.stop(LOCAL_USER, stream.thread_id)

    assert event.outcome == "stopped" and event.reply.startswith("So far")


async def test_an_idempotency_key_makes_a_clients_retry_safe(shared):
    async with Hub(shared, agents=[agent := FakeAgent("pay")]) as hub:
        turns = await asyncio.gather(*(hub.ask("@pay the bill", idempotency_key="k") for _ in range(5)))
        turns.append(await hub.ask("@pay the bill", idempotency_key="k"))
        with pytest.raises(Conflict):
            await hub.ask("@pay another", idempotency_key="k")

    assert len(agent.requests) == 1
    assert len({(turn.thread_id, turn.reply) for turn in turns}) == 1


@pytest.mark.parametrize(
    ("changed", "part"),
    [
        ({"agent": "ship"}, "agent"),
        ({"files": [File("bill.txt", "text/plain", b"20")]}, "file"),
        ({"files": [File("other.txt", "text/plain", b"10")]}, "file"),
        ({"files": []}, "file"),
        ({"instructions": "Be brief."}, "set of instructions"),
        ({"thread_id": None}, "thread"),
    ],
)
async def test_an_idempotency_key_is_refused_for_any_other_request(changed, part):
    agents = [FakeAgent("pay"), FakeAgent("ship")]
    async with Hub(model=ScriptedModel([]), agents=agents) as hub:
        sent = {"thread_id": (await hub.ask("@ship hello")).thread_id, "idempotency_key": "k"}
        sent |= {"agent": "pay", "files": [File("bill.txt", "text/plain", b"10")]}
        first = await hub.ask("Do it", **sent)
        with pytest.raises(Conflict, match=f"another {part}"):
            await hub.ask("Do it", **sent | changed)

        assert (await hub.ask("Do it", **sent)).turn_id == first.turn_id
    assert [len(agent.requests) for agent in agents] == [1, 1]


async def test_a_slow_agents_task_goes_on_in_the_background_and_survives_a_restart(shared, worker):
    config, agents = (
        shared | {"delegation": {"foreground": 0}},
        [{"url": worker.url, "slow": True}, FakeAgent("other")],
    )
    async with Hub(config, agents=agents) as hub:
        turn = await hub.ask("@worker the report")
        assert turn.calls[0].outcome == "background" and "background" in turn.reply
        assert (await hub.ask("@other meanwhile", thread_id=turn.thread_id)).outcome == "completed"
    async with Hub(config, agents=agents) as hub:
        worker.release.set()
        assert "**worker:**\n\nDone: the report" in await texts(hub, turn.thread_id, 5)

    assert (worker.received, worker.canceled) == (["the report"], [])


async def test_a_background_answer_is_known_to_later_turns(worker):
    model = ScriptedModel(["It is done."])
    async with Hub(
        {"delegation": {"foreground": 0}}, model=model, agents=[{"url": worker.url, "slow": True}]
    ) as hub:
        turn = await hub.ask("@worker the report")
        worker.release.set()
        await texts(hub, turn.thread_id, 3)
        await hub.ask("Well?", thread_id=turn.thread_id)

    assert "Done: the report" in model.requests[0].tool_results[-1].text


@pytest.mark.parametrize("user_replies", [False, True])
async def test_a_task_that_waits_for_a_sign_in_is_answered_once(worker, user_replies):
    worker.waiting_state = "AUTH_REQUIRED"
    async with Hub(model=ScriptedModel([]), agents=[worker.url]) as hub:
        turn = await hub.ask("@worker pay")
        assert turn.calls[0].outcome == "auth_required" and "sign in" in turn.reply
        if user_replies:
            turn = await hub.ask("@worker not yet", thread_id=turn.thread_id)
        worker.release.set()
        await until(lambda: not hub.turns.running)
        said = await texts(hub, turn.thread_id, 1)

    assert sum("Done: " in text for text in said) == 1
    assert len(worker._tasks) == 1


async def test_closing_tells_readers_and_leaves_the_task_to_the_next_hub(shared, worker):
    async with Hub(shared, agents=[worker.url]) as hub:
        stream = await hub.submit("@worker go")
        await until(lambda: any(call.task_id for call in hub.turns.running[stream.turn_id].journal.calls))
    with pytest.raises(Unavailable, match="restarting"):
        await stream.result()

    worker.release.set()
    async with Hub(shared, agents=[worker.url]) as hub:
        assert "Done: go" in (await texts(hub, stream.thread_id, 2))[1]
    assert (worker.received, worker.canceled) == (["go"], [])


async def test_kill_9_amid_30_conversations_loses_nothing_and_sends_nothing_twice(tmp_path, worker):
    async with TaskAgent("mute").serving() as mute:
        mute.names_tasks.clear()
        config = NO_ACCOUNTS | {"model": UNUSED_MODEL, "agents": [worker.url, mute.url]}
        async with hub_process(tmp_path, config) as hub, AsyncExitStack() as streams:

            async def begin(message, **fields):
                events = await streams.enter_async_context(streamed_chat(hub.client, message, **fields))
                return (await anext(events))[1]["thread_id"]

            worker.release.set()
            threads = [
                (await hub.client.post("/api/chat", json={"message": f"@worker first {n}"})).json()[
                    "thread_id"
                ]
                for n in range(30)
            ]
            worker.release.clear()
            for n, thread_id in enumerate(threads):
                await begin(f"@worker second {n}", thread_id=thread_id)
            await begin("@worker queued", thread_id=threads[0])
            unnamed = await begin("@mute pay")
            await until(lambda: stored_task_ids(tmp_path / "trunkline.db") == 60 and mute.received)
            hub.process.kill()

        worker.release.set()
        async with hub_process(tmp_path, config) as hub:

            async def replies(thread_id):
                thread = (await hub.client.get(f"/api/threads/{thread_id}")).json()
                return not thread["running"] and [
                    m["text"] for m in thread["messages"] if m["role"] == "assistant"
                ]

            for n, thread_id in enumerate(threads):
                first, second, *queued = await until(lambda thread_id=thread_id: replies(thread_id))
                assert first == f"Done: first {n}" and f"Done: second {n}" in second
                assert queued == (["Done: queued"] if n == 0 else [])
            assert "outcome is unknown" in (await until(lambda: replies(unnamed)))[0]

    assert len(worker.received) == len(set(worker.received)) == 61
    assert mute.received == ["pay"]


async def test_sigterm_lets_running_turns_finish_and_takes_no_more(tmp_path, worker):
    config = NO_ACCOUNTS | {"model": UNUSED_MODEL, "agents": [worker.url]}
    async with hub_process(tmp_path, config) as hub, streamed_chat(hub.client, "@worker go") as events:
        await until(lambda: worker.received)
        hub.process.send_signal(signal.SIGTERM)

        async def unready():
            return (await hub.client.get("/ready")).status_code == 503

        await until(unready)
        assert (await hub.client.post("/api/chat", json={"message": "@worker more"})).status_code == 503
        worker.release.set()
        name, done = [event async for event in events][-1]

        assert (name, done["reply"]) == ("done", "Done: go")
        assert await asyncio.to_thread(hub.process.wait) == 0
