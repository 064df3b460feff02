"""Waiting for a client's reply to a prompt. The reply may reach any replica, so it goes by the database."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from trunkline.core.askers import Asker
from trunkline.core.requests import new_id
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.turns.service import Turns
from trunkline.store import doors
from trunkline.store.engine.notices import POLL_SECONDS

PROMPT_SECONDS = 600


class PromptReplies:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._database = turns.services.database

    async def ask(self, user: Asker, send_prompt: Callable[[str], Awaitable[None]]) -> str | None:
        """Have the prompt sent under a new id, and return the user's reply if it comes in time."""
        prompt_id = new_id()
        key = fingerprint(user.tenant, user.id, prompt_id)
        expires = time.time() + PROMPT_SECONDS
        await self._database.write(lambda db: doors.expect_reply(db, key, expires))
        await send_prompt(prompt_id)
        reply = None
        while reply is None and time.time() < expires and not self._turns.closing:
            await asyncio.sleep(POLL_SECONDS)
            reply = await self._database.read(lambda db: doors.read_reply(db, key))
        await self._database.write(lambda db: doors.forget_reply(db, key))
        return reply

    async def give(self, user: Asker, prompt_id: str, reply: str) -> None:
        key = fingerprint(user.tenant, user.id, prompt_id)
        await self._database.write(lambda db: doors.give_reply(db, key, reply))
