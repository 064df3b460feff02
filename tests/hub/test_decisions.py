import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi
from trunkline import Asker, Confirm, Hub, ScriptedModel, Specialist, tool
from trunkline.core.errors import Conflict, NotFound
from trunkline.models.scripted import ask, call
from trunkline.store.upgrade import whole_schema

SHOPPER = Asker("1", "shop", "shopper@example.com", "customer")
CLERK = Asker("2", "shop", "clerk@example.com", "staff")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def describe(amount: int):
        return Confirm(f"Refund ${amount}.", role="staff" if amount > 500 else None)

    @tool(approval=describe)
    def refund(amount: int) -> str:
        """Pay a refund."""
        paid.append(amount)
        return f"Paid ${amount}."

    return refund


def refunding(request):
    last = request.messages[-1]
    return last.text if last.role == "tool" else call("refund", amount=int(last.text.split()[-1]))


@pytest.fixture
def refunds(refund):
    return Specialist("refunds", "Pays refunds.", tools=[refund], model=ScriptedModel(refunding))


@asynccontextmanager
async def hosted(specialist, port=0, database="sqlite://"):
    port = port or free_port()
    async with serve_asgi(
        specialist.app(url=f"http://127.0.0.1:{port}", trust={"open": True}, database=database), port
    ) as url:
        yield url


async def test_the_user_sees_exactly_what_will_be_done_and_it_runs_once(refunds, paid):
    async with Hub(model=ScriptedModel([ask("refunds", "refund 40"), "Refunded!"]), agents=[refunds]) as hub:
        turn = await hub.ask("Refund me", user=SHOPPER)
        (approval,) = turn.pending
        assert (approval.tool, approval.arguments, paid) == ("refund", {"amount": 40}, [])
        assert '`refund {"amount":40}`' in turn.reply and f"approve {approval.code}" in turn.reply

        decisions = (hub.decide(approval.id, True, user=SHOPPER) for _ in range(5))
        results = await asyncio.gather(*decisions, return_exceptions=True)
        thread = await hub.threads.get(SHOPPER, turn.thread_id)

    assert paid == [40] and sum(isinstance(result, Conflict) for result in results) == 4
    assert thread["messages"][-1]["text"] == "Paid $40."
    assert thread["messages"][1]["pending"][0]["state"] == "approved"


async def test_a_typed_code_counts_only_from_the_person_who_asked(refunds, paid):
    model = ScriptedModel(lambda _: "I cannot do that.")
    async with Hub(model=model, agents=[refunds]) as hub:
        turn = await hub.ask("@refunds 40", user=SHOPPER)
        typed = f"Approve {turn.pending[0].code.lower()}."
        await hub.ask(typed, user=CLERK)
        await hub.ask(typed, user=SHOPPER, thread_id=turn.thread_id, from_person=False)
        with pytest.raises(NotFound):
            await hub.decide(turn.pending[0].id, True, user=Asker("9", "shop", role="admin"))
        assert paid == []

        assert (await hub.ask(typed, user=SHOPPER, thread_id=turn.thread_id)).reply == "Paid $40."


async def test_a_declined_action_changes_nothing(refunds, paid):
    async with Hub(model=ScriptedModel([]), agents=[refunds]) as hub:
        turn = await hub.ask("@refunds 40", user=SHOPPER)
        assert "nothing was done" in (await hub.decide(turn.pending[0].id, False, user=SHOPPER)).reply
        assert (await hub.decisions.waiting(SHOPPER), paid) == ([], [])


async def test_a_large_refund_also_needs_staff_who_do_not_get_to_read_the_thread(refunds, paid):
    async with Hub(model=ScriptedModel([]), agents=[refunds]) as hub:
        asked = await hub.ask("@refunds 900", user=SHOPPER)
        (second,) = (await hub.decide(asked.pending[0].id, True, user=SHOPPER)).pending
        (waiting,) = await hub.decisions.waiting(CLERK)
        assert (waiting["id"], waiting["asked_by"], waiting["thread_id"]) == (second.id, SHOPPER.email, None)
        for intruder in (SHOPPER, Asker("2", "elsewhere", role="staff")):
            with pytest.raises(NotFound):
                await hub.decide(second.id, True, user=intruder)
        assert paid == []

        receipt = await hub.decide(second.id, True, user=CLERK)
        assert (receipt.reply, receipt.thread_id, paid) == ("You approved: Refund $900.", "", [900])
        assert (await hub.threads.get(SHOPPER, asked.thread_id))["messages"][-1]["text"] == "Paid $900."


async def test_an_approval_crosses_a2a_and_survives_restarts_of_both_ends(refunds, paid, tmp_path):
    port, theirs = free_port(), f"sqlite:///{tmp_path}/agent.db"
    config = {"database": f"sqlite:///{tmp_path}/hub.db", "delegation": {"retries": 0}}
    async with (
        hosted(refunds, port, theirs) as url,
        Hub(config, model=ScriptedModel([]), agents=[url]) as hub,
    ):
        (approval,) = (await hub.ask("@refunds 40", user=SHOPPER)).pending
    async with Hub(config, model=ScriptedModel([]), agents=[url]) as hub:
        assert (await hub.decide(approval.id, True, user=SHOPPER)).outcome == "failed"
        async with hosted(refunds, port, theirs):
            turn = await hub.decide(approval.id, True, user=SHOPPER)

    assert (turn.reply, turn.calls[0].tools, paid) == ("Paid $40.", ["refund"], [40])


async def test_the_assistants_own_tools_wait_for_approval_too(refund, paid):
    model = ScriptedModel([call("refund", amount=40), "That is paid."])
    async with Hub(model=model, tools=[refund], agents=[FakeAgent("other")]) as hub:
        turn = await hub.ask("Refund 40", user=SHOPPER)
        assert paid == []
        assert (await hub.decide(turn.pending[0].id, True, user=SHOPPER)).reply == "That is paid."

    assert paid == [40]


async def test_deleting_a_thread_leaves_none_of_its_content(refunds, database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")

    def everything(connection):
        return repr([connection.execute(table.select()).all() for table in whole_schema().sorted_tables])

    async with Hub({"database": database_url}, model=ScriptedModel([]), agents=[refunds]) as hub:
        turn = await hub.ask("@refunds for the purple teapot 40", user=SHOPPER)
        assert "Refund $40" in await hub.services.database.read(everything)
        await hub.threads.delete(SHOPPER, turn.thread_id)
        left = await hub.services.database.read(everything)

    assert "teapot" not in left and "Refund $40" not in left
