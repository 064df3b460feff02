"""Where each provider that needs them is sent marks for its prompt cache."""

import json

import pytest

from tests.models.asking import QUESTION, ask, asking, called_by_the_hub
from tests.models.test_adapter import made_up_accounts, provider, settings, wire  # noqa: F401
from tests.support.model_server import error, model_server, whole
from trunkline.models.base import Message

THREAD = [*called_by_the_hub(result="Three left."), Message("user", "And hats?")]
SHARED = {"shared_instructions": "Be"}
RESPONSE = {"output": [{"type": "message", "content": [{"type": "output_text", "text": "Two."}]}]}


def marked_parts(value, field):
    if isinstance(value, dict) and field in value:
        return [value]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [part for child in children for part in marked_parts(child, field)]


async def test_claude_gets_a_mark_after_the_shared_instructions_the_history_and_the_end(provider, wire):  # noqa: F811
    with model_server([wire("Two.")]) as server:
        await ask(settings(provider, server), THREAD, **SHARED)

    body = server.requests[0]
    blocks = [*body["system"], *(block for message in body["messages"] for block in message["content"])]
    if provider == "bedrock":
        marked = [blocks[at - 1] for at, block in enumerate(blocks) if "cachePoint" in block]
    else:
        marked = marked_parts(blocks, "cache_control")
    assert len(marked) == 3 and marked[0]["text"] == "Be" and "brief." in json.dumps(body["system"])
    assert "Three left." in json.dumps(marked[1]) and marked[2]["text"] == "And hats?"


@pytest.mark.parametrize("provider", ["bedrock"])
async def test_a_bedrock_model_without_a_cache_gets_no_marks(provider, wire):  # noqa: F811
    with model_server([wire("Two.")]) as server:
        await ask(settings(provider, server, name="meta.llama3-1-70b-instruct-v1:0"), THREAD)

    assert "cachePoint" not in json.dumps(server.requests[0])


async def test_claude_behind_a_gateway_gets_marks_that_pass_over_a_note_for_this_turn():
    note = [Message("user", "Some cards.", is_transient=True), Message("assistant", "Noted.")]
    with model_server(["Two."]) as server:
        await ask(server.settings | {"name": "anthropic/claude-x"}, [*THREAD[:3], *note, THREAD[3]], **SHARED)

    marked = marked_parts(server.requests[0], "cache_control")
    assert [part["text"] for part in marked] == ["Be", "Three left.", "And hats?"]


@pytest.mark.parametrize(
    ("name", "texts"), [("gpt-5.6", ["Be", "Three left.", "And hats?"]), ("gpt-5.5", [])]
)
async def test_only_openais_newer_models_get_breakpoints(name, texts):
    with model_server([whole(RESPONSE)], responses=True) as server:
        await ask(server.settings | {"provider": "openai", "name": name}, THREAD, **SHARED)

    marked = marked_parts(server.requests[0], "prompt_cache_breakpoint")
    assert [(part["type"], part["text"]) for part in marked] == [("input_text", text) for text in texts]


@pytest.mark.parametrize("said", ["Extra inputs are not permitted: cache_control", "Bad request."])
async def test_a_server_that_refuses_marks_is_sent_no_more(said):
    with model_server(lambda body: error(400, said) if "cache_control" in str(body) else "Two.") as server:
        async with asking(server.settings | {"name": "anthropic/claude-x"}) as ask_model:
            await ask_model()
            await ask_model()

    assert len(server.requests) == 3
    assert server.requests[-1]["messages"][-1]["content"] == QUESTION.text
