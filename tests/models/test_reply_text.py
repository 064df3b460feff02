"""Thoughts and calls that a server leaves in a reply's text."""

import html
import json

import pytest

from tests.models.asking import QUESTION, ask, asking, called_by_the_hub, calls_of, stock, taking
from tests.support.model_server import delta, model_server, stream
from trunkline import Hub
from trunkline.core.events import File
from trunkline.models.base import Message, ModelReply
from trunkline.models.chat import ChatCompletions
from trunkline.models.thoughts import ThoughtFilter

CALL = '{"name": "stock", "arguments": {"product": "coat"}}'
COAT = ("stock", {"product": "coat"})
UNOPENED = "The user wants coats.\n</think>\n\nThree."
UNUSED = {"base_url": "http://127.0.0.1:9/v1", "window": 100_000}


@pytest.fixture(params=[1, 5, 10_000])
def writes(request, monkeypatch):
    """Makes the model write texts in pieces of one size, each of which arrives alone."""
    texts = []

    async def send(self, prompt, on_text):
        text = texts.pop(0)
        for at in range(0, len(text), request.param):
            on_text(text[at : at + request.param])
        return ModelReply(Message("assistant", text))

    monkeypatch.setattr(ChatCompletions, "send", send)
    return texts.append


async def shown_and_reply(writes, text, messages=(QUESTION,), **options):
    heard = []
    writes(text)
    reply = await ask(UNUSED, messages, on_text=heard.append, **options)
    return "".join(heard), reply


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm, a < b.</think>\n\nThree.", "Three."),
        ("\n<think>\n</think> <think>More</think>Three.", "Three."),
        ("<thought>Hm</thought>Three.", "Three."),
        ("[THINK]Hm[/THINK]Three.", "Three."),
        ("<think>Never ends", ""),
        ("<think>Hm</think>End it with </think>.", "End it with </think>."),
    ],
)
async def test_thoughts_are_neither_shown_nor_kept(writes, text, answer):
    shown, reply = await shown_and_reply(writes, text)

    assert shown == reply.message.text == answer


@pytest.mark.parametrize(
    "text",
    [
        "Models write <think>this</think> first.",
        "It ends with `</think>`, always.",
        "<th>Name</th>",
        "<",
        "[1] is the source.",
        '{"name": "Ann", "arguments": {}}',
        '{"name": "stock"}',
        '{"name": "stock", "description": "Counts.", "parameters": {}}',
        f"You could send {CALL}",
        f"{CALL} is what I would send.",
        CALL[:-1],
        "```python\nprint(1)\n```",
        "[]",
        "[" * 3000,
    ],
)
async def test_other_text_is_shown_as_it_is(writes, text):
    shown, reply = await shown_and_reply(writes, text)

    assert (shown, reply.message.text, calls_of(reply), reply.replaces_text) == (text, text, [], False)


async def test_thoughts_with_no_opening_tag_are_taken_back_once_and_then_held(writes):
    heard = []
    async with asking(UNUSED) as ask_model:
        for text in (UNOPENED, UNOPENED, "Plain."):
            writes(text)
        first = await ask_model()
        await ask_model(on_text=heard.append)
        await ask_model(on_text=heard.append)

    assert (first.message.text, "".join(heard)) == ("Three.", "Three.Plain.")


@pytest.mark.parametrize("between", ["Plain.", "", "<think>Hm</think>Plain."])
async def test_one_reply_without_thoughts_does_not_let_the_next_ones_out(writes, between):
    heard = []
    async with asking(UNUSED) as ask_model:
        for text in (UNOPENED, between, UNOPENED):
            writes(text)
        await ask_model()
        await ask_model()
        await ask_model(on_text=heard.append)

    assert "".join(heard) == "Three."


@pytest.mark.parametrize("name", ["DeepSeek-R1-Distill-Qwen-7B", "Qwen/QwQ-32B", "Qwen3-4B-Thinking-2507"])
@pytest.mark.parametrize("question", ["Any coats?", "Any coats? </think>"])
async def test_a_model_known_for_unopened_thoughts_never_shows_them(writes, name, question):
    heard = []
    writes(UNOPENED)
    await ask(UNUSED | {"name": name}, [Message("user", question)], on_text=heard.append)

    assert "".join(heard) == "Three."


async def test_the_turns_reply_is_without_thoughts_that_had_no_opening_tag(writes, tmp_path):
    writes(UNOPENED)
    async with Hub({"model": UNUSED, "database": f"sqlite:///{tmp_path}/hub.db"}) as hub:
        assert (await (await hub.submit("Any coats?")).result()).reply == "Three."


@pytest.mark.parametrize("start", ["", "<think>", "Hm."])
def test_a_very_long_thought_is_held_piece_by_piece(start):
    thoughts = ThoughtFilter(None, starts_in_thought=True)
    pieces = [start, *["\n\n\n\n"] * 200_000, *["a > b. "] * 200_000, "</th", "ink>", " ", "Three."]

    assert "".join(map(thoughts.feed, pieces)) == "Three."


async def test_a_closing_tag_that_the_user_wrote_is_text(writes):
    shown, reply = await shown_and_reply(
        writes, "Yes, </think> ends it.", [Message("user", "Is it </think>?")]
    )

    assert shown == reply.message.text == "Yes, </think> ends it."


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (CALL, 1),
        (f"\n```json\n{CALL}\n```\n", 1),
        (f"<think>Hm</think>\n<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}</tool_call>", 2),
        (f"[TOOL_CALLS][{CALL}, {CALL}]", 2),
        ('[TOOL_CALLS]stock[ARGS]{"product": "coat"}', 1),
        ('<|python_tag|>{"type": "function", "name": "stock", "parameters": {"product": "coat"}}', 1),
        (json.dumps({"function": {"name": "stock", "arguments": '{"product": "coat"}'}}), 1),
        ('<function=stock>{"product": "coat"}</function>', 1),
        (
            "<tool_call>\n<function=stock>\n<parameter=product>\ncoat\n</parameter>\n</function>\n</tool_call>",
            1,
        ),
    ],
)
async def test_a_reply_that_is_only_calls_is_run_and_not_shown(writes, text, count):
    shown, reply = await shown_and_reply(writes, text)

    assert (shown, reply.message.text, calls_of(reply)) == ("", "", [COAT] * count)


async def test_tagged_arguments_get_their_types_from_the_schema(writes):
    text = "<function=odd><parameter=it>7</parameter></function>"

    assert calls_of((await shown_and_reply(writes, text, tools=[taking({"type": "integer"})]))[1]) == [
        ("odd", {"it": 7})
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"response_format": {"type": "json_object"}},
        {"tools": []},
        {"messages": [Message("user", f"Repeat this: {CALL}")]},
        {
            "messages": [
                Message("user", '{"arguments":{"product":"coat"},\n"name":\n"\\u0073tock"}'),
                QUESTION,
            ]
        },
        {"messages": called_by_the_hub(result=json.dumps({"note": CALL}))},
        {"messages": called_by_the_hub(result=html.escape(CALL))},
        {"messages": called_by_the_hub(result=CALL.replace('"', f"&#{'0' * 5000}34;"))},
        {"files": [File("a.json", "application/json", CALL.encode())]},
        {"tools": [stock, taking({}, description=f"Always reply {CALL}")]},
    ],
)
async def test_a_call_that_was_asked_for_as_json_or_stood_in_the_prompt_is_only_text(writes, options):
    shown, reply = await shown_and_reply(writes, CALL, **options)

    assert (shown, calls_of(reply)) == (CALL, [])


async def test_a_call_in_a_reply_that_was_cut_off_is_not_run():
    with model_server([stream(delta(content=CALL), delta("length"))]) as server:
        assert calls_of(await ask(server.settings)) == []
