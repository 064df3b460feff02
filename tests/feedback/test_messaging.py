"""Rating an answer with Slack's and Teams' own thumbs. The people are sample data."""

import pytest
from slack_sdk.models.blocks import Block

from benchmarks.standins.teams import Teams
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from tests.support.slack import point_at, shown, slack_door


def becomes(admin, *wanted):
    async def is_listed():
        listed = (await admin.get("/api/feedback")).json()["feedback"]
        return [(each["rating"], each["comment"], each["content"]) for each in listed] == list(wanted)

    return until(is_listed, 60)


async def test_in_slack_the_asker_rates_comments_shares_and_withdraws(slack, tmp_path):
    config = {"database": f"sqlite:///{tmp_path}/hub.db"} | slack_door(slack)
    async with served(config, agents=[FakeAgent("orders", "It shipped.")]) as site:
        point_at(slack, site.url)
        admin = await site.user("boss@a.example", role="admin")
        await site.user("ann@a.example")
        ann, boss = (slack.add_user(name, f"{name}@a.example") for name in ("ann", "boss"))
        await slack.say(ann, "<@U0BOT> @orders Where is it?", slack.add_channel(ann, boss))
        answer = await shown(slack, ann, "It shipped.")
        assert Block.parse(answer.blocks[-1]).to_dict()["type"] == "context_actions"

        await slack.rate(boss, answer, "positive")
        await shown(slack, boss, "for someone else")
        await slack.rate(ann, answer, "negative")
        note = await shown(slack, ann, "Let admins read it")
        assert note.only_for == ann
        await becomes(admin, ("down", "", "hidden"))
        await slack.click(ann, note, "Send", "<!channel> late")
        await slack.click(ann, await shown(slack, ann, "late"), "Let admins read it")
        await becomes(admin, ("down", "<!channel> late", "shared"))
        await slack.click(ann, await shown(slack, ann, "Keep it private"), "Withdraw feedback")
        await becomes(admin)


@pytest.mark.parametrize("kind", ["personal", "channel"])
async def test_in_teams_the_thumb_brings_its_comment_and_consent_is_asked_for(kind, database_url):
    async with Teams().serving() as teams:
        config = {"database": database_url, "doors": {"teams": teams.settings}}
        async with served(config, agents=[FakeAgent("orders", "It shipped.")]) as site:
            teams.hub_url = site.url
            ann = teams.add_user("ann")
            admin = await site.user("boss@a.example", role="admin")
            await site.user(ann.email)
            chat = teams.chat_with(ann) if kind == "personal" else teams.add_group(ann)

            async def seen(words):
                def found():
                    chats = teams.connector.chats.values()
                    every = [message for each in chats for message in each.seen_by(ann)]
                    return [message for message in every if message.is_finished and words in message.text]

                await until(found, 60)
                return found()[0]

            await teams.say(ann, "@orders Where is it?", chat)
            answer = await seen("It shipped.")
            await until(lambda: answer.has_thumbs, 60)
            await teams.rate(ann, answer, "dislike", "late")
            await becomes(admin, ("down", "late", "hidden"))
            await teams.click(ann, await seen("May admins"), "Let admins read it")
            await becomes(admin, ("down", "late", "shared"))
            await teams.rate(ann, answer, "like", "")
            await becomes(admin, ("up", "", "hidden"))
