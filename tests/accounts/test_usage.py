"""Every token on the hub's key is counted, and a budget holds."""

import asyncio

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.model_server import delta, error, model_server, stream
from tests.support.servers import until
from trunkline import ScriptedModel, Specialist, tool
from trunkline.hub.accounts import budgets
from trunkline.models.base import Message, Model, ModelReply
from trunkline.models.scripted import call

TOKENS_A_CALL = 1107


class Stalling(Model):
    """Writes a few words, and then waits for `release`."""

    name = "stalling"

    def __init__(self):
        self.began, self.release, self.calls = asyncio.Event(), asyncio.Event(), 0

    async def reply(self, request, on_text):
        self.calls += 1
        on_text("word " * 400)
        self.began.set()
        await self.release.wait()
        return ModelReply(Message("assistant", "word " * 400), self.name, 800, 200, cached_tokens=600)


@tool
def count_stock() -> str:
    """Count the stock."""
    return "7"


def stock_script(body):
    names = [each["function"]["name"] for each in body.get("tools", ())]
    if body["messages"][-1]["role"] == "tool":
        return "There are 7."
    return [("count_stock", {})] if "count_stock" in names else [("ask_stock", {"request": "Count"})]


def stock():
    return Specialist("stock", "Knows the stock.", tools=[count_stock])


async def counted(admin):
    """The tokens by the usage report, which must agree with the budget's."""
    rows = (await admin.get("/api/usage")).json()["rows"]
    tokens = sum(row["input_tokens"] + row["output_tokens"] for row in rows)
    assert (await admin.get("/api/budget")).json()["used"] == tokens
    return tokens


def ask(client, message="Hello"):
    return client.post("/api/chat", json={"message": message})


@pytest.mark.parametrize(("message", "calls"), [("How many?", 4), ("@stock how many?", 2)])
async def test_an_in_process_specialists_calls_count(database_url, message, calls):
    with model_server(stock_script) as model:
        config = {"database": database_url, "model": model.settings, "limits": {"tokens_per_month": 2000}}
        async with served(config, agents=[stock()]) as site:
            ann = await site.user("ann@example.com", role="admin")
            turn = (await ask(ann, message)).json()

            assert (turn["outcome"], len(model.requests)) == ("completed", calls)
            assert await counted(ann) == turn["input_tokens"] + turn["output_tokens"] == calls * TOKENS_A_CALL
            assert (await ask(ann, message)).status_code == 429


async def test_an_admins_test_of_a_specialist_counts():
    with model_server(stock_script) as model:
        async with served({"model": model.settings}, agents=[stock()]) as site:
            ann = await site.user("ann@example.com", role="admin")
            [agent] = (await ann.get("/api/agents")).json()
            assert (await ann.post(f"/api/agents/{agent['id']}/test", json={})).json()[
                "outcome"
            ] == "completed"
            assert await counted(ann) == 2 * TOKENS_A_CALL


async def test_a_specialist_that_goes_on_in_the_background_counts():
    model, config = Stalling(), {"delegation": {"foreground": 0.01}}
    async with served(config, model=model, agents=[{"agent": stock(), "slow": True}]) as site:
        ann = await site.user("ann@example.com", role="admin")
        assert (await ask(ann, "@stock count")).json()["calls"][0]["outcome"] == "background"
        model.release.set()
        await until(lambda: not site.hub.turns.running)

        assert await counted(ann) == 1000
        assert len((await ann.get("/api/inspect/turns")).json()["turns"]) == 2


@pytest.mark.parametrize("message", ["Hello", "@stock count"])
@pytest.mark.parametrize("ending", ["stop", "delete"])
async def test_an_answer_that_is_cut_short_counts_by_estimate(database_url, message, ending):
    model = Stalling()
    async with served({"database": database_url}, model=model, agents=[stock()]) as site:
        ann = await site.user("ann@example.com", role="admin")
        thread = f"/api/threads/{(await site.hub.submit(message, user=ann.asker)).thread_id}"
        await model.began.wait()
        (await (ann.post(f"{thread}/stop") if ending == "stop" else ann.delete(thread))).raise_for_status()
        await until(lambda: not site.hub.turns.running)

        assert 400 < await counted(ann) < 2000


async def test_a_turn_that_a_shutdown_cuts_short_counts(tmp_path):
    model, config = Stalling(), {"database": f"sqlite:///{tmp_path}/hub.db", "drain_seconds": 0}
    async with served(config, model=model) as site:
        ann = await site.user("ann@example.com", role="admin")
        await site.hub.submit("Hello", user=ann.asker)
        await model.began.wait()
    async with served(config, model=model, takes_over=False) as site:
        assert await counted(site.client(ann.key)) > 400


@pytest.mark.parametrize(
    ("steps", "least", "most"),
    [
        ([stream(delta(content="word " * 400), done=False)], 500, 1000),
        ([error(503, retry_after="0"), "Hello."], TOKENS_A_CALL, TOKENS_A_CALL),
        ([error(401)], 0, 0),
        ([stream(delta(role="assistant"), done=False), "Hello."], TOKENS_A_CALL + 100, TOKENS_A_CALL + 500),
    ],
    ids=["broken", "refused and tried again", "refused", "broken and tried again"],
)
async def test_a_broken_answer_counts_and_a_refused_request_does_not(steps, least, most):
    with model_server(steps) as model:
        async with served({"model": model.settings}) as site:
            ann = await site.user("ann@example.com", role="admin")
            await ask(ann)
            assert least <= await counted(ann) <= most


async def test_cached_input_has_its_own_price():
    model, price = Stalling(), {"input": 10, "cached_input": 1, "output": 100}
    model.release.set()
    async with served({"prices": {"models": {"stalling": price}}}, model=model) as site:
        ann = await site.user("ann@example.com")
        await ask(ann)
        [row] = (await ann.get("/api/usage")).json()["rows"]

    assert (row["cached_tokens"], row["cost"]) == (600, (200 * 10 + 600 * 1 + 200 * 100) / 1e6)


@pytest.mark.parametrize("budget", [2000, 30_000])
async def test_many_turns_at_once_pass_a_budget_by_one_turn_at_most(budget):
    with model_server(lambda _: "Hello.") as model:
        async with served({"model": model.settings, "limits": {"tokens_per_month": budget}}) as site:
            ann = await site.user("ann@example.com", role="admin")
            replies = await asyncio.gather(*(ask(ann) for _ in range(100)))

            assert {reply.status_code for reply in replies} == {200, 429}
            assert budget <= await counted(ann) < budget + TOKENS_A_CALL


async def test_replicas_share_what_is_left_of_a_budget(postgres, monkeypatch):
    monkeypatch.setattr(budgets, "WAIT_SECONDS", 0.2)
    model, config = Stalling(), {"database": postgres.new_database(), "limits": {"tokens_per_month": 120_000}}
    async with served(config, model=model) as one, served(config, model=model) as two:
        ann = (await one.user("ann@example.com")).asker
        submitted = (site.hub.submit("Hello", user=ann) for site in (one, two) for _ in range(10))
        refused = [
            each
            for each in await asyncio.gather(*submitted, return_exceptions=True)
            if isinstance(each, Exception)
        ]
        model.release.set()

    assert model.calls == 120_000 // budgets.FIRST_RESERVED == 20 - len(refused)
    assert "The turns under way may use the rest" in str(refused[0])


async def test_a_refused_turn_keeps_no_part_of_the_budget(monkeypatch):
    monkeypatch.setattr(budgets, "WAIT_SECONDS", 0)
    config = {"limits": {"tokens_per_month": 10}}
    async with served(config, model=ScriptedModel([]), agents=[FakeAgent("orders")]) as site:
        ann = await site.user("ann@example.com")
        assert (await ann.post("/api/chat", json={"message": "Hi", "thread_id": "none"})).status_code == 404
        assert (await ask(ann, "@orders hi")).status_code == 200


async def test_declining_needs_no_budget():
    @tool(approval=True)
    def refund(order: int) -> str:
        """Refund an order."""
        raise AssertionError("It was declined.")

    config = {"limits": {"tokens_per_month": 1, "turns_per_minute": {"key": 1}}}
    async with served(config, model=ScriptedModel([call("refund", order=1)]), tools=[refund]) as site:
        ann = await site.user("ann@example.com")
        [pending] = (await ask(ann, "Refund it")).json()["pending"]
        assert (await ask(ann)).status_code == 429

        assert "Declined" in (await ask(ann, f"decline {pending['code']}")).json()["reply"]
