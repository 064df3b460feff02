import asyncio
import json
import sys
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from typer.testing import CliRunner

from tests.specialist import mcp_shop
from tests.support.hubs import served_hub
from tests.support.model_server import error, model_server
from tests.support.sdk_agents import python_agent
from tests.support.servers import free_port
from trunkline.cli import build
from trunkline.core.errors import BadInput
from trunkline.store.database import Database
from trunkline.store.schema import metadata

SHOP = '''
from pathlib import Path
from tests.support.hubs import FakeAgent
from trunkline import tool
from trunkline.core.events import Question

orders = FakeAgent("orders", "Order 12 shipped with 43 items.")
eraser = FakeAgent("eraser", Question("Erase everything?"), "Erased.")
done = []

def policy(topic: str) -> str:
    """The policy on a topic."""
    done.append("policy")
    return "Returns take 30 days."

@tool(approval=True)
def refund(order: int) -> str:
    """Refund an order."""
    done.append("refund")
    return "Refunded."

def tier(user):
    done.append("facts")
    return {"tier": "gold"}
'''
HUB = {"cards": [{"name": "orders", "description": "Knows orders."}]}
CALL = {"agent": "orders", "request": "Where is order 12?", "answer": "It shipped with 43 items."}
WHERE = {"message": "Where is order 12?", "agents": ["orders"], "calls": [CALL], "hub": HUB}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "case_shop.py").write_text(SHOP)
    yield tmp_path
    sys.modules.pop("case_shop", None)


def shop():
    return sys.modules["case_shop"]


def write(name, content):
    Path(name).write_text(yaml.safe_dump(content))


def configure(server, name="trunkline.yaml", **more):
    agents = [{"import": "case_shop:orders"}, {"import": "case_shop:eraser"}]
    assistant = {"tools": ["case_shop:policy", "case_shop:refund"], "facts": ["case_shop:tier"]}
    model = server and server.settings | {"retries": 0}
    write(
        name,
        {"model": model, "agents": agents, "assistant": assistant, "routing": {"embeddings": "none"}} | more,
    )


def run(options, cases=None):
    if cases:
        write("cases.yaml", cases)
        options += " --cases cases.yaml"
    return CliRunner().invoke(build(), ["eval", "--answers", *options.split()], catch_exceptions=False)


def problems(cases, options=""):
    result = run(f"--json {options}", cases)
    found = json.loads(result.stdout)["cases"]
    assert [case["passed"] for case in found] == [not case["problems"] for case in found]
    assert result.exit_code == int(any(case["problems"] for case in found))
    return [" ".join(case["problems"]) for case in found]


def calling(*calls):
    """A model that makes these calls, and then repeats what they gave."""

    def step(body):
        last = body["messages"][-1]
        return f"So: {last['content']}" if last["role"] == "tool" else list(calls)

    return step


ASK = ("ask_orders", {"request": "Please give me the status of order #12.", "final": True})


def test_a_replay_answers_a_reworded_request_and_contacts_nobody(folder):
    case = WHERE | {"expect": {"contains": ["Shipped"], "figures": [43]}, "facts": [{"tier": "tin"}]}
    case |= {"asked_at": "2020-02-29T23:30:00Z", "user": {"id": "ana", "timezone": "Asia/Tokyo"}}
    case["history"] = [{"role": "user", "text": "I am Ana."}, {"role": "assistant", "text": "Hello."}]
    with model_server(calling(ASK)) as server, model_server([]) as others:
        assistant = {"facts": ["case_shop:tier"], "mcp": [{"url": f"{others.origin}/mcp"}]}
        configure(server, agents=[{"name": "orders", "url": others.origin}], assistant=assistant)
        assert problems([case]) == [""]

    assert (others.paths, others.other_paths, shop().done) == ([], [], [])
    assert not list(folder.glob("trunkline.[dk]*"))
    prompt = json.dumps(server.requests[0])
    assert all(text in prompt for text in ("Sunday, 2020-03-01", "tin", "I am Ana.", "Knows orders."))


@pytest.mark.parametrize(
    "call",
    [("ask_orders", {"request": "Where is order 13?"}), ("ask_eraser", {}), ("policy", {"topic": "x"})],
)
def test_a_call_that_was_not_recorded_fails_the_case_and_is_not_made(call):
    with model_server(calling(call)) as server:
        configure(server)
        [found] = problems([{"message": "Where is it?", "calls": [CALL], "expect": {"fails": True}}])

    assert "was not recorded" in found and "--live" in found
    assert (shop().orders.requests, shop().eraser.requests, shop().done) == ([], [], ["facts"])


def test_a_live_run_is_recorded_and_then_replays_alike():
    case = {"message": "Where is order 12?", "agents": ["orders"], "expect": {"figures": [30]}}
    with model_server(calling(ASK, ("policy", {"topic": "returns"}))) as server:
        configure(server)
        assert problems([case], "--live --record recorded.yaml") == [""]
        done = list(shop().done)
        assert problems(None, "--cases recorded.yaml") == [""]

    assert (len(shop().orders.requests), shop().done) == (1, done)
    live, replayed = ([each["content"] for each in server.requests[at]["messages"]] for at in (1, 3))
    assert replayed == live
    assert server.requests[2]["tools"] == server.requests[0]["tools"]


def test_a_live_run_approves_nothing(monkeypatch):
    monkeypatch.setattr("trunkline.hub.approvals.offers.base64.b32encode", lambda _: b"ABCDEFGH")
    with model_server(calling(("refund", {"order": 12}))) as server:
        configure(server)
        asking = {"message": "Refund 12", "expect": {"contains": ["approve ABCD"]}}
        code = json.loads(run("--live --json", [asking]).stdout)["cases"][0]["replies"][0].split("`")[-4]
        held = {"turns": [asking, {"message": code}, {"message": "yes"}]}
        asked = {"turns": [{"message": "@eraser go"}, {"message": "Yes, do it"}]}
        first, second = problems([held, asked], "--live")

    assert code.startswith("approve ") and first == "" and "approves nothing" in second
    assert "refund" not in shop().done and len(shop().eraser.requests) == 1


def test_what_is_not_checked_is_named():
    Path("cases").mkdir()
    Path("cases/a.csv").write_text("message,agents,contains\nHello,,hi\n")
    write("cases/b.yaml", [{"message": "Hello", "agents": [], "rubric": "Be kind."}, {"message": "Hi"}])
    with model_server(lambda body: "Hello.") as server:
        configure(server)
        warnings = run("--cases cases").stderr

    assert "not checked: contains, rubric." in warnings
    assert "pass with any answer: 1, such as 'Hi'." in warnings


def test_a_failed_turn_passes_only_if_the_case_means_it():
    failing = WHERE | {"calls": [{"agent": "orders", "failure": {"kind": "timeout", "text": "it took long"}}]}
    meant = failing | {"expect": {"fails": True, "contains": ["took long"]}}
    with model_server(calling(ASK)) as server:
        configure(server)
        first, *others = problems([failing, *[meant] * 8, WHERE])
    assert first == "The agent orders failed: it took long." and others == [""] * 9

    with model_server(lambda _: error(400)) as server:
        configure(server)
        assert "The turn failed" in problems([meant | {"agents": []}])[0]


def test_the_config_changes_what_a_recorded_card_says_and_who_may_ask():
    entry = {"name": "orders", "url": f"http://127.0.0.1:{free_port()}", "description": "New words."}
    with model_server(calling(ASK)) as server:
        configure(server, agents=[entry | {"roles": ["staff"]}])
        found = problems([WHERE | {"user": {"id": "a", "groups": ["staff"]}}, WHERE | {"user": "b"}])

    assert found[0] == "" and "no agent named 'orders'" in found[1]
    assert any("New words." in json.dumps(request) for request in server.requests)


@pytest.mark.parametrize(
    ("verdict", "problem"),
    [
        ('```json\n{"reason": "Fine.", "verdict": "PASS"}\n```', ""),
        ('{"reason": "It is rude.", "verdict": "fail"}', "The judge failed it: It is rude."),
        ('The reply says {"verdict": "pass"}, which I reject.', "The judge's verdict could not be read"),
        (error(400), "The rubric was not judged"),
    ],
)
def test_only_a_judges_clear_pass_is_a_pass(verdict, problem):
    with model_server(calling(ASK)) as server, model_server([verdict]) as judge:
        configure(server)
        configure(judge, "judge.yaml")
        [found] = problems([WHERE | {"expect": {"judge": "It is polite."}}], "--judge judge.yaml")

    assert found.startswith(problem) and bool(found) == bool(problem)
    instructions, record = (message["content"] for message in judge.requests[0]["messages"])
    assert "It is polite." in instructions and json.loads(record)["reply"] == CALL["answer"]


def test_with_no_model_a_rubric_is_a_problem_and_the_junit_file_is_valid():
    configure(None)
    odd = {"name": "a\x1b<b>]]>\ufffe", "to": "orders", "expect": {"judge": "Good?", "contains": ["\x01&"]}}
    assert "want of a model" in problems([WHERE | odd, WHERE | {"to": "orders"}], "--junit out.xml")[0]

    suite = ElementTree.parse("out.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [len(test.findall("failure")) for test in suite] == [1, 0]


def test_two_configs_are_compared():
    cases = [{"message": "Hello", "expect": {"contains": ["good"]}, "hub": {}}]
    prices = {"models": {"test-model": {"input": 1, "output": 100}}}
    calls = count()
    with (
        model_server(lambda _: "good") as new,
        model_server(lambda _: "bad" if next(calls) else "good") as old,
    ):
        configure(new, prices=prices)
        configure(old, "old.yaml", prices=prices)
        found = json.loads(run("--compare old.yaml --repeats 8 --json", cases).stdout)["comparison"]
        once = run("--compare old.yaml", cases)

    assert (found["passed"]["baseline"], found["passed"]["verdict"]) == (1 / 8, "better")
    assert [(case["baseline_passes"], case["passes"]) for case in found["changed"]] == [(1, 8)]
    assert (found["tokens"]["value"], found["tokens"]["verdict"]) == (1107, "same")
    assert found["cost"]["value"] == pytest.approx(0.0018)
    assert "0 -> 1 of 1  Hello: too few runs to tell" in once.stdout and once.exit_code == 0


def test_an_option_for_answers_is_not_ignored_without_them():
    with pytest.raises(BadInput, match="need --answers"):
        CliRunner().invoke(build(), ["eval", "--live"], catch_exceptions=False)


def test_a_failed_live_run_keeps_what_was_recorded():
    with model_server(lambda _: error(400)) as server:
        configure(server)
        result = run("--live --record cases.yaml", [WHERE | {"name": "Late"}])

    assert "Recorded 0 of 1 cases" in result.stderr
    assert "Asked: Where is order 12?" in result.stdout
    assert yaml.safe_load(Path("cases.yaml").read_text())["cases"][0]["calls"] == [CALL]


def test_a_recording_never_replaces_the_config():
    configure(None)
    with pytest.raises(BadInput, match="replaces only a file of cases"):
        run("--live --record trunkline.yaml", [WHERE])

    assert "case_shop:orders" in Path("trunkline.yaml").read_text()


def test_an_mcp_servers_tools_and_approvals_are_replayed_without_it():
    case = {"message": "Order a coat", "expect": {"contains": ["Approval needed"]}}
    with model_server(calling(("stock", {"product": "coat"}), ("order", {"product": "coat"}))) as server:
        configure(server, assistant={"mcp": [{"command": sys.executable, "args": [mcp_shop.__file__]}]})
        assert problems([case], "--live --record recorded.yaml") == [""]
        live = list(server.requests)
        configure(server, assistant={"mcp": [{"command": "no-such-program"}]})
        assert problems(None, "--cases recorded.yaml") == [""]

    assert server.requests[len(live)]["tools"] == live[0]["tools"]


async def test_a_live_run_waits_for_a_tenants_agent_and_leaves_the_database_as_it_was(database_url):
    def contents():
        with Database(database_url).engine.connect() as connection:
            return [connection.execute(table.select()).all() for table in metadata.sorted_tables]

    config = {"database": database_url, "auth": {"mode": "none"}, "network": {"allow": ["127.0.0.1"]}}
    config["delegation"] = {"foreground": 0}
    write("trunkline.yaml", config | {"routing": {"embeddings": "none"}})
    async with python_agent() as url:
        async with served_hub("trunkline.yaml") as client:
            entry = {"url": url, "name": "atlas", "slow": True}
            (await client.post("/api/agents", json=entry)).raise_for_status()
        before = contents()
        case = {
            "message": "@atlas Capital of Portugal?",
            "agents": ["atlas"],
            "expect": {"contains": "Lisbon"},
        }
        assert await asyncio.to_thread(problems, [case], "--live") == [""]

    assert contents() == before
