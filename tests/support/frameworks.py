"""Other agent frameworks, in an environment of their own so that their pins never move ours."""

import fcntl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.servers import free_port, program

FRAMEWORKS_FOLDER = Path(__file__).parents[1] / "frameworks"
START_SECONDS = 120


def frameworks_python():
    """The path of a Python that has what tests/frameworks/requirements.txt lists."""
    uv = program("uv", Path(sys.executable).parent)
    environment = FRAMEWORKS_FOLDER / ".venv"
    python = environment / "bin" / "python"
    installed = environment / "installed"
    with (FRAMEWORKS_FOLDER / "requirements.txt").open() as pins:
        fcntl.flock(pins, fcntl.LOCK_EX)  # other test workers wait here
        wanted = pins.read()
        if not installed.exists() or installed.read_text() != wanted:
            subprocess.run(
                [uv, "venv", "--quiet", "--clear", "--python", sys.executable, environment], check=True
            )
            subprocess.run([uv, "pip", "sync", "--quiet", "--python", python, pins.name], check=True)
            installed.write_text(wanted)
    return python


@contextmanager
def framework_server(script):
    """The URL of a script in tests/frameworks that serves on the port it is given."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    process = subprocess.Popen([frameworks_python(), "-W", "ignore", FRAMEWORKS_FOLDER / script, str(port)])
    try:
        give_up = time.monotonic() + START_SECONDS
        while not _answers(url):
            assert process.poll() is None and time.monotonic() < give_up, f"{script} did not start"
            time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False)


@pytest.fixture(scope="session")
def adk():
    with framework_server("adk_agents.py") as url:
        yield url


@pytest.fixture(scope="session")
def agent_framework():
    with framework_server("agent_framework_agents.py") as url:
        yield url


@pytest.fixture(scope="session")
def framework_clients():
    with framework_server("clients.py") as url:
        yield url
