"""Queries on which account a platform's user acts as."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import upsert
from trunkline.store.tables.accounts import users
from trunkline.store.tables.messaging import links
from trunkline.store.threads import AnyRow
from trunkline.store.users import address_of


class Link(NamedTuple):
    user_id: str
    method: str
    address: str


_OF_PERSON = Prepared(
    select(*links.c[Link._fields])
    .filter_by(door=bindparam("door"), person=bindparam("person"))
    .join(users)
    .where(users.c.tenant == bindparam("tenant"))
)


def of_person(connection: Connection, tenant: str | None, door: str, person: str) -> Link | None:
    rows = _OF_PERSON(connection, {"tenant": tenant, "door": door, "person": person}).fetchall()
    return Link(*rows[0]) if rows else None


def find(connection: Connection, tenant: str | None, **values: str) -> Sequence[AnyRow]:
    """List the tenant's links that have these values, newest first, each with its account's `email`."""
    query = select(links, address_of(links.c.user_id).label("email")).filter_by(**values)
    of_tenant = links.c.user_id.in_(select(users.c.id).where(users.c.tenant == tenant))
    return connection.execute(query.where(of_tenant).order_by(links.c.created.desc())).all()


def put(connection: Connection, door: str, person: str, **values: str) -> None:
    upsert(connection, links, {"door": door, "person": person}, values | {"created": time.time()})


def change(connection: Connection, door: str, person: str, **values: str) -> None:
    connection.execute(update(links).filter_by(door=door, person=person).values(values))
