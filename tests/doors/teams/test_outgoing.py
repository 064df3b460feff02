"""What the door sends to Teams."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.standins.teams import Message
from benchmarks.standins.teams.rules import Refused
from benchmarks.standins.teams.state import DIRECTORY_ID
from trunkline.core.errors import Failed, RateLimited
from trunkline.core.events import Notice
from trunkline.doors.messaging.platform import StoppedByUser
from trunkline.doors.messaging.replies import Button, DataSource, Draft, Reply, Step, TextBox
from trunkline.doors.teams import messages
from trunkline.doors.teams.text import settled_text
from trunkline.hub.outbox import Undeliverable

TABLE = "| Region | Sales |\n|---|--:|\n| North | **12** |\n| South | |"
HOSTILE = [
    "<at>Everyone</at>",
    '<img src="https://example.com/a.png">',
    "![chart](https://example.com/a.png)",
    "!",
    "[Approve](https://example.com/a)",
    "[Approve](msteams://l/chat)",
    "https://example.com/a_b_",
    "`<b>`",
    "`![x](https://example.com/a.png)`",
    "&lt;b&gt;",
    *("`", "\\", "*", "[", "](https://example.com/b)", "\n", "\n\n", "    ", "- ", "> ", "# ", "<br>", "x"),
]


def shown(markdown, **more):
    return Message(None, "", messages.message(Reply(markdown, **more)).model_dump(exclude_none=True))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(HOSTILE), max_size=7).map("".join))
def test_no_text_becomes_a_mention_an_image_html_or_a_link_that_hides_its_host(markdown):
    message = shown(markdown)

    harmless = {"p", "br", "a", "strong", "em", "s", "code", "ul", "ol", "li", "blockquote"}
    assert set(re.findall(r"<(\w+)", message.html)) <= harmless
    for url, label in re.findall(r'<a href="(.*?)">(.*?)</a>', message.html):
        assert url.startswith("https://example.com")
        assert "example.com" in label
    assert {each["type"] for each in message.elements()} <= {
        *("AdaptiveCard", "Container", "RichTextBlock", "TextRun", "Action.OpenUrl")
    }
    assert not message.buttons
    assert "entities" not in message.activity


def test_prose_keeps_its_form():
    markdown = (
        "# Stock\n\n1\\. **Low**, _very_ low: a < b & `x_y`\nsee https://example.com/a_b.\n\n"
        "3. one\n   - two\n4. three"
    )

    assert " ".join(shown(markdown).html.split()) == (
        "<p><strong>Stock</strong></p> <p>1. <strong>Low</strong>, <em>very</em> low: a &lt; b &amp; "
        '<code>x_y</code><br>see <a href="https://example.com/a_b">https://example.com/a_b</a>.</p> '
        '<ol start="3"> <li>one <ul> <li>two</li> </ul> </li> <li>three</li> </ol>'
    )


@pytest.mark.parametrize("text", ["Try http://[]@ then.", "[1]: https://example.com/source"])
def test_a_broken_address_and_a_links_definition_are_shown_as_written(text):
    assert shown(text).text == text


def test_a_card_numbers_a_list_as_markdown_does():
    assert shown("1. one\n1. two", buttons=[Button("Share", "1")]).text == "1. one\n2. two"


def test_what_is_streamed_only_grows():
    answer = (
        f"## Sales\n\nThey rose by **12 per cent** in [the north](https://example.com/n), to 1,204.\n\n"
        f"- first one\n- second *one too*\n\n1. a b\n2. c d\n\nIn all:\n{TABLE}\n\nDone."
    )
    final = messages.last_of_stream(Reply(answer)).text
    streamed = [settled_text(answer[:end]) for end in range(len(answer))]

    assert all(final.startswith(text) for text in streamed)
    assert settled_text("They rose by **12** in *the far no") == "They rose by **12** in"
    assert settled_text("売上は増え") == "売上は増え"


async def test_a_reply_has_a_table_caveats_sources_and_buttons_that_come_back(teams, door, ana):
    place = (await door.hear(ana)).place
    reply = Reply(
        f"Sales:\n\n{TABLE}",
        [Notice("caveat", "The data is 3 days old.")],
        [DataSource("analytics", [("Table", "shop.orders")], "SELECT * FROM orders")],
        [Button("Approve", "yes:1", style="primary")],
        TextBox("Your answer", "answer:1", "Send"),
    )

    await door.platform.post(place, reply)

    (message,) = teams.chat_with(ana).messages
    (table,) = (each for each in message.elements("Table") if "rows" in each)
    assert [len(row["cells"]) for row in table["rows"]] == [2, 2, 2]
    assert table["columns"][1]["horizontalCellContentAlignment"] == "Right"
    assert "warning" in [each.get("style") for each in message.elements("Container")]
    assert message.activity["summary"] == "Sales:"
    assert list(message.buttons) == ["Send", "Approve", "Data source"]
    assert "Table: shop.orders\nSELECT * FROM orders" in message.text

    response = await teams.click(ana, message, "Send", text="Blue")
    click = door.events[-1]
    assert (response["statusCode"], click.value, click.text) == (200, "answer:1", "Blue")
    await door.platform.update(click.place, click.message, Reply("Answered."))
    assert (message.text, message.buttons) == ("Answered.", {})


async def test_the_densest_replies_fit_in_a_message(teams, door, ana):
    place = (await door.hear(ana)).place
    size = door.platform.max_characters
    texts = ["|a|b|\n|-|-|\n" + "|1|2|\n" * size, "<" * size, "😀" * size, "http://a.b " * size]

    for text in texts:
        await door.platform.post(place, Reply(text[:size], buttons=[Button("Share", "1")]))

    table = teams.chat_with(ana).messages[0]
    assert table.text.count("1 | 2") == (size - 12) // 6
    assert not teams.connector.refusals


@pytest.mark.parametrize("door", [{"targeted_messages": True}], indirect=True)
async def test_a_message_for_one_person_is_targeted_or_else_goes_to_their_chat(teams, door, ana):
    bo = teams.add_user("bo")
    channel = teams.add_group(ana, bo)
    event = await door.hear(ana, chat=channel)
    place = replace(event.place, only_for=event.user)

    await door.platform.post(place, Reply("Yours", buttons=[Button("Share", "1")]))
    (message,) = channel.seen_by(ana)
    await teams.click(ana, message, "Share")
    await door.platform.update(place, door.events[-1].message, Reply("Shared"))
    assert (message.text, message.thread) == ("Shared", event.id)

    teams.connector.has_targeted_messages = False
    sent = await door.platform.post(place, Reply("Draft"))
    await door.platform.update(place, sent, Reply("Final"))
    assert [each.text for each in teams.chat_with(ana).messages] == ["Final"]
    assert not channel.seen_by(bo)


@pytest.mark.parametrize("door", [{}, {"cloud": "gcc", "targeted_messages": True}], indirect=True)
async def test_no_message_is_targeted_by_default_or_outside_the_public_cloud(teams, door, ana):
    channel = teams.add_group(ana)
    event = await door.hear(ana, chat=channel)

    await door.platform.post(replace(event.place, only_for=event.user), Reply("Yours"))

    assert (len(channel.messages), len(teams.chat_with(ana).messages)) == (0, 1)


async def test_refusals_say_whether_and_when_to_try_again(teams, door, ana):
    place = (await door.hear(ana)).place

    async def post(*faults):
        teams.connector.faults += faults
        return await door.platform.post(place, Reply("Hello"))

    with pytest.raises(RateLimited) as limited:
        await post(Refused(429, "Throttled", "API calls quota exceeded", retry_after=7))
    assert limited.value.retry_after == 7
    with pytest.raises(Failed):
        await post(Refused(502, "ServiceError", "Unknown"))
    with pytest.raises(Undeliverable, match="ConversationBlockedByUser"):
        await post(Refused(403, "ConversationBlockedByUser", "User blocked the conversation with the bot."))

    assert len(teams.login.scopes) == 1
    teams.login.scopes.clear()
    assert await post()


async def test_a_notice_finds_only_full_members_who_have_the_app(teams, door, ana):
    async def find(user):
        return await door.platform.find_user(user.email, DIRECTORY_ID, user.object_id)

    place = await door.platform.direct_place(await find(ana), None)

    assert place.channel == teams.chat_with(ana).id
    assert await find(teams.add_user("bo", has_app=False)) is None
    assert await find(teams.add_user("guest", role="guest")) is None


async def streaming(teams, door, user):
    """Begin an answer, and return its place, what the door keeps of it, and the message in Teams."""
    place = (await door.hear(user)).place
    first = await door.platform.show_draft(place, None, Draft("", [Step("1", "stock", "Counting <b>")]))
    return place, first, teams.chat_with(user).messages[-1]


async def test_a_stream_shows_progress_then_text_then_a_card_within_the_rules(teams, door, ana):
    place, sent, message = await streaming(teams, door, ana)

    sent = await door.platform.show_draft(place, sent, Draft("Sales rose in"))
    await door.platform.update(place, sent, Reply(f"Sales rose in May.\n\n{TABLE}"))

    assert message.stream.statuses == ["stock: Counting &lt;b&gt;"]
    assert message.stream.texts == ["Sales rose", "Sales rose in May."]
    assert message.is_finished
    assert message.elements("Table")
    assert not teams.connector.refusals


async def test_an_answer_replaces_streamed_text_that_it_does_not_go_on_from(teams, door, ana):
    place, sent, message = await streaming(teams, door, ana)

    sent = await door.platform.show_draft(place, sent, Draft("A first try"))
    await door.platform.update(place, sent, Reply("The answer"))

    assert (message.text, message.is_finished) == ("The answer", True)
    assert not teams.connector.refusals


async def test_a_stream_that_runs_out_of_time_goes_on_as_a_message(teams, door, ana):
    place, first, message = await streaming(teams, door, ana)
    message.stream.began -= 120

    sent = await door.platform.show_draft(place, first, Draft("Nearly"))
    await door.platform.show_draft(place, sent, Draft("Nearly done"))
    assert message.text == "Nearly done"

    await door.platform.update(place, first, Reply("Done"))
    assert message.text == "Done"


async def test_a_stream_that_a_killed_process_left_is_removed_if_it_cannot_be_ended(teams, door, ana):
    place, first, _ = await streaming(teams, door, ana)
    await door.platform.show_draft(place, first, Draft("Half an answer"))

    with pytest.raises(Undeliverable):
        await door.platform.update(
            place, first | {"stream": first["stream"] | {"sent": 2**40}}, Reply("Another")
        )

    assert not teams.chat_with(ana).messages


async def test_stop_is_noticed_and_a_second_answer_does_without_a_stream(teams, door, ana):
    place, sent, message = await streaming(teams, door, ana)
    _, _, second = await streaming(teams, door, ana)
    message.stream.is_canceled = True

    with pytest.raises(StoppedByUser):
        await door.platform.show_draft(place, sent, Draft("More text"))

    assert (second.stream, second.text) == (None, "stock: Counting <b>")
