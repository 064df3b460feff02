"""The adapter and the providers' own SDKs, against loopback servers that speak each wire format."""

import json
import os
import struct
from zlib import crc32

import pytest

from tests.models.asking import (
    QUESTION,
    answered,
    ask,
    asking,
    called_by_the_hub,
    calls_of,
    failure_of,
    foreign,
)
from tests.support.model_server import Raw, error, model_server, whole
from trunkline.loop.history import dump_messages, load_messages
from trunkline.models.base import Message, ToolCall

COAT = '{"product": "coat"}'


def sse(events):
    return Raw("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode())


def anthropic(text=None, arguments=None, ends=True):
    usage = {"input_tokens": 4, "cache_read_input_tokens": 7, "output_tokens": 1}
    start = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if arguments:
        blocks = [
            (
                {"type": "thinking", "thinking": "Hm", "signature": ""},
                {"type": "signature_delta", "signature": "c2ln"},
            ),
            (
                {"type": "tool_use", "id": "toolu_1", "name": "stock", "input": {}},
                {"type": "input_json_delta", "partial_json": arguments},
            ),
        ]
    events = [{"type": "message_start", "message": start}]
    for index, (block, more) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": more},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if arguments else "end_turn"}
    end = [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}, {"type": "message_stop"}]
    return sse(events + end * ends)


def aws_frame(kind, payload):
    named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return frame + struct.pack(">I", crc32(frame))


def bedrock(text=None, arguments=None, ends=True):
    def more(index, delta):
        return "contentBlockDelta", {"contentBlockIndex": index, "delta": delta}

    events = [("messageStart", {"role": "assistant"})]
    if arguments:
        events += [
            more(0, {"reasoningContent": {"text": "Hm"}}),
            more(0, {"reasoningContent": {"signature": "c2ln"}}),
            (
                "contentBlockStart",
                {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "t1", "name": "stock"}}},
            ),
            more(1, {"toolUse": {"input": arguments}}),
        ]
    else:
        events.append(more(0, {"text": text}))
    end = [
        ("messageStop", {"stopReason": "tool_use" if arguments else "end_turn"}),
        ("metadata", {"usage": {"inputTokens": 4, "cacheReadInputTokens": 7, "outputTokens": 5}}),
    ]
    frames = b"".join(aws_frame(*event) for event in events + end * ends)
    return Raw(frames, content_type="application/vnd.amazon.eventstream")


WIRES = {
    "anthropic": (anthropic, "claude-test"),
    "bedrock": (bedrock, "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
}


@pytest.fixture(autouse=True)
def made_up_accounts(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "ambient",
        "AWS_SECRET_ACCESS_KEY": "ambient",
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_AUTH_TOKEN": "ambient",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Key: ambient",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=WIRES)
def provider(request):
    return request.param


@pytest.fixture
def wire(provider):
    return WIRES[provider][0]


def settings(provider, server, **more):
    name = WIRES[provider][1]
    return {"provider": provider, "name": name, "base_url": server.origin, "api_key": "sk-secret", **more}


async def test_a_call_its_result_and_the_answer_make_the_round_trip(provider, wire):
    heard = []
    with model_server([wire(arguments=COAT), wire("Three.")]) as server:
        given = settings(provider, server, headers={"X-Team": "a"}, body={"team_budget": 3})
        first = await ask(given, on_text=heard.append)
        second = await ask(given, load_messages(dump_messages(answered(first))), on_text=heard.append)

    assert calls_of(first) == [("stock", {"product": "coat"})]
    assert (heard, second.message.text, second.input_tokens, second.output_tokens) == (
        ["Three."],
        "Three.",
        11,
        5,
    )
    assert (second.cached_tokens, second.provider) == (7, {"bedrock": "aws.bedrock"}.get(provider, provider))
    sent = json.dumps(server.requests[1])
    assert all(part in sent for part in ("Be brief.", "Count a product.", "c2ln", "coat", '"team_budget": 3'))
    assert sent.count(first.message.calls[0].id) == 2
    assert server.headers[0]["x-team"] == "a" and "sk-secret" in str(server.headers[0])


async def test_no_key_means_none_from_the_environment_either(provider, wire):
    with model_server([wire("Three.")]) as server:
        await ask(settings(provider, server, api_key="none"))

    assert "ambient" not in str(server.headers)
    assert not {"authorization", "x-api-key"} & server.headers[0].keys()


async def test_bedrock_signs_with_the_usual_aws_credentials():
    with model_server([bedrock("Three.")]) as server:
        await ask(settings("bedrock", server, api_key=None))

    assert server.headers[0]["authorization"].startswith("AWS4-HMAC-SHA256 Credential=ambient/")


async def test_another_models_calls_are_accepted_and_its_private_fields_are_not_sent(provider, wire):
    made = Message("assistant", calls=[ToolCall("fn.stock:0", "stock", {})], extra={"x:y": {"a": "private"}})
    turn = [QUESTION, made, Message("tool", "3", call_id="fn.stock:0")]
    with model_server([wire("Three.")]) as server:
        await ask(settings(provider, server), [*turn, *turn, QUESTION], may_call=False)

    sent = json.dumps(server.requests[0])
    assert "private" not in sent and "fn.stock" not in sent and '"none"' in sent


async def test_broken_arguments_are_marked_and_never_sent_back(provider, wire):
    with model_server([wire(arguments='{"product": "unfinis'), wire("Sorry.")]) as server:
        reply = await ask(settings(provider, server))
        await ask(settings(provider, server), answered(reply))

    assert reply.message.calls[0].problem and "unfinis" not in json.dumps(server.requests[1])


async def test_a_stream_that_ends_early_is_a_failure(provider, wire):
    with model_server([wire("Thr", ends=False)]) as server:
        assert (await failure_of(settings(provider, server))).kind == "disconnected"


@pytest.mark.parametrize(
    ("status", "said", "kind", "tries"),
    [
        (429, "Slow down", "busy", 3),
        (401, "Bad key sk-secret", "denied", 1),
        (400, "Input is too long", "context_full", 1),
    ],
)
async def test_refusals_are_classified_and_only_we_retry(provider, status, said, kind, tries):
    refusal = whole({"message": said, "error": {"message": said}}, status, retry_after=0)
    with model_server(lambda _: refusal) as server:
        failure = await failure_of(settings(provider, server))

    assert (failure.kind, len(server.requests)) == (kind, tries)
    assert "sk-secret" not in repr(failure)


async def test_signed_thinking_of_an_earlier_turn_is_not_replayed(provider, wire):
    with model_server([wire(arguments=COAT), wire("Three.")]) as server:
        first = await ask(settings(provider, server))
        await ask(settings(provider, server), [*answered(first), QUESTION])

    sent = json.dumps(server.requests[1])
    assert "coat" in sent and "c2ln" not in sent


async def test_thinking_that_is_refused_within_its_turn_is_dropped(provider, wire):
    said = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    refusal = whole({"message": said, "error": {"type": "invalid_request_error", "message": said}}, 400)
    with model_server([wire(arguments=COAT)]) as server:
        first = await ask(settings(provider, server))
        server.decide = lambda body: refusal if "c2ln" in str(body) else wire("Three.")

        assert (await ask(settings(provider, server), answered(first))).message.text == "Three."


async def test_a_thinking_budget_is_paused_for_a_call_that_the_hub_wrote():
    def decide(body):
        if "thinking" in body and len(body["messages"]) > 1:
            return error(400, "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`.")
        return anthropic("Three.")

    with model_server(decide) as server:
        given = settings("anthropic", server, body={"thinking": {"type": "enabled", "budget_tokens": 1024}})
        async with asking(given) as ask_model:
            assert (await ask_model(called_by_the_hub())).message.text == "Three."
            await ask_model()

    assert "thinking" in server.requests[-1]


async def test_a_parameter_name_that_claude_refuses_still_reaches_its_tool(provider, wire):
    tool = foreign({"type": "object", "properties": {"$filter": {"type": "string"}}}, name="stock")
    with model_server([wire(arguments=json.dumps({"arguments_json": '{"$filter": "a"}'}))]) as server:
        reply = await ask(settings(provider, server), tools=[tool])

    assert '"$filter": {' not in json.dumps(server.requests[0])
    assert calls_of(reply) == [("stock", {"$filter": "a"})]


async def test_calls_in_the_history_need_no_tools(provider, wire):
    with model_server([wire("Three.")]) as server:
        await ask(settings(provider, server), [*called_by_the_hub(), QUESTION], tools=[])

    assert "toolUse" not in str(server.requests[0]) or "toolConfig" in server.requests[0]
