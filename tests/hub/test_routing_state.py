from tests.support.hubs import FakeAgent
from trunkline import Hub, Question, ScriptedModel
from trunkline.models.scripted import ask


async def test_a_hidden_agent_is_offered_only_while_the_last_turns_question_waits(database_url):
    triage = FakeAgent("triage", Question("Which order?"), "It is on the lorry.")
    model = ScriptedModel([ask("triage", final=True), "You are welcome."])
    agents = [{"agent": triage, "auto_route": False}]
    async with Hub({"database": database_url}, model=model, agents=agents) as hub:
        thread_id = (await hub.ask("@triage Find my order")).thread_id
        assert (await hub.ask("The blue one", thread_id=thread_id)).reply == "It is on the lorry."
        await hub.ask("Thanks", thread_id=thread_id)

    assert [[tool.name for tool in request.tools] for request in model.requests] == [["ask_triage"], []]
