"""Sample users, products, stock and offers."""

import csv
import json
from itertools import product as pairs
from pathlib import Path

from trunkline.demo.rules import REGIONS, SERVICES
from trunkline.demo.sample.people import USERS, SampleUser
from trunkline.demo.sample.writer import Writer, day

CITIES = {"east": "Eastmere", "central": "Midvale", "west": "Westhaven"}
CARRIERS = {"standard": "Parcelway", "express": "Swiftline", "overnight": "Nightjar Air"}
_STREETS = ("Alder Road", "Mill Lane", "Quarry Street", "Juniper Avenue", "Canal Walk")
_STORES = (
    "Old Town",
    "Riverside",
    "Airport",
    "Hillcrest",
    "Market Square",
    "Lakeside",
    "Northgate",
    "Seafront",
)


def add_users(writer: Writer) -> None:
    extra = [
        SampleUser(f"Shopper {number}", "customer", "", REGIONS[number % 3], None, number % 40 * 100)
        for number in range(15 * (writer.scale - 1))
    ]
    for id, user in enumerate([*USERS, *extra], 1):
        street = f"{writer.random.randint(2, 240)} {writer.random.choice(_STREETS)}"
        address = f"{street}, {CITIES[user.region or 'central']}"
        who = (id, user.email, user.name, user.role, user.team, user.region, address)
        writer.add("users", *who, user.lifetime_spend * 100, 0, day(-writer.random.randint(200, 900)))
        writer.add("carts", id, address, None, None)


def _listed() -> list[dict[str, str]]:
    with Path(__file__).with_name("products.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def product_words() -> tuple[str, ...]:
    """What people call the products."""
    kinds = ("book", "clothes", "headphones", "jacket", "laptop", "novel", "shoes")
    brands = sorted({row["name"].split()[0] for row in _listed() if row["category"] != "books"})
    names = (row["name"].split(maxsplit=1)[1] for row in _listed() if row["category"] != "books")
    aliases = (alias for row in _listed() for alias in row["aliases"].split(";"))
    return tuple(dict.fromkeys((*kinds, *brands, *names, *aliases)))


def add_catalog(writer: Writer) -> None:
    first, second = (row["id"] for row in writer.rows("SELECT id FROM users WHERE role = 'seller'"))
    days = [day(offset) for offset in range(-89, 1)]
    for id, (edition, row) in enumerate(pairs(range(writer.scale), _listed()), 1):
        name = row["name"]
        category = row["category"]
        usual = round(float(row["price"]) * 100)
        brand = "Inkwell Press" if category == "books" else name.split()[0]
        seller = first if category in ("electronics", "books") or brand in ("Brewick", "Lumora") else second
        weekly = [usual + usual * writer.random.randint(-3, 4) // 10_000 * 100 for _ in range(12)]
        prices = [weekly[at // 7] for at in range(83)] + [usual] * 7
        if "Mouse" in name:
            prices[-3:] = [usual - 15_00] * 3
        specs = json.dumps(dict(spec.split(": ") for spec in row["specs"].split(";")))
        sku = f"{category[:3].upper()}-{id:04}"
        writer.add(
            "products", id, sku, f"{name} Mk {edition + 1}" if edition else name,
            row["aliases"], category, brand, seller, row["description"], specs, prices[-1], max(prices), None,
            "Racket" not in name and "Gardener" not in name,
        )  # fmt: skip
        writer.db.executemany(f"INSERT INTO prices VALUES ({id}, ?, ?)", zip(days, prices, strict=True))
    writer.db.execute("INSERT INTO product_search (product_search) VALUES ('rebuild')")
    for words, quantity in (("Hush 700", 1), ("Mouse", 1), ("Keyboard", 1), ("Wool Socks", 2)):
        writer.add("cart_lines", 1, writer.product(words), quantity)


def add_warehouses(writer: Writer) -> None:
    for region in REGIONS:
        writer.add("warehouses", region, CITIES[region])
    for service in SERVICES:
        writer.add("carriers", CARRIERS[service.name], service.name)
        for route in pairs(REGIONS, REGIONS):
            writer.add("shipping_rates", *route, CARRIERS[service.name], *service.rate(*route))

    vacuum = writer.product("Vacuum")
    headphones = writer.product("Hush 700")
    planted = {(vacuum, region): 0 for region in REGIONS}
    planted |= {(headphones, "west"): 2, (writer.product("Tent"), "west"): 0}
    ids = [row["id"] for row in writer.rows("SELECT id FROM products ORDER BY id")]
    for place in pairs(ids, REGIONS):
        writer.add("stock", *place, planted.get(place, writer.random.randint(6, 120)))
    for place in planted:
        writer.add("restocks", *place, 60, day(15 if place[0] == vacuum else 6))
    for id in writer.random.sample([id for id in ids if id != vacuum], 10 * writer.scale - len(planted)):
        writer.add("restocks", id, writer.random.choice(REGIONS), 40, day(writer.random.randint(3, 30)))


def add_stores(writer: Writer) -> None:
    stores = range(1, len(_STORES) + 1)
    for id in stores:
        writer.add("stores", id, _STORES[id - 1], REGIONS[(id - 1) // 3])
    coat = writer.product("Winter Coat")
    vacuum = writer.product("Vacuum")
    for row in writer.rows("SELECT id FROM products WHERE active"):
        carried = writer.random.sample(stores, writer.random.randint(3, 6))
        units = {store: writer.random.randint(1, 40) for store in carried}
        if row["id"] == coat:
            units = {1: 14, 2: 0, 4: 23, 7: 6}
        elif row["id"] == vacuum:
            units = dict.fromkeys(carried, 0)
        for store, count in units.items():
            writer.add("store_stock", row["id"], store, count)
            if count < 3:
                due = 18 if row["id"] == vacuum else writer.random.randint(2, 9)
                writer.add("shipments", row["id"], store, 24, day(due))


def add_offers(writer: Writer) -> None:
    for coupon in (
        # code, percent, amount, cap, minimum, use limit, uses, categories, owner, start, end
        ("WELCOME10", 10, None, None, None, None, 212, None, None, None, None),
        ("SAVE20", 20, None, 50_00, 100_00, None, 96, None, None, day(-20), day(25)),
        ("TAKE5", None, 5_00, None, None, None, 340, None, None, None, None),
        ("TAKE25", None, 25_00, None, 150_00, None, 58, None, None, day(-10), day(20)),
        ("BIG100", None, 100_00, None, 1000_00, 200, 31, None, None, day(-30), day(30)),
        ("TECH15", 15, None, 75_00, None, None, 77, "electronics", None, day(-5), day(12)),
        ("STYLE20", 20, None, None, 60_00, None, 45, "clothing", None, day(-14), day(14)),
        ("HOME12", 12, None, None, None, None, 23, "home", None, day(-7), day(40)),
        ("ACTIVE15", 15, None, 40_00, None, None, 19, "sports,clothing", None, day(-3), day(27)),
        ("READ10", 10, None, None, None, None, 64, "books", None, None, None),
        ("FIRST50", None, 50_00, None, 200_00, 50, 50, None, None, day(-25), day(5)),
        ("SOON30", 30, None, 60_00, None, None, 0, None, None, day(10), day(17)),
        ("SUMMER25", 25, None, None, None, None, 410, None, None, day(-120), day(-30)),
        ("ADA40", None, 40_00, None, 100_00, 1, 0, None, 1, day(-2), day(28)),
        ("BEN15", 15, None, None, None, 1, 0, None, 2, day(-2), day(28)),
    ):
        writer.add("coupons", *coupon)
    for name, kind, percent, products, categories, units in (
        ("Desk set", "bundle", 10, ("Mouse", "Keyboard"), None, 1),
        ("Home barista", "bundle", 15, ("Espresso", "Grinder"), None, 1),
        ("Camping kit", "bundle", 12, ("Tent", "Sleeping Bag", "Daypack"), None, 1),
        ("Two good reads", "multi-buy", 10, (), "books", 2),
        ("Fresh start", "flash sale", 15, (), "sports,home", 1),
    ):
        ids = json.dumps([writer.product(words) for words in products])
        ends = day(3 if kind == "flash sale" else 30)
        writer.add("promotions", name, kind, percent, ids, categories, units, day(-4), ends)
