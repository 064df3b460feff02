"""An Apache Ossie document, for an invented chain of cafés."""

from datetime import date

import pytest
import yaml


def written(name, sql=None, dialect="ANSI_SQL", **more):
    return {
        "name": name,
        "expression": {"dialects": [{"dialect": dialect, "expression": sql or name}]},
        **more,
    }


def relationship(start, end, column, to="id"):
    return {"name": f"{start}_{end}", "from": start, "to": end, "from_columns": [column], "to_columns": [to]}


METRICS = {
    "takings": "SUM(sales.amount)",
    "per_head": "SUM(sales.amount) / NULLIF(SUM(cafes.staff), 0)",
    "heads": "SUM(cafes.staff)",
    "per_cafe": "SUM(Sales.AMOUNT) / COUNT(DISTINCT cafes.id)",
    "surplus": "SUM(sales.amount) - 2 * SUM(cafes.staff)",
    "heads_a_sale": "SUM(cafes.staff) / COUNT(sales.amount)",
    "priced": "COUNT(sales.amount) / COUNT(*)",
    "large": "SUM(amount) FILTER (WHERE amount > 15)",
    "middle": "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY sales.amount)",
    "spread": "STDDEV(sales.amount)",
    "distinct_sum": "SUM(DISTINCT sales.amount)",
    "running": "SUM(SUM(sales.amount)) OVER ()",
    "bare": "SUM(sales.amount) + cafes.staff",
}
DOCUMENT = {
    "version": "0.2.0.dev0",
    "semantic_model": [
        {
            "name": "cafes",
            "datasets": [
                {
                    "name": "sales",
                    "source": "SELECT * FROM sales WHERE cents IS NULL OR cents > 0",
                    "fields": [written("amount", "cents / 100"), written("id")],
                },
                {
                    "name": "cafes",
                    "source": "cafes",
                    "primary_key": ["id"],
                    "fields": [written("id"), written("staff"), written("place", "town || '!'")],
                },
                {"name": "dates", "source": "dates", "fields": [written("day", "the_day", datatype="Date")]},
            ],
            "relationships": [
                relationship("sales", "cafes", "cafe_id"),
                relationship("sales", "dates", "date_id"),
            ],
            "metrics": [
                *map(written, METRICS, METRICS.values()),
                written("cube", "[Measures].[Sales]", "MDX"),
            ],
        }
    ],
}


@pytest.fixture
def cafes(store, opened):
    sales = [
        (1, 1, 1, 1050),
        (2, 1, 1, 2000),
        (3, 1, 2, 950),
        (4, 2, 1, 6000),
        (5, 9, 2, None),
        (6, 2, 2, -1),
    ]
    store.table("sales", "id integer, cafe_id integer, date_id integer, cents integer", sales)
    store.table(
        "cafes", "id integer, town text, staff integer", [(1, "Ayr", 4), (2, "Ayr", 4), (3, "Ely", 7)]
    )
    store.table("dates", "id integer, the_day date", [(1, date(2024, 1, 5)), (2, date(2024, 2, 5))])
    return opened(store, yaml.safe_dump(DOCUMENT))


def test_each_cafe_counts_once_however_many_sales_it_has(cafes):
    assert cafes.rows(metrics=["takings", "per_head", "per_cafe", "heads"]) == [[100, 12.5, 50, 15]]
    assert cafes.rows(metrics=["per_head"], by=["month"]) == [["2024-01", 11.3125], ["2024-02", 2.375]]
    assert cafes.rows(metrics=["per_head"], by=["place"]) == [["Ayr!", 12.5], [None, None]]
    assert cafes.rows(metrics=["priced", "large", "middle"]) == [[0.8, 80, 15.25]]
    assert cafes.layer.left_out.keys() == {"spread", "distinct_sum", "running", "bare", "cube"}
    assert {"sales__id", "cafes__id", "dates__day"} < cafes.layer.dimensions.keys()


def test_only_a_divisor_leaves_out_the_cafe_that_sold_nothing_and_says_so(cafes):
    assert cafes.rows(metrics=["surplus", "heads_a_sale"]) == [[70, 3.75]]
    said = "A row of cafes counts once in a group, and only if a counted row of sales refers to it."
    assert said in cafes.answer(metrics=["per_head"]).caveats
