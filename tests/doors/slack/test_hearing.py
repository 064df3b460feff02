"""What Slack sends, and who it comes from."""

import json
import time
from types import SimpleNamespace

import pytest

from benchmarks.standins.slack import BOT, TEAM
from benchmarks.standins.slack.delivery import signed
from tests.support.hubs import http_client
from tests.support.servers import until
from trunkline.doors.messaging.events import Place, PlatformUser


async def test_only_a_fresh_request_with_slacks_signature_is_heard(slack, platform, ann):
    await slack.say(ann, "Hello")
    body = json.dumps(slack.sent[0]).encode()
    check = b'{"type": "url_verification", "challenge": "3eZ"}'
    large = b" " * (2**20 + 1)

    async with http_client(platform.url) as http:

        async def post(content, headers):
            return await http.post("/slack/events", content=content, headers=headers)

        for headers in ({}, signed(body, "another secret"), signed(body, age=301), signed(check)):
            assert (await post(body, headers)).status_code == 401
        assert (await post(b"\xff", signed(b"\xff"))).status_code == 401
        assert (await post(check, {})).status_code == 401
        assert (await post(check, signed(check))).json() == {"challenge": "3eZ"}
        assert (await post(large, signed(large))).status_code == 413
        assert (await post(b"[", signed(b"["))).status_code == 400

    assert len(platform.heard) == 1


@pytest.mark.parametrize("socket_mode", [False, True])
async def test_an_event_that_could_not_be_stored_comes_again(slack, open_platform, ann, socket_mode):
    async with open_platform(socket_mode) as platform:
        platform.failures = 1
        await slack.say(ann, "Hello")

    assert [event.text for event in platform.heard] == ["Hello"]


async def test_socket_mode_connects_again_whenever_slack_hangs_up(slack, open_platform, ann):
    slack.disabled["apps.connections.open"] = "internal_error"
    async with open_platform(socket_mode=True) as platform, http_client(platform.url) as http:
        await until(lambda: slack.refusals)
        slack.disabled.clear()
        for warn in (True, False):
            await slack.say(ann, "Hello")
            await slack.delivery.disconnect(warn=warn)
        await slack.say(ann, "Hello")

        assert (len(platform.heard), slack.delivery.connections) == (3, 3)
        assert (await http.post("/slack/events", json=slack.sent[0])).status_code == 404


async def test_only_what_a_person_addresses_to_the_app_is_heard(slack, platform, ann):
    slack.subscriptions.add("message.channels")
    channel = slack.add_channel(ann)
    await slack.say(ann, "Lunch?", channel)
    await slack.say(BOT, "An answer", slack.direct(ann))
    await slack.say(ann, "From a workflow", bot_id="B0OTHER")
    await slack.say(ann, "Edited", subtype="message_changed")
    await slack.say(ann, f"<@{BOT}> edited", channel, edited={"user": ann})
    await slack.say(ann, f"<@{BOT}> has joined", channel, subtype="channel_join")
    assert platform.heard == []

    ts = await slack.say(ann, f"<@{BOT}>: sales?", channel)

    as_message, as_mention = platform.heard
    assert as_message == as_mention
    assert (as_mention.text, as_mention.place.thread, as_mention.place.is_direct) == ("sales?", ts, False)


async def test_slacks_markup_arrives_as_the_user_meant_it(slack, platform, ann):
    meanings = {
        f"Did <@{ann}> ask <@U0GONE> in <#C1|sales>? <!here>": "Did Ann ask U0GONE in #sales? @here",
        "<mailto:bo@a.example|bo@a.example> <tel:555-0100|555 0100>": "bo@a.example 555 0100",
        "R&amp;D &lt;b&gt; &amp;lt; &lt;@U1&gt;": "R&D <b> &lt; <@U1>",
        "<http://a.example|a.example> <https://a.example/?x&amp;y>": "a.example https://a.example/?x&y",
        "<https://a.example/q3|the report> <!subteam^S1|@ops>": "[the report](https://a.example/q3) @ops",
        f"<@{BOT}> @orders  where is\n  it?": "@orders  where is\n  it?",
    }
    for text in meanings:
        await slack.say(ann, text)

    assert [event.text for event in platform.heard] == list(meanings.values())


def on_grid(*teams, enterprise="E0OURS"):
    return {"team_id": "T0OTHER", "enterprise_user": {"enterprise_id": enterprise, "teams": list(teams)}}


@pytest.mark.parametrize("enterprise", [None, "E0OURS"])
async def test_only_a_full_member_of_the_workspace_has_an_address(slack, open_platform, enterprise):
    slack.enterprise_id = enterprise
    people = {
        "member": {},
        "unconfirmed": {"is_email_confirmed": False},
        "guest": {"is_restricted": True},
        "visitor": {"is_ultra_restricted": True},
        "leaver": {"deleted": True},
        "stranger": {"is_stranger": True},
        "partner": {"team_id": "T0THEIRS"},
        "both": on_grid(TEAM, "T0OTHER"),
        "sibling": on_grid("T0OTHER"),
        "foreign": on_grid(TEAM, enterprise="E0THEIRS"),
    }
    async with open_platform() as platform:
        for name, facts in people.items():
            await slack.say(slack.add_user(name, f"{name}@a.example", **facts), "Hello")
        profiles = [await platform.profile(event.user, event.place) for event in platform.heard]
        found = [await platform.find_user(f"{name}@a.example", None, None) for name in people]

    addresses = ["member@a.example", *(["both@a.example"] if enterprise else [])]
    assert [profile.email for profile in profiles if profile.email] == addresses
    assert sum(profile.is_member for profile in profiles) == len(addresses) + 1
    assert (profiles[0].locale, profiles[0].timezone) == ("en-US", "Europe/London")
    assert list(filter(None, found)) == [PlatformUser(TEAM, "U0MEMBER")]


async def test_a_channel_has_outsiders_unless_slack_says_that_it_has_none(slack, platform, ann):
    harmless = [slack.add_user("app", is_bot=True), slack.add_user("leaver", deleted=True)]
    closed = [slack.add_channel(ann, *harmless), slack.add_channel(ann, kind="groups")]
    others = [
        slack.add_channel(ann, is_ext_shared=True),
        slack.add_channel(ann, is_org_shared=True),
        slack.add_channel(ann, is_pending_ext_shared=True),
        slack.add_channel(ann, slack.add_user("guest", is_restricted=True)),
        slack.add_channel(ann, slack.add_user("partner", team_id="T0THEIRS")),
        slack.add_channel(ann, kind="mpim"),
    ]

    assert [each for each in closed + others if await platform.has_outsiders(Place(each))] == others


async def test_the_list_of_users_is_read_again_from_its_start_once_that_is_stale(
    slack, platform, monkeypatch
):
    users = [slack.add_user(f"member{number}") for number in range(1500)]
    channel = slack.add_channel(*users[:100])
    assert not await platform.has_outsiders(Place(channel))
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
    monkeypatch.setattr("trunkline.doors.slack.readers.time", later)

    assert not await platform.has_outsiders(Place(channel))
    assert slack.calls["users.info"] == 0


async def test_a_guest_is_found_among_thousands_in_a_few_calls(slack, platform):
    channel = slack.add_channel(*(slack.add_user(f"member{number}") for number in range(2500)))
    assert not await platform.has_outsiders(Place(channel))

    slack.channels[channel].members.add(slack.add_user("visitor", is_ultra_restricted=True))

    assert await platform.has_outsiders(Place(channel))
    assert (slack.calls["users.list"], slack.calls["users.info"]) == (3, 1)
