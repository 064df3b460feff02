"""Queries on users."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from trunkline.core.askers import ADMIN, DELEGATED, Asker
from trunkline.core.errors import NotFound
from trunkline.core.requests import new_id
from trunkline.core.words import folded, search_terms
from trunkline.store.groups import GROUP_NAMES
from trunkline.store.inserts import insert_new
from trunkline.store.tables.accounts import removed_users, users
from trunkline.store.threads import AnyRow

_ID_LENGTH = 32
_USERS = select(users, GROUP_NAMES)
_ACCOUNT = select(users.c.id).where(users.c.id == bindparam("account"))
_REMOVAL = select(removed_users.c.id).where(
    removed_users.c.id == bindparam("account"), removed_users.c.tenant == bindparam("tenant")
)
NOT_REMOVED = _ACCOUNT.with_for_update(read=True, key_share=True).exists() | ~(
    _ACCOUNT.exists() | _REMOVAL.exists()
)
"""The account is there, or there never was one. Its removal waits for the transaction that checks this."""


def acts_through(column: ColumnElement[str], user_id: str) -> ColumnElement[bool]:
    """Match the user, and the users of another hub that calls with one of their keys."""
    return (column == user_id) | column.startswith(user_id + DELEGATED, autoescape=True)


def address_of(user_id: ColumnElement[str]) -> ColumnElement[str]:
    """Return a column for the e-mail of the user in a record, even if they were removed since.

    Someone who acts through an account goes by that account's.
    """
    ids = [user_id, func.substr(user_id, 1, _ID_LENGTH)]
    present = select(func.coalesce(users.c.email, users.c.user_name)).where(users.c.id.in_(ids))
    removed = select(removed_users.c.email).where(removed_users.c.id.in_(ids))
    return func.coalesce(present.scalar_subquery(), removed.scalar_subquery())


def add_user(connection: Connection, **values: Any) -> AnyRow | None:
    """Add a user, or return None if the login or the subject is taken."""
    user_id = new_id()
    row = values | {"id": user_id, "disabled": False, "created": time.time()}
    connection.execute(insert_new(connection, users), row)
    return find_user(connection, id=user_id)


def find_user(connection: Connection, **values: str | None) -> AnyRow | None:
    wanted = [users.c[name] == value for name, value in values.items()]
    return connection.execute(_USERS.where(*wanted).limit(1)).first()


def is_shut_out(connection: Connection, user: Asker) -> bool:
    """Say whether the account that answers for a user is disabled or removed."""
    if account := find_user(connection, tenant=user.tenant, id=user.account_id):
        return bool(account.disabled)
    return connection.scalar(_REMOVAL, {"account": user.account_id, "tenant": user.tenant}) is not None


def get_user(connection: Connection, tenant: str | None, user_id: str) -> AnyRow:
    if user := find_user(connection, tenant=tenant, id=user_id):
        return user
    raise NotFound("There is no such user.")


def with_login(connection: Connection, login: str) -> Sequence[AnyRow]:
    """List the users with this login, in every tenant."""
    return connection.execute(_USERS.where(users.c.login == login).order_by(users.c.tenant)).all()


def list_users(
    connection: Connection, tenant: str | None, words: str, after: str, limit: int | None
) -> Sequence[AnyRow]:
    """List the users of one tenant or, with None, of all."""
    wanted = [users.c.id > after]
    if tenant is not None:
        wanted.append(users.c.tenant == tenant)
    if terms := search_terms(words):
        # Neither database folds the case of every script.
        names = select(*users.c["id", "email", "user_name"]).where(*wanted).order_by(users.c.id)
        found = (
            user_id
            for user_id, email, user_name in connection.execute(names).all()
            if all(term in folded(f"{email or ''} {user_name or ''}") for term in terms)
        )
        wanted = [users.c.id.in_(list(islice(found, limit)))]
    return connection.execute(_USERS.where(*wanted).order_by(users.c.id).limit(limit)).all()


def tenants(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(users.c.tenant).distinct().order_by(users.c.tenant)).all()


def roles_held(connection: Connection, tenant: str | None) -> Sequence[str]:
    return connection.scalars(select(users.c.role).where(users.c.tenant == tenant).distinct()).all()


def has_admin(connection: Connection) -> bool:
    return find_user(connection, role=ADMIN) is not None


def change_user(connection: Connection, user: AnyRow, **values: Any) -> AnyRow:
    if values:
        connection.execute(update(users).where(users.c.id == user.id).values(values))
    return get_user(connection, user.tenant, user.id)


def remove_user(connection: Connection, user: AnyRow) -> None:
    """Remove the user with their keys and sessions, and note that their threads are to be erased."""
    if connection.execute(delete(users).where(users.c.id == user.id)).rowcount:
        row = {"id": user.id, "tenant": user.tenant, "removed": time.time(), "erased": False}
        row |= {"email": user.email or user.user_name, "subject": user.subject, "object_id": user.object_id}
        connection.execute(insert(removed_users), row)


def join_user(connection: Connection, tenant: str | None, subject: str, **values: str) -> AnyRow | None:
    """Give the user with this login or id to an identity provider, unless one has them already."""
    free = update(users).filter_by(tenant=tenant, subject=None, **values)
    user_id = connection.scalar(free.values(subject=subject).returning(users.c.id))
    return find_user(connection, id=user_id) if user_id else None
