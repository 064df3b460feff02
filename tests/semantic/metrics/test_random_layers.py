"""Random layers and queries, on data with nulls, orphans and fan-out, against plain Python."""

import math
import os
import random
from calendar import monthrange
from datetime import date, timedelta
from fractions import Fraction

import pytest
import yaml

from tests.semantic.library import staff
from trunkline import ToolError
from trunkline.semantic.startup import samples

DAY = timedelta(days=1)
PERIOD = (date(2024, 2, 1), date(2024, 3, 31))
DAYS = [date(2023, 10, 25) + at * DAY for at in range(170)]
BASE = """
limits: {seconds: 90}  # Trino plans slowly on a small machine
tables:
  areas: {key: [country, code]}
  shops:
  products:
  tags:
  sales: {time: made_on, key: [till, ticket]}
  refunds: {time: made_on}
joins:
  - {many: [shops.country, shops.area_code], one: [areas.country, areas.code]}
  - {many: [tags.till, tags.ticket], one: [sales.till, sales.ticket]}
  - {many: sales.shop_id, one: shops.id}
  - {many: sales.product_id, one: products.id}
  - {many: refunds.shop_id, one: shops.id}
  - {many: refunds.product_id, one: products.id}
dimensions:
  region: {table: areas, key: region}
  kind: {table: products, key: kind}
  tag: {table: tags, key: tag}
row_filters:
  - {columns: areas.region, equals: region, unless: {team: head office}, open_tables: products}
"""
CONDITIONS = {
    "amount > 20": lambda row: row["amount"] is not None and row["amount"] > 20,
    "products.kind <> 'tea'": lambda row: row["kind"] not in (None, "tea"),
}
FILTERS = {
    "region = 'east' OR kind = 'pie'": lambda row: row["region"] == "east" or row["kind"] == "pie",
    "kind IS NOT NULL": lambda row: row["kind"] is not None,
}


def random_data(pick, store):
    """Fill the database, and return each table of events with what its rows lead to."""

    def maybe(values):
        return None if pick.random() < 0.1 else pick.choice(values)

    def event(at):
        made_on = maybe(pick.choice([DAYS, DAYS[95:130]]))
        return (
            at % 3,
            at // 3,
            maybe(range(8)),
            maybe(range(5)),
            made_on,
            maybe(range(-9, 60)),
            maybe(range(5)),
        )

    areas = {("no", 1): "east", ("no", 2): "west", ("se", 1): "west", ("se", 2): None}
    shops = {id: pick.choice([*areas, ("dk", 1), (None, 2)]) for id in range(2, 7)} | {
        0: ("no", 1),
        1: ("se", 1),
    }
    kinds = {0: "tea", 1: "pie", 2: "pie", 3: None}
    events = {"sales": list(map(event, range(90))), "refunds": list(map(event, range(30)))}
    tags = [(pick.randrange(3), pick.randrange(33), maybe(["gift", "promo"])) for _ in range(100)]
    store.table("areas", "country text, code integer, region text", [(*key, it) for key, it in areas.items()])
    store.table(
        "shops", "id integer, country text, area_code integer", [(id, *it) for id, it in shops.items()]
    )
    store.table("products", "id integer, kind text", list(kinds.items()))
    store.table("tags", "till integer, ticket integer, tag text", tags)
    columns = "till integer, ticket integer, shop_id integer, product_id integer, made_on date"
    for table, rows in events.items():
        store.table(table, f"{columns}, amount integer, buyer integer", rows)

    def described(till, ticket, shop, product, day, amount, buyer):
        own_tags = {tag for *key, tag in tags if key == [till, ticket]} or {None}
        found = {"region": areas.get(shops.get(shop)), "kind": kinds.get(product), "tags": own_tags}
        return found | {"day": day, "amount": amount, "buyer": buyer}

    return {table: [described(*row) for row in rows] for table, rows in events.items()}


def random_metrics(pick):
    metrics = {}
    for aggregate in ["count", "count_distinct", "sum", "average", "min", "max", "median", "percentile"] * 2:
        metric = {"table": pick.choice(["sales", "sales", "refunds"]), "aggregate": aggregate}
        if aggregate != "count":
            metric["sql"] = "buyer" if aggregate == "count_distinct" else "amount"
        if aggregate == "percentile":
            metric |= {"percentile": pick.choice([0.25, 0.75]), "discrete": pick.random() < 0.5}
        metric |= pick.choice(
            [{}, {}, {"where": pick.choice(list(CONDITIONS))}, {"filters": [pick.choice(list(FILTERS))]}]
        )
        if len(metrics) >= 8 and pick.random() < 0.7:
            metric["cumulative"] = pick.choice(
                [True, {"window": "10 days"}, {"window": "1 month"}, {"to_date": "month"}]
            )
        metrics[f"m{len(metrics)}"] = metric
    for _ in range(8):
        first, second = pick.sample(list(metrics), 2)
        change = pick.choice(
            [{}, {"offset": "1 month"}, {"offset": "1 week"}, {"filters": ["kind IS NOT NULL"]}]
        )
        formula = pick.choice(["a - b", "a / b", "a / total(b)"] if not change else ["a - b", "a / b"])
        metrics[f"m{len(metrics)}"] = {
            "formula": formula,
            "inputs": {"a": {"metric": first}, "b": {"metric": second} | change},
        }
    return metrics


def random_query(pick, metrics):
    grain = pick.choice([None, None, "day", "week", "month"])
    by = [*filter(None, [grain]), *pick.sample(["region", "kind"], pick.choice([0, 1, 1, 2]))]
    query = {
        "metrics": pick.sample(list(metrics), pick.randint(1, 3)),
        "by": by,
        "period": "2024-02 to 2024-03",
    }
    if pick.random() < 0.15:
        query |= {"metrics": [pick.choice(list(metrics))], "by": [*by, "tag"]}
    if pick.random() < 0.4:
        values = [pick.choice(["tea", "pie", None])]
        query["filters"] = [
            {"dimension": "kind", "operator": pick.choice(["is", "is not"]), "values": values}
        ]
    if grain != "week" and pick.random() < 0.3:
        query["compare"] = "previous period"
    return query


def months_before(day, count):
    year, month = divmod(day.year * 12 + day.month - 1 - count, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def earlier(span, months):
    first, last = span
    return months_before(first, months), months_before(last, months) if first == last else months_before(
        last + DAY, months
    ) - DAY


def span_of(grain, label):
    first = date.fromisoformat(f"{label}-01"[:10])
    last = {"day": first, "week": first + 6 * DAY, "month": months_before(first, -1) - DAY}[grain]
    return max(first, PERIOD[0]), min(last, PERIOD[1])


def aggregated(metric, rows):
    kind = metric["aggregate"]
    values = sorted(
        Fraction(row[metric["sql"]]) for row in rows if kind != "count" and row[metric["sql"]] is not None
    )
    if kind in ("count", "count_distinct", "sum"):
        return {"count": len(rows), "count_distinct": len(set(values)), "sum": sum(values)}[kind]
    if not values or kind in ("average", "min", "max"):
        return (
            {"average": sum(values) / len(values), "min": values[0], "max": values[-1]}[kind]
            if values
            else None
        )
    fraction = Fraction(metric.get("percentile", 0.5))
    if metric.get("discrete"):
        return values[math.ceil(fraction * len(values)) - 1]
    place = fraction * (len(values) - 1)
    low, high = values[math.floor(place)], values[math.ceil(place)]
    return low + (high - low) * (place % 1)


class Oracle:
    def __init__(self, data, metrics, query, region):
        self._metrics = metrics
        self._has_dimensions = bool({"region", "kind", "tag"} & set(query["by"]))

        def is_wanted(row):
            tests = (
                (row["kind"] in it["values"]) == (it["operator"] == "is") for it in query.get("filters", [])
            )
            return all(tests) and region in (None, row["region"])

        self._data = {table: list(filter(is_wanted, rows)) for table, rows in data.items()}

    def value(self, name, group, span, whole, filters=()):
        """`span` holds the first and the last day of the group, and `whole` those of the period."""
        metric = self._metrics[name]
        if "formula" not in metric:
            return aggregated(metric, self.rows(metric, group, span, filters))
        first, second = metric["inputs"].values()
        a = self.value(first["metric"], group, span, whole, filters)
        if second.get("offset") == "1 month":
            span, whole = earlier(span, 1), earlier(whole, 1)
        elif second.get("offset"):
            span, whole = (tuple(day - 7 * DAY for day in each) for each in (span, whole))
        if "total" in metric["formula"]:
            group, span = {}, span if self._has_dimensions else whole
        b = self.value(second["metric"], group, span, whole, (*filters, *second.get("filters", ())))
        if a is None or b is None:
            return None
        return a - b if "-" in metric["formula"] else Fraction(a) / b if b else None

    def rows(self, metric, group, span, filters=()):
        first, last = span
        if running := metric.get("cumulative"):
            starts = {
                "10 days": last - 9 * DAY,
                "1 month": months_before(last, 1) + DAY,
                "month": last.replace(day=1),
            }
            first = date.min if running is True else starts[next(iter(running.values()))]
        tests = [FILTERS[text] for text in (*filters, *metric.get("filters", ()))]
        tests += [CONDITIONS[metric["where"]]] if "where" in metric else []
        tests += [lambda row: row["day"] and first <= row["day"] <= last]
        tests += [
            lambda row: all(
                it in row["tags"] if name == "tag" else row[name] == it for name, it in group.items()
            )
        ]
        return [row for row in self._data[metric["table"]] if all(test(row) for test in tests)]


def uses(metrics, name, text):
    inputs = metrics[name].get("inputs", {}).values()
    return text in str(metrics[name]) or any(uses(metrics, each["metric"], text) for each in inputs)


def rounded(value):
    return None if value is None else pytest.approx(float(value), abs=2e-6)


def check(found, oracle, metrics, query):
    by = query["by"]
    grain = next((name for name in by if name in ("day", "week", "month")), None)
    counted = dict.fromkeys(query["metrics"], 0)
    assert len({tuple(row[: len(by)]) for row in found}) == len(found)
    for row in found:
        group = dict(zip(by, row, strict=False))
        span = span_of(grain, group.pop(grain)) if grain else PERIOD
        for at, name in enumerate(query["metrics"]):
            assert row[len(by) + at] == rounded(oracle.value(name, group, span, PERIOD)), (name, row)
            if "compare" in query:
                previous = oracle.value(name, group, earlier(span, 2), earlier(PERIOD, 2))
                assert row[len(by) + len(counted) + 3 * at] == rounded(previous), (name, row)
            if "table" in metrics[name]:
                counted[name] += len(oracle.rows(metrics[name], group, span))
    for name, count in counted.items():  # no group is missing
        if "table" in metrics[name] and "cumulative" not in metrics[name]:
            rows = oracle.rows(metrics[name], {}, PERIOD)
            assert count == sum(len(row["tags"]) if "tag" in by else 1 for row in rows)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRUNKLINE_TEST_SEEDS", "3"))))
def test_answers_equal_a_plain_computation(store, opened, seed, monkeypatch):
    # The SQL for a large table differs. Here none is large, or those of events, or all.
    monkeypatch.setattr(samples, "SMALL_ROWS", [1000, 20, 3][seed % 3])
    pick = random.Random(f"{store.name} {seed}")
    data = random_data(pick, store)
    metrics = random_metrics(pick)
    layer = opened(store, BASE + yaml.safe_dump({"metrics": metrics, "empty_groups": bool(seed % 2)}))
    answered = 0
    for _ in range(25):
        query = random_query(pick, metrics)
        region = pick.choice([None, None, "west"])
        asker = staff(region=region) if region else staff(team="head office")
        try:
            found = layer.rows(asker, **query)
        except ToolError as error:
            is_offset = any(uses(metrics, name, "'offset'") for name in query["metrics"])
            assert ("tag" in query["by"] and "by tag" in str(error)) or (
                is_offset and "before" in str(error)
            ), query
            continue
        answered += 1
        check(found, Oracle(data, metrics, query, region), metrics, query)
        if found and (bound := found[0][len(query["by"])]) is not None:
            having = [{"metric": query["metrics"][0], "operator": ">", "value": bound - 0.001}]
            kept = [row for row in found if (it := row[len(query["by"])]) is not None and it > bound - 0.001]
            assert layer.rows(asker, **query, having=having) == kept, query
    assert answered >= 15
