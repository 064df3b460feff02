"""One chat from end to end: Chromium, Open WebUI, the hub, and then the demo's agents and an ADK agent.

Run it with scripts/open-webui. Open WebUI keeps its defaults, but for what it takes to run with no internet.
"""

import asyncio
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
import zlib
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import yaml
from aiohttp import web
from playwright.async_api import async_playwright, expect

from tests.support.frameworks import framework_server
from tests.support.servers import free_port, program, serve_routes, until

RELEASE = "open-webui==0.12.4"
ENVIRONMENT = Path(__file__).parent / ".venv"
SECONDS = 300
# Its own embedding model needs these. They are most of its size, and a stand-in serves the embeddings.
_LEFT_OUT = re.compile(r"torch|triton|nvidia-|cuda-")
_OTHER_SERVICES = ("IMAGES_", "IMAGES_EDIT_", "AUDIO_STT_", "AUDIO_TTS_", "AUDIO_REALTIME_")


def install_open_webui():
    command = ENVIRONMENT / "bin" / "open-webui"
    if not command.exists():
        uv = program("uv", Path(sys.executable).parent)
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", "3.11", ENVIRONMENT], check=True)
        resolve = [uv, "pip", "compile", "-", "--quiet", "--python-version", "3.11", "--no-annotate"]
        pins = subprocess.check_output(resolve, input=RELEASE, text=True).splitlines()
        wanted = "\n".join(pin for pin in pins if not _LEFT_OUT.match(pin))
        install = [uv, "pip", "install", "--quiet", "--python", ENVIRONMENT, "--no-deps", "-r", "-"]
        subprocess.run(install, input=wanted, text=True, check=True)
    return command


@contextmanager
def running(command, log, **environment):
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=log.parent, env=os.environ | environment, stdout=output, stderr=output
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


async def until_healthy(http, url, process):
    async def answers():
        assert process.poll() is None, f"{process.args} has ended"
        with suppress(httpx.TransportError):
            return (await http.get(f"{url}/health")).is_success
        await asyncio.sleep(0.5)
        return False

    await until(answers, SECONDS)


async def embeddings(request):
    texts = (await request.json())["input"]
    count = 1 if isinstance(texts, str) else len(texts)
    return web.json_response({"data": [{"index": at, "embedding": [1.0, 0.5]} for at in range(count)]})


def open_webui_settings(folder, hub, embedder):
    return {
        "DATA_DIR": str(folder),
        "OPENAI_API_BASE_URL": f"{hub}/v1",
        "OPENAI_API_KEY": "none",
        "WEBUI_AUTH": "false",
        "WEBUI_SECRET_KEY": "only-for-tests-only-for-tests-000",
        "OFFLINE_MODE": "true",
        "ANONYMIZED_TELEMETRY": "false",
        "ENABLE_OLLAMA_API": "false",
        "ENABLE_COMMUNITY_SHARING": "false",
        "RAG_EMBEDDING_ENGINE": "openai",
        "RAG_OPENAI_API_BASE_URL": embedder,
        **{f"{service}OPENAI_API_BASE_URL": f"{hub}/v1" for service in _OTHER_SERVICES},
    }


class Chat:
    """What a person does in Open WebUI's page."""

    def __init__(self, page):
        self._page = page

    async def say(self, message, expected):
        """Returns the match of `expected` in the reply."""
        await self._page.locator("#chat-input").fill(message)
        await self._press("#send-message-button")
        reply = await self._finished_reply()
        print(f"> {message}\n{' '.join(reply.split())}\n", flush=True)
        found = re.search(expected, reply)
        assert found, f"The reply should match {expected!r}."
        return found[0]

    async def attach(self, name, media_type, content):
        async with self._page.expect_response(lambda reply: "/api/v1/files/" in reply.url):
            file = {"name": name, "mimeType": media_type, "buffer": content}
            await self._page.locator("input[type=file][multiple]").first.set_input_files(file)
        await expect(self._page.locator("form .spinner_ajPY")).to_have_count(0)

    async def press_continue(self):
        before = await self._finished_reply()
        await self._press("#continue-response-button")
        assert await self._finished_reply() == before

    async def _press(self, button):
        async with self._page.expect_response("**/api/chat/completions"):
            await self._page.locator(button).click()

    async def _finished_reply(self):
        await self._page.locator("#continue-response-button").wait_for()
        return await self._page.locator("#response-content-container").last.inner_text()


def photo(seed):
    """A PNG of noise, which takes 2.2 MB."""
    side = 856
    noise = random.Random(seed)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    chunks = [
        b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


async def converse(chat, refunds):
    await chat.say("Show me laptops under $1,000", r"\$\d")
    await chat.say("Is the second one in stock?", r"(?i)in stock|sold out")
    await chat.press_continue()

    await chat.attach("terms.txt", "text/plain", b"Sample terms. Returns are free for 30 days.")
    command = await chat.say("Send my most recent order back", r"approve \w{6}")
    await chat.say(command, r"(?i)return")
    await chat.say("@desk trip", "Which city")
    await chat.say("Lisbon", "ask_user gave .*Lisbon")
    await chat.press_continue()
    command = await chat.say("@desk refund 17", r"approve \w{6}")
    assert await refunds() == []
    await chat.say(command, "refunded")
    assert await refunds() == [17]

    for seed in range(3):
        await chat.attach(f"photo-{seed}.png", "image/png", photo(seed))
        await chat.say("How do owners rate the vacuum?", r"(?i)review")


async def main(folder):
    open_webui = install_open_webui()
    expect.set_options(timeout=SECONDS * 100)
    hub_port = str(free_port())
    site_port = str(free_port())
    hub = f"http://127.0.0.1:{hub_port}"
    site = f"http://127.0.0.1:{site_port}"
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(httpx.AsyncClient(trust_env=False, timeout=60))

        async def get(url):
            return (await http.get(url)).raise_for_status().json()

        async def lists_desk():
            return "desk" in [model["id"] for model in (await get(f"{hub}/v1/models"))["data"]]

        adk = stack.enter_context(framework_server("adk_agents.py"))
        demo = [sys.executable, "-m", "trunkline", "demo", "--port", hub_port, "--data", folder / "shop"]
        await until_healthy(http, hub, stack.enter_context(running(demo, folder / "hub.log")))
        config_file = folder / "shop" / "demo.yaml"
        config = yaml.safe_load(config_file.read_text())
        config["agents"].append({"url": f"{adk}/default"})
        config_file.write_text(yaml.safe_dump(config))
        await until(lists_desk, SECONDS)

        embedder = await stack.enter_async_context(serve_routes(web.post("/embeddings", embeddings)))
        serve = [open_webui, "serve", "--host", "127.0.0.1", "--port", site_port]
        settings = open_webui_settings(folder, hub, embedder)
        await until_healthy(http, site, stack.enter_context(running(serve, folder / "site.log", **settings)))

        playwright = await stack.enter_async_context(async_playwright())
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page = await browser.new_page()
        page.set_default_timeout(SECONDS * 200)
        try:
            await page.goto(f"{site}/?model=trunkline")
            await page.get_by_text("Okay, Let's Go!").click()
            await converse(Chat(page), lambda: get(f"{adk}/refunds"))
        finally:
            await page.screenshot(path=folder / "page.png")

        # Titles, tags, suggestions and search queries would each have begun a thread.
        (thread,) = await get(f"{hub}/api/threads")
        messages = (await get(f"{hub}/api/threads/{thread['thread_id']}"))["messages"]
        files = [file["name"] for message in messages for file in message["files"]]
        assert "passages.txt" in files and files.count("attachment-3.png") == 3, files
        assert not any(message.get("failures") for message in messages)
        assert await get(f"{hub}/api/approvals") == []
    print(f"Passed: {len(messages) // 2} turns in one thread.")


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="trunkline-open-webui-"))
    print(f"The logs and a picture of the page go to {folder}.", flush=True)
    asyncio.run(main(folder))
