"""One person's thread in one place on a platform, and the channels that are answered in public."""

from dataclasses import dataclass

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, DELEGATED, Asker
from trunkline.core.errors import Forbidden
from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.core.translation import _
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.services import Services
from trunkline.store import audit, turns
from trunkline.store.messaging import conversations
from trunkline.store.schema import encode


@dataclass(frozen=True, slots=True)
class Conversation:
    thread_id: str
    owner: Asker
    """Enough of the thread's owner to read it. It has none of their rights."""
    person_id: str
    address: Json
    """Where its replies go."""
    is_open: bool
    is_empty: bool = True


def as_anyone(user: Asker, door: str, channel: str) -> Asker:
    """Return who the user is in an open channel: a stranger in the tenant, who asks at their expense.

    The id differs too, so agents get another pseudonym, and no linked account, memory or thread is found.
    """
    stranger = f"{user.id}{DELEGATED}{fingerprint(door, channel)}"
    return Asker(stranger, user.tenant, timezone=user.timezone, locale=user.locale)


class Conversations:
    """A `key` names a place. Each user has a thread of their own there."""

    def __init__(self, services: Services) -> None:
        self._database = services.database

    async def find(self, user: Asker, key: str) -> Conversation | None:
        row = await self._database.read(lambda db: conversations.with_key(db, _own(user, key)))
        return _loaded(row) if row else None

    async def get(self, thread_id: str) -> Conversation | None:
        """Return None if the thread is deleted, its person unlinked, or their account disabled."""

        def read(connection: Connection) -> Conversation | None:
            if not (row := conversations.of_thread(connection, thread_id)):
                return None
            conversation = _loaded(row)
            return (
                None if conversations.is_disabled(connection, conversation.owner.account_id) else conversation
            )

        return await self._database.read(read)

    async def start(self, user: Asker, key: str, door: str, person_id: str, address: Json) -> Conversation:
        is_open = user.id != user.account_id
        thread_id = new_id()
        row = {"thread_id": thread_id, "key": _own(user, key), "door": door, "person": person_id}

        def write(connection: Connection) -> None:
            turns.new_thread(connection, user, thread_id, door.title())
            conversations.add(connection, row | {"address": encode(address), "is_open": is_open})

        await self._database.write(write)
        return Conversation(thread_id, Asker(user.id, user.tenant), person_id, address, is_open)

    async def leave(self, user: Asker, key: str) -> None:
        """Have the next message start a new thread. What the old one still has to say is delivered."""
        await self._database.write(lambda db: conversations.leave(db, _own(user, key)))

    async def end(self, thread_id: str) -> None:
        """Do as `leave` does, for the conversation of this thread."""
        await self._database.write(lambda db: conversations.end(db, thread_id))

    async def note_thumbs(self, door: str, message_id: str, thread_id: str, value: str) -> None:
        """Remember what a message's thumbs rate, for a platform that names only the message."""
        key = fingerprint(door, message_id)
        await self._database.write(lambda db: conversations.add_thumbs(db, key, thread_id, value))

    async def thumbs_of(self, door: str, message_id: str) -> str | None:
        return await self._database.read(
            lambda db: conversations.thumbs_of(db, fingerprint(door, message_id))
        )

    def is_on(self, connection: Connection, door: str, thread_id: str) -> bool:
        row = conversations.of_thread(connection, thread_id)
        return row is not None and row.door == door


class OpenChannels:
    def __init__(self, services: Services) -> None:
        self._database = services.database

    async def has(self, tenant: str, door: str, channel: str) -> bool:
        read = self._database.read
        return bool(await read(lambda db: conversations.channels(db, tenant, door=door, channel=channel)))

    async def list_for(self, admin: Asker) -> list[Json]:
        found = await self._database.read(lambda db: conversations.channels(db, admin.tenant))
        return [{name: getattr(row, name) for name in ("door", "channel", "name", "opened")} for row in found]

    async def open(self, admin: Asker, door: str, channel: str, name: str) -> None:
        _check_admin(admin)

        def write(connection: Connection) -> None:
            if conversations.open_channel(
                connection, tenant=admin.tenant, door=door, channel=channel, name=name
            ):
                audit.record(connection, admin, "channel.opened", name or channel, door=door, channel=channel)

        await self._database.write(write)

    async def close(self, admin: Asker, door: str, channel: str) -> bool:
        """Return whether it was open."""
        _check_admin(admin)

        def write(connection: Connection) -> bool:
            was_open = conversations.close_channel(
                connection, tenant=admin.tenant, door=door, channel=channel
            )
            if was_open:
                audit.record(connection, admin, "channel.closed", channel, door=door, channel=channel)
            return was_open

        return await self._database.write(write)

    async def close_for_outsiders(self, tenant: str, door: str, channel: str) -> bool:
        """Close it in the door's own name. Returns whether it was open."""
        return await self.close(Asker(door, tenant, role=ADMIN), door, channel)


def _check_admin(user: Asker) -> None:
    if user.role != ADMIN:
        raise Forbidden(_("Only an admin can do that."))


def _own(user: Asker, key: str) -> str:
    return fingerprint(user.tenant, user.id, key)


def _loaded(row: conversations.Stored) -> Conversation:
    owner = Asker(row.user_id, row.tenant)
    return Conversation(
        row.thread_id, owner, row.person, orjson.loads(row.address), bool(row.is_open), row.length == 0
    )
