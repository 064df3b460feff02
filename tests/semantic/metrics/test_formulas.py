"""Formulas, shares, named joins and the check of keys, in our own file."""

from datetime import date

import pytest

from trunkline import ConfigError, ToolError

LAYER = """\
tables: {people: , sales: {time: sold_on}}
joins:
  - {many: sales.buyer_id, one: people.id, name: buyer}
  - {many: sales.seller_id, one: people.id, name: seller}
dimensions:
  buyer_town: {table: people, sql: town, key: town, via: buyer}
  seller_town: {table: people, sql: town, key: town, via: seller}
metrics:
  revenue: {table: sales, aggregate: sum, sql: price}
  cost: {table: sales, aggregate: sum, sql: cost, hidden: true}
  buyers: {table: sales, aggregate: count_distinct, sql: buyer_id}
  typical: {table: sales, aggregate: median, sql: price}
  profit: {formula: revenue - cost}
  margin: {formula: profit / revenue, unit: "%"}
  growth: {formula: revenue - before, inputs: {before: {metric: revenue, offset: 1 year}}}
  planned: {table: sales, aggregate: sum, sql: price, grain: month}
"""
SALES = [
    (1, 2, 60, 30, date(2024, 1, 9)),
    (1, 1, 10, 5, date(2024, 2, 9)),
    (2, 2, 30, 5, date(2024, 2, 10)),
    (2, 1, 7, 7, date(2023, 11, 1)),
]


def fill(store, strangers=0):
    others = [(id, "Far") for id in range(10, 10 + strangers)]
    store.table("people", "id integer, town text", [(1, "Ayr"), (2, "Ely"), *others])
    store.table(
        "sales", "buyer_id integer, seller_id integer, price integer, cost integer, sold_on date", SALES
    )


@pytest.fixture
def market(duck, opened):
    fill(duck)
    return opened(duck, LAYER)


def test_a_share_is_of_all_groups_and_counts_no_buyer_twice(market):
    query = {"metrics": ["profit", "buyers", "margin"], "by": ["seller_town"], "period": "2024"}
    answer = market.answer(**query, share=True, top=1)
    assert answer.result.statement.columns[4:] == ["profit_share", "buyers_share"]
    assert market.rows(**query, share=True, top=1) == [["Ely", 55, 2, 0.611111, 0.916667, 1]]
    with pytest.raises(ToolError, match="only counts and sums"):
        market.rows(metrics=["typical"], by=["month"], share=True)


def test_a_comparison_gives_the_change(market):
    found = market.rows(metrics=["revenue"], by=["buyer_town"], period="2024-02", compare="previous period")
    assert found == [["Ely", 30, 0, 30, None], ["Ayr", 10, 60, -50, -0.833333]]


def test_having_may_name_another_metric_and_comes_before_top(market):
    having = [{"metric": "margin", "operator": "<", "value": 0.4}]
    found = market.rows(metrics=["revenue"], by=["buyer_town", "seller_town"], having=having, top=1)
    assert found == [["Ely", "Ayr", 7]]


def test_last_years_rows_make_no_months_to_come(market):
    assert market.rows(metrics=["growth"], by=["month"], period="this year")[-1] == ["2024-06", 0]


def test_a_line_break_in_a_text_of_the_layer_is_kept(duck, opened):
    fill(duck)
    lengths = """  letters: {table: sales, aggregate: max, sql: "LENGTH('a\\nb')"}"""
    assert opened(duck, LAYER + lengths).rows(metrics=["letters"]) == [[3]]


def test_a_row_for_a_month_is_not_split(market):
    assert market.rows(metrics=["planned"], period="Q1 2024") == [[100]]
    for arguments in ({"by": ["week"]}, {"period": "2024-02-01 to 2024-02-09"}):
        with pytest.raises(ToolError, match="only for each whole month"):
            market.rows(metrics=["planned"], **arguments)


@pytest.mark.parametrize("strangers", [0, 10_001], ids=["small", "large"])
def test_a_repeated_key_is_caught_whichever_rows_are_kept(store, opened, strangers):
    fill(store, strangers)
    market = opened(store, LAYER)
    below = [{"metric": "revenue", "operator": "<", "value": 0}]
    queries = [
        {"metrics": ["revenue"], "by": ["buyer_town"]},
        {"metrics": ["revenue"], "by": ["buyer_town"], "having": below},
        {"metrics": ["revenue", "planned"], "by": ["buyer_town", "month"], "top": 1, "lowest_first": True},
        {"metrics": ["typical"], "by": ["buyer_town", "seller_town"]},
        {"metrics": ["revenue"], "filters": [{"dimension": "buyer_town", "values": ["Ayr"]}]},
    ]
    assert [len(market.rows(**query)) for query in queries] == [2, 0, 1, 4, 1]
    store.sql("INSERT INTO people VALUES (1, 'Ayr')")
    for query in queries:
        with pytest.raises(ToolError, match=r"people\.id now holds a value twice"):
            market.rows(**query)


@pytest.mark.parametrize(
    ("right", "wrong", "fix"),
    [
        ("revenue - cost", "revenue - costs", "Did you mean 'cost'?"),
        ("profit / revenue", "margin / revenue", "made of itself"),
        ("revenue - cost", "SUM(revenue)", "the value of one row"),
        ("revenue - cost", "revenue - (SELECT 1)", "would escape the row filters"),
        ("revenue - cost", "nonsense(revenue)", "the database says"),
        ("revenue - cost", "total(2 * revenue)", "the name of one metric"),
        ("offset: 1 year", "offset: a year", "offset"),
        ("aggregate: median", "aggregate: percentile", "percentile: 0.9"),
        ("hidden: true", "filters: twon = 'Ayr'", "there is no dimension"),
        ("via: seller", "via: seler", "Did you mean 'seller'?"),
        ("many: sales.buyer_id", "many: [sales.buyer_id, sales.cost]", "the same number of columns"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(duck, opened, right, wrong, fix):
    fill(duck)
    line = LAYER[: LAYER.index(right)].count("\n") + 1
    with pytest.raises(ConfigError, match=f"line {line}: ") as caught:
        opened(duck, LAYER.replace(right, wrong, 1))
    assert fix in str(caught.value)
