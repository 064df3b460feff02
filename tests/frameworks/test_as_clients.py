"""The real clients of Google ADK and Microsoft Agent Framework, calling a hosted agent and the hub."""

import asyncio

import pytest

from tests.doors.agents import Orders
from tests.doors.clients import relaying
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, http_client, served_hub
from tests.support.servers import free_port, serve_asgi
from trunkline import Agent, Card, Data, Progress, Question, ScriptedModel, Text
from trunkline.a2a.server.runs import GATHER_SECONDS
from trunkline.models.scripted import ask
from trunkline.specialist.standalone import agent_app

ANSWER = "Lisbon is sunny.\n\nPorto is not."


class Weather(Agent):
    card = Card("weather", "Tells the weather.")

    async def ask(self, request):
        if request.text.endswith("trip"):
            yield Text("Two cities match.")
            yield Question("Which one?")
        elif request.text.endswith("data"):
            yield Text("Here it is.")
            yield Data({"degrees": 21})
        else:
            yield Progress("Looking")
            for chunk in ("Lis", "bon is sunny.", "\n\nPorto ", "is not."):
                yield Text(chunk)
                await asyncio.sleep(2 * GATHER_SECONDS)  # so that each is sent alone


def ask_weather(given):
    """The hub leaves the reply to the model when the message seems to ask for more than the weather."""
    last = given.messages[-1]
    return ANSWER if ANSWER in last.text and last.role == "tool" else ask("weather", last.text, final=True)


@pytest.fixture(params=["hosted", "/a2a", "/a2a/weather"])
async def url(request):
    if request.param == "hosted":
        port = free_port()
        app = agent_app(Weather(), url=f"http://127.0.0.1:{port}", trust={"open": True}, database="sqlite://")
        async with serve_asgi(app, port) as hosted:
            yield hosted
    else:
        model = ScriptedModel(ask_weather)
        async with served_hub(agents=[Weather(), FakeAgent("other")], model=model) as client:
            yield f"{client.hub.public_url}{request.param}"


@pytest.fixture(params=[True, False], ids=["streaming", "blocking"])
async def replies(request, framework_clients, url):
    async with http_client(framework_clients) as http:

        async def replies_of(client, *messages):
            body = {"url": url, "messages": messages, "streaming": request.param}
            return (await http.post(f"/{client}", json=body)).raise_for_status().json()

        yield replies_of


@pytest.mark.parametrize("client", ["adk_tool", "adk_agent", "agent_framework"])
async def test_a_client_gets_the_whole_answer_once(replies, client):
    assert await replies(client, "Weather?") == [ANSWER]
    (with_data,) = await replies(client, "data")
    assert with_data.count("Here it is.") == with_data.count('"degrees"') == 1


async def test_adk_gets_the_whole_answer_to_a_message_with_no_words_of_the_user(replies):
    assert await replies("adk_loop", "Weather?") == ["\n\n".join([ANSWER] * 4)]


@pytest.mark.parametrize("client", ["adk_agent", "agent_framework"])
async def test_a_client_gets_a_question_with_what_led_to_it_and_can_reply(replies, client):
    asked, answered = await replies(client, "trip", "Lisbon")

    assert asked.count("Two cities match.") == asked.count("Which one?") == 1
    assert answered.endswith(ANSWER)


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("options", [{}, {"store": False}], ids=["by id", "by history"])
async def test_agent_frameworks_openai_client_holds_a_conversation(framework_clients, streaming, options):
    orders = Orders()
    messages = ["Where is it?", "Cancel it", "17", "Fail"]
    async with served(model=relaying(), agents=[orders]) as site, http_client(framework_clients) as http:
        hub = {"url": f"{site.url}/v1", "key": (await site.user("ann@a.example")).key}
        body = hub | {"messages": messages, "streaming": streaming, "options": options}
        *answers, failure = (await http.post("/openai", json=body)).raise_for_status().json()

    assert answers == ["On its way.", "Which order?", "Cancelled 17."]
    assert "warehouse is closed" in failure
    assert orders.heard == [messages]
