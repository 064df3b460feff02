from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from trunkline.store.schema import metadata

# The agents that a tenant added. The operator's are in the config file.
agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),  # in one spelling for all that would be taken for each other
    Column("entry", Text, nullable=False),  # sealed, since it holds credentials
    Column("created", Double, nullable=False),
    Index(None, "tenant", "name", unique=True),
)

# What a tenant has set. `revision` rises with any change to it or its agents, and every turn checks it.
fleets = Table(
    "fleets",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("settings", Text, nullable=False),
)

# The last good card of each agent.
cards = Table(
    "cards",
    metadata,
    Column("agent_key", Text, primary_key=True),
    Column("source", Text, nullable=False),
    Column("raw", LargeBinary, nullable=False),
    Column("kind", Text, nullable=False, server_default="a2a"),  # the connector that reads it
    Column("proposed", LargeBinary),  # what only a user was told, while it waits for approval
)

# The latest test of each agent in each tenant. With the tenant's calls, it decides the agent's status.
agent_tests = Table(
    "agent_tests",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("agent_key", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("cause", Text),  # null if it passed; never in the agent's own words
)
