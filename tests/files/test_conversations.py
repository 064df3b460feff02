"""Files over several turns, through each door, between agents, and past middleware."""

from base64 import b64encode
from uuid import uuid4

import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.types import Message, Part, Role, SendMessageRequest

from tests.doors.clients import OpenAiChat
from tests.files.making import CSV, image, pdf, seen
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi
from trunkline import Context, File, Hub, Middleware, Refused, ScriptedModel, Specialist, tool
from trunkline.models.scripted import call

SECRET = "4242424242424242"
FILES = (CSV, pdf("Total 77"), image())
BINARY = File("a.bin", content=bytes(range(32)))


def encoded(file):
    return b64encode(file.content).decode()


def openai_parts(text, files):
    parts = [{"type": "text", "text": text}]
    for file in files:
        url = f"data:{file.media_type};base64,{encoded(file)}"
        as_file = {"type": "file", "file": {"filename": file.name, "file_data": url}}
        parts.append({"type": "image_url", "image_url": {"url": url}} if "image" in url[:11] else as_file)
    return parts


async def by_api(site, key):
    files = [{"name": it.name, "media_type": it.media_type, "content": encoded(it)} for it in FILES]
    await site.client(key).post("/api/chat", json={"message": "Read", "files": files})


async def by_openai(site, key):
    await OpenAiChat(site, key).say(openai_parts("Read", FILES))


async def by_openai_history(site, key):
    chat = OpenAiChat(site, key)
    chat.messages += [
        {"role": "user", "content": openai_parts("Keep these", FILES)},
        {"role": "assistant", "content": "Kept."},
    ]
    await chat.say("Read")


async def by_a2a(site, key, has_names=True):
    client = await ClientFactory(ClientConfig(httpx_client=site.client(key))).create_from_url(site.url)
    parts = [
        Part(raw=it.content, filename=it.name if has_names else "", media_type=it.media_type) for it in FILES
    ]
    message = Message(message_id=uuid4().hex, role=Role.ROLE_USER, parts=parts)
    async for _ in client.send_message(SendMessageRequest(message=message)):
        pass


async def by_a2a_without_names(site, key):
    await by_a2a(site, key, has_names=False)


async def by_agui(site, key):
    content = [
        {
            "type": "image" if "image" in it.media_type else "document",
            "source": {"type": "data", "value": encoded(it), "mimeType": it.media_type},
        }
        for it in FILES
    ]
    run = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": content}]}
    await site.client(key).post("/agui", json=run)


def assert_all_seen(model):
    assert "lamp,43" in seen(model)
    assert "Total 77" in seen(model)
    assert [it.content for each in model.requests[-1].messages for it in each.images] == [image().content]


@pytest.mark.parametrize(
    "send", [by_api, by_openai, by_openai_history, by_a2a, by_a2a_without_names, by_agui]
)
async def test_files_reach_the_model_through_each_door(send):
    model = ScriptedModel(["Seen."])
    async with served(model=model) as site:
        await send(site, (await site.user("ann@a.example")).key)
    assert_all_seen(model)


async def test_a_follow_up_after_a_restart_sees_the_same_files_in_the_same_words(tmp_path):
    config = {"database": f"sqlite:///{tmp_path}/hub.db"}
    model = ScriptedModel(["Seen.", "Again."])
    async with Hub(config, model=model) as hub:
        first = await hub.ask("Read", files=[*FILES, BINARY])
    async with Hub(config, model=model) as hub:
        second = await hub.ask("And the total?", thread_id=first.thread_id)
    assert_all_seen(model)
    assert model.requests[1].messages[0] == model.requests[0].messages[0]
    assert (len(first.notices), second.notices) == (1, [])


async def test_a_file_outlasts_its_message_and_one_that_went_to_an_agent_can_be_read_later():
    model = ScriptedModel(["Seen."])
    async with Hub({"turns": {"history_tokens": 100}}, model=model, agents=[FakeAgent("store")]) as hub:
        first = await hub.ask("@store keep these", files=FILES)
        await hub.ask("@store " + "and this " * 12, thread_id=first.thread_id)
        await hub.ask("What was in them?", thread_id=first.thread_id)
    assert_all_seen(model)


async def test_a_newer_file_takes_the_room_until_the_older_is_named():
    old, new = (File(f"{age}.txt", content=f"{age} line\n".encode() * 300) for age in ("old", "new"))
    model = ScriptedModel(lambda _: "Seen.")
    async with Hub({"turns": {"file_tokens": 900}}, model=model) as hub:
        thread_id = (await hub.ask("Read", files=[old])).thread_id
        await hub.ask("Read", files=[new], thread_id=thread_id)
        await hub.ask("Back to OLD.txt", thread_id=thread_id)
    assert [seen(model, at).count("old line") for at in range(3)] == [300, 0, 300]
    assert "no room" in seen(model, 1)


async def test_a_served_specialist_reads_files_and_remembers_them(tmp_path):
    model = ScriptedModel(["Seen.", "Again."])
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    clerk = Specialist("clerk", "Reads.", model=model)
    app = clerk.app(url=url, database=f"sqlite:///{tmp_path}/clerk.db", trust={"open": True})
    async with serve_asgi(app, port), Hub({"agents": [{"url": url}]}, model=ScriptedModel([])) as hub:
        first = await hub.ask("Read", agent="clerk", files=[*FILES, BINARY])
        second = await hub.ask("And the total?", agent="clerk", thread_id=first.thread_id)
    assert_all_seen(model)
    assert first.reply.count("a.bin could not be read") == 1
    assert second.reply == "Again."


async def test_nobody_is_warned_of_a_file_that_a_tool_opened():
    def measure(context: Context) -> int:
        """Measure the file."""
        return len(context.request.files[0].content)

    clerk = Specialist(
        "clerk", "Reads.", tools=[measure], model=ScriptedModel([call("measure"), "32 bytes."])
    )
    model = ScriptedModel([call("ask_clerk", request="Measure it", files=["a.bin"], final=True)])
    async with Hub(model=model, agents=[clerk]) as hub:
        assert (await hub.ask("How large is it?", files=[BINARY])).reply == "32 bytes."


@pytest.mark.parametrize(
    ("message", "is_missed"),
    [("@clerk Tell the time", True), ("@clerk Measure the file", False), ("Xyzzy", True)],
)
async def test_with_no_language_model_the_user_is_told_of_a_file_that_nothing_read(message, is_missed):
    def measure(context: Context) -> int:
        """Measure the file."""
        return len(context.request.files[0].content)

    def tell_time() -> str:
        """Tell the time."""
        return "Noon."

    clerk = Specialist("clerk", "Reads.", tools=[tool(writes=False)(each) for each in (measure, tell_time)])
    async with Hub({"routing": {"embeddings": "none"}}, agents=[clerk]) as hub:
        reply = (await hub.ask(message, files=[CSV])).reply
    assert reply.count("could not be read. That takes a language model") == is_missed


async def test_an_operator_can_keep_files_from_every_model_in_the_hub():
    model = ScriptedModel([call("ask_clerk", request="Read", files=[it.name for it in FILES]), "No.", "No."])
    async with Hub({"turns": {"file_tokens": 0}}, model=model, agents=[Specialist("clerk", "Reads.")]) as hub:
        await hub.ask("Read", files=FILES)
    sent = repr([request.messages for request in model.requests])
    assert "lamp" not in sent
    assert "Total" not in sent
    assert not any(message.images for request in model.requests for message in request.messages)
    assert "switched off" in seen(model, 0)
    assert "switched off" in seen(model, 1)


async def test_a_file_from_one_agent_goes_to_another_in_the_same_turn():
    def script(request):
        last = request.messages[-1]
        if last.role == "user":
            return call("ask_maker", request="Make it")
        if '["_q3 [final].csv"]' in last.text:
            return call("ask_mailer", request="Send it", files=["_q3 [final].csv"])
        return "Sent."

    maker = FakeAgent("maker", File("_q3 [final].csv", "text/csv", b"1,2"))
    mailer = FakeAgent("mailer")
    async with Hub(model=ScriptedModel(script), agents=[maker, mailer]) as hub:
        await hub.ask("Make the report and send it")
    assert [file.content for file in mailer.requests[0].files] == [b"1,2"]


async def test_files_of_one_name_from_two_agents_are_told_apart():
    def script(request):
        last = request.messages[-1]
        if last.role == "user":
            return [call("ask_east", request="Chart"), call("ask_west", request="Chart")]
        if mailer.requests:
            return "Sent."
        is_refused = "several files" in last.text
        name = last.text.partition(" from east")[0][-32:] if is_refused else "chart"
        return call("ask_mailer", request="Send it", files=[name])

    makers = [FakeAgent(name, File("chart", content=name.encode())) for name in ("east", "west")]
    mailer = FakeAgent("mailer")
    async with Hub(model=ScriptedModel(script), agents=[*makers, mailer]) as hub:
        await hub.ask("Send the east's chart")
    assert [file.content for file in mailer.requests[0].files] == [b"east"]


class MaskMessages(Middleware):
    async def on_message(self, message):
        if "salary" in message.text:
            raise Refused("Ask HR.")
        message.text = message.text.replace(SECRET, "[card]")
        return message


class MaskPrompts(Middleware):
    async def call_model(self, request, proceed):
        for message in request.messages:
            message.text = message.text.replace(SECRET, "[card]")
        return await proceed(request)


def with_secret():
    return [File("a.txt", content=f"Card {SECRET}".encode("utf-8-sig")), pdf(f"Paid by {SECRET}")]


@pytest.mark.parametrize("middleware", [MaskMessages, MaskPrompts])
@pytest.mark.parametrize("agent", [None, "clerk"])
async def test_middleware_that_masks_text_masks_a_files_text_too(middleware, agent):
    model = ScriptedModel(lambda _: "Seen.")
    async with Hub(model=model, agents=[Specialist("clerk", "Reads.")], middleware=[middleware]) as hub:
        first = await hub.ask("Read", files=with_secret(), agent=agent)
        await hub.ask("Again", thread_id=first.thread_id, agent=agent)
    assert SECRET not in repr([request.messages for request in model.requests])
    assert "Card [card]" in seen(model)
    assert "Paid by [card]" in seen(model)


async def test_an_agent_gets_the_masked_text_in_place_of_a_file_and_a_clean_file_as_it_is():
    store = FakeAgent("store")
    clean = pdf("Nothing", name="clean.pdf")
    async with Hub(model=ScriptedModel([]), agents=[store], middleware=[MaskMessages]) as hub:
        await hub.ask("@store keep these", files=[*with_secret(), clean])
        with pytest.raises(Refused, match="Ask HR"):
            await hub.ask("@store keep this", files=[pdf("Her salary")])
    assert {file.name: file.content for file in store.requests[0].files} == {
        "a.txt": b"Card [card]",
        "a.pdf.txt": b"[Page 1]\nPaid by [card]",
        "clean.pdf": clean.content,
    }


async def test_files_that_were_stored_before_the_middleware_came_pass_through_it(tmp_path):
    config = {"database": f"sqlite:///{tmp_path}/hub.db"}
    async with Hub(config, model=ScriptedModel(["Seen."])) as hub:
        first = await hub.ask("Read", files=[*with_secret(), File("b.txt", content=b"Her salary")])
    model = ScriptedModel(["Again."])
    async with Hub(config, model=model, middleware=[MaskMessages]) as hub:
        await hub.ask("Again", thread_id=first.thread_id)
    assert seen(model).count("[card]") == 2
    assert "salary" not in seen(model)
