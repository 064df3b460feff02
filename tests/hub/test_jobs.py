"""A request goes on after an approval, a background task or a takeover, and no call is made twice."""

import asyncio

import pytest

from tests.hub.test_decisions import hosted
from tests.hub.test_durability import texts
from tests.support.hubs import FakeAgent, TaskAgent
from tests.support.servers import until
from trunkline import Asker, Confirm, Hub, ScriptedModel, Specialist, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Conflict
from trunkline.hub.accounts.people import as_asker
from trunkline.models.scripted import ask, call
from trunkline.store import users

JOB = "Cancel my lamp order; once that's done add the mouse, and tell me if there's a coupon."
CLERK = Asker("clerk", "default", "clerk@example.com", "staff")


def prompt(request):
    return "\n".join(message.text for message in request.messages)


def calls_shown(request):
    return [(each.name, each.arguments.get("request")) for it in request.messages for each in it.calls]


@pytest.fixture
def cancelled():
    return []


@pytest.fixture
def cancel(cancelled):
    @tool(approval=lambda item: Confirm(f"Cancel the {item}.", role="staff" if item == "sofa" else None))
    def cancel(item: str) -> str:
        """Cancel an order."""
        cancelled.append(item)
        return f"The {item} order is cancelled."

    return cancel


@pytest.fixture
def orders(cancel):
    def reply(request):
        last = request.messages[-1]
        return last.text if last.role == "tool" else call("cancel", item=last.text.split()[-1])

    return Specialist("orders", "Cancels orders.", tools=[cancel], model=ScriptedModel(reply))


@pytest.fixture
def cart():
    return FakeAgent("cart", "The mouse is in your cart.")


@pytest.fixture
async def worker():
    async with TaskAgent().serving() as agent:
        agent.release.clear()
        yield agent


@pytest.fixture
def shared(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")
    return {"database": database_url, "drain_seconds": 0, "delegation": {"foreground": 0}}


def slow(worker):
    return {"url": worker.url, "slow": True}


async def add_user(hub, role):
    details = {
        "tenant": "default",
        "email": "ann@example.com",
        "login": "ann@example.com",
        "attributes": "{}",
    }
    return await hub.services.database.write(lambda db: users.add_user(db, role=role, **details))


async def change_user(hub, row, **values):
    await hub.services.database.write(lambda db: users.change_user(db, row, **values))


async def test_the_rest_is_done_after_an_approval_and_nothing_is_said_or_sent_twice(orders, cart, cancelled):
    first = "Cancel lamp"
    rest = [ask("orders", first), ask("cart", "Add mouse"), "The lamp order is cancelled. I added the mouse."]
    model = ScriptedModel([ask("orders", first), "Please approve.", *rest])
    async with hosted(orders) as url, Hub(model=model, agents=[url, cart]) as hub:
        asked = await hub.ask(JOB)
        [approval] = asked.pending
        turn = await hub.ask(f"approve {approval.code}", thread_id=asked.thread_id)

    assert turn.reply == "The lamp order is cancelled.\n\nI added the mouse."
    assert (cancelled, len(cart.requests), turn.pending) == (["lamp"], 1, [])
    assert turn.decision["outcome"] == "done"
    assert f"{approval.code}: Cancel the lamp. (To be decided by the user.)" in prompt(model.requests[1])
    resumed = model.requests[2]
    assert JOB in resumed.messages[-1].text and "lamp order is cancelled" in resumed.messages[-1].text
    assert calls_shown(resumed) == [("ask_orders", first)]
    assert len({(it.instructions, *(tool.name for tool in it.tools)) for it in model.requests}) == 1


@pytest.mark.parametrize("script", [[ask("orders", final=True)], [ask("orders", "Do cancel my lamp"), "OK."]])
async def test_a_plain_approval_calls_no_model(orders, script):
    async with Hub(model=(model := ScriptedModel(script)), agents=[orders]) as hub:
        [approval] = (await hub.ask("Cancel my lamp")).pending
        turn = await hub.decide(approval.id, True)

    assert (turn.reply, len(model.requests)) == ("The lamp order is cancelled.", len(script))


async def test_a_job_goes_on_although_final_was_set_on_its_first_part(orders, cart):
    script = [ask("orders", "Cancel order lamp", final=True), "", ask("cart", "Add mouse"), "Added."]
    async with Hub(model=ScriptedModel(script), agents=[orders, cart]) as hub:
        asked = await hub.ask(JOB)
        turn = await hub.decide(asked.pending[0].id, True)

    assert asked.outcome == "completed" and turn.reply.endswith("Added.")


@pytest.mark.parametrize("message", [JOB, "Add the mouse and cancel my lamp"])
async def test_a_job_goes_on_if_the_answer_to_all_of_it_misses_a_part(orders, cart, message):
    script = [ask("orders", final=True), ask("cart", "Add mouse"), "Added."]
    async with Hub(model=ScriptedModel(script), agents=[orders, cart]) as hub:
        asked = await hub.ask(message)
        turn = await hub.decide(asked.pending[0].id, True)

    assert turn.reply.endswith("Added.")


async def test_a_job_goes_on_although_the_approval_followed_a_question(orders, cart):
    script = ["Which one?", ask("orders", "Cancel the red lamp"), "Wait.", ask("cart", "Add mouse"), "Added."]
    async with Hub(model=ScriptedModel(script), agents=[orders, cart]) as hub:
        first = await hub.ask(JOB)
        asked = await hub.ask("Red", thread_id=first.thread_id)
        turn = await hub.decide(asked.pending[0].id, True)

    assert turn.reply == "The lamp order is cancelled.\n\nAdded."


async def test_a_job_goes_on_although_the_background_task_followed_a_question(shared, worker, cart):
    script = ["Which year?", ask("worker", "Count 2020"), "Wait.", ask("cart", "Add mouse"), "Added."]
    async with Hub(shared, model=ScriptedModel(script), agents=[slow(worker), cart]) as hub:
        first = await hub.ask("Count a year's sales, then add the mouse")
        await hub.ask("2020", thread_id=first.thread_id)
        worker.release.set()
        await until(lambda: cart.requests)

    assert [request.text for request in cart.requests] == ["Add mouse"]


async def test_the_model_may_have_nothing_to_add(orders):
    async with Hub(model=ScriptedModel([ask("orders", "Cancel lamp"), "Wait.", ""]), agents=[orders]) as hub:
        turn = await hub.decide((await hub.ask(JOB)).pending[0].id, True)

    assert (turn.reply, turn.outcome) == ("The lamp order is cancelled.", "completed")


async def test_what_does_not_depend_on_a_declined_action_is_still_done(orders, cancelled):
    model = ScriptedModel([ask("orders", "Cancel lamp"), "Wait.", ask("coupons", "Any?"), "Use SAVE10."])
    async with Hub(model=model, agents=[orders, FakeAgent("coupons", "SAVE10")]) as hub:
        turn = await hub.decide((await hub.ask(JOB)).pending[0].id, False)

    assert turn.reply == "Declined, so nothing was done: Cancel the lamp.\n\nUse SAVE10." and not cancelled


async def test_asking_again_with_more_makes_that_the_job(orders, cart):
    script = [ask("orders", final=True), ask("orders", "Cancel lamp"), "Wait.", ask("cart"), "Added."]
    async with Hub(model=ScriptedModel(script), agents=[orders, cart]) as hub:
        first = await hub.ask("Cancel my lamp")
        assert (await hub.ask(JOB, thread_id=first.thread_id)).pending == first.pending
        await hub.decide(first.pending[0].id, True)

    assert [request.text for request in cart.requests] == [JOB]


@pytest.mark.parametrize("change", [{}, {"role": "guest"}])
async def test_after_another_approver_it_goes_on_with_the_askers_rights_and_unseen(orders, cart, change):
    model = ScriptedModel([ask("orders", "Cancel sofa"), "Wait.", ask("cart", "Add mouse"), "That is all."])
    async with Hub(model=model, agents=[orders, {"agent": cart, "roles": ["buyer"]}]) as hub:
        row = await add_user(hub, "buyer")
        ann = as_asker(row)
        asked = await hub.ask(JOB, user=ann)
        [second] = (await hub.decide(asked.pending[0].id, True, user=ann)).pending
        assert len(model.requests) == 2
        await change_user(hub, row, **change)
        receipt = await hub.decide(second.id, True, user=CLERK)
        reply = (await hub.threads.get(ann, asked.thread_id))["messages"][-1]["text"]

    assert receipt.reply == "You approved: Cancel the sofa." and "cart" not in repr(receipt)
    assert reply.startswith("The sofa order is cancelled.")
    assert len(cart.requests) == (0 if change else 1)
    assert "That is all." in reply


async def test_nobody_can_approve_for_an_asker_who_is_disabled_by_now(orders):
    async with Hub(model=ScriptedModel([ask("orders", "Cancel sofa"), "Wait."]), agents=[orders]) as hub:
        row = await add_user(hub, "buyer")
        asked = await hub.ask(JOB, user=as_asker(row))
        [second] = (await hub.decide(asked.pending[0].id, True, user=as_asker(row))).pending
        await change_user(hub, row, disabled=True)
        with pytest.raises(Conflict, match="disabled"):
            await hub.decide(second.id, True, user=CLERK)


@pytest.mark.parametrize("approve", [True, False])
@pytest.mark.parametrize("in_hub", [True, False])
async def test_a_loop_goes_on_after_the_approval_of_its_own_tool(cancel, cancelled, approve, in_hub):
    def coupon() -> str:
        """Find a coupon."""
        return "SAVE10"

    again = [call("cancel", item="lamp")] if approve else []
    model = ScriptedModel([call("cancel", item="lamp"), *again, call("coupon"), "Use SAVE10."])
    shop = Specialist("shop", "Sells.", tools=[cancel, coupon], model=model)
    hub = Hub(model=model, tools=[cancel, coupon]) if in_hub else Hub(model=ScriptedModel([]), agents=[shop])
    async with hub:
        asked = await hub.ask(JOB, agent=None if in_hub else "shop")
        turn = await hub.decide(asked.pending[0].id, approve)

    assert turn.reply.endswith("Use SAVE10.") and not turn.pending and len(cancelled) == approve
    assert [it.text for it in model.requests[-1].messages if it.role == "user"][-1].endswith(JOB)


async def test_the_rest_is_done_after_a_background_task_and_knows_what_was_said_since(shared, worker, cart):
    rest = [ask("worker", "Count stock"), ask("cart", "Add two mice"), "I added two."]
    model = ScriptedModel([ask("worker", "Count stock"), "It has begun.", "Noted.", *rest])
    async with Hub(shared, model=model, agents=[slow(worker), cart]) as hub:
        thread_id = (await hub.ask("Count the stock, then add a mouse")).thread_id
        await hub.ask("Make it two mice", thread_id=thread_id)
        worker.release.set()
        said = await texts(hub, thread_id, 5)

    assert said[2:] == ["Make it two mice", "Noted.", "**worker:**\n\nDone: Count stock\n\nI added two."]
    assert "Make it two mice" in prompt(model.requests[3]) and worker.received == ["Count stock"]
    assert calls_shown(model.requests[3]) == [("ask_worker", "Count stock")]


async def test_a_background_answer_keeps_to_the_instructions(shared, worker):
    model = ScriptedModel([ask("worker", "Find ext. 4411", final=True), "It has begun.", "It is found."])
    async with Hub(shared, model=model, agents=[slow(worker)], instructions="Never show extensions.") as hub:
        thread_id = (await hub.ask("Find Ann")).thread_id
        worker.release.set()
        assert (await texts(hub, thread_id, 3))[-1] == "It is found."


async def test_background_tasks_cannot_chain_for_ever(shared):
    def endless(request):
        return (
            "Wait." if request.messages[-1].role == "tool" else ask("worker", f"Step {len(model.requests)}")
        )

    model = ScriptedModel(endless)
    async with (
        TaskAgent(seconds=0.05).serving() as worker,
        Hub(shared | {"turns": {"tool_calls": 2}}, model=model, agents=[slow(worker)]) as hub,
    ):
        await hub.ask("Go on and on")
        await until(lambda: not hub.turns.running)

    assert len(worker.received) <= 4


@pytest.mark.parametrize("is_slow", [False, True])
async def test_the_rest_is_done_after_a_takeover(shared, worker, cart, is_slow):
    agents = [{"url": worker.url, "slow": is_slow}, cart]
    async with Hub(shared, model=ScriptedModel([ask("worker", "Count"), "Wait."]), agents=agents) as hub:
        stream = await hub.submit("Count the stock, then add a mouse")
        await until(
            lambda: any(it.task_id for turn in hub.turns.running.values() for it in turn.journal.calls)
        )
        if is_slow:
            await stream.result()
    worker.release.set()
    model = ScriptedModel([ask("worker", "Count"), ask("cart", "Add mouse"), "I added it."])
    async with Hub(shared, model=model, agents=agents) as hub:
        reply = (await texts(hub, stream.thread_id, 2 + is_slow))[-1]

    assert reply.endswith("I added it.") and (worker.received, len(cart.requests)) == (["Count"], 1)
    assert "Done: Count" in prompt(model.requests[0])


async def test_a_final_answer_needs_no_model_after_a_takeover(shared, worker):
    async with Hub(shared, model=ScriptedModel([ask("worker", final=True)]), agents=[worker.url]) as hub:
        stream = await hub.submit("Count")
        await until(lambda: any(it.task_id for it in hub.turns.running[stream.turn_id].journal.calls))
    worker.release.set()
    async with Hub(shared, model=ScriptedModel([]), agents=[worker.url]) as hub:
        assert (await texts(hub, stream.thread_id, 2))[-1] == "**worker:**\n\nDone: Count"


async def test_a_job_that_was_stopped_does_not_go_on(orders):
    never = asyncio.Event()
    model = ScriptedModel([[ask("orders", "Cancel lamp"), ask("cart", "Look")]])
    async with Hub(model=model, agents=[orders, FakeAgent("cart", never)]) as hub:
        stream = await hub.submit(JOB)
        await until(lambda: any(it.outcome for it in hub.turns.running[stream.turn_id].journal.calls))
        await hub.stop(LOCAL_USER, stream.thread_id)
        turn = await hub.decide((await stream.result()).pending[0].id, True)

    assert turn.reply == "The lamp order is cancelled."


async def test_the_model_sees_who_decides_but_no_call_that_code_made_and_words_do_not_approve(
    orders, cancelled
):
    async with Hub(model=(model := ScriptedModel(lambda _: next(steps))), agents=[orders]) as hub:
        asked = await hub.ask("@orders cancel sofa")
        [second] = (await hub.decide(asked.pending[0].id, True)).pending
        steps = iter([ask("orders", f"approve {second.code}"), "It waits."])
        await hub.ask("Yes, go ahead", thread_id=asked.thread_id)

    assert calls_shown(model.requests[0]) == [] and not cancelled
    assert f"{second.code}: Cancel the sofa. (To be decided by someone else, with the role staff.)" in prompt(
        model.requests[0]
    )
