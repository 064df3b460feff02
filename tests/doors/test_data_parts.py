"""An agent's data parts, from the agent's wire to each door's official client."""

from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict

from examples.mask_cards import MaskCards
from tests.doors.clients import agui_runs, mcp_client, relaying
from tests.remote.wire import DONE, chunk, result, scripted, status, stream, task
from tests.support.accounts import served
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, served_hub
from tests.support.sdk_agents import python_agent
from trunkline import Data, File, Hub, Middleware, Replace, Request, ScriptedModel
from trunkline.models.scripted import ask

ORDER = {"id": "007", "total": 12.5, "count": 2, "paid": False, "note": None, "lines": [{"a|b": "é\n\x1b😀"}]}
VALUES = [ORDER, [1, "1"], {"data": {"n": 1}}, {}, "words", 0]
LONG_ID = {"id": 2**60 + 1}
CARD = "4242424242424242"


def data(*values):
    return [{"data": value} for value in values]


def from_orders(values):
    return [{"agent": "orders", "value": value} for value in values]


@asynccontextmanager
async def orders(*values):
    """The config of a hub whose one remote agent answers with these values."""
    async with scripted(stream(chunk("Here.", *data(*values)), DONE)) as agent:
        yield {"agents": [{"url": agent.url, "name": "orders"}]}


@pytest.fixture
async def site():
    async with orders(*VALUES) as config, served(config, model=relaying()) as site:
        site.key = (await site.user("ann@a.example")).key
        yield site


async def test_the_api_gives_the_same_json_and_the_thread_keeps_it(site):
    client = site.client(site.key)
    turn = (await client.post("/api/chat", json={"message": "My order"})).json()
    thread = (await client.get(f"/api/threads/{turn['thread_id']}")).json()
    assert turn["data"] == thread["messages"][-1]["data"] == from_orders(VALUES)
    assert "- total: 12.5" in turn["reply"]


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_an_a2a_client_gets_data_parts(site, binding, streaming):
    http = site.client(site.key)
    config = ClientConfig(httpx_client=http, supported_protocol_bindings=[binding], streaming=streaming)
    client = await ClientFactory(config).create_from_url(site.url)
    message = Message(message_id=uuid4().hex, role=Role.ROLE_USER, parts=[Part(text="My order")])
    artifacts = []
    async for update in client.send_message(SendMessageRequest(message=message)):
        artifacts += [*update.task.artifacts, update.artifact_update.artifact]
    parts = [part for artifact in artifacts for part in artifact.parts if part.HasField("data")]
    assert [MessageToDict(part.data) for part in parts] == VALUES


async def test_an_mcp_client_gets_structured_content(site):
    async with mcp_client(site, site.key) as client:
        called = await client.call_tool("trunkline", {"message": "My order"})
    assert called.structured_content["data"] == from_orders(VALUES)


async def test_an_agui_client_gets_custom_events(site, node):
    [run] = await agui_runs(node, site, site.key, "My order")
    assert [event["value"] for event in run["events"] if event.get("name") == "data"] == from_orders(VALUES)
    assert "error" not in run


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_data_passes_through_a_second_hub_and_is_shown_once(version):
    values = [*VALUES, LONG_ID]
    async with orders(*values) as config, served_hub(NO_ACCOUNTS | config, model=relaying()) as lower:
        entry = {"url": lower.hub.public_url, "name": "orders", "version": version}
        async with Hub({"agents": [entry]}, model=relaying()) as upper:
            turn = await upper.ask("My order")
    assert [each.value for each in turn.data] == values
    assert turn.reply.count("12.5") == turn.reply.count(str(LONG_ID["id"])) == 1


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_the_official_sdks_data_part_arrives_in_each_dialect(version, binding):
    async with (
        python_agent(version, binding) as url,
        Hub({"agents": [{"url": url}]}, model=relaying()) as hub,
    ):
        turn = await hub.ask("@geography file")
    assert [each.value for each in turn.data] == [{"pages": 2}]


@pytest.mark.parametrize(
    ("reply", "values"),
    [
        (lambda: stream(chunk(*data(1), append=False), chunk(*data(2), append=False), DONE), [2]),
        (lambda: stream(chunk(*data(1)), chunk(*data(1)), chunk(*data(2), id="b"), DONE), [1, 1, 2]),
        (lambda: stream(chunk(*data(ORDER)), task("COMPLETED", *data(ORDER), a=data(ORDER)[0])), [ORDER]),
        (lambda: stream(status("WORKING", *data({"step": 1})), chunk("Done."), DONE), []),
        (lambda: stream(status("WORKING", *data(ORDER)), DONE), [ORDER]),
        (lambda: stream(chunk({"data": {"name": "f"}, "metadata": {"adk_type": "function_call"}}), DONE), []),
        (lambda: result(task("COMPLETED", "Here.", *data(ORDER))), [ORDER]),
        (
            lambda: result({"message": {"role": "ROLE_AGENT", "parts": data(ORDER, LONG_ID)}}),
            [ORDER, LONG_ID],
        ),
    ],
    ids=["replaced", "appended", "restated", "progress", "only a note", "tool call", "closing", "message"],
)
async def test_only_the_data_of_the_answer_counts_and_each_part_once(reply, values):
    async with scripted(reply()) as agent:
        assert [each.value for each in (await agent.answer("Hello")).data] == values


async def test_a_merged_reply_names_each_values_agent():
    agents = [FakeAgent("east", Data(ORDER)), FakeAgent("west", [Data(1), Replace(""), Data([2])])]
    async with Hub(model=ScriptedModel([[ask("east"), ask("west")], "Both."]), agents=agents) as hub:
        turn = await hub.ask("Both, please")
    assert sorted((each.agent, each.value) for each in turn.data) == [("east", ORDER), ("west", [2])]


class MaskAgentsText(Middleware):
    async def call_agent(self, call, proceed):
        answer = await proceed(call)
        answer.text = answer.text.replace(CARD, "[card]")
        return answer


class MaskAnswers(Middleware):
    async def on_answer(self, answer):
        answer.text = answer.text.replace(CARD, "[card]")
        return answer


@pytest.mark.parametrize(
    ("middleware", "masked"), [(MaskAgentsText, []), (MaskAnswers, []), (MaskCards, [{"card": "[card]"}])]
)
async def test_data_does_not_carry_what_middleware_masked(middleware, masked, tmp_path):
    async with orders({"card": CARD}, ORDER) as config:
        config["database"] = f"sqlite:///{tmp_path}/hub.db"
        async with Hub(config, model=relaying(), middleware=[middleware]) as hub:
            turn = await hub.ask("My order")
    assert [each.value for each in turn.data] == [*masked, ORDER]
    assert CARD.encode() not in b"".join(file.read_bytes() for file in tmp_path.glob("hub.db*"))


async def test_data_does_not_carry_the_agents_credential():
    async with orders({"sent": CARD, CARD: int(CARD)}) as config:
        config["agents"][0]["auth"] = {"type": "bearer", "token": CARD}
        async with Hub(config, model=relaying()) as hub:
            turn = await hub.ask("My order")
    assert [each.value for each in turn.data] == [{"sent": "[secret]", "[secret]": "[secret]"}]


async def test_only_its_owner_gets_a_file_as_an_image_and_only_if_it_is_one():
    files = [File("a", content=b"GIF89a..."), File("b.png", "image/png", b"<svg onload='alert(1)'/>")]
    async with served(model=relaying(), agents=[FakeAgent("orders", files)]) as site:
        ann, ben = [site.client((await site.user(f"{name}@a.example")).key) for name in ("ann", "ben")]
        turn = (await ann.post("/api/chat", json={"message": "Draw"})).json()
        gif, svg = (f"/api/files/{file['id']}/image" for file in turn["files"])
        shown = await ann.get(gif)
        assert [(await ann.get(svg)).status_code, (await ben.get(gif)).status_code] == [404, 404]
    assert (shown.headers["content-type"], shown.headers["x-content-type-options"]) == (
        "image/gif",
        "nosniff",
    )


async def test_a_resumed_task_does_not_give_its_earlier_data_again():
    waiting = task("INPUT_REQUIRED", "Which size?", a=data(1)[0])
    done = task("COMPLETED", a=data(1)[0], b=data(2)[0])
    async with scripted(result(waiting["task"]), stream(done)) as agent:
        answer = await agent.answer(Request("Large", context_id="c1", task_id="t1"))
    assert [each.value for each in answer.data] == [2]
