"""Each figure of a merged reply is matched to whoever gave it."""

# ruff: noqa: RUF001

import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.semantic.library import FINANCE, Library, querying
from tests.support.hubs import FakeAgent, served_hub
from tests.support.servers import free_port
from tests.test_docs import ROOT
from trunkline import Data, Failure, File, Hub, Middleware, ScriptedModel, Source, tool
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.hub.figures.attribution import Attribution
from trunkline.hub.figures.sources import Given
from trunkline.models.scripted import ask, call

BROKEN = Failure("failed", "its task failed")
ACTIVE = {"term": "active customer", "definition": "ordered in the last 90 days", "scope": "finance"}


async def merged(reply, question="How is it going?", **answers):
    agents = [FakeAgent(name, answer) for name, answer in answers.items()]
    async with Hub(model=ScriptedModel([list(map(ask, answers)), reply]), agents=agents) as hub:
        return await hub.ask(question)


def matched(reply, answer):
    return Attribution(reply, [Given(answer, "agent", "shop")]).figures()


def origins(turn):
    return [(figure.text, figure.agent, figure.origin) for figure in turn.figures]


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("1,234,567.80", "1.234.567,80"),
        ("1234567.8", "1\u202f234\u202f567,8"),
        ("CHF 1'234.50", "CHF 1,234.5"),
        ("12,50,000", "1.25 million"),
        ("$4,218,930.55", "$4.2M"),
        ("EUR 1,284,350", "1,28 Mio. €"),
        ("1.8bn EUR", "1,8 Md€"),
        ("2,100,000,000", "2,1 mil millones"),
        ("JPY 123,450,000", "1億2345万円"),
        ("258,000,000", "2.58亿"),
        ("12800 yen", "１２，８００円"),
        ("return_rate: 0.1834", "18.3%"),
        ("6%", "百分之六"),
        ("-3.2%", "3.2 percent"),
        ("twelve", "12"),
        ("250", "two hundred and fifty"),
        ("500,000", "half a million"),
        ("45 bps", "0.45%"),
        ("Sales (in thousands): 4,310", "4.31M"),
        ('{"amount_cents":12999}', "$129.99"),
        ('{"p95":[120,340,560]}', "340"),
        ("day,sold,left\n2026-01-04,120,340", "340"),
        ('"Desk lamp",120,340', "340"),
        ('item,price,left\nLamp,"1,299.50",3', "$1,299.50"),
        ("31,9 Cent", "31,9 ct"),
        ("2,300 ms", "2.3 s"),
        ("18,640 kg", "18.6 tonnes"),
        ("0.38 m", "38 cm"),
        ("90 minutes", "1.5 hours"),
        ('{"p95_ms":412}', "412 ms"),
    ],
)
def test_a_figure_is_known_in_another_form(answer, reply):
    assert [(figure.text, figure.agent) for figure in matched(reply, answer)] == [(reply, "shop")]


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("1,247 signups", "1,427 signups"),
        ("Sales of 1,270,000", "Sales of 1.2M"),
        ("Sales of 1.2M", "Sales of 1,234,000"),
        ("1,287 signups", "over 1,300 signups"),
        ("$2.3 billion", "2,3 Billionen Dollar"),
        ("$94.3K", "$94.3M"),
        ("$89", "€89"),
        ("20 m long", "20 million"),
        ("-2.5%", "+2.5%"),
        ("3 days", "3 weeks"),
        ("212 GB", "212 TB"),
        ("500 mg", "500 g"),
        ("412 ms", "412 seconds"),
        ("day,sold,left\n2026-01-04,120,340", "120,340"),
        ("Nichts.", "Es sind 12 am Lager"),
        ("Nichts.", "Es waren 45 am Abend"),
        ("15 kettles", "15% off"),
        ("Rated 4.6 by buyers", "Rated well, and there in 5 days"),
        ("The return rate is 12.4%.", "The return rate is fine. Members get 12% off."),
        ("It ships on March 14 at 10:30.", "14 are left"),
        ("50%", "0.5%"),
        ("It weighs 1.234 kg and costs 19.99.", "We sold 1234"),
    ],
)
def test_a_changed_figure_is_not_credited(answer, reply):
    assert [figure.agent for figure in matched(reply, answer)] == [None]


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("Debt is 486 million euros, at 2.7%.", "La deuda suma 486 millones al 2,7%."),
        ("In 2026: 2,014 orders, up from 1,998.", "In 2026, orders rose from 1998 to 2014."),
        ("Home: 18,300. Blog: 950.", "Home page 18,300 views, blog page 950 views."),
        ("2 h 35 min", "2 hours 35 minutes"),
        ("¥1,299, 12 left", "价格是1,299元,12件有货"),
    ],
)
def test_figures_are_not_taken_for_a_range_a_label_or_a_row(answer, reply):
    assert [figure.agent for figure in matched(reply, answer)] == ["shop", "shop"]


@pytest.mark.parametrize(
    "reply",
    [
        "1. First\n2) Second\n**3.** Third",
        "On 2027-01-14, 14.01.2027, 1/14/27, January 14, 2027, 14. Januar, 14 de enero, or 2027年1月14日",
        "At 14:30, 3pm, 9 Uhr, 14h30 or 14時, in Q3 2026 or the 1990s",
        "Order 10482, #77, INV-20931, 1Z999AA10123456784, ext. 4411, +1 800 555 0199",
        "Version 2.1, v3 and 2.14.3 came 2nd",
        "See https://example.com/42?n=7 and [the list](/files/12), or ask ann42@example.com",
        "| # | Name |\n|---|---|\n| 1 | Lamp |\n| 2 | Desk |",
        "```sql\nSELECT 1 LIMIT 50\n```",
        "Two things, and one more.",
    ],
)
def test_what_is_no_figure_is_left_alone(reply):
    assert matched(reply, "Nothing.") == []


@given(st.lists(st.sampled_from([*"0123456789.,-+ \n%$€'e*|一十万億多²٣", "mil", "two", "about ", " to "])))
@settings(max_examples=300)
def test_any_text_is_read_and_credits_its_own_figures(pieces):
    text = "".join(pieces)

    figures = matched(text, text)

    ends = [0, *(figure.start + len(figure.text) for figure in figures)]
    assert all(figure.start >= end for figure, end in zip(figures, ends, strict=False))
    assert all(figure.agent and text.startswith(figure.text, figure.start) for figure in figures)


def test_a_figure_is_found_after_a_very_long_word():
    [figure] = matched("It is 77.5.", "acgt" * 24_000 + ": 77.5")

    assert figure.agent == "shop"


def test_memory_grows_no_faster_than_a_long_answer():
    def peak(rows):
        answer = "".join(f"| item | {at * 7}.25 |\n" for at in range(rows))
        tracemalloc.start()
        [figure] = matched(f"The last is {(rows - 1) * 7}.25", answer)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert figure.agent == "shop"
        return most

    assert peak(56_000) < 2 * peak(7_000)


@pytest.mark.parametrize("cases", ["tuning", "held_out"])
def test_the_labelled_replies_pass(cases):
    command = [sys.executable, "run.py", f"{cases}.jsonl"]
    run = subprocess.run(command, cwd=ROOT / "benchmarks/figures", capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr


async def test_figures_come_with_the_turn_and_with_its_thread():
    agents = [FakeAgent("stock", "43 left."), FakeAgent("prices", Data({"usd": 1299.5}))]
    model = ScriptedModel([[ask("stock"), ask("prices")], "📦 43 at $1,299.50, so $55,878.50."])
    async with served_hub(model=model, agents=agents) as client:
        turn = (await client.post("/api/chat", json={"message": "What is it worth?"})).json()
        thread = (await client.get(f"/api/threads/{turn['thread_id']}")).json()

    assert turn["figures"] == [
        {"text": "43", "agent": "stock", "origin": "agent", "start": 2},
        {"text": "$1,299.50", "agent": "prices", "origin": "agent", "start": 8},
        {"text": "$55,878.50", "agent": None, "origin": "assistant", "start": 22},
    ]
    assert thread["messages"][-1]["figures"] == turn["figures"]
    assert turn["notices"] == []


async def test_two_agents_with_the_same_number_are_told_apart():
    turn = await merged(
        "12 orders wait, and 12 tickets are open.", support="12 open tickets.", orders="12 orders wait."
    )

    assert [figure.agent for figure in turn.figures] == ["orders", "support"]


async def test_a_relayed_answer_is_not_searched():
    model = ScriptedModel([ask("stock", final=True)])
    async with Hub(model=model, agents=[FakeAgent("stock", "43 left.")]) as hub:
        turn = await hub.ask("How many are left?")

    assert (turn.reply, turn.figures) == ("43 left.", [])


@pytest.mark.parametrize("trouble", [BROKEN, Failure("timeout", "it sent nothing"), []])
async def test_after_a_failure_the_figures_that_no_agent_gave_are_named(trouble):
    reply = "43 are left, for your $500. They cost $19.99, or $19.99 less 15%."
    turn = await merged(reply, "I have $500.", stock="43 left.", prices=trouble)

    assert turn.notices[-1].kind == "unsourced"
    assert turn.reply.endswith("\n\nNo agent gave these figures: $19.99; 15%.")
    assert origins(turn)[1] == ("$500", None, "user")


async def test_earlier_turns_are_sources_but_the_assistants_own_guesses_are_not():
    @tool
    def rate() -> float:
        """Get the rate of exchange."""
        return 1.0842

    reply = "43 left, 7 sold, 1.08, 250."
    model = ScriptedModel([[ask("stock"), call("rate")], reply, ask("stock"), reply, reply])
    async with Hub(model=model, agents=[FakeAgent("stock", "43 left.", BROKEN)], tools=[rate]) as hub:
        first = await hub.ask("I need 250.")
        second = await hub.ask("And now?", thread_id=first.thread_id)
        elsewhere = await hub.ask("And now?")

    others = [("7", None, "assistant"), ("1.08", None, "tool"), ("250", None, "user")]
    assert origins(first) == [("43", "stock", "agent"), *others]
    assert origins(second) == [("43", "stock", "earlier"), *others]
    assert second.reply.endswith("gave these figures: 7. These figures are from earlier in this thread: 43.")
    assert {figure.origin for figure in elsewhere.figures} == {"assistant"}


async def test_a_figure_that_middleware_removes_is_not_listed():
    class Redact(Middleware):
        async def on_answer(self, answer):
            answer.text = answer.text.replace("98,000", "[hidden]")
            return answer

    model = ScriptedModel([[ask("stock"), ask("pay")], "Pay is 98,000, and 43 are left."])
    agents = [FakeAgent("stock", "43 left."), FakeAgent("pay", BROKEN)]
    async with Hub(model=model, agents=agents, middleware=[Redact]) as hub:
        turn = await hub.ask("How is it going?")

    assert "98" not in turn.reply
    assert [turn.answer[figure.start :] for figure in turn.figures] == ["43 are left."]


async def test_definitions_and_caveats_survive_a_merge():
    envelope = {
        "semantics": [ACTIVE, {"term": "*x*", "definition": "[a](https://a.example)\x1b"}],
        "confidence": {"caveats": ["Refunds are left out."]},
        "governance": {"flags": ["row-filtered"]},
    }
    turn = await merged("12 active customers.", crm=["12.", Source(DATA_CONTEXT, envelope)])

    assert {notice.kind for notice in turn.notices} == {"definition"}
    assert turn.reply.split("\n\n")[1:] == [
        "For finance, “active customer” means: ordered in the last 90 days.",
        r"“\*x\*” means: \[a\](https://a.example).",
        "Refunds are left out.",
        "The figures cover only the rows that you may see.",
    ]


async def test_a_definition_that_the_model_kept_is_not_told_twice():
    answer = ["12.", Source(DATA_CONTEXT, {"semantics": [ACTIVE]})]
    turn = await merged("12 customers *ordered* in the last 90 days.", crm=answer)

    assert turn.notices == []
    assert [figure.agent for figure in turn.figures] == ["crm", "crm"]


async def test_the_model_reads_a_definition_in_words_in_this_turn_and_the_next():
    envelope = {"query": {"text": "SELECT COUNT(*) FROM customers"}, "semantics": [ACTIVE]}
    model = ScriptedModel([ask("crm"), "There are 12.", "Yes."])
    async with Hub(model=model, agents=[FakeAgent("crm", ["12.", Source(DATA_CONTEXT, envelope)])]) as hub:
        first = await hub.ask("How many active customers?")
        await hub.ask("Are you sure?", thread_id=first.thread_id)

    for request in model.requests[1:]:
        [result] = [message.text for message in request.messages if message.role == "tool"]
        assert "“active customer” means: ordered in the last 90 days." in result
        assert "SELECT" not in result


async def test_a_semantic_layers_definition_survives_a_merge(database_url, tmp_path):
    library = Library(database_url, tmp_path)
    agent = {"agent": library.agent(model=querying(metrics=["active_members"])), "share": ["identity"]}
    model = ScriptedModel([ask("library"), "There are a few active members."])
    async with Hub(model=model, agents=[agent]) as hub:
        turn = await hub.ask("How many active members?", user=FINANCE)

    assert "For finance, “active member” means: paid a fee within 90 days." in turn.reply
    assert "SELECT" not in model.requests[-1].messages[-1].text


async def test_an_agent_that_was_never_reached_counts_as_failed():
    agents = [{"name": "prices", "url": f"http://127.0.0.1:{free_port()}"}]
    async with Hub(model=ScriptedModel([ask("prices"), "It is $19.99."]), agents=agents) as hub:
        turn = await hub.ask("What does it cost?")

    assert "No agent gave these figures: $19.99." in turn.reply


async def test_a_figure_from_an_attached_file_is_the_users():
    async with Hub(model=ScriptedModel(["Lamps sold 340."])) as hub:
        turn = await hub.ask("Read it", files=[File("sales.csv", "text/csv", b"item,jan,feb\nLamp,120,340")])

    assert origins(turn) == [("340", None, "user")]


async def test_a_guess_that_the_model_reads_again_stays_its_own():
    model = ScriptedModel(["It is 77.", call("read_message", number=2), "It is 77."])
    async with Hub(model=model, agents=[FakeAgent("stock")]) as hub:
        first = await hub.ask("Guess")
        second = await hub.ask("Again", thread_id=first.thread_id)

    assert "It is 77." in model.requests[-1].messages[-1].text
    assert origins(second) == [("77", None, "assistant")]


async def test_definitions_and_unsourced_figures_are_told_in_the_users_language():
    answer = ["12.", Source(DATA_CONTEXT, {"semantics": [ACTIVE]})]
    turn = await merged(
        "Es sind 12, von 40.", "Wie viele aktive Kunden haben wir jetzt?", crm=answer, web=BROKEN
    )

    assert "Für finance bedeutet „active customer“" in turn.reply
    assert turn.notices[-1].text.endswith(": 40.")
    assert "No agent" not in turn.reply
