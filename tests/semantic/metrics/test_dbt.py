"""dbt's manifest, for an invented ferry line. Each figure is what MetricFlow's rules give."""

import json
from datetime import date

import pytest

from tests.semantic.library import only, staff
from trunkline import ConfigError, ToolError


def model(name, entities, dimensions, measures=(), **more):
    relation = {"alias": name, "schema_name": "marts", "database": "warehouse"}
    relation["relation_name"] = f'"warehouse"."marts"."{name}"'
    listed = [{"name": entity, "type": kind, "expr": expr} for entity, kind, expr in entities]
    described = {"entities": listed, "dimensions": dimensions, "measures": list(measures)}
    return {
        "name": name,
        "node_relation": relation,
        "defaults": {"agg_time_dimension": "sold"},
        **described,
        **more,
    }


def category(name, expr=None):
    return {"name": name, "type": "categorical", "expr": expr, "type_params": None}


def time(name, expr, **parameters):
    return {
        "name": name,
        "type": "time",
        "expr": expr,
        "type_params": {"time_granularity": "day", **parameters},
    }


def where(template):
    return {"where_filters": [{"where_sql_template": template}]}


def metric(name, kind="simple", filter=None, **parameters):
    return {"name": name, "type": kind, "type_params": parameters, "filter": filter and where(filter)}


def simple(name, measure, filter=None, **use):
    return metric(name, filter=filter, measure={"name": measure, **use})


def change(name, **offset):
    inputs = [{"name": "fares", "alias": "Later"}, {"name": "fares", "alias": "sooner", **offset}]
    return metric(name, "derived", expr="later - SOONER", metrics=inputs)


def running(name, **parameters):
    return metric(name, "cumulative", measure={"name": "fare"}, cumulative_type_params=parameters)


MEASURES = [
    {"name": "fare", "agg": "sum", "expr": None},
    {"name": "tickets", "agg": "count", "expr": "1", "create_metric": True},
    {"name": "paid", "agg": "count", "expr": "fare", "create_metric": True},
    {"name": "dear", "agg": "sum_boolean", "expr": "fare > 15", "create_metric": True},
    {
        "name": "p60",
        "agg": "percentile",
        "expr": "fare",
        "create_metric": True,
        "agg_params": {"percentile": 0.6, "use_discrete_percentile": True},
    },
    {
        "name": "closing",
        "agg": "sum",
        "expr": "fare",
        "create_metric": True,
        "non_additive_dimension": {"name": "sold", "window_choice": "max", "window_groupings": ["trip"]},
    },
    {
        "name": "opening",
        "agg": "sum",
        "expr": "fare",
        "create_metric": True,
        "non_additive_dimension": {"name": "sold"},
    },
    {"name": "lost", "agg": "sum", "expr": "no_such_column", "create_metric": True},
]
MANIFEST = {
    "semantic_models": [
        model(
            "tickets",
            [("ticket", "primary", "id"), ("trip", "foreign", "trip_id"), ("port", "foreign", "UPPER(desk)")],
            [time("sold", "cast(sold_on as DATE)"), category("deck")],
            MEASURES,
        ),
        model("trips", [("trip", "primary", "id"), ("port", "foreign", "port_code")], [category("ship")]),
        model("ports", [("port", "primary", "code")], [category("country")]),
        model(
            "prices",
            [("trip", "natural", "id")],
            [category("band"), time("since", "since", validity_params={"is_start": True, "is_end": False})],
        ),
    ],
    "metrics": [
        simple("fares", "fare"),
        simple("filled", "fare", join_to_timespine=True, fill_nulls_with=0),
        simple("upper", "fare", "{{ Dimension('ticket__deck') }} = 'upper'"),
        simple(
            "abroad",
            "fare",
            "{{ Dimension('port__country', entity_path=['trip']) }} <> {{Dimension('port__country')}}",
        ),
        simple(
            "february", "fare", "{{ TimeDimension('metric_time', 'month') }} = CAST('2024-02-01' AS DATE)"
        ),
        simple("first_trip", "fare", "{{ Entity('trip') }} = 1"),
        simple("frequent", "fare", "{{ Metric('tickets', group_by=['trip']) }} > 2"),
        simple("banded", "fare", "{{ Dimension('trip__band') }} = 'low'"),
        metric(
            "newer", expr="fare * 2", metric_aggregation_params={"semantic_model": "tickets", "agg": "max"}
        ),
        metric("lower", "derived", expr="fares - upper", metrics=[{"name": "fares"}, {"name": "upper"}]),
        metric(
            "upper_part",
            "ratio",
            numerator={"name": "tickets", "filter": where("{{ Dimension('ticket__deck') }} = 'upper'")},
            denominator={"name": "tickets"},
        ),
        metric("rebooked", "conversion"),
        metric("twice_rebooked", "derived", expr="2 * rebooked", metrics=[{"name": "rebooked"}]),
        change("growth", offset_window={"count": 1, "granularity": "month"}),
        change("since_first", offset_to_grain="month"),
        running("so_far"),
        running("this_month", grain_to_date="month", period_agg="last"),
        running("two_days", window={"count": 2, "granularity": "days"}, period_agg="average"),
    ],
}
TICKETS = [
    (1, 1, "osl", "upper", 10, date(2024, 1, 31)),
    (2, 1, "kie", "lower", 20, date(2024, 2, 1)),
    (3, 2, "osl", "upper", 30, date(2024, 2, 29)),
    (4, 2, "osl", "lower", 40, date(2024, 3, 30)),
    (5, 9, None, "lower", None, date(2024, 3, 31)),
    (6, 2, "kie", "lower", 5, date(2024, 3, 31)),
]


def fill(store):
    schema = "marts." if store.name in ("postgresql", "duckdb") else ""
    if schema:
        store.sql("CREATE SCHEMA marts")
    store.table(
        f"{schema}tickets",
        "id integer, trip_id integer, desk text, deck text, fare integer, sold_on date",
        TICKETS,
    )
    store.table(
        f"{schema}trips",
        "id integer, port_code text, ship text",
        [(1, "OSL", "Ada"), (2, "KIE", "Bo"), (3, "KIE", "Idle")],
    )
    store.table(f"{schema}ports", "code text, country text", [("OSL", "NO"), ("KIE", "DE")])
    store.table(f"{schema}prices", "id integer, band text, since date", [])


@pytest.fixture
def ferries(duck, opened):
    fill(duck)
    return opened(duck, json.dumps(MANIFEST), "semantic_manifest.json")


def test_each_kind_of_metric_on_each_engine(store, opened):
    fill(store)
    ferries = opened(store, json.dumps(MANIFEST), "semantic_manifest.json")
    expected = {"tickets": 6, "paid": 5, "dear": 3, "p60": 20, "newer": 80, "upper": 40, "february": 50}
    expected |= {
        "first_trip": 30,
        "abroad": 90,
        "lower": 65,
        "closing": 25,
        "opening": 10,
        "upper_part": 0.333333,
    }
    assert {name: ferries.rows(metrics=[name])[0][0] for name in expected} == expected
    assert ferries.rows(
        metrics=["growth", "so_far", "this_month", "two_days"], by=["month"], period="Q1 2024"
    ) == [
        ["2024-01", None, 10, 10, 10],
        ["2024-02", 40, 30, 50, 26.666667],
        ["2024-03", -5, 60, 45, 38.333333],
    ]


def test_one_table_is_joined_once_for_each_path_to_it(ferries):
    found = ferries.rows(metrics=["fares"], by=["port__country", "trip__port__country"])
    assert found == [
        ["NO", "DE", 70],
        ["DE", "NO", 20],
        ["NO", "NO", 10],
        ["DE", "DE", 5],
        [None, None, None],
    ]


def test_no_rows_are_no_value_and_no_group_unless_the_metric_fills_them(ferries):
    assert ferries.rows(metrics=["fares"], by=["trip__ship"], top=1, lowest_first=True) == [["Ada", 30]]
    assert ferries.rows(metrics=["lower"], filters=only("ticket__deck", "lower")) == [[None]]
    days = {"by": ["day"], "period": "2024-02-01 to 2024-02-02"}
    assert ferries.rows(metrics=["fares"], **days) == [["2024-02-01", 20]]
    assert ferries.rows(metrics=["filled"], **days) == [["2024-02-01", 20], ["2024-02-02", 0]]


def test_a_balance_is_of_one_day_whichever_groups_share_it(ferries):
    found = ferries.rows(metrics=["closing", "opening"], by=["month", "ticket__deck"], period="2024-02")
    assert found == [["2024-02", "upper", 30, None], ["2024-02", "lower", 20, 20]]


def test_a_running_total_starts_on_each_groups_own_first_day(ferries):
    assert ferries.rows(metrics=["so_far"], by=["month", "trip__ship"], period="2024-01 to 2024-02") == [
        ["2024-01", "Ada", 10],
        ["2024-02", "Ada", 30],
        ["2024-02", "Bo", 30],
    ]


def test_offsets_by_day(ferries):
    found = ferries.rows(metrics=["growth"], by=["day"], period="2024-03-30 to 2024-03-31")
    assert found == [["2024-03-30", 10], ["2024-03-31", -25]]  # both look back to the 29th of February
    assert ferries.rows(metrics=["since_first"], by=["day"], period="2024-02-29") == [["2024-02-29", 10]]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"metrics": ["growth"], "by": ["week"]}, "Ask for it by month"),
        ({"metrics": ["growth"]}, "Ask for it by month"),
        ({"metrics": ["since_first"], "by": ["month"]}, "Ask for it by day"),
        ({"metrics": ["so_far"], "period": "2024-02"}, "running total"),
        ({"metrics": ["so_far"], "by": ["ticket__sold"]}, "looks back over time"),
        ({"metrics": ["fares"], "by": ["trip__band"]}, "no single chain of joins"),
        ({"metrics": ["banded"]}, "from tickets to trip"),
        ({"metrics": ["rebooked"]}, "conversion metrics are not supported"),
    ],
)
def test_what_has_no_right_answer_is_refused(ferries, arguments, reason):
    with pytest.raises(ToolError, match=reason):
        ferries.rows(**arguments)


def test_what_cannot_be_computed_is_named_at_start_up(ferries, caplog):
    logged = "\n".join(record.getMessage() for record in caplog.get_records("setup"))
    for name in ("rebooked", "twice_rebooked", "frequent", "lost", "banded"):
        assert f"leaves out {name!r}" in logged
        assert name not in ferries.layer.metrics
    assert "slowly changing" in logged


OVERLAY = """
extends: semantic_manifest.json
metrics:
  fares: {aliases: [takings], unit: $, definition: fare}
  rebooked: {aliases: [changes]}
  per_ticket: {formula: fares / tickets}
definitions:
  fare:
    - {when: {team: catering}, means: on the upper deck, where: deck = 'upper'}
    - {means: on any deck}
row_filters:
  - {columns: trips.ship, equals: ship, unless: {team: catering}, open_tables: [ports, prices]}
"""


def test_our_file_on_top_binds_every_kind_of_metric(ferries, duck, opened):
    layer = opened(duck, OVERLAY)
    query = {"metrics": ["fares", "per_ticket", "growth", "so_far"], "by": ["month"], "period": "2024-02"}
    assert layer.rows(staff(ship="Ada"), **query) == [["2024-02", 20, 20, 10, 30]]
    assert layer.rows(staff(team="catering"), **query) == [["2024-02", 30, 15, 20, 30]]
    assert "on the upper deck" in layer.answer(staff(team="catering"), **query).counted
    with pytest.raises(ToolError, match="depends on your ship"):
        layer.rows(staff(team="deck"), metrics=["so_far"])


def test_anything_may_be_added_to_a_metric_that_is_left_out(ferries, duck, opened):
    assert opened(duck, OVERLAY.replace("{aliases: [changes]}", "1")).rows(
        staff(ship="Ada"), metrics=["fares"]
    )


def test_a_running_total_takes_the_definition_of_the_metric_that_it_adds_up(duck, opened):
    fill(duck)
    metrics = [
        simple("fare", "fare"),
        running("of_measure"),
        metric("of_metric", "cumulative", cumulative_type_params={"metric": {"name": "fares"}}),
    ]
    opened(duck, json.dumps(MANIFEST | {"metrics": MANIFEST["metrics"] + metrics}), "semantic_manifest.json")
    layer = opened(duck, OVERLAY.replace("  rebooked:", "  fare: {definition: fare}\n  rebooked:"))
    assert layer.rows(staff(team="catering"), metrics=["of_measure", "of_metric"]) == [[40, 40]]


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("  fares: {al", "  fairs: {al", 4),
        ("fares / tickets", "fares / rebooked", 6),
        ("trips.ship", "trips.boat", 12),
    ],
)
def test_a_mistake_in_our_file_stops_start_up(ferries, duck, opened, right, wrong, line):
    with pytest.raises(ConfigError, match=f"layer.yaml, line {line}: "):
        opened(duck, OVERLAY.replace(right, wrong))
