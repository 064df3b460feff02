"""Agents built on the official SDKs. Both behave alike, by the first word of the message:

"bare": a Message with no task. "ask": a question, then an answer in the same task. "file": sends back the
file that it got, and a data part. "fail": a failed task. "slow": works until canceled. Otherwise `ANSWER`.
"""

import asyncio
from contextlib import asynccontextmanager

from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

from tests.support.node import NODE_FOLDER
from tests.support.servers import free_port, serve_asgi

CHUNKS = ["The capital is Lis", "bon", "."]
ANSWER = "".join(CHUNKS)


class Geographer(AgentExecutor):
    async def execute(self, context, event_queue):
        text = context.get_user_input()
        if text.startswith("bare"):
            await event_queue.enqueue_event(new_text_message(ANSWER, context_id=context.context_id))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)

        def saying(words):
            return task.new_agent_message([new_text_part(words)])

        await task.start_work(saying("Looking it up"))
        if text.startswith("ask"):
            await task.add_artifact([new_text_part("There are many capitals.")])
            await task.requires_input(saying("Which country?"))
        elif text.startswith("fail"):
            await task.failed(saying("Traceback: SELECT secret"))
        elif text.startswith("slow"):
            await asyncio.Event().wait()
        elif text.startswith("file"):
            await task.add_artifact([context.message.parts[-1], new_data_part({"pages": 2})])
            await task.complete()
        else:
            for index, chunk in enumerate(CHUNKS):
                await task.add_artifact([new_text_part(chunk)], "answer", append=index > 0)
            await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


@asynccontextmanager
async def python_agent(version="1.0", binding="JSONRPC", streaming=True):
    """Yields the URL of an agent on a2a-sdk, whose card offers just this version and binding."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    card = AgentCard(
        name="geography",
        description="Knows capitals.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding=binding, protocol_version=version)],
        capabilities=AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="capitals", name="Capitals", description="Names a capital.", tags=["maps"])],
    )
    handler = DefaultRequestHandler(Geographer(), InMemoryTaskStore(), card)
    older = version == "0.3"
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=older)
    else:
        routes = create_rest_routes(handler, enable_v0_3_compat=older)
    async with serve_asgi(Starlette(routes=[*create_agent_card_routes(card), *routes]), port):
        yield url


@asynccontextmanager
async def js_agent(node, version="1.0", binding="JSONRPC", streaming=True):
    """Yields the URL of an agent on @a2a-js/sdk, in the release of that version. `node` is the fixture."""
    script = NODE_FOLDER / "agents" / "geographer.mjs"
    process = await asyncio.create_subprocess_exec(
        node, script, version, binding, str(streaming), stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        assert url, "the agent did not start"
        yield url
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()
