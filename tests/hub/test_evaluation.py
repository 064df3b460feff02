import json
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

from tests.support.matching import shop
from tests.support.model_server import model_server
from tests.support.servers import free_port
from trunkline.cli import build
from trunkline.core.errors import BadInput, ConfigError

CASES = [
    {"message": "Cancel my last order, please", "agents": ["orders"]},
    {"message": "Which stores carry the coat, and what is its stock?", "agents": ["assortment", "supply"]},
    {"message": "Write me a poem", "agents": []},
    {"message": "Where is my order?", "agents": ["reviews"]},
]
CARDS = [{"name": agent.name, "skills": list(map(asdict, agent.skills))} for agent in shop()]


@pytest.fixture(autouse=True)
def folder(matcher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cards.json").write_text(json.dumps(CARDS))
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    return tmp_path


def evaluate(options):
    return CliRunner().invoke(build(), ["eval", *options.split()], catch_exceptions=False)


def report(options):
    return json.loads(evaluate(f"{options} --json").stdout)


def test_every_case_is_reported_in_order_with_the_totals():
    found = report("--agents cards.json --cases cases.jsonl")

    assert [case["message"] for case in found["cases"]] == [case["message"] for case in CASES]
    assert [case["chosen"] for case in found["cases"]] == [
        ["orders"],
        ["assortment", "supply"],
        [],
        ["orders"],
    ]
    assert [case["shortcut"] for case in found["cases"]] == [True, False, False, True]
    assert sorted(found["cases"][0]["ranked"]) == sorted(card["name"] for card in CARDS)
    assert (found["accuracy"], found["shortcut_precision"], found["shortcut_coverage"]) == (0.75, 0.5, 1)
    assert found["confused"] == [
        {"expected": "reviews", "chosen": "orders", "count": 1, "example": "Where is my order?"}
    ]


@pytest.mark.parametrize(("least", "code"), [("0.75", 0), ("75%", 0), ("0.8", 1), ("80", 1)])
def test_a_run_fails_below_the_minimum_accuracy(least, code):
    result = evaluate(f"--agents cards.json --cases cases.jsonl --min-accuracy {least}")

    assert result.exit_code == code
    assert "reviews -> orders" in result.stdout
    assert "Routed 4 of 4" in result.stderr


def test_without_cases_an_example_cannot_match_itself(folder):
    odd = {"name": "odd", "skills": [{"name": "orders", "examples": ["Bake a lemon tart", "Track my order"]}]}
    (folder / "cards.json").write_text(json.dumps([odd, CARDS[-1]]))

    cases = report("--agents cards.json")["cases"]

    assert len(cases) == 4
    assert [case["chosen"] == ["odd"] for case in cases[:2]] == [False, True]


@pytest.mark.parametrize(
    "written",
    [
        'message,agents\n"Hi, all",orders;supply\nBye,\n',
        '\ufeffCases\r\n\r\nID;Question;Agent\r\n1;Hi, all;"Orders, Supply"\r\n;;\r\n2;Bye;none\r\n',
        "agent 1\tagent 2\ttext\norders\tsupply\tHi, all\n\t\tBye",
        '\ufeff{"message": "Hi, all", "agents": ["orders", "supply"]}\r\n\r\n{"text": "Bye", "agent": null}',
        '[\n {"Message": "Hi, all", "Agents": "orders + supply"},\n {"Message": "Bye", "Agents": []}\n]',
    ],
)
def test_cases_are_read_as_people_save_them(folder, written):
    (folder / "cases.txt").write_bytes(written.encode())

    cases = report("--agents cards.json --cases cases.txt")["cases"]

    assert [(case["message"], case["expected"]) for case in cases] == [
        ("Hi, all", ["orders", "supply"]),
        ("Bye", []),
    ]


@pytest.mark.parametrize(
    ("name", "written", "cause"),
    [
        (
            "cases.txt",
            b"message,agents\nHi,order\n",
            "line 2: there is no agent named 'order'. Did you mean 'orders'",
        ),
        ("cases.txt", b"message,agents\nHi, all,orders\n", "line 2 has more cells than the header"),
        ("cases.txt", b'message,agents\n"Hi,orders\n', "line 2: this is not valid CSV"),
        ("cases.txt", b"Hi,orders\n", "needs a header row"),
        ("cases.txt", b"message,agents\n", "holds no cases"),
        ("cases.txt", "message,agents\n".encode("utf-16"), "not UTF-8"),
        ("cases.txt", b'{"message": "Hi", "agents": []}\n{"message": "Hi"}', "line 2: a case looks like"),
        ("cases.txt", b'{"message": "Hi", "agents": []}\n{"message": }', "line 2: this is not valid JSON"),
        ("cases.txt", b'{"message": 7, "agents": []}', "is not text"),
        ("cards.json", b'[{"name": "a"}, {"name": "a"}]', "2 cards are named 'a'"),
        ("cards.json", b'[{"name": "a"}, 7]', "item 2: The card is not a JSON object"),
        pytest.param("cards.json", b"[" * 100_000, "nested too deep", id="nesting"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(folder, name, written, cause):
    (folder / name).write_bytes(written)
    with pytest.raises(BadInput, match=cause):
        evaluate("--agents cards.json --cases cases.txt")


def configure(folder, **config):
    (folder / "trunkline.yaml").write_text(json.dumps(config))


def test_the_model_is_asked_only_on_request_and_sees_no_left_out_example(folder):
    with model_server(lambda _: [("ask_orders", {})]) as server:
        configure(folder, model=server.settings)
        assert report("--agents cards.json --config trunkline.yaml")["router"] == "semantic matching"
        assert not server.requests

        found = report("--agents cards.json --use-model")

    assert {tuple(case["chosen"]) for case in found["cases"]} == {("orders",)}
    assert len(server.requests) == found["total"]
    assert not any(sent["messages"][-1]["content"] in json.dumps(sent["tools"]) for sent in server.requests)


def test_a_model_may_search_a_large_fleet_before_it_chooses(folder):
    (folder / "one.csv").write_text("message,agents\nWhere is my order?,reviews")
    steps = [[("find_agents", {"query": "reviews"})], [("call_specialist_agent", {"agent_name": "reviews"})]]
    with model_server(steps) as server:
        configure(folder, model=server.settings, routing={"max_agents": 1})
        assert report("--agents cards.json --cases one.csv --use-model")["accuracy"] == 1
    assert "What customers say" in server.requests[1]["messages"][-1]["content"]


def test_a_hubs_own_agents_are_evaluated_with_their_added_examples(folder):
    (folder / "evaluated.py").write_text(
        "from trunkline import Specialist\n"
        "def track() -> str:\n    'Where an order is.'\n    raise AssertionError\n"
        "agent = Specialist('Order Desk', 'Tracks orders.', tools=[track])\n"
    )
    (folder / "one.csv").write_text("message,agents\nWrite me a poem,Order Desk")
    configure(folder, agents=[{"import": "evaluated.py:agent", "examples": ["Write a poem"]}])

    assert [case["chosen"] for case in report("--cases one.csv")["cases"]] == [["order-desk"]]


def test_an_agent_that_is_down_fails_the_run_and_does_not_flatter_it():
    with pytest.raises(ConfigError, match="cannot be evaluated"):
        evaluate(f"--agent http://127.0.0.1:{free_port()}")
