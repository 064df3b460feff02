"""The stand-in for Slack, and hubs that use it."""

from contextlib import asynccontextmanager

import pytest

from benchmarks.standins.slack import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, serve_slack
from tests.support.hubs import NO_ACCOUNTS, served_hub
from trunkline.doors.slack.manifest import manifest


@pytest.fixture
async def slack():
    """A workspace with the app installed. No test may leave a ping in it, or have it fetch a link."""
    async with serve_slack(manifest()) as workspace:
        yield workspace
    assert [effect for it in workspace.messages.values() for effect in it.pings + it.loads] == []


def slack_door(slack, socket_mode=False, **more):
    """The config's `doors`. For the Events API, also call `point_at` once the hub has an address."""
    way_in = {"app_token": APP_TOKEN} if socket_mode else {"signing_secret": SIGNING_SECRET}
    return {"doors": {"slack": {"bot_token": BOT_TOKEN, "api_url": f"{slack.url}/api/"} | way_in | more}}


def point_at(slack, hub_url):
    slack.delivery.request_url = f"{str(hub_url).rstrip('/')}/slack/events"


@asynccontextmanager
async def slack_hub(slack, config=NO_ACCOUNTS, socket_mode=False, **options):
    async with served_hub(config | slack_door(slack, socket_mode), **options) as client:
        if not socket_mode:
            point_at(slack, client.base_url)
        yield client


async def shown(slack, user, words, channel=None):
    """Wait for a finished message that has these words in its text, or on a button."""

    def find():
        finished = [message for message in slack.seen_by(user, channel) if not message.stream_mode]
        return next((it for it in reversed(finished) if words in it.text or words in it.buttons), None)

    return await slack.until(find)
