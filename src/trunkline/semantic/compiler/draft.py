"""What the pieces of one statement share while it is built, and short ways to write them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, reduce
from typing import Any

from sqlglot import Generator, exp

from trunkline.core.askers import Asker
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.engines.dialect import parameter
from trunkline.semantic.engines.expressions import grouped, literal
from trunkline.semantic.joins import Key
from trunkline.semantic.query import Statement

Columns = Mapping[str, exp.Expr]


class Draft:
    def __init__(self, catalog: Catalog, asker: Asker, now: datetime) -> None:
        self.catalog = catalog
        self.layer = catalog.layer
        self.dialect = catalog.dialect
        self.asker = asker
        self.now = now
        self.statement = Statement()
        self.unique: dict[Key, None] = {}
        """The numbers are right only if these keys hold no value twice."""
        self._values: list[Any] = []

    def bind(self, value: Any) -> exp.Expr:
        self._values.append(value)
        return parameter(len(self._values))

    def name(self, *parts: str) -> exp.Expr:
        """Write a name, or a column of a table."""
        return exp.Var(this=_quoted(parts, self.dialect.name))

    def names(self, table: str, columns: Iterable[str]) -> dict[str, exp.Expr]:
        return {column: self.name(table, column) for column in columns}

    def table(self, table: str, alias: str) -> exp.Expr:
        if table not in self.statement.tables:
            self.statement.tables.append(table)
        return exp.Alias(this=self.written(self.catalog.sources[table]), alias=self.name(alias))

    def written(self, tree: exp.Expr, aliases: Mapping[str, str] | None = None) -> exp.Expr:
        """Use a piece of the layer's own SQL, with other names for some of its tables."""
        renamed = tuple(pair for pair in (aliases or {}).items() if pair[0] != pair[1])
        return exp.Var(this=_written(_Piece(tree), renamed, self.dialect.name))

    def subquery(self, query: exp.Expr, alias: str) -> exp.Expr:
        return exp.Subquery(this=query, alias=self.name(alias))

    def select(
        self,
        columns: Columns,
        source: exp.Expr,
        joins: Sequence[exp.Join] = (),
        where: Sequence[exp.Expr] = (),
        groups: int = 0,
    ) -> exp.Select:
        """Write a SELECT that is grouped by its first `groups` columns."""
        named = [exp.Alias(this=node, alias=self.name(name)) for name, node in columns.items()]
        select = exp.Select(expressions=named, from_=exp.From(this=source), joins=list(joins))
        if where:
            select.set("where", exp.Where(this=all_of(where)))
        if groups:
            select.set("group", exp.Group(expressions=[literal(at + 1) for at in range(groups)]))
        return select

    def finish(self, tree: exp.Expr, limit: int | None = None) -> Statement:
        if limit is not None:
            tree.set("limit", exp.Limit(expression=literal(limit)))
        self.statement.sql, self.statement.parameters = self.dialect.render(tree, self._values, pretty=True)
        return self.statement


class _Piece:
    """A tree as a key that is quick to look up."""

    def __init__(self, tree: exp.Expr) -> None:
        self.tree = tree

    def __hash__(self) -> int:
        return id(self.tree)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Piece) and other.tree is self.tree


# Copying and writing the layer's names and expressions would take most of the time spent on a statement.
@lru_cache(maxsize=8192)
def _written(piece: _Piece, renamed: tuple[tuple[str, str], ...], dialect: str) -> str:
    tree = piece.tree.copy()
    aliases = dict(renamed)
    for column in tree.find_all(exp.Column):
        if column.table in aliases:
            column.set("table", exp.to_identifier(aliases[column.table], quoted=True))
    # A line break within a text must not be indented with the statement.
    return tree.sql(dialect, comments=False).replace("\n", Generator.SENTINEL_LINE_BREAK)


@lru_cache(maxsize=8192)
def _quoted(parts: tuple[str, ...], dialect: str) -> str:
    return ".".join(exp.to_identifier(part, quoted=True).sql(dialect) for part in parts)


def key_column(dimension: str) -> str:
    return f"{dimension}__key"


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    safe = (grouped(each) if isinstance(each, exp.Or) else each for each in conditions)
    return reduce(lambda left, right: exp.And(this=left, expression=right), safe)


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return grouped(reduce(lambda left, right: exp.Or(this=left, expression=right), conditions))


def union(selects: Sequence[exp.Expr]) -> exp.Expr:
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), selects)


def distinct(select: exp.Select) -> exp.Select:
    select.set("distinct", exp.Distinct())
    return select


def is_null(node: exp.Expr) -> exp.Expr:
    return exp.Is(this=grouped(node), expression=exp.Null())


def has_value(node: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Paren(this=is_null(node)))


def count_distinct(node: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this="COUNT", expressions=[exp.Distinct(expressions=[node])])


def count_rows() -> exp.Expr:
    return exp.Var(this="COUNT(*)")


def ordered(node: exp.Expr, descending: bool = False) -> exp.Expr:
    return exp.Ordered(this=node, desc=descending or None, nulls_first=False)
