"""Finding a layer's tables in its database."""

import logging

from sqlglot import exp

from trunkline.semantic.engines.expressions import literal
from trunkline.semantic.engines.warehouse import Connection, QueryFailed
from trunkline.semantic.shapes import Table
from trunkline.semantic.sql import BadSql, check_select

log = logging.getLogger(__name__)


def find_source(connection: Connection, name: str, table: Table, is_imported: bool) -> exp.Expr:
    """Return what to select a table from. Raises `BadSql` or `QueryFailed` if there is no such thing."""
    warehouse = connection.warehouse
    if table.query:
        query = exp.Subquery(this=check_select(table.query, warehouse.dialect.name))
        columns_of(connection, query)
        return query
    written = table.table or name
    parts = written.split(".")
    counts = sorted({min(count, len(parts)) for count in warehouse.name_parts}, reverse=True)
    first, *shorter = (parts[-count:] for count in (counts if is_imported else [len(parts)]))
    try:
        return _existing(connection, first)
    except QueryFailed as error:
        for other in shorter:
            try:
                source = _existing(connection, other)
            except QueryFailed:
                continue
            if warehouse.name != "sqlite":
                log.warning("%s was not found, so %s is read in its place.", written, ".".join(other))
            return source
        raise error from None


def columns_of(connection: Connection, source: exp.Expr) -> list[str]:
    named = source.copy()
    named.set("alias", exp.TableAlias(this=exp.to_identifier("source_table")))
    return [name for name, _ in connection.run(_no_rows(connection, exp.Star(), named)).columns]


def _existing(connection: Connection, parts: list[str]) -> exp.Expr:
    if len(parts) > 3:
        raise BadSql("write a table's name in at most three parts.")
    names = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    table = exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))
    # A role may be granted only some of the columns.
    connection.run(_no_rows(connection, literal(1), table.copy()))
    return table


def _no_rows(connection: Connection, column: exp.Expr, source: exp.Expr) -> str:
    select = exp.Select(
        expressions=[column], from_=exp.From(this=source), limit=exp.Limit(expression=literal(0))
    )
    return connection.warehouse.dialect.render(select)[0]
