import sqlite3
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import pytest

from trunkline import Context, Request, ScriptedModel, Specialist, cite
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.models.scripted import call


def cited(sql="", **more):
    events = []
    cite(Context(Request(""), events.append), sql, **more)
    return events[0].payload


async def test_one_line_in_a_tool_sends_provenance_beside_the_answer():
    def count(context: Context) -> int:
        """Count the orders."""
        cite(context, "SELECT COUNT(*) FROM orders", columns=["n"], rows=[(3,)])
        return 3

    async with Specialist("a", "Counts.", tools=[count]).running(
        model=ScriptedModel([call("count"), "3"])
    ) as agent:
        (source,) = (await agent.answer("How many?")).sources

    assert source.uri == DATA_CONTEXT
    assert source.payload["lineage"] == [{"source": "orders"}]
    assert source.payload["result"]["rows"] == [[3]]


@pytest.mark.parametrize(
    ("sql", "dialect", "sources"),
    [
        (
            "WITH Recent AS (SELECT * FROM orders) SELECT * FROM recent JOIN crm.users u ON 1",
            None,
            "crm.users orders",
        ),
        ("WITH orders AS (SELECT * FROM orders WHERE id = ?) SELECT * FROM orders", "sqlite", "orders"),
        ("WITH RECURSIVE n AS (SELECT 1 FROM a UNION SELECT 1 FROM n) SELECT * FROM n", "sqlite", "a"),
        (
            "SELECT 1 FROM a WHERE x IN (SELECT x FROM b WHERE y = %s) UNION SELECT 1 FROM c",
            "postgresql",
            "a b c",
        ),
        ("SELECT * FROM generate_series(1, $1), a", "postgresql", "a"),
        ("SELECT * FROM a", "a dialect of our own", "a"),
        ("rate(http_requests[5m]) '", "promql", ""),
        ("SELECT " + "(" * 3000, None, ""),
    ],
    ids=range(8),
)
def test_lineage_is_the_tables_that_the_sql_reads(sql, dialect, sources):
    envelope = cited(sql, dialect=dialect)
    assert [entry["source"] for entry in envelope["lineage"]] == sources.split()
    assert envelope["query"]["text"] == sql


def test_freshness_is_never_lost_whatever_the_sql_calls_the_source():
    freshness = {"Orders": (date(2027, 1, 1), timedelta(days=1)), "feed": (86400, 60), "odd": ("never", 60)}
    assert cited("SELECT 1 FROM shop.orders, users", freshness=freshness)["lineage"] == [
        {"source": "Orders", "as_of": "2027-01-01T00:00:00+00:00", "max_age_seconds": 86400},
        {"source": "feed", "as_of": "1970-01-02T00:00:00+00:00", "max_age_seconds": 60},
        {"source": "odd", "max_age_seconds": 60},
        {"source": "users"},
    ]


def test_rows_come_as_database_drivers_give_them():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        result = cited(rows=connection.execute("SELECT 1 AS a, NULL AS b"))["result"]
    assert (result["columns"], result["rows"]) == (["a", "b"], [[1, None]])
    row = {"price": Decimal("9.50"), "day": date(2027, 1, 1), "id": 2**60}
    assert cited(rows=[row])["result"]["rows"] == [[9.5, "2027-01-01", str(2**60)]]


def test_too_many_rows_are_cut_so_that_the_caveats_still_arrive():
    envelope = cited(columns=["text"], rows=(["x" * 1000] for _ in range(10**9)), sampled=True)
    assert envelope["result"]["truncated"] and envelope["confidence"]["sampled"]
    assert 400 < len(envelope["result"]["rows"]) < 1000
