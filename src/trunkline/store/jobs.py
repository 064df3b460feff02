"""Queries on jobs. A job is a message's turn, with the later turns that go on with it."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from trunkline.core.askers import Asker
from trunkline.store.tables.threads import calls, turns
from trunkline.store.threads import AnyRow
from trunkline.store.turns import TurnClaim, extend_thread


def made_for_job(
    connection: Connection, thread_id: str, job_id: str
) -> tuple[Sequence[AnyRow], Sequence[str]]:
    """Return the job's calls to agents, and each of its turns' stored calls to the assistant's own tools."""
    of_job = (turns.c.thread_id == thread_id) & ((turns.c.id == job_id) | turns.c.job.contains(job_id))
    in_turns = calls.c.turn_id.in_(select(turns.c.id).where(of_job))
    sent = select(*calls.c["agent_key", "request", "outcome"]).where(calls.c.thread_id == thread_id, in_turns)
    own = select(turns.c.tool_calls).where(of_job, turns.c.tool_calls.is_not(None))
    return connection.execute(sent).all(), connection.scalars(own).all()


def bring_to_foreground(connection: Connection, user: Asker, claim: TurnClaim) -> int:
    """Queue a background turn behind all others of its thread. Return its new position."""
    position = extend_thread(connection, user, claim.thread_id)
    moved = update(turns).where(turns.c.id == claim.turn_id)
    connection.execute(moved.values(position=position, background=False))
    return position
