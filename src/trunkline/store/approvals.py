"""Queries on what waits for a person's decision."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, insert, select, update

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.events import Json
from trunkline.store.tables.threads import approvals
from trunkline.store.threads import AnyRow


def _decided_by(user: Asker) -> ColumnElement[bool]:
    """A user's own actions, and other people's that need the user's role."""
    own = approvals.c.role.is_(None) & (approvals.c.user_id == user.id)
    qualified = approvals.c.role.is_not(None) if user.role == ADMIN else approvals.c.role == (user.role or "")
    # Those who ask through this user's key, by way of another hub, do not count as other people.
    another = (approvals.c.user_id != user.id) & ~approvals.c.user_id.startswith(
        f"{user.id}/", autoescape=True
    )
    return (approvals.c.tenant == user.tenant) & (own | (qualified & another))


def _waiting() -> ColumnElement[bool]:
    return (approvals.c.state == "pending") & (approvals.c.expires > time.time())


def add_approval(connection: Connection, row: Json) -> None:
    """An agent may report an approval again while it still waits."""
    if connection.scalar(select(approvals.c.id).where(approvals.c.id == row["id"])) is None:
        connection.execute(insert(approvals), row | {"state": "pending"})


def waiting_for(connection: Connection, user: Asker) -> Sequence[AnyRow]:
    query = select(approvals).where(_decided_by(user), _waiting())
    return connection.execute(query.order_by(approvals.c.expires).limit(500)).all()


def find_approval(connection: Connection, user: Asker, column: str, value: str) -> AnyRow | None:
    """One that is this user's to decide, by its id or its code. One that still waits comes first."""
    query = select(approvals).where(_decided_by(user), approvals.c[column] == value)
    return connection.execute(query.order_by(_waiting().desc())).first()


def approval_states(connection: Connection, thread_id: str) -> dict[str, str]:
    rows = connection.execute(select(approvals).where(approvals.c.thread_id == thread_id))
    return {
        row.id: "expired" if row.state == "pending" and row.expires <= time.time() else row.state
        for row in rows
    }


def claim_approval(connection: Connection, approval_id: str, state: str) -> bool:
    """Whether this was the one decision that counts."""
    claim = update(approvals).where(approvals.c.id == approval_id, _waiting())
    return connection.execute(claim.values(state=state)).rowcount == 1


def reopen_approval(connection: Connection, approval_id: str) -> None:
    connection.execute(update(approvals).where(approvals.c.id == approval_id).values(state="pending"))
