"""Real Trunkline processes, and a model and clients light enough to put them under load."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import aiohttp
import yaml
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.support.model_server import delta, stream
from tests.support.servers import free_port, serve_routes, until
from trunkline import Text
from trunkline.core.askers import LOCAL_USER

SECRET = {"TRUNKLINE_SECRET_KEY": "a sample key that is long enough"}
NO_MODEL = {"base_url": f"http://127.0.0.1:{free_port()}/v1", "name": "unused", "api_key": "none"}
STREAM = {"Accept": "text/event-stream"}


class Process:
    """A `trunkline` command that listens. It can be killed and started again on the same port."""

    def __init__(self, folder, *arguments, env=SECRET, port=None):
        port = port or free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", folder / f"{port}.log"
        self._command = [sys.executable, "-m", "trunkline", *arguments, "--port", str(port)]
        self._folder, self._env = folder, os.environ | env

    async def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self._command, cwd=self._folder, env=self._env, stdout=log, stderr=log
            )
        async with aiohttp.ClientSession() as session:

            async def healthy():
                assert self.popen.poll() is None, self.log.read_text()
                with suppress(aiohttp.ClientError):
                    async with session.get(f"{self.url}/health") as response:
                        return response.ok

            await until(healthy, 120)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            self.kill()
            raise
        return self

    async def __aexit__(self, *_):
        self.kill()


def hub(folder, config, *arguments, **options):
    (folder / "trunkline.yaml").write_text(yaml.safe_dump(config))
    return Process(folder, "serve", *arguments, **options)


def to_worker(message):
    """Pass the message on to the agent `worker`, whose answer is the reply."""
    return "ask_worker", {"request": message["content"], "final": True}


@asynccontextmanager
async def routing_model(choose=to_worker):
    """A model's settings. For the last message, `choose` gives a text, or a tool and its arguments."""

    async def complete(request):
        step = choose((await request.json())["messages"][-1])
        if isinstance(step, str):
            chunks = delta(content=step), delta("stop")
        else:
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            chunks = (
                delta(tool_calls=[{"index": 0, "id": uuid4().hex, "function": function}]),
                delta("tool_calls"),
            )
        usage = {"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 20}}
        reply = stream(*chunks, usage)
        return web.Response(body=reply.body, content_type=reply.content_type)

    async with serve_routes(web.post("/v1/chat/completions", complete)) as url:
        yield {"base_url": f"{url}/v1", "name": "router", "api_key": "none"}


def client(url, silence=None):
    """It opens as many connections as it is asked to."""
    timeout = aiohttp.ClientTimeout(sock_read=silence)
    return aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), timeout=timeout)


async def scrape(http):
    """Each sample's value, by its name and its sorted labels."""
    families = text_string_to_metric_families((await http.get("/metrics")).raise_for_status().text)
    return {(it.name, tuple(sorted(it.labels.items()))): it.value for each in families for it in each.samples}


async def read_stop_and_queue(one, two):
    """The agent `orders` has to say "So far" and hang, and then to say "Next."."""
    first = await one.submit("@orders go")
    async for event in await two.turns.attach(LOCAL_USER, first.turn_id):
        if event == Text("So far"):
            queued = await two.submit("@orders more", thread_id=first.thread_id)
            await two.turns.stop(LOCAL_USER, first.thread_id, first.turn_id)

    assert (event.outcome, (await queued.result()).reply) == ("stopped", "Next.")


async def events(response):
    async for line in response.content:
        if line.startswith(b"event: "):
            name = line[7:].strip().decode()
        elif line.startswith(b"data: "):
            yield name, json.loads(line[6:])
