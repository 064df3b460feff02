from typing import Any

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from trunkline.store.schema import metadata


def _of_turn() -> list[Column[Any]]:
    return [
        Column("turn_id", Text, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        Column("thread_id", Text, nullable=False, index=True),
        Column("tenant", Text, nullable=False),
    ]


# What the asker thought of an answer.
feedback = Table(
    "feedback",
    metadata,
    *_of_turn(),
    Column("rating", Text, nullable=False),  # up or down
    Column("comment", Text, nullable=False),
    Column("shared", Boolean, nullable=False),  # admins may read the turn, and the thread before it
    Column("position", Integer, nullable=False),  # the turn's
    Column("answered", Double, nullable=False),  # when the turn ended
    Column("rated", Double, nullable=False),
    Index(None, "tenant", "rated"),
)

# A turn that an admin made a test case of. What was said is not copied, but read from the turn each time.
cases = Table(
    "cases",
    metadata,
    *_of_turn(),
    Column("settings", Text, nullable=False),  # its name, and what should have happened
    Column("created", Double, nullable=False),
    Index(None, "tenant", "created"),
)
