"""One hub as an agent of another."""

import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from tests.doors.agents import Orders
from tests.doors.clients import relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, read_events
from tests.support.servers import free_port, until
from trunkline import File, Source
from trunkline.core.askers import LOCAL_USER
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.store.tables.threads import approvals

both_ways = pytest.mark.parametrize("by", ["key", "trust"])


async def put_under(upper, lower, key=None):
    auth = {"auth": {"type": "bearer", "token": key}} if key else {}
    entry = AgentEntry.model_validate({"url": lower.url, "name": "lower", "share": ["identity"], **auth})
    await upper.hub.registry.configure([(entry, None)])


@asynccontextmanager
async def stacked(by, agent, name):
    async with served(model=(model := relaying("lower"))) as upper:
        config = {"upper_hub": {"url": upper.url}} if by == "trust" else {}
        async with served(
            config, model=relaying(name), agents=[{"agent": agent, "share": ["identity"]}]
        ) as lower:
            lower.owner = await lower.user("hub@b.example", role="manager")
            await put_under(upper, lower, lower.owner.key if by == "key" else None)
            upper.model, upper.ann = model, await upper.user("ann@a.example", "a", "customer")
            yield upper, lower


async def chat(user, message, **fields):
    return (await user.post("/api/chat", json={"message": message, **fields})).raise_for_status().json()


async def streamed(user, message):
    response = await user.post(
        "/api/chat", json={"message": message}, headers={"Accept": "text/event-stream"}
    )
    return [event async for event in read_events(response)]


@both_ways
async def test_a_write_at_the_bottom_is_approved_from_the_top(by):
    payer, paid = refunds()
    async with stacked(by, payer, "refunds") as (upper, _):
        events = await streamed(upper.ann, "Refund 40")
        held = events[-1][1]
        (approval,) = held["pending"]
        assert (approval["arguments"], paid) == ({"amount": 40}, [])
        assert "".join(data["delta"] for name, data in events if name == "text") == held["reply"]
        assert held["reply"].count("Approval needed") == 1

        done = await chat(upper.ann, f"approve {approval['code']}")

    assert (done["reply"], done["calls"][0]["tools"], len(paid)) == ("Paid 40.", ["refund"], 1)


@pytest.mark.parametrize(("by", "payments"), [("trust", 1), ("key", 0)])
async def test_another_roles_approval_counts_only_from_a_trusted_hub(by, payments):
    payer, paid = refunds()
    async with stacked(by, payer, "refunds") as (upper, lower):
        held = await chat(upper.ann, "Refund 400")
        await chat(upper.ann, f"approve {held['pending'][0]['code']}")
        mia = await upper.user("mia@a.example", "a", "manager")
        (approval,) = (await mia.get("/api/approvals")).json()

        await mia.post(f"/api/approvals/{approval['id']}", json={"approve": True})

        assert len(paid) == payments
        assert (await lower.owner.get("/api/approvals")).json() == []


async def test_an_outcome_and_a_withdrawal_pass_between_hubs():
    payer, paid = refunds()
    async with stacked("trust", payer, "refunds") as (upper, lower):
        small, large = [(await chat(upper.ann, f"Refund {amount}"))["pending"][0] for amount in (40, 400)]
        assert (await chat(upper.ann, f"approve {small['code']}"))["decision"]["outcome"] == "done"
        [for_manager] = (await chat(upper.ann, f"approve {large['code']}"))["pending"]
        await upper.ann.delete(f"/api/approvals/{for_manager['id']}")

        async def withdrawn_below():
            return "withdrawn" in await lower.hub.services.database.read(
                lambda db: db.scalars(select(approvals.c.state)).all()
            )

        await until(withdrawn_below)
    assert len(paid) == 1


@pytest.mark.parametrize(("by", "email"), [("trust", "ann@a.example"), ("key", "hub@b.example")])
async def test_users_stay_distinct_and_progress_and_questions_pass(by, email):
    async with stacked(by, orders := Orders(), "orders") as (upper, _):
        events = await streamed(upper.ann, "Cancel it")
        await chat(await upper.user("bob@a.example", "a"), "Hi")
        answered = await chat(upper.ann, "17", thread_id=events[-1][1]["thread_id"])

    assert "Looking it up" in [data["text"] for name, data in events if name == "progress"]
    assert (events[-1][1]["reply"], answered["reply"]) == ("Which order?", "Cancelled 17.")
    ann, bob, ann_again = (request.asker for request in orders.requests)
    assert ann.id == ann_again.id != bob.id and ann.email == email


async def test_the_upper_hub_routes_by_the_lower_ones_agents():
    async with stacked("key", Orders(), "orders") as (upper, _):
        await chat(upper.ann, "Hi")

    assert "orders: Tracks parcels." in upper.model.requests[0].tools[0].description


async def test_files_and_provenance_pass_with_one_caveat():
    old = datetime.fromtimestamp(time.time() - 3 * 86400, UTC).isoformat()
    source = Source(DATA_CONTEXT, {"lineage": [{"source": "orders", "as_of": old, "max_age_seconds": 60}]})
    agent = FakeAgent("figures", ["71 orders.", source, File("rows.csv", "text/csv", b"71")])
    async with stacked("trust", agent, "figures") as (upper, _):
        turn = await chat(upper.ann, "How many?")

        assert (await upper.ann.get(f"/api/files/{turn['files'][0]['id']}")).content == b"71"
    assert [source["payload"]["lineage"][0]["source"] for source in turn["sources"]] == ["orders"]
    assert (turn["reply"].count("overdue"), turn["reply"].count("rows.csv")) == (1, 1)


async def test_a_hub_that_is_not_the_trusted_one_is_refused():
    config = {"upper_hub": {"url": f"http://127.0.0.1:{free_port()}"}}
    async with served(model=relaying("lower")) as upper, served(config, agents=[orders := Orders()]) as lower:
        await put_under(upper, lower)

        turn = await chat(await upper.user("ann@a.example"), "Hi")

    assert (turn["failures"][0]["kind"], orders.requests) == ("denied", [])


async def has_card(site):
    return (await site.hub.registry.roster(LOCAL_USER)).ready


async def test_a_loop_of_hubs_is_refused(caplog):
    async with served(model=relaying("lower")) as one, served(model=(model := relaying("lower"))) as other:
        ann = await one.user("ann@a.example")
        await put_under(one, other, (await other.user("hub@b.example")).key)
        await until(lambda: has_card(one))  # or else each hub's card would wait for the other's
        await put_under(other, one, ann.key)
        await until(lambda: has_card(other))

        turn = await chat(ann, "Hi")

    assert turn["outcome"] == "failed" and "loop of hubs" in caplog.text
    assert sum(request.messages[-1].role == "user" for request in model.requests) == 1
