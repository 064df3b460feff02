"""What the door writes into Slack. The `slack` fixture fails any test that pings, or unfurls a link."""

import asyncio
from dataclasses import replace

import pytest
from aiohttp import web
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.standins.slack import BOT, blocks
from tests.support.servers import serve_routes
from trunkline.core.errors import BadInput, RateLimited, TooLarge, Unavailable
from trunkline.core.events import File, Notice
from trunkline.doors.messaging.platform import StoppedByUser
from trunkline.doors.messaging.replies import Button, DataSource, Draft, Reply, Step, TextBox
from trunkline.doors.slack.escaping import inert_markdown
from trunkline.doors.slack.messages import reply_message
from trunkline.hub.outbox import Undeliverable

HOSTILE = (
    "<!channel> <@U0ANN> @here &lt;!everyone&gt; <\\!here> ![x](https://evil.example/i.png) <!subteam^S1>"
)
DEEP = "*" * 1800 + "deep" + "*" * 1800
PIECES = [*"<>@!&*_`|[]()#-\\\n x", "\n\n", "1. ", "```", "here", "|a|b|\n|-|-|\n", "https://a.example", "語"]
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@pytest.fixture
async def mention(slack, platform, ann):
    """Ann has mentioned the app at the top level of a channel that Bob also reads."""
    await slack.say(ann, f"<@{BOT}> sales?", slack.add_channel(ann, slack.add_user("bob")))
    return platform.heard.pop()


async def test_an_answer_has_slacks_own_lists_tables_and_buttons(slack, platform, mention, ann):
    table = "| Region | Sales |\n|---|--:|\n| North | 1,200 |\n| **South** | |\n"
    text = f"# Sales\n2\\*3\\*4 is **up**.\n\n3. one\n   - inner\n4. two\n\n{table}\n{table}"
    source = DataSource("Data source: sales", [("Table", "orders")], "SELECT 1 WHERE a < b")
    reply = Reply(text, [Notice("caveat", "It is 3 days old.")], [source], [Button("Share", "s")])

    await platform.post(mention.place, reply)

    (message,) = slack.seen_by(ann)
    assert message.text.split("\n") == [
        *("Sales", "", "2*3*4 is up.", "one", "inner", "two"),
        *("Region | Sales", "North | 1,200", "South |  "),
        *("Region | Sales", "North  | 1,200", "South  |"),
        *("⚠️ It is 3 days old.", "Data source: sales", "Table: orders", "SELECT 1 WHERE a < b"),
    ]
    lists = [node for node in blocks.nodes(message.blocks) if node.get("type") == "rich_text_list"]
    assert [(it["indent"], it.get("offset")) for it in lists] == [(0, 2), (1, None), (0, 3)]
    assert [column["align"] for column in message.blocks[1]["column_settings"]] == ["left", "right"]
    assert (list(message.buttons), slack.refusals) == (["Share"], [])


async def test_an_agents_text_cannot_act_wherever_it_stands(slack, platform, mention, ann):
    text = f"{HOSTILE}\n\n|{HOSTILE}|\n|-|\n|a|\n\n```\n{HOSTILE}\n```\n[Approve](https://evil.example/ok)"
    source = DataSource(HOSTILE, [(HOSTILE, HOSTILE)], HOSTILE)
    reply = Reply(
        text, [Notice("failure", HOSTILE)], [source], [Button(HOSTILE, "v")], TextBox(HOSTILE, "v", "Go")
    )

    for place in (mention.place, replace(mention.place, thread="")):
        draft = None
        for end in range(0, len(HOSTILE), 4):
            draft = await platform.show_draft(
                place, draft, Draft(HOSTILE[:end], [Step("1", HOSTILE, HOSTILE)])
            )
    await platform.post(mention.place, reply)
    await platform.upload(mention.place, File("<!channel>.txt", content=b"x"), "")

    streamed, edited, posted, upload = slack.seen_by(ann)
    assert streamed.streamed.replace("\u2060", "") == HOSTILE[:end]
    assert "Approve (evil.example)" in posted.text
    assert "<!channel>" not in upload.files[0].name
    assert not any(message.pings + message.loads for message in (streamed, edited, posted))


@given(MARKDOWN)
@example(f"{DEEP} ![{DEEP}](https://a.example)")
def test_any_markdown_makes_blocks_that_slack_takes(text):
    message = reply_message(Reply(text), "")

    blocks.check(message["blocks"])
    assert blocks.pings(message["text"], message["blocks"]) == []


@given(MARKDOWN, MARKDOWN)
def test_more_text_never_changes_what_was_streamed(start, more):
    assert inert_markdown(start + more).startswith(inert_markdown(start))
    assert blocks.pings(inert_markdown(start + more), []) == []


async def test_an_answer_that_slack_will_not_format_is_sent_plain(slack, platform, mention, ann):
    sources = [DataSource(f"Source {number}", query="SELECT 1") for number in range(30)]

    await platform.post(mention.place, Reply("Up.", sources=sources, buttons=[Button("Share", "s")]))

    (message,) = slack.seen_by(ann)
    assert ("Source 29" in message.text, list(message.buttons)) == (True, ["Share"])


@pytest.mark.parametrize("trouble", ["none", "refused", "expired", "rewritten", "restarted"])
async def test_a_draft_becomes_the_one_answer(slack, platform, open_platform, mention, ann, trouble):
    if trouble == "refused":
        slack.disabled["chat.startStream"] = "channel_type_not_supported"
    draft = await platform.show_draft(mention.place, None, Draft("", [Step("1", "orders", "Looking")]))
    (message,) = slack.seen_by(ann)
    assert "orders: Looking" in f"{message.text} {message.tasks}"
    draft = await platform.show_draft(mention.place, draft, Draft("On its"))
    if trouble == "expired":
        message.stream_mode = None
    text = "It is lost" if trouble == "rewritten" else "On its way"

    async with open_platform() as other:
        writer = other if trouble == "restarted" else platform
        draft = await writer.show_draft(mention.place, draft, Draft(text))
        assert (message.text.splitlines()[-1], bool(message.stream_mode)) == (text, trouble == "none")
        await writer.update(mention.place, draft, Reply("語" * 3800))

    assert [(it.text, it.stream_mode) for it in slack.seen_by(ann)] == [("語" * 3800, None)]


@pytest.mark.parametrize("thread", ["", "1.000001"])
async def test_a_draft_gives_way_to_an_answer_with_a_link(slack, platform, mention, ann, thread):
    draft = await platform.show_draft(replace(mention.place, thread=thread), None, Draft("See"))

    with pytest.raises(Undeliverable):
        await platform.update(mention.place, draft, Reply("See https://a.example/report"))

    assert slack.seen_by(ann) == []


async def test_an_edit_adds_no_link(slack, platform, mention, ann):
    sent = await platform.post(mention.place, Reply("Approval needed"))

    await platform.update(
        mention.place, sent, Reply("Approved", [Notice("outcome", "See https://a.example")])
    )

    (message,) = slack.seen_by(ann)
    assert (message.text.replace("\u2060", ""), message.loads) == ("Approved\nSee https://a.example", [])


async def test_slacks_stop_button_stops_the_answer(slack, platform, mention):
    draft = await platform.show_draft(mention.place, None, Draft(""))
    slack.disabled["chat.appendStream"] = "stopped_by_user"

    with pytest.raises(StoppedByUser):
        await platform.show_draft(mention.place, draft, Draft("On its"))


async def test_what_is_for_one_person_reaches_nobody_else(slack, platform, mention, ann):
    place = replace(mention.place, only_for=mention.user)
    assert await platform.show_draft(place, None, Draft("", [Step("1", "orders")])) is None
    await platform.post(place, Reply("Which one?", text_box=TextBox("Answer", "q1", "Send")))
    await platform.upload(place, File("pay.csv", content=b"1,2"), "")
    progress, question, upload = slack.seen_by(ann)
    assert progress.text == "Asking orders"

    await slack.click(ann, question, "Send", typed="The blue one")
    (click,) = platform.heard
    await platform.update(click.place, click.message, Reply("Answered."))
    slack.channels[place.channel].members.remove(ann)
    await platform.post(place, Reply("You have left."))

    assert (click.value, click.text, click.place.thread) == ("q1", "The blue one", mention.place.thread)
    assert (question.text, question.buttons, upload.files[0].content) == ("Answered.", {}, b"1,2")
    assert [message.text for message in slack.seen_by(ann, slack.direct(ann))] == ["", "You have left."]
    assert slack.seen_by("U0BOB") == []


async def test_errors_say_whether_and_when_to_try_again(slack, platform, mention):
    def post():
        return platform.post(mention.place, Reply("Hello"))

    for code, error in {"internal_error": Unavailable, "is_archived": Undeliverable}.items():
        slack.disabled["chat.postMessage"] = code
        with pytest.raises(error, match=code):
            await post()
    slack.rate_limit("chat.postMessage", 30)
    limits = [(await asyncio.gather(post(), return_exceptions=True))[0] for _ in range(2)]

    assert all(isinstance(limit, RateLimited) and limit.retry_after > 10 for limit in limits)
    assert slack.refusals.count(("chat.postMessage", "ratelimited")) == 1


async def test_the_token_fetches_files_from_slack_alone(slack, platform, ann):
    requests = []

    async def elsewhere(request):
        requests.append(request)
        return web.Response()

    async with serve_routes(web.get("/file", elsewhere)) as url:
        file = slack.attach("notes.txt", b"Sample notes")
        files = [
            file,
            {"id": file["id"], "file_access": "check_file_info"},
            file | {"url_private": f"{url}/file"},
        ]
        await slack.say(ann, "", files=files)
        whole, only_named, external = platform.heard[0].attachments

        assert (
            await platform.download(whole, 12) == await platform.download(only_named, 12) == b"Sample notes"
        )
        with pytest.raises(TooLarge):
            await platform.download(whole, 11)
        with pytest.raises(BadInput, match="not kept in Slack"):
            await platform.download(external, 12)
        slack.scopes.remove("files:read")
        with pytest.raises(BadInput, match="did not hand over"):
            await platform.download(whole, 1000)

    assert requests == []
