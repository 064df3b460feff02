import asyncio
import base64
import json

import pytest

from tests.support.hubs import (
    NO_ACCOUNTS,
    FakeAgent,
    TaskAgent,
    http_client,
    read_events,
    served_hub,
    streamed_chat,
)
from tests.support.nginx import nginx
from trunkline import File, Progress, ScriptedModel


@pytest.fixture
def release():
    return asyncio.Event()


@pytest.fixture
async def client(release):
    agents = [
        FakeAgent("orders", [Progress("Looking"), "Ship", "ped."]),
        FakeAgent("slow", ["So far", release, ", so good."]),
        FakeAgent("reports", File('a "b"\r\n.html', "text/html", b"<script>1</script>")),
    ]
    async with served_hub(
        NO_ACCOUNTS | {"drain_seconds": 0}, model=ScriptedModel([]), agents=agents
    ) as client:
        yield client


async def test_a_turn_comes_as_json_with_its_id_in_a_header(client):
    response = await client.post("/api/chat", json={"message": "@orders where?"})
    turn = response.json()

    assert (turn["reply"], turn["sources"], turn["pending"]) == ("Shipped.", [], [])
    assert [(call["agent"], call["outcome"], call["tools"]) for call in turn["calls"]] == [
        ("orders", "completed", [])
    ]
    assert response.headers["Trunkline-Turn-Id"] == turn["turn_id"]
    messages = (await client.get(f"/api/threads/{turn['thread_id']}")).json()["messages"]
    assert [(m["role"], m["text"]) for m in messages] == [
        ("user", "@orders where?"),
        ("assistant", "Shipped."),
    ]


async def test_a_turn_streams_from_start_to_done(client):
    async with streamed_chat(client, "@orders where?") as stream:
        events = [event async for event in stream]

    assert [name for name, _ in events] == ["start", "call_started", "progress", "text", "call_ended", "done"]
    assert events[0][1]["thread_id"] == events[-1][1]["thread_id"]
    assert events[3][1] == {"delta": "Shipped."}


async def test_a_turn_outlives_its_connection(client, release):
    async with streamed_chat(client, "@slow go") as stream:
        _, start = await anext(stream)
    running = (await client.get(f"/api/threads/{start['thread_id']}")).json()["running"]

    async with client.stream(
        "GET", f"/api/turns/{running[0]['turn_id']}", headers={"Accept": "text/event-stream"}
    ) as again:
        text = ""
        async for name, data in read_events(again):
            text += data.get("delta", "")
            if name == "text":
                release.set()

    assert text == data["reply"] == "So far, so good."


async def test_stop_ends_the_stream_with_done(client):
    async with streamed_chat(client, "@slow go") as stream:
        _, start = await anext(stream)
        assert (await client.post(f"/api/threads/{start['thread_id']}/stop")).json() == {"stopped": 1}
        name, done = [event async for event in stream][-1]

    assert (name, done["outcome"]) == ("done", "stopped")


async def test_threads_can_be_searched_renamed_exported_and_deleted(client):
    first, second = [
        (await client.post("/api/chat", json={"message": f"@orders {m}"})).json()["thread_id"]
        for m in ("100% kettle", "lamp")
    ]

    async def listed(**params):
        return [thread["thread_id"] for thread in (await client.get("/api/threads", params=params)).json()]

    assert [await listed(), await listed(q="KETTLE"), await listed(q="%")] == [
        [second, first],
        [first],
        [first],
    ]
    await client.patch(f"/api/threads/{first}", json={"title": "Kettles"})
    assert (await client.get(f"/api/threads/{first}/export")).json()["title"] == "Kettles"
    assert (await client.delete(f"/api/threads/{first}")).status_code == 204
    assert await listed() == [second]
    assert (await client.get(f"/api/threads/{first}")).status_code == 404


async def test_a_file_downloads_and_never_renders(client):
    attached = {"name": "in.txt", "content": base64.b64encode(b"hello").decode()}
    turn = (await client.post("/api/chat", json={"message": "@reports go", "files": [attached]})).json()
    response = await client.get(f"/api/files/{turn['files'][0]['id']}")

    assert response.content == b"<script>1</script>"
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20%22b%22%0D%0A.html"


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b'{"message": "  "}', 400, "empty"),
        (json.dumps({"message": "x" * 100_001}).encode(), 413, "limit is 100,000"),
        (b" " * (9 * 2**20), 413, "limit of 8 MB"),
        (b'{"message": ', 400, "not valid JSON"),
        (b'{"message": "caf\xe9"}', 400, "UTF-8"),
        (b'{"message": "a\\u0000b"}', 400, "NUL"),
        (b'{"message": "\\ud83d"}', 400, "surrogate"),
        (b"[" * 100_000, 400, "nested more than 100 levels"),
        (b'{"message": 5}', 422, "message"),
        (b'{"message": "Hi", "thread": "x"}', 422, "thread"),
        (b'{"message": "Hi", "files": [{"name": "a", "content": "plain text!"}]}', 422, "not base64"),
        (b"", 422, "required"),
        (b'{"message": "Hi", "thread_id": "nothing"}', 404, "no such thread"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_gets_a_clear_refusal(client, body, status, reason):
    response = await client.post("/api/chat", content=body, headers={"Content-Type": "application/json"})

    assert response.status_code == status and reason in response.json()["error"]
    assert (await client.get("/api/threads")).json() == []


async def test_text_that_only_spells_a_nul_is_fine(client):
    assert (await client.post("/api/chat", json={"message": "@orders what is \\u0000?"})).is_success


async def test_the_api_and_the_extensions_are_documented(client):
    assert "/api/chat" in (await client.get("/openapi.json")).json()["paths"]
    for extension in (await client.get("/extensions")).json():
        assert extension["uri"] in (await client.get(extension["specification"])).text
        assert "$schema" in (await client.get(extension["schema"])).json()


@pytest.mark.parametrize("accept", ["text/event-stream", "application/json"])
async def test_a_task_outlasts_a_gateways_read_timeout(accept):
    async with (
        TaskAgent(seconds=4).serving() as worker,
        served_hub(
            NO_ACCOUNTS | {"keep_alive_seconds": 0.1}, model=ScriptedModel([]), agents=[worker.url]
        ) as hub,
        nginx(str(hub.base_url), read_timeout="2s") as url,
        http_client(url) as client,
    ):
        response = await client.post("/api/chat", json={"message": "@worker go"}, headers={"Accept": accept})

    assert json.loads(response.text.rpartition("data: ")[2])["reply"] == "Done: go"
