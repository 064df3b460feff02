import random

import pytest

from trunkline.core.errors import TrunklineError
from trunkline.evaluation.answers.checks import reply_problems
from trunkline.evaluation.answers.noise import SIGNIFICANCE, weigh
from trunkline.evaluation.answers.reading import read_cases
from trunkline.evaluation.answers.recordings import Recordings
from trunkline.hub.cases.format import Case, Expect, RecordedCall, dump_cases


def read(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return [filed.case for filed in read_cases(folder / name)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"id": 7, "question": "no", "agent": "a; b", "expect": {"figures": ["1.200,50"]}}'),
        ("a.json", '\ufeff[{"message": "no", "agents": ["a", "b"], "expect": {"figures": [1200.5]}}]'),
        ("a.yml", "message: no\r\nagents: [a, b]\r\nexpect: {figures: 1200.50}\r\n"),
    ],
)
def test_a_routing_case_takes_an_expectation(tmp_path, name, text):
    [turn] = read(tmp_path, name, text)[0].turns

    assert (turn.message, turn.agents, turn.expect.figures) == ("no", ["a", "b"], [1200.5])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "# nothing\n", "holds no cases"),
        ("a.jsonl", "", "holds no cases"),
        (
            "a.yaml",
            "- message: a\n  expect:\n    contain: [b]",
            r"line 3: \[0\].expect.contain: .*'contains'",
        ),
        ("a.jsonl", '\n{"message": "a", "agents": [], "expct": {}}', "line 2: expct: .*'expect'"),
        ("a.jsonl", '{"message": "a", "agents": [], "contains": ["b"]}', "contains: unknown key"),
        ("a.yaml", "turns: [{message: a}]\nexpect: {}", "line 2: expect: .* in each turn"),
        ("a.yaml", "message: a\nexpect: {figures: [1,043]}", "one plain number"),
        ("a.yaml", "message: a\nexpect: {contains: ['']}", "this is empty"),
        ("a.yaml", "message: a\nuser: {timezone: Mars}", "line 2: user"),
        ("a.yaml", "message: a\nexpect:\n\tjudge: b", "line 3: .*not tabs"),
        ("a.jsonl", r'{"message": "a", "name": "\ud800"}', "not plain JSON"),
        ("a.yaml", "message: a\nfacts: &a [*a]", "line 2: .*alias of itself"),
        pytest.param(
            "a.yaml",
            "- &a0 [x]\n" + "".join(f"- &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60)),
            "its aliases make it",
            id="multiplying",
        ),
        pytest.param("a.yaml", "[" * 5000, "not valid YAML", id="deep"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, text, message):
    with pytest.raises(TrunklineError, match=message):
        read(tmp_path, name, text)


def test_written_cases_are_read_back_from_a_folder_as_they_were(tmp_path):
    texts = [
        "yes",
        "010",
        "1e3",
        "null",
        "a \n\tb\n\n",
        " x\r\ny",
        "a\x85b\u2028\n",
        "\x1b日本",
        "<<",
        "1.50",
    ]
    calls = [{"agent": "a", "answer": text, "data": [{text: [text, 1e20, 0.5, None]}]} for text in texts]
    cases = [
        Case(turns=[{"message": "m", "agents": [], "calls": calls}] * turns, hub={"instructions": words})
        for turns, words in [(1, "a"), (2, "b"), (1, "a"), (1, "b"), (1, "")]
    ]
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "a.yaml").write_text(dump_cases(cases), "utf-8")
    (tmp_path / "README.md").write_text("Not a case.")

    assert [filed.case for filed in read_cases(tmp_path)] == cases


@pytest.mark.parametrize(
    ("reply", "figure", "is_there"),
    [
        ("We have 1,043 coats.", 43, False),
        ("We have 1,043 coats.", 1043, True),
        ("We have **43.0** coats.", 43, True),
        ("Das macht 1.200,50 €.", 1200.5, True),
        ("It changed by -43.", 43, False),
        ("It is 43.5, or 0.43.", 43, False),
        ("About $1.2 million.", 1_200_000, True),
    ],
)
def test_figures_are_compared_by_value(reply, figure, is_there):
    assert (not list(reply_problems(Expect(figures=[figure]), reply))) == is_there


def test_a_call_finds_the_recording_about_the_same_thing():
    asked = ["Weather in Paris?", "Weather in Tokyo?", "Rain in Oslo and Rome?"]
    recordings = Recordings([RecordedCall(agent="w", request=text) for text in asked], "")
    requests = [
        "How warm is Lima today?",
        "How warm is Tokyo?",
        "And Paris?",
        "Is Rome wet?",
        "Is Oslo wet?",
        "More",
    ]
    found = [recordings.for_agent("w", text) for text in requests]

    assert [call and call.request for call in found] == [None, asked[1], asked[0], asked[2], asked[2], None]


@pytest.mark.parametrize(
    ("arguments", "fits"),
    [
        ({"id": "12", "query": "coats for winter", "limit": 5, "color": None}, True),
        ({"id": 12, "query": "winter coats", "limit": 1}, False),
        ({"id": 12, "query": "winter coats", "color": "red"}, False),
        ({"query": "winter coats"}, False),
        ({"id": 12, "query": "summer coats"}, False),
        ({"id": 13, "query": "winter coats"}, False),
        ({"id": 12, "query": "garden hoses"}, False),
    ],
)
def test_a_tools_recording_needs_the_same_values(arguments, fits):
    call = RecordedCall(tool="t", arguments={"id": 12, "query": "winter coats"})

    assert bool(Recordings([call], "Coats for winter?").for_tool("t", arguments, {"limit": 5})) == fits


@pytest.mark.parametrize(
    ("message", "recorded", "asked", "fits"),
    [
        ("weather in tokyo", "weather in paris", "what is the weather in tokyo", False),
        ("is paris warm", "Paris weather?", "Tokyo weather?", False),
        ("rain in new york", "rain in new york", "rain in san diego", False),
        ("東京と大阪の天気は", "東京の天気", "大阪の天気", False),
        ("Cancel order 12", "Cancel order 12", "Refund order 12", False),
        ("Where is order 12?", "Where is order 12?", "Where is the user's order?", False),
        ("weather in paris", "weather in paris", "how warm is paris today", True),
        ("Where is order 12?", "Check the status of order 12", "Get the status of order 12", True),
        ("Sales last month?", "Sales in March 2026", "What were last month's sales?", True),
        ("巴黎天气怎么样", "巴黎天气怎么样", "巴黎天气如何", True),
    ],
)
def test_a_request_may_be_reworded_but_not_changed(message, recorded, asked, fits):
    recordings = Recordings([RecordedCall(agent="a", request=recorded)], message)

    assert bool(recordings.for_agent("a", asked)) == fits


def test_a_number_is_contained_only_whole_but_excluded_also_as_a_part():
    expect = Expect(contains=["order 12", "23", "order 123", "2026-01"], excludes=["4111"])

    assert list(reply_problems(expect, "Order 123 of 2026-01-05 was paid by 411122.")) == [
        "The reply lacks 'order 12'.",
        "The reply lacks '23'.",
        "The reply holds '4111'.",
    ]


def test_the_test_agrees_with_fishers_and_the_sign_test():
    assert weigh([(9, 2)], 10).p_value == pytest.approx(0.005477, abs=1e-6)
    assert weigh([(1, 0)] * 9 + [(0, 1), (1, 1), (0, 0)], 1).p_value == pytest.approx(22 / 1024)


@pytest.mark.parametrize(("cases", "repeats"), [(100, 1), (20, 5), (3, 20)])
def test_alike_models_are_rarely_called_different_and_unlike_ones_mostly(cases, repeats):
    chance = random.Random(1)

    def is_called_different(loss):
        rates = [chance.uniform(0.4, 1) for _ in range(cases)]
        passes = [
            tuple(sum(chance.random() < each for _ in range(repeats)) for each in (rate - loss, rate))
            for rate in rates
        ]
        return weigh(passes, repeats).p_value < SIGNIFICANCE

    assert sum(is_called_different(0) for _ in range(1000)) <= 50
    assert sum(is_called_different(0.35) for _ in range(100)) >= 90
