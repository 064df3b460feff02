"""Stops that come early or must go no further than their task, and agents that forget."""

import asyncio

import pytest

from tests.remote.wire import DONE, chunk, error, scripted, status, stream
from tests.support.hubs import FakeAgent, TaskAgent, served_hub
from tests.support.servers import until
from trunkline import Hub, Request
from trunkline.core.askers import LOCAL_USER
from trunkline.doors.a2a.hub_agent import HubAgent


@pytest.mark.parametrize("ending", ["stopped", "timed out"])
async def test_a_task_that_is_named_after_its_turn_ended_is_canceled(ending):
    async with TaskAgent().serving() as worker:
        worker.names_tasks.clear()
        worker.release.clear()
        entry = {"url": worker.url} | ({"timeout": 1} if ending == "timed out" else {})
        async with Hub({"agents": [entry]}) as hub:
            turn = await hub.submit("@worker Count")
            await until(lambda: worker.received)
            if ending == "stopped":
                await hub.turns.stop(LOCAL_USER, turn.thread_id)
            assert (await turn.result()).outcome != "completed" and not worker.canceled

            worker.names_tasks.set()

            assert len(await until(lambda: worker.canceled)) == 1


async def test_a_task_at_the_a2a_door_that_is_canceled_before_its_turn_is_named_stops_that_turn():
    async with Hub(agents=[FakeAgent("slow", asyncio.Event())]) as hub:
        asking = asyncio.ensure_future(HubAgent(hub, "slow", LOCAL_USER, None).answer(Request("Hi")))
        submit, submitted = hub.submit, []

        async def submit_and_be_canceled(*arguments, **options):
            submitted.append(await submit(*arguments, **options))
            asking.cancel()
            await asyncio.sleep(0)
            return submitted[0]

        hub.submit = submit_and_be_canceled
        (turn,) = await until(lambda: submitted)

        assert (await turn.result()).outcome == "stopped"


async def test_canceling_a_task_at_the_a2a_door_leaves_the_others_of_its_context():
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        config = {"auth": {"mode": "none"}, "delegation": {"foreground": 0}}
        async with served_hub(config, agents=[{"url": worker.url, "slow": True}]) as client:
            client.headers["A2A-Version"] = "1.0"

            def background_turns():
                return sum(turn.background for turn in client.hub.turns.running.values())

            async def begin(text):
                before = background_turns()
                message = {
                    "messageId": text,
                    "contextId": "c",
                    "role": "ROLE_USER",
                    "parts": [{"text": text}],
                }
                body = {"message": message, "configuration": {"returnImmediately": True}}
                task = (await client.post("/a2a/worker/message:send", json=body)).json()["task"]
                await until(lambda: background_turns() > before)
                return f"/a2a/worker/tasks/{task['id']}"

            async def ended(path):
                task = (await client.get(path)).json()
                return task["status"]["state"] != "TASK_STATE_WORKING" and task

            first, second, third = [await begin(text) for text in ("One", "Two", "Three")]
            await client.post(f"{first}:cancel")
            await until(lambda: worker.canceled)
            worker.release.set()
            tasks = [await until(lambda path=path: ended(path)) for path in (second, third)]

    assert len(worker.canceled) == 1
    for task, text in zip(tasks, ("Two", "Three"), strict=True):
        assert task["artifacts"][0]["parts"][0]["text"] == f"**worker:**\n\nDone: {text}"


async def test_a_forgotten_context_is_begun_again_with_a_recap_that_holds_the_open_question():
    forgotten = error(-32602, "Unknown contextId")
    replies = [
        stream(chunk("It is blue."), DONE),
        stream(status("INPUT_REQUIRED", "Which size?")),
        error(-32001, "Task not found"),
        error(-32001, "Task not found"),
        forgotten,
        stream(chunk("Ordered."), DONE),
    ]
    async with scripted(*replies) as agent, Hub({"agents": [{"url": agent.url}]}) as hub:
        thread_id = (await hub.ask("@scripted Colour?")).thread_id
        await hub.ask("@scripted Order it", thread_id=thread_id)
        turn = await hub.ask("@scripted Large", thread_id=thread_id)

    message = agent.calls[-1]["params"]["message"]
    recap = message["parts"][0]["text"]
    assert (turn.reply, turn.failures) == ("Ordered.", [])
    assert "contextId" not in message and "taskId" not in message
    assert "It is blue." in recap and "Which size?" in recap and recap.endswith("Large")
