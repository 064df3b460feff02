"""Served tasks: whose they are, and how they outlive connections, processes and replicas."""

import asyncio

import pytest
from sqlalchemy import event, func, select, update

from tests.specialist.services import Playing, message, serving, state_of, text_of
from tests.support.servers import until
from trunkline import Failure, Question, Text
from trunkline.core.errors import Unavailable
from trunkline.core.events import Accepted
from trunkline.core.extensions import SIGNALS
from trunkline.store.database import Database
from trunkline.store.tables.specialists import served_tasks


@pytest.fixture(autouse=True)
def quick_beat(monkeypatch):
    monkeypatch.setattr("trunkline.a2a.server.tasks.BEAT_SECONDS", 0.05)
    monkeypatch.setattr("trunkline.a2a.server.tasks.POLL_SECONDS", 0.02)


async def reaches(client, task, state):
    async def there():
        found = await client.get(task)
        return state_of(found) == state and found

    return await until(there)


async def change(database_url, statement):
    async with Database(database_url) as database:
        return await database.write(lambda db: db.execute(statement).rowcount)


async def test_a_task_and_its_context_belong_to_whoever_began_them(database_url):
    agent = Playing(lambda r: [Accepted(r.context_id or f"inner-{r.asker.id}", "inner"), Question("Size?")])
    async with serving(agent, database_url) as ann:
        task, bob = await ann.send("hi"), ann.acting_as("bob")
        for method in ("GetTask", "CancelTask", "SubscribeToTask"):
            assert await bob.error_code(method, {"id": task["id"]}) == -32001
        assert await bob.error_code("SendMessage", message("M", taskId=task["id"])) == -32001
        assert (await bob.result("ListTasks", {}))["tasks"] == []

        await bob.send("hi", contextId=task["contextId"])
        await bob.send("hi", contextId="inner-ann")
        await ann.send("hi", contextId=task["contextId"])

    assert [request.context_id for request in agent.requests] == [None, None, None, "inner-ann"]
    assert "inner" not in str(task)


async def test_tasks_are_listed_in_pages_but_not_to_anonymous_callers(database_url):
    async with serving(Playing(Text("ok")), database_url) as ann:
        sent = [await ann.send("hi") for _ in range(3)]
        first = await ann.result("ListTasks", {"pageSize": 2})
        second = await ann.result("ListTasks", {"pageSize": 2, "pageToken": first["nextPageToken"]})
        one = await ann.result("ListTasks", {"contextId": sent[1]["contextId"], "includeArtifacts": True})
        nobody = ann.acting_as("nobody")
        await nobody.send("hi")

        assert [task["id"] for task in first["tasks"] + second["tasks"]] == [t["id"] for t in sent[::-1]]
        assert (first["totalSize"], second["nextPageToken"]) == (3, "")
        assert list(map(text_of, one["tasks"])) == ["ok"]
        assert (await nobody.result("ListTasks", {}))["tasks"] == []


async def test_a_task_outlives_its_connection():
    go = asyncio.Event()
    async with serving(Playing(Text("Lis"), go, Text("bon"))) as client:
        updates = client.stream("SendStreamingMessage", message("hi"))
        task = (await anext(updates))["task"]
        await updates.aclose()
        again = client.stream("SubscribeToTask", {"id": task["id"]})
        snapshot = (await anext(again))["task"]
        go.set()
        rest = [update async for update in again]

    assert text_of(snapshot) + rest[0]["artifactUpdate"]["artifact"]["parts"][0]["text"] == "Lisbon"
    assert state_of(rest[-1]["statusUpdate"]) == "completed"


async def test_a_message_sent_again_runs_once_on_any_replica(database_url):
    agent = Playing(Text("Paid."))
    async with serving(agent, database_url) as one, serving(agent, database_url) as two:
        tasks = await asyncio.gather(*(client.send("Pay", id="m") for client in (one, two, one, two)))
        assert {(task["id"], text_of(task)) for task in tasks} == {(tasks[0]["id"], "Paid.")}
        assert len(agent.requests) == 1

        assert (await one.send("Other words", id="m"))["id"] != tasks[0]["id"]
        earlier = {SIGNALS: {"history": [{"role": "user", "text": "Another bill"}]}}
        assert (await one.send("Pay", id="m", metadata=earlier))["id"] != tasks[0]["id"]
        assert (await one.send("Pay", id="m", metadata={"attempt": 2}))["id"] == tasks[0]["id"]


async def test_a_message_that_had_no_effect_may_be_sent_again():
    answers = iter([Failure("busy", "the model is busy", retry_after=5, resendable=True), Text("ok")])
    async with serving(Playing(lambda _: [next(answers)])) as client:
        first, second = await client.send("hi", id="m"), await client.send("hi", id="m")

    signals = first["status"]["message"]["metadata"][SIGNALS]
    assert (signals, text_of(second)) == ({"failure": "busy", "transient": True, "retry_after": 5}, "ok")


async def test_another_replica_follows_a_running_task_to_its_end(database_url):
    go = asyncio.Event()
    async with (
        serving(Playing(Text("Lis"), go, Text("bon")), database_url) as one,
        serving(Playing(), database_url) as two,
    ):
        task = await one.send("hi", wait=False)

        async def begun():
            return text_of(await two.get(task))

        await until(begun)
        updates = two.stream("SubscribeToTask", {"id": task["id"]})
        snapshot = (await anext(updates))["task"]
        go.set()
        more, last = [update async for update in updates]

    assert (text_of(snapshot), more["artifactUpdate"]["artifact"]["parts"]) == ("Lis", [{"text": "bon"}])
    assert state_of(last["statusUpdate"]) == "completed"


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_cancelling_tells_the_agent_and_closes_its_stream(database_url, elsewhere):
    agent = Playing(Accepted("c", "t"), asyncio.Event())
    async with serving(agent, database_url) as one, serving(agent, database_url) as two:
        updates = one.stream("SendStreamingMessage", message("hi"))
        task = (await anext(updates))["task"]
        canceled = await (two if elsewhere else one).result("CancelTask", {"id": task["id"]})
        *_, last = [update async for update in updates]

        assert state_of(canceled) == state_of(last["statusUpdate"]) == "canceled"
        assert ([request.task_id for request in agent.canceled], agent.closed) == (["t"], 1)
        assert await two.error_code("CancelTask", {"id": task["id"]}) == -32002


async def test_a_question_can_be_answered_after_a_restart_but_only_once(database_url):
    agent = Playing(lambda r: [Text(r.task_id)] if r.task_id else [Accepted("c", "t"), Question("Size?")])
    async with serving(agent, database_url) as before:
        task = await before.send("A coat")
    async with serving(agent, database_url) as after:
        replies = [after.post("SendMessage", message(size, taskId=task["id"])) for size in "SML"]
        bodies = [reply.json() for reply in await asyncio.gather(*replies)]

    assert [text_of(body["result"]["task"]) for body in bodies if "result" in body] == ["t"]
    assert len(agent.requests) == 2


async def test_a_task_whose_process_is_gone_ends_with_an_unknown_outcome(database_url, monkeypatch):
    monkeypatch.setattr("trunkline.a2a.server.tasks.BEAT_SECONDS", 600)
    go = asyncio.Event()
    async with (
        serving(Playing(go, Text("late")), database_url) as paused,
        serving(Playing(), database_url) as other,
    ):
        task = await paused.send("hi", wait=False)
        await change(database_url, update(served_tasks).values(lease=0))
        ended = await other.get(task)
        go.set()

        assert state_of(ended) == "failed"
        assert "outcome is unknown" in str(ended["status"])
        assert await reaches(paused, task, "failed") == ended


async def test_such_a_task_also_ends_after_the_clock_was_set_back(database_url, monkeypatch):
    monkeypatch.setattr("trunkline.a2a.server.tasks.BEAT_SECONDS", 600)
    monkeypatch.setattr("trunkline.a2a.server.tasks.LEASE_SECONDS", 0.3)
    go = asyncio.Event()
    async with serving(Playing(go), database_url) as paused, serving(Playing(), database_url) as other:
        task = await paused.send("hi", wait=False)
        await change(database_url, update(served_tasks).values(lease=served_tasks.c.lease + 3600))

        assert "outcome is unknown" in str((await reaches(other, task, "failed"))["status"])
        go.set()


async def test_two_first_messages_in_one_context_share_it():
    go = asyncio.Event()
    agent = Playing(lambda r: [Accepted(r.context_id or "inner", None), go])
    async with serving(agent) as client:
        for text in ("one", "two"):
            await client.send(text, contextId="mine", wait=False)
        await until(lambda: len(agent.requests) == 2)
        go.set()

    assert [request.context_id for request in agent.requests] == [None, "inner"]


async def test_a_task_is_not_rewritten_for_each_event(monkeypatch):
    monkeypatch.setattr("trunkline.a2a.server.tasks.BEAT_SECONDS", 600)
    statements = []
    async with serving(Playing(*map(Text, "x" * 200))) as client:
        engine = (await client.server.prepare()).tasks.database.engine
        event.listen(engine, "before_cursor_execute", lambda _, __, sql, *___: statements.append(sql))
        await client.send("hi")

    assert [sql.split()[0] for sql in statements if "served_tasks" in sql] == ["INSERT", "UPDATE"]


async def test_an_answer_that_was_not_stored_is_not_called_complete(monkeypatch):
    def down(*_):
        raise Unavailable("The database is unavailable.")

    async with serving(Playing(Text("ok"))) as client:
        monkeypatch.setattr("trunkline.store.served_tasks.save_run", down)
        task = await client.send("hi")
        monkeypatch.setattr("trunkline.store.served_tasks.add_task", down)
        refused = await client.post("SendStreamingMessage", message("hi"))

    assert (state_of(task), text_of(task), refused.status_code) == ("failed", "ok", 503)


async def test_draining_lets_work_end_and_takes_no_more():
    go = asyncio.Event()
    async with serving(Playing(go, Text("ok"))) as client:
        task = await client.send("hi", wait=False)
        draining = asyncio.create_task(client.server.drain())
        refused = await client.post("SendMessage", message("more"))
        go.set()
        await draining

        assert (refused.status_code, state_of(await client.get(task))) == (503, "completed")


async def test_old_tasks_are_forgotten(database_url):
    async with serving(Playing(Text("ok")), database_url) as client:
        await client.send("old")
    await change(database_url, update(served_tasks).values(saved=0))
    async with serving(Playing(Text("ok")), database_url) as client, Database(database_url) as database:
        new = await client.send("new")

        async def one_left():
            return await database.read(lambda db: db.scalar(select(func.count(served_tasks.c.id)))) == 1

        await until(one_left)
        assert text_of(await client.get(new)) == "ok"
