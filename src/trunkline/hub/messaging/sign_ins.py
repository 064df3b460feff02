"""Linking a platform's user to an account by signing in to the hub.

Whoever gets a link can forward it, and would gain the account of someone who confirms it. So the page names
the person. Where the workspace does not vouch for them, they must also bring back a code from that page.
"""

import secrets
from dataclasses import asdict
from urllib.parse import urlencode

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, Forbidden, NotFound
from trunkline.core.records import load_record
from trunkline.core.translation import _
from trunkline.hub.accounts.people import as_asker
from trunkline.hub.messaging.links import Person, store_link
from trunkline.hub.services import Services
from trunkline.store import credentials, users
from trunkline.store.messaging import links
from trunkline.store.schema import encode

PAGE_PATH = "/auth/messaging"
SIGN_IN_SECONDS = 600
CODE_DIGITS = 8


class SignIns:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._database = services.database
        self._vault = services.keyring.vault

    async def begin(self, person: Person) -> str:
        """Return the URL of a page that links this person, once."""
        sealed = self._vault.seal(encode(asdict(person)))
        _id, token = await self._database.write(
            lambda db: credentials.add_pass(db, "messaging", None, SIGN_IN_SECONDS, sealed=sealed)
        )
        return f"{self._services.public_url}{PAGE_PATH}?{urlencode({'token': token})}"

    async def describe(self, user: Asker, token: str) -> Person:
        """Say whom the user would link. This does not use the token up."""
        return await self._database.read(lambda db: self._person(db, user, token))

    async def confirm(self, user: Asker, token: str) -> str | None:
        """Make the link, or return the code with which the person can."""
        code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"

        def write(connection: Connection) -> str | None:
            person = self._person(connection, user, token)
            if not credentials.drop_pass(connection, "messaging", token):
                raise _used_up()
            if person.is_member and person.email:
                store_link(connection, person, user, "confirmed")
                return None
            secret = _code_secret(person, code)
            credentials.add_pass(connection, "messaging_code", user.id, SIGN_IN_SECONDS, secret=secret)
            return code

        return await self._database.write(write)

    async def finish(self, person: Person, code: str) -> Asker | None:
        """Make the link if this is the person's own code, and return the account."""

        def write(connection: Connection) -> Asker | None:
            secret = _code_secret(person, code)
            holder = credentials.holder(connection, "messaging_code", secret)
            if not (holder and credentials.drop_pass(connection, "messaging_code", secret)):
                return None
            store_link(connection, person, as_asker(holder), "confirmed")
            return as_asker(holder)

        return await self._database.write(write)

    def _person(self, connection: Connection, user: Asker, token: str) -> Person:
        if not (found := credentials.find_pass(connection, "messaging", token)):
            raise _used_up()
        person = load_record(Person, orjson.loads(self._vault.unseal(found.sealed)))
        if not users.find_user(connection, tenant=person.tenant, id=user.id):
            raise Forbidden(_("This link is for an account of another organisation."))
        for link in links.find(connection, person.tenant, door=person.door, user_id=user.id):
            if link.method != "removed" and link.person != person.id:
                raise Conflict(
                    _("Your account is already linked to {name}. Unlink that first.", name=link.name)
                )
        return person


def _code_secret(person: Person, code: str) -> str:
    return encode([person.door, person.id, code])


def _used_up() -> NotFound:
    return NotFound(_("This link has expired or was already used. Write to the assistant for a new one."))
