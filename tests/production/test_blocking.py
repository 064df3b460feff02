"""Code that blocks holds up only those who need it."""

import asyncio
import socket
import threading

import pytest

from tests.support.accounts import served
from tests.support.hubs import TaskAgent
from tests.support.servers import until
from trunkline import Hub, ScriptedModel, Specialist, tool
from trunkline.core.blocking import THREADS_PER_OWNER
from trunkline.models.scripted import call

MORE_THAN_A_POOL = 40


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


async def test_lookups_that_hang_delay_no_other_agent(monkeypatch, release):
    hanging = set()

    def getaddrinfo(host, port, *_, **__):
        if host in ("healthy.invalid", "127.0.0.1"):
            return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port))]
        hanging.add(host)
        release.wait(60)
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    sick = [f"http://sick-{number}.invalid" for number in range(MORE_THAN_A_POOL)]
    async with TaskAgent().serving() as worker:
        agents = [*sick, worker.url.replace("127.0.0.1", "healthy.invalid")]
        async with Hub(model=ScriptedModel([]), agents=agents) as hub:
            await until(lambda: len(hanging) == len(sick), 8)
            assert (await hub.ask("@worker hi")).reply == "Done: hi"


@pytest.mark.parametrize("slow_part", ["tool", "facts", "default pool"])
async def test_slow_code_delays_no_page_sign_in_or_other_tool(release, slow_part):
    begun = []

    def block(*_):
        begun.append(1)
        release.wait(60)
        return "Late."

    def slow() -> str:
        """Take long."""
        return block()

    async def slow_in_default_pool() -> str:
        """Take long."""
        return await asyncio.to_thread(block)

    def quick() -> str:
        """Answer."""
        return "At once."

    def specialist(name, function, **options):
        def reply(request):
            return request.tool_results[-1].text if request.tool_results else call("work")

        model = ScriptedModel(reply)
        return Specialist(
            name, "A sample agent.", tools=[tool(name="work")(function)], model=model, **options
        )

    sick = specialist(
        "sick",
        slow_in_default_pool if slow_part == "default pool" else slow,
        facts=[block] if slow_part == "facts" else [],
    )
    async with served(model=ScriptedModel([]), agents=[sick, specialist("well", quick)]) as site:
        ann = await site.user("ann@example.com")
        waiting = [await site.hub.submit("@sick go") for _ in range(MORE_THAN_A_POOL)]
        await until(lambda: begun if slow_part == "default pool" else len(begun) == THREADS_PER_OWNER)
        try:
            async with asyncio.timeout(30):
                turn = (await ann.post("/api/chat", json={"message": "@well go"})).json()
                assert turn["reply"] == "At once."
                browser = await site.browser(ann)
                assert "At once." in (await browser.get(f"/web/threads/{turn['thread_id']}")).text
            assert len(begun) <= THREADS_PER_OWNER
        finally:
            release.set()
        assert {(await stream.result()).reply for stream in waiting} == {"Late."}
