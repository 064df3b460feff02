import pytest

from tests.demo.shop import ADA, BEN, CLEO, dollars
from trunkline import Asker

CART = 279_99 + 44_99 + 109_99 + 2 * 18_99
DESK_SET, GOLD = 15_50, 47_30


def quantities(desk):
    return dict(desk.rows("SELECT product_id, quantity FROM cart_lines WHERE user_id = 1"))


async def test_the_cart_adds_up_and_belongs_to_its_owner(desk):
    cart = await desk.result("get_cart")
    assert cart["subtotal"] == dollars(CART)
    assert dollars(CART - DESK_SET - GOLD) in cart["summary"]
    assert await desk.summary("get_cart", BEN) == "Your cart is empty."
    assert "shop account" in await desk.refusal("get_cart", Asker("stranger", email="who@example.com"))


async def test_lines_are_added_raised_changed_and_dropped(desk):
    before, kettle = quantities(desk), desk.product("Kettle")
    await desk.result("add_to_cart", product="kettle")
    await desk.result("add_to_cart", product="kettle", quantity=2)
    assert quantities(desk) == before | {kettle: 3}
    await desk.result("update_cart_quantity", product="kettle", quantity=2)
    assert quantities(desk) == before | {kettle: 2}
    await desk.result("update_cart_quantity", product="kettle", quantity=0)
    await desk.result("remove_from_cart", product="socks")
    del before[desk.product("Socks")]
    assert quantities(desk) == before


async def test_what_cannot_be_had_stays_out_of_the_cart(desk):
    assert "sold out" in await desk.refusal("add_to_cart", product="vacuum")
    assert "at most 99" in await desk.refusal("add_to_cart", product="socks", quantity=98)
    assert "quantity" in await desk.refusal("add_to_cart", product="socks", quantity=-1)
    assert "kettle" in await desk.refusal("remove_from_cart", product="kettle")


async def test_billing_can_differ_from_shipping_or_follow_it(desk):
    await desk.result("set_shipping_address", address="8 Birch Close, Midvale")
    await desk.result("set_billing_address", address="5 Elm Row, Westhaven")
    query = "SELECT shipping_address, billing_address FROM carts WHERE user_id = 1"
    assert desk.rows(query) == [("8 Birch Close, Midvale", "5 Elm Row, Westhaven")]
    assert "house number" in await desk.refusal("set_shipping_address", address="my mother's house")
    await desk.result("set_billing_same_as_shipping")
    assert (await desk.result("get_cart"))["billing_address"] == "the same"


@pytest.mark.parametrize(
    ("code", "total", "said"),
    [
        ("welcome10", 80, "save $8.00"),
        ("SAVE20", 1000, "save $50.00"),
        ("SAVE20", 100, "save $20.00"),
        ("SAVE20", 99.99, "needs a spend of $100.00"),
        ("TAKE5", 3, "save $3.00"),
        ("STYLE20", None, "save $7.60"),
        ("READ10", None, "only for books"),
        ("SUMMER25", None, "expired"),
        ("SOON30", None, "starts on"),
        ("FIRST50", None, "used up"),
    ],
)
async def test_a_coupon_gives_its_saving_or_its_reason(desk, code, total, said):
    assert said in await desk.summary("validate_coupon", code=code, total=total)


async def test_a_personal_coupon_does_not_exist_for_anyone_else(desk):
    assert "no coupon BEN15" in await desk.refusal("validate_coupon", code="BEN15")
    assert "no coupon BEN15" in await desk.refusal("apply_coupon_to_cart", code="BEN15")
    for user, own in ((ADA, {"ADA40"}), (BEN, {"BEN15"}), (Asker("anonymous"), set())):
        codes = {row["code"] for row in (await desk.result("get_active_deals", user))["coupons"]}
        assert codes & {"ADA40", "BEN15", "SUMMER25", "SOON30", "FIRST50"} == own


async def test_a_cart_takes_one_coupon_and_applying_it_counts_no_use(desk):
    coupons = desk.rows("SELECT * FROM coupons")
    await desk.result("apply_coupon_to_cart", code="take5")
    assert dollars(CART - DESK_SET - GOLD - 50_00) in await desk.summary(
        "apply_coupon_to_cart", code="SAVE20"
    )
    assert "expired" in await desk.refusal("apply_coupon_to_cart", code="SUMMER25")
    assert desk.rows("SELECT * FROM coupons") == coupons
    await desk.result("remove_from_cart", product="Hush 700")
    assert "SAVE20 does not count" in await desk.summary("remove_from_cart", product="keyboard")


async def test_the_best_coupon_promotions_and_loyalty_add_up_but_never_below_zero(desk):
    best = await desk.result("optimize_cart")
    assert [row["saving"] for row in best["savings"]] == list(map(dollars, (65_25, DESK_SET, GOLD)))
    assert "TECH15" in best["summary"] and dollars(CART - 65_25 - DESK_SET - GOLD) in best["summary"]
    desk.rows("UPDATE coupons SET amount_cents = 100000 WHERE code = 'TAKE5'")
    assert "come to $0.00" in await desk.summary("optimize_cart")
    assert "empty" in await desk.refusal("optimize_cart", BEN)


async def test_a_bundle_needs_its_whole_set_and_a_multi_buy_its_count(desk):
    async def unlocked(*products):
        result = await desk.result("check_bundle_eligibility", products=products)
        return {row["promotion"]: row["saving"] for row in result["unlocked"]}

    assert await unlocked("espresso machine", "grinder") == {
        "Home barista": "$95.70",
        "Fresh start": "$95.70",
    }
    assert await unlocked("mouse") == await unlocked("cookbook") == {}
    assert await unlocked("cookbook", "Plain Money") == {"Two good reads": "$5.00"}
    desk.rows("UPDATE promotions SET ends_on = date('now', '-1 day')")
    assert await unlocked("espresso machine", "grinder") == {}


async def test_loyalty_follows_the_askers_own_spend(desk):
    assert "$150.00 more for silver" in await desk.summary("get_loyalty_tier", CLEO)
    assert "top tier" in await desk.summary("get_loyalty_tier")
    silver = await desk.result("calculate_loyalty_discount", BEN, total=75)
    assert (silver["you_pay"], silver["shipping"]) == ("$71.25", "free")
    tiers = (await desk.result("get_loyalty_benefits"))["tiers"]
    assert [tier["from"] for tier in tiers] == ["$0.00", "$1,000.00", "$3,000.00"]


@pytest.mark.parametrize("days", [30, 60, 90])
async def test_price_history_finds_the_mouse_a_good_deal(desk, days):
    history = await desk.result("get_price_history", product="mouse", days=days)
    query = "SELECT avg(price_cents) FROM prices WHERE product_id = ? AND priced_on > date('now', ?)"
    assert history["mean"] == dollars(desk.value(query, desk.product("Mouse"), f"-{days} days"))
    assert "a good deal" in history["summary"] and history["direction"] == "falling"
    assert "no special deal" in await desk.summary("get_price_history", product="kettle", days=days)
