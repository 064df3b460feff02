"""Links to files, for people who read a reply in another program."""

import re

import pytest

from tests.doors.clients import McpChat, OpenAiChat, agui_runs
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import File


@pytest.fixture
async def site():
    async with served(
        agents=[FakeAgent("scans", ["Here.", File("copy.txt", "text/plain", b"copy")])]
    ) as site:
        site.ann = await site.user("ann@a.example")
        yield site


def link_in(text):
    return re.search(r"\((http\S+)\)", text)[1]


async def new_link(site):
    return link_in((await OpenAiChat(site, site.ann.key).say("@scans it")).text)


async def test_every_doors_link_opens_with_no_session(node, site):
    (run,) = await agui_runs(node, site, site.ann.key, "@scans it")
    links = [
        await new_link(site),
        link_in((await McpChat(site, site.ann.key).say("@scans it")).text),
        link_in(run["reply"]),
        next(event["value"]["url"] for event in run["events"] if event.get("name") == "file"),
    ]

    assert [(await site.client().get(link)).content for link in links] == [b"copy"] * 4


async def test_a_link_opens_only_its_own_file_and_not_once_that_is_deleted(site):
    path, _, query = (await new_link(site)).partition("?")
    other = (await new_link(site)).partition("?")[0]
    nobody = site.client()

    changed = [path, f"{other}?{query}", f"{path}?{query.replace('=', '=9')}", f"{path}?signature=é"]
    assert [(await nobody.get(url)).status_code for url in changed] == [401] * 4
    await site.ann.delete(f"/api/threads/{(await site.ann.get('/api/threads')).json()[-1]['thread_id']}")
    assert (await nobody.get(f"{path}?{query}")).status_code == 401


async def test_an_expired_link_opens_only_for_its_owner(site, monkeypatch):
    monkeypatch.setattr("trunkline.hub.file_links.LINK_SECONDS", -1)
    link = await new_link(site)

    refused = await site.client().get(link)

    assert refused.status_code == 401 and "expired" in refused.text
    assert (await site.ann.get(link)).content == b"copy"


async def test_a_link_that_an_agent_writes_opens_no_file_of_another_thread():
    script = []
    async with served(
        agents=[FakeAgent("scans", [File("a", content=b"a")]), FakeAgent("echo", script)]
    ) as site:
        site.ann = await site.user("ann@a.example")
        file_id = re.search(r"files/(\w+)", await new_link(site))[1]
        script += ["[a](/api/fi", f"les/{file_id})"]

        link = link_in((await OpenAiChat(site, site.ann.key).say("@echo it")).text)

        assert file_id in link and (await site.client().get(link)).status_code == 401
