import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.models.asking import QUESTION, answered, ask, calls_of, failure_of
from tests.support.model_server import Raw, delta, error, model_server, stream, whole
from tests.support.servers import serve_routes
from trunkline.loop.history import dump_messages, load_messages
from trunkline.models.base import Message, ToolCall
from trunkline.net.http import Response

COAT, HAT = '{"product": "coat"}', '{"product": "hat"}'
BOTH = [("stock", {"product": "coat"}), ("stock", {"product": "hat"})]
SIGNATURE = {"google": {"thought_signature": "c2ln"}}


def fragment(arguments=None, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


async def reply_to(step, **options):
    with model_server([step]) as server:
        return await ask(server.settings, **options)


async def test_text_is_passed_on_and_usage_is_kept():
    heard = []
    with model_server(["We have three."]) as server:
        reply = await ask(server.settings, on_text=heard.append)

    assert "".join(heard) == reply.message.text == "We have three."
    assert (reply.model, reply.input_tokens, reply.output_tokens) == ("test-model", 1100, 7)
    assert server.paths == ["/v1/chat/completions"]
    assert server.requests[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert server.requests[0]["tools"][0]["function"]["name"] == "stock"


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param(
            [
                fragment("", "stock", id="a", index=0),
                fragment("", "stock", id="b", index=1),
                fragment(HAT, index=1),
                fragment(COAT, index=0),
            ],
            id="interleaved",
        ),
        pytest.param([fragment(COAT, "stock", id="a"), fragment(HAT, "stock", id="b")], id="no index"),
        pytest.param(
            [
                fragment(COAT, "stock", id="a", index=0),
                fragment("", "stock", id="b", index=0),
                fragment(HAT, index=0),
            ],
            id="one index",
        ),
        pytest.param(
            [fragment(COAT, "stock", id="a"), fragment(HAT[:4], "stock", id="b"), fragment(HAT[4:])],
            id="neither id nor index",
        ),
        pytest.param([fragment(COAT, "stock", id=""), fragment(HAT, "stock", id="")], id="no ids at all"),
        pytest.param(
            [fragment(COAT, "stock", id="a", index=0), fragment(HAT, "stock", id="a", index=1)], id="one id"
        ),
        pytest.param(
            [
                fragment(COAT[:4], "stock", id="a", index=0),
                fragment(COAT[4:], "stock", id="a", index=0),
                fragment(json.loads(HAT), "stock", id="b", index=1),
            ],
            id="repeated names, and an object",
        ),
    ],
)
async def test_calls_are_told_apart_however_a_server_numbers_them(fragments):
    reply = await reply_to(stream(*fragments, delta("stop")))

    assert calls_of(reply) == BOTH
    assert len({call.id for call in reply.message.calls} - {""}) == 2


@given(
    st.lists(st.dictionaries(st.text(max_size=4), st.text('{}"\\é😀 '), max_size=2), min_size=1, max_size=3),
    st.integers(1, 9),
)
def test_arguments_survive_being_split_anywhere(calls, size):
    chunks = []
    for index, arguments in enumerate(calls):
        text = json.dumps(arguments, ensure_ascii=False)
        chunks.append(fragment("", "stock", id=f"c{index}", index=0))
        chunks += [fragment(text[at : at + size]) for at in range(0, len(text), size)]

    assert [call.arguments for call in asyncio.run(reply_to(stream(*chunks))).message.calls] == calls


async def test_the_stream_is_read_past_a_stop_and_past_chunks_without_choices():
    reply = await reply_to(
        stream(
            {"choices": [], "prompt_filter_results": [], "usage": {"prompt_tokens": 12}},
            fragment(COAT, "stock", id="a"),
            delta("stop"),
            fragment(HAT, "stock", id="b"),
        )
    )

    assert (calls_of(reply), reply.input_tokens) == (BOTH, 12)


@pytest.mark.parametrize(
    "signed", [delta(tool_calls=[{"extra_content": SIGNATURE}]), delta(extra_content=SIGNATURE)]
)
async def test_opaque_fields_and_reasoning_go_back_through_storage_to_their_own_model_only(signed):
    heard = []
    first = stream(
        delta(reasoning_content="Hm"), delta(content="\n\n"), fragment(COAT, "stock", id="a"), signed
    )
    with model_server([first, "Three.", "Three."]) as server:
        reply = await ask(server.settings, on_text=heard.append)
        stored = load_messages(dump_messages(answered(reply)))
        await ask(server.settings, stored)
        await ask(server.settings | {"name": "another"}, stored)

    own, other = (request["messages"][2] for request in server.requests[1:])
    assert heard == []
    assert (own["reasoning_content"], own["tool_calls"][0]["extra_content"]) == ("Hm", SIGNATURE)
    assert "Hm" not in str(other) and "c2ln" not in str(other)


async def test_gemini_gets_a_stand_in_signature_for_a_call_that_it_did_not_make():
    made = Message("assistant", calls=[ToolCall("a", "stock", {}, extra={"asks": True})])
    with model_server(["Three."]) as server:
        await ask(
            server.settings | {"provider": "gemini"}, [QUESTION, made, Message("tool", "3", call_id="a")]
        )

    [sent] = server.requests[0]["messages"][2]["tool_calls"]
    assert sent["extra_content"]["google"]["thought_signature"] == "skip_thought_signature_validator"
    assert "asks" not in sent


async def test_a_server_with_a_strict_template_gets_the_conversation_in_its_form():
    made = Message("assistant", calls=[ToolCall("f" * 32, "stock", {})])
    relayed = [QUESTION, made, Message("tool", "3", call_id="f" * 32), QUESTION]
    with model_server([error(400, "Unexpected role 'user' after role 'tool'"), "Three."]) as server:
        assert (await ask(server.settings, relayed)).message.text == "Three."

    sent = server.requests[1]["messages"]
    assert [message["role"] for message in sent[2:]] == ["assistant", "tool", "assistant", "user"]
    assert sent[2]["tool_calls"][0]["id"] == sent[3]["tool_call_id"]
    assert len(sent[3]["tool_call_id"]) == 9


@pytest.mark.parametrize(
    ("arguments", "end"),
    [('{"product": "co', "stop"), ("[1]", "stop"), ("", "length"), ('{"a":' * 300 + "1" + "}" * 300, "stop")],
    ids=["broken", "a list", "cut off", "too deep"],
)
async def test_broken_arguments_are_marked_and_never_sent_back(arguments, end):
    with model_server([stream(fragment(arguments, "stock", id="a"), delta(end)), "Sorry."]) as server:
        reply = await ask(server.settings)
        await ask(server.settings, answered(reply))

    assert reply.message.calls[0].problem
    assert server.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_a_plain_json_reply_to_a_streaming_request_is_understood():
    heard = []
    calls = [{"function": {"name": "stock", "arguments": text}} for text in (COAT, HAT)]
    message = {"content": [{"type": "thinking"}, {"type": "text", "text": "Looking."}], "tool_calls": calls}

    reply = await reply_to(whole({"choices": [{"message": message}]}), on_text=heard.append)

    assert (heard, calls_of(reply)) == (["Looking."], BOTH)


@pytest.mark.parametrize("reason", ["length", "content_filter"])
async def test_an_answer_that_was_stopped_short_says_so(reason):
    assert (await reply_to(stream(delta(content="We"), delta(reason)))).cut_off


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (stream(delta(content="We"), done=False), "disconnected"),
        (stream(fragment(COAT, "stock", id="a"), done=False), "disconnected"),
        (stream(delta(content="We"), delta("error")), "disconnected"),
        (Raw(stream(delta(content="We"), done=False).body, headers={"Content-Length": 9999}), "disconnected"),
        (stream(delta(content="We"), {"error": {"message": "Overloaded"}}), "busy"),
        (Raw(b"event: error\ndata: it crashed\n\n"), "failed"),
        (Raw(b"<html>Sign in</html>", content_type="text/html"), "protocol"),
        (whole({"status": "ok"}), "protocol"),
        (stream({"choices": [{"delta": {"content": 7}}]}), "protocol"),
        (stream(delta("stop", content="We", extra_content=json.loads("[" * 300 + "]" * 300))), "protocol"),
        (stream(*[delta(content="x" * 2**20)] * 5), "too_large"),
        (error(404), "rejected"),
        (error(429, "insufficient_quota"), "denied"),
    ],
)
async def test_a_reply_that_did_not_end_well_is_never_a_success(step, kind):
    with model_server([step]) as server:
        assert (await failure_of(server.settings | {"retries": 0})).kind == kind


@pytest.mark.parametrize("status", [400, 401, 403, 500])
async def test_a_failure_never_quotes_a_key(status):
    secrets = {"api_key": "sk-secret", "headers": {"X-Gateway": "Token gw-secret"}, "retries": 0}
    with model_server([error(status, "Bad keys: sk-secret and gw-secret")]) as server:
        assert "secret" not in repr(await failure_of(server.settings | secrets))


async def test_when_no_call_is_allowed_the_model_is_told():
    with model_server(lambda _: "Three.") as server:
        await ask(server.settings, may_call=False)
        await ask(server.settings | {"provider": "ollama"}, may_call=False)

    assert server.requests[0]["tool_choice"] == "none"
    assert "tools" not in server.requests[1]


async def test_a_prompt_that_was_cut_in_silence_is_reported(caplog):
    await reply_to("Three.", messages=[Message("user", "coat " * 8000)])

    assert "may be cutting prompts" in caplog.text


async def test_a_silent_model_times_out():
    async def hang(_):
        await asyncio.Event().wait()

    async with serve_routes(web.post("/chat/completions", hang)) as url:
        assert (await failure_of({"base_url": url, "idle_timeout": 0.05})).kind == "timeout"


async def test_reading_rests_only_in_the_middle_of_an_answer(monkeypatch):
    heard, rests, taken = [], [], asyncio.Semaphore(0)
    monkeypatch.setattr(Response, "rest", lambda _: rests.append("".join(heard)))

    def hear(text):
        heard.append(text)
        taken.release()

    async def trickle(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for chunks in (
            [delta(content="a")],
            [delta(content="b")],
            [delta(content="c", tool_calls=[{"id": "a", "function": {"name": "stock"}}])],
        ):
            await response.write(stream(*chunks, done=False).body)
            await taken.acquire()
        await response.write_eof(stream(fragment(COAT)).body)
        return response

    async with serve_routes(web.post("/chat/completions", trickle)) as url:
        await ask({"base_url": url}, on_text=hear)

    assert (heard, rests) == (["a", "b", "c"], ["ab"])


@pytest.mark.parametrize("content_type", ["text/event-stream", "text/plain"])
async def test_a_stream_is_read_past_pings_and_under_a_wrong_content_type(content_type):
    body = b": open\n\nevent: ping\ndata: ping\n\n" + stream(delta(content="Hi"), delta("stop")).body
    with model_server([Raw(body, content_type=content_type)]) as server:
        assert (await ask(server.settings)).message.text == "Hi"


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 150, "completion_tokens": 48, "total_tokens": 603}, (150, 453, 0)),
        (
            {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 8}},
            (9, 2, 8),
        ),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 8}, (9, 2, 8)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": None}, (9, 2, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "cached_tokens": 99}, (9, 2, 9)),
    ],
)
async def test_thinking_and_cached_tokens_are_counted(usage, counts):
    reply = await reply_to(stream(delta("stop", content="Hi"), {"choices": [], "usage": usage}))

    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens) == counts
