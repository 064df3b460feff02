"""Asking through the Teams door, in personal chats at the stand-in."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from standins.teams import Teams, User

from rig import hubs
from rig.chat import TURN_LIMIT, Turn, timed_turn

CORRECTION_SECONDS = 1.0
"""A stream cannot take text back, so the hub may change its message just after closing it."""


async def ask(
    teams: Teams,
    user: User,
    message: str,
    thread_id: str | None = None,
    *,
    stream: bool = True,
    limit: float = TURN_LIMIT,
) -> Turn:
    chat = teams.connector.chats[thread_id] if thread_id else teams.add_chat(user)
    changed = teams.connector.changed.setdefault(chat.id, asyncio.Event())
    earlier = len(chat.messages)
    async with timed_turn(limit) as turn:
        await teams.say(user, message, chat)
        while not (chat.messages[earlier:] and chat.messages[-1].is_finished):
            changed.clear()
            await changed.wait()
    if chat.messages and chat.messages[-1].stream:
        await asyncio.sleep(CORRECTION_SECONDS)
    turn.thread_id = chat.id
    turn.reply = "\n\n".join(each.text for each in chat.messages[earlier:])
    turn.hear(turn.reply)
    return turn


@asynccontextmanager
async def launch(spec: hubs.Spec, mocks_url: str, agent_urls: Sequence[str]) -> AsyncIterator[hubs.Hub]:
    async with Teams().serving() as teams:
        spec = replace(spec, config=spec.config | {"doors": {"teams": teams.settings}})
        async with hubs.launch(spec, mocks_url, agent_urls) as hub:
            teams.hub_url = hub.url
            yield replace(hub, ask=partial(ask, teams, teams.add_user("asker")))
