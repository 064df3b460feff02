"""Columns of floats, text and times, and how their figures are written."""

import pytest

from tests.semantic.library import Database, envelope, only, querying, rows
from trunkline import ConfigError


def layer(*metrics, dimensions="{}"):
    named = ", ".join(f"m{at}: {{table: t, {metric}}}" for at, metric in enumerate(metrics))
    return f"tables: {{t: }}\ndimensions: {dimensions}\nmetrics: {{{named}}}"


async def values(database, *metrics, dimensions="{}", **arguments):
    names = [f"m{at}" for at in range(len(metrics))]
    return rows(
        await database.query(layer=layer(*metrics, dimensions=dimensions), metrics=names, **arguments)
    )


async def test_a_real_equals_the_number_that_was_stored(database):
    database.table(
        "t (discount REAL, price REAL, units SMALLINT)", [(0.15, 12345.67, 300), (0.1, 9.8, 2), (0.2, 1, 1)]
    )
    units, discount = "aggregate: sum, sql: units", "{discount: {table: t}}"
    for operator, expected in [("is", 300), ("is not", 3), (">", 1), (">=", 301), ("<=", 302)]:
        filters = only("discount", "0.15", operator=operator)
        assert await values(database, units, dimensions=discount, filters=filters) == [[expected]], operator
    assert await values(
        database,
        f"{units}, where: discount = 0.15",
        "aggregate: sum, sql: price * units * (1 - discount)",
        "aggregate: max, sql: price",
        "aggregate: sum, sql: units * units",
    ) == [[300, 3148164.29, 12345.67, 90005]]


@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION"])
async def test_many_floats_add_up_exactly(database, kind):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)"
    database.sql(f"CREATE TABLE t AS {numbers} SELECT CAST(19.99 AS {kind}) AS price FROM n")
    assert await values(database, "aggregate: sum, sql: price", "aggregate: average, sql: price") == [
        [1999000, 19.99]
    ]


async def test_floats_that_cancel_are_zero(database):
    database.table("t (x DOUBLE PRECISION)", [(0.1,), (0.2,), (-0.3,)])
    assert await values(database, "aggregate: sum, sql: x", "aggregate: average, sql: x") == [[0, 0]]


async def test_a_metric_keeps_the_remainder_of_a_division_and_a_dimension_does_not(database):
    database.table("t (cents INTEGER)", [(150,), (199,), (250,)])
    dollars, whole = "aggregate: sum, sql: cents / 100", "aggregate: sum, sql: CAST(cents / 100 AS INTEGER)"
    band = "{band: {table: t, sql: cents / 100}}"
    assert await values(database, dollars, whole, dimensions=band, by=["band"]) == [[1, 3.49, 2], [2, 2.5, 2]]


async def test_the_first_and_last_of_dates_and_times(database):
    database.table(
        "t (kind TEXT, day DATE, at TIMESTAMP)",
        [
            ("a", "2024-01-05", "2024-01-05 09:30:00"),
            ("a", "2023-12-31", "2024-01-06 00:00:00"),
            ("b", None, None),
        ],
    )
    dimensions = "{kind: {table: t}, at: {table: t}}"
    metrics = "aggregate: max, sql: day", "aggregate: count", "aggregate: count", "aggregate: min, sql: at"
    first, second = await values(database, *metrics, dimensions=dimensions, by=["kind"])
    assert (first[:3], first[4][:10], second) == (
        ["a", "2024-01-05", 2],
        "2024-01-05",
        ["b", None, 1, 1, None],
    )
    for operator in ("<=", ">"):
        filters = only("at", "2024-01-05", operator=operator)
        [[last]] = await values(database, "aggregate: max, sql: at", dimensions=dimensions, filters=filters)
        assert last.startswith("2024-01-05" if operator == "<=" else "2024-01-06")
    with pytest.raises(ConfigError, match="m0 is no number"):
        await database.query(layer=layer(*metrics[:2])[:-1] + ", r: {ratio: [m0, m1]}}")


async def test_numbers_that_are_stored_as_text_are_ranked_as_numbers(database):
    database.table("t (x TEXT)", [("950",), ("4800",), ("1200",), ("",)])
    assert await values(database, "aggregate: max, sql: x", "aggregate: min, sql: x") == [[4800, 950]]
    filters = only("x", 1000, operator=">")
    assert await values(database, "aggregate: count", dimensions="{x: {table: t}}", filters=filters) == [[2]]

    database.sql("INSERT INTO t VALUES ('5,100')")
    answer = await database.query(layer=layer("aggregate: max, sql: x"), metrics=["m0"])
    assert "other text in place of a number" in answer.text


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("'n/a', '2024-01-02'", "in place of a number"),
        ("4, '2/1/2024'", "in place of a time"),
        ("'', '2024-01-02'", "**2**"),
    ],
)
async def test_sqlite_misreads_no_text_that_comes_after_start_up(tmp_path, row, said):
    database = Database(f"sqlite:///{tmp_path}/live.db", tmp_path)
    database.table("t (x REAL, day TEXT)", [(2, "2024-01-01")])
    timed = layer("aggregate: average, sql: x, time: day")
    async with database.agent(timed).running(model=querying(metrics=["m0"], period="2024")) as agent:
        database.sql(f"INSERT INTO t VALUES ({row})")
        assert said in (await agent.answer("A question.")).text


async def test_sqlite_takes_no_text_for_zero(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/imported.db", tmp_path)
    database.table("t (x REAL, y TEXT, z TEXT)", [(2, "950", "1000")] * 300 + [("", "1200", "1000")])
    assert await values(
        database,
        "aggregate: average, sql: x",
        "aggregate: max, sql: x",
        "aggregate: average, sql: x * 2",
        "where: y > 1000",
        "where: y < z",
    ) == [[2, 2, 4, 1, 300]]
    database.sql("UPDATE t SET y = '$950' WHERE x = ''")
    answer = await database.query(layer=layer("aggregate: sum, sql: y"), metrics=["m0"])
    assert "other text in place of a number" in answer.text


async def test_postgresql_types_of_its_own(postgres, tmp_path):
    database = Database(postgres.new_database(), tmp_path)
    database.sql("CREATE DOMAIN share AS REAL", "CREATE TYPE mood AS ENUM ('glad', 'sad')")
    database.table(
        "t (cost MONEY, part share, took INTERVAL, mood mood)", [("1.25", 0.15, "1 hour", "glad")] * 2
    )
    metrics = "aggregate: sum, sql: cost", "where: part = 0.15", "aggregate: sum, sql: took"
    assert await values(database, *metrics, dimensions="{mood: {table: t}}", by=["mood"]) == [
        ["glad", 2.5, 2, "2:00:00"]
    ]


async def test_figures_read_as_what_they_are(database):
    written = [
        ("0.0015", "$", "$0.0015"),
        ("-0.0015", "$", "-$0.0015"),
        ("0.5", "$", "$0.50"),
        ("2.675", "$", "$2.68"),
        ("-1234.5", "€", "-€1,234.50"),
        ("0.183", "%", "18.3%"),
        ("0.0004", "%", "0.04%"),
        ("0.9996", "%", "99.96%"),
        ("0.00000025", "g", "0.00000025 g"),
        ("0.9996", "", "0.9996"),
        ("1200", "", "1,200"),
        ("9007199254740993", "", "9,007,199,254,740,993"),
    ]
    database.table("t (x INTEGER)", [(1,)])
    metrics = [f"aggregate: max, sql: '{sql}', unit: '{unit}'" for sql, unit, _ in written]
    answer = await database.query(layer=layer(*metrics), metrics=[f"m{at}" for at in range(len(written))])
    assert answer.text.split("**")[1::2] == [text for _, _, text in written]
    assert envelope(answer)["result"]["units"] == [unit for _, unit, _ in written]


async def test_times_are_compared_as_moments_however_they_are_spelt(database):
    database.table(
        "t (at TIMESTAMPTZ)",
        [("2024-01-05T09:00:00Z",), ("2024-01-05 10:00:00+00:00",), ("2024-01-05T12:00:00+05:00",)],
    )
    dimensions = "{at: {table: t}}"
    [[last]] = await values(database, "aggregate: max, sql: at")
    assert last[11:16] == "10:00"
    filters = only("at", "2024-01-05T09:30+01:00", operator=">")
    assert await values(database, "aggregate: count", dimensions=dimensions, filters=filters) == [[2]]
    vague = only("at", "last week", operator=">")
    answer = await database.query(
        layer=layer("aggregate: count", dimensions=dimensions), metrics=["m0"], filters=vague
    )
    assert "Write a date" in answer.text


async def test_numeric_text_adds_up_although_its_oldest_rows_are_empty(database):
    database.table("t (x TEXT)", [(None,), ("",)] * 150 + [("950",), ("4800",)])
    metrics = (f"aggregate: {name}, sql: x" for name in ("max", "sum", "average"))
    assert await values(database, *metrics) == [[4800, 5750, 2875]]
    assert await values(database, "where: x > 1000", "aggregate: sum, sql: x * x / 100") == [[1, 239425]]


async def test_sqlite_matches_numeric_text_with_a_number(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/imported.db", tmp_path)
    database.table("t (x TEXT)", [("0.10",), ("0.1",), ("2.00",), ("n/a",)])
    metrics = "where: x = 0.1", "where: 'x IN (0.1, 2)'", "where: x <> 2", "where: x = '0.10'"
    assert await values(database, *metrics) == [[2, 3, 3, 1]]


@pytest.mark.parametrize("clock", ["", "T10:00:00Z"])
async def test_dates_that_are_stored_as_text_compare_as_dates(database, clock):
    database.table("t (x TEXT)", [(f"2024-01-05{clock}",), (f"2024-01-06{clock}",), ("",)])
    filters = only("x", "2024-01-05", operator="<=")
    metrics = "aggregate: count", "aggregate: min, sql: x"
    [[count, first]] = await values(database, *metrics, dimensions="{x: {table: t}}", filters=filters)
    assert (count, first[:10]) == (1, "2024-01-05")
    days = await values(database, "time: x", by=["day"], period="2024-01-06 to 2024-01-07")
    assert days == [["2024-01-06", 1], ["2024-01-07", 0]]


@pytest.mark.parametrize(
    "texts",
    [["9/1/2023", "1/5/2024"], ["$950", "$4,800"], ["950", "1,200", "4,800"], ["2024-01-05", "N/A"]],
)
async def test_text_that_its_letters_would_put_in_the_wrong_order_is_not_ranked(database, texts):
    database.table("t (x TEXT)", [(text,) for text in texts])
    database.layer = layer("aggregate: max, sql: x", "aggregate: count", dimensions="{x: {table: t}}")
    for query in ({"metrics": ["m0"]}, {"metrics": ["m1"], "filters": only("x", texts[0], operator=">")}):
        answer = await database.query(**query)
        assert "stored as text" in answer.text
        assert not answer.sources


async def test_sqlite_drops_no_row_from_a_period_for_the_spelling_of_its_time(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/imported.db", tmp_path)
    database.table("t (x TEXT)", [("2024-01-05",)] * 300 + [("1/6/2024",)])
    with pytest.raises(ConfigError, match="'1/6/2024', which is no ISO 8601 time"):
        await values(database, "time: x", period="in 2024")


@pytest.mark.parametrize("metric", ["aggregate: sum, sql: x * 2", "where: x > 1000"])
@pytest.mark.parametrize("text", ["$9.99", "1,200", "2024-01-05"])
async def test_sqlite_does_no_arithmetic_on_other_text(tmp_path, metric, text):
    database = Database(f"sqlite:///{tmp_path}/imported.db", tmp_path)
    database.table("t (x TEXT)", [(text,)])
    answer = await database.query(layer=layer(metric), metrics=["m0"])
    assert "other text in place of a number" in answer.text
