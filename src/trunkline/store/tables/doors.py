from sqlalchemy import Boolean, Column, ColumnElement, Double, ForeignKey, Table, Text, func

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

# A client may still hold a chat whose thread was deleted, and must not take another that reads the same.
deleted_bookmarks = Table(
    "deleted_bookmarks",
    metadata,
    Column("digest", Text, primary_key=True),  # the first digits of the bookmark's key and of its hashes
)

# A client's reply to a prompt, on its way to the replica that waits for it.
prompt_replies = Table(
    "prompt_replies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("reply", Text),
    Column("expires", Double, nullable=False, index=True),
)


def digest_of(key: ColumnElement[str], hashes: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(key, 1, 8, type_=Text) + func.substr(hashes, 1, 4, type_=Text)
