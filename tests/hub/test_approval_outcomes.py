"""Merging, withdrawing and the outcome of approvals, wherever the tool runs."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from pydantic import SecretStr
from sqlalchemy import select

from tests.hub.test_decisions import CLERK, SHOPPER, hosted
from tests.specialist.mcp_shop import shop
from tests.specialist.test_mcp_client import served as served_mcp
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import free_port, serve_asgi, until
from trunkline import Approval, Confirm, Failure, Hub, ScriptedModel, Specialist, ToolError, tool
from trunkline.core.errors import Conflict, Failed, NotFound
from trunkline.core.events import Accepted
from trunkline.core.requests import action_digest
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.models.scripted import ask, call
from trunkline.store.tables.audit import audit
from trunkline.store.tables.specialists import actions
from trunkline.store.upgrade import whole_schema

everywhere = pytest.mark.parametrize("place", ["assistant", "in process", "over A2A"])


class Till:
    """Tools, and models that call them as a message says: `refund 40`, `twice 40` or `password TEXT`."""

    def __init__(self):
        self.done, self.trouble, self.model_trouble = [], None, None
        self.gate = asyncio.Event()

        @tool(approval=lambda amount: Confirm(f"Refund ${amount}.", role="staff" if amount > 500 else None))
        async def refund(amount: int) -> str:
            """Pay a refund."""
            if isinstance(self.trouble, ToolError):
                raise self.trouble
            self.done.append(amount)
            if self.trouble:
                raise self.trouble
            return f"Paid ${amount}."

        @tool(approval=True)
        def set_password(password: SecretStr) -> str:
            """Set the password."""
            self.done.append(password.get_secret_value())
            return "It is set."

        async def look() -> str:
            """Look around."""
            await self.gate.wait()
            return "Nothing."

        self.tools = [refund, set_password, look]
        self.specialist = Specialist("till", "Pays refunds.", tools=self.tools, model=ScriptedModel(self.act))

    def act(self, request):
        last = request.messages[-1]
        if last.role == "tool":
            return self.model_trouble or "All done!"
        verb, _, value = last.text.partition(" ")
        if verb == "password":
            return call("set_password", password=value)
        if verb == "look":
            return call("look")
        return [call("refund", amount=int(value)) for _ in range(2 if verb == "twice" else 1)]

    def route(self, request, own):
        last = request.messages[-1]
        if last.role == "user" and last.text.startswith("forget"):
            return call("withdraw_approval", code=last.text.split()[1])
        return self.act(request) if own or last.role == "tool" else ask("till", last.text, final=True)


@asynccontextmanager
async def hub_with_till(place, config=None):
    till = Till()
    till.model = ScriptedModel(lambda request: till.route(request, place == "assistant"))
    async with AsyncExitStack() as stack:
        agent = (
            await stack.enter_async_context(hosted(till.specialist))
            if place == "over A2A"
            else till.specialist
        )
        given = {"tools": till.tools} if place == "assistant" else {"agents": [agent]}
        yield await stack.enter_async_context(Hub(config, model=till.model, **given)), till


@asynccontextmanager
async def trusting_hub(place):
    """Over A2A, a second approver counts only if the specialist trusts the hub's word."""
    if place != "over A2A":
        async with hub_with_till(place) as both:
            yield both
        return
    till, port = Till(), free_port()
    url = f"http://127.0.0.1:{port}"
    async with (
        served(model=ScriptedModel(lambda request: till.route(request, False))) as site,
        serve_asgi(till.specialist.app(url=url, hub=site.url, database="sqlite://"), port),
    ):
        await site.hub.registry.configure([(AgentEntry.model_validate({"url": url}), None)])
        yield site.hub, till


async def for_staff(hub, **options):
    """A large refund that its asker has approved, and its thread."""
    turn = await hub.ask("refund 900", user=SHOPPER, **options)
    passed_on = await hub.decide(turn.pending[0].id, True, user=SHOPPER)
    assert passed_on.decision["outcome"] == "passed_on"
    return passed_on.pending[0], turn.thread_id


async def last_reply(hub, thread_id):
    return (await hub.threads.get(SHOPPER, thread_id))["messages"][-1]["text"]


@everywhere
async def test_the_same_write_asked_for_again_is_one_approval_until_it_has_run(place):
    async with hub_with_till(place) as (hub, till):
        first = await hub.ask("twice 40", user=SHOPPER)
        again = await hub.ask("refund 40", user=SHOPPER, thread_id=first.thread_id)
        assert len(first.pending) == 1 and again.pending == first.pending
        assert len(await hub.decisions.waiting(SHOPPER)) == 1

        assert (await hub.decide(first.pending[0].id, True, user=SHOPPER)).pending == []
        assert (await hub.decisions.waiting(SHOPPER), till.done) == ([], [40])

        later = await hub.ask("refund 40", user=SHOPPER, thread_id=first.thread_id)
        await hub.decide(later.pending[0].id, True, user=SHOPPER)
        assert till.done == [40, 40]


@everywhere
async def test_asking_again_while_staff_decide_starts_no_second_refund(place):
    async with trusting_hub(place) as (hub, till):
        approval, thread_id = await for_staff(hub)
        assert (await hub.ask("refund 900", user=SHOPPER, thread_id=thread_id)).pending == [approval]
        assert await hub.decisions.waiting(SHOPPER) == []
        await hub.decide(approval.id, True, user=CLERK)
    assert till.done == [900]


async def test_a_duplicate_that_an_agent_lists_again_is_not_offered_anew():
    def held(id):
        return Approval(id, "order", {}, action_digest("order", {}), "Order it.", time.time() + 60)

    task = Accepted("context", "task")
    agent = FakeAgent("shop", [task, held("a"), held("b")], [task, "Ordered.", held("b")])
    async with Hub(model=ScriptedModel([]), agents=[agent]) as hub:
        [approval] = (await hub.ask("@shop order", user=SHOPPER)).pending
        turn = await hub.decide(approval.id, True, user=SHOPPER)
        assert (turn.pending, await hub.decisions.waiting(SHOPPER)) == ([], [])
        assert turn.decision["outcome"] == "unconfirmed"


@everywhere
async def test_calls_are_told_apart_by_secrets_that_the_hub_never_stores(place):
    def stored_of_calls(connection):
        tables = whole_schema().tables
        whole = [tables[name].select() for name in ("actions", "approvals", "audit", "memories")]
        parts = [
            select(*tables["turns"].c["reply", "result", "tool_calls", "transcript"]),
            select(*tables["calls"].c["request", "answer"]),
            select(tables["threads"].c.title),
        ]
        return repr([connection.execute(query).all() for query in whole + parts])

    async with hub_with_till(place) as (hub, till):
        one = await hub.ask("password first-secret", user=SHOPPER)
        same, other = [
            await hub.ask(f"password {text}-secret", user=SHOPPER, thread_id=one.thread_id)
            for text in ("first", "other")
        ]
        assert one.pending == same.pending != other.pending
        assert "-secret" not in await hub.services.database.read(stored_of_calls)
        await hub.decide(other.pending[0].id, True, user=SHOPPER)
        assert "-secret" not in await hub.services.database.read(stored_of_calls)
    assert till.done == ["other-secret"]


@everywhere
@pytest.mark.parametrize("how", ["by id", "typed", "by the model"])
async def test_a_withdrawn_action_never_runs_and_its_asker_is_told(place, how):
    async with trusting_hub(place) as (hub, till):
        approval, thread_id = await for_staff(hub)
        if how == "by id":
            await hub.withdraw(approval.id, user=SHOPPER)
        else:
            verb = "withdraw" if how == "typed" else "forget"
            await hub.ask(f"{verb} {approval.code}", user=SHOPPER, thread_id=thread_id)

        assert "Withdrawn, so it will not be done: Refund $900." in await last_reply(hub, thread_id)
        assert await hub.decisions.waiting(CLERK) == []
        with pytest.raises(Conflict, match="withdrawn"):
            await hub.decide(approval.id, True, user=CLERK)
        pending = select(actions.c.id).where(actions.c.state == "pending")

        async def agent_has_dropped_it():
            return not await hub.services.database.read(lambda db: db.scalars(pending).all())

        await until(agent_has_dropped_it)
        assert (await hub.ask("refund 900", user=SHOPPER, thread_id=thread_id)).pending[0].role is None
    assert till.done == []


async def test_the_model_is_offered_withdrawal_only_where_something_waits_and_only_for_that_thread():
    async with hub_with_till("in process") as (hub, till):

        def offered():
            return [tool.name for tool in till.model.requests[-1].tools]

        mine, elsewhere = [await hub.ask("refund 40", user=SHOPPER) for _ in range(2)]
        assert offered() == ["ask_till", "read_message"]
        await hub.ask(f"forget {elsewhere.pending[0].code}", user=SHOPPER, thread_id=mine.thread_id)
        assert offered() == ["ask_till", "withdraw_approval", "read_message"]
        assert len(await hub.decisions.waiting(SHOPPER)) == 2

        replacing = await hub.ask("refund 50", user=SHOPPER, thread_id=mine.thread_id)
        assert (
            f"Refund $40. If the new one replaces it, reply `withdraw {mine.pending[0].code}`"
            in replacing.reply
        )


async def test_only_the_asker_withdraws_over_http_and_only_what_still_waits():
    till = Till()
    async with served(model=ScriptedModel(till.act), tools=till.tools) as site:
        ann, boss = await site.user("ann@a.example"), await site.user("boss@a.example", role="admin")
        first, second = [
            (await ann.post("/api/chat", json={"message": "refund 40"})).json()["pending"][0]["id"]
            for _ in range(2)
        ]
        await ann.post(f"/api/approvals/{second}", json={"approve": True})
        attempts = [(boss, first), (ann, first), (ann, first), (ann, second), (ann, "%00")]
        assert [(await who.delete(f"/api/approvals/{id}")).status_code for who, id in attempts] == [
            404,
            204,
            409,
            409,
            400,
        ]
        assert (await ann.get(f"/api/approvals/{first}")).json()["state"] == "withdrawn"
        assert (await boss.get(f"/api/approvals/{first}")).status_code == 404


@everywhere
@pytest.mark.parametrize(
    ("trouble", "outcome", "says"),
    [
        (None, "done", "You approved"),
        (ToolError("The card has expired."), "refused", "not done. The card has expired."),
        (RuntimeError("private"), "unknown", "may or may not have been done"),
    ],
)
async def test_staff_and_the_asker_learn_the_outcome_whatever_the_model_says(place, trouble, outcome, says):
    async with trusting_hub(place) as (hub, till):
        approval, thread_id = await for_staff(hub)
        till.trouble = trouble
        receipt = await hub.decide(approval.id, True, user=CLERK)
        seen = await hub.decisions.get(CLERK, approval.id)

        assert receipt.decision["outcome"] == seen["outcome"] == outcome
        assert (receipt.outcome == "completed") == (not receipt.failures) == (outcome == "done")
        assert says in receipt.reply and seen["thread_id"] is None
        assert "All done" not in repr(receipt) and "private" not in repr([receipt, seen])
        assert outcome == "done" or says in await last_reply(hub, thread_id)


@everywhere
@pytest.mark.parametrize("kind", ["unreachable", "denied", "busy"])
async def test_an_action_is_done_even_if_the_model_fails_afterwards(place, kind):
    async with hub_with_till(place) as (hub, till):
        [approval] = (await hub.ask("refund 40", user=SHOPPER)).pending
        till.model_trouble = Failed(Failure(kind, "the model is away"))
        turn = await hub.decide(approval.id, True, user=SHOPPER)

        assert (turn.decision["outcome"], turn.wrote) == ("done", True) and "was done" in turn.reply
        assert (await hub.decisions.waiting(SHOPPER), till.done) == ([], [40])


async def test_a_decision_that_never_arrives_waits_again_and_says_why(tmp_path):
    till, port = Till(), free_port()
    theirs, config = f"sqlite:///{tmp_path}/till.db", {"delegation": {"retries": 0}}
    async with AsyncExitStack() as stack:
        async with hosted(till.specialist, port, theirs) as url:
            hub = await stack.enter_async_context(Hub(config, model=ScriptedModel([]), agents=[url]))
            [approval], [unwanted] = [
                (await hub.ask("@till refund 40", user=SHOPPER)).pending for _ in range(2)
            ]
        turn = await hub.decide(approval.id, True, user=SHOPPER)
        assert turn.pending == [approval] and "waits for approval again" in turn.reply
        assert "stays declined" in (await hub.decide(unwanted.id, False, user=SHOPPER)).reply
        [waiting] = await hub.decisions.waiting(SHOPPER)
        assert (waiting["id"], waiting["outcome"]) == (approval.id, "failed") and "till failed" in waiting[
            "reason"
        ]

        async with hosted(till.specialist, port, theirs):
            assert (await hub.decide(approval.id, True, user=SHOPPER)).decision["outcome"] == "done"


@everywhere
async def test_an_approval_that_is_stopped_in_the_queue_waits_again(place):
    async with hub_with_till(place) as (hub, till):
        turn = await hub.ask("refund 40", user=SHOPPER)
        await hub.submit("look", user=SHOPPER, thread_id=turn.thread_id)
        queued = await hub.decisions.decide(SHOPPER, turn.pending[0].id, True)
        await hub.turns.stop(SHOPPER, turn.thread_id, queued.turn_id)
        assert ((await queued.result()).pending, till.done) == (turn.pending, [])

        till.gate.set()
        await hub.decide(turn.pending[0].id, True, user=SHOPPER)
    assert till.done == [40]


async def test_a_slow_agents_outcome_is_recorded_when_its_task_ends():
    finish = asyncio.Event()

    @tool(approval=True)
    async def refund(amount: int) -> str:
        """Pay a refund."""
        await finish.wait()
        raise ToolError("The bank refused.")

    agent = Specialist("till", "Pays refunds.", tools=[refund], model=ScriptedModel(Till().act))
    config = {"delegation": {"foreground": 0.5}}
    async with Hub(config, model=ScriptedModel([]), agents=[{"agent": agent, "slow": True}]) as hub:
        await hub.ask("@till refund 40", user=SHOPPER)
        [waiting] = await until(lambda: hub.decisions.waiting(SHOPPER))
        assert (await hub.decide(waiting["id"], True, user=SHOPPER)).decision["outcome"] == "running"
        finish.set()
        await until(lambda: not hub.turns.running)
        assert (await hub.decisions.get(SHOPPER, waiting["id"]))["outcome"] == "refused"


async def test_an_mcp_tool_of_the_assistant_is_merged_and_runs_once():
    model = ScriptedModel(
        lambda request: "Fine." if request.messages[-1].role == "tool" else call("order", product="coat")
    )
    async with (
        served_mcp(shop(orders := [])) as url,
        Hub({"assistant": {"mcp": [{"url": url}]}}, model=model) as hub,
    ):
        turn = await hub.ask("A coat")
        assert (await hub.ask("A coat", thread_id=turn.thread_id)).pending == turn.pending
        assert (await hub.decide(turn.pending[0].id, True)).decision["outcome"] == "done"
    assert orders == ["coat"]


async def test_deleting_a_thread_withdraws_what_waits_for_staff_only_on_request():
    async with hub_with_till("in process") as (hub, _):
        approval, thread_id = await for_staff(hub)
        with pytest.raises(NotFound):
            await hub.threads.delete(CLERK, thread_id)
        with pytest.raises(Conflict, match=r"waits for staff: Refund \$900"):
            await hub.threads.delete(SHOPPER, thread_id)
        assert len(await hub.decisions.waiting(CLERK)) == 1

        await hub.threads.delete(SHOPPER, thread_id, withdraw=True)
        withdrawals = select(audit.c.subject).where(audit.c.action == "approval.withdrawn")
        assert await hub.services.database.read(lambda db: db.scalars(withdrawals).all()) == [approval.id]


async def test_every_waiting_approval_is_listed(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")
    many = [
        Approval(str(n), "pay", {"n": n}, action_digest("pay", {"n": n}), "Pay.", time.time() + 60 + n)
        for n in range(510)
    ]
    async with Hub(
        {"database": database_url}, model=ScriptedModel([]), agents=[FakeAgent("pay", many)]
    ) as hub:
        await hub.ask("@pay all", user=SHOPPER)
        assert [each["arguments"]["n"] for each in await hub.decisions.waiting(SHOPPER)] == list(range(510))


@pytest.mark.parametrize("place", ["in process", "over A2A"])
async def test_a_turn_says_whether_it_changed_anything(place):
    async with hub_with_till(place) as (hub, till):
        till.gate.set()
        asked = await hub.ask("refund 40", user=SHOPPER)
        turns = [
            await hub.ask("look", user=SHOPPER),
            asked,
            await hub.decide(asked.pending[0].id, True, user=SHOPPER),
        ]
    assert [turn.wrote for turn in turns] == [False, False, True]


async def test_an_agent_that_does_not_report_its_writes_may_have_made_one():
    async with TaskAgent().serving() as agent, Hub(model=ScriptedModel([]), agents=[agent.url]) as hub:
        assert (await hub.ask("@worker go")).wrote
