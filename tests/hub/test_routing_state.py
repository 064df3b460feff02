import pytest

from tests.support.hubs import FakeAgent
from trunkline import Failure, Hub, Question, ScriptedModel
from trunkline.core.events import Approval
from trunkline.models.scripted import ask


async def test_a_hidden_agent_is_offered_only_while_the_last_turns_question_waits(database_url):
    triage = FakeAgent("triage", Question("Which order?"), "It is on the lorry.")
    model = ScriptedModel([ask("triage", final=True), "You are welcome."])
    agents = [{"agent": triage, "auto_route": False}]
    async with Hub({"database": database_url}, model=model, agents=agents) as hub:
        thread_id = (await hub.ask("@triage Find my order")).thread_id
        assert (await hub.ask("The blue one", thread_id=thread_id)).reply == "It is on the lorry."
        await hub.ask("Thanks", thread_id=thread_id)

    offered = [[tool.name for tool in request.tools] for request in model.requests]
    assert offered == [["ask_triage", "read_message"], []]


@pytest.mark.parametrize(
    "beside", [Approval("a", "refund", {}, "d", "Refund it.", 4e9), Failure("failed", "no")]
)
async def test_a_question_waits_whatever_came_with_it(beside):
    triage = FakeAgent("triage", [Question("Which order?"), beside])
    model = ScriptedModel(["I see."])
    async with Hub(model=model, agents=[{"agent": triage, "auto_route": False}]) as hub:
        thread_id = (await hub.ask("@triage Find my order")).thread_id
        await hub.ask("The blue one", thread_id=thread_id)

    assert "ask_triage" in [tool.name for tool in model.requests[0].tools]
