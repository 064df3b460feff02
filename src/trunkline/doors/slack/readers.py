"""Who can read a channel."""

import asyncio
import time
from contextlib import suppress

from trunkline.core.events import Json
from trunkline.doors.slack.api import SlackApi, SlackRefusal
from trunkline.doors.slack.directory import is_full_member

PAGE = 999
KEPT_SECONDS = 900
"""For this long someone is taken to be still a full member. Slack's rate limits allow no closer watch."""
MAX_SINGLE_LOOKUPS = 20

_SHARED = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")


class Readers:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._insider_until: dict[str, float] = {}
        self._cursor: str | None = None
        """Where the list of all users goes on, so that a check that was cut short need not start again."""
        self._looking_up = asyncio.Lock()

    async def has_outsiders(self, channel: str) -> bool:
        """A channel that Slack will not describe counts as having some."""
        with suppress(SlackRefusal):
            found = (await self._api.call("conversations.info", channel=channel))["channel"]
            return any(found.get(flag) for flag in _SHARED) or await self._has_guests(channel)
        return True

    async def _has_guests(self, channel: str) -> bool:
        members = await self._members(channel)
        async with self._looking_up:
            passes = 2 if self._cursor else 1  # One that begins in the middle misses the start.
            while passes and len(self._unknown(members)) > MAX_SINGLE_LOOKUPS:
                if not await self._read_next_users():
                    passes -= 1
            for user_id in self._unknown(members):
                if not await self._note((await self._api.call("users.info", user=user_id))["user"]):
                    return True
        return False

    async def _members(self, channel: str) -> list[str]:
        members: list[str] = []
        cursor = None
        while True:
            page = await self._api.call("conversations.members", channel=channel, limit=PAGE, cursor=cursor)
            members += page["members"]
            if not (cursor := _next_cursor(page)):
                return members

    async def _read_next_users(self) -> bool:
        """Return whether more follow."""
        try:
            page = await self._api.call("users.list", limit=PAGE, cursor=self._cursor)
        except SlackRefusal as refusal:
            if refusal.code != "invalid_cursor" or self._cursor is None:
                raise
            self._cursor = None  # It has expired.
            return True
        for user in page["members"]:
            await self._note(user)
        self._cursor = _next_cursor(page)
        return self._cursor is not None

    def _unknown(self, members: list[str]) -> list[str]:
        now = time.monotonic()
        return [user_id for user_id in members if self._insider_until.get(user_id, 0) < now]

    async def _note(self, user: Json) -> bool:
        """Return whether the user is an insider. The workspace's apps are, and a leaver reads nothing."""
        home = await self._api.installation()
        is_insider = user.get("is_bot") or user.get("deleted") or is_full_member(user, home)
        self._insider_until[user["id"]] = time.monotonic() + KEPT_SECONDS if is_insider else 0
        return bool(is_insider)


def _next_cursor(page: Json) -> str | None:
    return page.get("response_metadata", {}).get("next_cursor") or None
