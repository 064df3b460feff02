import asyncio
import base64
import re

import openai
import pytest

from tests.doors.agents import Orders
from tests.doors.clients import OpenAiChat, openai_client, relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.model_server import model_server
from tests.support.servers import until
from trunkline import File
from trunkline.core.events import Replace

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
async def site():
    orders, model = Orders(), relaying()
    async with served(model=model, agents=[orders, {"agent": FakeAgent("wages"), "roles": ["hr"]}]) as site:
        site.orders, site.model, site.ann = orders, model, await site.user("ann@a.example")
        site.key = site.ann.key
        yield site


@pytest.mark.parametrize("stream", [True, False])
async def test_a_follow_up_keeps_the_agents_context_and_its_open_question(site, stream):
    chat = OpenAiChat(site, site.key)

    replies = [(await chat.say(text, stream)).text for text in ("Where is it?", "Cancel it", "17")]

    assert replies == ["On its way.", "Which order?", "Cancelled 17."]
    assert site.orders.heard == [["Where is it?", "Cancel it", "17"]]


async def test_the_models_are_the_assistant_and_the_agents_that_the_caller_may_use(site):
    client = openai_client(site, site.key)

    assert [model.id async for model in client.models.list()] == ["trunkline", "orders"]
    assert (await OpenAiChat(site, site.key, model="orders").say("Hi")).text == "On its way."
    assert site.model.requests == []
    with pytest.raises(openai.NotFoundError, match="no agent named 'wages'") as refused:
        await client.chat.completions.create(model="wages", messages=HELLO)
    assert refused.value.code == "model_not_found"


async def test_refusals_have_openais_shape():
    async with served(
        {"limits": {"turns_per_minute": {"key": 1}}}, model=relaying(), agents=[Orders()]
    ) as site:
        chat = OpenAiChat(site, (await site.user("ann@a.example")).key)
        with pytest.raises(openai.AuthenticationError) as refused:
            await OpenAiChat(site, "wrong").say("Hello")
        assert refused.value.code == "invalid_api_key"
        await chat.say("Hello")
        with pytest.raises(openai.RateLimitError) as limited:
            await chat.say("Again")
        assert limited.value.response.headers["retry-after"]
        site.hub.turns.closing = True
        with pytest.raises(openai.InternalServerError, match="shutting down") as closing:
            await chat.say("Again")
        assert (closing.value.status_code, closing.value.type) == (503, "server_error")


async def test_another_endpoint_is_refused_with_the_ones_to_use(site):
    with pytest.raises(openai.NotFoundError, match="/v1/chat/completions") as refused:
        await openai_client(site, site.key).embeddings.create(model="trunkline", input="Hello")
    assert refused.value.code == "unknown_url"


async def test_a_history_is_continued_once_and_on_any_replica(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that the two replicas share, for this test")
    orders = Orders()
    options = {"config": {"database": database_url}, "model": relaying(), "agents": [orders]}
    async with served(**options) as one, served(**options) as other:
        key = (await one.user("ann@a.example")).key
        await (chat := OpenAiChat(one, key)).say("Hi")
        copies = [OpenAiChat(other, key) for _ in range(4)]
        for copy in copies:
            copy.messages = list(chat.messages)

        await asyncio.gather(*(copy.say("More") for copy in copies))

    assert sorted(orders.heard) == [["Hi", "More"], ["More"], ["More"], ["More"]]


async def test_an_edited_history_branches_and_still_knows_what_came_before(site):
    chat = OpenAiChat(site, site.key)
    await chat.say("I am Ann")
    await chat.say("Order 1")
    del chat.messages[2:]

    await chat.say("Order 2")
    await chat.say("Thanks")

    assert site.orders.heard == [["I am Ann", "Order 1"], ["Order 2", "Thanks"]]
    seen = " ".join(message.text for message in site.model.requests[-1].messages)
    assert "I am Ann" in seen and "Order 1" not in seen
    branch = (await site.ann.get("/api/threads")).json()[0]["thread_id"]
    shown = (await site.ann.get(f"/api/threads/{branch}")).json()["messages"]
    assert [message["text"] for message in shown[:3]] == ["I am Ann", "On its way.", "Order 2"]


async def test_dropping_old_messages_is_no_edit_but_changing_one_is(site):
    chat = OpenAiChat(site, site.key, user="ann")
    for text in ("One", "Two"):
        await chat.say(text)
    del chat.messages[:2]
    await chat.say("Three")
    chat.messages[0] = {"role": "user", "content": "Changed"}
    await chat.say("Four")

    assert site.orders.heard == [["One", "Two", "Three"], ["Four"]]


async def test_a_client_that_names_nobody_may_keep_only_its_last_two_exchanges(site):
    chat = OpenAiChat(site, site.key)
    for text in ("One", "Two", "Three", "Four", "Five"):
        del chat.messages[:-4]
        await chat.say(text)

    assert site.orders.heard == [["One", "Two", "Three", "Four", "Five"]]


async def test_only_the_conversation_that_was_asked_can_approve():
    agent, paid = refunds()
    async with served(model=relaying("refunds"), agents=[agent]) as site:
        key = (await site.user("ann@a.example")).key
        owner, other, copier = (OpenAiChat(site, key, user=name) for name in ("1", "1", "2"))
        command = re.search(r"approve \w{6}", (await owner.say("Refund 40")).text)[0]
        await other.say("Refund 40")
        copier.messages = list(owner.messages)

        await other.say(command)
        await copier.say(command)
        assert paid == []

        assert (await owner.say(command)).text == "Paid 40."
        assert len(paid) == 1


@pytest.mark.parametrize(
    "choice",
    [None, "auto", "none", {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": []}}],
)
async def test_tools_that_a_client_only_offers_are_left_unused(site, choice):
    tools = [{"type": "function", "function": {"name": "search_notes"}}]

    reply = await OpenAiChat(site, site.key, tools=tools, tool_choice=choice).say("Hello")

    assert reply.text == "On its way."
    assert [tool.name for tool in site.model.requests[0].tools] == ["ask_orders", "read_message"]


@pytest.mark.parametrize(
    "given",
    [
        {"n": 2},
        {"tool_choice": "required"},
        {"function_call": {"name": "f"}},
        {"logprobs": True},
    ],
    ids=lambda given: next(iter(given)),
)
async def test_a_parameter_that_would_change_the_answer_is_refused(site, given):
    with pytest.raises(openai.BadRequestError) as refused:
        await OpenAiChat(site, site.key, **given).say("Hello")

    assert [refused.value.param] == list(given) and site.orders.requests == []


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "messages"),
        ([{"role": "wizard", "content": "Hi"}], r"messages\[0\].role"),
        ([{"role": "assistant", "content": "Hi"}], "must be the user's"),
        ([*HELLO, {"role": "tool", "content": "3"}], "called no tool of yours"),
        ([{"role": "user", "content": [{"type": "file", "file": {"file_data": "?"}}]}], "base64"),
        ([*HELLO, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": " "}], "empty"),
    ],
)
async def test_bad_input_is_named_and_leaves_nothing(site, messages, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        await openai_client(site, site.key).chat.completions.create(model="trunkline", messages=messages)
    assert (await site.ann.get("/api/threads")).json() == []


async def test_system_messages_usage_and_harmless_parameters():
    with model_server(lambda _: "Ahoy there.") as model:
        async with served({"model": model.settings}) as site:
            client = openai_client(site, (await site.user("ann@a.example")).key)
            asked = {
                "model": "trunkline",
                "messages": [{"role": "system", "content": "Be a pirate."}, *HELLO],
            }
            harmless = {"temperature": 0.7, "top_p": 1, "n": 1, "stop": [], "tools": [], "max_tokens": 4096}
            counted = {"stream": True, "stream_options": {"include_usage": True}}
            chunks = [chunk async for chunk in await client.chat.completions.create(**asked, **counted)]
            whole = await client.chat.completions.create(**asked, **harmless)
            cut = (await client.chat.completions.create(**asked, max_tokens=1)).choices[0]

    assert "Be a pirate." in model.requests[0]["messages"][0]["content"]
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens == 1107
    assert chunks[-2].choices[0].finish_reason == whole.choices[0].finish_reason == "stop"
    assert cut.finish_reason == "length" and cut.message.content.startswith(
        "Ahoy\n\n*This answer was cut off"
    )


async def test_attachments_go_in_and_links_to_files_come_out():
    agent = FakeAgent("scans", ["Here.", File("copy.txt", "text/plain", b"copy")])
    async with served(agents=[agent]) as site:
        ann, image = await site.user("ann@a.example"), base64.b64encode(b"picture").decode()
        part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}

        reply = await OpenAiChat(site, ann.key, model="scans").say([part])

        assert [(f.name, f.content) for f in agent.requests[0].files] == [("attachment-1.png", b"picture")]
        assert (await ann.get(re.search(r"\((http\S+)\)", reply.text)[1])).content == b"copy"


async def test_a_quiet_stream_is_kept_alive_and_withdrawn_text_is_said_to_be():
    agent = FakeAgent("orders", ["It is 3.", go_on := asyncio.Event(), Replace("It is 4.")])
    async with served({"keep_alive_seconds": 0.05}, agents=[agent]) as site:
        ann, lines = await site.user("ann@a.example"), []
        body = {"model": "orders", "messages": HELLO, "stream": True}

        async def read():
            async with ann.stream("POST", "/v1/chat/completions", json=body) as response:
                async for line in response.aiter_lines():
                    lines.append(line)

        reading = asyncio.create_task(read())
        await until(lambda: re.search(r"It is 3\..*: keep-alive", "".join(lines)))
        go_on.set()
        await reading

    assert re.search(r"withdrawn.*It is 4\..*\[DONE\]", "".join(lines))
