from sqlalchemy import Column, Double, Index, Table, Text

from trunkline.store.schema import metadata

# Sign-ins, admins' changes and decisions. Delegations are in `calls`.
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("details", Text, nullable=False),
    Index(None, "tenant", "at"),
)
