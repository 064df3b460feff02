"""What the door lets in from Teams, and how it reads it."""

import asyncio
import time

import pytest
from microsoft_teams.api.auth.cloud_environment import PUBLIC, with_overrides
from microsoft_teams.apps.auth import TokenValidator

from benchmarks.standins.teams import Teams
from benchmarks.standins.teams.login import service_token
from benchmarks.standins.teams.state import BOT, CLIENT_ID, DIRECTORY_ID
from trunkline.core.errors import BadInput, TooLarge
from trunkline.net.policy import AddressPolicy

OTHER_DIRECTORY = "33333333-3333-4333-8333-333333333333"


async def test_the_sdks_own_validator_accepts_the_stand_ins_tokens(teams):
    cloud = with_overrides(PUBLIC, openid_metadata_url=teams.settings["addresses"]["openid_url"])
    validator = TokenValidator.for_service(CLIENT_ID, teams.service_url, cloud)

    # It blocks while it fetches the keys, so it needs a loop apart from the stand-in's.
    claims = await asyncio.to_thread(asyncio.run, validator.validate_token(service_token(teams.service_url)))

    assert claims["aud"] == CLIENT_ID


async def test_only_a_token_of_the_bot_framework_for_this_bot_and_service_is_accepted(teams, door, ana):
    url = teams.service_url
    good = service_token(url)
    refused = {
        "no token": "",
        "another issuer": service_token(url, iss=f"https://sts.windows.net/{DIRECTORY_ID}/"),
        "another bot": service_token(url, aud=OTHER_DIRECTORY),
        "expired": service_token(url, exp=time.time() - 600),
        "no expiry": service_token(url, exp=None),
        "an unpublished key": service_token(url, key="unpublished"),
        "a key of another channel": service_token(url, key="webchat"),
        "another's signature": good.rpartition(".")[0] + "." + service_token("other").rpartition(".")[2],
        "no service URL": service_token(url, serviceurl=None),
        "another service URL": service_token(f"{teams.url}/other/"),
    }
    message = teams.message(ana, "Hello")

    statuses = {why: (await teams.deliver(message, token))[0] for why, token in refused.items()}

    assert statuses == dict.fromkeys(refused, 401)
    assert (await teams.deliver(message | {"serviceUrl": None}))[0] == 401
    assert (await teams.deliver(message | {"channelId": "directline"}))[0] == 403
    assert (await teams.deliver(message | {"from": "ana"}))[0] == 400
    assert (await teams.deliver(message | {"type": "messageUpdate"}))[0] == 200
    assert not door.events
    assert (await teams.deliver(message, good))[0] == 200
    assert len(door.events) == 1


async def test_guests_outsiders_and_anonymous_users_are_no_members(teams, door, ana):
    others = [
        teams.add_user("guest", role="guest"),
        teams.add_user("outsider", directory_id=OTHER_DIRECTORY),
        teams.add_user("visitor", role="anonymous"),
    ]
    channel = teams.add_group(ana, *others, is_shared=True)

    async def profile(user, chat):
        event = await door.hear(user, chat=chat)
        return await door.platform.profile(event.user, event.place)

    for chat in (None, channel):
        member = await profile(ana, chat)
        assert member.is_member
        assert (member.directory_id, member.object_id, member.email) == (
            DIRECTORY_ID,
            ana.object_id,
            ana.email,
        )
        for user in others:
            stranger = await profile(user, chat)
            assert (stranger.is_member, stranger.email, stranger.object_id) == (False, None, None)


async def test_a_group_has_outsiders_if_it_is_shared_or_one_of_its_members_is_no_full_member(
    teams, door, ana
):
    crowd = [ana, *(teams.add_user(f"member{number}") for number in range(600))]
    closed = [teams.add_group(*crowd), teams.add_group(ana, kind="groupChat")]
    others = [
        teams.add_group(ana, is_shared=True),
        teams.add_group(*crowd, teams.add_user("guest", role="guest")),
        teams.add_group(ana, teams.add_user("outsider", directory_id=OTHER_DIRECTORY), kind="groupChat"),
    ]

    async def has_outsiders(chat):
        return await door.platform.has_outsiders((await door.hear(ana, chat=chat)).place)

    assert [chat for chat in closed + others if await has_outsiders(chat)] == others


async def test_in_a_group_only_a_mention_is_heard_and_a_thread_is_kept(teams, door, ana):
    channel = teams.add_group(ana)

    await teams.say(ana, "Lunch?", channel, entities=[])
    assert not door.events
    first = await door.hear(ana, "Any stock?", channel)
    reply = await door.hear(
        ana, "And now?", channel, thread=first.id, locale="de-DE", localTimezone="Europe/Berlin"
    )
    in_group = await door.hear(ana, chat=teams.add_group(ana, kind="groupChat"))

    assert (first.text, first.locale, first.timezone) == ("Any stock?", "en-GB", "Europe/London")
    assert (reply.locale, reply.timezone) == ("de-DE", "Europe/Berlin")
    assert first.place == reply.place
    assert (reply.place.channel, reply.place.thread) == (channel.id, first.id)
    assert (in_group.place.is_direct, in_group.place.thread) == (False, "")


MENTION = '<span itemscope="" itemtype="http://schema.skype.com/Mention" itemid="0">{}</span>'
REPLY = (
    '<blockquote itemscope="" itemtype="http://schema.skype.com/Reply" itemid="1">\r\n'
    '<strong itemprop="mri" itemid="8:orgid:1">Bo</strong><span itemprop="time" itemid="1"></span>\r\n'
    '<p itemprop="preview">Order 12 is late</p>\r\n</blockquote>\r\n<p>Why?</p>'
)
HTML = {
    f"<p>{MENTION.format('Trunkline')}&nbsp;ask {MENTION.format('Bo')}: 1 &lt; 2?</p>": "ask Bo: 1 < 2?",
    "<p><strong>approve</strong> K7Q2</p>": "approve K7Q2",
    '<p>See <a href="https://example.com/?a=1&amp;b=2">this</a></p>': "See [this](https://example.com/?a=1&b=2)",
    '<p><a href="mailto:bo@example.com">bo@example.com</a></p>': "bo@example.com",
    "<p>Do:</p>\n<ol>\n<li>one</li>\n<li>two</li>\n</ol>": "Do:\n1. one\n2. two",
    "<pre><code>if a:<br>&nbsp; b</code></pre>": "```\nif a:\n  b\n```",
    "<table><tr><td>a</td><td><p>b</p></td></tr><tr><td>1</td></tr></table>": "| a | b |\n| 1 |",
    '<p>Thanks <emoji id="smile" alt="🙂"></emoji><img src="x"></p><hr><p>Bye</p>': "Thanks 🙂\nBye",
    "<p>Is <![x]> XML?</p>": "Is <![x]> XML?",
    f"<p>Is &#{'9' * 5000}; a letter?</p>": f"Is &#{'9' * 5000}; a letter?",
    "<li>" * 1000 + "deep": "- " * 50 + "deep",
    REPLY: "> Bo: Order 12 is late\n\nWhy?",
}
PLAIN = {
    "<at>Trunkline</at>&nbsp;ask <at>Bo</at> if a &lt; b": "ask Bo if a < b",
    "Is List<int> at https://example.com/?a=1&copy=2": "Is List<int> at https://example.com/?a=1&copy=2",
    f"Ask <at>&#{'9' * 5000};</at>": f"Ask &#{'9' * 5000};",
    REPLY: HTML[REPLY],
}


async def test_markup_reaches_the_hub_as_the_user_meant_it(door, ana):
    mention = {"type": "mention", "mentioned": BOT, "text": "<at>Trunkline</at>"}
    quote = {
        "type": "quotedReply",
        "quotedReply": {"messageId": "1", "senderName": "Bo", "preview": "Order 12 is late"},
    }

    async def read(text="", html=None, entities=(mention,)):
        copies = [{"contentType": "text/html", "content": html}] if html else []
        return (await door.hear(ana, text, attachments=copies, entities=entities)).text

    assert {html: await read(html=html) for html in HTML} == HTML
    assert {text: await read(text) for text in PLAIN} == PLAIN
    assert await read('<quoted messageId="1"/> Why?', entities=[quote]) == HTML[REPLY]
    assert await read(html=REPLY, entities=[quote]) == HTML[REPLY]


async def test_the_bots_token_fetches_only_pasted_images_from_the_signed_service(teams, door, ana):
    async def download(attachment, limit=100):
        event = await door.hear(ana, attachments=[attachment])
        return await door.platform.download(event.attachments[0], limit)

    assert await download(teams.pasted_image(b"pixels")) == b"pixels"
    with pytest.raises(BadInput, match="private address"):
        await download(teams.file("a.csv", b"1,2"))

    door.platform.hub.http.policy = AddressPolicy(["127.0.0.1"])
    assert await download(teams.file("a.csv", b"1,2")) == b"1,2"
    assert door.events[-1].attachments[0].media_type == "text/csv"
    with pytest.raises(TooLarge):
        await download(teams.file("a.csv", b"1,2"), limit=2)

    member_url = f"{teams.service_url}v3/conversations/{teams.chat_with(ana).id}/members/{ana.id}"
    with pytest.raises(BadInput, match="401"):
        await download({"contentType": "image/png", "contentUrl": member_url})
    async with Teams().serving() as elsewhere:
        elsewhere.login.scopes = teams.login.scopes  # It would take the bot's token.
        with pytest.raises(BadInput, match="401"):
            await download(elsewhere.pasted_image(b"pixels"))
