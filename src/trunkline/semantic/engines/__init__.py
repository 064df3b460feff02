"""The databases that a layer runs on. Each has a `Dialect`, for its SQL, and a `Warehouse`, to connect."""

from importlib import import_module

from trunkline.core.errors import ConfigError
from trunkline.semantic.engines.warehouse import Warehouse

_ENGINES = {
    "sqlite": "sqlite.SQLite",
    "postgresql": "postgresql.PostgreSQL",
    "postgres": "postgresql.PostgreSQL",
    "duckdb": "duckdb.DuckDB",
    "mysql": "mysql.MySQL",
    "mariadb": "mysql.MySQL",
    "clickhouse": "clickhouse.ClickHouse",
    "chdb": "clickhouse.EmbeddedClickHouse",
    "trino": "trino.Trino",
    "snowflake": "snowflake.Snowflake",
    "bigquery": "bigquery.BigQuery",
    "databricks": "databricks.Databricks",
}


def warehouse_at(url: str) -> Warehouse:
    """Choose the engine by a URL's scheme. Nothing is connected to yet."""
    scheme, separator, _ = url.partition("://")
    engine = _ENGINES.get(scheme.partition("+")[0])
    if not (separator and engine):
        raise ConfigError(
            "Write the semantic layer's database as a URL, such as sqlite:///shop.db or "
            f"postgresql://USER@HOST/NAME. It may begin with: {', '.join(_ENGINES)}."
        )
    module, name = engine.split(".")
    warehouse: Warehouse = getattr(import_module(f"{__name__}.{module}"), name)(url)
    return warehouse
