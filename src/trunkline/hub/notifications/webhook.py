"""Posting each event to the operator's webhook, signed as Standard Webhooks has it."""

import hmac
import time
from base64 import b64encode
from datetime import UTC, datetime

import orjson
from sqlalchemy import Connection

from trunkline.core.errors import RateLimited, Unavailable
from trunkline.core.translation import speaking
from trunkline.hub.notifications.channels import Notification
from trunkline.hub.notifications.events import HubEvent
from trunkline.hub.notifications.service import EventSender, Notifications
from trunkline.hub.notifications.settings import WebhookSettings
from trunkline.hub.outbox import Message, Undeliverable
from trunkline.net.http import Access, Http, origin_of

GONE = 410


class Webhook(EventSender):
    kind = "webhook"
    label = "Webhook"
    at_once = 8

    def __init__(self, settings: WebhookSettings, notifications: Notifications, http: Http) -> None:
        self._settings = settings
        self._notifications = notifications
        self._http = http
        self._access = Access(origin_of(settings.url), trusted=True)

    def addressees(self, connection: Connection, event: HubEvent) -> list[str | None]:
        return [None] if self._takes(event.tenant) else []

    async def send(self, message: Message) -> None:
        with speaking("en"):
            notification = await self._notifications.worded(message)
        if notification and self._takes(notification.tenant):
            await self._post(notification.id, _body(notification))

    def _takes(self, tenant: str) -> bool:
        return not self._settings.tenants or tenant in self._settings.tenants

    async def _post(self, message_id: str, body: bytes) -> None:
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._settings.key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        async with self._http.request(
            "POST", self._settings.url, self._access, body=body, headers=headers, redirects=False
        ) as response:
            problem = f"it answered HTTP {response.status}"
            if response.status == GONE:
                raise Undeliverable(problem)
            if response.status >= 400:
                raise RateLimited(problem, retry_after=response.retry_after or 0)
            if response.status >= 300:
                raise Unavailable(f"{problem}, and redirects are not followed")


def _body(notification: Notification) -> bytes:
    data = {"tenant": notification.tenant, "summary": notification.text, "link": notification.link}
    timestamp = datetime.fromtimestamp(notification.at, UTC)
    return orjson.dumps({"type": notification.type, "timestamp": timestamp, "data": data | notification.data})
