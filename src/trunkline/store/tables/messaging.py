from sqlalchemy import Boolean, Column, Double, ForeignKey, Table, Text

from trunkline.store.schema import metadata

# The account that a user of Slack or Teams acts as.
links = Table(
    "messaging_links",
    metadata,
    Column("door", Text, primary_key=True),
    Column("person", Text, primary_key=True),  # the platform's name for them
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    Column(
        "method", Text, nullable=False
    ),  # matched, confirmed, or removed, which keeps a match from counting
    Column("name", Text, nullable=False),
    Column("address", Text, nullable=False),  # how the door reaches them
    Column("created", Double, nullable=False),
)

# A thread that was begun on a platform, and where its replies go.
conversations = Table(
    "messaging_conversations",
    metadata,
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, index=True, unique=True),  # whose it is and where; null once they have started afresh
    Column("door", Text, nullable=False),
    Column("person", Text, nullable=False, index=True),
    Column("address", Text, nullable=False),
    Column("is_open", Boolean, nullable=False),  # it runs with nobody's rights, and is answered in public
)

open_channels = Table(
    "messaging_channels",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("door", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("opened", Double, nullable=False),
)

# A message with an approval's buttons, which is changed when the approval is.
prompts = Table(
    "messaging_prompts",
    metadata,
    Column("approval_id", Text, ForeignKey("approvals.id", ondelete="CASCADE"), primary_key=True),
    Column("door", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("sealed", Text, nullable=False),  # which message it is, and what it shows
)

# A message whose thumbs carry no value of their own, and the value that they stand for.
thumbs = Table(
    "messaging_thumbs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("value", Text, nullable=False),
)

# Something in the outbox that must be done only once. The row outlasts the message, to tell a repeat.
jobs = Table(
    "messaging_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("message_id", Text),
    Column("queue", Text, index=True),  # the jobs of one queue are done in order
    Column("sealed", Text),  # how far it has come
    Column("created", Double, nullable=False, index=True),
)
