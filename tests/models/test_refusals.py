"""What is repaired in a conversation beforehand, and what is learned from a server's refusal."""

import pytest

from tests.models.asking import QUESTION, ask, asking, called_by_the_hub, failure_of, taking
from tests.support.model_server import error, model_server
from tests.support.strict_models import (
    deepseek_messages,
    functions,
    kimi_messages,
    mistral_messages,
    openai_messages,
    strict_server,
)
from trunkline.core.errors import Failed
from trunkline.loop.history import dump_messages
from trunkline.models.base import Message, ToolCall

TWO_CALLS = Message(
    "assistant",
    calls=[ToolCall("a", "stock", {}), ToolCall("a", "no such tool", {})],
    extra={":test-model": {"reasoning_content": "Hm"}},
)
THREAD = [
    *called_by_the_hub("f" * 50),
    QUESTION,
    TWO_CALLS,
    Message("tool", "first", call_id="a"),
    Message("tool", "second", call_id="a"),
    Message("assistant", "Three."),
    *called_by_the_hub(),
]


def when(condition, said):
    return lambda body: any(map(condition, body["messages"])) and said


@pytest.mark.parametrize(
    "rule",
    [
        kimi_messages,
        deepseek_messages,
        mistral_messages,
        openai_messages,
        when(
            lambda it: "reasoning_content" in it, "'messages.5' : property 'reasoning_content' is unsupported"
        ),
        when(lambda it: it["role"] == "system", "System role not supported"),
        when(
            lambda it: len(it.get("tool_calls", ())) > 1,
            "This model only supports single tool-calls at once!",
        ),
        when(lambda it: it["content"] is None, "Invalid value for 'content': expected a string, got null."),
        when(
            lambda it: "tool_calls" in it and "thought_signature" not in str(it),
            "Function call is missing a thought_signature in functionCall parts.",
        ),
        lambda body: "stream_options" in body and "Unrecognized request argument supplied: stream_options",
    ],
)
async def test_a_servers_demand_is_learned_from_one_refusal_and_nothing_is_lost(rule):
    with strict_server([rule]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(THREAD)
            await ask_model(THREAD)

    sent = server.requests[-1]["messages"]
    assert len(server.refusals) == 1
    assert [it["content"] for it in sent if it["role"] == "tool"] == ["3", "first", "second", "3"]
    assert "Be brief." in sent[0]["content"]


async def test_odd_stored_messages_are_repaired_beforehand():
    odd = [
        Message("assistant", "Welcome."),
        Message("user", " "),
        Message("assistant", ""),
        Message("tool", "stray", call_id="x"),
        *called_by_the_hub("a")[:2],
        *called_by_the_hub("a", result=""),
        Message("user", "half \ud83d"),
    ]
    with strict_server([openai_messages]) as server:
        await ask(server.settings, odd)

    sent = server.requests[0]["messages"][1:]
    assert not server.refusals and sent[0]["role"] == "user"
    assert all(it.get("tool_calls") or it["content"].strip() for it in sent)
    assert len({it["tool_call_id"] for it in sent if it["role"] == "tool"}) == 2
    assert "half \ufffd" in dump_messages(odd)


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("temperature", "invalid temperature: only 1 is allowed for this model"),
        ("top_p", "`top_p` is deprecated for this model."),
        ("stop", "Unsupported parameter: 'stop' is not supported with this model."),
    ],
)
async def test_a_refused_tuning_field_is_dropped_and_the_operator_is_told(field, said, caplog):
    with strict_server([lambda body: field in body and said]) as server:
        await ask(server.settings | {"body": {field: 0, "seed": 7}})

    assert server.requests[-1]["seed"] == 7
    assert f"Left out of its body setting: {field}" in caplog.text


async def test_a_field_that_may_be_a_guard_is_never_dropped_and_the_reason_is_told():
    with strict_server([lambda body: "guardrail" in body and "Unknown parameter: 'guardrail'."]) as server:
        failure = await failure_of(server.settings | {"body": {"guardrail": "strict"}})

    assert "Unknown parameter: 'guardrail'" in failure.detail


async def test_a_change_that_did_not_help_is_not_remembered():
    with model_server([error(400, "System role not supported"), error(400, "No."), "Three."]) as server:
        async with asking(server.settings) as ask_model:
            with pytest.raises(Failed) as raised:
                await ask_model(tools=[])
            await ask_model(tools=[])

    assert "System role" in raised.value.failure.detail
    assert server.requests[-1]["messages"][0]["role"] == "system"


async def test_no_form_is_tried_twice():
    with model_server(lambda _: error(400, "reasoning_content is unsupported")) as server:
        await failure_of(server.settings, tools=[])

    assert len(server.requests) == 3


async def test_a_schema_is_suspected_when_no_reason_is_given():
    with strict_server(
        [lambda body: "'format'" in str(body) and "Request contains an invalid argument."]
    ) as server:
        await ask(server.settings, tools=[taking({"type": "string", "format": "uri"})])

    assert len(server.refusals) == 1


async def test_a_schema_that_is_refused_without_a_reason_even_when_simple_does_not_fail_every_turn():
    def rule(body):
        return (
            "it" in functions(body)[0]["parameters"]["properties"] and "Request contains an invalid argument."
        )

    with strict_server([rule]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(tools=[taking({"type": "object"})])
            server.refusals.clear()
            await ask_model(tools=[taking({"type": "object"})])

    assert not server.refusals


async def test_one_stored_message_that_is_refused_does_not_end_the_thread():
    thread = [Message("user", "poison"), QUESTION, Message("assistant", "Three."), QUESTION]
    tools = [taking({"type": "string", "format": "uri"})]
    with strict_server([lambda body: "poison" in str(body) and "Bad request."]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(thread, tools=tools)
            await ask_model(tools=tools)

    shortened, later = server.requests[-2:]
    assert "could not be included" in shortened["messages"][0]["content"] and len(shortened["messages"]) == 4
    assert "'format'" in str(later)


async def test_one_callers_response_format_is_dropped_for_that_caller_only():
    def no_schemas(body):
        return "json_schema" in str(body) and "This response_format type is unavailable now"

    with strict_server([no_schemas]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(tools=[], response_format={"type": "json_schema"})
            await ask_model(response_format={"type": "json_object"})
            await ask_model(tools=[], response_format={"type": "json_object"})

    assert ["response_format" in request for request in server.requests] == [True, False, False, True]


@pytest.mark.parametrize(
    "words", ["maximum context length is 600 tokens", "System role not supported", "seed is unsupported"]
)
async def test_nothing_is_learned_from_a_users_words_that_a_refusal_quotes(words):
    message = f"{words} {'filler ' * 400}"
    with strict_server([lambda body: message in str(body) and f"Bad input: {message}"]) as server:
        async with asking(server.settings | {"body": {"seed": 7}}) as ask_model:
            await ask_model()
            await ask_model([Message("user", message), QUESTION])
            await ask_model()
            await ask_model.model.prepare()

    assert (server.requests[-1], ask_model.model.window) == (server.requests[0], None)


@pytest.mark.parametrize("words", ["at most 2 tools", "description exceeds 10"])
async def test_no_limit_is_learned_from_a_description_that_a_refusal_quotes(words):
    description = f"Someone wrote: {words}, poison"
    tools = [taking({}, name=name) for name in "abc"]

    def rule(body):
        return any(description == it["description"] for it in functions(body)) and f"Bad: {description}"

    with strict_server([rule]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(tools=tools)
            await ask_model(tools=[*tools, taking({}, description=description)])
            await ask_model(tools=tools)

    assert server.requests[-1] == server.requests[0]


async def test_a_field_is_not_given_up_because_one_callers_schema_has_its_name():
    said = "Invalid schema: In context=('properties', 'temperature'), 'oneOf' is not permitted."
    with strict_server([lambda body: "response_format" in body and said]) as server:
        async with asking(server.settings | {"body": {"temperature": 0}}) as ask_model:
            await ask_model(tools=[], response_format={"type": "json_schema"})
            await ask_model()

    assert server.requests[-1]["temperature"] == 0


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (400, "Tool call validation failed: parameters for tool stock did not match schema: tool_use_failed"),
        (500, "error parsing tool call: raw='{\"about\": \"the context window's schema'"),
    ],
)
async def test_a_call_that_the_model_botched_is_asked_for_again_unchanged(status, said):
    with model_server([error(status, said), "Three."]) as server:
        await ask(server.settings, THREAD)

    assert server.requests[0] == server.requests[1]
