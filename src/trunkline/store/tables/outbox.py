from sqlalchemy import Column, Double, Integer, Table, Text

from trunkline.store.schema import metadata

# What must reach someone later. A row goes once it is delivered, or some days after it is given up.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("sealed", Text, nullable=False),  # the payload, which may hold a user's words
    Column("attempts", Integer, nullable=False),  # rises with each claim, and every later write checks it
    Column("due", Double, index=True),  # during an attempt, when another may take over; null if given up
    Column("created", Double, nullable=False),
    Column("user_id", Text, index=True),  # whom it is for; it is erased with them
    Column("thread_id", Text, index=True),  # what it is about; it is erased with that too
    Column("problem", Text),  # why the last attempt failed
    Column("failed", Double),  # and when
)

# Trouble that admins were told of, so that no replica tells them again.
alerts = Table(
    "alerts",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("seen", Double, nullable=False),  # when the trouble was last seen
)
