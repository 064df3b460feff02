"""Queries on groups and their members."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, literal_column, select, update

from trunkline.core.errors import Conflict, NotFound
from trunkline.core.requests import new_id
from trunkline.store.inserts import insert_new, upsert
from trunkline.store.tables.accounts import groups, memberships, users
from trunkline.store.threads import AnyRow

# A name is one line of text, so a line break can part them.
GROUP_NAMES = (
    select(func.aggregate_strings(groups.c.name, literal_column("'\n'")))  # type: ignore[arg-type]
    .join_from(memberships, groups)
    .where(memberships.c.user_id == users.c.id)
    .correlate(users)
    .scalar_subquery()
    .label("groups")
)
"""A column for a query on users, which `names_in` reads."""


def names_in(column: str | None) -> tuple[str, ...]:
    return tuple(sorted(column.split("\n"))) if column else ()


def add_group(
    connection: Connection, tenant: str | None, name: str, external_id: str | None = None
) -> AnyRow | None:
    """Add a group with no members, or return None if the tenant has one of that name."""
    group_id = new_id()
    row = {"id": group_id, "tenant": tenant, "name": name, "external_id": external_id, "created": time.time()}
    connection.execute(insert_new(connection, groups), row)
    return find_group(connection, id=group_id)


def find_group(connection: Connection, **values: str | None) -> AnyRow | None:
    return connection.execute(select(groups).filter_by(**values).limit(1)).first()


def get_group(connection: Connection, tenant: str | None, group_id: str) -> AnyRow:
    if group := find_group(connection, tenant=tenant, id=group_id):
        return group
    raise NotFound("There is no such group.")


def list_groups(connection: Connection, tenant: str | None) -> Sequence[AnyRow]:
    """List the tenant's groups by name, each with its number of `members`."""
    size = select(func.count()).where(memberships.c.group_id == groups.c.id).scalar_subquery()
    query = select(groups, size.label("members")).where(groups.c.tenant == tenant)
    return connection.execute(query.order_by(groups.c.name)).all()


def change_group(connection: Connection, group: AnyRow, **values: Any) -> AnyRow:
    """Set its `name` or `external_id`. Its members keep it, except those whom a token gave the old name."""
    namesake = find_group(connection, tenant=group.tenant, name=values.get("name", group.name))
    if namesake and namesake.id != group.id:
        raise Conflict(f"There is already a group {namesake.name!r}.")
    if values.get("name", group.name) != group.name:
        connection.execute(delete(memberships).filter_by(group_id=group.id, claimed=True))
    if values:
        connection.execute(update(groups).where(groups.c.id == group.id).values(values))
    return get_group(connection, group.tenant, group.id)


def remove_group(connection: Connection, group: AnyRow) -> None:
    connection.execute(delete(groups).where(groups.c.id == group.id))


def members_of(connection: Connection, group: AnyRow) -> Sequence[AnyRow]:
    query = select(users).join(memberships).where(memberships.c.group_id == group.id)
    return connection.execute(query.order_by(users.c.id)).all()


def groups_of(connection: Connection, user_id: str) -> Sequence[AnyRow]:
    """List the user's groups by name, each with whether it is only `claimed`."""
    query = select(groups, memberships.c.claimed).join(memberships).where(memberships.c.user_id == user_id)
    return connection.execute(query.order_by(groups.c.name)).all()


def add_members(connection: Connection, group: AnyRow, user_ids: Collection[str]) -> None:
    """Add those of the users who are in the group's tenant. No token's claims can take this away."""
    known = select(users.c.id).where(users.c.tenant == group.tenant, users.c.id.in_(user_ids))
    for user_id in connection.scalars(known.order_by(users.c.id)).all():
        upsert(connection, memberships, {"user_id": user_id, "group_id": group.id}, {"claimed": False})


def remove_members(connection: Connection, group: AnyRow, user_ids: Collection[str]) -> None:
    theirs = delete(memberships).where(memberships.c.user_id.in_(user_ids))
    connection.execute(theirs.where(memberships.c.group_id == group.id))


def set_groups(connection: Connection, user: AnyRow, names: Collection[str], claimed: bool = False) -> None:
    """Make these the user's groups, adding those that the tenant lacks. `claimed` marks the new ones."""
    # Two changes of one user wait for each other, or the user would end up with the groups of both.
    connection.execute(select(users.c.id).where(users.c.id == user.id).with_for_update(key_share=True))
    named = select(groups.c.name, groups.c.id).where(groups.c.tenant == user.tenant, groups.c.name.in_(names))
    ids = {group.name: group.id for group in connection.execute(named)}
    if missing := sorted(set(names) - ids.keys()):
        new = [
            {"id": new_id(), "tenant": user.tenant, "name": name, "created": time.time()} for name in missing
        ]
        connection.execute(insert_new(connection, groups), new)
        ids = {group.name: group.id for group in connection.execute(named)}
    others = memberships.c.group_id.not_in(ids.values())
    connection.execute(delete(memberships).where(memberships.c.user_id == user.id, others))
    if rows := [{"user_id": user.id, "group_id": group_id, "claimed": claimed} for group_id in ids.values()]:
        connection.execute(insert_new(connection, memberships), rows)


def drop_unmapped(connection: Connection, mapped: Collection[str]) -> None:
    """Take away what tokens gave under a mapping that the operator has since removed."""
    unmapped = select(groups.c.id).where(groups.c.name.not_in(mapped))
    connection.execute(delete(memberships).where(memberships.c.claimed, memberships.c.group_id.in_(unmapped)))
