"""An event is stored with the commit that causes it, and then becomes one delivery for each recipient."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict

from sqlalchemy import Connection

from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.core.translation import speaking
from trunkline.hub.notifications import audience
from trunkline.hub.notifications.channels import Channel, Notification
from trunkline.hub.notifications.events import HubEvent, text_of, title_of
from trunkline.hub.outbox import Message, Outbox, Outcome, Sender
from trunkline.store import users
from trunkline.store.database import Database


class Notifications(Sender):
    """As a sender it sends nothing itself: it replaces an event by its deliveries, in one commit."""

    kind = "event"
    label = "Notification"

    def __init__(self, database: Database, outbox: Outbox, public_url: Callable[[], str]) -> None:
        self.database = database
        self._outbox = outbox
        self._public_url = public_url
        self._senders: dict[str, EventSender] = {}
        self._channels: dict[str, Channel] = {}

    @property
    def enabled(self) -> bool:
        return bool(self._senders)

    def register(self, channel: Channel) -> None:
        """Add a way to reach people. Do so as soon as the hub has started."""
        self._channels[channel.name] = channel
        self.add_sender(_ChannelSender(self, channel))

    def add_sender(self, sender: "EventSender") -> None:
        self._senders[sender.kind] = sender
        self._outbox.register(sender)
        self._outbox.register(self)

    def add(self, connection: Connection, event: HubEvent) -> None:
        """Store an event in the caller's transaction. One that lies in the future waits until then."""
        if self.enabled:
            delay = max(0, event.at - time.time())
            thread_id = event.data.get("thread_id")
            self._outbox.add(connection, self.kind, event.tenant, asdict(event), delay, thread_id=thread_id)

    async def send(self, message: Message) -> None:
        pass

    def record(self, connection: Connection, message: Message, outcome: Outcome) -> None:
        event = load_record(HubEvent, message.payload)
        if not audience.still_holds(connection, event):
            return
        thread_id = event.data.get("thread_id")
        for sender in self._senders.values():
            for user_id in sender.addressees(connection, event):
                payload = {"event": message.payload, "to": user_id}
                self._outbox.add(
                    connection, sender.kind, event.tenant, payload, user_id=user_id, thread_id=thread_id
                )

    def is_carried(self, connection: Connection, thread_id: str) -> bool:
        return any(channel.carries(connection, thread_id) for channel in self._channels.values())

    async def worded(self, message: Message) -> Notification | None:
        """Word a delivery in the current language, unless events have overtaken it."""
        event = load_record(HubEvent, message.payload["event"])

        def read(connection: Connection) -> list[str | None] | None:
            if not audience.still_holds(connection, event):
                return None
            people = (event.user_id, event.decider_id)
            rows = (each and users.find_user(connection, tenant=event.tenant, id=each) for each in people)
            return [(row.email or row.user_name) if row else None for row in rows]

        if not (names := await self.database.read(read)):
            return None
        user, decider = names
        data = dict(event.data)
        if event.user_id:
            data["user"] = {"id": event.user_id, "email": user}
        if event.decider_id:
            data["decided_by"] = {"id": event.decider_id, "email": decider}
        text = text_of(event, user, decider)
        link = self._public_url() + event.path
        return Notification(message.id, event.type, event.tenant, event.at, title_of(event), text, link, data)


class EventSender(Sender):
    """Delivers events of every type by one means."""

    @abstractmethod
    def addressees(self, connection: Connection, event: HubEvent) -> list[str | None]:
        """List a user's id for each delivery to make, or None for one that goes to no user."""

    def describe(self, payload: Json) -> str:
        return str(payload["event"]["type"])


class _ChannelSender(EventSender):
    def __init__(self, notifications: Notifications, channel: Channel) -> None:
        self.kind = f"notify.{channel.name}"
        self.label = channel.label
        self.at_once = channel.at_once
        self._notifications = notifications
        self._channel = channel

    def addressees(self, connection: Connection, event: HubEvent) -> list[str | None]:
        if event.has_reply and self._notifications.is_carried(connection, event.data["thread_id"]):
            return []
        return [user.id for user in audience.recipients(connection, event) if self._channel.reaches(user)]

    async def send(self, message: Message) -> None:
        event = load_record(HubEvent, message.payload["event"])
        read = self._notifications.database.read
        if user := await read(lambda db: audience.recipient(db, event, message.payload["to"])):
            with speaking(user.locale or "en"):
                if notification := await self._notifications.worded(message):
                    await self._channel.send(user, notification)
