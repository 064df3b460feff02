"""Invitations and password resets by e-mail."""

import time
from typing import TYPE_CHECKING

from sqlalchemy import Connection
from yarl import URL

from trunkline.core.events import Json
from trunkline.core.translation import _, current_language, speaking
from trunkline.hub.accounts.directory import LINK_SECONDS, setup_url
from trunkline.hub.accounts.passwords import Passwords
from trunkline.hub.accounts.people import DEFAULT_TENANT, as_asker, login_for
from trunkline.hub.notifications.audience import locale_of
from trunkline.hub.outbox import Message, Outcome, Sender, Undeliverable
from trunkline.hub.services import Services
from trunkline.store import audit, credentials, users
from trunkline.store.records import DAY
from trunkline.store.threads import AnyRow

if TYPE_CHECKING:
    from trunkline.hub.notifications.smtp import Mailer

RESET_SECONDS = 3600
MAX_ACCOUNTS = 5
"""Any tenant's admin can add any address, so one request must not become any number of e-mails."""


def letter_for(connection: Connection, user: AnyRow, token: str) -> Json:
    """Gather what the e-mail with a one-time link needs."""
    return {
        "purpose": "password reset" if user.password_hash else "invitation",
        "to": user.login,
        "tenant": user.tenant,
        "token": token,
        "locale": locale_of(connection, as_asker(user)),
    }


async def send_letter(mailer: "Mailer", message_id: str, letter: Json, public_url: str) -> None:
    # Nobody knows their organisation as "default".
    place = URL(public_url).host if letter["tenant"] == DEFAULT_TENANT else letter["tenant"]
    with speaking(letter["locale"] or "en"):
        if letter["purpose"] == "invitation":
            subject = _("You are invited to Trunkline")
            opening = _("You have an account in {tenant}. Choose a password here:", tenant=place)
        else:
            subject = _("Reset your Trunkline password")
            opening = _("Choose a new password for your account in {tenant}:", tenant=place)
        if letter.get("by_visitor"):
            closing = _("The link works once, within an hour. If you did not ask for it, ignore this e-mail.")
        else:
            closing = _("The link works once, within {days} days.", days=LINK_SECONDS // DAY)
    text = f"{opening}\n\n{setup_url(public_url, letter['token'])}\n\n{closing}\n"
    await mailer.send(message_id, letter["to"], subject, text)


class PasswordLinks(Sender):
    kind = "password_link"
    label = "E-mail"
    at_once = 1

    def __init__(self, services: Services, mailer: "Mailer") -> None:
        self._services = services
        self._mailer = mailer

    def queue(self, connection: Connection, user: AnyRow, token: str, **more: object) -> None:
        letter = letter_for(connection, user, token) | more
        letter["expires"] = time.time() + (RESET_SECONDS if letter.get("by_visitor") else LINK_SECONDS)
        self._services.outbox.add(connection, self.kind, user.tenant, letter, user_id=user.id)

    async def send(self, message: Message) -> None:
        """A link that was used or replaced, or whose user was disabled, is not sent."""
        if time.time() > message.payload["expires"]:
            raise Undeliverable("its link expired before it could be sent. Make a new one under Users")
        token = message.payload["token"]
        if await self._services.database.read(lambda db: credentials.find_pass(db, "link", token)):
            await send_letter(self._mailer, message.id, message.payload, self._services.public_url)

    def describe(self, payload: Json) -> str:
        return str(payload["purpose"])


class ResetRequests(Sender):
    """A request is looked into later, so that not even its timing shows who has an account."""

    kind = "reset_request"

    def __init__(self, services: Services, links: PasswordLinks) -> None:
        self._services = services
        self._links = links
        self._passwords = Passwords(services.database, services.keyring)

    async def add(self, email: str, address: str) -> None:
        login = login_for(email)
        await self._passwords.take_reset(login, address)
        request = {"login": login, "address": address, "locale": current_language.get()}
        outbox = self._services.outbox
        await self._services.database.write(lambda db: outbox.add(db, self.kind, "", request))
        outbox.wake()

    async def send(self, message: Message) -> None:
        pass

    def record(self, connection: Connection, message: Message, outcome: Outcome) -> None:
        """Earlier links stay, since anyone can ask. Whoever has no password gets none this way."""
        request = message.payload
        found = users.with_login(connection, request["login"])
        for user in [each for each in found if each.password_hash and not each.disabled][:MAX_ACCOUNTS]:
            token = credentials.add_pass(connection, "link", user.id, RESET_SECONDS)[1]
            self._links.queue(connection, user, token, by_visitor=True, locale=request["locale"])
            audit.record(
                connection, as_asker(user), "password.forgotten", user.login, address=request["address"]
            )
