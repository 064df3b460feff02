"""An OpenAI-compatible endpoint as an agent."""

import asyncio
import threading

import pytest
from aiohttp import web

from tests.connectors.bots import add, bot, say
from tests.doors.clients import relaying
from tests.files.making import CSV, image, pdf
from tests.fleet.desks import called, edit, ok, refusal
from tests.hub.test_durability import texts
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.model_server import Raw, delta, error, stream, whole
from tests.support.servers import serve_routes
from trunkline import File, Hub, Text
from trunkline.core.askers import LOCAL_USER
from trunkline.models.scripted import ScriptedModel, ask

BY_WORDS = {"routing": {"embeddings": "none"}}
KEY = "planted-key-of-the-bot"


def said(request):
    return [message["content"] for message in request["messages"]]


async def test_it_gets_its_own_exchanges_in_this_thread_and_no_others(ann, bob, desk):
    with bot() as server:
        ok(await add(ann, server.url, description="Explains invoices."))
        ok(await add(ann, desk.url))
        first = await say(ann, "@support One")
        await say(ann, "@parcel-desk Where is my parcel?", first)
        await say(ann, "@support Elsewhere")
        await say(bob, "Please explain my invoices")
        await say(ann, "@support Two", first)
    assert list(map(said, server.requests)) == [
        ["One"],
        ["Elsewhere"],
        ["Please explain my invoices"],
        ["One", "Reply 1.", "Two"],
    ]


async def test_a_second_call_in_one_turn_follows_the_first():
    model = ScriptedModel([ask("support", "One"), ask("support", "Two"), "Done."])
    with bot() as server:
        async with Hub(BY_WORDS, model=model, agents=[server.url]) as hub:
            await hub.ask("Go")
    assert said(server.requests[1]) == ["One", "Reply 1.", "Two"]


async def test_a_slow_one_goes_on_in_the_background():
    release = threading.Event()
    config = BY_WORDS | {"delegation": {"foreground": 0}}
    with bot(lambda _: release.wait(30) and "The report.") as server:
        async with Hub(config, agents=[{"url": server.url, "slow": True}]) as hub:
            turn = await hub.ask("@support Build the report")
            release.set()
            assert [call.outcome for call in turn.calls] == ["background"]
            assert (await texts(hub, turn.thread_id, 3))[-1].endswith("The report.")


async def test_old_exchanges_are_dropped_when_its_window_is_full(ann):
    def small(body):
        return "Fine." if len(body["messages"]) <= 5 else error(400, "It exceeds the available context size.")

    with bot(small) as server:
        ok(await add(ann, server.url))
        turn = None
        for number in range(5):
            turn = await say(ann, f"@support {number}", turn)
            assert turn["reply"] == "Fine."
    assert said(server.requests[-1]) == ["2", "Fine.", "3", "Fine.", "4"]


@pytest.mark.parametrize(
    ("step", "kind", "answer"),
    [
        (error(500, f"Bad {KEY}"), "failed", ""),
        (error(401, f"Bad {KEY}"), "denied", ""),
        (error(400, "maximum context length"), "context_full", ""),
        (Raw(b"<h1>Bad Gateway</h1>", 502, "text/html"), "gateway", ""),
        (Raw(b"<h1>Home</h1>", 200, "text/html"), "protocol", ""),
        (whole({"error": {"message": f"Bad {KEY}"}}), "failed", ""),
        (stream(delta(content="Half"), done=False), "disconnected", "Half"),
        (stream(delta(content="Half"), {"error": {"code": 503, "message": "overloaded"}}), "busy", "Half"),
        (stream({"error": {"code": 503, "message": "overloaded"}}), "busy", ""),
        (stream(delta("length", content="<think>Well")), "limit", ""),
        ([("pay", {})], "protocol", ""),
    ],
)
async def test_a_failure_reads_like_any_agents_and_is_not_sent_again(ann, caplog, step, kind, answer):
    with bot(lambda _: step) as server:
        ok(await add(ann, server.url, auth={"type": "api_key", "key": KEY}))
        turn = await say(ann, "@support Hello")
    (failure,) = turn["failures"]
    assert (failure["kind"], failure["agent"], turn["answer"]) == (kind, "support", answer)
    assert "the model" not in failure["text"] and failure["text"] in turn["reply"]
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"]
    assert KEY not in f"{turn} {caplog.text}"


async def test_a_busy_bot_is_asked_again_and_its_key_and_thoughts_stay_out_of_the_answer(ann):
    with bot([error(429), f"<think>Hm.</think> My key is {KEY}."]) as server:
        ok(await add(ann, server.url, auth={"type": "bearer", "token": KEY}))
        assert (await say(ann, "@support Hello"))["reply"] == "My key is [secret]."


async def test_a_bot_that_cannot_stream_is_asked_without(ann):
    def plain(body):
        message = {"role": "assistant", "content": "Whole."}
        return (
            error(400, "stream is not supported")
            if body["stream"]
            else whole({"choices": [{"message": message}]})
        )

    with bot(plain) as server:
        ok(await add(ann, server.url))
        assert [(await say(ann, "@support Hello"))["reply"] for _ in range(2)] == ["Whole."] * 2
    assert [request["stream"] for request in server.requests] == [True, False, False]


@pytest.mark.parametrize("path", ["/v1", "/v1/responses"])
async def test_a_responses_endpoint_is_an_agent(ann, path):
    bodies = []

    async def respond(request):
        bodies.append(await request.json())
        events = stream(
            {"type": "response.output_text.delta", "output_index": 0, "delta": "Hi."},
            {"type": "response.completed", "response": {"status": "completed"}},
            done=False,
        )
        return web.Response(body=events.body, content_type=events.content_type)

    async with serve_routes(web.post("/v1/responses", respond)) as url:
        ok(await add(ann, url + path, name="bot"))
        assert (await say(ann, "@bot Two", await say(ann, "@bot One")))["reply"] == "Hi."
        assert ok(await ann.get("/api/agents/bot"))["dialect"] == "Responses"
    assert ([item["content"] for item in bodies[1]["input"]], bodies[1]["store"]) == (
        ["One", "Hi.", "Two"],
        False,
    )


@pytest.mark.parametrize("has_begun", [True, False])
async def test_it_streams_and_a_stop_hangs_up(has_begun):
    asked = asyncio.Event()
    hung_up = asyncio.Event()

    async def endless(request):
        try:
            if has_begun:
                response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
                await response.prepare(request)
                await response.write(stream(delta(content="First"), done=False).body)
            asked.set()
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    async with (
        serve_routes(web.post("/v1/chat/completions", endless)) as url,
        Hub(BY_WORDS, agents=[{"url": url, "name": "bot"}]) as hub,
        asyncio.timeout(60),
    ):
        turn = await hub.submit("@bot Hello")
        await asked.wait()
        if has_begun:
            assert await anext(event async for event in turn if isinstance(event, Text)) == Text("First")
        await hub.stop(LOCAL_USER, turn.thread_id)
        await hung_up.wait()


async def test_it_is_given_what_files_hold_and_the_user_is_told_of_any_that_cannot_be_read():
    files = [CSV, pdf("Due on Friday"), image(), File("a.zip", "application/zip", bytes(range(256)))]
    with bot() as server:
        async with Hub(BY_WORDS, agents=[server.url]) as hub:
            turn = await hub.ask("@support Read them", files=files)
    ((text, picture),) = said(server.requests[0])
    assert "lamp,43" in text["text"] and "Due on Friday" in text["text"]
    assert picture["image_url"]["url"].startswith("data:image/")
    assert "zip could not be read" in turn.reply


async def test_it_can_go_on_from_an_answer_that_was_cut_off(ann):
    with bot([error(500), stream(delta("length", content="Half")), "The rest."]) as server:
        ok(await add(ann, server.url))
        failed = await say(ann, "@support Lost")
        cut = await say(ann, "@support Tell", failed)
        await say(ann, "@support Go on", failed)
    assert said(server.requests[-1]) == ["Tell", "Half", "Go on"]
    assert (cut["outcome"], cut["answer"], cut["failures"]) == ("completed", "Half", [])
    assert [(each["kind"], "length limit" in each["text"]) for each in cut["notices"]] == [("warning", True)]


async def test_with_no_model_a_bot_gets_what_fits_no_other_agent_until_it_is_described(ann, desk):
    with bot() as server:
        ok(await add(ann, server.url))
        ok(await add(ann, desk.url))
        assert await called(ann) == ["parcel-desk"]
        for message in ("What is the capital of France?", "フランスの首都はどこですか"):
            assert await called(ann, message) == ["support"]
        ok(await edit(ann, "support", description="Explains invoices."))
        assert await called(ann, "What is the capital of France?") == []


async def test_each_user_can_be_asked_to_link_their_own_account(ann):
    with bot() as server:
        urls = {"authorization_url": f"{server.origin}/authorize", "token_url": f"{server.origin}/token"}
        ok(await add(ann, server.url, auth={"type": "authorization_code", "client_id": "hub", **urls}))
        (sign_in,) = (await say(ann, "@support Hello"))["sign_ins"]
    assert sign_in["url"].startswith(urls["authorization_url"]) and server.requests == []


@pytest.fixture
async def lower():
    """Another hub, whose agent pays only after an approval."""
    payer, paid = refunds()
    async with served(model=relaying("refunds"), agents=[{"agent": payer, "share": ["identity"]}]) as site:
        site.paid = paid
        site.owner = await site.user("hub@b.example", role="manager")
        yield site


async def test_another_trunkline_is_added_only_as_a2a(ann, lower):
    auth = {"type": "bearer", "token": lower.owner.key}
    for url, entry in [
        ("/v1", {}),
        ("/v1", {"kind": "openai", "model": "trunkline"}),
        ("", {"kind": "openai"}),
    ]:
        assert "only as an A2A agent" in refusal(await add(ann, lower.url + url, auth=auth, **entry), 400)
    assert ok(await add(ann, lower.url, auth=auth))["kind"] == "a2a"


async def complete(client, messages, **headers):
    body = {"model": "trunkline", "messages": messages}
    return await client.post("/v1/chat/completions", json=body, headers=headers)


@pytest.mark.parametrize("headers", [{"User-Agent": "trunkline"}, {"Trunkline-Route": "another"}, {}])
async def test_v1_takes_a_decision_only_from_a_person(lower, headers):
    messages = [{"role": "user", "content": "Refund 40"}]
    messages.append(ok(await complete(lower.owner, messages, **headers))["choices"][0]["message"])
    (approval,) = ok(await lower.owner.get("/api/approvals"))
    ok(
        await complete(
            lower.owner, [*messages, {"role": "user", "content": f"approve {approval['code']}"}], **headers
        )
    )
    assert len(lower.paid) == (0 if headers else 1)


async def test_no_decision_reaches_a_hub_that_a_gateway_hides(ann, lower):
    async def gateway(request):
        reply = await complete(lower.owner, (await request.json())["messages"])
        return web.json_response(reply.json())

    async with serve_routes(web.post("/v1/chat/completions", gateway)) as url:
        ok(await add(ann, url, name="bot"))
        held = await say(ann, "@bot Refund 40")
        (approval,) = ok(await lower.owner.get("/api/approvals"))
        turn = await say(ann, f"@bot approve {approval['code'].lower()}", held)
    assert "another Trunkline" in turn["reply"] and lower.paid == []


async def test_a_loop_through_v1_is_refused(lower):
    route = {"Trunkline-Route": f"another, {lower.hub.services.hub_id}"}
    reply = await complete(lower.owner, [{"role": "user", "content": "Hello"}], **route)
    assert "loop of hubs" in reply.text
