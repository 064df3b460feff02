"""The hubs, and how to start one as a black box."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import aiohttp
import yaml

from rig.chat import Turn, chat
from rig.wire import Json

PEERS = {
    "adk-tool": "adk_hub.py",
    "adk-tool-streaming": "adk_hub.py --streaming",
    "adk-tool-durable": "adk_hub.py --durable",
    "adk-transfer": "adk_hub.py --transfer --streaming",
    "adk-transfer-durable": "adk_hub.py --transfer --streaming --durable",
    "maf": "maf_hub.py",
    "maf-durable": "maf_hub.py --durable",
    "pydantic-ai": "pydantic_hub.py",
}
TRUNKLINES: dict[str, Json] = {"trunkline": {}, "trunkline-shortcut": {"routing": {"shortcut": True}}}
TRUNKLINE = [sys.executable, "-m", "trunkline"]
QUIET_PEERS = {
    "OTEL_SDK_DISABLED": "true",
    "OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false",
    "ENABLE_INSTRUMENTATION": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "PYDANTIC_AI_NO_BANNER": "1",
}
# Every program may keep its bytecode, as an installed one has it.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
} | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
START_LIMIT = 120.0


class Failed(Exception):
    """The hub did not start, gave a wrong reply, or broke a scenario's rule."""


@dataclass(frozen=True)
class Spec:
    """How to start one hub. A key of `config` that is None is left out of the file."""

    command: list[str]
    config: Json = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class Hub:
    pid: int
    url: str
    http: aiohttp.ClientSession
    launched: float
    log: Path
    ask: Callable[..., Awaitable[Turn]]
    """One exchange through the door under test. It takes the arguments of `chat` that follow the session."""


Launch = Callable[[Spec, str, Sequence[str]], AbstractAsyncContextManager[Hub]]
"""Starts a hub as `launch` does, with whatever else its door needs."""


def spec_of(name: str) -> Spec:
    if name in TRUNKLINES:
        return Spec(TRUNKLINE, TRUNKLINES[name])
    return peer_spec(*PEERS[name].split())


def peer_spec(file: str, *flags: str) -> Spec:
    script = str(Path(__file__).parent.parent / "peers" / file)
    return Spec([_interpreter(script), script, *flags], env=QUIET_PEERS)


@cache
def _interpreter(script: str) -> str:
    """Install a peer's environment up front, so that uv is no part of its start."""
    subprocess.run(["uv", "sync", "-q", "--script", script], env=ENVIRONMENT, check=True)
    found = subprocess.check_output(["uv", "python", "find", "--script", script], env=ENVIRONMENT, text=True)
    return found.strip()


@contextmanager
def config_file(mocks_url: str, agent_urls: Sequence[str], changes: Json) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        config = {
            "model": {"base_url": f"{mocks_url}/v1", "name": "scripted", "api_key": "none"},
            "auth": {"mode": "none"},
            "database": f"sqlite:///{folder}/hub.db",
            "agents": [{"url": url} for url in agent_urls],
        } | changes
        path = Path(folder, "hub.yaml")
        path.write_text(yaml.safe_dump({key: value for key, value in config.items() if value is not None}))
        yield path


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"exit code {done.returncode}: {done.stderr[-300:]}")
    return done.stdout


def _credentials(spec: Spec, config: Path) -> dict[str, str]:
    if "auth" not in spec.config:
        return {}
    user = ["--tenant", "sample", "--user", "ann@sample.example", "--role", "member"]
    key = output_of(*spec.command, "keys", "create", "--config", config, *user)
    return {"Authorization": f"Bearer {key.strip()}"}


def free_port() -> int:
    """Pick a port below those that the system hands out, so that no connection takes it before it is used."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


@asynccontextmanager
async def launch(spec: Spec, mocks_url: str, agent_urls: Sequence[str]) -> AsyncIterator[Hub]:
    """Run `<command> serve --config FILE --port N` and yield the hub once /health answers."""
    port = free_port()
    with config_file(mocks_url, agent_urls, spec.config) as config:
        url, headers = f"http://127.0.0.1:{port}", _credentials(spec, config)
        log_file, launched = config.with_suffix(".log"), time.perf_counter()
        with log_file.open("w") as log:
            process = subprocess.Popen(
                [*spec.command, "serve", "--config", config, "--port", str(port)],
                stdout=log,
                stderr=log,
                cwd=config.parent,
                env=ENVIRONMENT | spec.env,
                start_new_session=True,
            )
        try:
            async with aiohttp.ClientSession(
                url,
                headers=headers,
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
                timeout=aiohttp.ClientTimeout(),
                read_bufsize=2**22,
            ) as http:
                while not await _healthy(http):
                    if process.poll() is not None or time.perf_counter() - launched > START_LIMIT:
                        raise Failed(f"did not start: {log_file.read_text()[-300:]}")
                    await asyncio.sleep(0.01)
                yield Hub(process.pid, url, http, launched, log_file, partial(chat, http))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


async def _healthy(http: aiohttp.ClientSession) -> bool:
    with suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(5), http.get("/health") as response:
            return response.status == 200
    return False
