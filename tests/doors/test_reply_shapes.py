"""`stop` and `response_format`."""

import json
import re
from types import SimpleNamespace

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from tests.doors.agents import Orders
from tests.doors.clients import OpenAiChat, openai_client
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import File, ScriptedModel
from trunkline.core.events import Turn
from trunkline.doors.openai.reply_text import ReplyText
from trunkline.models.scripted import ask

ANY_OBJECT = {"type": "json_object"}


class Parcel(BaseModel):
    state: str = Field(pattern="^[a-z]+$")
    days: int


def with_schema(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("stop", "text"), [("s w", "On it"), (["way", "its"], "On "), (["way!"], "On its way.")]
)
async def test_a_reply_ends_before_its_stop_sequence_and_the_chat_goes_on(shop, stream, stop, text):
    chat = OpenAiChat(shop, shop.key, stop=stop)

    assert [(await chat.say(words, stream)).text for words in ("Hi", "More")] == [text, text]
    assert shop.orders.heard == [["Hi", "More"]]


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.text("ab", max_size=4)), st.lists(st.text("ab", min_size=1, max_size=4), max_size=3))
def test_the_borders_of_chunks_change_nothing(chunks, stops):
    no_links = SimpleNamespace(feed=str, flush=str)
    turn = Turn("", "", "".join(chunks))
    streamed = ReplyText(no_links, stops, 0)

    text = "".join(map(streamed.add, chunks)) + streamed.finish(turn)

    assert text == ReplyText(no_links, stops, 0).finish(turn)
    assert turn.reply.startswith(text) and not any(stop in text for stop in stops)


@pytest.mark.parametrize("limit", [{"stop": "\n"}, {"max_tokens": 1}], ids=str)
async def test_a_limit_hides_no_approval_and_no_failure(shop, limit):
    chat = OpenAiChat(shop, shop.key, **limit)

    held = (await chat.say("@refunds 40")).text
    await chat.say(re.search(r"approve \w{6}", held)[0])

    assert len(shop.paid) == 1 and limit.get("stop", "\0") not in held
    assert "warehouse is closed" in (await chat.say("Fail")).text


async def test_a_relayed_answer_is_put_into_the_schema_and_a_misfit_is_tried_again():
    steps = [
        ask("orders", "Hi", final=True),
        '{"state": "NO", "days": 2}',
        '```json\n{"state": "sent", "days": 2}\n```',
    ]
    async with served(model=(model := ScriptedModel(steps)), agents=[orders := Orders()]) as site:
        client = openai_client(site, (await site.user("ann@a.example")).key)
        messages = [{"role": "user", "content": "Where is it?"}]

        reply = await client.chat.completions.parse(
            model="trunkline", messages=messages, response_format=Parcel
        )

    assert reply.choices[0].message.parsed == Parcel(state="sent", days=2) and len(orders.requests) == 1
    assert "On its way." in model.requests[1].messages[0].text and not model.requests[1].tools
    assert all(request.response_format["type"] == "json_schema" for request in model.requests)


@pytest.mark.parametrize("stream", [True, False])
async def test_json_that_fits_takes_no_second_call_and_the_chat_goes_on(stream):
    async with served(model=ScriptedModel(['{"sum": 4}', '{"sum": 5}'])) as site:
        ann = await site.user("ann@a.example")
        chat = OpenAiChat(site, ann.key, response_format=ANY_OBJECT)

        assert [(await chat.say(text, stream)).text for text in ("2 + 2", "+ 1")] == [
            '{"sum": 4}',
            '{"sum": 5}',
        ]
        assert len((await ann.get("/api/threads")).json()) == 1


async def test_without_a_model_prose_is_wrapped_and_notices_go_beside_the_json():
    scans = FakeAgent("scans", ['{"pages": 2}', File("copy.txt", "text/plain", b"copy")])
    async with served(agents=[scans, Orders()]) as site:
        create = openai_client(site, (await site.user("ann@a.example")).key).chat.completions.create
        asked = {"messages": [{"role": "user", "content": "Hi"}], "response_format": ANY_OBJECT}

        prose, scanned = [await create(model=name, **asked) for name in ("orders", "scans")]
        with pytest.raises(openai.UnprocessableEntityError, match="On its way"):
            await create(
                model="orders", **asked | {"response_format": with_schema(Parcel.model_json_schema())}
            )

    assert json.loads(prose.choices[0].message.content) == {"answer": "On its way."}
    assert scanned.choices[0].message.content == '{"pages": 2}' and "[copy.txt](http" in scanned.notices[0]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("message", "code", "told"),
    [
        ("Fail", "turn_failed", "warehouse is closed"),
        ("Cancel it", "input_required", "Which order"),
        ("@refunds 40", "approval_required", "Refund 40"),
        ("Hi", "response_format_not_met", "On its way"),
    ],
)
async def test_json_never_hides_how_a_turn_ended(shop, stream, message, code, told):
    with pytest.raises(openai.APIError, match=told) as error:
        await OpenAiChat(shop, shop.key, response_format=ANY_OBJECT).say(message, stream)

    assert error.value.code == code


async def test_an_approval_that_came_as_an_error_can_be_given(shop):
    chat = OpenAiChat(shop, shop.key, model="refunds", response_format=ANY_OBJECT)
    with pytest.raises(openai.APIError) as error:
        await chat.say("40", stream=False)
    plain = OpenAiChat(shop, shop.key)
    plain.messages = [*chat.messages, {"role": "assistant", "content": error.value.body["message"]}]

    assert (await plain.say(re.search(r"approve \w{6}", str(error.value))[0])).text == "Paid 40."


@pytest.mark.parametrize(
    "response_format",
    [
        {"type": "yaml"},
        {"type": "json_schema"},
        with_schema({"type": "thing"}),
        with_schema({"$ref": "other.json"}),
        with_schema({"pattern": "(?=a)"}),
    ],
)
async def test_a_format_that_cannot_be_checked_is_refused_before_any_agent_acts(shop, response_format):
    with pytest.raises(openai.BadRequestError, match="response_format"):
        await OpenAiChat(shop, shop.key, response_format=response_format).say("Hi")

    assert shop.orders.requests == []
