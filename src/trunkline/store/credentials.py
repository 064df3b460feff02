"""Queries on API keys, sessions and one-time links. Each is a pass, and only its hash is stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, bindparam, delete, func, insert, select, update

from trunkline.core.requests import new_id
from trunkline.store.engine.prepared import Prepared
from trunkline.store.groups import GROUP_NAMES
from trunkline.store.tables.accounts import passes, users
from trunkline.store.threads import AnyRow

PassKind = Literal["key", "session", "link", "pending", "messaging", "messaging_code"]

KEY_PREFIX = "tl_"

# A revoked key is dead whatever a replica's clock says.
_LIVE = passes.c.expires.is_(None) | ((passes.c.kind != "key") & (passes.c.expires > bindparam("now")))
_VALID = _LIVE & (passes.c.valid_until.is_(None) | (passes.c.valid_until > bindparam("now")))
_NAMED = (passes.c.hash == bindparam("hashed")) & (passes.c.kind == bindparam("of_kind")) & _VALID
_HOLDER = Prepared(
    select(passes.c.id, passes.c.sealed, *users.c["id", "tenant", "email", "role", "attributes"], GROUP_NAMES)
    .join_from(passes, users)
    .where(_NAMED, ~users.c.disabled)
)


class Holder(NamedTuple):
    pass_id: str
    sealed: str | None
    id: str
    tenant: str
    email: str | None
    role: str
    attributes: str
    groups: str | None


def hashed(secret: str) -> str:
    """A quick hash is enough, since these secrets are 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _named(kind: PassKind, secret: str) -> dict[str, Any]:
    return {"hashed": hashed(secret), "of_kind": kind, "now": time.time()}


def add_pass(
    connection: Connection, kind: PassKind, user_id: str | None, seconds: float | None = None, **values: Any
) -> tuple[str, str]:
    """Store a new pass, and return its id and its secret, which is random unless it is given."""
    secret = values.pop("secret", None) or secrets.token_hex(32)
    if kind == "key":
        values["hint"] = secret[-4:]
        secret = KEY_PREFIX + secret
    pass_id = new_id()
    now = time.time()
    row = {"id": pass_id, "hash": hashed(secret), "kind": kind, "user_id": user_id, "created": now}
    connection.execute(insert(passes), values | row | {"expires": seconds and now + seconds})
    return pass_id, secret


def holder(connection: Connection, kind: PassKind, secret: str) -> Holder | None:
    rows = _HOLDER(connection, _named(kind, secret)).fetchall()
    return Holder(*rows[0]) if rows else None


def find_pass(connection: Connection, kind: PassKind, secret: str) -> AnyRow | None:
    return connection.execute(select(passes).where(_NAMED), _named(kind, secret)).first()


def drop_pass(connection: Connection, kind: PassKind, secret: str) -> bool:
    """Return whether this transaction was the one to delete it."""
    return connection.execute(delete(passes).where(_NAMED), _named(kind, secret)).rowcount == 1


def drop_passes(connection: Connection, user_id: str | None, *kinds: PassKind) -> Sequence[str]:
    """Delete them and return their hashes. Of two transactions that race for one, the first gets it."""
    theirs = delete(passes).where(passes.c.user_id == user_id, passes.c.kind.in_(kinds))
    return connection.scalars(theirs.returning(passes.c.hash)).all()


def drop_expired(connection: Connection) -> None:
    """Revoked keys stay, so that usage can name them."""
    connection.execute(delete(passes).where(passes.c.kind != "key", passes.c.expires < time.time()))


def key_label(key_id: ColumnElement[str]) -> ColumnElement[str]:
    """Return a column for what a key is called everywhere. It is null once the key's owner is removed."""
    key = passes.alias()
    owner = users.alias()
    name = func.coalesce(func.nullif(key.c.name, ""), "Unnamed key", type_=Text)
    address = func.coalesce(owner.c.email, owner.c.user_name, owner.c.id)
    label = name + " …" + key.c.hint + " (" + address + ")"
    return select(label).where(key.c.id == key_id, owner.c.id == key.c.user_id).scalar_subquery()


def list_keys(
    connection: Connection, tenant: str | None = None, user_id: str | None = None, key_id: str | None = None
) -> Sequence[AnyRow]:
    """List the keys that match all that is given, oldest first."""
    shown = *passes.c["id", "name", "hint", "user_id", "created"], passes.c.expires.label("revoked")
    query = select(*shown, passes.c.valid_until.label("expires"), users.c.email, users.c.tenant).join_from(
        passes, users
    )
    query = query.add_columns(key_label(passes.c.id).label("label"))
    for column, value in ((users.c.tenant, tenant), (users.c.id, user_id), (passes.c.id, key_id)):
        if value is not None:
            query = query.where(column == value)
    return connection.execute(query.where(passes.c.kind == "key").order_by(passes.c.created)).all()


def revoke_key(connection: Connection, key_id: str) -> None:
    connection.execute(update(passes).where(passes.c.id == key_id).values(expires=time.time()))


def revoke_keys_of(connection: Connection, user_id: str) -> None:
    theirs = update(passes).filter_by(user_id=user_id, kind="key", expires=None)
    connection.execute(theirs.values(expires=time.time()))
