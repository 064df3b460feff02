"""What callers see of any served agent."""

import asyncio
from base64 import b64encode
from codecs import BOM_UTF8

import httpx
import orjson
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.specialist.services import Client, Playing, message, serving, state_of, text_of
from tests.support.servers import serve_asgi, until
from trunkline import (
    Data,
    DirectReply,
    Failure,
    File,
    FileLink,
    HistoryMessage,
    Hub,
    Progress,
    Question,
    Source,
    Text,
    agent_app,
)
from trunkline.core import tracing
from trunkline.core.events import CallEnded, Replace, SignIn
from trunkline.core.extensions import APPROVAL, SIGNALS


async def test_the_card_is_public_and_cacheable_and_the_fuller_one_is_not():
    async with serving(Playing()) as client:
        place = client.url.replace("/a2a", "/.well-known/agent-card.json")
        first = await client.http.get(place)
        again = await client.http.get(place, headers={"If-None-Match": first.headers["ETag"]})
        stranger = await client.http.get(f"{client.url}/extendedAgentCard")
        fuller = await client.result("GetExtendedAgentCard", {})

    assert (first.json()["url"], first.json()["security"]) == (client.url, [{"key": []}])
    assert (again.status_code, stranger.status_code) == (304, 401)
    assert [skill["name"] for skill in fuller["skills"]] == ["For ann"]


async def test_one_server_offers_many_agents_and_keeps_their_tasks_apart():
    async with serving(Playing(Text("hub")), orders=Playing(Text("orders"))) as client:
        orders = Client(client.http, f"{client.url}/orders")
        task = await orders.send("hi")
        by_rest = await client.http.get(f"{orders.url}/tasks/{task['id']}", headers=client.headers)
        card = await client.http.get(f"{orders.url}/.well-known/agent-card.json")
        missing = await Client(client.http, f"{client.url}/nobody").post("SendMessage", message("hi"))

        assert text_of(by_rest.json()) == "orders"
        assert card.json()["url"] == orders.url
        assert missing.status_code == 404
        assert await client.error_code("GetTask", {"id": task["id"]}) == -32001


async def test_text_that_is_already_waiting_goes_as_one_chunk():
    agent = Playing(Progress("Looking"), *map(Text, "wrong"), Replace("Lis"), Text("bon"))
    async with serving(agent) as client:
        updates = [update async for update in client.stream("SendStreamingMessage", message("hi"))]

    assert updates[1]["statusUpdate"]["status"]["message"]["parts"] == [{"text": "Looking"}]
    chunks = [u["artifactUpdate"] for u in updates if "artifactUpdate" in u]
    assert [text for chunk in chunks if (text := chunk["artifact"]["parts"][0]["text"])] == ["Lisbon"]
    assert chunks[-1]["lastChunk"]
    assert state_of(updates[-1]["statusUpdate"]) == "completed"


async def test_a_question_is_sent_once_and_its_reply_continues_the_task():
    agent = Playing(lambda r: [Text("Done.")] if r.text == "M" else [Text("Size?"), Question("Size?")])
    async with serving(agent) as client:
        updates = [update async for update in client.stream("SendStreamingMessage", message("A coat"))]
        done = await client.send("M", taskId=updates[0]["task"]["id"])

        assert str(updates).count("Size?") == 1
        assert state_of(updates[-1]["statusUpdate"]) == "input_required"
        assert (done["id"], state_of(done), text_of(done)) == (updates[0]["task"]["id"], "completed", "Done.")
        assert await client.error_code("SendMessage", message("L", taskId=done["id"])) == -32004


async def test_a_stream_of_0_3_that_ends_on_a_question_says_that_it_is_final():
    said = {"messageId": "1", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    async with serving(Playing(Question("Size?"))) as client:
        del client.headers["A2A-Version"]
        updates = [update async for update in client.stream("message/stream", {"message": said})]

    assert (updates[-1]["status"]["state"], updates[-1]["final"]) == ("input-required", True)


async def test_a_sign_in_reaches_the_caller_while_the_agent_waits_for_it():
    signed_in = asyncio.Event()
    async with serving(Playing(SignIn("Sign in.", "https://id.example/x"), signed_in, Text("Hi"))) as client:
        task = await client.send("hi")
        updates = client.stream("SubscribeToTask", {"id": task["id"]})
        await anext(updates)
        signed_in.set()
        *_, last = [update async for update in updates]

    assert state_of(task) == "auth_required"
    assert task["status"]["message"]["parts"] == [{"text": "Sign in. https://id.example/x"}]
    assert state_of(last["statusUpdate"]) == "completed"


async def test_every_kind_of_part_and_signal_reaches_the_agent():
    agent = Playing(File("out.csv", "text/csv", b"a,b"))
    photo = {"raw": b64encode(b"\x89PNG").decode(), "filename": "a.png", "mediaType": "image/png"}
    signals = {"history": [{"role": "user", "text": "earlier"}, 7], "route": ["hub-1"]}
    async with serving(agent) as client:
        parts = ["Look", {"data": {"n": 2}}, {"url": "https://files.example/b"}, photo]
        task = await client.send(*parts, metadata={SIGNALS: signals}, extensions=["urn:x"])

    [request] = agent.requests
    assert request.text.splitlines()[:2] == ["Look", '{"n":2}']
    assert "https://files.example/b" in request.text
    assert request.files == [File("a.png", "image/png", b"\x89PNG")]
    assert (request.history, request.route) == ([HistoryMessage("user", "earlier")], ["hub-1"])
    assert (request.asker.id, request.extensions) == ("ann", ["urn:x"])
    assert task["artifacts"][0]["parts"] == [{"raw": "YSxi", "filename": "out.csv", "mediaType": "text/csv"}]


async def test_data_and_links_are_parts_of_their_own():
    link = FileLink("a.csv", "https://files.example/a", "text/csv")
    agent = Playing(Text("Here."), Data({"n": [1]}), link, Text("More?"), Question("More?"))
    async with serving(agent) as client:
        task = await client.get(await client.send("hi"))

    assert text_of(task).strip() == "Here."
    assert [artifact["parts"] for artifact in task["artifacts"][1:]] == [
        [{"data": {"n": [1]}, "mediaType": "application/json"}],
        [{"url": link.url, "filename": "a.csv", "mediaType": "text/csv"}],
    ]


@pytest.mark.parametrize(
    ("depth", "leaf", "kind"), [(24, 1, "data"), (25, 1, "text"), (1, 2**53 + 1, "text")]
)
async def test_data_that_protobuf_would_spoil_goes_as_text(depth, leaf, kind):
    value = orjson.loads('{"a":' * depth + str(leaf) + "}" * depth)
    async with serving(Playing(Data(value))) as client:
        [artifact] = (await client.get(await client.send("hi")))["artifacts"]

    assert artifact["parts"][0][kind] == (value if kind == "data" else Data(value).delta)


async def test_replacing_the_answer_takes_its_data_back_but_not_its_files():
    async with serving(Playing(Data([1]), File("a", content=b"a"), Replace("None."))) as client:
        task = await client.send("hi")

    assert [artifact["name"] for artifact in task["artifacts"]] == ["answer", "a"]


async def test_a_hub_shows_data_and_links_as_text():
    agent = Playing(DirectReply("Here."), Data({"n": 1}), FileLink("[a]", "https://files.example/a b>"))
    async with Hub({"database": "sqlite://"}, agents=[agent]) as hub:
        *events, turn = [event async for event in await hub.submit("hi", agent="player")]

    texts = [event for event in events if isinstance(event, Text)]
    assert set(map(type, texts)) == {Text}
    assert "".join(text.delta for text in texts).strip() == turn.reply.strip()
    assert turn.reply.strip() == 'Here.\n```json\n{"n":1}\n```\n\n[\\[a\\]](<https://files.example/a%20b%3E>)'


async def test_a_direct_reply_is_a_bare_message_and_is_still_given_only_once():
    agent = Playing(DirectReply("Hello."), Source("urn:a", {"n": 1}))
    async with serving(agent) as client:
        said = message("hi", id="m", extensions=["urn:a"])
        first, again = [await client.result("SendMessage", said) for _ in range(2)]

    reply = first["message"]
    assert (reply["parts"], reply["metadata"]) == ([{"text": "Hello."}], {"urn:a": {"n": 1}})
    assert reply["contextId"] and "taskId" not in reply
    assert (again, len(agent.requests)) == (first, 1)


@pytest.mark.parametrize(("trust", "status"), [({"open": True}, 200), (None, 401)])
async def test_any_agent_can_be_a_service_for_those_it_trusts(trust, status):
    app = agent_app(Playing(DirectReply("Hello.")), database="sqlite://", trust=trust)
    async with serve_asgi(app) as url, httpx.AsyncClient(verify=False, timeout=30) as http:
        reply = await http.post(f"{url}/message:send", json=message("hi"), headers={"A2A-Version": "1.0"})

    assert reply.status_code == status
    assert reply.json().get("message", {}).get("parts") == ([{"text": "Hello."}] if trust else None)


@pytest.mark.parametrize("more", [Text("!"), Data(1), Question("Size?"), Failure("failed", "it broke")])
async def test_a_direct_reply_that_is_not_the_whole_answer_keeps_its_task(more):
    async with serving(Playing(DirectReply("Hello."), more)) as client:
        assert text_of(await client.send("hi")).startswith("Hello.")


@pytest.mark.parametrize("media_type", ["application/json", "application/a2a+json"])
async def test_http_json_answers_in_the_media_type_that_the_caller_uses(media_type):
    async with serving(Playing(Text("ok"))) as client:
        headers = client.headers | {"Content-Type": media_type}
        sent = await client.http.post(f"{client.url}/message:send", json=message("hi"), headers=headers)
        headers = client.headers | {"Accept": media_type}
        missing = await client.http.get(f"{client.url}/tasks/none", headers=headers)

    assert (sent.status_code, missing.status_code) == (200, 404)
    assert sent.headers["Content-Type"] == missing.headers["Content-Type"] == media_type


async def test_sources_and_tools_go_only_to_a_caller_that_opted_in():
    sources = [Source("urn:a", {"n": 1}), Source("urn:a", {"n": 2}), Source("urn:b", {"n": 3})]
    async with serving(Playing(CallEnded("", "look", "completed"), *sources, Text("ok"))) as client:
        plain = await client.send("hi")
        client.headers["A2A-Extensions"] = f"urn:a, urn:b,{SIGNALS}"
        rich = await client.send("hi")

    assert "message" not in plain["status"]
    assert rich["status"]["message"]["metadata"] == {
        "urn:a": [{"n": 1}, {"n": 2}],
        "urn:b": {"n": 3},
        SIGNALS: {"tools": ["look"]},
    }


@pytest.mark.parametrize(
    "step",
    [
        RuntimeError("password hunter2"),
        asyncio.CancelledError(),
        Failure("failed", "it broke", detail="password hunter2"),
    ],
)
async def test_a_failure_keeps_the_partial_answer_and_shows_no_detail(step):
    async with serving(Playing(Text("So far"), step)) as client:
        task = await client.send("hi")

    assert (state_of(task), text_of(task)) == ("failed", "So far")
    assert "hunter2" not in str(task)


async def test_a_silent_agent_does_not_leave_its_stream_silent(monkeypatch):
    async with serving(Playing(asyncio.Event())) as client:
        await client.server.prepare()
        monkeypatch.setattr("trunkline.a2a.server.bindings.KEEP_ALIVE_SECONDS", 0.02)
        updates = client.stream("SendStreamingMessage", message("hi"))

        assert "task" in await anext(updates)
        assert [await anext(updates), await anext(updates)] == [None, None]
        await updates.aclose()


def _nested(depth):
    return {"data": orjson.loads("[" * depth + "]" * depth)}


@pytest.mark.parametrize(
    ("params", "status", "reason"),
    [
        (message(_nested(40)), 400, "nested more than 32"),
        (message({"data": [0] * 60_000}), 413, "50,000 JSON values"),
        (message("x" * 1_000_001), 200, "1,000,000 characters"),
        (message("a\0b"), 200, "NUL"),
        (message(" "), 200, "empty"),
        (message("hi", contextId="a\0"), 200, "NUL"),
        (message({"data": {APPROVAL: {"approve": "yes"}}}), 200, "one decision"),
    ],
)
async def test_bad_input_is_refused_with_its_reason(params, status, reason):
    agent = Playing()
    async with serving(agent) as client:
        reply = await client.post("SendMessage", params)

    assert (reply.status_code, agent.requests) == (status, [])
    assert reason in reply.json()["error"]["message"]


async def test_a_body_that_a_web_form_could_post_is_refused():
    async with serving(Playing()) as client:
        client.headers["Content-Type"] = "text/plain"
        assert await client.error_code("SendMessage", message("hi")) == -32005


async def test_files_over_the_rest_binding_of_0_3_are_in_base64_once():
    agent = Playing(File("out", content=b"test"))
    said = {"messageId": "1", "role": "ROLE_USER", "content": [{"file": {"fileWithBytes": "YWJjZA=="}}]}
    async with serving(agent) as client:
        del client.headers["A2A-Version"]
        reply = await client.http.post(
            f"{client.url}/v1/message:send", json={"message": said}, headers=client.headers
        )

    assert agent.requests[0].files[0].content == b"abcd"
    assert reply.json()["task"]["artifacts"][0]["parts"][0]["file"]["fileWithBytes"] == "dGVzdA=="


async def test_brackets_in_text_are_not_nesting_and_a_bom_is_harmless():
    text = '[{\\"' * 100 + "\\"
    agent = Playing(Text("ok"))
    async with serving(agent) as client:
        body = BOM_UTF8 + orjson.dumps(message(text))
        reply = await client.http.post(f"{client.url}/message:send", content=body, headers=client.headers)

    assert (reply.status_code, agent.requests[0].text) == (200, text)


async def test_an_oversized_body_is_refused_while_it_is_read(monkeypatch):
    async def pieces():
        for _ in range(3):
            yield b" " * 1000

    monkeypatch.setattr("trunkline.a2a.server.server.MAX_BODY_BYTES", 1500)
    async with serving(Playing()) as client:
        large = await client.http.post(client.url, content=pieces(), headers=client.headers)
        broken = await client.http.post(client.url, content=b'{"a": "\\ud800"}', headers=client.headers)

    assert (large.status_code, broken.json()["error"]["code"]) == (413, -32700)


async def test_a_call_is_one_span_in_the_callers_trace(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("test"))
    async with serving(Playing(Text("ok"))) as client:
        client.headers["traceparent"] = f"00-{'ab' * 16}-{'cd' * 8}-01"
        await client.send("hi")
        [span] = await until(exporter.get_finished_spans)

    assert (span.kind.name, span.context.trace_id) == ("SERVER", int("ab" * 16, 16))
