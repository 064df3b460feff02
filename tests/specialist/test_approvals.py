import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import orjson
import pytest
from sqlalchemy import update

from tests.specialist.refunds import refunds
from trunkline import Asker, Decision, Request, ScriptedModel
from trunkline.core.extensions import decision_data
from trunkline.core.requests import action_digest
from trunkline.net.http import Http
from trunkline.specialist.host import Host
from trunkline.store.database import Database
from trunkline.store.tables.specialists import actions

ANN = Asker("ann", "shop", role="customer")
BOB = Asker("bob", "shop", role="customer")
MIA = Asker("mia", "shop", role="manager")


@asynccontextmanager
async def running(specialist, database_url="sqlite://"):
    async with (
        Database(database_url) as database,
        Http() as http,
        specialist.running(Host(database, http, ScriptedModel([]))) as agent,
    ):
        yield agent


def deciding(held, approve=True, by=ANN, asker=ANN):
    [approval] = held.approvals
    decision = Decision(approval.id, approval.digest, approve, by)
    return Request("", asker, held.context_id, held.task_id, decision=decision)


async def test_an_action_waits_across_a_restart_and_then_runs_with_its_key(database_url):
    specialist, paid = refunds()
    async with running(specialist, database_url) as agent:
        held = await agent.answer(Request("Refund 20", ANN))
    [approval] = held.approvals
    assert (approval.summary, approval.arguments, paid) == ("Refund 20", {"amount": 20}, [])

    async with running(specialist, database_url) as agent:
        done = await agent.answer(deciding(held))
    assert (done.outcome, done.text, paid) == ("completed", "Paid 20.", [(20, approval.id)])


async def test_an_action_runs_once_however_many_approve_it_at_once(database_url):
    specialist, paid = refunds()
    async with running(specialist, database_url) as one, running(specialist, database_url) as two:
        held = await one.answer(Request("Refund 20", ANN))
        answers = await asyncio.gather(*(agent.answer(deciding(held)) for agent in [one, two] * 5))

    assert (len(paid), [answer.outcome for answer in answers].count("completed")) == (1, 1)


async def test_an_approval_is_bound_to_its_arguments_and_its_user():
    specialist, paid = refunds()
    async with running(specialist) as agent:
        held = await agent.answer(Request("Refund 20", ANN))
        right = deciding(held)
        larger = replace(right.decision, digest=action_digest("refund", {"amount": 90}))
        for wrong in (
            replace(right, decision=larger),
            deciding(held, by=MIA),
            deciding(held, by=BOB, asker=BOB),
        ):
            assert ((await agent.answer(wrong)).failure.kind, paid) == ("rejected", [])

        assert (await agent.answer(right)).text == "Paid 20."


async def test_words_never_resume_a_task_that_waits():
    specialist, paid = refunds()
    async with running(specialist) as agent:
        held = await agent.answer(Request("Refund 20", ANN))
        for words in ("Yes, approve 20", orjson.dumps(decision_data(deciding(held).decision)).decode()):
            again = await agent.answer(Request(words, ANN, held.context_id, held.task_id))
            assert (again.approvals, paid) == (held.approvals, [])


@pytest.mark.parametrize("ending", ["declined", "expired", "canceled"])
async def test_an_action_that_has_ended_can_never_be_approved(ending):
    specialist, paid = refunds()
    async with running(specialist) as agent:
        held = await agent.answer(Request("Refund 20", ANN))
        if ending == "declined":
            assert "nothing was done" in (await agent.answer(deciding(held, approve=False))).text
        elif ending == "expired":
            await agent.host.database.write(lambda db: db.execute(update(actions).values(expires=1)))
        else:
            await agent.cancel(Request("", ANN, held.context_id, held.task_id))
        late = await agent.answer(deciding(held))

    assert (late.outcome, late.approvals, paid) == ("failed", [], [])
    assert ("expired" if ending == "expired" else "already decided") in late.failure.text


async def test_a_large_action_also_waits_for_a_colleague_with_the_role():
    specialist, paid = refunds()
    asker = replace(ANN, role="manager")
    async with running(specialist) as agent:
        held = await agent.answer(Request("Refund 500", asker))
        second = await agent.answer(deciding(held, by=asker, asker=asker))
        assert [approval.role for approval in second.approvals] == ["manager"]
        for unfit in (asker, BOB, replace(MIA, tenant="another")):
            assert ((await agent.answer(deciding(second, by=unfit, asker=asker))).outcome, paid) == (
                "failed",
                [],
            )

        assert (await agent.answer(deciding(second, by=MIA, asker=asker))).text == "Paid 500."
    assert paid == [(500, second.approvals[0].id)]
