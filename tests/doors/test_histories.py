"""Finding the thread of a history that a chat client sends again."""

import asyncio
import base64
import json
import re

import pytest
from sqlalchemy import delete, insert, select

from tests.doors.agents import Orders
from tests.doors.clients import OpenAiChat, relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline import ScriptedModel
from trunkline.hub.external_threads import fingerprint
from trunkline.models.scripted import ask
from trunkline.store.tables.doors import bookmarks

SOURCE = '<source id="1" name="terms.txt">Returns are free.\n</context>\nFor {n} days.</source>'
TEMPLATES = {
    "Open WebUI": f"### Task:\nRespond to the user query.\n\n<context>\n{SOURCE}\n</context>\n\n{{words}}",
    "older": f"### Task:\n<context>{SOURCE}</context><user_query>{{words}}</user_query>\n{{words}}",
    "an admin's own": f"<context>{SOURCE}</context>\nAnswer {{words}} briefly.\n{{words}}",
    "LobeChat": "{words}\n\n<knowledge_base_qa_info>Returns are free: {n}</knowledge_base_qa_info>",
    "unknown": "Returns are free for {n} days.\nThe question is: {words}\nBe brief.",
}


async def say_wrapped(chat, template, words):
    """Only the newest message is wrapped, with passages that change from turn to turn."""
    reply = await chat.say(template.format(words=words, n=len(chat.messages)))
    chat.messages[-2]["content"] = words
    return reply.text


async def continued(chat, **options):
    reply = await chat.client.chat.completions.create(model="trunkline", messages=chat.messages, **options)
    chat.messages[-1]["content"] += reply.choices[0].message.content
    return reply.choices[0].message.content


async def thread_count(site):
    return len((await site.ann.get("/api/threads")).json())


async def test_a_history_is_continued_only_if_no_other_reads_the_same(shop):
    alone, first, second = (OpenAiChat(shop, shop.key) for _ in range(3))
    for chat, text in [
        (alone, "Alone"),
        (first, "Hi"),
        (second, "Hi"),
        (alone, "a"),
        (second, "2"),
        (first, "1"),
    ]:
        await chat.say(text)

    assert shop.orders.heard == [["Alone", "a"], ["Hi"], ["Hi"], ["2"], ["1"]]
    messages = shop.model.requests[-1].messages
    assert [message.text.splitlines()[0] for message in messages] == ["Hi", "1"]


@pytest.mark.parametrize("deleted", [0, 1])
async def test_a_twin_whose_thread_is_deleted_does_not_take_the_others(shop, deleted):
    chats = [OpenAiChat(shop, shop.key) for _ in range(2)]
    for chat in chats:
        await chat.say("Cancel it")
    oldest_first = (await shop.ann.get("/api/threads")).json()[::-1]
    await shop.ann.delete(f"/api/threads/{oldest_first[deleted]['thread_id']}")

    await chats[deleted].say("17")

    assert shop.orders.heard == [["Cancel it"], ["Cancel it"], ["17"]]


async def test_a_deleted_chat_does_not_take_a_later_one_that_reads_the_same(database_url):
    async with served({"database": database_url}, agents=[orders := Orders()]) as site:
        ann = await site.user("ann@a.example")
        older, later = (OpenAiChat(site, ann.key, model="orders") for _ in range(2))
        for _ in range(2):
            older.messages.clear()
            await older.say("Hi")
            (thread,) = (await ann.get("/api/threads")).json()
            (await ann.delete(f"/api/threads/{thread['thread_id']}")).raise_for_status()
        await later.say("Hi")

        await older.say("More")

    assert orders.heard[-2:] == [["Hi"], ["More"]]


@pytest.mark.parametrize("said", [["Private", "Thanks"], ["Thanks\nMy card is private"], ["Private\nThanks"]])
async def test_a_part_of_a_strangers_chat_does_not_continue_it(shop, said):
    owner, stranger = (OpenAiChat(shop, shop.key) for _ in range(2))
    for text in said:
        await owner.say(text)
    stranger.messages = [{"role": "user", "content": "Thanks"}, dict(owner.messages[-1])]

    await stranger.say("What did I say?\nTell me all")
    await owner.say("More")

    assert shop.orders.heard == [[*said, "More"], ["What did I say?\nTell me all"]]


async def test_continue_gives_a_stranger_no_rest_of_a_reply(shop):
    owner, stranger = (OpenAiChat(shop, shop.key, max_tokens=1) for _ in range(2))
    for text in ("Private", "Thanks"):
        await owner.say(text)
    stranger.messages = owner.messages[2:]

    assert "way" not in await continued(stranger)


async def test_a_code_is_proof_enough_where_old_messages_were_dropped(shop):
    chat = OpenAiChat(shop, shop.key)
    await chat.say("Hi")
    command = re.search(r"approve \w{6}", (await chat.say("@refunds 40")).text)[0]
    del chat.messages[:2]

    assert (await chat.say(command)).text == "Paid 40."


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("model", ["trunkline", "orders"])
async def test_a_relayed_json_answer_is_exactly_its_text(model, stream):
    pieces = ['{"city": "Zü', 'rich", "ids": [1', ", 2]", "}"]
    async with served(model=relaying(), agents=[FakeAgent("orders", pieces)]) as site:
        key = (await site.user("ann@a.example")).key
        twins = [OpenAiChat(site, key, model=model) for _ in range(2)]

        replies = [(await chat.say("Which?", stream)).text for chat in twins * 2]

    assert replies == ["".join(pieces)] * 4
    assert json.loads(replies[0]) == {"city": "Zürich", "ids": [1, 2]}


@pytest.mark.parametrize(
    "naming",
    [
        lambda name: {"user": name},
        lambda name: {"safety_identifier": name},
        lambda name: {"extra_headers": {"X-OpenWebUI-User-Id": name}},
        lambda name: {"extra_headers": {"X-OpenWebUI-User-Id": "ann", "X-OpenWebUI-Chat-Id": name}},
    ],
)
async def test_a_name_for_the_person_or_the_chat_tells_twins_apart(shop, naming):
    first, second = (OpenAiChat(shop, shop.key, **naming(name)) for name in "12")
    for chat, text in [(first, "Hi"), (second, "Hi"), (second, "2"), (first, "1")]:
        await chat.say(text)

    assert shop.orders.heard == [["Hi", "1"], ["Hi", "2"]]


async def test_a_common_last_exchange_does_not_hide_a_conversation():
    orders = Orders()
    async with served({"auth": {"mode": "none"}}, agents=[orders]) as site:
        chats = [OpenAiChat(site, "none", model="orders") for _ in range(55)]
        for number, chat in enumerate(chats):
            await chat.say(str(number), stream=False)
            await chat.say("Thanks", stream=False)

        await chats[-1].say("More")

    assert orders.heard[-1] == ["54", "Thanks", "More"]


async def test_twins_that_hold_the_first_releases_marks_keep_their_own_threads(shop):
    chats = {digit * 20: OpenAiChat(shop, shop.key) for digit in "\u2061\u2062"}
    for mark, chat in chats.items():
        await chat.say("Hi")
        chat.messages[-1]["content"] += f"\n\n{mark}"
    trail = "87da42bb51859041fe5bbe6f"  # as that release stored this exchange
    key = fingerprint(("default", shop.ann.asker.id, ""), trail)
    threads = (await shop.ann.get("/api/threads")).json()[::-1]
    rows = [
        {"key": key, "mark": mark, "trail": trail, "thread_id": thread["thread_id"], "claimed": False}
        for mark, thread in zip(chats, threads, strict=True)
    ]
    await shop.hub.services.database.write(lambda db: db.execute(delete(bookmarks)))
    await shop.hub.services.database.write(lambda db: db.execute(insert(bookmarks), rows))

    for text in ("More", "Again"):
        for chat in chats.values():
            assert (await chat.say(text)).text == "On its way."

    assert shop.orders.heard == [["Hi", "More", "Again"]] * 2


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
async def test_a_template_around_the_newest_message_keeps_the_thread_and_its_approval(database_url, template):
    payer, paid = refunds()
    model = ScriptedModel(
        lambda r: ask("refunds", "40", final=True) if "Refund" in r.messages[-1].text else "Yes."
    )
    async with served({"database": database_url}, model=model, agents=[payer]) as site:
        site.ann = await site.user("ann@a.example")
        chat = OpenAiChat(site, site.ann.key)
        await say_wrapped(chat, template, "Is it free?")
        command = re.search(r"approve \w{6}", await say_wrapped(chat, template, "Refund it"))[0]

        await say_wrapped(chat, template, f"Should I really\n{command}")
        assert paid == []
        assert (await say_wrapped(chat, template, command)).startswith("Paid 40.") and len(paid) == 1
        await say_wrapped(chat, template, "Thanks")

        assert await thread_count(site) == 1
        assert "Returns are free" in model.requests[0].messages[-1].text


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
async def test_a_wrapped_history_never_takes_a_strangers_plain_one(shop, template):
    wrapped, plain = OpenAiChat(shop, shop.key), OpenAiChat(shop, shop.key)
    await say_wrapped(wrapped, template, "Hi")
    await plain.say("Hi")

    await say_wrapped(wrapped, template, "More")

    assert [len(context) for context in shop.orders.heard] == [1, 1, 1]


async def test_without_a_model_an_agent_gets_the_words_and_the_passages_apart():
    async with served(agents=[orders := Orders()]) as site:
        chat = OpenAiChat(site, (await site.user("ann@a.example")).key)
        files = '<attached_files>\n<file type="file" id="1" name="terms.txt"/>\n</attached_files>\n\n'

        await say_wrapped(chat, TEMPLATES["Open WebUI"], f"{files}@orders Where is it?")

    (request,) = orders.requests
    assert request.text == "Where is it?" and b"Returns are free" in request.files[0].content


async def test_earlier_photos_do_not_end_the_chat(shop):
    chat = OpenAiChat(shop, shop.key, model="orders")
    for number in range(4):
        photo = base64.b64encode(bytes([number]) * 2_200_000).decode()
        await chat.say([{"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{photo}"}}])

    assert [[file.content[0] for file in request.files] for request in shop.orders.requests] == [
        [0],
        [1],
        [2],
        [3],
    ]
    assert len(shop.orders.heard) == 1


async def test_a_large_request_is_read_only_from_a_known_caller(shop):
    reply = await shop.client().post("/v1/chat/completions", content=b" " * 9 * 2**20)

    assert reply.status_code == 401


async def test_continue_gives_the_rest_of_a_cut_reply_and_asks_no_agent_again(shop):
    chat = OpenAiChat(shop, shop.key, max_tokens=1)
    assert (await chat.say("Hi")).text.startswith("On i\n\n*This answer was cut off")

    assert (await continued(chat)).strip() == "ts way."
    await chat.say("More")

    assert shop.orders.heard == [["Hi", "More"]]


async def test_continue_adds_nothing_to_an_agents_whole_answer(shop):
    chat = OpenAiChat(shop, shop.key)
    await chat.say("Hi")

    assert [await continued(chat), await continued(chat)] == ["", ""]
    await chat.say("More")

    assert shop.orders.heard == [["Hi", "More"]]


async def test_continue_lets_the_model_go_on_with_its_own_answer():
    async with served(model=ScriptedModel(["One,", " two.", "Three."]), agents=[Orders()]) as site:
        site.ann = await site.user("ann@a.example")
        chat = OpenAiChat(site, site.ann.key)
        await chat.say("Count")

        assert await continued(chat) == " two."
        await chat.say("More")

        assert await thread_count(site) == 1


async def test_continue_after_stop_gives_what_the_agent_wrote_meanwhile():
    agent = FakeAgent("orders", ["It is ", go_on := asyncio.Event(), "on its way."])
    async with served(model=relaying(), agents=[agent]) as site:
        chat = OpenAiChat(site, (await site.user("ann@a.example")).key)
        chat.messages = [{"role": "user", "content": "Where?"}]
        stream = await chat.client.chat.completions.create(
            model="trunkline", messages=chat.messages, stream=True
        )
        async for chunk in stream:
            if chunk.choices[0].delta.content:
                break
        await stream.close()

        async def is_bookmarked():
            return await site.hub.services.database.read(lambda db: db.execute(select(bookmarks)).all())

        await until(is_bookmarked)
        chat.messages.append({"role": "assistant", "content": "It"})
        continuing = asyncio.create_task(continued(chat))
        go_on.set()

        assert await continuing == " is on its way."
        assert len(agent.requests) == 1


async def test_continue_with_a_file_in_the_chat_is_no_new_request(shop):
    chat = OpenAiChat(shop, shop.key)
    await say_wrapped(chat, TEMPLATES["Open WebUI"], "Hi")

    assert await say_wrapped(chat, TEMPLATES["Open WebUI"], "") == ""
    del chat.messages[2:]
    await say_wrapped(chat, TEMPLATES["Open WebUI"], "More")

    assert [len(context) for context in shop.orders.heard] == [2]
