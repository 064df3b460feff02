"""What holds when a decision is sent again, an action changes, or a later turn looks back."""

import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field, Secret

from tests.hub.test_approval_outcomes import Till, everywhere, hub_with_till
from tests.hub.test_decisions import CLERK, SHOPPER
from tests.support.accounts import served
from trunkline import Confirm, Hub, ScriptedModel, Specialist, tool
from trunkline.core.errors import Conflict
from trunkline.models.scripted import call


@pytest.mark.parametrize("verb", ["approve", "decline", "withdraw"])
async def test_a_typed_decision_sent_again_with_its_key_is_the_same_turn(verb):
    async with hub_with_till("in process") as (hub, till):
        asked = await hub.ask("refund 40", user=SHOPPER, idempotency_key="asked")
        other = await hub.ask("refund 50", user=SHOPPER, thread_id=asked.thread_id)

        def send(turn, key):
            return hub.ask(f"{verb} {turn.pending[0].code}", user=SHOPPER, idempotency_key=key)

        turns = [*await asyncio.gather(send(asked, "k"), send(asked, "k")), await send(asked, "k")]
        assert len({turn.turn_id for turn in turns}) == 1
        for turn, key in (other, "k"), (other, "asked"), (asked, "new"):
            with pytest.raises(Conflict):
                await send(turn, key)
        assert len(await hub.decisions.waiting(SHOPPER)) == 1
    assert till.done == ([40] if verb == "approve" else [])


async def test_staff_can_retry_a_decision_and_cannot_use_its_key_for_anything_else():
    till = Till()
    key = {"Idempotency-Key": "k"}
    async with served(agents=[till.specialist], model=ScriptedModel(["Hello."])) as site:
        ann = await site.user("ann@a.example")
        sam = await site.user("sam@a.example", role="staff")
        asked = (await ann.post("/api/chat", json={"message": "@till refund 900"})).json()
        passed = await ann.post(
            f"/api/approvals/{asked['pending'][0]['id']}", json={"approve": True}, headers=key
        )
        path = f"/api/approvals/{passed.json()['pending'][0]['id']}"

        first, again = [await sam.post(path, json={"approve": True}, headers=key) for _ in range(2)]

        assert first.json() == again.json() and again.json()["thread_id"] == ""
        assert (await sam.post(path, json={"approve": False}, headers=key)).status_code == 409
        assert (await sam.post("/api/chat", json={"message": "Hi"}, headers=key)).status_code == 409
    assert till.done == [900]


@pytest.mark.parametrize("role", [None, "staff"])
async def test_an_action_whose_sentence_has_changed_does_not_run(role):
    due, paid = [20], []

    @tool(approval=lambda order: Confirm(f"Refund ${due[0]}.", role=role))
    def refund(order: int) -> str:
        """Refund an order."""
        paid.append(due[0])
        return "Paid."

    model = ScriptedModel(lambda request: "Sorry." if request.tool_results else call("refund", order=7))
    async with Hub(model=model, tools=[refund]) as hub:
        turn = await hub.ask("Refund order 7", user=SHOPPER)
        if role:
            turn = await hub.decide(turn.pending[0].id, True, user=SHOPPER)
        due[0] = 2000
        turn = await hub.decide(turn.pending[0].id, True, user=CLERK if role else SHOPPER)

    assert (paid, turn.decision["outcome"]) == ([], "refused")
    assert "Refund $2000." in turn.reply


async def test_the_model_never_sees_converted_values_as_arguments_to_copy():
    seen = []

    @tool(approval=True)
    def refund(amount: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]) -> str:
        """Pay a refund, in dollars."""
        return "Paid."

    def reply(request):
        seen[:] = [made.arguments for message in request.messages for made in message.calls]
        return "Done." if seen else call("refund", amount=20)

    async with Hub(model=ScriptedModel(reply), tools=[refund]) as hub:
        [approval] = (await hub.ask("Refund $20")).pending
        await hub.decide(approval.id, True)

    assert (approval.arguments, seen) == ({"amount": 2000}, [{"amount": 20}] * 2)


@everywhere
async def test_no_model_is_told_not_to_repeat_a_call_that_was_withdrawn(place):
    async with hub_with_till(place) as (hub, till):
        model = till.model if place == "assistant" else till.specialist._model
        first = await hub.ask("refund 40", user=SHOPPER)
        await hub.withdraw(first.pending[0].id, user=SHOPPER)
        again = await hub.ask("refund 40", user=SHOPPER, thread_id=first.thread_id)

    results = [message.text for message in model.requests[-1].messages if message.role == "tool"]
    assert again.pending and results and "Do not call it again" not in str(results)


@pytest.mark.parametrize("hint", [Secret[int], Annotated[int, Field(json_schema_extra={"writeOnly": True})]])
@pytest.mark.parametrize("approval", [True, False])
async def test_local_matching_does_not_repeat_a_secret(hint, approval):
    done = []

    @tool(approval=approval, examples=["Set my pin to 1234"])
    def set_pin(pin: hint) -> str:
        """Set the pin."""
        done.append(pin if isinstance(pin, int) else pin.get_secret_value())
        return "It is set."

    async with Hub(agents=[Specialist("cards", "Sets pins.", tools=[set_pin])]) as hub:
        asked = await hub.ask("@cards Set my pin to 873421")
        assert "873421" not in asked.reply
        await hub.ask(f"approve {asked.pending[0].code}" if approval else "yes", thread_id=asked.thread_id)
    assert done == [873421]
