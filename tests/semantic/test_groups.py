"""Empty groups, shared labels and filters."""

import pytest

from tests.semantic.library import ago, envelope, only, rows, staff

LAYER = """
tables:
  regions:
  genres:
  tracks: {key: id}
  sales: {time: sold_on}
joins:
  - {many: tracks.genre_id, one: genres.id}
  - {many: sales.track_id, one: tracks.id}
  - {many: sales.region, one: regions.code}
dimensions:
  region: {table: regions, sql: code}
  genre: {table: genres, sql: name}
  track: {table: tracks, sql: name}
  composer: {table: tracks}
  channel: {table: sales}
  city: {table: sales}
  country: {table: sales}
  amount: {table: sales}
metrics:
  sales: {table: sales}
  revenue: {table: sales, aggregate: sum, sql: amount, unit: $}
  mean: {table: sales, aggregate: average, sql: amount}
  largest: {table: sales, aggregate: max, sql: amount}
"""
FILTERED = (
    LAYER + "row_filters: [{columns: sales.region, equals: region, open_tables: [regions, genres, tracks]}]"
)


@pytest.fixture
def shop(database):
    database.layer = LAYER
    database.table("regions (code TEXT)", [("east",), ("west",), ("north",)])
    database.table("genres (id INTEGER, name TEXT)", [(1, "rock"), (2, "jazz"), (3, "opera"), (4, "polka")])
    database.table(
        "tracks (id INTEGER, name TEXT, composer TEXT, genre_id INTEGER)",
        [(1, "Intro", "Ann", 1), (2, "Intro", "Ann", 2), (3, "Hit", "Bo", 1), (4, "Aria", "Cy", 3)],
    )
    database.table(
        "sales (track_id INT, region TEXT, channel TEXT, city TEXT, country TEXT, amount INT, sold_on DATE)",
        [
            (1, "east", "web", "Oslo", "NO", 4, "2024-02-27"),
            (2, "west", "web", "Bern", "CH", 3, "2024-03-01"),
            (3, "west", "shop", "Bern", "CH", 5, "2024-03-01"),
            (9, "east", None, "Bodo", "NO", 1, "2024-03-02"),
        ],
    )
    return database


async def test_an_empty_group_is_zero_only_where_zero_is_right(shop):
    answer = await shop.query(
        metrics=["revenue", "sales", "mean", "largest"], by=["genre"], lowest_first=True
    )
    assert rows(answer)[:3] == [["opera", 0, 0, None, None], ["polka", 0, 0, None, None], [None, 1, 1, 1, 1]]
    assert "| opera | $0.00 | 0 | no data | no data |" in answer.text
    assert [row[:5] for row in shop.sql(envelope(answer)["query"]["text"])] == rows(answer)
    assert rows(await shop.query(metrics=["mean"], by=["genre"], top=1, lowest_first=True)) == [[None, 1]]


async def test_the_worst_is_one_that_sold_nothing_and_a_tie_is_told(shop):
    answer = await shop.query(metrics=["revenue"], by=["genre"], top=1, lowest_first=True)
    assert rows(answer) == [["opera", 0]]
    assert "More groups than those shown are at zero" in answer.text
    assert (
        "at zero" not in (await shop.query(metrics=["revenue"], by=["genre"], top=2, lowest_first=True)).text
    )


async def test_a_filter_drops_the_groups_that_it_rules_out_and_no_others(shop):
    for by, filters, expected in [
        (["track"], only("genre", "opera"), [["Aria", 0]]),
        (["genre"], only("genre", "rock", "jazz", None, operator="is not"), [["opera", 0], ["polka", 0]]),
        (["city"], only("country", "NO"), [["Bodo", 1], ["Oslo", 1]]),
        (["city"], only("channel", "shop"), [["Bern", 1], ["Bodo", 0], ["Oslo", 0]]),
        (
            ["genre", "composer"],
            only("channel", "shop"),
            [["rock", "Bo", 1], ["jazz", "Ann", 0], ["opera", "Cy", 0], ["rock", "Ann", 0]],
        ),
    ]:
        assert rows(await shop.query(metrics=["sales"], by=by, filters=filters)) == expected, by


async def test_an_open_table_lists_no_hidden_group_as_zero(shop):
    west = staff(region="west")
    assert rows(await shop.query(west, FILTERED, metrics=["revenue"], by=["region"])) == [["west", 8]]
    assert rows(await shop.query(west, FILTERED, metrics=["revenue"], by=["city"])) == [["Bern", 8]]
    assert ["opera", 0] in rows(await shop.query(west, FILTERED, metrics=["revenue"], by=["genre"]))


async def test_a_series_has_every_day_of_its_period_up_to_today(shop):
    async def series(**more):
        return rows(await shop.query(metrics=["revenue"], by=["day"], **more))

    days = [["2024-02-27", 4], ["2024-02-28", 0], ["2024-02-29", 0], ["2024-03-01", 8], ["2024-03-02", 1]]
    assert await series() == days
    lineage = envelope(await shop.query(metrics=["revenue"], by=["week"]))["lineage"]
    assert lineage == [{"source": "sales"}]
    assert await series(period="2024-02-26 to 2024-03-03") == [["2024-02-26", 0], *days, ["2024-03-03", 0]]
    assert await series(period="before 2024-03-01") == days[:3]
    assert await series(top=1, lowest_first=True) == [["2024-02-28", 0]]
    assert await series(period="last 3 days") == [[ago(back)[:10], 0] for back in (2, 1, 0)]
    assert (await series(period="this month"))[-1] == [ago(0)[:10], 0]


async def test_empty_groups_never_push_out_the_rows_that_have_figures(shop):
    shop.sql("INSERT INTO sales VALUES (1, 'east', 'web', 'Oslo', 'NO', 2, '9999-12-31')")
    for by in (["day"], ["day", "genre"]):
        answer = await shop.query(metrics=["revenue"], by=by)
        assert sum(row[-1] for row in rows(answer)) == 15
        assert "Groups with no rows are left out" in answer.text


async def test_two_things_of_one_name_are_not_merged_into_a_false_number_one(shop):
    assert rows(await shop.query(metrics=["revenue"], by=["track"], top=3)) == [
        ["Hit", 5],
        ["Intro (id 1)", 4],
        ["Intro (id 2)", 3],
    ]
    assert rows(await shop.query(metrics=["revenue"], by=["composer"], top=1)) == [["Ann", 7]]


async def test_a_key_overrules_the_default_either_way(shop):
    layer = LAYER.replace("composer: {", "composer: {key: id, ").replace("track: {", "track: {key: name, ")
    assert rows(await shop.query(layer=layer, metrics=["revenue"], by=["composer"], top=1)) == [["Bo", 5]]
    assert rows(await shop.query(layer=layer, metrics=["revenue"], by=["track"], top=1)) == [["Intro", 7]]


async def test_a_filter_on_a_shared_name_says_so_and_can_pick_one(shop):
    both = await shop.query(metrics=["revenue"], filters=only("track", "intro"))
    assert rows(both) == [[7]]
    assert "together: Intro (id 1) and Intro (id 2)" in both.text
    assert rows(await shop.query(metrics=["revenue"], filters=only("track", "Intro (id 2)"))) == [[3]]
    assert not (await shop.query(metrics=["revenue"], filters=only("track", "Intro (id 3)"))).sources


async def test_filters_all_hold_and_none_is_a_value(shop):
    for filters, revenue in [
        (only("genre", "rock", "jazz") + only("genre", "jazz", "opera"), 3),
        (
            only("amount", 1, operator=">")
            + only("amount", 3, operator=">")
            + only("amount", 4, operator="<="),
            4,
        ),
        (only("channel", "(none)"), 1),
        (only("channel", None, "shop"), 6),
        (only("channel", "(none)", operator="is not"), 12),
        (only("channel", "(none)", "web", operator="is not"), 5),
        (only("genre", "(none)"), 1),
    ]:
        assert rows(await shop.query(metrics=["revenue"], filters=filters)) == [[revenue]], filters


async def test_filters_that_cannot_hold_are_refused(shop):
    for filters, reason in [
        (only("genre", "rock") + only("genre", "jazz"), "contradict"),
        (only("genre", "rock") + only("genre", "ROCK", operator="is not"), "contradict"),
        (only("amount", 4, operator=">") + only("amount", 4, operator="<="), "contradict"),
        (only("amount", 3) + only("amount", 10, operator=">"), "contradict"),
        (only("amount", None) + only("amount", 0, operator=">"), "contradict"),
        (only("amount", "$3", operator=">"), "Write a plain number"),
        (only("amount", "NaN", operator="<"), "Write a plain number"),
        (only("city", 3, operator=">"), "it holds no numbers"),
    ]:
        answer = await shop.query(metrics=["revenue"], filters=filters)
        assert reason in answer.text, filters
        assert not answer.sources


async def test_a_table_that_maps_things_to_a_category_is_not_split(shop):
    shop.table("track_moods (track_id INTEGER, mood TEXT)", [(1, "calm"), (2, "calm"), (3, "wild")])
    layer = """
tables: {sales: , track_moods: }
joins: [{many: sales.track_id, one: track_moods.track_id}]
dimensions: {mood: {table: track_moods}}
metrics: {revenue: {table: sales, aggregate: sum, sql: amount}}
"""
    assert rows(await shop.query(layer=layer, metrics=["revenue"], by=["mood"], top=1)) == [["calm", 7]]


async def best(database, things, definition, labels, sql):
    """The best seller, where the last thing sold 9 and each other one sold 5."""
    database.table(f"{things} {definition}", [(at, *label) for at, label in enumerate(labels)])
    database.table("sales (thing INT, amount INT)", [(at, 5) for at in range(len(labels) - 1)])
    database.sql(f"INSERT INTO sales VALUES ({len(labels) - 1}, 9)")
    database.layer = f"""
tables: {{sales: , {things}: }}
joins: [{{many: sales.thing, one: {things}.{definition[1:].split()[0]}}}]
dimensions: {{seller: {{table: {things}, sql: {sql}}}}}
metrics: {{revenue: {{table: sales, aggregate: sum, sql: amount}}}}
"""
    return await database.query(metrics=["revenue"], by=["seller"], top=1)


async def test_the_name_that_follows_a_tables_key_names_its_rows(database):
    names = [("Acme",), ("Acme",), ("Bolt",)]
    answer = await best(database, "customers", "(customer_id INT, company_name TEXT)", names, "company_name")
    assert rows(answer) == [["Bolt", 9]]


async def test_things_stay_apart_however_many_share_a_name(database):
    answer = await best(database, "tracks", "(id INT, name TEXT)", [("Intro",)] * 6 + [("Hit",)], "name")
    assert rows(answer) == [["Hit", 9]]


async def test_a_table_that_looks_up_a_category_is_not_split(database):
    answer = await best(database, "regions", "(zip INT, name TEXT)", [("east",)] * 6 + [("west",)], "name")
    assert rows(answer) == [["east", 30]]


async def test_an_answer_says_which_possible_names_it_merged(database):
    people = [("NO", "Ann"), ("NO", "Ann"), ("NO", "Bo")]
    answer = await best(database, "customers", "(id INT, country TEXT, contact TEXT)", people, "contact")
    told = "Where one seller has more than one id, they are taken together: 2 for Ann."
    assert told in answer.text
    assert told in (await database.query(metrics=["revenue"], filters=only("seller", "ann"))).text
    for sql in ("country", "contact, key: contact"):
        layer = database.layer.replace("contact", sql)
        assert "together" not in (await database.query(layer=layer, metrics=["revenue"], by=["seller"])).text


async def test_a_flat_table_keeps_things_apart_by_the_id_beside_their_name(database):
    database.table(
        "sales (sale_id INT, sale_name TEXT, buyer_id INT, buyer_name TEXT, amount INT, sold_on DATE)",
        [
            (at, *row, "2024-01-01")
            for at, row in enumerate([("a", 1, "Ann", 5), ("a", 2, "Ann", 5), ("b", 3, "Bo", 9)])
        ],
    )
    database.layer = """
tables: {sales: {time: sold_on}}
dimensions: {buyer_name: {table: sales}, sale_name: {table: sales}}
metrics: {revenue: {table: sales, aggregate: sum, sql: amount}}
"""
    assert rows(await database.query(metrics=["revenue"], by=["buyer_name"], top=1)) == [["Bo", 9]]
    assert rows(await database.query(metrics=["revenue"], by=["sale_name"], top=1)) == [["a", 10]]
    database.sql("ALTER TABLE sales RENAME COLUMN buyer_name TO buyer")
    layer = database.layer.replace("buyer_name", "buyer")
    assert "2 for Ann" in (await database.query(layer=layer, metrics=["revenue"], by=["buyer"])).text


async def test_names_that_an_expression_makes_are_not_merged_in_silence(database):
    people = [("Al", "Ek")] * 6 + [("Bo", "Ek")]
    full = "first_name || last_name"
    answer = await best(database, "customers", "(id INT, first_name TEXT, last_name TEXT)", people, full)
    assert rows(answer) == [["BoEk", 9]]
    layer = database.layer.replace(full, "TRIM(last_name)")
    assert "7 for Ek" in (await database.query(layer=layer, metrics=["revenue"], by=["seller"])).text
