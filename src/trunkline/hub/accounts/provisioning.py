"""Users and groups as a company's directory keeps them. Each is a document of SCIM's attributes."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.blocking import compute
from trunkline.core.errors import BadInput, Conflict, TooLarge
from trunkline.core.events import Json
from trunkline.hub.accounts.directory import Directory, shut_out
from trunkline.hub.accounts.people import DEFAULT_ROLE, Email, GroupName, login_for
from trunkline.store import audit, credentials, groups, provisioning, users
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

MAX_PROFILE_CHARACTERS = 2**16
BATCH_MEMBERS = 1000

_EMAIL: TypeAdapter[str] = TypeAdapter(Email)
_NAME: TypeAdapter[str] = TypeAdapter(GroupName)


class Taken(Conflict):
    """Another user or group has that name or address."""


class Provisioning:
    """What one admin's key may do, all within that admin's tenant. It never gives or takes a role."""

    def __init__(self, directory: Directory, admin: Asker) -> None:
        self._directory = directory
        self._read = directory.database.read
        self._admin = admin
        self._tenant = admin.tenant

    async def count_users(self) -> int:
        return await self._read(lambda db: provisioning.count_users(db, self._tenant))

    async def users(self, start: int, limit: int) -> list[Json]:
        return await self._find(start=start, limit=limit)

    async def candidates(self, user_name: str | None, texts: Collection[str]) -> list[Json]:
        """List at least the users who have that name, if it is given, and each text in some attribute."""
        # Any other text is written differently in JSON, or has a case that the databases cannot fold.
        plain = [text for text in texts if re.fullmatch(r"[\w@.+-]+", text, re.ASCII)]
        return await self._find(user_name=user_name and login_for(user_name), mentioning=plain)

    async def user(self, user_id: str) -> Json:
        return await self._read(lambda db: self._document(db, users.get_user(db, self._tenant, user_id)))

    async def add_user(self, profile: Json) -> Json:
        """Someone who already has an account keeps it, so that leaving closes it."""
        marks = [{"login": address} for address in _addresses(profile)]
        if external_id := profile.get("externalId"):
            marks.insert(0, {"object_id": external_id})

        def write(connection: Connection) -> Json:
            self._check_name(connection, profile, self._signed_in_as(connection, external_id))
            for mark in marks:
                known = users.find_user(connection, tenant=self._tenant, **mark)
                if known and known.profile is None:
                    self._lock(connection, known.id)
                    return self._save(connection, known, {"active": True} | profile)
            user = users.add_user(connection, tenant=self._tenant, role=DEFAULT_ROLE, attributes="{}")
            assert user
            return self._save(connection, user, {"active": True} | profile, "user.added")

        return await self._write(write)

    async def change_user(self, user_id: str, edit: Callable[[Json], Json]) -> Json:
        """`edit` makes the new profile from the present document. It runs again if that changes meanwhile.

        It may be slow, so it runs outside the transaction, which on SQLite holds up every other write.
        """

        def read(connection: Connection) -> Json:
            user = users.get_user(connection, self._tenant, user_id)
            return self._document(connection, user) | _profile(user)

        def write(connection: Connection, seen: Json, profile: Json) -> Json | None:
            self._lock(connection, user_id)
            if read(connection) != seen:
                return None
            return self._save(connection, users.get_user(connection, self._tenant, user_id), profile)

        while True:
            seen = await self._read(read)
            if saved := await self._write(partial(write, seen=seen, profile=await compute(edit, seen))):
                return saved

    def check_may_leave(self, connection: Connection, user: AnyRow) -> None:
        """Nobody watches a directory's sync, so it must not shut out itself or the last admin."""
        who = user.email or user.id
        if user.id == self._admin.id:
            raise Conflict(
                f"{who} owns the key that makes this request. Give the directory another admin's key."
            )
        admins = [row for row in self._lock(connection, user.id) if row.role == ADMIN and not row.disabled]
        signing_in = [row.id for row in admins if row.password_hash or row.subject]
        if [user.id] in (signing_in, [row.id for row in admins]):
            raise Conflict(f"{who} is the last admin who can sign in. Make someone else an admin first.")

    async def groups(self) -> list[Json]:
        found = await self._read(lambda db: groups.list_groups(db, self._tenant))
        return [_group(group) for group in sorted(found, key=lambda group: group.id)]

    async def group(self, group_id: str) -> Json:
        return _group(await self._read(lambda db: groups.get_group(db, self._tenant, group_id)))

    async def members(self, group_ids: Collection[str]) -> dict[str, list[str]]:
        """Return the ids of each group's members."""
        found = await self._read(
            lambda db: provisioning.lasting_memberships(db, self._tenant, "group_id", group_ids)
        )
        members = defaultdict(list)
        for row in found:
            members[row.group_id].append(row.user_id)
        return members

    async def add_group(self, name: str, external_id: str | None, members: Collection[str]) -> Json:
        name = _checked_name("displayName", name)

        def write(connection: Connection) -> Json:
            if not (group := groups.add_group(connection, self._tenant, name, external_id)):
                raise Taken(f"There is already a group {name!r}.")
            changes = self._move_members(connection, group, members, ())
            audit.record(connection, self._admin, "group.added", name, **changes)
            return _group(group)

        return await self._write(write)

    async def change_group(
        self, group_id: str, values: Json, added: Collection[str], removed: Collection[str]
    ) -> Json:
        """Only differences are given, so that two changes at once both hold."""
        if "name" in values:
            values = values | {"name": _checked_name("displayName", values["name"])}

        def write(connection: Connection) -> Json:
            before = groups.get_group(connection, self._tenant, group_id)
            try:
                group = groups.change_group(connection, before, **values)
            except Conflict as error:
                raise Taken(str(error)) from None
            if changes := values | self._move_members(connection, group, added, removed):
                audit.record(connection, self._admin, "group.changed", before.name, **changes)
            return _group(group)

        return await self._write(write)

    async def remove_group(self, group_id: str) -> None:
        def write(connection: Connection) -> None:
            group = groups.get_group(connection, self._tenant, group_id)
            groups.remove_group(connection, group)
            audit.record(connection, self._admin, "group.removed", group.name)

        await self._write(write)

    async def _write(self, change: Callable[[Connection], Any]) -> Json:
        # A request that loses a race breaks a constraint. The second try then finds the cause.
        with suppress(IntegrityError):
            return dict(await self._directory.write(change) or {})
        return dict(await self._directory.write(change) or {})

    async def _find(self, **wanted: Any) -> list[Json]:
        return await self._read(
            lambda db: self._documents(db, provisioning.find_users(db, self._tenant, **wanted))
        )

    def _signed_in_as(self, connection: Connection, object_id: str | None) -> str | None:
        user = object_id and users.find_user(
            connection, tenant=self._tenant, object_id=object_id, profile=None
        )
        return user.id if user else None

    def _lock(self, connection: Connection, user_id: str) -> Sequence[AnyRow]:
        return provisioning.lock_users(connection, self._tenant, user_id)

    def _document(self, connection: Connection, user: AnyRow) -> Json:
        return self._documents(connection, [user])[0]

    def _documents(self, connection: Connection, rows: Sequence[AnyRow]) -> list[Json]:
        theirs = defaultdict(list)
        for row in provisioning.lasting_memberships(
            connection, self._tenant, "user_id", [r.id for r in rows]
        ):
            theirs[row.user_id].append({"value": row.group_id, "display": row.name})
        return [
            _shown(row) | {"id": row.id, "created": row.created, "groups": theirs[row.id]} for row in rows
        ]

    def _check_name(self, connection: Connection, profile: Json, user_id: str | None) -> str:
        name = login_for(_checked_name("userName", profile.get("userName")))
        if any(other.id != user_id for other in provisioning.find_users(connection, self._tenant, name)):
            raise Taken(f"There is already a user {profile['userName']}.")
        return name

    def _free_address(self, connection: Connection, user: AnyRow, profile: Json) -> str | None:
        """Nobody is given another user's address, since agents and the audit log would mix the two up."""
        addresses = _addresses(profile)
        for address in addresses:
            holders = [
                users.find_user(connection, tenant=self._tenant, **{column: address})
                for column in ("email", "login")
            ]
            if all(holder is None or holder.id == user.id for holder in holders):
                return address
        if addresses:
            raise Taken(f"Another user has the address {addresses[0]}.")
        return None

    def _save(
        self, connection: Connection, user: AnyRow, profile: Json, action: str = "user.changed"
    ) -> Json:
        before = _profile(user)
        is_active = profile.get("active", user.disabled_by_admin or not user.disabled)
        values: Json = {"profile": encode(profile), "disabled": bool(user.disabled_by_admin) or not is_active}
        if len(values["profile"]) > MAX_PROFILE_CHARACTERS:
            raise TooLarge(f"A user's attributes have at most {MAX_PROFILE_CHARACTERS:,} characters in all.")
        # What has not changed is not checked again, so nothing about it can hold up a deactivation.
        if action == "user.added" or profile.get("userName") != before["userName"]:
            values["user_name"] = self._check_name(connection, profile, user.id)
        elif user.user_name is None:
            values["user_name"] = login_for(profile["userName"])
        if _addresses(profile) != _addresses(before):
            address = self._free_address(connection, user, profile)
            if address or not user.password_hash:  # A password is of no use without an address.
                values |= {"email": address, "login": address}
        if values.get("login", user.login) != user.login:  # The old mailbox may go to someone else.
            credentials.drop_passes(connection, user.id, "link")
        if values["disabled"] and not user.disabled:
            self.check_may_leave(connection, user)
        if not is_active:
            shut_out(connection, self._admin, user)
            credentials.revoke_keys_of(connection, user.id)
        saved = users.change_user(connection, user, **values)
        if changed := sorted(name for name in {*before, *profile} if before.get(name) != profile.get(name)):
            details = {"disabled": saved.disabled} if saved.disabled != user.disabled else {}
            subject = saved.email or saved.user_name
            audit.record(connection, self._admin, action, subject, provisioned=changed, **details)
        return self._document(connection, saved)

    def _move_members(
        self, connection: Connection, group: AnyRow, added: Collection[str], removed: Collection[str]
    ) -> Json:
        """Return what the audit log is told. One id that is unknown must not hold up the others."""
        changes: dict[str, list[str]] = defaultdict(list)
        for word, move, given in (
            ("added", groups.add_members, sorted(added)),
            ("removed", groups.remove_members, sorted(removed)),
        ):
            for start in range(0, len(given), BATCH_MEMBERS):
                batch = given[start : start + BATCH_MEMBERS]
                move(connection, group, batch)
                names = provisioning.names_of(connection, self._tenant, batch)
                for user_id in batch:
                    changes[word if user_id in names else "unknown"].append(names.get(user_id, user_id))
        return dict(changes)


def _checked_name(attribute: str, name: object) -> str:
    try:
        return _NAME.validate_python(name)
    except ValidationError:
        raise BadInput(f"{attribute}: write one line of printable text, of at most 256 characters.") from None


def _addresses(profile: Json) -> list[str]:
    """Return the main one of the user's `emails`, and then their `userName`, where those are addresses."""
    emails = sorted(
        profile.get("emails", ()), key=lambda it: (not it.get("primary"), it.get("type") != "work")
    )
    addresses = []
    for text in (*(email.get("value") for email in emails[:1]), profile.get("userName")):
        with suppress(ValidationError):
            addresses.append(_EMAIL.validate_python(text))
    return list(dict.fromkeys(addresses))


def _shown(user: AnyRow) -> Json:
    return _profile(user) | ({"active": False} if user.disabled_by_admin else {})


def _profile(user: AnyRow) -> Json:
    """Return what the directory has said of a user. An admin's disabling them is no part of that."""
    if user.profile is None:
        # By an address that nobody has verified, a directory would give this account a colleague's groups.
        profile: Json = {"userName": user.login or user.id, "active": True}
        if user.login:
            profile["emails"] = [{"value": user.login, "type": "work", "primary": True}]
    else:
        profile = orjson.loads(user.profile)
    if "active" in profile and not user.disabled_by_admin:
        profile["active"] = not user.disabled
    return profile


def _group(group: AnyRow) -> Json:
    return {
        "id": group.id,
        "created": group.created,
        "displayName": group.name,
        "externalId": group.external_id,
    }
