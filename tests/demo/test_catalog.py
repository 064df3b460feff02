import pytest

from tests.demo.shop import ADA, ADMIN, BEN, SELLER, STAFF, dollars


def names(result):
    return [row["product"] for row in result["products"]]


async def test_search_narrows_and_sorts(desk):
    found = await desk.result("search_products", query="laptops", max_price=1000, sort_by="cheapest")
    assert names(found) == ["Norvane Workmate 15 Laptop", "Kestrel Air 13 Laptop"]
    assert len(names(await desk.result("search_products", query="Hush 700", max_price=279.99))) == 1
    assert "nothing" in await desk.summary("search_products", query="laptop", max_price=100)
    rated = desk.rows("SELECT name FROM products WHERE category = 'books' AND round(rating, 1) >= 4")
    found = await desk.result("search_products", category="books", min_rating=4)
    assert set(names(found)) == {name for (name,) in rated}


@pytest.mark.parametrize(
    "words", ['" OR *', "'; DROP TABLE products; --", "NEAR(a b) {x}: ^", "_", "帐篷", "9" * 30]
)
async def test_search_syntax_in_a_users_words_is_only_text(desk, words):
    assert await desk.summary("search_products", query=words)
    assert "matches no product" in await desk.refusal("get_product_details", product=words)


async def test_products_are_matched_by_meaning(desk, matcher):
    found = await desk.result("semantic_search", query="my cat sheds all over the rug")
    assert names(found)[0] == "Whirlen Swift Cordless Vacuum"
    similar = names(await desk.result("find_similar_products", product="Air 13"))
    assert set(similar[:2]) == {"Norvane Workmate 15 Laptop", "Kestrel Blaze 16 Gaming Laptop"}


async def test_details_and_comparisons_give_prices_and_specs(desk):
    details = await desk.result("get_product_details", product="tent")
    assert (details["price"], details["Sleeps"]) == (dollars(desk.price("Tent")), "2")
    compared = await desk.result("compare_products", products=["Hush 700", "Studio Pro"])
    assert [row["Battery"] for row in compared["comparison"]] == ["35 hours", "28 hours"]
    assert "2 or more" in await desk.refusal("compare_products", products=["tent"])


async def test_trending_counts_the_units_that_stayed_sold(desk):
    most = desk.value(
        "SELECT sum(quantity) FROM order_lines JOIN orders ON id = order_id WHERE placed_at >= date('now',"
        " '-7 days') AND status NOT IN ('cancelled', 'returned') GROUP BY product_id ORDER BY 1 DESC"
    )
    assert (await desk.result("get_trending_products", days=7))["products"][0]["units_sold"] == most


async def test_reviews_are_paged_sorted_and_searched(desk):
    stored = desk.rows("SELECT stars, text FROM reviews WHERE product_id = ?", desk.product("Vacuum"))
    page = await desk.result("get_product_reviews", product="vacuum", sort_by="worst", page=2)
    assert [row["stars"] for row in page["reviews"]] == sorted(stars for stars, _ in stored)[5:10]
    assert "only" in await desk.refusal("get_product_reviews", product="vacuum", page=99)
    mentions = sum("battery" in text for _, text in stored)
    assert f"{mentions} of {len(stored)}" in await desk.summary(
        "search_reviews", product="vacuum", keyword="Battery"
    )


async def test_review_figures_match_the_database(desk):
    reviews = f"FROM reviews WHERE product_id = {desk.product('Vacuum')}"
    mean, number = desk.rows(f"SELECT avg(stars), count(*) {reviews}")[0]
    assert f"{mean:.1f} ★ from {number} reviews" in await desk.summary("analyze_sentiment", product="vacuum")
    quality = (await desk.result("get_sentiment_by_topic", product="vacuum"))["topics"][0]
    assert quality["reviews"] == desk.value(f"SELECT count(*) {reviews} AND text LIKE '%quality%'")
    months = (await desk.result("get_sentiment_trend", product="vacuum", months=7))["months"]
    assert sum(month["reviews"] for month in months) == number
    compared = await desk.result("compare_product_reviews", products=["vacuum", "tent"])
    assert compared["comparison"][0]["reviews"] == number


async def test_planted_fake_reviews_are_found(desk):
    found = await desk.result("detect_fake_reviews", product="earbuds")
    query = "SELECT id FROM reviews WHERE title = 'Wow' AND product_id = ?"
    assert {(int(row["review"]),) for row in found["suspects"]} == set(
        desk.rows(query, desk.product("Earbuds"))
    )
    assert "is high" in found["summary"]


async def test_a_seller_drafts_replies_only_for_their_own_products(desk):
    review = desk.value("SELECT id FROM reviews WHERE product_id = ?", desk.product("Kettle"))
    for stars, said in ((1, "sorry"), (3, "fair review"), (5, "delighted")):
        desk.rows("UPDATE reviews SET stars = ? WHERE id = ?", stars, review)
        assert (
            said
            in (await desk.result("draft_seller_response", SELLER, product="kettle", review=review))["draft"]
        )
    assert "your own products" in await desk.refusal("draft_seller_response", SELLER, product="tent")
    assert "not a review of" in await desk.refusal(
        "draft_seller_response", SELLER, product="mouse", review=review
    )
    assert await desk.result("draft_seller_response", ADMIN, product="tent")
    for user in (ADA, STAFF):
        assert "no tool named" in await desk.refusal("draft_seller_response", user, product="kettle")


async def test_stock_shows_the_planted_shortages(desk):
    west = (await desk.result("get_warehouse_availability", product="Hush 700"))["warehouses"][-1]
    assert (west["warehouse"], west["units"], west["level"]) == ("west", 2, "low")
    assert west["next_delivery"].startswith("60 on")
    assert "in 15 days" in await desk.summary("check_stock", product="vacuum")
    assert len((await desk.result("get_restock_schedule", product="vacuum"))["restocks"]) == 3
    assert len((await desk.result("get_restock_schedule"))["restocks"]) == 10


async def test_only_a_seller_gets_a_list_of_their_own_stock(desk):
    listed = {(row["product"],) for row in (await desk.result("get_warehouse_availability", SELLER))["stock"]}
    assert listed == set(desk.rows("SELECT name FROM products WHERE seller_id = 4"))
    assert "Name the product" in await desk.refusal("get_warehouse_availability")


async def test_a_backorder_needs_approval_and_empty_warehouses(desk):
    assert "in stock" in await desk.refusal("place_backorder", product="tent")
    await desk.decide(await desk.ask("place_backorder", product="vacuum"), approve=False)
    await desk.approved("place_backorder", product="vacuum", quantity=2)
    assert desk.rows("SELECT user_id, product_id, quantity FROM backorders") == [
        (1, desk.product("Vacuum"), 2)
    ]


async def test_shipping_is_from_the_buyers_region_or_else_the_fullest_warehouse(desk):
    local = await desk.result("estimate_shipping", BEN, product="tent")
    assert "from the east" in local["summary"]
    assert [row["price"] for row in local["options"]] == ["$5.99", "$14.99", "$29.99"]
    fullest = desk.value(
        "SELECT region FROM stock WHERE product_id = ? ORDER BY -units", desk.product("Tent")
    )
    assert f"from the {fullest}" in await desk.summary("estimate_shipping", product="tent")
    assert "sold out" in await desk.refusal("estimate_shipping", product="vacuum")
    far = await desk.result("compare_carriers", origin="east", destination="west")
    assert far["carriers"][0] == {"carrier": "Parcelway (standard)", "price": "$9.99", "takes": "7–9 days"}


async def test_a_basket_is_split_by_warehouse_and_says_what_is_missing(desk):
    plan = await desk.result("calculate_fulfillment_plan", products=["tent", "kettle", "lamp", "vacuum"])
    assert [parcel["items"].count("×") for parcel in plan["parcels"]] == [1, 2]
    assert plan["unavailable"] == [{"product": "Whirlen Swift Cordless Vacuum", "short_by": 1}]
    desk.rows("UPDATE stock SET units = 1 WHERE product_id = ?", desk.product("Socks"))
    assert "2 parcels" in await desk.summary("calculate_fulfillment_plan")


async def test_the_stores_know_the_winter_coat(desk):
    assert "Hillcrest, Northgate, Old Town and Riverside" in await desk.summary("get_product", product="coat")
    answer = await desk.ask("get_stock", product="winter coat")
    assert "43 units" in answer.text
    assert {entry["source"] for entry in answer.sources[0].payload["lineage"]} == {"store_stock", "stores"}
    assert [row["store"] for row in (await desk.result("get_shipments", product="coat"))["shipments"]] == [
        "Riverside"
    ]
    assert len((await desk.result("get_active_catalog"))["products"]) == desk.value(
        "SELECT sum(active) FROM products"
    )
    assert (await desk.result("get_product", product="racket"))["status"] == "inactive"
