"""Queries for a company's directory, which reads and writes a tenant's users and groups."""

from collections.abc import Collection, Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, func, select, update

from trunkline.core.askers import ADMIN
from trunkline.store.tables.accounts import groups, memberships, removed_users, users
from trunkline.store.threads import AnyRow
from trunkline.store.users import find_user

MAX_LISTED_IDS = 1000


def _named(user_name: str) -> ColumnElement[bool]:
    """A user whom no directory has written goes by their verified address, or else by their id."""
    unwritten = users.c.user_name.is_(None)
    by_id = (users.c.id == user_name) & users.c.login.is_(None)
    return (users.c.user_name == user_name) | (unwritten & (users.c.login == user_name)) | (unwritten & by_id)


def find_users(
    connection: Connection,
    tenant: str | None,
    user_name: str | None = None,
    start: int = 0,
    limit: int | None = None,
    mentioning: Collection[str] = (),
) -> Sequence[AnyRow]:
    """`mentioning` keeps those whose profile, or else whose address, holds each text in any case."""
    query = select(users).where(users.c.tenant == tenant)
    known = func.coalesce(users.c.profile, users.c.login)
    query = query.where(*(known.icontains(text, autoescape=True) for text in mentioning))
    if user_name is not None:
        query = query.where(_named(user_name))
    return connection.execute(query.order_by(users.c.id).offset(start).limit(limit)).all()


def count_users(connection: Connection, tenant: str | None) -> int:
    return connection.scalar(select(func.count()).where(users.c.tenant == tenant)) or 0


def join_user(connection: Connection, tenant: str | None, external_id: str, subject: str) -> AnyRow | None:
    """Give the one user with this `externalId` to an identity provider, unless one has them already."""
    mentioning = users.c.profile.contains(external_id, autoescape=True)
    rows = connection.execute(select(*users.c["id", "profile"]).where(users.c.tenant == tenant, mentioning))
    ids = [row.id for row in rows if orjson.loads(row.profile).get("externalId") == external_id]
    if len(ids) != 1:
        return None
    connection.execute(update(users).filter_by(id=ids[0], subject=None).values(subject=subject))
    return find_user(connection, id=ids[0], subject=subject)


def last_removal(
    connection: Connection, tenant: str | None, subject: str, object_id: str | None
) -> float | None:
    """Return when the account of a provider's user was last removed, if it ever was."""
    theirs = (removed_users.c.subject == subject) | (removed_users.c.object_id == (object_id or ""))
    latest = select(func.max(removed_users.c.removed)).where(removed_users.c.tenant == tenant, theirs)
    removed: float | None = connection.scalar(latest)
    return removed


def lock_users(connection: Connection, tenant: str | None, user_id: str) -> Sequence[AnyRow]:
    """Lock the user and the tenant's admins, so that two changes cannot each count on the other's admin."""
    query = select(users).where(users.c.tenant == tenant, (users.c.role == ADMIN) | (users.c.id == user_id))
    return connection.execute(query.order_by(users.c.id).with_for_update(key_share=True)).all()


def lasting_memberships(
    connection: Connection, tenant: str | None, column: str, ids: Collection[str]
) -> Sequence[AnyRow]:
    """List at least the memberships whose `column` is among `ids`, without those that only a token gave."""
    query = select(*memberships.c["user_id", "group_id"], groups.c.name).join_from(memberships, groups)
    query = query.where(groups.c.tenant == tenant, ~memberships.c.claimed)
    if len(ids) <= MAX_LISTED_IDS:
        query = query.where(memberships.c[column].in_(ids))
    return connection.execute(query.order_by(*memberships.primary_key)).all()


def names_of(connection: Connection, tenant: str | None, user_ids: Collection[str]) -> dict[str, str]:
    name = func.coalesce(users.c.email, users.c.user_name, users.c.id)
    query = select(users.c.id, name).where(users.c.tenant == tenant, users.c.id.in_(user_ids))
    return {row[0]: row[1] for row in connection.execute(query)}
