"""Asking through Slack's stand-in, in the threads of a direct conversation."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile

from standins.slack import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, Message, Slack, serve_slack

from rig import hubs
from rig.chat import TURN_LIMIT, Turn, timed_turn
from trunkline.doors.slack.manifest import EVENTS_PATH, manifest


@asynccontextmanager
async def launch(
    spec: hubs.Spec, mocks_url: str, agent_urls: Sequence[str], socket_mode: bool = False
) -> AsyncIterator[hubs.Hub]:
    async with serve_slack(manifest()) as slack:
        way_in = {"app_token": APP_TOKEN} if socket_mode else {"signing_secret": SIGNING_SECRET}
        doors = {"doors": {"slack": {"bot_token": BOT_TOKEN, "api_url": f"{slack.url}/api/"} | way_in}}
        async with hubs.launch(replace(spec, config=spec.config | doors), mocks_url, agent_urls) as hub:
            if not socket_mode:
                slack.delivery.request_url = hub.url + EVENTS_PATH
            yield replace(hub, ask=partial(_ask, slack, slack.add_user("ann")))


launch_in_socket_mode = partial(launch, socket_mode=True)


async def _ask(
    slack: Slack,
    user: str,
    text: str,
    thread_id: str | None = None,
    *,
    stream: bool = True,
    limit: float = TURN_LIMIT,
) -> Turn:
    """The reply is what the user is left with, once the draft has given way to the answer."""
    began = slack.next_ts()
    thread = thread_id or began

    def answers() -> list[Message]:
        recent = takewhile(lambda message: message.ts > began, reversed(slack.messages.values()))
        return [message for message in recent if message.thread_ts == thread and _is_answer(message)][::-1]

    async with timed_turn(limit) as turn:
        await slack.say(user, text, thread_ts=thread)
        turn.reply = "\n".join(message.text for message in await slack.until(answers, limit))
        turn.hear(turn.reply)
        turn.thread_id = thread
    return turn


def _is_answer(message: Message) -> bool:
    """A draft is streamed Markdown, or begins with its agents' progress."""
    return bool(message.blocks) and message.blocks[0]["type"] not in ("markdown", "context")
