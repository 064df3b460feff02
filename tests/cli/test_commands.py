import asyncio
import json
import os
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent, served_hub
from tests.support.model_server import model_server
from tests.support.servers import free_port
from trunkline import Failure, ScriptedModel


@pytest.fixture
def run(tmp_path):
    def run(*arguments, typed=None, env=None):
        command = [sys.executable, "-m", "trunkline", *map(str, arguments)]
        options = {"input": typed, "cwd": tmp_path, "env": {**os.environ, **(env or {})}, "timeout": 120}
        return asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)

    return run


async def test_init_gives_a_hub_that_answers_with_no_model(run, matcher):
    assert (await run("init")).returncode == 0
    asked = await run("ask", "How far is 12 miles in km?")

    assert asked.stdout == "12 miles is 19.3 km.\n"
    assert "No language model" in asked.stderr and "units" in asked.stderr
    assert "would be overwritten" in (await run("init")).stderr


async def test_the_version_is_printed(run):
    printed = await run("--version")
    assert (printed.returncode, printed.stdout) == (0, f"trunkline {version('trunkline')}\n")


async def test_a_key_in_the_environment_is_for_a_named_hub_and_does_not_hide_the_folders_config(
    run, tmp_path
):
    async with TaskAgent().serving() as worker, served(agents=[FakeAgent("worker", "Remote.")]) as site:
        config = {"agents": [worker.url], "routing": {"embeddings": "none"}}
        (tmp_path / "trunkline.yaml").write_text(json.dumps(config))
        env = {"TRUNKLINE_KEY": (await site.user("ann@example.com")).key}
        own = await run("ask", "@worker go", env=env)
        named = await run("ask", "@worker go", "--url", site.url, env=env)

    assert (own.stdout, named.stdout) == ("Done: go\n", "Remote.\n")


async def test_an_agents_url_is_all_that_ask_needs(run, tmp_path):
    async with TaskAgent().serving() as worker:
        with model_server([[("ask_worker", {"final": True})]]) as model:
            options = ("--agent", worker.url, "--model", "ollama:tiny", "--json")
            asked = await run("ask", "Do", "it", *options, env={"OLLAMA_HOST": model.origin})

    assert json.loads(asked.stdout)["reply"] == "Done: Do it"
    assert list(tmp_path.iterdir()) == []


async def test_chat_keeps_one_thread_with_a_running_hub_and_shows_only_text(run):
    agents = [FakeAgent("orders", "One\x1b[2J.", "Two."), FakeAgent("broken", Failure("failed", "no"))]
    async with served_hub(model=ScriptedModel([]), agents=agents) as client:
        chatted = await run("chat", "--url", client.base_url, typed="@orders a\n\n@orders b\n")
        assert len((await client.get("/api/threads")).json()) == 1
        failed = await run("ask", "@broken go", "--url", client.base_url)

    assert "One[2J." in chatted.stdout and "Two." in chatted.stdout and "\x1b" not in chatted.stdout
    assert (failed.returncode, failed.stdout) == (1, "broken failed: no.\n")


@pytest.mark.parametrize(
    ("config", "options", "said"),
    [
        ("modle: x", (), "trunkline.yaml, line 1: modle: unknown key. Did you mean 'model'?"),
        ("model: openai:gpt-5", (), "OPENAI_API_KEY"),
        ("database: sqlite:///missing/hub.db", (), "Cannot write the database"),
        ("database: sqlite:///trunkline.yaml", (), "not a database"),
        ("agents: [{import: 'nothing:agent'}]", (), "Cannot import nothing:agent"),
        ("auth: {mode: none}", ("--host", "0.0.0.0"), "loopback only"),
        ("", ("--config", "other.yaml"), "Cannot read other.yaml"),
    ],
)
async def test_what_stops_the_start_is_one_plain_line(run, tmp_path, config, options, said):
    (tmp_path / "trunkline.yaml").write_text(config)
    started = await run("serve", "--port", 0, *options, env={"OPENAI_API_KEY": ""})

    assert started.returncode == 1 and said in started.stderr and started.stderr.count("\n") == 1


async def test_a_port_in_use_and_a_missing_hub_are_said_plainly(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        started = await run("serve", "--port", port := taken.getsockname()[1])
    asked = await run("ask", "Hi", "--url", f"http://127.0.0.1:{free_port()}")

    assert started.stderr == f"Error: Port {port} is already in use. Choose another with --port.\n"
    assert "No hub answers at" in asked.stderr and asked.stderr.count("\n") == 1


async def test_users_join_the_only_tenant_and_are_put_in_groups(run, tmp_path):
    (tmp_path / "trunkline.yaml").write_text("database: sqlite:///hub.db")
    await run("keys", "create", "--tenant", "acme", "--user", "ann@example.com", "--group", "it")
    await run("users", "add", "--user", "bob@example.com", "--group", "it", "--group", "customer support")
    await run("users", "set", "--user", "ann@example.com", "--group", "")
    listed = json.loads((await run("users", "list", "--json")).stdout)
    assert {user["email"]: (user["tenant"], user["groups"]) for user in listed} == {
        "ann@example.com": ("acme", []),
        "bob@example.com": ("acme", ["customer support", "it"]),
    }

    added = await run("users", "add", "--tenant", "other", "--user", "cat@example.com")
    assert added.stderr == "That began a new tenant, 'other', beside: acme\n"
    refused = await run("users", "add", "--user", "dan@example.com")
    assert refused.returncode and "--tenant: acme, other" in refused.stderr
