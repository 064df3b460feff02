"""What each engine would compute in its own way, if it were left to."""

from datetime import UTC, date, datetime

import pytest

from tests.semantic.library import only
from trunkline import ToolError


@pytest.fixture
def values(ask):
    def run(*metrics, dimensions=(), **arguments):
        named = ", ".join(f"m{at}: {{table: t, {metric}}}" for at, metric in enumerate(metrics))
        groups = ", ".join(f"{name}: {{table: t}}" for name in dimensions)
        layer = f"tables: {{t: }}\ndimensions: {{{groups}}}\nmetrics: {{{named}}}"
        return ask(layer, metrics=[f"m{at}" for at in range(len(metrics))], **arguments)["rows"]

    return run


def test_divisions_averages_and_medians_keep_their_fractions(store, values, ask):
    store.table(
        "t",
        "x integer, price decimal(9, 2)",
        [(1, 0.01), (2, 0.02)] * 2 + [(None, None), (2, 0.02), (1, 0.02)],
    )
    metrics = ["aggregate: sum, sql: x / 7", "aggregate: average, sql: price"]
    metrics += ["aggregate: median, sql: x", "aggregate: average, sql: x"]
    assert values(*metrics) == [pytest.approx([9 / 7, 0.1 / 6, 1.5, 1.5], rel=1e-12)]
    layer = (
        "tables: {t: }\nmetrics: {n: {table: t}, x: {table: t, aggregate: sum, sql: x}, r: {ratio: [x, n]}}"
    )
    assert ask(layer, metrics=["r"])["rows"] == [[pytest.approx(9 / 7, rel=1e-12)]]


def test_no_rows_have_no_average_minimum_or_median(store, values):
    store.table("t", "x integer, day_of date", [(5, date(2024, 1, 1))])
    kinds = [f"aggregate: {kind}, sql: x, where: x > 9" for kind in ("sum", "average", "min", "median")]
    assert values(*kinds, "aggregate: max, sql: day_of, where: x > 9") == [[0, None, None, None, None]]


def test_groups_differ_by_case_and_no_value_comes_last(store, values):
    store.table(
        "t", "name text, x integer", [("a", 1), ("A", 2), ("a ", 3), ("á", 4), ("b", None), (None, 5)]
    )
    ranked = [["a", 1], ["A", 2], ["a ", 3], ["á", 4], [None, 5]]
    largest = {"dimensions": ["name"], "by": ["name"]}
    assert values("aggregate: max, sql: x", **largest, lowest_first=True) == [*ranked, ["b", None]]
    assert values("aggregate: max, sql: x", **largest) == [*reversed(ranked), ["b", None]]
    assert values("aggregate: count_distinct, sql: name") == [[5]]


def test_a_row_with_no_parent_has_no_value_and_not_a_blank_one(store, ask):
    store.table("shops", "id integer, city text", [(1, "Oslo")])
    store.table("sales", "shop integer", [(1,), (2,), (None,)])
    layer = """
tables: {sales: , shops: }
joins: [{many: sales.shop, one: shops.id}]
dimensions: {city: {table: shops}}
metrics: {sales: {table: sales}}
"""
    assert ask(layer, metrics=["sales"], by=["city"])["rows"] == [[None, 2], ["Oslo", 1]]
    assert ask(layer, metrics=["sales"], filters=only("city", "Oslo", operator="is not"))["rows"] == [[2]]


def test_a_filter_takes_each_type(store, values):
    columns = "small real, wide double, price decimal(9, 2), paid boolean, day_of date, at_time timestamptz"
    first = (0.15, 0.1 + 0.2, 19.99, True, date(2024, 1, 5), datetime(2024, 1, 5, 23, tzinfo=UTC))
    second = (0.25, 0.5, 20.01, False, date(2024, 1, 6), datetime(2024, 1, 6, 1, tzinfo=UTC))
    store.table("t", columns, [first, second, second])
    names = ["small", "wide", "price", "paid", "day_of", "at_time"]
    for name, operator, value, count in [
        ("small", "is", "0.15", 1),
        ("small", ">", "0.15", 2),
        ("wide", "is", "0.30000000000000004", 1),
        ("price", "is", "19.99", 1),
        ("price", ">=", "20.01", 2),
        ("paid", "is", "true", 1),
        ("paid", "is not", "true", 2),
        ("day_of", "is", "2024-01-06", 2),
        ("day_of", "<=", "2024-01-05", 1),
        ("at_time", ">", "2024-01-05", 2),
    ]:
        found = values("aggregate: count", dimensions=names, filters=only(name, value, operator=operator))
        assert found == [[count]], (name, operator)


def test_floats_that_cancel_are_zero(store, values):
    store.table("t", "x double", [(0.1,), (0.2,), (-0.3,)])
    assert values("aggregate: sum, sql: x", "aggregate: average, sql: x") == [[0, 0]]


def test_numeric_text_is_read_as_numbers_and_other_text_is_not_taken_for_zero(store, values):
    store.table("t", "x text", [("950",), ("4800",), ("",)])
    assert values("aggregate: max, sql: x", "aggregate: sum, sql: x", "where: x > 1000") == [[4800, 5750, 1]]
    store.sql("INSERT INTO t VALUES ('5,100')")
    with pytest.raises(ToolError, match="other text in place of a number"):
        values("aggregate: sum, sql: x")


def test_an_empty_table_has_no_groups(store, values):
    store.table("t", "name text, x integer", [])
    assert values("aggregate: sum, sql: x", dimensions=["name"], by=["name"]) == []
