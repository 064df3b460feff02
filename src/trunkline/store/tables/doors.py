from sqlalchemy import Boolean, Column, Double, ForeignKey, Table, Text

from trunkline.store.schema import metadata

# Where a conversation stood when its client last heard from the hub. It holds only hashes.
bookmarks = Table(
    "bookmarks",
    metadata,
    Column("key", Text, primary_key=True),  # whose it is, and its last exchange or the client's name for it
    Column("mark", Text, primary_key=True),  # tells apart conversations that read the same
    Column("trail", Text, nullable=False),  # a short hash of each of its latest messages
    Column("thread_id", Text, ForeignKey("threads.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("claimed", Boolean, nullable=False),  # the conversation has gone on from here
)

# A client's reply to a prompt, on its way to the replica that waits for it.
prompt_replies = Table(
    "prompt_replies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("reply", Text),
    Column("expires", Double, nullable=False, index=True),
)
