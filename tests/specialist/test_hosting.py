"""A specialist as a service: whom it lets in, the plain dialect, and `trunkline host`."""

import asyncio
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import pytest

from tests.specialist.refunds import refunds
from tests.specialist.services import Client, message, state_of
from tests.support.servers import serve_asgi
from trunkline import ConfigError, Failure, ScriptedModel, Specialist
from trunkline.core.errors import Failed

SECRET = "a-long-shared-secret"
FLEET = {"x-agent-secret": SECRET, "x-user-email": "ann@shop.example", "x-user-role": "customer"}

SLOW_AGENT = '''
import asyncio, pathlib
from trunkline import Context, ScriptedModel, Specialist
from trunkline.models.scripted import call

async def wait(context: Context) -> None:
    """Wait for a file."""
    context.progress("Waiting")
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.02)

agent = Specialist("Slow one", "Waits.", tools=[wait], model=ScriptedModel([call("wait"), "Done."]))
'''


@asynccontextmanager
async def served(specialist=None, **options):
    specialist = specialist or Specialist("A", "An agent.", model=ScriptedModel(lambda _: "ok"))
    async with (
        serve_asgi(specialist.app(database="sqlite://", **options)) as url,
        httpx.AsyncClient(base_url=url, verify=False) as http,
    ):
        yield Client(http, url)


async def test_by_default_only_the_card_and_health_are_public():
    async with served() as client:
        public = [await client.http.get(path) for path in ("/health", "/.well-known/agent-card.json")]
        refused = [await client.post("SendMessage", message("hi")), await client.http.get("/v1/tasks/1")]

    assert [reply.status_code for reply in public + refused] == [200, 200, 401, 401]
    assert all("trusted hub" in reply.json()["error"]["message"] for reply in refused)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "https://a.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_an_open_agent_answers_no_web_page(headers, status):
    async with served(trust={"open": True}) as client:
        client.headers |= headers
        assert (await client.post("SendMessage", message("hi"))).status_code == status


def test_trusting_a_hub_needs_the_agents_own_url():
    with pytest.raises(ConfigError, match="give the url"):
        refunds()[0].app(hub="https://hub.example")


async def test_the_plain_dialect_is_served_only_when_asked():
    model = ScriptedModel(["In Lisbon.", Failed(Failure("busy", "the model is busy", retry_after=3))])
    specialist = Specialist("A", "An agent.", model=model)
    body = {"message": "Where?", "history": [{"role": "user", "content": "my order"}]}
    async with served(specialist, trust={"shared_secret": SECRET}) as client:
        assert (await client.http.post("/message:send", json=body, headers=FLEET)).status_code == 400
    async with served(specialist, trust={"shared_secret": SECRET}, plain=True) as client:
        answered, busy, stranger = [
            await client.http.post("/message:send", json=body, headers=sent) for sent in (FLEET, FLEET, {})
        ]

    assert answered.json() == {"response": "In Lisbon."}
    assert "my order" in model.requests[0].messages[0].text
    assert (busy.status_code, busy.headers["Retry-After"], stranger.status_code) == (429, "3", 401)


async def test_the_plain_dialect_says_that_it_cannot_approve():
    specialist, paid = refunds()
    async with served(specialist, trust={"shared_secret": SECRET}, plain=True) as client:
        reply = await client.http.post("/message:send", json={"message": "Refund 20"}, headers=FLEET)

    assert "will not be done" in reply.json()["response"]
    assert paid == []


def host(*arguments):
    return [sys.executable, "-m", "trunkline", "host", *arguments]


async def test_the_host_command_serves_a_file_and_finishes_its_work_after_sigterm(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_AGENT)
    command = host("slow.py:agent", "--open", "--port", "0")
    process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=subprocess.PIPE)
    try:
        url = next(word for word in (await process.stdout.readline()).decode().split() if "://" in word)
        async with httpx.AsyncClient(verify=False, timeout=30) as http:
            client = Client(http, url)
            updates = client.stream("SendStreamingMessage", message("hi"))
            await anext(updates)
            process.send_signal(signal.SIGTERM)
            while (await http.get(f"{url}/health")).status_code == 200:
                await asyncio.sleep(0.02)
            (tmp_path / "go").touch()
            *earlier, last = [update async for update in updates]
        assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()

    assert "Done." in str(earlier)
    assert state_of(last["statusUpdate"]) == "completed"
    assert [file.name for file in tmp_path.glob("*.db")] == ["slow-one.tasks.db"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["os:sep"], "not a Specialist"),
        (["slow.py:agent", "--open", "--host", "0.0.0.0"], "loopback only"),
        (
            ["slow.py:agent", "--port", "0", "--database", "sqlite:///missing/a.db"],
            "Cannot write the database",
        ),
    ],
)
def test_a_mistake_on_the_command_line_gets_one_plain_line(tmp_path, arguments, reason):
    (tmp_path / "slow.py").write_text(SLOW_AGENT)
    ended = subprocess.run(host(*arguments), cwd=tmp_path, capture_output=True, text=True)

    [line] = ended.stderr.splitlines()
    assert (ended.returncode, reason in line) == (1, True)
