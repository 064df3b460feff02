"""Rating answers, the consent that may come with it, and the report."""

import time

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import Asker, Hub
from trunkline.models.base import Message, Model, ModelReply, ToolCall


async def ask(user, message="Where is it?", after=None, agent="orders"):
    body = {"message": message, "agent": agent, "thread_id": after and after["thread_id"]}
    return (await user.post("/api/chat", json=body)).raise_for_status().json()


def rate(user, turn, rating="down", **more):
    return user.put(f"/api/turns/{turn['turn_id']}/feedback", json={"rating": rating, **more})


async def listed(admin, **filters):
    found = (await admin.get("/api/feedback", params=filters)).raise_for_status().json()["feedback"]
    return [(each["turn_id"], each["rating"], each["comment"]) for each in found]


async def readable(admin, *turns):
    found = [(await admin.get(f"/api/inspect/turns/{turn['turn_id']}")).json() for turn in turns]
    return [each["message"] is not None for each in found]


async def test_only_the_asker_rates_and_may_change_or_withdraw_it(site, ann, admin):
    turn = await ask(ann)
    stranger = await site.user("boss@b.example", "other", "admin")
    assert [(await rate(user, turn)).status_code for user in (admin, stranger)] == [404, 404]
    await rate(ann, turn, "up")
    await rate(ann, turn, comment=" <b>late</b> ")
    assert await listed(admin) == [(turn["turn_id"], "down", "<b>late</b>")]
    assert await listed(admin, rating="up") == await listed(stranger) == []
    assert (await ann.get("/api/feedback")).status_code == 403
    assert "<b>late</b>" in (await ann.get("/api/me/export")).text

    for wrong in ({"rating": "fine"}, {"comment": "x" * 2001}, {"comment": "\0"}, {"share": "no"}):
        assert (await rate(ann, turn, **wrong)).status_code in (400, 422)
    for _ in range(2):
        assert (await ann.delete(f"/api/turns/{turn['turn_id']}/feedback")).status_code == 204
    assert await listed(admin) == []


async def test_consent_opens_that_turn_and_those_before_it_until_it_is_withdrawn(ann, admin):
    first = await ask(ann)
    rated = await ask(ann, after=first)
    turns = first, rated, await ask(ann, after=first), await ask(ann)
    await rate(ann, rated)
    assert await readable(admin, *turns) == [False] * 4
    await rate(ann, rated, share=True)
    assert await readable(admin, *turns) == [True, True, False, False]
    await rate(ann, rated, share=False)
    assert await readable(admin, *turns) == [False] * 4
    audited = (await admin.get("/api/audit", params={"action": "turn"})).json()["entries"]
    assert [each["action"] for each in audited] == ["turn.unshared", "turn.read", "turn.read", "turn.shared"]


@pytest.mark.parametrize("erased", ["thread", "user"])
async def test_ratings_and_cases_go_with_their_thread_or_user(ann, admin, erased):
    turn = await ask(ann)
    await rate(ann, turn, comment="late", share=True)
    (await admin.post("/api/cases", json={"turn_id": turn["turn_id"]})).raise_for_status()
    if erased == "thread":
        (await ann.delete(f"/api/threads/{turn['thread_id']}")).raise_for_status()
    else:
        (await admin.delete(f"/api/users/{ann.asker.id}")).raise_for_status()
    assert await listed(admin) == (await admin.get("/api/cases")).json()["cases"] == []


async def test_a_program_rates_for_a_user_who_has_no_tenant():
    async with Hub({"routing": {"embeddings": "none"}}, agents=[FakeAgent("orders")]) as hub:
        ann = Asker("ann")
        turn = await hub.ask("@orders Where is it?", user=ann)
        await hub.feedback.rate(ann, turn.turn_id, "up")
        assert (await hub.feedback.get(ann, turn.turn_id))["rating"] == "up"
        assert await hub.feedback.get(Asker("bob"), turn.turn_id) is None


class Embroiderer(Model):
    """Asks the agent that the message names, and adds a figure of its own to what `orders` says."""

    name = "embroiderer"

    async def reply(self, request, on_text):
        last = request.messages[-1]
        if last.role == "user":
            call = ToolCall("1", f"ask_{last.text.split()[-1]}", {"request": "Well?"})
            message = Message("assistant", calls=[call])
        else:
            message = Message("assistant", "Of 43, 9,731 are left." if "43" in last.text else "Sorry.")
        on_text(message.text)
        return ModelReply(message, input_tokens=1000, output_tokens=0, model=self.name)


async def test_the_report_sets_ratings_beside_failures_cost_and_unsourced_figures(database_url):
    agents = [FakeAgent("orders", "There are 43."), FakeAgent("stock", RuntimeError("broken"))]
    config = {"database": database_url, "prices": {"models": {"embroiderer": {"input": 1, "output": 0}}}}
    async with served(config, agents=agents, model=Embroiderer()) as site:
        admin = await site.user("boss@a.example", role="admin")
        turns = [await ask(admin, f"Ask {name}", agent=None) for name in ("orders", "orders", "stock")]
        for turn, rating in zip(turns, ("up", "down", "down"), strict=True):
            await rate(admin, turn, rating)
        report = (await admin.get("/api/feedback/report?weeks=2")).raise_for_status().json()
        names = "turns", "up", "down", "failed", "unsourced"
        by_agent = {each["name"]: [each[name] for name in names] for each in report["agents"]}
        assert by_agent == {"orders": [2, 1, 1, 0, 2], "stock": [1, 0, 1, 1, 0]}
        assert [sum(week[name] for week in report["weeks"]) for name in names] == [3, 1, 2, 1, 2]
        assert time.strptime(report["weeks"][-1]["week"], "%Y-%m-%d").tm_wday == 0
        orders = report["agents"][0]
        assert orders["cost"] == 0.004 and orders["mean_seconds"] > 0
        assert len(await listed(admin, agent=orders["id"])) == 2
        page = (await admin.get("/api/feedback?limit=2")).json()
        assert await listed(admin, cursor=page["next"]) == [(turns[0]["turn_id"], "up", "")]

        await rate(admin, turns[1], comment="Not so many")
        cases = [await admin.post("/api/cases", json={"turn_id": turn["turn_id"]}) for turn in turns[:2]]
        good, bad = (case.json()["settings"] for case in cases)
        assert (good["agents"], good["expect"]["figures"]) == (["orders"], [43])
        assert bad["expect"]["excludes"] == ["9,731"] and "Not so many" in bad["expect"]["judge"]
