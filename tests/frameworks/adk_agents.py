"""Google ADK agents with a scripted model, served over A2A: python adk_agents.py PORT

/default is what `to_a2a` gives, /current uses ADK's newer executor and streams its model, and /workflow
is a graph. GET /refunds lists the refunds that were paid.
"""

import sys
from contextlib import AsyncExitStack, asynccontextmanager

import uvicorn
from google.adk.a2a.converters.request_converter import convert_a2a_request_to_agent_run_request
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.executor.config import A2aAgentExecutorConfig
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.events.request_input import RequestInput
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool, LongRunningFunctionTool, ToolContext, get_user_choice
from google.adk.workflow import FunctionNode, Workflow
from google.genai.types import Content, Part
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

refunds = []


def refund(order: int) -> dict:
    """Refund an order."""
    if order == 404:
        return {"error": "There is no such order."}
    refunds.append(order)
    return {"refunded": order}


def book_leave(days: int, tool_context: ToolContext) -> dict:
    """Book days off."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="Book this leave?", payload={"days": days})
        return {"status": "waiting"}
    return {"booked": int(tool_context.tool_confirmation.payload["days"])}


def ask_user(question: str) -> None:
    """Ask the user something."""


def forecast(city: str) -> dict:
    """Look up the weather."""
    return {"sky": "SECRET-RESULT"}


def call(name, **arguments):
    return Part.from_function_call(name=name, args=arguments)


def next_parts(contents):
    last = contents[-1].parts
    results = [part.function_response for part in last if part.function_response]
    if results and results[0].name == "forecast":
        return [Part(text="SECRET-THOUGHT", thought=True), Part(text="Lisbon is sunny today.")]
    if results:
        return [Part(text=" ".join(f"{result.name} gave {result.response}." for result in results))]
    said = [part.text for part in last if part.text][-1]
    if "refund" in said.lower():
        return [call("refund", order=int(word)) for word in said.strip(".?!").split() if word.isdigit()]
    scripts = {
        "weather": [call("forecast", city="Lisbon")],
        "trip": [call("ask_user", question="Which city?")],
        "colour": [call("get_user_choice", options=["red", "green"])],
        "leave": [call("book_leave", days=3)],
    }
    return scripts.get(said) or [Part(text=f"You said: {said}")]


class ScriptedModel(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        parts = next_parts(llm_request.contents)
        for part in parts if stream else ():
            for start in range(0, len(part.text or ""), 5):
                piece = Part(text=part.text[start : start + 5], thought=part.thought)
                yield LlmResponse(content=Content(role="model", parts=[piece]), partial=True)
        yield LlmResponse(content=Content(role="model", parts=parts))


def desk():
    asking = [LongRunningFunctionTool(ask_user), get_user_choice]
    return LlmAgent(
        name="desk",
        description="Refunds orders, books leave and tells the weather.",
        model=ScriptedModel(),
        tools=[FunctionTool(refund, require_confirmation=True), book_leave, forecast, *asking],
    )


def workflow():
    def ask_for_order():
        yield RequestInput(message="Which order?", response_schema=int)

    def name_order(node_input: int):
        return {"order": node_input}

    def report(node_input: dict):
        return Content(role="model", parts=[Part(text=f"Refunded order {node_input['refunded']}.")])

    pay = FunctionTool(refund, require_confirmation=True)
    steps = ("START", FunctionNode(func=ask_for_order), name_order, pay, report)
    return Workflow(name="desk", description="Refunds orders.", edges=[steps])


def streaming_request(*arguments):
    request = convert_a2a_request_to_agent_run_request(*arguments)
    request.run_config.streaming_mode = StreamingMode.SSE
    return request


def current_executor(runner):
    config = A2aAgentExecutorConfig(request_converter=streaming_request)
    return A2aAgentExecutor(runner=runner, config=config, force_new_version=True)


def main(port):
    def served(agent, path, **options):
        return to_a2a(agent, host="127.0.0.1", port=port, rpc_path=path, **options)

    apps = [
        served(desk(), "default"),
        served(desk(), "current", agent_executor_factory=current_executor),
        served(workflow(), "workflow"),
    ]

    @asynccontextmanager
    async def lifespan(server):
        async with AsyncExitStack() as stack:
            for app in apps:
                await stack.enter_async_context(app.router.lifespan_context(app))
                server.router.routes.extend(app.routes)
            yield

    routes = [Route("/refunds", lambda _: JSONResponse(refunds))]
    uvicorn.run(Starlette(routes=routes, lifespan=lifespan), port=port, log_level="warning")


if __name__ == "__main__":
    main(int(sys.argv[1]))
