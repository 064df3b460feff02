"""Notifications by e-mail."""

from trunkline.core.askers import Asker
from trunkline.hub.notifications.channels import Channel, Notification
from trunkline.hub.notifications.smtp import Mailer


class EmailChannel(Channel):
    name = "email"
    label = "E-mail"
    at_once = 2  # Mail servers allow a client few connections, and password links take one more.

    def __init__(self, mailer: Mailer) -> None:
        self._mailer = mailer

    def reaches(self, user: Asker) -> bool:
        return bool(user.email)

    async def send(self, user: Asker, notification: Notification) -> None:
        if user.email:
            text = f"{notification.text}\n\n{notification.link}\n"
            await self._mailer.send(notification.id, user.email, notification.title, text)
