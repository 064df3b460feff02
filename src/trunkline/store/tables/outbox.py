from sqlalchemy import Column, Double, Integer, Table, Text

from trunkline.store.schema import metadata

# What must reach someone later. A row goes once it is delivered or given up.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("sealed", Text, nullable=False),  # the payload, which may hold a user's words
    Column("attempts", Integer, nullable=False),  # rises with each claim, and every later write checks it
    Column("due", Double, nullable=False, index=True),  # during an attempt, when another may take over
    Column("created", Double, nullable=False),
)
