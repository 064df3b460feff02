"""Queries on users."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, update

from trunkline.core.askers import ADMIN
from trunkline.core.errors import NotFound
from trunkline.core.requests import new_id
from trunkline.store.inserts import insert_new
from trunkline.store.tables.accounts import users
from trunkline.store.tables.threads import threads
from trunkline.store.threads import AnyRow, erase_threads


def acts_through(column: ColumnElement[str], user_id: str) -> ColumnElement[bool]:
    """The user, and the users of an upper hub that calls with one of their keys."""
    return (column == user_id) | column.startswith(f"{user_id}/", autoescape=True)


def add_user(connection: Connection, **values: Any) -> AnyRow | None:
    """None if the login or the subject is taken."""
    user_id = new_id()
    row = values | {"id": user_id, "disabled": False, "created": time.time()}
    connection.execute(insert_new(connection, users), row)
    return find_user(connection, id=user_id)


def find_user(connection: Connection, **values: str | None) -> AnyRow | None:
    return connection.execute(select(users).filter_by(**values).limit(1)).first()


def get_user(connection: Connection, tenant: str | None, user_id: str) -> AnyRow:
    if user := find_user(connection, tenant=tenant, id=user_id):
        return user
    raise NotFound("There is no such user.")


def with_login(connection: Connection, login: str) -> Sequence[AnyRow]:
    """In every tenant."""
    return connection.execute(select(users).where(users.c.login == login).order_by(users.c.tenant)).all()


def list_users(
    connection: Connection, tenant: str | None, words: str, after: str, limit: int | None
) -> Sequence[AnyRow]:
    """Of one tenant, or of all."""
    query = select(users).where(users.c.id > after).order_by(users.c.id).limit(limit)
    if tenant is not None:
        query = query.where(users.c.tenant == tenant)
    if words:
        query = query.where(users.c.email.icontains(words, autoescape=True))
    return connection.execute(query).all()


def has_admin(connection: Connection) -> bool:
    return find_user(connection, role=ADMIN) is not None


def change_user(connection: Connection, user: AnyRow, **values: Any) -> AnyRow:
    if values:
        connection.execute(update(users).where(users.c.id == user.id).values(values))
    return get_user(connection, user.tenant, user.id)


def remove_user(connection: Connection, user: AnyRow) -> None:
    """With their threads, keys, sessions and links."""
    erase_threads(connection, (threads.c.tenant == user.tenant) & acts_through(threads.c.user_id, user.id))
    connection.execute(delete(users).where(users.c.id == user.id))


def join_user(connection: Connection, tenant: str | None, login: str, subject: str) -> AnyRow | None:
    """Give the user with this login to an identity provider, unless one has them already."""
    free = update(users).where(users.c.tenant == tenant, users.c.login == login, users.c.subject.is_(None))
    return connection.execute(free.values(subject=subject).returning(users)).first()
