"""Microsoft Agent Framework agents with a scripted model, at /streaming and /whole: python FILE PORT"""

import sys

import uvicorn
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
)
from agent_framework.a2a import A2AExecutor
from starlette.applications import Starlette


def forecast(city: str) -> str:
    """Look up the weather."""
    return "SECRET-RESULT"


def next_contents(messages):
    if messages[-1].text == "fail":
        raise RuntimeError("SECRET-ERROR")
    if messages[-1].role != "tool":
        return [Content.from_function_call("call-1", "forecast", arguments={"city": "Lisbon"})]
    words = map(Content.from_text, ["Lis", "bon is ", "sunny today."])
    return [Content.from_text_reasoning(text="SECRET-THOUGHT"), *words]


class ScriptedModel(BaseChatClient):
    def _inner_get_response(self, *, messages, stream, **_):
        async def updates():
            for content in next_contents(messages):
                yield ChatResponseUpdate(role="assistant", contents=[content])

        async def whole():
            return ChatResponse.from_updates([update async for update in updates()])

        return self._build_response_stream(updates()) if stream else whole()


class ToolCallingModel(FunctionInvocationLayer, ScriptedModel):
    pass


def routes(port, path, stream):
    url = f"http://127.0.0.1:{port}{path}"
    card = AgentCard(
        name="weather",
        description="Tells the weather.",
        version="1.0.0",
        capabilities=AgentCapabilities(streaming=True),
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
    )
    executor = A2AExecutor(Agent(client=ToolCallingModel(), tools=[forecast]), stream=stream)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    card_routes = create_agent_card_routes(card, card_url=f"{path}/.well-known/agent-card.json")
    return [*card_routes, *create_jsonrpc_routes(handler, path)]


if __name__ == "__main__":
    port = int(sys.argv[1])
    app = Starlette(routes=[*routes(port, "/streaming", True), *routes(port, "/whole", False)])
    uvicorn.run(app, port=port, log_level="warning")
