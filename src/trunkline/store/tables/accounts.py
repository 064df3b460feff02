from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Table, Text

from trunkline.store.schema import metadata

# A tenant is a name that users share. It has no row of its own.
users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("email", Text),
    Column("login", Text),  # the e-mail, if an admin gave it or a provider verified it
    Column("subject", Text),  # who they are at their identity provider
    Column("role", Text, nullable=False),
    Column("attributes", Text, nullable=False),
    Column("password_hash", Text),
    Column("password_login", Text),  # the login that the password was set for, from which its salt follows
    Column("disabled", Boolean, nullable=False),
    Column("disabled_by_admin", Boolean),  # and so not for a directory to enable
    Column("created", Double, nullable=False),
    Column("user_name", Text),  # their name in the directory that provisions them, in lower case
    Column("profile", Text),  # all that this directory says of them
    Column("directory_id", Text),  # Entra's `tid`
    Column("object_id", Text),  # Entra's `oid`, which unlike its `sub` is the same for every app
    Index(None, "tenant", "object_id"),
    Index(None, "tenant", "user_name", unique=True),
    Index(None, "login", "tenant", unique=True),
    Index(None, "subject", unique=True),
    Index(None, "tenant", "email"),
)

groups = Table(
    "groups",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),  # what counts wherever a role is asked for
    Column("external_id", Text),  # its id in the directory that provisions it
    Column("created", Double, nullable=False),
    Index(None, "tenant", "name", unique=True),
)

memberships = Table(
    "memberships",
    metadata,
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
    Column("group_id", Text, ForeignKey("groups.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("claimed", Boolean, nullable=False),  # only a token gave it, so a later token may take it away
)

# A user who was removed. No thread is begun for them, even by a request that was let in just before.
removed_users = Table(
    "removed_users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("removed", Double, nullable=False),
    Column("erased", Boolean, nullable=False, index=True),  # nothing of theirs is left
    Column("email", Text),  # by which records name them, for as long as those are kept
    Column("subject", Text, index=True),  # a token that was issued before the removal begins no account
    Column("object_id", Text, index=True),  # nor does one from another of Entra's apps
)

# A random secret that stands for a user: an API key, a session or a one-time link.
passes = Table(
    "passes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), index=True),  # null for a setup link
    Column("name", Text),
    Column("hint", Text),  # a key's last characters
    Column("sealed", Text),  # a session's access token from the provider
    Column("created", Double, nullable=False),
    Column("expires", Double),  # for a key, when it was revoked
    Column("valid_until", Double),  # when a key expires by itself
    Index(None, "hash", unique=True),
)

# A rate limit's state: the time at which all of its allowance is back.
buckets = Table(
    "buckets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("full_at", Double, nullable=False),
    Column("drawn_at", Double),  # if this is in the future, the clock was set back
)

# The monthly token budget that a tenant's admin has set.
budgets = Table(
    "budgets",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("tokens", BigInteger),
)

# A running total of `usage`, so that checking a budget reads one row.
spending = Table(
    "spending",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("month", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
)

# The same, for each account.
user_spending = Table(
    "user_spending",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("month", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
)
