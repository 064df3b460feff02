from typing import Any

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text, true

from trunkline.store.schema import metadata


def _of_thread() -> Column[Any]:
    return Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), nullable=False)


threads = Table(
    "threads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("length", Integer, nullable=False),  # in turns
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Index(None, "tenant", "user_id", "updated"),
)

turns = Table(
    "turns",
    metadata,
    Column("id", Text, primary_key=True),
    _of_thread(),
    Column("position", Integer, nullable=False),
    Column("background", Boolean, nullable=False),  # it follows a task, and holds up no other turn
    Column("message", Text, nullable=False),
    Column("job", Text, nullable=False),  # what another process needs to take it over
    Column("owner", Text, index=True),  # the replica that runs it; null once it is finished
    Column("fence", Integer, nullable=False),  # rises with each takeover, and every write checks it
    Column("stopping", Boolean),
    Column("watched", Boolean),  # another replica has a reader for it
    Column("snapshot", Text),  # its events so far, kept only while it is watched
    Column("reply", Text),
    Column("folded_message", Text),  # for searching; null if the text is ASCII
    Column("folded_reply", Text),
    Column("result", Text),  # the rest of the `done` event
    Column("transcript", Text),  # what the model sees of it later
    Column("details", Text),  # for the turn inspector
    Column("created", Double, nullable=False),
    Column("ended", Double),
    Column("tool_calls", Text),  # the assistant's calls to its own tools, each stored before it is made
    Column("parent_id", Text),  # for a background turn, the turn that began its task
    Index(None, "thread_id", "position", unique=True),
)

# One delegation: the intent, stored before sending, and then the record of it. The row outlives its
# thread for the audit log and for usage, with its content blanked.
calls = Table(
    "calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("turn_id", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("key_id", Text),
    Column("agent_key", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("context_id", Text),
    Column("epoch", Integer, nullable=False),  # how often the context was renewed
    Column("task_id", Text),
    Column("waiting_task", Text),  # the task that the next message to this agent resumes
    Column("relay", Text),  # why its answer is the whole reply, if it is
    Column("outcome", Text),  # null while in flight
    Column("answer", Text),  # its lasting events
    Column("errors", Text),  # the raw cause of each failed attempt
    Column("started", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Index(None, "thread_id", "agent_key", "updated"),
    Index(None, "tenant", "started"),
)

# Tokens of one model in one turn. It holds no content, and outlives its thread.
usage = Table(
    "usage",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("at", Double, primary_key=True),
    Column("turn_id", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("key_id", Text),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    Column("cached_tokens", Integer, nullable=False, server_default="0"),  # a part of the input
    Column("lists_turn", Boolean, nullable=False, server_default=true()),  # one row of each ended turn
)

files = Table(
    "files",
    metadata,
    Column("id", Text, primary_key=True),
    _of_thread(),
    Column("name", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Index(None, "thread_id"),
)

# What waits, or waited, for a person's decision. The agent keeps its own record of the action.
approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    _of_thread(),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("role", Text),
    Column("code", Text, nullable=False),
    Column("shown", Text, nullable=False),  # the `approval` event
    Column("held", Text, nullable=False),  # who asked, and where the action waits
    Column("state", Text, nullable=False),  # pending, approved, declined, withdrawn, merged or void
    Column("expires", Double, nullable=False),
    Column("outcome", Text),  # what came of approving it
    Column("reason", Text),  # why it was not done
    Index(None, "thread_id"),
    Index(None, "tenant", "state", "expires"),
)

replicas = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", Double, nullable=False),
)
