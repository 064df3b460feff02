"""Queries on what waits for a person's decision."""

import time
from collections.abc import Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, update

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.events import Approval, Json
from trunkline.core.records import load_record
from trunkline.store.engine.prepared import Prepared
from trunkline.store.tables.threads import approvals
from trunkline.store.threads import AnyRow
from trunkline.store.users import acts_through, address_of

OFFERS = select(approvals, address_of(approvals.c.user_id).label("account"))
_PENDING = Prepared(
    select(approvals.c.shown)
    .where(
        approvals.c.thread_id == bindparam("thread"),
        approvals.c.state == "pending",
        approvals.c.expires > bindparam("now"),
    )
    .order_by(approvals.c.expires)
)


def _decided_by(user: Asker) -> ColumnElement[bool]:
    """Match a user's own actions, and other people's that need the user's role or one of their groups."""
    own = approvals.c.role.is_(None) & (approvals.c.user_id == user.id)
    qualified = approvals.c.role.is_not(None) if user.role == ADMIN else approvals.c.role.in_(user.roles)
    # Those who ask through this user's key, by way of another hub, do not count as other people.
    another = ~acts_through(approvals.c.user_id, user.id)
    return (approvals.c.tenant == user.tenant) & (own | (qualified & another))


def _waiting() -> ColumnElement[bool]:
    return (approvals.c.state == "pending") & (approvals.c.expires > time.time())


def add_approval(connection: Connection, row: Json) -> None:
    connection.execute(insert(approvals), row)


def waiting_for(connection: Connection, user: Asker) -> Sequence[AnyRow]:
    query = OFFERS.where(_decided_by(user), _waiting())
    return connection.execute(query.order_by(approvals.c.expires)).all()


def find_approval(connection: Connection, user: Asker, column: str, value: str) -> AnyRow | None:
    """Find one that is this user's to decide, by its id or its code. One that still waits comes first."""
    query = OFFERS.where(_decided_by(user), approvals.c[column] == value)
    return connection.execute(query.order_by(_waiting().desc())).first()


def find_own(connection: Connection, user: Asker, column: str, value: str) -> AnyRow | None:
    """Find one as `find_approval` does, but among those that this user asked for."""
    query = OFFERS.filter_by(tenant=user.tenant, user_id=user.id, **{column: value})
    return connection.execute(query.order_by(_waiting().desc())).first()


def of_thread(connection: Connection, thread_id: str) -> Sequence[AnyRow]:
    query = OFFERS.where(approvals.c.thread_id == thread_id)
    return connection.execute(query.order_by(approvals.c.expires)).all()


def waiting_in_thread(connection: Connection, thread_id: str) -> list[Approval]:
    rows = _PENDING(connection, {"thread": thread_id, "now": time.time()}).fetchall()
    return [load_record(Approval, orjson.loads(shown)) for (shown,) in rows]


def claim_approval(connection: Connection, approval_id: str, state: str) -> bool:
    """Return whether this was the one decision that counts."""
    claim = update(approvals).where(approvals.c.id == approval_id, _waiting())
    outcome = "running" if state == "approved" else None
    return connection.execute(claim.values(state=state, outcome=outcome, reason=None)).rowcount == 1


def withdraw_all(connection: Connection, tenant: str | None, user_id: str) -> Sequence[str]:
    """Withdraw all that a user has asked for and that still waits. Returns the ids."""
    theirs = (approvals.c.tenant == tenant) & acts_through(approvals.c.user_id, user_id)
    withdrawal = update(approvals).where(theirs, _waiting()).values(state="withdrawn")
    return connection.scalars(withdrawal.returning(approvals.c.id)).all()


def update_held(connection: Connection, approval_id: str, held: str) -> None:
    connection.execute(update(approvals).where(approvals.c.id == approval_id).values(held=held))


def conclude_approval(
    connection: Connection, approval_id: str, state: str, outcome: str, reason: str
) -> None:
    approved = update(approvals).where(approvals.c.id == approval_id, approvals.c.state == "approved")
    connection.execute(approved.values(state=state, outcome=outcome, reason=reason.replace("\0", "")))
