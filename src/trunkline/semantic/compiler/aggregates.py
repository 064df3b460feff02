"""How a metric makes one value of many rows."""

from collections.abc import Sequence

from sqlglot import exp

from trunkline.core.errors import ToolError
from trunkline.semantic.answers.wording import UNORDERED
from trunkline.semantic.compiler.draft import Draft, count_distinct, count_rows, distinct, ordered
from trunkline.semantic.compiler.scan import Scan
from trunkline.semantic.engines.expressions import binary, call, case, literal
from trunkline.semantic.joins import Column, Key
from trunkline.semantic.layer import spoken

VALUE = "__value"
DAY = "__day"
_RANK = "__rank"
_COUNT = "__count"
_CHOSEN = "__chosen_day"


class Aggregation:
    def __init__(self, draft: Draft, name: str, repeats: bool) -> None:
        """With `repeats`, a join repeats the metric's rows."""
        self._draft = draft
        self._dialect = draft.dialect
        self._metric = metric = draft.layer.spec.metrics[name]
        self._kind = metric.aggregate
        self._expression = draft.catalog.values.get(name)
        is_ranked = self._kind in ("median", "percentile")
        if self._expression and self._expression.kind == "formatted text" and self._kind != "count_distinct":
            raise ToolError(f"I cannot give {spoken(name)}, since {UNORDERED}.")
        self.once = {f"__key_{at}": column for at, column in enumerate(self._identity(repeats))}
        """The columns that tell apart the things to count once each."""
        self._ranks_itself = is_ranked and self._percentile(exp.Null()) is None
        self.needs_rows = bool(self.once or metric.snapshot) or self._ranks_itself
        """It is taken over a subquery, and not in the scan."""
        self.has_subtotals = self._kind in ("count", "sum", "min", "max") and not self.needs_rows
        """It can be taken over subgroups first, such as days."""

    def of_scan(self, scan: Scan) -> exp.Expr:
        return self.of_values(scan.use(self._expression)) if self._expression else count_rows()

    def row(self, scan: Scan) -> dict[str, exp.Expr]:
        """Write the columns that `of_rows` needs of each row."""
        keys = {name: scan.column(column) for name, column in self.once.items()}
        value = scan.use(self._expression) if self._expression else literal(1)
        if self._metric.once_per:
            # A row that refers to nothing has nothing to count.
            value = case(
                exp.Not(this=exp.Is(this=next(iter(keys.values())).copy(), expression=exp.Null())), value
            )
        return {VALUE: value, **keys}

    def of_rows(
        self, rows: exp.Select, groups: Sequence[str], subtotals: bool = False
    ) -> tuple[exp.Expr, exp.Expr]:
        """Return a source `each_row`, and the aggregate over it. The rows may be `subtotals`."""
        draft = self._draft
        rows = distinct(rows) if self.once else rows
        value = draft.name("each_row", VALUE)
        if self._ranks_itself:
            return _ranked(draft, rows, groups, ordered(draft.name("unranked", VALUE))), self._of_ranks(value)
        is_count = self._kind == "count" and not subtotals
        return draft.subquery(rows, "each_row"), call("COUNT", value) if is_count else self.of_values(value)

    def _identity(self, repeats: bool) -> list[Column]:
        layer = self._draft.layer
        table = self._metric.table or ""
        if self._metric.once_per:
            return (layer.routes[table][self._metric.once_per] or ())[-1].end.columns
        if not (repeats and self._kind == "count"):
            return []
        key = Key(table, tuple(layer.spec.tables[table].key))
        self._draft.unique[key] = None
        return key.columns

    def of_values(self, value: exp.Expr) -> exp.Expr:
        """Aggregate a column of values, or of subtotals."""
        if self._kind == "count":
            return call("SUM", value)
        if self._kind == "count_distinct":
            return count_distinct(value)
        if self._kind in ("median", "percentile"):
            return self._percentile(value) or exp.Null()
        assert self._expression
        return self._dialect.aggregate(self._kind, value, self._expression)

    def _percentile(self, value: exp.Expr) -> exp.Expr | None:
        return self._dialect.percentile(value, self._metric.percentile, self._metric.discrete)

    def _of_ranks(self, value: exp.Expr) -> exp.Expr:
        """Write a percentile for a database that has none. Between two rows, each weighs by its nearness."""
        fraction = self._metric.percentile
        rank = self._dialect.number(self._draft.name("each_row", _RANK))
        count = self._dialect.number(self._draft.name("each_row", _COUNT))
        if self._metric.discrete:
            is_reached = binary(exp.GTE, binary(exp.Add, rank, 1e-9), binary(exp.Mul, count, fraction))
            return call("MIN", case(is_reached, value))
        place = binary(exp.Add, 1, binary(exp.Mul, binary(exp.Sub, count, 1), fraction))
        weight = binary(exp.Sub, 1, call("ABS", binary(exp.Sub, rank, place)))
        weighted = binary(exp.Mul, self._dialect.number(value), weight.copy())
        return call("SUM", case(binary(exp.GT, weight, 0), weighted))


def for_each_group(
    draft: Draft, daily: exp.Select, groups: Sequence[str], take: str
) -> tuple[exp.Expr, exp.Expr]:
    """Return a source `each_row`, and the first, the last or the average of each group's daily values."""
    value = draft.name("each_row", VALUE)
    if take == "average":
        return draft.subquery(daily, "each_row"), call("AVG", draft.dialect.number(value))
    source = _ranked(draft, daily, groups, ordered(draft.name("unranked", DAY), descending=take == "last"))
    return source, call("MAX", case(binary(exp.EQ, draft.name("each_row", _RANK), 1), value))


def on_one_day(
    draft: Draft, rows: exp.Select, columns: Sequence[str], apart: Sequence[str], take: str
) -> exp.Select:
    """Select these columns of the rows of the first or the last day, which is chosen `apart` for some."""
    function = call("MIN" if take == "first" else "MAX", draft.name("every_day", DAY))
    chosen = exp.Window(this=function, partition_by=list(draft.names("every_day", apart).values()))
    marked = draft.select(
        draft.names("every_day", [*columns, DAY]) | {_CHOSEN: chosen}, draft.subquery(rows, "every_day")
    )
    is_chosen = binary(exp.EQ, draft.name("marked", DAY), draft.name("marked", _CHOSEN))
    return draft.select(draft.names("marked", columns), draft.subquery(marked, "marked"), where=[is_chosen])


def _ranked(draft: Draft, rows: exp.Select, groups: Sequence[str], order: exp.Expr) -> exp.Expr:
    def in_group(function: exp.Expr, order: exp.Order | None = None) -> exp.Expr:
        return exp.Window(
            this=function, partition_by=list(draft.names("unranked", groups).values()), order=order
        )

    columns = draft.names("unranked", [*groups, VALUE])
    columns[_RANK] = in_group(exp.RowNumber(), exp.Order(expressions=[order]))
    columns[_COUNT] = in_group(call("COUNT", draft.name("unranked", VALUE)))
    return draft.subquery(draft.select(columns, draft.subquery(rows, "unranked")), "each_row")
