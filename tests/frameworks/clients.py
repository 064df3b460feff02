"""The clients of Google ADK and Microsoft Agent Framework, behind one route: python clients.py PORT

POST /CLIENT with {"url", "messages", "streaming"} gives what that client made of each reply.
"""

import sys

import httpx
import uvicorn
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from agent_framework import Agent
from agent_framework.a2a import A2AAgent
from agent_framework.openai import OpenAIChatClient
from google.adk.agents import LlmAgent, LoopAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import Content, Part
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


class Relay(BaseLlm):
    """A model that passes the user's words to its tool, and repeats the result."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1]
        if last.function_response:
            part = Part(text=last.function_response.response["result"] or "(nothing)")
        else:
            part = Part.from_function_call(name="remote", args={"request": last.text})
        yield LlmResponse(content=Content(role="model", parts=[part]))


def adk_remote(http, card, streaming, name="remote"):
    factory = ClientFactory(ClientConfig(httpx_client=http, streaming=streaming))
    return RemoteA2aAgent(name, card, a2a_client_factory=factory)


async def adk_replies(agent, messages):
    """What ADK keeps in its session: the text that is no thought or preview, and the questions."""
    runner = InMemoryRunner(agent)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    for message in messages:
        content = Content(role="user", parts=[Part(text=message)])
        said = []
        async for event in runner.run_async(user_id="user", session_id=session.id, new_message=content):
            if event.content and not event.partial:
                said += [part.text for part in event.content.parts if part.text and not part.thought]
                said += [call.args.get("input_required") for call in event.get_function_calls()]
        yield "\n\n".join(filter(None, said))


def adk_tool(http, card, messages, streaming):
    tool = AgentTool(adk_remote(http, card, streaming))
    return adk_replies(LlmAgent(name="caller", model=Relay(), tools=[tool]), messages)


def adk_agent(http, card, messages, streaming):
    return adk_replies(adk_remote(http, card, streaming), messages)


def adk_loop(http, card, messages, streaming):
    """In the second round each agent is sent only what the other said."""
    agents = [adk_remote(http, card, streaming, name) for name in ("first", "second")]
    return adk_replies(LoopAgent(name="loop", max_iterations=2, sub_agents=agents), messages)


async def agent_framework(http, card, messages, streaming):
    agent = A2AAgent(agent_card=card)
    session = agent.create_session()
    for message in messages:
        if streaming:
            yield "".join([update.text async for update in agent.run(message, session=session, stream=True)])
        else:
            yield (await agent.run(message, session=session)).text


CLIENTS = {client.__name__: client for client in (adk_tool, adk_agent, adk_loop, agent_framework)}


async def call(request):
    given = await request.json()
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        card = await A2ACardResolver(http, given["url"]).get_agent_card()
        replies = CLIENTS[request.path_params["client"]](http, card, given["messages"], given["streaming"])
        return JSONResponse([reply async for reply in replies])


async def call_openai(request):
    """Agent Framework's default client, which speaks the Responses API."""
    given = await request.json()
    client = OpenAIChatClient(model="trunkline", base_url=given["url"], api_key=given["key"])
    agent = Agent(client=client, instructions="Be brief.", default_options=given["options"])
    session = agent.create_session()
    replies = []
    for message in given["messages"]:
        run = agent.run(message, session=session, stream=given["streaming"])
        replies.append((await (run.get_final_response() if given["streaming"] else run)).text)
    return JSONResponse(replies)


if __name__ == "__main__":
    routes = {"/openai": call_openai, "/{client}": call}
    app = Starlette(routes=[Route(path, endpoint, methods=["POST"]) for path, endpoint in routes.items()])
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
