from sqlalchemy import Column, Double, Index, Table, Text

from trunkline.store.schema import metadata

# What a specialist remembers of a conversation. Whoever names another asker's context finds nothing.
memories = Table(
    "memories",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("asker", Text, primary_key=True),
    Column("context_id", Text, primary_key=True),
    Column("messages", Text, nullable=False),
    Column("updated", Double, nullable=False, index=True),
)

# A tool call that waits, or waited, for approval, on the side that runs it.
actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("task_id", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("role", Text),  # who decides; null for the asker
    Column("state", Text, nullable=False),  # pending, approved or declined
    Column("decided_by", Text),
    Column("expires", Double, nullable=False, index=True),
    Index(None, "task_id"),
)
