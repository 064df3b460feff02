"""Managing users and API keys. It needs only the database, so the command line uses it without a hub."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlalchemy import Connection

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.errors import BadInput, Conflict, NotFound
from trunkline.core.events import Json
from trunkline.core.versions import check_current
from trunkline.hub.accounts.people import (
    DEFAULT_ROLE,
    DEFAULT_TENANT,
    NewUser,
    UserChange,
    as_asker,
    listed,
    login_for,
)
from trunkline.net.caching import ExpiringCache
from trunkline.store import approvals, audit, credentials, groups, turns, users
from trunkline.store.database import Database
from trunkline.store.engine.notices import notify
from trunkline.store.records import DAY, as_dict
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

T = TypeVar("T")

TRUST_SECONDS = 1.0
LINK_SECONDS = 3 * 24 * 3600
MAX_KEYS = 100
MAX_KEY_DAYS = 3650
_CHANGED = "credentials"


def operator(tenant: str) -> Asker:
    """Return whoever runs the command line, as the audit log knows them."""
    return Asker("operator", tenant, role=ADMIN)


def setup_url(public_url: str, token: str) -> str:
    """The token is in the fragment, which reaches no server's log."""
    return f"{public_url.rstrip('/')}/setup#{token}"


class Directory:
    """An `admin` acts only in their own tenant: a user or key of another is `NotFound`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._recent: ExpiringCache[Asker] = ExpiringCache()
        database.notices.subscribe(_CHANGED, self._forget)

    def remembered(self, credential: tuple[str, str]) -> Asker | None:
        return self._recent.get(credential)

    async def recognise(
        self, credential: tuple[str, str], look_up: Callable[[Connection], Asker | None]
    ) -> Asker | None:
        """Trust what is found for a second: that is the longest that a change takes to hold elsewhere."""
        recent = self._recent
        until = time.time() + TRUST_SECONDS
        user = await self.database.read(look_up)
        return user and recent.put(credential, user, until)

    async def write(self, change: Callable[[Connection], T]) -> T:
        """Make a change that holds at once: in this process, and in others that hear of it."""

        def announced(connection: Connection) -> T:
            notify(connection, _CHANGED)
            return change(connection)

        result = await self.database.write(announced)
        self._forget()
        return result

    def _forget(self) -> None:
        self._recent = ExpiringCache()

    async def users(
        self, tenant: str | None, words: str = "", after: str = "", limit: int | None = None
    ) -> list[Json]:
        found = await self.database.read(lambda db: users.list_users(db, tenant, words, after, limit))
        return list(map(listed, found))

    async def get(self, admin: Asker, user_id: str) -> Json:
        return listed(await self.database.read(lambda db: users.get_user(db, admin.tenant, user_id)))

    async def tenants(self) -> Sequence[str]:
        return await self.database.read(users.tenants)

    async def usual_tenant(self) -> str:
        """Return the tenant that is meant when none is named. It is a new one only if there is no other."""
        tenants = await self.tenants()
        if not tenants or DEFAULT_TENANT in tenants:
            return DEFAULT_TENANT
        if len(tenants) > 1:
            raise BadInput(f"There are several tenants. Name one with --tenant: {', '.join(tenants[:20])}")
        return tenants[0]

    async def find(self, tenant: str, name: str) -> Asker:
        """Find a user by e-mail, by the name that their directory gave, or by id."""

        def read(connection: Connection) -> Asker:
            names = dict.fromkeys(("login", "email", "user_name"), login_for(name))
            for column, value in (names | {"id": name}).items():
                if user := users.find_user(connection, tenant=tenant, **{column: value}):
                    return as_asker(user)
            raise NotFound(f"The tenant {tenant!r} has no user {name!r}.")

        return await self.database.read(read)

    async def add(self, admin: Asker, new: NewUser) -> Json:
        def add(connection: Connection) -> Json:
            if user := add_user(connection, admin, new):
                return listed(user)
            raise Conflict(f"There is already a user {new.email}.")

        return await self.database.write(add)

    async def change(
        self, admin: Asker, user_id: str, change: UserChange, if_match: str | None = None
    ) -> Json:
        if user_id == admin.id and (change.disabled or change.role not in (None, ADMIN)):
            raise Conflict("You cannot disable or demote yourself. Ask another admin.")
        given = change.model_dump(exclude_none=True)
        values = change.model_dump(exclude_none=True, exclude={"groups"})
        if change.attributes is not None:
            values["attributes"] = encode(change.attributes)
        if change.disabled is not None:
            values["disabled_by_admin"] = change.disabled

        def write(connection: Connection) -> Json:
            user = users.get_user(connection, admin.tenant, user_id)
            # The update locks the row, so that no other change comes between the check and this one.
            user = users.change_user(connection, user, id=user.id)
            before = listed(user)
            check_current(if_match, before)
            previous = {f"previous_{key}": before[key] for key in given}
            if change.groups is not None:
                groups.set_groups(connection, user, change.groups)
            user = users.change_user(connection, user, **values)
            if change.disabled:
                shut_out(connection, admin, user)
            audit.record(connection, admin, "user.changed", user.email or user.id, **given, **previous)
            return listed(user)

        return await self.write(write)

    async def remove(
        self,
        admin: Asker,
        user_id: str,
        first: Callable[[Connection, AnyRow], None],
        if_match: str | None = None,
    ) -> Asker:
        """`first` runs in the same transaction, and may refuse."""
        if user_id == admin.id:
            raise Conflict("You cannot remove yourself. Ask another admin.")

        def write(connection: Connection) -> Asker:
            user = users.get_user(connection, admin.tenant, user_id)
            if if_match:  # The update locks the row.
                check_current(if_match, listed(users.change_user(connection, user, id=user.id)))
            first(connection, user)
            _withdraw_approvals(connection, admin, user)
            users.remove_user(connection, user)
            name = user.email or user.user_name or user.id
            audit.record(connection, admin, "user.removed", name, user_id=user.id)
            return as_asker(user)

        return await self.write(write)

    async def invite(
        self, admin: Asker, user_id: str, also: Callable[[Connection, AnyRow, str], None] | None = None
    ) -> str:
        """Return the token of a link by which the user chooses a password. It replaces any earlier link.

        `also` gets the user and the token, in the same transaction.
        """

        def write(connection: Connection) -> str:
            user = users.get_user(connection, admin.tenant, user_id)
            if user.subject and not user.password_hash:
                raise Conflict("That user signs in through an identity provider, and has no password here.")
            if not user.login:
                raise Conflict("That user has no e-mail address, which signing in by password needs.")
            if user.disabled:
                raise Conflict("That user is disabled. Enable them first.")
            credentials.drop_passes(connection, user.id, "link")
            audit.record(connection, admin, "user.invited", user.email or user.id)
            token = credentials.add_pass(connection, "link", user.id, LINK_SECONDS)[1]
            if also:
                also(connection, user, token)
            return token

        return await self.database.write(write)

    async def unlink_provider(self, admin: Asker, user_id: str) -> None:
        def write(connection: Connection) -> None:
            user = users.get_user(connection, admin.tenant, user_id)
            if not user.subject:
                raise Conflict("That user is not linked to an identity provider.")
            if user.id == admin.id and not user.password_hash:
                raise Conflict("You have no password, so you could not sign in again. Ask another admin.")
            kept = [group.name for group in groups.groups_of(connection, user.id) if not group.claimed]
            groups.set_groups(connection, user, kept)
            users.change_user(connection, user, subject=None, directory_id=None, object_id=None)
            credentials.drop_passes(connection, user.id, "session")
            audit.record(connection, admin, "user.unlinked", user.email or user.id)

        await self.write(write)

    async def keys(self, tenant: str | None, user_id: str | None = None) -> list[Json]:
        rows = await self.database.read(lambda db: credentials.list_keys(db, tenant, user_id))
        return list(map(as_dict, rows))

    async def create_key(self, user: Asker, name: str, days: float | None = None) -> Json:
        """Make a key for the user's own programs. This is the only time that `key` can be seen."""

        def write(connection: Connection) -> Json:
            if not (owner := users.find_user(connection, tenant=user.tenant, id=user.id)):
                raise Conflict("Only a user with an account can have keys, and this one needs none.")
            now = time.time()
            keys = credentials.list_keys(connection, user_id=user.id)
            if sum(not key.revoked and (key.expires or math.inf) > now for key in keys) >= MAX_KEYS:
                raise Conflict(f"A user can have {MAX_KEYS} keys. Revoke one first.")
            # A key that expires must not be a way to one that lasts longer.
            ends = [_end_of(days), *(key.expires for key in keys if key.id == user.key_id)]
            return _add_key(connection, user, owner, name, min(filter(None, ends), default=None))

        return await self.database.write(write)

    async def issue_key(
        self,
        tenant: str,
        email: str,
        role: str | None = None,
        name: str = "",
        in_groups: Sequence[str] = (),
        days: float | None = None,
    ) -> str:
        """Make a key on the operator's behalf. The user is added if need be, and never changed."""
        new = NewUser(email=email, role=role or DEFAULT_ROLE, groups=list(in_groups))
        actor = operator(tenant)

        def write(connection: Connection) -> str:
            add_user(connection, actor, new)
            owner = users.find_user(connection, tenant=tenant, login=new.email)
            assert owner
            if role and owner.role != new.role:
                raise Conflict(
                    f"{new.email} already has the role {owner.role!r} in {tenant!r}. "
                    "Leave --role out, or change it with: trunkline users set"
                )
            if missing := sorted(set(new.groups) - set(as_asker(owner).groups)):
                raise Conflict(
                    f"{new.email} is already a user of {tenant!r}, and not in the group {missing[0]!r}. "
                    "Leave --group out, or add it with: trunkline users set"
                )
            if owner.disabled:
                raise Conflict(f"{new.email} is disabled. Enable them with: trunkline users set --enable")
            return str(_add_key(connection, actor, owner, name, _end_of(days))["key"])

        return await self.database.write(write)

    async def revoke_key(self, actor: Asker, key_id: str) -> None:
        """Revoke one of the actor's own keys or, for an admin, any of the tenant's."""

        def write(connection: Connection) -> None:
            whose = None if actor.role == ADMIN else actor.id
            if not (found := credentials.list_keys(connection, actor.tenant, whose, key_id)):
                raise NotFound("There is no such key.")
            key = found[0]
            if not key.revoked:
                credentials.revoke_key(connection, key_id)
                audit.record(connection, actor, "key.revoked", key_id, name=key.name, user=key.email)

        await self.write(write)


def add_user(connection: Connection, admin: Asker, new: NewUser) -> AnyRow | None:
    """Return None if the tenant has that user already."""
    details = {"email": new.email, "login": new.email, "role": new.role, "attributes": encode(new.attributes)}
    if not (user := users.add_user(connection, tenant=admin.tenant, **details)):
        return None
    given = new.model_dump(exclude={"email"} if new.groups else {"email", "groups"})
    audit.record(connection, admin, "user.added", new.email, **given)
    groups.set_groups(connection, user, new.groups)
    return users.get_user(connection, user.tenant, user.id)


def shut_out(connection: Connection, admin: Asker, user: AnyRow) -> None:
    """End all that a user who is being disabled has under way."""
    credentials.drop_passes(connection, user.id, "session", "link")
    turns.ask_to_stop_all(connection, user.tenant, user.id)
    _withdraw_approvals(connection, admin, user)


def _withdraw_approvals(connection: Connection, admin: Asker, user: AnyRow) -> None:
    for approval_id in approvals.withdraw_all(connection, user.tenant, user.id):
        audit.record(connection, admin, "approval.withdrawn", approval_id, by="admin", asked_by=user.email)


def _end_of(days: float | None) -> float | None:
    if days is not None and not 0 < days <= MAX_KEY_DAYS:
        raise BadInput(f"A key that expires lasts for more than 0 and at most {MAX_KEY_DAYS} days.")
    return days and time.time() + days * DAY


def _add_key(connection: Connection, actor: Asker, owner: AnyRow, name: str, expires: float | None) -> Json:
    key_id, secret = credentials.add_pass(connection, "key", owner.id, name=name, valid_until=expires)
    details = {"expires": expires} if expires else {}
    audit.record(connection, actor, "key.created", key_id, name=name, user=owner.email, **details)
    return as_dict(credentials.list_keys(connection, key_id=key_id)[0]) | {"key": secret}
