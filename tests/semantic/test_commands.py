"""`trunkline query` and `trunkline init --database`."""

import json
import subprocess
import sys
from datetime import date

import pytest
import yaml

from tests.semantic.commands import run, run_query
from tests.semantic.library import Database, rows
from trunkline import Asker, ConfigError, Request, ToolError
from trunkline.core.errors import BadInput

LAYER = """
tables: {sales: {time: sold_on}}
dimensions: {region: {table: sales}}
metrics: {revenue: {table: sales, aggregate: sum, sql: amount, unit: $}}
"""
SALES = [("east", 1, date(2024, 2, 5)), ("east", 2, date(2024, 2, 20)), ("west", 4, date(2024, 3, 10))]
SALES += [("east", 8, date(2024, 3, 25))]


@pytest.fixture
def shop(stores, tmp_path):
    made = stores.new("duckdb")
    made.table("sales", "region text, amount integer, sold_on date", SALES)
    (tmp_path / "layer.yaml").write_text(LAYER)
    return made


@pytest.fixture
def ask(shop, tmp_path):
    return lambda *options, **more: run_query(
        tmp_path / "layer.yaml", shop.url, *options, metrics=["revenue"], **more
    )


def test_a_query_needs_no_model_and_a_refusal_exits_1(shop, tmp_path):
    def command(arguments):
        words = ["query", tmp_path / "layer.yaml", "--database", shop.url, "--arguments", arguments, "--json"]
        command = [sys.executable, "-X", "importtime", "-m", "trunkline", *words]
        return subprocess.run(command, capture_output=True, text=True)

    answered = command('{"metrics": ["revenue"], "by": ["month"]}')
    result = json.loads(answered.stdout)
    assert (result["columns"], result["rows"]) == (["month", "revenue"], [["2024-02", 3], ["2024-03", 12]])
    assert "| 2024-03 | $12.00 |" in result["text"]
    assert len(shop.sql(result["sql"])) == 2
    imported = {line.split()[-1] for line in answered.stderr.splitlines()}
    assert imported.isdisjoint({"sqlalchemy", "fastapi", "onnxruntime", "a2a", "aiohttp"})

    refused = command('{"metrics": ["revenu"]}')
    assert (refused.returncode, refused.stdout) == (1, "")
    assert refused.stderr.endswith("The nearest are: revenue.\n")


def test_bad_options_are_named(shop, tmp_path):
    for options, problem in [
        (["--arguments", "{"], "not valid JSON"),
        (["--arguments", "[]"], "must be a JSON object"),
        (["--arguments", "{}", "--as-of", "noon"], "ISO 8601"),
        (["--arguments", "{}", "--attribute", "east"], "NAME=VALUE"),
    ]:
        with pytest.raises(BadInput, match=problem):
            run("query", tmp_path / "layer.yaml", "--database", shop.url, *options)
    with pytest.raises(ConfigError, match="It may begin with: sqlite"):
        run_query(tmp_path / "layer.yaml", "oracle://db/shop")
    with pytest.raises(ConfigError, match="Cannot read the database"):
        run_query(tmp_path / "layer.yaml", f"duckdb:///{tmp_path}/absent.duckdb")
    assert not (tmp_path / "absent.duckdb").exists()


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_files_are_tables(shop, tmp_path, format):
    folder = shop.exported(format)
    shop.sql(f"COPY sales TO '{tmp_path}/sales' (FORMAT {format}, PARTITION_BY region)")
    for url in (folder, f"{folder}/sales.{format}", f"duckdb:///{tmp_path}"):
        answer = run_query(tmp_path / "layer.yaml", url, metrics=["revenue"], by=["region"], period="2024-03")
        assert answer["rows"] == [["east", 8], ["west", 4]], url


def test_a_period_that_is_not_over_says_so(ask):
    now = ("--as-of", "2024-03-10T12:00")
    assert "not over yet: it ends on 2024-03-31" in ask(*now, period="this month")["text"]
    assert "The month 2024-03 is not over yet." in ask(*now, by=["month"])["text"]
    assert "has not begun" in ask(*now, period="2024-04")["text"]
    for period in ("last month", "last 7 days"):
        assert "not over" not in ask(*now, period=period)["text"]
    assert ask(*now, period="year to date")["rows"] == [[7]]


def test_part_of_a_period_is_compared_with_as_much_of_the_earlier_one(ask):
    for period in ("this month", "month to date"):
        answer = ask("--as-of", "2024-03-10T12:00", period=period, compare="previous period")
        assert answer["rows"] == [[4, 1, 3, 3]]
        assert "compared with the figures from 2024-02-01 to 2024-02-10 12:00" in answer["text"]
    assert ask(period="2024-03", compare="previous period")["rows"] == [[12, 3, 9, 3]]
    with pytest.raises(ToolError, match="give a period that has a start"):
        ask(compare="previous year")
    with pytest.raises(ToolError, match="a period of whole quarters"):
        ask(period="2024-03", by=["quarter"], compare="previous period")


def test_a_draft_follows_foreign_keys_and_answers_as_it_is(store, tmp_path):
    store.sql(
        "CREATE TABLE users (id integer PRIMARY KEY, name varchar(20), password_hash varchar(20))",
        "CREATE TABLE shops (land varchar(2), id integer, city varchar(20), PRIMARY KEY (land, id))",
        """CREATE TABLE orders (id integer PRIMARY KEY, buyer_id integer, seller_id integer, land varchar(2),
            shop_id integer, total decimal(9, 2), tax_rate decimal(3, 2), updated_at date, placed_on date,
            FOREIGN KEY (buyer_id) REFERENCES users (id), FOREIGN KEY (seller_id) REFERENCES users (id),
            FOREIGN KEY (land, shop_id) REFERENCES shops (land, id))""",
        "INSERT INTO users VALUES (1, 'Ann', 'x'), (2, 'Bo', 'y')",
        "INSERT INTO shops VALUES ('NO', 1, 'Oslo'), ('CH', 1, 'Bern')",
        "INSERT INTO orders VALUES (1, 1, 2, 'CH', 1, 7.5, 0.25, '2025-01-01', '2024-05-01')",
    )
    run("init", tmp_path, "--database", store.url)

    layer = tmp_path / "layer.yaml"
    assert "password" not in layer.read_text()
    assert list(yaml.safe_load(layer.read_text())["metrics"]) == [
        "orders",
        "shops",
        "users",
        "total",
        "average_tax_rate",
    ]
    answer = run_query(layer, store.url, metrics=["total"], by=["buyer", "seller", "city", "month"], top=1)
    assert answer["rows"] == [["Ann", "Bo", "Bern", "2024-05", 7.5]]
    with pytest.raises(ConfigError, match="would be overwritten"):
        run("init", tmp_path, "--database", store.url)


def test_a_draft_guesses_joins_where_none_is_declared_and_takes_odd_names(stores, tmp_path):
    files = tmp_path / "data"
    files.mkdir()
    (files / "dim_customers.csv").write_text("customer_id,Sales Region,month\n1,east,May\n2,west,May\n")
    (files / "Order Lines.csv").write_text("customer_id,Net: Amount\n1,2\n1,3\n2,4\n")
    run("init", tmp_path, "--database", f"duckdb:///{files}")

    assert "# guessed from the names" in (tmp_path / "layer.yaml").read_text()
    answer = run_query(
        tmp_path / "layer.yaml", f"duckdb:///{files}", metrics=["net_amount"], by=["sales_region"]
    )
    assert answer["rows"] == [["east", 5], ["west", 4]]


def test_a_draft_does_not_repeat_a_singular_table_name(stores, tmp_path):
    made = stores.new("sqlite")
    made.table("customer", "id integer, name text", [(1, "Ann")])
    run("init", tmp_path, "--database", made.url)
    assert list(yaml.safe_load((tmp_path / "layer.yaml").read_text())["dimensions"]) == ["customer_name"]


def test_a_draft_holds_no_password(stores, tmp_path):
    made = stores.new("postgresql")
    made.table("sales", "amount integer", [(1,)])
    printed = run("init", tmp_path, "--database", made.url.replace("postgres@", "postgres:plum@"))
    assert "ANALYTICS_DATABASE_URL" in printed
    assert "plum" not in printed + "".join(file.read_text() for file in tmp_path.iterdir())


def test_a_late_fraction_in_a_csv_file_is_not_rounded_and_a_broken_file_harms_no_other(tmp_path):
    (tmp_path / "layer.yaml").write_text(LAYER)
    lines = ["region,amount,sold_on", *["east,1,2024-01-01"] * 50_000, "east,0.5,2024-01-01"]
    (tmp_path / "sales.csv").write_text("\n".join(lines))
    (tmp_path / "broken.parquet").write_text("no Parquet")
    assert run_query(tmp_path / "layer.yaml", f"duckdb:///{tmp_path}", metrics=["revenue"])["rows"] == [
        [50_000.5]
    ]


async def test_days_are_the_layers_whoever_asks(stores, tmp_path):
    made = stores.new("sqlite")
    made.table(
        "sales", "region text, amount integer, sold_on timestamp", [("east", 1, "2024-03-01 20:00:00")]
    )
    for setting, day in [("", "2024-03-01"), ("timezone: Asia/Seoul", "2024-03-02")]:
        answer = await Database(made.url, tmp_path, LAYER + setting).query(
            Asker("ann", timezone="Asia/Tokyo"), metrics=["revenue"], by=["day"]
        )
        assert rows(answer) == [[day, 1]]


async def test_with_no_model_a_question_may_compare_and_use_fiscal_units(shop, tmp_path):
    async with Database(shop.url, tmp_path, LAYER + "fiscal_year_starts: march").agent().running() as agent:
        for question, expected in {
            "Revenue by fiscal year": [["FY2024", 3], ["FY2025", 12]],
            "Revenue in FY2024": [[3]],
            "Revenue in March 2024 compared with the previous period": [[12, 3, 9, 3]],
        }.items():
            assert rows(await agent.answer(Request(question, Asker("ann")))) == expected, question
