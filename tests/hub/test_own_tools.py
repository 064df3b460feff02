"""The assistant's own tools act at most once, and the user learns when one may have."""

import asyncio

import pytest

from tests.hub.test_durability import texts
from tests.support.servers import until
from trunkline import Context, Failure, Hub, ScriptedModel, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Failed
from trunkline.models.scripted import call


@pytest.fixture
def config(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")
    return {"database": database_url, "drain_seconds": 0}


class Stalling(ScriptedModel):
    """It calls the tool, and never words the result."""

    def __init__(self):
        super().__init__(lambda _: call("ledger"))
        self.has_result = False

    async def reply(self, request, on_text):
        if request.messages[-1].role == "tool":
            self.has_result = True
            await asyncio.Event().wait()
        return await super().reply(request, on_text)


def repeating(request):
    """It makes the call again, and then says what it was told of the first."""
    *_, told = (message.text for message in request.messages if message.role == "user")
    return told.splitlines()[-1] if request.messages[-1].role == "tool" else call("ledger")


def ledger_tool(keys, returns=False, **options):
    async def ledger(context: Context) -> str:
        """The ledger."""
        keys.append(context.idempotency_key)
        if not returns:
            await asyncio.Event().wait()
        return "Entry 7 is booked."

    return tool(**options)(ledger)


@pytest.mark.parametrize("options", [{}, {"writes": True}, {"approval": True}])
@pytest.mark.parametrize(("returns", "says"), [(False, "may have acted"), (True, "Entry 7 is booked.")])
async def test_a_tool_that_began_before_a_restart_does_not_run_again(config, options, returns, says):
    tools, model = [ledger_tool(keys := [], returns, **options)], Stalling()
    async with Hub(config, model=model, tools=tools) as hub:
        stream = await hub.submit("Book it")
        if "approval" in options:
            [approval] = (await stream.result()).pending
            await hub.decisions.decide(LOCAL_USER, approval.id, True)
        await until(lambda: model.has_result if returns else keys)
    async with Hub(config, model=ScriptedModel(repeating), tools=tools) as hub:
        reply = (await texts(hub, stream.thread_id, 4 if "approval" in options else 2))[-1]
        if "approval" in options:
            assert (await hub.decisions.get(LOCAL_USER, approval.id))["outcome"] == (
                "done" if returns else "unknown"
            )

    assert len(keys) == 1 and says in reply and "nothing" not in reply


@pytest.mark.parametrize("writes", [False, True])
async def test_the_user_learns_of_a_write_before_a_restart_whatever_the_model_says(config, writes):
    tools, model = [ledger_tool([], True, writes=writes)], Stalling()
    async with Hub(config, model=model, tools=tools) as hub:
        stream = await hub.submit("Book it")
        await until(lambda: model.has_result)
    async with Hub(config, model=ScriptedModel(["Please ask again."]), tools=tools) as hub:
        reply = (await texts(hub, stream.thread_id, 2))[-1]

    assert ("ledger had already made its change" in reply) == writes


async def test_a_tool_that_is_stopped_may_have_acted():
    async with Hub(model=Stalling(), tools=[ledger_tool(keys := [], writes=True)]) as hub:
        stream = await hub.submit("Book it")
        await until(lambda: keys)
        await hub.turns.stop(LOCAL_USER, stream.thread_id)
        turn = await stream.result()

    assert turn.wrote and "ledger was interrupted, and may have acted" in turn.reply


async def test_the_model_cannot_repeat_a_write_that_broke_off():
    attempts = []

    @tool(writes=True)
    def ledger() -> str:
        """The ledger."""
        attempts.append(1)
        raise ConnectionError

    async with Hub(model=ScriptedModel([call("ledger"), call("ledger"), "Sorry."]), tools=[ledger]) as hub:
        assert (await hub.ask("Book it")).wrote and attempts == [1]


async def test_a_failure_after_a_write_warns_against_asking_again():
    model = ScriptedModel([call("ledger"), Failed(Failure("busy", "the model is busy", retryable=True))])
    async with Hub(model=model, tools=[ledger_tool([], True, writes=True)]) as hub:
        assert "asking again could repeat" in (await hub.ask("Book it")).reply
