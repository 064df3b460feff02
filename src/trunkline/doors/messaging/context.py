"""What the parts of one running door share."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TypeVar

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, RateLimited
from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.doors.messaging.events import Place, PlatformUser, Profile
from trunkline.doors.messaging.platform import Platform
from trunkline.doors.messaging.replies import Reply
from trunkline.hub.messaging.links import Person
from trunkline.hub.outbox import Sender

T = TypeVar("T")


class DoorContext:
    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.hub = platform.hub
        self.messaging = platform.hub.messaging
        self.name = platform.name
        self._paused_until: dict[str, float] = {}

    async def paced(self, place: Place, call: Callable[[], Awaitable[T]]) -> T:
        """Write to a channel, unless the platform has told any of this process's messages to wait."""
        now = time.monotonic()
        self._paused_until = {channel: end for channel, end in self._paused_until.items() if end > now}
        if end := self._paused_until.get(place.channel):
            raise RateLimited(f"{self.platform.title} has asked the hub to wait", retry_after=end - now)
        try:
            return await call()
        except RateLimited as error:
            self._paused_until[place.channel] = time.monotonic() + error.retry_after
            raise

    async def post(self, place: Place, reply: Reply) -> Json | None:
        return await self.paced(place, lambda: self.platform.post(place, reply))

    async def update(self, place: Place, message: Json, reply: Reply) -> None:
        await self.paced(place, lambda: self.platform.update(place, message, reply))

    def person(self, user: PlatformUser, place: Place, profile: Profile) -> Person:
        vouched = {name: getattr(profile, name) for name in ("email", "directory_id", "object_id")}
        address = address_of(user, replace(place, thread=""))
        tenant = self.platform.tenant
        return Person(self.name, tenant, id_of(user), address, profile.name, profile.is_member, **vouched)


class DoorSender(Sender):
    """Does one kind of a door's jobs."""

    job: str
    longest_retry_seconds = 30  # Someone is waiting in a chat.

    def __init__(self, door: DoorContext) -> None:
        self.door = door
        self.kind = f"{door.name}.{self.job}"
        self.label = door.platform.title

    def describe(self, payload: Json) -> str:
        return self.job


def id_of(user: PlatformUser) -> str:
    return f"{user.workspace}:{user.id}"


def only_for(user: PlatformUser, place: Place) -> Place:
    return place if place.is_direct else replace(place, only_for=user)


def localized(user: Asker, timezone: str | None, locale: str | None) -> Asker:
    """The user cannot mend what their platform calls a time zone, so one that is unknown is left out."""
    for setting in ({"timezone": timezone}, {"locale": locale}):
        with suppress(BadInput):
            user = user.localized(**setting)
    return user


def address_of(user: PlatformUser, place: Place) -> Json:
    return {"user": asdict(user), "place": asdict(place)}


def load_address(address: Json) -> tuple[PlatformUser, Place]:
    return load_record(PlatformUser, address["user"]), load_place(address["place"])


def load_place(fields: Json) -> Place:
    reader = fields["only_for"] and load_record(PlatformUser, fields["only_for"])
    return load_record(Place, fields | {"only_for": reader})
