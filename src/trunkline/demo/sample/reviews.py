"""Sample reviews, put together from stock sentences."""

from trunkline.demo.sample.writer import Writer, day

_REMARKS = (
    # on one topic: praise, and a complaint
    ("The quality is better than I expected.", "The quality is disappointing."),
    ("Good value for the price.", "Overpriced for what you get."),
    ("Delivery was quick and the packaging was neat.", "Shipping took far too long."),
    ("The design is thoughtful and it looks lovely.", "The design is awkward in daily use."),
    ("Durable too: it is holding up well after months.", "It showed wear within a few weeks."),
)
_BATTERY = ("The battery easily does what is promised.", "The battery runs down sooner than promised.")
_TITLES = {
    1: ("Very disappointed", "Would not buy again"),
    2: ("Not for me", "Below expectations"),
    3: ("Good and bad", "Just about fine"),
    4: ("Happy with it", "A solid choice"),
    5: ("Delighted", "Exactly what I wanted"),
}
_FAKES = ("Best ever! Must buy!", "Amazing product, five stars.", "Highly recommend!!!")


def add_reviews(writer: Writer) -> None:
    random = writer.random
    customers = [row["id"] for row in writer.rows("SELECT id FROM users WHERE role = 'customer'")]
    products = writer.rows("SELECT id, specs FROM products ORDER BY id")
    merit = {row["id"]: random.uniform(3.3, 4.8) for row in products}
    talked_about = [products[writer.product(words) - 1] for words in ("Vacuum", "Hush 700", "Studio Pro")]
    merit |= {row["id"]: stars for row, stars in zip(talked_about, (4.2, 4.7, 4.3), strict=True)}
    reviewed = products * 6 + talked_about * 8
    reviewed += random.choices(products, k=475 * writer.scale - len(reviewed))
    for product in reviewed:
        stars = min(5, max(1, round(random.gauss(merit[product["id"]], 0.9))))
        remarks = [*_REMARKS, _BATTERY] if "Battery" in product["specs"] else _REMARKS
        first, second = random.sample(remarks, 2)
        text = f"{first[stars < 3]} {second[stars < 4]}"
        writer.add(
            "reviews", None, product["id"], random.choice(customers), stars, random.choice(_TITLES[stars]),
            text, stars == 5 or random.random() < 0.85, random.randint(0, 40), False,
            day(-random.randint(4, 179)),
        )  # fmt: skip
    boosted = [products[writer.product("Earbuds") - 1]] * 7
    for product in boosted + random.choices(products, k=25 * writer.scale - len(boosted)):
        writer.add(
            "reviews", None, product["id"], random.choice(customers), 5, "Wow", random.choice(_FAKES),
            random.random() < 0.2, 0, random.random() < 0.4, day(-random.randint(4, 179)),
        )  # fmt: skip
    mean = "SELECT avg(stars) FROM reviews WHERE product_id = products.id"
    writer.db.execute(f"UPDATE products SET rating = ({mean})")
