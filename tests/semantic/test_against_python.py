"""Random queries on random data with nulls, orphans, namesakes and empty groups, against plain Python."""

import operator
import random
from datetime import date, timedelta
from fractions import Fraction
from itertools import product

import pytest

from tests.semantic.library import rows, staff
from trunkline import Request, ScriptedModel
from trunkline.models.scripted import call

LAYER = """
limits: {rows: 5000}
tables: {shops: , products: , sales: {time: sold_on}, refunds: {time: paid_on}}
joins:
  - {many: sales.shop_id, one: shops.id}
  - {many: sales.product_id, one: products.id}
  - {many: refunds.shop_id, one: shops.id}
  - {many: refunds.product_id, one: products.id}
dimensions:
  region: {table: shops}
  product: {table: products, sql: name, key: id}
  weight: {table: products}
metrics:
  sales: {table: sales}
  buyers: {table: sales, aggregate: count_distinct, sql: buyer}
  revenue: {table: sales, aggregate: sum, sql: amount}
  mean: {table: sales, aggregate: average, sql: amount}
  largest: {table: sales, aggregate: max, sql: amount}
  refunded: {table: refunds, aggregate: sum, sql: cents / 100}
  refunded_per_sale: {ratio: [refunded, sales]}
row_filters:
  - {columns: shops.region, equals: region, unless: {team: head office}, open_tables: products}
"""
METRICS = ["sales", "buyers", "revenue", "mean", "largest", "refunded", "refunded_per_sale"]
DAYS = [str(date(2024, 2, 26) + timedelta(at)) for at in range(9)]
COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class Shop:
    def __init__(self, pick):
        def maybe(values):
            return None if pick.random() < 0.15 else pick.choice(values)

        def event():
            return maybe(range(1, 8)), maybe(range(1, 7)), maybe(DAYS[1:4] + DAYS[6:8])

        self.regions = {id: maybe(["east", "west", "north"]) for id in range(5)} | {5: "south"}
        self.products = {id: (pick.choice("abc"), maybe([0.15, 0.3, 2.5])) for id in range(5)}
        self.sales = [(*event(), maybe([19.99, 0.1, -0.3, 1234.56]), maybe(range(4))) for _ in range(25)]
        self.refunds = [(*event(), maybe(range(999))) for _ in range(6)]

    def store(self, database):
        keys = "shop_id INTEGER, product_id INTEGER"
        database.table("shops (id INTEGER, region TEXT)", list(self.regions.items()))
        database.table(
            "products (id INTEGER, name TEXT, weight REAL)", [(id, *it) for id, it in self.products.items()]
        )
        database.table(f"sales ({keys}, sold_on DATE, amount REAL, buyer INTEGER)", self.sales)
        database.table(f"refunds ({keys}, paid_on DATE, cents INTEGER)", self.refunds)

    def facts(self, shop=None, item=None, day=None):
        name, weight = self.products.get(item, (None, None))
        thing = name and (name, item)
        return {"region": self.regions.get(shop), "product": thing, "weight": weight, "day": day}

    def answer(self, query, regions):
        by, tables = query["by"], {"sales": self.sales, "refunds": self.refunds}
        used = {"refunds" if name.startswith("refund") else "sales" for name in query["metrics"]}
        used |= {"sales"} if "refunded_per_sale" in query["metrics"] else set()
        period = DAYS if query["period"] else None

        def passes(facts, *dimensions):
            hidden = regions and "region" in dimensions and facts["region"] not in regions
            return not hidden and all(
                holds(it, facts) for it in query["filters"] if it["dimension"] in dimensions
            )

        groups, days = {}, set()
        for table in used:
            for row in tables[table]:
                facts = self.facts(*row[:3])
                if passes(facts, "region", "product", "weight") and (not period or facts["day"] in period):
                    groups.setdefault(tuple(facts[name] for name in by), []).append((table, *row[3:]))
                    days |= {facts["day"]} - {None}

        days = period or [day for day in DAYS if days and min(days) <= day <= max(days)]
        lists = {
            ("day",): [self.facts(day=day) for day in days],
            ("region",): [it for it in map(self.facts, self.regions) if passes(it, "region")],
            ("product", "weight"): [
                it for id in self.products if passes(it := self.facts(item=id), "product", "weight")
            ],
        }
        factors = [
            [{name: it[name] for name in grouped} for it in listed if any(it[name] for name in grouped)]
            for names, listed in lists.items()
            if (grouped := [name for name in names if name in by])
        ]
        for parts in product(*factors):
            labels = {name: value for part in parts for name, value in part.items()}
            groups.setdefault(tuple(labels[name] for name in by), [])

        things = {label for group in groups for label in group if isinstance(label, tuple)}
        return [
            [*(shown(label, things) for label in group), *(figure(name, events) for name in query["metrics"])]
            for group, events in groups.items()
        ]


def holds(condition, facts):
    value = facts[condition["dimension"]]
    value = value[0] if isinstance(value, tuple) else value
    if compare := COMPARE.get(condition["operator"]):
        return value is not None and compare(value, condition["values"][0])
    return (value in condition["values"]) == (condition["operator"] == "is")


def shown(label, things):
    if not isinstance(label, tuple):
        return label
    name, id = label
    return f"{name} (id {id})" if sum(other == name for other, _ in things) > 1 else name


def figure(metric, events):
    sales = [event for event in events if event[0] == "sales"]
    amounts = [Fraction(str(sale[1])) for sale in sales if sale[1] is not None]
    refunded = sum(Fraction(event[1] or 0, 100) for event in events if event[0] == "refunds")
    return {
        "sales": len(sales),
        "buyers": len({sale[2] for sale in sales} - {None}),
        "revenue": sum(amounts),
        "mean": sum(amounts) / len(amounts) if amounts else None,
        "largest": max(amounts, default=None),
        "refunded": refunded,
        "refunded_per_sale": refunded / Fraction(len(sales)) if sales else None,
    }[metric]


def random_query(pick, shop, regions):
    known = {
        "region": regions or sorted(filter(None, set(shop.regions.values()))),
        "product": sorted({name for name, _ in shop.products.values()}),
        "weight": sorted({weight for _, weight in shop.products.values()} - {None}),
    }
    filters = []
    for name in pick.sample(list(known), pick.randrange(3)):
        if name == "weight" and pick.random() < 0.5:
            filters.append({"dimension": name, "operator": pick.choice(list(COMPARE)), "values": [0.3]})
        else:
            values = pick.sample([*known[name], None], pick.randint(1, 2))
            filters.append({"dimension": name, "operator": pick.choice(["is", "is not"]), "values": values})
    return {
        "metrics": pick.sample(METRICS, pick.randint(1, 3)),
        "by": pick.sample([*known, "day"], pick.randrange(4)),
        "filters": filters,
        "period": pick.choice(["", f"{DAYS[0]} to {DAYS[-1]}"]),
        "lowest_first": pick.random() < 0.5,
    }


def comparable(table):
    return [
        [cell if isinstance(cell, str | None) else round(float(cell) + 1e-9, 7) for cell in row]
        for row in table
    ]


@pytest.mark.parametrize("seed", range(3))
async def test_answers_equal_a_plain_computation(database, seed):
    pick = random.Random(seed)
    shop = Shop(pick)
    shop.store(database)
    query = {}
    model = ScriptedModel(lambda it: it.messages[-1].text if it.tool_results else call("query", **query))

    async with database.agent(LAYER).running(model=model) as agent:
        for _ in range(40):
            regions = pick.choice([None, None, sorted({"south", shop.regions[1] or "south"})])
            query = random_query(pick, shop, regions)
            asker = staff(region=regions) if regions else staff(team="head office")

            found = comparable(rows(await agent.answer(Request("A question.", asker))))

            assert sorted(found, key=repr) == sorted(comparable(shop.answer(query, regions)), key=repr), query
            if "day" not in query["by"]:
                ranked = [row[len(query["by"])] for row in found]
                known = sorted((it for it in ranked if it is not None), reverse=not query["lowest_first"])
                assert ranked[: len(known)] == known, query
