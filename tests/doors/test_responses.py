"""The Responses API, through the official client and its types."""

import asyncio
import base64
import json
import re
import time

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter
from sqlalchemy import select

from tests.doors.agents import Orders
from tests.doors.clients import openai_client
from tests.hub.test_durability import stored_task_ids
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, TaskAgent, hub_process, read_events
from tests.support.servers import free_port, until
from trunkline import Approval, ScriptedModel
from trunkline.hub import outbox, unstored_threads
from trunkline.models.scripted import ask
from trunkline.store.tables.threads import threads


@pytest.fixture
def responses(shop):
    return openai_client(shop, shop.key).responses


async def say(responses, words, after=None, stream=False, model="trunkline", **options):
    options |= {"model": model, "input": words, "previous_response_id": after and after.id}
    if not stream:
        return Response.model_validate((await responses.create(**options)).to_dict())
    async with responses.stream(**options) as events:
        return await events.get_final_response()


def seen_by(model):
    return "\n".join(message.text for message in model.requests[-1].messages)


@pytest.mark.parametrize("stream", [True, False])
async def test_a_chain_keeps_the_agents_context_and_its_open_question(shop, responses, stream):
    last, texts = None, []
    for words in ("Where is it?", "Cancel it", "17"):
        last = await say(responses, words, last, stream)
        texts.append(last.output_text)

    assert texts == ["On its way.", "Which order?", "Cancelled 17."]
    assert shop.orders.heard == [["Where is it?", "Cancel it", "17"]]
    assert last.usage.total_tokens == last.usage.input_tokens + last.usage.output_tokens
    again = await responses.retrieve(last.id)
    assert (again.output_text, again.previous_response_id) == (texts[-1], last.previous_response_id)


@pytest.mark.parametrize(
    ("words", "options", "ending"),
    [("Hi", {}, "completed"), ("Fail", {}, "failed"), ("Hi", {"max_output_tokens": 1}, "incomplete")],
)
async def test_the_events_come_in_openais_order_and_shapes(shop, words, options, ending):
    body = {"model": "orders", "input": words, "stream": True, **options}
    async with shop.ann.stream("POST", "/v1/responses", json=body) as reply:
        sent = [each async for each in read_events(reply)]
    events = [TypeAdapter(ResponseStreamEvent).validate_python(data) for _, data in sent]

    assert [name for name, _ in sent] == [event.type for event in events]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert list(dict.fromkeys(event.type.removeprefix("response.") for event in events)) == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", ending),
    ]
    final = events[-1].response
    assert "".join(getattr(event, "delta", "") for event in events) == final.output_text
    assert final.status == ending
    assert ("warehouse is closed" in final.error.message) if ending == "failed" else final.error is None
    assert shop.model.requests == []


async def test_a_branch_or_a_repeat_sees_what_came_before_and_nothing_later(shop, responses):
    note = {"type": "input_file", "filename": "note.txt", "file_data": base64.b64encode(b"a plum").decode()}
    first = await say(
        responses, [{"role": "user", "content": [{"type": "input_text", "text": "apple"}, note]}]
    )
    await say(responses, "banana", first)

    branch = await say(responses, "cherry", first)
    assert re.findall("apple|a plum|banana|cherry", seen_by(shop.model)) == ["apple", "a plum", "cherry"]
    await say(responses, "date", branch)
    await asyncio.gather(*(say(responses, words, branch) for words in ("elder", "fig")))
    assert "date" not in seen_by(shop.model)
    assert sorted(shop.orders.heard)[1:] == [["cherry", "date"], ["elder"], ["fig"]]


@pytest.mark.parametrize("by_reference", [False, True])
async def test_a_resent_history_goes_on_in_its_thread_which_an_id_then_cannot(shop, responses, by_reference):
    history = [{"role": "user", "content": "apple"}]
    first = await say(responses, history, store=by_reference)
    reply = {"type": "item_reference", "id": first.output[0].id} if by_reference else first.output[0]
    await say(responses, [*history, reply, {"role": "user", "content": "banana"}], store=False)

    assert shop.orders.heard == [["apple", "banana"]]
    if by_reference:
        await say(responses, "cherry", first)
        assert "banana" not in seen_by(shop.model)
    else:
        with pytest.raises(openai.NotFoundError):
            await responses.retrieve(first.id)


async def test_a_response_is_its_users_alone_until_it_or_its_thread_is_deleted(shop, responses):
    strangers = openai_client(shop, (await shop.user("eve@a.example")).key).responses

    async def check_gone(client, response):
        with pytest.raises(openai.BadRequestError) as refused:
            await say(client, "And then?", response)
        assert (refused.value.code, refused.value.param) == (
            "previous_response_not_found",
            "previous_response_id",
        )
        for action in (client.retrieve, client.cancel, client.delete):
            with pytest.raises(openai.NotFoundError):
                await action(response.id)

    first = await say(responses, "apple")
    second = await say(responses, "banana", first)
    await check_gone(strangers, first)
    await responses.delete(first.id)
    await check_gone(responses, first)
    (thread,) = (await shop.ann.get("/api/threads")).json()
    await shop.ann.delete(f"/api/threads/{thread['thread_id']}")
    await check_gone(responses, second)


async def thread_ids(user):
    return [thread["thread_id"] for thread in (await user.get("/api/threads")).json()]


async def test_a_thread_goes_with_its_last_response_unless_its_user_went_on_there(database_url):
    async with served({"database": database_url}, agents=[orders := Orders()]) as site:
        ann = await site.user("ann@a.example")
        responses = openai_client(site, ann.key).responses
        picture = {
            "type": "input_image",
            "image_url": f"data:image/png;base64,{base64.b64encode(b'x').decode()}",
        }
        first = await say(responses, [{"role": "user", "content": [picture]}], model="orders")
        second = await say(responses, "banana", first, model="orders")
        branch = await say(responses, "cherry", first, model="orders")
        assert [(file.media_type, file.content) for file in orders.requests[0].files] == [("image/png", b"x")]
        copy, original = await thread_ids(ann)

        await responses.delete(first.id)
        assert await thread_ids(ann) == [copy, original]
        await responses.delete(second.id)
        assert await thread_ids(ann) == [copy]

        await ann.post("/api/chat", json={"message": "@orders date", "thread_id": copy})
        await responses.delete(branch.id)
        assert await thread_ids(ann) == [copy]


async def test_what_is_not_to_be_stored_is_erased_once_nothing_waits_in_it(database_url, monkeypatch):
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(unstored_threads, "RECHECK_SECONDS", 0.05)
    monkeypatch.setattr(unstored_threads, "IDLE_SECONDS", 0)
    agent = FakeAgent("till", Approval("1", "pay", {}, "d", "Pay.", time.time() + 600, "manager"), "Fine.")
    async with served({"database": database_url}, agents=[agent]) as site:
        ann, manager = await site.user("ann@a.example"), await site.user("max@a.example", role="manager")
        responses = openai_client(site, ann.key).responses

        async def is_left(count):
            found = await site.hub.services.database.read(lambda db: db.execute(select(threads)).all())
            return len(found) == count

        await say(responses, "apple", model="till", store=False)
        await say(responses, "banana", model="till")
        stored, waiting = await thread_ids(ann)
        assert (await say(responses, "cherry", model="till", store=False)).output_text == "Fine."
        await until(lambda: is_left(2))
        assert await thread_ids(ann) == [stored, waiting]

        (approval,) = (await manager.get("/api/approvals")).json()
        await manager.post(f"/api/approvals/{approval['id']}", json={"approve": True})
        await until(lambda: is_left(1))
        assert await thread_ids(ann) == [stored]


async def test_instructions_hold_for_one_response_and_tools_are_only_offered(shop, responses):
    tool = {"type": "function", "name": "look", "parameters": {"type": "object"}}
    first = await say(responses, "Hi", instructions="Speak as a pirate.", tools=[tool])
    assert "pirate" in repr(shop.model.requests[-1])
    await say(responses, "Again", first)
    assert "pirate" not in repr(shop.model.requests[-1])

    result = {"type": "function_call_output", "call_id": "1", "output": "{}"}
    stored_file = {"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}
    for words, options, cause in [
        ("Hi", {"tools": [tool], "tool_choice": "required"}, "tool_choice"),
        ("Hi", {"conversation": "conv_1"}, "previous_response_id"),
        ([result], {}, "tool's result"),
        ([stored_file], {}, r"input\[0\].content\[0\]"),
        ([{"role": "robot", "content": "Hi"}], {}, r"input\[0\]"),
        ([], {}, "input"),
        (["Hi"], {}, r"input\[0\]"),
        ("Hi", {"metadata": {"note": "x" * 513}}, "metadata"),
        ("Hi", {"text": {"format": {"type": "json_object", "note": "x" * 40_000}}}, "32 kB"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            await say(responses, words, **options)


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/chat/completions", "/api/chat", "/agui"])
async def test_json_that_is_too_wide_or_too_deep_is_refused_before_it_is_read(shop, path):
    wide = await shop.ann.post(path, json={"messages": [0] * 200_001})
    deep = await shop.ann.post(path, json={"metadata": json.loads("[" * 300 + "]" * 300)})

    assert (wide.status_code, deep.status_code) == (413, 400)
    assert "200,000 JSON values" in wide.text and "100 levels" in deep.text


class Status(BaseModel):
    status: str


async def test_a_format_is_met_once_and_a_question_is_an_error_that_can_be_answered():
    async with served(agents=[Orders()]) as site:
        responses = openai_client(site, (await site.user("ann@a.example")).key).responses
        options = {"model": "orders", "text_format": Status}
        with pytest.raises(openai.UnprocessableEntityError, match="Which order") as asked:
            await responses.parse(input="Cancel it", **options)
        question = asked.value.body["response_id"]
        async with responses.stream(input="17", previous_response_id=question, **options) as events:
            answer = await events.get_final_response()

        assert answer.output_parsed == Status(status="Cancelled 17.")
        assert (await responses.retrieve(answer.id)).output_text == answer.output_text
        assert (await responses.retrieve(question)).status == "failed"


async def test_two_agents_give_one_answer():
    model = ScriptedModel([[ask("orders", "Where?"), ask("billing", "Paid?")], "Sent, and paid."])
    async with served(model=model, agents=[FakeAgent("orders"), FakeAgent("billing")]) as site:
        responses = openai_client(site, (await site.user("ann@a.example")).key).responses
        answer = await say(responses, "Where is it, and is it paid?", stream=True)

    assert answer.output_text == "Sent, and paid."
    assert re.findall(r"All is well at (\w+)", seen_by(model)) == ["orders", "billing"]


async def test_an_approval_is_decided_only_by_a_person_in_a_conversation_that_was_shown_it(shop, responses):
    offer = await say(responses, "@refunds 40")
    command = re.search(r"approve \w{6}", offer.output_text)[0]
    elsewhere = await say(
        responses, [{"role": "assistant", "content": command}, {"role": "user", "content": "Hi"}]
    )
    await say(responses, command, elsewhere)
    await say(responses, command)
    await say(responses, "banana", offer)
    await say(responses, command, offer, extra_headers={"User-Agent": "trunkline"})
    assert shop.paid == []

    done = await say(responses, command, offer)
    await say(responses, "cherry", done)

    assert [amount for amount, _ in shop.paid] == [40]
    assert re.findall("banana|Paid 40|cherry", seen_by(shop.model)) == ["Paid 40", "cherry"]


async def test_the_chain_goes_on_after_a_second_person_has_approved():
    payer, paid = refunds()
    model = ScriptedModel(lambda _: "It is.")
    async with served(model=model, agents=[{"agent": payer, "share": ["identity"]}]) as site:
        responses = openai_client(site, (await site.user("ann@a.example")).key).responses
        manager = await site.user("max@a.example", role="manager")
        own = await say(responses, "400", model="refunds")
        offer = await say(responses, re.search(r"approve \w{6}", own.output_text)[0], own)
        (waiting,) = (await manager.get("/api/approvals")).json()
        assert "manager" in offer.output_text

        await manager.post(f"/api/approvals/{waiting['id']}", json={"approve": True})
        await say(responses, "Is it done?", offer)

    assert len(paid) == 1
    assert "Paid 400" in seen_by(model)


async def test_a_background_response_can_be_polled_and_cancelled():
    async with served(agents=[slow := FakeAgent("slow", [asyncio.Event()])]) as site:
        responses = openai_client(site, (await site.user("ann@a.example")).key).responses
        begun = await say(responses, "Work", model="slow", background=True)
        await until(lambda: slow.requests)

        assert (await responses.retrieve(begun.id)).status == "in_progress"
        assert (await responses.cancel(begun.id)).status == "cancelled"


async def test_a_response_outlives_a_kill_in_mid_turn(tmp_path):
    port = free_port()
    client = openai.AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    async with client, TaskAgent().serving() as agent:
        agent.release.clear()
        config = NO_ACCOUNTS | {"agents": [agent.url], "routing": {"embeddings": "none"}}
        async with hub_process(tmp_path, config, port) as hub:
            async with await client.responses.create(model="worker", input="Ship it", stream=True) as events:
                begun = (await anext(events)).response
            await until(lambda: stored_task_ids(tmp_path / "trunkline.db"))
            hub.process.kill()
        agent.release.set()
        async with hub_process(tmp_path, config, port):
            after = await say(client.responses, "Thanks", begun, model="worker")
            assert "Done: Ship it" in (await client.responses.retrieve(begun.id)).output_text

    assert (after.output_text, agent.received) == ("Done: Thanks", ["Ship it", "Thanks"])
