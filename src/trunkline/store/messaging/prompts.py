"""Queries on the messages that have an approval's buttons."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, select, update

from trunkline.core.events import Json
from trunkline.store.approvals import OFFERS
from trunkline.store.engine.prepared import Prepared
from trunkline.store.inserts import upsert
from trunkline.store.tables.messaging import prompts
from trunkline.store.tables.threads import approvals
from trunkline.store.threads import AnyRow

_DOORS = Prepared(
    select(prompts.c.door).distinct().join(approvals).where(approvals.c.thread_id == bindparam("thread"))
)


def approval(connection: Connection, approval_id: str) -> AnyRow | None:
    """Find an approval, and keep it from being deleted during this transaction."""
    query = OFFERS.where(approvals.c.id == approval_id)
    return connection.execute(query.with_for_update(read=True, key_share=True, of=approvals)).first()


def put(connection: Connection, key: Json, sealed: str) -> None:
    upsert(connection, prompts, key, {"sealed": sealed})


def of_thread(connection: Connection, thread_id: str) -> Sequence[AnyRow]:
    """List the thread's approvals once for each prompt, with its `door`, `reader` and `sealed`."""
    query = OFFERS.add_columns(prompts.c.door, prompts.c.user_id.label("reader"), prompts.c.sealed)
    query = query.join_from(approvals, prompts).where(approvals.c.thread_id == thread_id)
    return connection.execute(query).all()


def doors_in(connection: Connection, thread_id: str) -> list[str]:
    """List the doors that have a prompt for one of the thread's approvals."""
    return [door for (door,) in _DOORS(connection, {"thread": thread_id}).fetchall()]


def replace(connection: Connection, key: Json, before: str, sealed: str | None) -> None:
    """Change a prompt, or with None delete it, unless a click has changed it meanwhile."""
    change = delete(prompts) if sealed is None else update(prompts).values(sealed=sealed)
    connection.execute(change.filter_by(**key, sealed=before))
