"""Which account a user of Slack or Teams acts as."""

from dataclasses import dataclass

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import Forbidden, NotFound
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.accounts.people import DEFAULT_ROLE, as_asker, login_for
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.services import Services
from trunkline.store import audit, users
from trunkline.store.messaging import conversations, links
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


@dataclass(frozen=True, slots=True)
class Person:
    """A platform's verified user, and what the platform vouches for."""

    door: str
    tenant: str
    id: str
    address: Json
    """How the door reaches them."""
    name: str
    is_member: bool
    email: str | None = None
    directory_id: str | None = None
    object_id: str | None = None


@dataclass(frozen=True, slots=True)
class Contact:
    """What a door needs to find an account's owner."""

    address: Json | None
    email: str | None
    directory_id: str | None
    object_id: str | None


class Links:
    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._has_accounts = services.config.auth.mode != "none"

    async def identify(self, person: Person) -> Asker | None:
        """Find the person's account, as it is now. Raises `Forbidden` if it is disabled."""
        if not self._has_accounts:
            return _without_account(person)
        link, account = await self._database.read(lambda db: _link_and_account(db, person))
        if link and link.method == "matched" and (account and account.id) != link.user_id:
            await self._database.write(lambda db: conversations.drop_all(db, person.door, person.id))
        if account is None:
            return None
        if account.disabled:
            raise Forbidden(_("Your account is disabled. Ask an admin."))
        if link is None or link.user_id != account.id:
            await self._database.write(lambda db: store_link(db, person, as_asker(account), "matched"))
        elif link.address != (address := encode(person.address)):
            await self._database.write(lambda db: links.change(db, person.door, person.id, address=address))
        return as_asker(account)

    async def contact(self, door: str, user: Asker) -> Contact | None:
        """Return None if the user has unlinked, and so wants to hear nothing there."""

        def read(connection: Connection) -> Contact | None:
            account = users.find_user(connection, tenant=user.tenant, id=user.id)
            found = links.find(connection, user.tenant, door=door, user_id=user.id)
            live = [link for link in found if link.method != "removed"]
            if account is None or (found and not live):
                return None
            address = orjson.loads(live[0].address) if live else None
            return Contact(address, account.login, account.directory_id, account.object_id)

        return await self._database.read(read)

    async def list_for(self, user: Asker) -> list[Json]:
        """List the user's own links or, for an admin, the tenant's."""
        found = await self._database.read(lambda db: _visible_to(db, user))
        shown = ("door", "person", "name", "user_id", "email", "method", "created")
        return [{name: getattr(link, name) for name in shown} for link in found]

    async def unlink(self, user: Asker, door: str, person_id: str) -> None:
        """End a link. From then on the person must sign in, even if their address matches an account."""

        def write(connection: Connection) -> None:
            if not (found := _visible_to(connection, user, door=door, person=person_id)):
                raise NotFound(_("There is no such link."))
            links.change(connection, door, person_id, method="removed")
            conversations.drop_all(connection, door, person_id)
            audit.record(
                connection, user, "messaging.unlinked", found[0].email or "", door=door, id=person_id
            )

        await self._database.write(write)


def store_link(connection: Connection, person: Person, user: Asker, method: str) -> None:
    """Replies to what the person asked under another account no longer reach them."""
    earlier = links.of_person(connection, person.tenant, person.door, person.id)
    if earlier is None or earlier.user_id != user.id:
        conversations.drop_all(connection, person.door, person.id)
    values = {"name": person.name.replace("\0", ""), "address": encode(person.address)}
    links.put(connection, person.door, person.id, user_id=user.id, method=method, **values)
    details = {"door": person.door, "id": person.id, "method": method}
    audit.record(connection, user, "messaging.linked", user.email or user.id, **details)


def _visible_to(connection: Connection, user: Asker, **values: str) -> list[AnyRow]:
    if user.role != ADMIN:
        values["user_id"] = user.id
    return [link for link in links.find(connection, user.tenant, **values) if link.method != "removed"]


def _link_and_account(connection: Connection, person: Person) -> tuple[links.Link | None, AnyRow | None]:
    """A match is made anew each time, since an address can change hands and a member become a guest."""
    link = links.of_person(connection, person.tenant, person.door, person.id)
    if link is None or link.method == "matched":
        return link, _matching_account(connection, person)
    return link, users.find_user(connection, id=link.user_id) if link.method == "confirmed" else None


def _matching_account(connection: Connection, person: Person) -> AnyRow | None:
    if not person.is_member:
        return None
    ids = {"directory_id": person.directory_id, "object_id": person.object_id}
    if all(ids.values()) and (account := users.find_user(connection, tenant=person.tenant, **ids)):
        return account
    if not person.email:
        return None
    account = users.find_user(connection, tenant=person.tenant, login=login_for(person.email))
    # The directory knows this account as someone else, so the address has changed hands.
    is_anothers = account and person.directory_id and account.directory_id == person.directory_id
    return None if is_anothers else account


def _without_account(person: Person) -> Asker:
    """A hub with no accounts has one local user, an admin, whom nobody in a workspace may become."""
    if not person.is_member:
        raise Forbidden(_("Only full members of this workspace can ask here."))
    return Asker(f"{person.door}-{fingerprint(person.id)}", person.tenant, person.email, DEFAULT_ROLE)
