"""A specialist that answers from a database, by the metrics that a YAML file defines."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from trunkline.core.blocking import run_blocking
from trunkline.semantic.analyst import Analyst
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.tool import QueryTool
from trunkline.semantic.warehouse import Warehouse
from trunkline.specialist.agent import Specialist
from trunkline.specialist.host import ModelChoice

_INSTRUCTIONS = """You answer questions about figures with the query tool, and never from memory.
Give its figures exactly as it returns them. What was counted is added to your answer for you.
If no metric, dimension or period fits a part of the question, say so and ask: never leave that part out."""


def semantic_layer(path: Path | str, database: str, *, model: ModelChoice | None = None) -> Specialist:
    """An agent that answers questions about a SQLite or PostgreSQL database, which it only reads.

    A mistake in the file raises `ConfigError`: here, or at start-up if only the database can show it.

    Args:
        path: The YAML file of tables, joins, dimensions, metrics and definitions.
        database: Such as `sqlite:///shop.db` or `postgresql://USER@HOST/NAME`.
        model: By default, its host's.
    """
    layer = Layer(path)
    spec = layer.spec
    warehouse = Warehouse(database, spec.limits.seconds)

    @asynccontextmanager
    async def opened() -> AsyncIterator[Analyst]:
        yield await run_blocking(warehouse, Analyst, layer, warehouse)

    metrics = ", ".join(map(spoken, spec.metrics))
    groups = ", ".join(map(spoken, [*spec.dimensions, "period"]))
    description = spec.description or f"Reports figures from a database: {metrics}; by {groups}."
    tools = [QueryTool(layer, description)]
    return Specialist(
        spec.name, description, instructions=_INSTRUCTIONS, tools=tools, model=model, lifespan=opened
    )
