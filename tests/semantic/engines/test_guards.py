"""Read-only, the time limit and bound values, on each engine."""

import pytest

from tests.semantic.library import only
from trunkline import ConfigError, ToolError
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.engines.warehouse import QueryFailed

LAYER = """
tables: {t: }
dimensions: {region: {table: t}}
metrics:
  total: {table: t, aggregate: sum, sql: amount, where: "region NOT LIKE '%?%s :p1 $1 @p1'"}
"""
FILTERED = LAYER + "row_filters: [{columns: t.region, equals: region}]"
ODD = ["x' OR '1'='1", "back\\' OR 1=1 -- ", "50% ? %s $1 {p1:String}", 'tab\t"é" 你好 🙂', "\\N"]


def test_no_statement_writes(store, tmp_path):
    store.table("t", "x integer", [(1,)])
    writes = [
        "INSERT INTO t VALUES (2)",
        "DELETE FROM t WHERE x = 1",
        "DROP TABLE t",
        "SELECT 1; DROP TABLE t",
    ]
    writes += ["CREATE TABLE u AS SELECT * FROM t", f"COPY t TO '{tmp_path}/out.csv'"][
        : 1 + (store.name == "duckdb")
    ]
    with warehouse_at(store.url).connect(30) as connection:
        for sql in writes:
            with pytest.raises(QueryFailed):
                connection.rows(sql)
    assert store.sql("SELECT x FROM t") == [[1]]
    assert not (tmp_path / "out.csv").exists()


def test_a_slow_query_is_stopped(store, ask):
    store.table("n", "x integer", [(x,) for x in range(100)])
    tables = " CROSS JOIN ".join(f"n AS {name}" for name in "abcdefg")
    store.sql(f"CREATE VIEW t AS SELECT a.x + b.x + c.x + d.x + e.x + f.x + g.x AS x FROM {tables}")
    layer = "tables: {t: }\nmetrics: {total: {table: t, aggregate: sum, sql: x}}\nlimits: {seconds: 2}"
    with pytest.raises(ToolError, match="stopped at its limit of 2 s"):
        ask(layer, metrics=["total"])


def test_values_are_bound_whatever_they_hold(store, ask):
    odd = ODD[: -1 if store.name == "duckdb" else None]  # which its loader reads as no value
    store.table("t", "region text, amount integer", [(text, 2**at) for at, text in enumerate(odd)])
    for at, text in enumerate(odd):
        for answer in (
            ask(LAYER, metrics=["total"], filters=only("region", text)),
            ask(FILTERED, "--attribute", f"region={text}", metrics=["total"]),
        ):
            assert answer["rows"] == [[2**at]], text
            assert text not in answer["sql"]
            assert text in answer["parameters"]


def test_a_row_filter_matches_only_its_own_value(store, ask):
    names = ["jose", "José", "JOSE", "jose "]
    store.table(
        "t", "region text, shop integer, amount integer", [(it, at, 2**at) for at, it in enumerate(names)]
    )
    assert ask(FILTERED, "--attribute", "region=jose", metrics=["total"])["rows"] == [[1]]
    by_number = FILTERED.replace("t.region", "t.shop")
    for attribute, total in [("2", 4), ("north", 0), ("1st", 0)]:
        assert ask(by_number, "--attribute", f"region={attribute}", metrics=["total"])["rows"] == [[total]]


def test_a_mistake_names_its_line(store, ask):
    store.table("t", "region text, amount integer", [("east", 1)])
    with pytest.raises(ConfigError, match=r"line 5: .*Did you mean 'amount'\?"):
        ask(LAYER.replace("sql: amount", "sql: amuont"), metrics=["total"])
    with pytest.raises(ConfigError, match=r"line 2: .*Give its name in the database"):
        ask(LAYER.replace("{t: }", "{t: {table: absent}}"), metrics=["total"])
