"""Queries on who is to be notified, and on the alerts that were raised."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from trunkline.core.askers import ADMIN, Asker
from trunkline.store.groups import GROUP_NAMES
from trunkline.store.inserts import insert_new
from trunkline.store.tables.accounts import groups, memberships, passes, removed_users, users
from trunkline.store.tables.outbox import alerts
from trunkline.store.tables.threads import approvals, threads, turns
from trunkline.store.threads import OWNED, AnyRow, owner

ALERT_SECONDS = 62 * 24 * 3600
"""How long an alert is remembered, which is past the end of its budget's month."""


def holders(connection: Connection, tenant: str, role: str, except_id: str, limit: int) -> Sequence[AnyRow]:
    """List the enabled users with that role or group. Those who signed in last come first."""
    members = (
        select(memberships.c.user_id).join(groups).where(groups.c.tenant == tenant, groups.c.name == role)
    )
    holds = users.c.role == role
    if role != ADMIN:
        holds |= users.c.id.in_(members)
    signed_in = select(func.max(passes.c.created)).filter_by(user_id=users.c.id, kind="session")
    query = select(users, GROUP_NAMES).where(users.c.tenant == tenant, holds)
    query = query.where(~users.c.disabled, users.c.id != except_id)
    query = query.order_by(signed_in.scalar_subquery().desc().nulls_last(), users.c.id)
    return connection.execute(query.limit(limit)).all()


def is_removed(connection: Connection, user_id: str) -> bool:
    return connection.scalar(select(removed_users.c.id).filter_by(id=user_id)) is not None


def latest_job(connection: Connection, user: Asker) -> str | None:
    thread = select(threads.c.id).where(OWNED).order_by(threads.c.updated.desc()).limit(1)
    query = select(turns.c.job).where(turns.c.thread_id == thread.scalar_subquery())
    job: str | None = connection.scalar(query.order_by(turns.c.position.desc()).limit(1), owner(user))
    return job


def pending_until(connection: Connection, approval_id: str) -> float | None:
    """Return when an approval expires, or None if it was decided, withdrawn or deleted."""
    query = select(approvals.c.expires).filter_by(id=approval_id, state="pending")
    expires: float | None = connection.scalar(query)
    return expires


def raise_alert(connection: Connection, tenant: str, name: str) -> bool:
    """Return whether the alert is new. Of the replicas that raise one together, one is told so."""
    row = {"tenant": tenant, "name": name, "seen": time.time()}
    return connection.execute(insert_new(connection, alerts), row).first() is not None


def alert_seen(connection: Connection, tenant: str, name: str) -> float | None:
    seen: float | None = connection.scalar(select(alerts.c.seen).filter_by(tenant=tenant, name=name))
    return seen


def renew_alert(connection: Connection, tenant: str, name: str, seen: float) -> bool:
    """Note that its cause was seen again. Returns False if another replica has just done so."""
    renewal = update(alerts).filter_by(tenant=tenant, name=name, seen=seen).values(seen=time.time())
    return connection.execute(renewal).rowcount == 1


def drop_old_alerts(connection: Connection) -> None:
    connection.execute(delete(alerts).where(alerts.c.seen < time.time() - ALERT_SECONDS))
