"""Trying a layer against its database at start-up, so that a mistake names its line.

No check reads more than the first rows of a large table. What dbt or Ossie defines cannot be mended in our
file, so a part of it that fails is named and left out.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlglot import exp

from trunkline.config.settings import Location, suggestion
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import ConfigError, ToolError
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.engines.expressions import NUMBERS, Expression, binary, call, literal
from trunkline.semantic.engines.schemas import unique_keys
from trunkline.semantic.engines.warehouse import DATABASE_SAYS, Connection, QueryFailed, Warehouse
from trunkline.semantic.joins import Column, Key
from trunkline.semantic.layer import Layer
from trunkline.semantic.query import Query
from trunkline.semantic.sql import BadSql, check_select, parse_expression, tables_in
from trunkline.semantic.startup.labels import Labels
from trunkline.semantic.startup.reading import ExpressionReader
from trunkline.semantic.startup.samples import VALUE, Sampler
from trunkline.semantic.startup.sources import columns_of, find_source
from trunkline.semantic.time.calendar import as_date
from trunkline.semantic.time.periods import this_moment

log = logging.getLogger(__name__)


def check_against_database(layer: Layer, warehouse: Warehouse) -> Catalog:
    """Check a layer, and return what was learnt of its columns. A mistake raises `ConfigError`."""
    try:
        with warehouse.connect(layer.spec.limits.seconds) as connection:
            connection.rows("SELECT 1")
            catalog = _Checker(layer, connection).check()
    except QueryFailed as error:
        raise ConfigError(f"Cannot read the database {warehouse}: {error}.") from None
    for name, reason in layer.left_out.items():
        log.warning("The semantic layer leaves out %r: %s", name, reason)
    if not layer.metrics:
        name, reason = next(reversed(layer.left_out.items()))
        raise ConfigError(f"No metric of {layer.file.path} can be computed in {warehouse}. {name}: {reason}")
    return catalog


class _Checker:
    def __init__(self, layer: Layer, connection: Connection) -> None:
        self._layer = layer
        self._spec = layer.spec
        self._connection = connection
        self._dialect = connection.warehouse.dialect
        self._catalog = Catalog(layer, self._dialect)
        self._sampler = Sampler(self._catalog, connection)
        self._reader = ExpressionReader(self._catalog, self._sampler)
        self._column_names: dict[str, list[str]] = {}

    def check(self) -> Catalog:
        self._each("tables", self._source)
        self._preload()
        self._each("tables", self._table)
        self._each("dimensions", self._dimension)
        self._each("metrics", self._metric)
        self._each("dimensions", self._label)
        self._row_filters()
        self._keys()
        self._each("metrics", self._derived)
        self._spine()
        return self._catalog

    def _each(self, kind: str, check: Callable[[str], None]) -> None:
        named = getattr(self._spec, kind)
        for name in list(named):
            try:
                if name in named:  # or else it was left out with something that it needs
                    check(name)
            except _Mistake as mistake:
                if not self._layer.is_imported(kind, name) or mistake.where[0] == "definitions":
                    raise
                self._layer.leave_out(kind, name, mistake.problem)

    def _source(self, name: str) -> None:
        with self._at(
            ("tables", name), fix="" if self._layer.imported else "Give its name in the database as `table`."
        ):
            source = find_source(self._connection, name, self._spec.tables[name], self._layer.imported)
        self._catalog.sources[name] = source
        self._sampler.measure(name)

    def _preload(self) -> None:
        """Each statement can take a second on a warehouse, so a table's columns are examined together."""
        spec = self._spec
        texts = [(it.time, name) for name, it in spec.tables.items()]
        texts += ((it.sql or name, it.table) for name, it in spec.dimensions.items())
        texts += (
            (text, it.table or "") for it in spec.metrics.values() for text in (it.sql, it.where, it.time)
        )
        texts += ((self._sql_of(column), column.table) for _, column in self._joined_columns())
        columns: dict[str, dict[exp.Expr, None]] = defaultdict(dict)
        for text, table in dict.fromkeys(texts):
            with suppress(BadSql):
                for column in (
                    parse_expression(text, table, self._dialect.name).find_all(exp.Column) if text else ()
                ):
                    columns[column.table][column.copy()] = None
        for table in columns.keys() & spec.tables.keys():
            self._sampler.preload(table, list(columns[table]))

    def _joined_columns(self) -> list[tuple[Location, Column]]:
        sides: list[tuple[Location, Key]] = [(where, key) for key, where in self._layer.keys.items()]
        sides += ((("joins", at, "many"), step.start) for at, step in enumerate(self._layer.joins))
        return [(where, column) for where, key in sides for column in key.columns]

    def _table(self, name: str) -> None:
        table = self._spec.tables[name]
        for where, column in self._joined_columns():
            if column.table == name:
                self._column(where, column)
        if table.time:
            self._time(("tables", name, "time"), table.time, name)
        if table.freshness:
            with self._at(("tables", name, "freshness", "query")):
                self._sampler.run(check_select(table.freshness.query, self._dialect.name).limit(0))

    def _row_filters(self) -> None:
        for at, guard in enumerate(self._layer.guards):
            for column in {column for found in guard.deciding.values() for _, column in found}:
                self._column(("row_filters", at, "columns"), column)

    def _dimension(self, name: str) -> None:
        dimension = self._spec.dimensions[name]
        where = ("dimensions", name, "sql") if dimension.sql else ("dimensions", name)
        found = self._expression(where, dimension.sql or name, dimension.table, joined=False)
        self._catalog.dimensions[name] = self._dialect.distinguished(found)

    def _label(self, name: str) -> None:
        dimension = self._spec.dimensions[name]
        key = dimension.key
        if not key and not self._layer.imported:
            labels = Labels(self._catalog, self._sampler, name, self._columns_of(dimension.table))
            key = labels.default_key()
            if not key and (doubtful := labels.doubtful_key()):
                self._column(("dimensions", name), Column(dimension.table, doubtful))
                self._catalog.doubtful_keys[name] = doubtful
        if key and key != (dimension.sql or name):
            self._column(("dimensions", name, "key"), Column(dimension.table, key))
            self._catalog.keys[name] = key

    def _metric(self, name: str) -> None:
        metric = self._spec.metrics[name]
        table = metric.table or ""
        if metric.sql:
            with self._checking(("metrics", name, "sql"), metric.sql, table):
                value = self._catalog.values[name] = self._reader.metric_value(
                    metric.sql, table, metric.aggregate
                )
                if metric.aggregate != "count_distinct" and value.kind not in (*NUMBERS, "unknown"):
                    kind = metric.aggregate if metric.aggregate in ("min", "max") else "average"
                    self._try(self._dialect.aggregate(kind, value.tree.copy(), value), value)
        for column in metric.snapshot.per if metric.snapshot else ():
            self._column(("metrics", name, "snapshot"), Column(table, column))
        if metric.where:
            self._condition(("metrics", name, "where"), metric.where, table)
        if metric.time:
            self._time(("metrics", name, "time"), metric.time, table)
        for at, variant in enumerate(self._spec.definitions.get(metric.definition or "", ())):
            if variant.where:
                self._condition(("definitions", metric.definition or "", at, "where"), variant.where, table)

    def _derived(self, name: str) -> None:
        """Check what a metric makes of other metrics and of dimensions."""
        metric = self._spec.metrics[name]
        where = ("metrics", name, "ratio" if metric.ratio else "formula" if metric.formula else "filters")
        for part in self._layer.parts_of([name]) if metric.table is None else ():
            is_extreme = self._spec.metrics[part].aggregate in ("min", "max")
            if is_extreme and self._catalog.values[part].kind not in (*NUMBERS, "unknown"):
                raise self._mistake(where, f"{part} is no number to calculate with.")
        if metric.formula or metric.filters or metric.inputs:
            now = this_moment()
            compiler = Compiler(self._catalog.first_rows(0), LOCAL_USER, now)
            with self._at(where), suppress(ToolError):  # a refusal depends on the question and the asker
                statement = compiler.answer(Query([name]), 0, False, (now.date(), now.date()))
                self._connection.rows(statement.sql, statement.parameters)

    def _keys(self) -> None:
        enforced = unique_keys(self._connection)
        for key, where in self._layer.keys.items():
            source = self._catalog.sources[key.table]
            name = ".".join(part.name for part in source.parts[-2:]) if isinstance(source, exp.Table) else ""
            names = set(key.names) - self._spec.tables[key.table].columns.keys()
            if any(it.table == name and names.issuperset(it.columns) for it in enforced):
                continue
            self._catalog.unenforced.add(key)
            if (
                not self._layer.imported
                and key.table not in self._catalog.large
                and self._repeats(key, where)
            ):
                problem = f"{key} holds a value twice, so rows would count double."
                raise self._mistake(where, f"{problem} Name a unique column.")

    def _repeats(self, key: Key, where: Location) -> bool:
        trees = [self._catalog.column(column).tree for column in key.columns]
        select = self._sampler.select([literal(1)], [key.table], 1).group_by(*(it.copy() for it in trees))
        select = select.where(*(it.is_(exp.Null()).not_() for it in trees))
        with self._at(where):
            return bool(self._sampler.run(select.having(binary(exp.GT, call("COUNT", exp.Star()), 1))).rows)

    def _spine(self) -> None:
        spine = self._spec.time_spine
        if spine is None or not spine.time:
            return
        try:
            source = find_source(self._connection, "", spine, self._layer.imported)
            bounds = (call(function, exp.column(spine.time, quoted=True)) for function in ("MIN", "MAX"))
            [(first, last)] = self._sampler.run(exp.select(*bounds).from_(source)).rows
            self._catalog.spine = (as_date(first), as_date(last))
        except (QueryFailed, ValueError) as error:
            log.warning("The time spine cannot be read, so a series spans the days that have rows: %s", error)

    def _sql_of(self, column: Column) -> str:
        name = column.name
        quoted = name if name.isidentifier() else exp.to_identifier(name, quoted=True).sql(self._dialect.name)
        return self._spec.tables[column.table].columns.get(name, quoted)

    def _column(self, where: Location, column: Column) -> None:
        if column not in self._catalog.columns:
            self._catalog.columns[column] = self._expression(
                where, self._sql_of(column), column.table, joined=False
            )

    def _condition(self, where: Location, text: str, table: str) -> None:
        found = self._expression(where, text, table)
        if found.kind != "boolean" and self._dialect.name != "sqlite":
            with self._at(where):
                self._try(exp.Not(this=found.tree.copy()), found)

    def _time(self, where: Location, text: str, table: str) -> None:
        time = self._expression(where, text, table)
        if self._dialect.name != "sqlite":
            if time.kind not in ("date", "time", "unknown"):
                raise self._mistake(where, "it holds neither dates nor times, nor ISO 8601 text. Convert it.")
            return
        # A row whose time cannot be read would drop out of every period.
        unreadable = f"{VALUE} <> '' AND (datetime({VALUE}) IS NULL OR {VALUE} + 0 IS {VALUE})"
        if found := self._sampler.matching(time.tree, time.tables, exp.Var(this=unreadable)):
            problem = f"it holds {str(found[0])[:40]!r}, which is no ISO 8601 time."
            raise self._mistake(where, f"{problem} For Unix times, write datetime(COLUMN, 'unixepoch').")

    def _expression(self, where: Location, text: str, table: str, joined: bool = True) -> Expression:
        """Check an expression, and add it to the catalog."""
        expressions = self._catalog.expressions
        with self._checking(where, text, table, joined):
            if (text, table) not in expressions:
                expressions[text, table] = self._reader.expression(text, table)
        return expressions[text, table]

    def _try(self, tree: exp.Expr, expression: Expression) -> None:
        self._sampler.run(self._sampler.select([tree], expression.tables, 0))

    @contextmanager
    def _checking(self, where: Location, text: str, table: str, joined: bool = True) -> Iterator[None]:
        """Refuse an expression that uses a table out of its reach, and name the line of any other mistake."""
        with self._at(where, Column(table, text) if text.isidentifier() else None):
            for other in tables_in(parse_expression(text, table, self._dialect.name), table)[1:]:
                if not (joined and other in self._spec.tables and self._layer.refers_to(table, other)):
                    others = ", or of a table that it refers to by one chain of joins" if joined else ""
                    raise BadSql(f"it cannot use {other}. Use columns of {table}{others}.")
            yield

    @contextmanager
    def _at(self, where: Location, column: Column | None = None, fix: str = "") -> Iterator[None]:
        try:
            yield
        except BadSql as error:
            raise self._mistake(where, str(error)) from None
        except QueryFailed as error:
            if column and column.name not in (known := self._columns_of(column.table)):
                fix = suggestion(column.name, known)
            raise self._mistake(where, f"{DATABASE_SAYS}{str(error).rstrip('.')}. {fix}".strip()) from None

    def _mistake(self, where: Location, problem: str) -> "_Mistake":
        return _Mistake(str(self._layer.file.error(where, problem)), where, problem)

    def _columns_of(self, table: str) -> list[str]:
        if table not in self._column_names:
            self._column_names[table] = []
            with suppress(QueryFailed):
                self._column_names[table] = columns_of(self._connection, self._catalog.sources[table])
        return self._column_names[table]


class _Mistake(ConfigError):
    def __init__(self, message: str, where: Location, problem: str) -> None:
        super().__init__(message)
        self.where = where
        self.problem = problem
