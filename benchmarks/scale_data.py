"""Filling a database with sample conversations, by multiplying the real ones that it already has."""

from itertools import cycle

from sqlalchemy import insert, select, text

from trunkline.core.requests import new_id
from trunkline.store.engine.factory import make_engine
from trunkline.store.tables.accounts import users
from trunkline.store.tables.feedback import feedback
from trunkline.store.tables.threads import calls, threads, turns, usage

USERS_PER_TENANT = 5
THREADS_AT_ONCE = 1000


def _rating(call):
    place = {name: call[name] for name in ("turn_id", "thread_id", "tenant")} | {"position": 1}
    times = {"answered": call["updated"], "rated": call["updated"]}
    return place | times | {"rating": "down", "comment": "A sample comment.", "shared": False}


def fill(url, messages, tenants, rated_share=0):
    """A turn is two messages. The users who are there already get their share of the new threads."""
    with make_engine(url).connect() as connection:

        def rows(table, *where):
            return [row._asdict() for row in connection.execute(select(table).where(*where))]

        people, thread = rows(users), connection.execute(select(threads).limit(1)).one()._asdict()
        its_turns = rows(turns, turns.c.thread_id == thread["id"])
        [call] = rows(calls, calls.c.turn_id == its_turns[0]["id"])
        [use] = rows(usage, usage.c.turn_id == its_turns[0]["id"])
        others = [
            people[0] | {"id": new_id(), "tenant": f"tenant-{tenant}", "email": email, "login": email}
            for tenant in range(tenants)
            for email in (f"sample-{number}@example.com" for number in range(USERS_PER_TENANT))
        ]
        if others:
            connection.execute(insert(users), others)
        owners = cycle([*people, *others])
        for _ in range(messages // (2 * len(its_turns) * THREADS_AT_ONCE)):
            batch = {threads: [], turns: [], calls: [], usage: []}
            for _ in range(THREADS_AT_ONCE):
                owner, thread_id = next(owners), new_id()
                whose = {"tenant": owner["tenant"], "user_id": owner["id"]}
                batch[threads].append(thread | whose | {"id": thread_id})
                for turn in its_turns:
                    place = {"thread_id": thread_id, "turn_id": (turn_id := new_id())}
                    batch[turns].append(turn | {"id": turn_id, "thread_id": thread_id})
                    batch[calls].append(call | whose | place | {"id": new_id()})
                    batch[usage].append(use | whose | {"turn_id": turn_id})
            if rated := batch[calls][: round(rated_share * len(batch[calls]))]:
                batch[feedback] = list(map(_rating, rated))
            for table, made in batch.items():
                connection.execute(insert(table), made)
            connection.commit()
        if connection.dialect.name == "postgresql":  # as autovacuum would have done by now
            connection.execution_options(isolation_level="AUTOCOMMIT").execute(text("VACUUM ANALYZE"))
