"""Layers and results that are too large for a prompt."""

import csv
import io
import json

import pytest

from tests.semantic.library import OUTREACH, Database, envelope, querying, rows
from trunkline import Request, ScriptedModel
from trunkline.models.scripted import call

THINGS = [
    "revenue",
    "refunds",
    "margin",
    "discounts",
    "visits",
    "signups",
    "tickets",
    "returns",
    "fees",
    "tax",
]
KINDS = [
    f"{one} {other}"
    for one in ("net", "gross", "online", "retail", "trial")
    for other in ("daily", "booked", "paid", "planned", "overdue", "foreign")
]


@pytest.fixture
def database(tmp_path):
    return Database(f"sqlite:///{tmp_path}/large.db", tmp_path)


@pytest.fixture
def large(database):
    database.table("t (amount INT, label TEXT)", [(2, "a"), (3, "b")])
    metrics = {
        f"{kind} {thing}".replace(" ", "_"): {
            "table": "t",
            "aggregate": "sum",
            "sql": "amount",
            "description": f"The {thing} that are {kind}, summed as finance agreed.",
        }
        for thing in THINGS
        for kind in KINDS
    }
    metrics["gross_paid_fees"]["aliases"] = ["commission"]
    dimensions = {
        f"attribute_{at}": {"table": "t", "sql": "label", "description": "One of many."} for at in range(499)
    }
    dimensions["shipping_country"] = {"table": "t", "sql": "label", "description": "Where the parcel went."}
    database.layer = json.dumps(
        {"roles": ["staff"], "tables": {"t": {}}, "metrics": metrics, "dimensions": dimensions}
    )
    return database


async def test_300_metrics_and_500_dimensions_fit_a_prompt_by_search(large):
    requests = []
    steps = [
        call("search", words="online refunds that were paid, by the countrys of parcels"),
        call("search", words="comission"),
        call("query", metrics=["online_paid_refunds"], by=["shipping_country"]),
        "Done.",
    ]
    model = ScriptedModel(lambda request: requests.append(request) or steps[len(requests) - 1])
    async with large.agent().running(model=model) as agent:
        answer = await agent.answer(Request("Paid online refunds by country?", OUTREACH))
        assert len(agent.card.description) < 3000

    assert rows(answer) == [["b", 3], ["a", 2]]
    assert len(json.dumps([[tool.description, tool.parameters] for tool in requests[0].tools])) < 3000
    found = requests[1].messages[-1].text.splitlines()
    assert found[1].startswith("- online_paid_refunds: ")
    assert "- shipping_country: Where the parcel went." in found
    assert len(found) <= 32
    assert "gross_paid_fees (also called commission)" in requests[2].messages[-1].text


async def test_a_large_layer_answers_with_no_model_and_keeps_its_refusals_short(large):
    async with large.agent().running() as agent:
        answer = await agent.answer(Request("Net booked margin by shipping country", OUTREACH))
        assert rows(answer) == [["b", 3], ["a", 2]]
        assert len((await agent.answer(Request("Net booked margin by moon", OUTREACH))).text) < 1500
    assert len((await large.query(metrics=[])).text) < 1500


async def test_the_model_reads_a_few_rows_and_the_user_gets_them_all(database):
    database.table(
        "t (label TEXT, amount INT)", [(f"=a long label, number {at}", at + 1) for at in range(20_000)]
    )
    database.layer = """
tables: {t: }
dimensions: {label: {table: t}}
metrics: {n: {table: t, aggregate: sum, sql: amount}}
"""
    async with database.agent().running(model=querying(metrics=["n"], by=["label"])) as agent:
        answer = await agent.answer(Request("All of them?", OUTREACH))

    assert len(answer.text) < 7000
    assert "The first 50 of 20,000 rows are shown" in answer.text
    assert envelope(answer)["result"]["truncated"]
    [file] = answer.files
    header, *lines = csv.reader(io.StringIO(file.content.decode()))
    assert (header, len(lines), lines[-1]) == (["label", "n"], 20_000, ["'=a long label, number 0", "1"])
