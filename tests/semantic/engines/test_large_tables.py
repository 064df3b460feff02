"""A warehouse bills for scans, so only the query itself reads a large table."""

from datetime import date

import pytest

from tests.semantic.commands import run_query
from tests.semantic.library import only
from trunkline import ToolError
from trunkline.semantic.engines.warehouse import Connection

ROWS = 10_050
LAYER = """
tables: {sales: {time: sold_on}, buyers: }
joins: [{many: sales.buyer, one: buyers.id}]
dimensions: {channel: {table: sales}, city: {table: buyers}}
metrics: {revenue: {table: sales, aggregate: sum, sql: amount}}
"""
SALES = "buyer integer, channel text, amount integer, sold_on date"


@pytest.fixture
def shop(store):
    """What is rare comes last, beyond the rows that a check reads."""
    store.table("buyers", "id integer, city text", [(1, "Oslo")])
    store.table("sales", SALES, [(id, "web", 1, date(2024, 1, 1)) for id in range(ROWS)])
    store.sql("INSERT INTO sales VALUES (3, 'Phone', 7, NULL)")
    return store


def test_start_up_ends_on_a_table_that_does_not(store, ask):
    store.table("buyers", "id integer, city text", [(1, "Oslo")])
    store.table("n", SALES, [(1, "web", 1, date(2024, 1, 1))] * 100)
    others = " ".join(f"CROSS JOIN n AS {name}" for name in "bcdefg")
    columns = ", ".join(f"a.{name} AS {name}" for name in ("buyer", "channel", "amount", "sold_on"))
    store.sql(f"CREATE VIEW sales AS SELECT {columns} FROM n AS a {others}")
    freshness = "key: buyer, freshness: {query: SELECT MAX(sold_on) FROM sales, max_age_seconds: 1}, time:"
    layer = LAYER.replace("time:", freshness).replace("metrics: {", "metrics: {buyers: {table: buyers}, ")
    assert ask(layer + "limits: {seconds: 3600}", metrics=["buyers"])["rows"] == [[1]]


def test_a_value_beyond_the_first_rows_is_found_by_the_query_alone(shop, ask, monkeypatch):
    statements = []
    run = Connection.run
    monkeypatch.setattr(
        Connection, "run", lambda self, sql, *rest: statements.append(sql) or run(self, sql, *rest)
    )

    answer = ask(LAYER, metrics=["revenue"], filters=only("channel", "phone"))

    assert answer["rows"] == [[7]]
    unbounded = [
        sql
        for sql in statements
        if "sales" in sql and not any(f"LIMIT {it}" in sql for it in (0, 200, 10000, 10001))
    ]
    assert unbounded == [answer["sql"]]


def test_a_misspelt_value_gives_no_confident_figure(shop, ask):
    with pytest.raises(ToolError, match=r"may be misspelt. Did you mean 'web'\?"):
        ask(LAYER, metrics=["revenue"], filters=only("channel", "webb"))
    answer = ask(LAYER, metrics=["revenue"], filters=only("channel", "webb", operator="is not"))
    assert "too large to check that any row has the channel “webb”" in answer["text"]


def test_a_join_that_is_not_unique_is_caught_within_the_query(store, ask):
    store.table("buyers", "id integer, city text", [(id, "Oslo") for id in range(ROWS)])
    store.table("sales", SALES, [(3, "web", 7, date(2024, 1, 1))])
    assert ask(LAYER, metrics=["revenue"], by=["city"])["rows"] == [["Oslo", 7]]
    store.sql("INSERT INTO buyers VALUES (3, 'Bern')")
    with pytest.raises(ToolError, match=r"buyers.id .*holds a value twice"):
        ask(LAYER, metrics=["revenue"], by=["city"])


def test_text_beyond_the_first_rows_is_taken_for_neither_zero_nor_no_time(store, ask):
    store.table(
        "sales",
        "amount text, sold_on text",
        [("1", "2024-01-01")] * ROWS + [("n/a", "2024-01-01"), ("1", "soon")],
    )
    layer = """
tables: {sales: {time: sold_on}}
metrics: {n: {table: sales}, revenue: {table: sales, aggregate: sum, sql: amount}}
"""
    with pytest.raises(ToolError, match="in place of a number"):
        ask(layer, metrics=["revenue"])
    with pytest.raises(ToolError, match="in place of a time"):
        ask(layer, metrics=["n"], period="2024")


def test_sqlite_ranks_no_late_text_above_the_numbers(stores, tmp_path):
    store = stores.new("sqlite")
    store.table("t", "x real, late text", [(2, None)] * ROWS + [("", "950"), (4, "1200")])
    layer = tmp_path / "layer.yaml"
    layer.write_text("""
tables: {t: }
dimensions: {x: {table: t}}
metrics: {n: {table: t}, high: {table: t, where: late > 1000}, most: {table: t, aggregate: max, sql: x}}
""")
    assert run_query(layer, store.url, metrics=["high", "most"])["rows"] == [[1, 4]]
    assert run_query(layer, store.url, metrics=["n"], filters=only("x", 3, operator=">"))["rows"] == [[1]]
