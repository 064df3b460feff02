"""A specialist that answers from a database, by the metrics that a layer defines."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from trunkline.core.blocking import run_blocking
from trunkline.core.tools import Tool
from trunkline.semantic.answers.analyst import Analyst
from trunkline.semantic.answers.wording import some_of
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.tools.query import QueryTool
from trunkline.semantic.tools.schema import needs_search
from trunkline.semantic.tools.search import SearchTool
from trunkline.specialist.agent import Specialist
from trunkline.specialist.host import ModelChoice

_INSTRUCTIONS = """You answer questions about figures with the query tool, and never from memory.
Give its figures exactly as it returns them. What was counted is added to your answer for you.
If no metric, dimension or period fits a part of the question, say so and ask: never leave that part out."""


def semantic_layer(path: Path | str, database: str, *, model: ModelChoice | None = None) -> Specialist:
    """An agent that answers questions about a database, which it only reads.

    A mistake in the file raises `ConfigError`: here, or at start-up if only the database can show it.

    Args:
        path: Our YAML file, an Apache Ossie document, or dbt's `semantic_manifest.json`.
        database: Such as `sqlite:///shop.db`, `duckdb:///shop.duckdb` or `postgresql://USER@HOST/NAME`.
        model: By default, its host's.
    """
    warehouse = warehouse_at(database)
    layer = Layer(path, warehouse.dialect.name)
    spec = layer.spec

    @asynccontextmanager
    async def opened() -> AsyncIterator[Analyst]:
        yield await run_blocking(warehouse, Analyst, layer, warehouse)

    metrics = spoken(some_of(layer.metrics))
    groups = spoken(some_of([*layer.dimensions, "period"]))
    description = spec.description or f"Reports figures from a database: {metrics}; by {groups}."
    tools: list[Tool] = [QueryTool(layer, description)]
    if needs_search(layer):
        tools.append(SearchTool(layer))
    return Specialist(
        spec.name, description, instructions=_INSTRUCTIONS, tools=tools, model=model, lifespan=opened
    )
