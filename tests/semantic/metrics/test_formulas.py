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
        pytest.param("revenue - cost", "(" * 500 + "cost" + ")" * 500, "brackets", id="deep"),
        pytest.param("revenue - cost", "cost" + " + cost" * 2000, "too many terms", id="long"),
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


def test_a_formula_may_be_long(duck, opened):
    fill(duck)
    layer = opened(duck, f"{LAYER}  m0: {{formula: {' + '.join(['buyers'] * 200)}}}\n")

    assert layer.rows(metrics=["m0"]) == [[400]]


def test_an_offset_in_months_takes_any_period(market):
    assert market.rows(metrics=["growth"], period="year to date") == [[100]]
    assert market.rows(metrics=["growth"], period="2024-11-01 to 2024-11-05") == [[-7]]


@pytest.mark.parametrize("by", [[], ["month"]])
def test_an_offset_reaches_the_last_day_of_a_shorter_month(duck, opened, by):
    duck.table("sales", "price integer, sold_on date", [(5, date(2024, 2, 29)), (9, date(2024, 3, 2))])
    layer = """\
tables: {sales: {time: sold_on}}
metrics:
  revenue: {table: sales, aggregate: sum, sql: price}
  so_far: {table: sales, aggregate: sum, sql: price, cumulative: true}
  before: {formula: it, inputs: {it: {metric: revenue, offset: 1 month}}}
  so_far_before: {formula: it, inputs: {it: {metric: so_far, offset: 1 month}}}
"""
    query = {"metrics": ["before", "so_far_before"], "by": by, "period": "2024-03-01 to 2024-03-30"}
    assert [row[-2:] for row in opened(duck, layer).rows(**query)] == [[5, 5]]


def test_an_added_column_does_not_take_the_place_of_a_metric(duck, opened):
    fill(duck)
    market = opened(duck, LAYER + "  revenue_change: {formula: revenue * 2}")
    with pytest.raises(ToolError, match="revenue_change is the name of"):
        market.rows(metrics=["revenue", "revenue_change"], period="2024-02", compare="previous period")


@pytest.mark.parametrize(
    "metric",
    [
        "{formula: revenue * buyers}",
        "{formula: revenue + 100}",
        "{formula: ABS(profit)}",
        "{table: sales, aggregate: sum, sql: price, snapshot: true}",
    ],
)
def test_what_does_not_add_up_has_no_share(duck, opened, metric):
    fill(duck)
    market = opened(duck, f"{LAYER}  other: {metric}\n  net: {{formula: '-(2 * cost - revenue / 2) * 3'}}")
    with pytest.raises(ToolError, match="cannot give a share"):
        market.rows(metrics=["other"], by=["month"], share=True)
    assert (
        market.answer(metrics=["net"], by=["month"], share=True).result.statement.columns[-1] == "net_share"
    )


@pytest.mark.parametrize(
    ("cumulative", "by", "said"),
    [
        ("{take: first}", ["month"], "For each month, so far is taken on the first day that has a value."),
        ("{take: average}", ["year", "week"], "For each week, so far is averaged over the days."),
        ("{window: 7 days}", [], "So far is taken on the period's last day, or today if that is sooner."),
    ],
)
def test_a_running_total_says_which_day_it_is_of(duck, opened, cumulative, by, said):
    fill(duck)
    market = opened(duck, f"{LAYER}  so_far: {{table: sales, cumulative: {cumulative}}}")
    assert said in market.answer(metrics=["so_far"], by=by, period="Q1 2024").caveats
