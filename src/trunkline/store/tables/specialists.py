from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from trunkline.store.schema import metadata

KEPT_SECONDS = 30 * 24 * 3600
"""How long a row of these tables outlasts its last use."""
SWEEP_SECONDS = 3600

# What a specialist remembers of a conversation. Whoever names another asker's context finds nothing.
memories = Table(
    "memories",
    metadata,
    Column("context_id", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("asker", Text, primary_key=True),
    Column("messages", Text, nullable=False),
    Column("updated", Double, nullable=False, index=True),
    Column("thread_id", Text, index=True),  # in a hub's process, the thread that it is erased with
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
    Column("snapshot", Text),  # while it waits, the values that it will run with
    Column("fingerprint", Text),  # set if those hold secrets, and the snapshot is then sealed
    Column("labels", Text),  # what people call the things that the arguments name
    Column("thread_id", Text, index=True),  # as for a memory
    Index(None, "task_id"),
)

# A task of an agent that is served over A2A.
served_tasks = Table(
    "served_tasks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("context_id", Text, nullable=False),
    Column("inner_context_id", Text, index=True),  # the agent's own names, which callers never see
    Column("inner_task_id", Text),
    Column("state", Integer, nullable=False),  # A2A's TaskState
    Column("status", LargeBinary, nullable=False),  # a TaskStatus, in protobuf
    Column("status_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),  # the Task without its status
    Column("saved", Double, nullable=False, index=True),
    Column("run", Text),  # while it is worked on: who alone may write it, until the lease ends
    Column("lease", Double),
    Index(None, "asker", "agent", "context_id", "status_at"),
)

# The messages that were acted on, so that one sent again is not.
served_messages = Table(
    "served_messages",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("task_id", Text, nullable=False),
    Column("saved", Double, nullable=False, index=True),
)
