from sqlalchemy import Column, Double, Index, Table, Text

from trunkline.store.schema import metadata

# The hub's own keys, each sealed by TRUNKLINE_SECRET_KEY, which is kept outside the database.
hub_keys = Table(
    "hub_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
)

# A user's OAuth tokens for one agent.
account_links = Table(
    "account_links",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
    Column("busy_until", Double, nullable=False),  # one replica at a time spends the refresh token
    Index(None, "owner"),
)

# A sign-in link that was offered and not yet used.
link_offers = Table(
    "link_offers",
    metadata,
    Column("state_hash", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("sealed", Text, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)
