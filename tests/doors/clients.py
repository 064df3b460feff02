"""Each door's official client, behind one small interface."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import uuid4

import httpx2
import openai
from a2a.client import ClientConfig, ClientFactory
from a2a.types import Message, Part, Role, SendMessageRequest, TaskState
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.node import NODE_FOLDER
from trunkline import ScriptedModel
from trunkline.models.scripted import call


def relaying(name="orders"):
    """A model that passes each message to one agent, and says nothing of its own."""

    def script(request):
        last = request.messages[-1]
        if last.role == "tool" or not request.tools:
            return "Sorry."
        return call(f"ask_{name}", request=last.text, final=True)

    return ScriptedModel(script)


@dataclass
class Reply:
    text: str
    failed: bool | None
    """None where the protocol has no way to say."""


def openai_client(site, key):
    http = site.closing(_httpx2())
    return openai.AsyncOpenAI(base_url=f"{site.url}/v1", api_key=key, max_retries=0, http_client=http)


def _httpx2(**options):
    return httpx2.AsyncClient(verify=False, trust_env=False, timeout=60, **options)


class OpenAiChat:
    """Keeps its history and sends it again, as a chat client does."""

    def __init__(self, site, key, **options):
        self.client, self.messages = openai_client(site, key), []
        self._options = {"model": "trunkline", **options}

    async def say(self, content, stream=True):
        self.messages.append({"role": "user", "content": content})
        got = await self.client.chat.completions.create(
            messages=self.messages, stream=stream, **self._options
        )
        if stream:
            text = "".join([chunk.choices[0].delta.content or "" async for chunk in got])
        else:
            text = got.choices[0].message.content
        self.messages.append({"role": "assistant", "content": text})
        return Reply(text, None)


class A2aChat:
    def __init__(self, site, key, path="", binding="JSONRPC"):
        self._config = ClientConfig(httpx_client=site.client(key), supported_protocol_bindings=[binding])
        self._url, self.context_id = site.url + path, None

    async def say(self, text):
        self.client = await ClientFactory(self._config).create_from_url(self._url)
        said = Message(message_id=uuid4().hex, role=Role.ROLE_USER, context_id=self.context_id)
        said.parts.append(Part(text=text))
        answer = ""
        async for update in self.client.send_message(SendMessageRequest(message=said)):
            if update.HasField("task"):
                self.context_id, self.task_id = update.task.context_id, update.task.id
            elif update.HasField("artifact_update") and update.artifact_update.artifact.name == "answer":
                more = update.artifact_update
                answer = (answer if more.append else "") + more.artifact.parts[0].text
        self.status = update.status_update.status
        if self.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            answer = f"{answer}\n\n{self.status.message.parts[0].text}".strip()
        return Reply(answer, self.status.state == TaskState.TASK_STATE_FAILED)


@asynccontextmanager
async def mcp_client(site, key, mode="auto", hooks=None, **options):
    async with (
        _httpx2(headers={"Authorization": f"Bearer {key}"}, event_hooks=hooks) as http,
        Client(streamable_http_client(f"{site.url}/mcp", http_client=http), mode=mode, **options) as client,
    ):
        yield client


class McpChat:
    def __init__(self, site, key, mode="auto"):
        self._connecting, self._thread = (site, key, mode), {}

    async def say(self, text):
        async with mcp_client(*self._connecting) as client:
            result = await client.call_tool("trunkline", {"message": text, **self._thread})
        self._thread = {"thread_id": result.structured_content["thread_id"]}
        return Reply(result.content[0].text, result.is_error)


async def run_node(node, script, *arguments):
    process = await asyncio.create_subprocess_exec(
        node, NODE_FOLDER / "doors" / script, *arguments, stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    assert process.returncode == 0
    return json.loads(output)


async def agui_runs(node, site, key, *steps, thread="main", **forwarded):
    """A step is a message, or a list of `(status, payload)` for the open interrupts."""
    arguments = (f"{site.url}/agui", key, thread, json.dumps(steps), json.dumps(forwarded))
    return await run_node(node, "agui.js", *arguments)
