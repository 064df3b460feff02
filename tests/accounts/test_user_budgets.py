"""Each user's own budget, and the pseudonym by which a model's gateway knows them."""

import asyncio
from dataclasses import replace

import pytest

from tests.models.test_adapter import anthropic
from tests.support.accounts import served
from tests.support.model_server import error, model_server, whole
from trunkline.core.errors import RateLimited

TOKENS_A_TURN = 1107


@pytest.fixture
def model():
    with model_server(lambda _: "Hello.") as server:
        yield server


def ask(client, **more):
    return client.post("/api/chat", json={"message": "Hello", **more})


async def test_one_user_is_warned_and_then_stopped_while_the_others_go_on(model, database_url):
    config = {"database": database_url, "model": model.settings, "limits": {"user_tokens_per_month": 2500}}
    async with served(config) as site:
        ann = await site.user("ann@example.com")
        boss = await site.user("boss@example.com", role="admin")
        assert (await ask(ann)).json()["notices"] == []
        assert (await boss.get("/api/budget")).json()["users"] == []

        [notice] = (await ask(ann)).json()["notices"]
        assert notice["text"].startswith("You have used 88% of your budget")
        me = (await ann.get("/api/me")).json()
        assert (me["budget"]["used"], me["warnings"]) == (2 * TOKENS_A_TURN, [notice["text"]])
        near = (await boss.get("/api/budget")).json()["users"]
        assert near == [{"id": ann.asker.id, "email": "ann@example.com", "used": 2 * TOKENS_A_TURN}]
        assert (await boss.get("/api/me")).json()["warnings"][0].startswith("1 user has used most")

        assert "Sie haben Ihr Budget von" in (await ask(ann, locale="de")).json()["reply"]
        refused = await ask(await site.user("ann@example.com"))
        assert (refused.status_code, int(refused.headers["Retry-After"]) >= 0) == (429, True)
        assert refused.json()["error"].startswith("You have used your budget of 2,500 tokens")
        with pytest.raises(RateLimited):
            await site.hub.ask("Hello", user=replace(ann.asker, id=f"{ann.asker.id}/of-another-hub"))
        assert (await ask(boss)).json()["reply"] == "Hello."

    async with served(config) as restarted:
        assert (await ask(restarted.client(ann.key))).status_code == 429


async def test_many_turns_at_once_pass_a_users_budget_by_one_turn_at_most(model):
    async with served({"model": model.settings, "limits": {"user_tokens_per_month": 4000}}) as site:
        ann = await site.user("ann@example.com")
        replies = await asyncio.gather(*(ask(ann) for _ in range(20)))
        assert sorted(reply.status_code for reply in replies) == [200] * 4 + [429] * 16


async def test_a_tenant_can_have_its_own_budget_for_users_and_all_hear_of_the_tenants(model):
    limits = {"user_tokens_per_month": 1, "tokens_per_month": 2500}
    limits["tenants"] = {"free": {"user_tokens_per_month": 0}, "usual": {"tokens_per_month": 0}}
    async with served({"model": model.settings, "limits": limits}) as site:
        for tenant, second in (("usual", 429), ("free", 200)):
            ann = await site.user("ann@example.com", tenant)
            assert [(await ask(ann)).status_code for _ in range(2)] == [200, second]
        me = (await (await site.user("bo@example.com", "free")).get("/api/me")).json()
        assert (me["budget"], me["warnings"][0][:30]) == (None, "Your organisation has used 88%")


async def test_the_gateway_gets_one_pseudonym_for_each_user(model):
    async with served({"model": model.settings}) as site:
        users = [await site.user(f"{name}@example.com") for name in ("ann", "ann", "bob")]
        for user in users:
            await ask(user)
    first, again, other = (request["user"] for request in model.requests)
    assert first == again != other
    assert "ann@" not in str(model.requests) and users[0].asker.id not in str(model.requests)


async def test_anthropic_gets_the_pseudonym_as_metadata():
    with model_server([anthropic("Hello.")]) as model:
        settings = model.settings | {"provider": "anthropic", "base_url": model.origin}
        async with served({"model": settings}) as site:
            assert (await ask(await site.user("ann@example.com"))).json()["reply"] == "Hello."
    assert len(model.requests[0]["metadata"]["user_id"]) == 32


@pytest.mark.parametrize(
    ("refusal", "outcome"),
    [
        (whole({"detail": [{"type": "extra_forbidden", "loc": ["body", "user"]}]}, 422), "completed"),
        (error(400, "Unrecognized request argument supplied: user"), "completed"),
        (error(400, 'Invalid JSON payload received. Unknown name "user": Cannot find field.'), "completed"),
        (error(400, "ExceededBudget: End User=1f3a over budget. Spend=2.0, Budget=1.0"), "failed"),
        (error(400, "This 'user' is not allowed to use the model"), "failed"),
    ],
)
async def test_the_pseudonym_is_left_out_only_for_a_server_that_does_not_know_the_field(refusal, outcome):
    with model_server(lambda body: refusal if "user" in body else "Hello.") as model:
        async with served({"model": model.settings}) as site:
            ann = await site.user("ann@example.com")
            assert (await site.hub.ask("Hello", user=ann.asker)).outcome == outcome


async def test_the_operator_can_keep_the_pseudonym_back(model):
    async with served({"model": model.settings | {"body": {"user": None}}}) as site:
        await ask(await site.user("ann@example.com"))
    assert "user" not in model.requests[0]
