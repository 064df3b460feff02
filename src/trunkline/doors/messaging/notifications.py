"""Bringing the hub's notifications to people as direct messages."""

from contextlib import suppress

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Forbidden
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _, speaking
from trunkline.doors.messaging.context import DoorContext, load_address
from trunkline.doors.messaging.events import Place, PlatformUser, Profile
from trunkline.doors.messaging.prompts import keep_current, prompt_for
from trunkline.doors.messaging.replies import Button, Reply
from trunkline.hub.messaging.links import Contact
from trunkline.hub.notifications.channels import Channel, Notification
from trunkline.hub.outbox import Undeliverable


class DirectMessages(Channel):
    def __init__(self, door: DoorContext) -> None:
        self.name = door.name
        self.label = door.platform.title
        self._door = door

    def reaches(self, user: Asker) -> bool:
        return user.tenant == self._door.platform.tenant

    def carries(self, connection: Connection, thread_id: str) -> bool:
        return self._door.messaging.conversations.is_on(connection, self.name, thread_id)

    async def send(self, user: Asker, notification: Notification) -> None:
        door = self._door
        if not (found := await self._find(user)):
            if notification.type == "approval.requested" and self._is_only_channel():
                raise Undeliverable(
                    f"this approver cannot be found in {self.label}, and e-mail is not set up"
                )
            return
        place, profile = found
        if notification.type != "approval.requested":
            text = f"**{plain(notification.title)}**\n\n{plain(notification.text)}"
            button = Button(_("Open the hub"), url=notification.link)
            reply = Reply(clipped(text, door.platform.max_characters), buttons=[button])
            await door.post(place, reply)
        elif view := await door.messaging.prompts.view(user.id, notification.data["approval_id"]):
            with speaking(profile.locale):
                message = await door.post(place, prompt_for(door, view))
                await keep_current(door, user.id, view.approval.id, place, message, view.status)

    def _is_only_channel(self) -> bool:
        config = self._door.hub.config
        doors = config.doors.messaging_for(self._door.platform.tenant)
        return doors == [self.name] and not config.notify.email

    async def _find(self, user: Asker) -> tuple[Place, Profile] | None:
        """Find the person whose own message would run as this user now."""
        door = self._door
        contact = await door.messaging.links.contact(self.name, user)
        recipient, seen_in = await self._candidate(contact) if contact else (None, None)
        if recipient is None:
            return None
        place = await door.platform.direct_place(recipient, seen_in)
        profile = await door.platform.profile(recipient, place)
        with suppress(Forbidden):
            account = await door.messaging.links.identify(door.person(recipient, place, profile))
            if account and account.id == user.id:
                return place, profile
        return None

    async def _candidate(self, contact: Contact) -> tuple[PlatformUser | None, Place | None]:
        if contact.address:
            return load_address(contact.address)
        return await self._door.platform.find_user(
            contact.email, contact.directory_id, contact.object_id
        ), None
