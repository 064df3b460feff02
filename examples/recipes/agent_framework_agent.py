"""A Microsoft Agent Framework agent, served over A2A: uvicorn agent_framework_agent:app --port 9001"""

import os

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from agent_framework import Agent, FileHistoryProvider
from agent_framework.a2a import A2AExecutor
from agent_framework.openai import OpenAIChatCompletionClient
from starlette.applications import Starlette


def to_miles(kilometres: float) -> float:
    """Convert kilometres to miles."""
    return round(kilometres / 1.609344, 2)


agent = Agent(
    client=OpenAIChatCompletionClient(model=os.environ["MODEL"]),
    tools=[to_miles],
    # The executor makes a new session for each message, so history has to live outside it.
    context_providers=[FileHistoryProvider("history")],
)
here = AgentInterface(url="http://127.0.0.1:9001/", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(
    name="distances",
    description="Converts distances between units.",
    version="1.0.0",
    capabilities=AgentCapabilities(streaming=True),
    supported_interfaces=[here],
)
handler = DefaultRequestHandler(A2AExecutor(agent, stream=True), InMemoryTaskStore(), card)
app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
