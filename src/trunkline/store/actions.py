"""Queries on actions that wait for approval, and on specialists' memories."""

import time
from collections.abc import Callable
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from trunkline.core.errors import ToolError
from trunkline.core.events import Approval, Json
from trunkline.store.erasure import drop_rows
from trunkline.store.inserts import insert_new
from trunkline.store.schema import encode
from trunkline.store.tables.specialists import actions, memories
from trunkline.store.threads import AnyRow, keep_thread

_APPROVAL_FIELDS = ("id", "tool", "digest", "summary", "role", "fingerprint")
_THIS_MEMORY = (
    (memories.c.agent == bindparam("of_agent"))
    & (memories.c.asker == bindparam("of_asker"))
    & (memories.c.context_id == bindparam("of_context_id"))
)
_RECALL = select(memories.c.messages).where(_THIS_MEMORY)
_RECALL_LOCKED = _RECALL.with_for_update()
_REWRITE = update(memories).where(_THIS_MEMORY)


def recall(connection: Connection, key: Json, *, locked: bool = False) -> str | None:
    """Read the memory whose `agent`, `asker` and `context_id` are in `key`."""
    return connection.scalars(_RECALL_LOCKED if locked else _RECALL, _parameters(key)).first()


def take_memory(connection: Connection, key: Json) -> str | None:
    """Delete a memory, and return it."""
    take = delete(memories).where(_THIS_MEMORY).returning(memories.c.messages)
    return connection.scalars(take, _parameters(key)).first()


def _parameters(key: Json) -> Json:
    return {f"of_{name}": value for name, value in key.items()}


def remember(
    connection: Connection, key: Json, extend: Callable[[str | None], str], thread_id: str | None
) -> None:
    """Store `extend(what is stored now)`. The row is locked meanwhile, so no turn overwrites another."""
    if thread_id and not keep_thread(connection, thread_id):
        return
    latest = {"thread_id": thread_id, "updated": time.time()}
    row = key | latest | {"messages": extend(None)}
    if not connection.execute(insert_new(connection, memories), row).first():
        messages = extend(connection.scalar(_RECALL_LOCKED, _parameters(key)))
        connection.execute(_REWRITE, _parameters(key) | latest | {"messages": messages})


class Action(NamedTuple):
    approval: Approval
    snapshot: str | None
    state: str = "pending"


def add_action(
    connection: Connection, agent: str, asker: str, task_id: str, action: Action, thread_id: str | None
) -> None:
    if thread_id and not keep_thread(connection, thread_id):
        raise ToolError("The conversation was deleted, so nothing waits for approval.")
    approval = action.approval
    row = {name: getattr(approval, name) for name in _APPROVAL_FIELDS}
    row |= {
        "arguments": encode(approval.arguments),
        "labels": encode(approval.labels),
        "expires": approval.expires_at,
    }
    row |= {"agent": agent, "asker": asker, "task_id": task_id, "thread_id": thread_id}
    connection.execute(insert(actions).values(state=action.state, snapshot=action.snapshot, **row))


def _approval(row: AnyRow) -> Approval:
    shown = (row.id, row.tool, orjson.loads(row.arguments), row.digest, row.summary, row.expires, row.role)
    return Approval(*shown, fingerprint=row.fingerprint or "", labels=orjson.loads(row.labels or "{}"))


def find_action(connection: Connection, agent: str, asker: str, action_id: str) -> Action | None:
    row = connection.execute(select(actions).filter_by(agent=agent, asker=asker, id=action_id)).first()
    return Action(_approval(row), row.snapshot, row.state) if row else None


def waiting_actions(connection: Connection, agent: str, asker: str, task_id: str) -> list[Approval]:
    pending = select(actions).filter_by(agent=agent, asker=asker, task_id=task_id, state="pending")
    waiting = pending.where(actions.c.expires > time.time())
    return list(map(_approval, connection.execute(waiting.order_by(actions.c.id))))


def decide_action(connection: Connection, action_id: str, approve: bool, by: str) -> bool:
    """Return whether this was the one decision that counts."""
    claim = update(actions).where(actions.c.id == action_id, actions.c.state == "pending")
    state = "approved" if approve else "declined"
    return connection.execute(claim.values(state=state, decided_by=by, snapshot=None)).rowcount == 1


def withdraw_actions(connection: Connection, agent: str, asker: str, task_id: str) -> None:
    waiting = update(actions).filter_by(agent=agent, asker=asker, task_id=task_id, state="pending")
    connection.execute(waiting.values(state="declined", decided_by=asker, snapshot=None))


def forget_task(connection: Connection, context_id: str, task_id: str) -> None:
    connection.execute(delete(memories).where(memories.c.context_id == context_id))
    connection.execute(delete(actions).where(actions.c.task_id == task_id))


def forget_before(connection: Connection, moment: float) -> bool:
    """Delete one batch of what is that old. Returns whether more may be left."""
    more = drop_rows(connection, memories, memories.c.updated < moment)
    return more or drop_rows(connection, actions, actions.c.expires < moment)
