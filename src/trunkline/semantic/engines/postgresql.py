"""PostgreSQL."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

from sqlglot import exp

from trunkline.semantic.engines.dialect import FUNCTIONS, Bind, Dialect
from trunkline.semantic.engines.expressions import NUMBERS, Expression, binary, call
from trunkline.semantic.engines.warehouse import CONNECT_SECONDS, Execute, Result, ServerWarehouse, fetched

_DEFAULTS = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 10_000, "client_encoding": "utf8"}


class PostgreSQLDialect(Dialect):
    name = "postgres"
    types: ClassVar = {"double": "DOUBLE PRECISION"}
    not_a_number = "invalid input syntax for type numeric"
    not_a_time = "invalid input syntax for type (date|timestamp)"
    series = "SELECT DATE '{first}' + n - 1 AS day FROM generate_series(1, {count}) AS n"

    def null(self, expression: Expression | None) -> exp.Expr:
        type = expression.type if expression and expression.kind not in NUMBERS else "numeric"
        return self.cast(exp.Null(), type)

    def number(self, node: exp.Expr) -> exp.Expr:
        return binary(exp.Mul, 1.0, node)  # unlike a cast, this also suits an interval

    def exact(self, expression: Expression) -> Expression:
        if expression.type not in ("real", "money"):
            return expression
        # Cast straight to NUMERIC, a real keeps only six digits.
        tree = self.as_text(expression.tree) if expression.type == "real" else expression.tree
        return replace(expression, tree=self.cast(tree, "numeric"), kind="decimal", type="numeric")

    def _parsed(self, text: exp.Expr, type: str) -> exp.Expr:
        return self.cast(text, type)

    def aggregate(self, kind: str, node: exp.Expr, expression: Expression) -> exp.Expr:
        is_inexact = kind in ("sum", "average") and expression.type == "double"
        return call(FUNCTIONS[kind], self.cast(node, "numeric") if is_inexact else node)

    def percentile(self, node: exp.Expr, fraction: float, discrete: bool) -> exp.Expr:
        return self._within_group(node, fraction, discrete)

    def _matched(self, node: exp.Expr, expression: Expression) -> exp.Expr:
        return node

    def _bound(self, value: Any, expression: Expression, bind: Bind) -> exp.Expr | None:
        """PostgreSQL reads a parameter as the type beside it, such as a UUID, and so can use an index."""
        return bind(value) if expression.kind == "other" else super()._bound(value, expression, bind)


class PostgreSQL(ServerWarehouse):
    name = "postgresql"
    example = "postgresql://USER@HOST/NAME"
    driver = "psycopg"
    extra = "postgres"
    dialect = PostgreSQLDialect()
    name_parts = range(2, 3)

    unique_sql = """
        SELECT CASE WHEN NOT pg_table_is_visible(indrelid) THEN nspname END, relname, indexrelid, attname,
            indisprimary
        FROM pg_index JOIN pg_class AS t ON t.oid = indrelid JOIN pg_namespace AS n ON n.oid = relnamespace
        CROSS JOIN unnest(indkey[:indnkeyatts - 1]) AS place
        LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = place
        WHERE indisunique AND indisvalid AND indpred IS NULL AND nspname !~ '^pg_'"""
    references_sql = """
        SELECT t.relname, k.oid, c.attname, other.relname, target.attname
        FROM pg_constraint AS k CROSS JOIN unnest(conkey, confkey) AS pair(own, theirs)
        JOIN pg_class AS t ON t.oid = conrelid JOIN pg_class AS other ON other.oid = confrelid
        JOIN pg_attribute AS c ON c.attrelid = conrelid AND c.attnum = own
        JOIN pg_attribute AS target ON target.attrelid = confrelid AND target.attnum = theirs
        WHERE contype = 'f' AND pg_table_is_visible(conrelid) AND pg_table_is_visible(confrelid)"""
    tables_sql = """
        SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        AND pg_table_is_visible(oid) AND relnamespace <> CAST('pg_catalog' AS regnamespace)"""

    def explain(self, error: Exception) -> str:
        diagnostic = getattr(error, "diag", None)
        return (diagnostic and diagnostic.message_primary) or super().explain(error)

    @contextmanager
    def _open(self, driver: Any, seconds: float) -> Iterator[Execute]:
        @cache
        def type_name(oid: int) -> str:
            return str(connection.execute("SELECT format_type(%s, NULL)", [oid]).fetchone()[0])

        def execute(sql: str, parameters: Sequence[Any]) -> Result:
            # Set for one transaction only, which a connection pooler cannot lose or pass on.
            with connection.transaction(force_rollback=True):
                connection.execute(
                    f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}; "
                    "SET LOCAL TIME ZONE 'UTC'; SET LOCAL extra_float_digits = 1"
                )
                return fetched(driver.RawCursor(connection).execute(sql, parameters), type_name)

        # Given one by one, since libpq and SQLAlchemy escape a URL differently.
        address = self._url.translate_connect_args(username="user", database="dbname")
        options = _DEFAULTS | address | self._options
        with closing(driver.connect(prepare_threshold=None, **options)) as connection:
            connection.read_only = True
            yield execute
