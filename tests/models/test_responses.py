"""Our client of the Responses API, and the choice between it and Chat Completions."""

import json
import re

import pytest

from tests.models.asking import QUESTION, answered, ask, asking, called_by_the_hub, calls_of, failure_of
from tests.support.model_server import Raw, delta, error, model_server, stream, whole
from tests.support.strict_models import (
    openai_responses,
    openai_tools,
    reasoning_model,
    responses_stream,
    strict_server,
)
from trunkline.models.base import Message

RULES = [openai_responses, openai_tools, reasoning_model]
COAT = [("stock", {"product": "coat"})]


def openai(server, **more):
    return server.settings | {"provider": "openai"} | more


@pytest.mark.parametrize("provider", ["openai", "azure", "openai-responses"])
async def test_a_reasoning_model_calls_a_tool_and_answers_with_no_refusal(provider):
    heard = []
    with strict_server(RULES, [COAT, "We have three.", "Yes."], responses=True) as server:
        async with asking(openai(server, provider=provider)) as ask_model:
            first = await ask_model()
            second = await ask_model(answered(first), on_text=heard.append)
            await ask_model([*answered(first), second.message, *called_by_the_hub()], may_call=False)

    assert (calls_of(first), "".join(heard), server.refusals) == (COAT, "We have three.", [])
    assert (second.input_tokens, second.cached_tokens, second.output_tokens) == (1100, 1024, 70)
    assert set(server.paths) == {"/v1/responses"}
    _, same_turn, later = server.requests
    assert (same_turn["store"], same_turn["instructions"]) == (False, "Be brief.")
    assert [item["type"] for item in same_turn["input"][1:]] == [
        "reasoning",
        "function_call",
        "function_call_output",
    ]
    assert "c2ln" not in str(later) and "final_answer" in str(later) and later["tool_choice"] == "none"


async def test_a_body_written_for_chat_completions_keeps_its_meaning():
    schema = {"name": "a", "schema": {"type": "object"}}
    body = {"max_tokens": 500, "reasoning_effort": "low", "verbosity": "low", "stream_options": None}
    body["response_format"] = {"type": "json_schema", "json_schema": schema}
    with strict_server(RULES, responses=True) as server:
        await ask(openai(server, body=body))

    [sent] = server.requests
    assert (sent["max_output_tokens"], sent["reasoning"]) == (500, {"effort": "low"})
    assert sent["text"] == {"verbosity": "low", "format": {"type": "json_schema", **schema}}


@pytest.mark.parametrize("body", [{"stop": ["END"]}, {"seed": 7}, {"chat_template_kwargs": {"a": 1}}])
async def test_a_field_that_only_chat_completions_has_is_still_sent(body):
    with strict_server([openai_responses], responses=True) as server:
        await ask(openai(server, body=body))

    assert server.paths[-1] == "/v1/chat/completions" and body.items() <= server.requests[-1].items()


@pytest.mark.parametrize(
    "lacking",
    [
        error(404),
        error(405),
        error(403, "Missing Authentication Token"),
        error(400, "'messages' is a required property"),
        error(500, "KeyError: 'messages'"),
        Raw(b"<html>Welcome</html>", content_type="text/html"),
        stream(delta("stop", content="Wrong.")),
    ],
)
async def test_a_server_with_only_chat_completions_is_asked_for_responses_once(lacking):
    with model_server(lambda body: lacking if "input" in body else "Three.", responses=True) as server:
        async with asking(openai(server, body={"max_tokens": 50})) as ask_model:
            assert [(await ask_model()).message.text for _ in range(2)] == ["Three."] * 2

    assert server.paths == ["/v1/responses", "/v1/chat/completions", "/v1/chat/completions"]
    assert server.requests[-1]["max_tokens"] == 50


async def test_a_gateway_is_asked_for_responses_when_it_says_so():
    with strict_server(RULES, responses=True) as server:
        async with asking(server.settings) as ask_model:
            await ask_model()
            await ask_model()

    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]


@pytest.mark.parametrize("more", [{}, {"provider": "azure"}])
async def test_reasoning_is_turned_off_where_there_is_no_other_way_to_have_tools(more):
    with strict_server(RULES) as server:
        await ask(server.settings | more | {"body": {"max_tokens": 50}})

    assert (server.requests[-1]["reasoning_effort"], server.requests[-1]["max_completion_tokens"]) == (
        "none",
        50,
    )


async def test_the_real_reason_is_told_and_not_that_of_the_other_api():
    def too_warm(body):
        return "input" in body and "Invalid 'temperature': decimal above maximum value."

    with strict_server([too_warm, reasoning_model], responses=True) as server:
        failure = await failure_of(openai(server, body={"temperature": 9}))

    assert "above maximum value" in failure.detail.splitlines()[0]


async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning_again():
    def plain_model(body):
        return "include" in body and "Encrypted content is not supported with this model."

    with strict_server([plain_model], responses=True) as server:
        async with asking(openai(server)) as ask_model:
            await ask_model()
            await ask_model()

    assert (len(server.refusals), set(server.paths)) == (1, {"/v1/responses"})


async def test_reasoning_that_another_region_cannot_read_is_dropped():
    def elsewhere(body):
        return "c2ln" in str(body) and "The encrypted content for item rs_1 could not be verified."

    with strict_server([elsewhere], [COAT, "Three."], responses=True) as server:
        async with asking(openai(server)) as ask_model:
            assert (await ask_model(answered(await ask_model()))).message.text == "Three."


async def test_a_reply_that_is_not_streamed_is_understood():
    last_event = responses_stream("Three.").body.splitlines()[-2].removeprefix(b"data: ")
    with model_server([whole(json.loads(last_event)["response"])], responses=True) as server:
        reply = await ask(openai(server, body={"stream": False}))

    assert (reply.message.text, reply.output_tokens) == ("Three.", 70)


@pytest.mark.parametrize("step", [COAT * 2, "We have three."])
async def test_events_with_no_index_are_understood_as_llama_cpp_sends_them(step):
    body = re.sub(rb'"output_index": \d+, ', b"", responses_stream(step).body)
    with model_server([Raw(body)], responses=True) as server:
        reply = await ask(openai(server))

    assert (calls_of(reply) or reply.message.text) == step


async def test_an_incomplete_reply_says_so():
    with model_server([responses_stream("We have", "incomplete")], responses=True) as server:
        assert (await ask(openai(server), [Message("user", "Hi"), QUESTION])).cut_off


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Raw(responses_stream(COAT).body.partition(b"event: response.completed")[0]), "disconnected"),
        (stream({"type": "response.failed", "response": {"error": {"code": "server_error"}}}), "busy"),
        (stream({"type": "error", "code": "context_length_exceeded", "message": "Long."}), "context_full"),
        (stream({"type": "response.output_text.delta", "delta": 7}), "protocol"),
        (error(401), "denied"),
    ],
)
async def test_a_reply_that_did_not_end_well_is_never_a_success(step, kind):
    with model_server([step], responses=True) as server:
        assert (await failure_of(openai(server, provider="openai-responses", retries=0))).kind == kind
