"""What the hub's model and a specialist's still know late in a conversation."""

import re
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import pairwise

import pytest

from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi
from trunkline import Hub, ScriptedModel, Specialist, tool
from trunkline.core.text import as_data
from trunkline.loop.secrets import without_requests
from trunkline.models.base import Message
from trunkline.models.history import fitted_history
from trunkline.models.scripted import ask, call
from trunkline.models.tokens import estimate_messages, estimate_request, shortened_to_tokens
from trunkline.store import turns

WOOL = "I am allergic to wool."


def report(number):
    return f"Report {number}. " + "Nothing much has changed here since last week. " * 35 + f"Code K{number}K."


def text_of(request):
    return "\n".join(message.text for message in request.messages)


async def converse(hub, messages):
    thread_id = None
    for message in messages:
        turn = await hub.ask(message, thread_id=thread_id)
        thread_id = turn.thread_id
    return turn


def relaying(request):
    last = request.messages[-1]
    if last.role == "tool":
        return last.text
    if last.text == "What was the first code?":
        return call("read_message", number=re.search(r"read_message (\d+)", text_of(request))[1])
    return ask("desk", final=True)


@pytest.mark.parametrize("window", [None, 4096])
async def test_the_users_words_stay_and_an_old_answer_can_be_read_again(window):
    model = ScriptedModel(relaying)
    model.window = window
    said = [WOOL, *(f"Question {number}?" for number in range(1, 60))]
    async with Hub(model=model, agents=[FakeAgent("desk", *map(report, range(60)))]) as hub:
        turn = await converse(hub, [*said, "What was the first code?"])

    shown = text_of(model.requests[-2])
    assert all(message in shown for message in said)
    assert report(59) in shown and "K0K" not in shown
    assert shown.count("<agent_answer") == shown.count("</agent_answer>")
    assert report(0) in turn.reply
    assert max(map(estimate_request, model.requests)) < (window or 13_000)


async def test_history_is_cut_in_blocks_so_that_most_turns_keep_their_prefix():
    model = ScriptedModel(relaying)
    async with Hub(model=model, agents=[FakeAgent("desk", *map(report, range(50)))]) as hub:
        await converse(hub, [f"Question {number}?" for number in range(50)])

    changes = [not text_of(after).startswith(text_of(before)) for before, after in pairwise(model.requests)]
    assert 0 < sum(changes) <= 6


@pytest.mark.parametrize(
    ("arguments", "problem"), [({"id": 1}, "lacks `number`"), ({"number": 99}, "no such")]
)
async def test_a_wrong_call_to_read_a_message_is_told_where_the_number_is(arguments, problem):
    model = ScriptedModel(["Noted.", call("read_message", **arguments), "I do not know."])
    async with Hub(model=model, agents=[FakeAgent("desk")]) as hub:
        await converse(hub, [WOOL, "What did I say?"])

    refusal = model.requests[-1].messages[-1].text
    assert problem in refusal and "`read_message N`" in refusal


async def test_a_model_that_may_see_no_history_cannot_read_it_either():
    model = ScriptedModel(["Noted.", call("read_message", number=1), "I do not know."])
    async with Hub({"turns": {"history_tokens": 0}}, model=model, agents=[FakeAgent("desk")]) as hub:
        await converse(hub, [WOOL, "What did I say?"])

    assert WOOL not in text_of(model.requests[-1])


async def test_a_message_that_leaves_no_room_for_history_leaves_a_mark():
    model = ScriptedModel(["Noted.", "Done."])
    model.window = 4096
    async with Hub(model=model, agents=[FakeAgent("desk")]) as hub:
        await converse(hub, [WOOL, "Sum this up: " + "word " * 2800])

    assert text_of(model.requests[-1]).startswith("[Messages 1 to 2 are left out. read_message gives each.]")


async def test_turns_too_old_to_read_leave_a_mark(monkeypatch):
    monkeypatch.setattr(turns, "RECENT_TURNS", 4)
    monkeypatch.setattr(turns, "_TURNS_IN_A_BLOCK", 3)
    model = ScriptedModel(lambda _: "Yes.")
    async with Hub(model=model) as hub:
        await converse(hub, [f"Question {number}?" for number in range(1, 9)])

    assert text_of(model.requests[-1]).startswith("[Earlier messages are left out here.]\nQuestion 4?")


@pytest.mark.parametrize("room", [300, 700, 1500, 4000, 9000, 20_000])
def test_history_fits_any_room_and_every_loss_is_marked(room):
    messages = []
    for number in range(30):
        question = f"Question {number}? " + "Please. " * (600 if number % 7 == 1 else 1)
        messages += [Message("user", question), Message("assistant", report(number))]

    fitted = fitted_history(messages, room)

    assert estimate_messages(fitted) <= room
    assert all("left out" in message.text for message in fitted if message not in messages)
    assert fitted[0] == messages[0] or "left out" in fitted[0].text
    assert fitted[-2] == messages[-2] or fitted[-2].text.startswith("Question 29?")


def test_a_cut_anywhere_closes_the_fence_that_it_falls_in():
    text = "\n".join([as_data("notice", "desk", "Mind the gap. " * 5), as_data("answer", "desk", report(1))])
    for tokens in range(5, 200):
        cut = shortened_to_tokens(text, tokens)
        for tag in ("agent_notice", "agent_answer"):
            assert cut.count(f"</{tag}>") >= cut.count(f"<{tag} ")
        assert cut.endswith("more characters left out]")


def test_a_request_that_held_a_secret_is_not_kept_under_either_name():
    calls = [ask("bank", "PIN 4417"), call("call_specialist_agent", agent_name="bank", message="PIN 4417")]

    assert "4417" not in str(
        [it.arguments for it in without_requests([Message("assistant", calls=calls)])[0].calls]
    )


@tool
def stock(product: str) -> int:
    """Count a product."""
    return 3


@pytest.fixture(params=["in process", "remote"])
def shop_hub(request, tmp_path):
    """Return a function that opens a hub, which shares its history with a specialist on the given model."""

    @asynccontextmanager
    async def opened(model):
        shop = Specialist("shop", "Sells clothes.", tools=[stock], model=model)
        async with AsyncExitStack() as stack:
            entry = {"agent": shop}
            if request.param == "remote":
                port = free_port()
                entry = {"url": f"http://127.0.0.1:{port}"}
                app = shop.app(**entry, database=f"sqlite:///{tmp_path}/shop.db", trust={"open": True})
                await stack.enter_async_context(serve_asgi(app, port))
            agents = [entry | {"share": ["history"]}]
            async with Hub(model=ScriptedModel(lambda _: "Noted, thanks."), agents=agents) as hub:
                yield hub

    return opened


@pytest.mark.parametrize("first_call", [1, 9])
async def test_a_specialist_sees_each_message_once_and_keeps_the_users(shop_hub, first_call):
    answers = iter(map(report, range(40)))
    own = ScriptedModel(lambda _: next(answers))
    said = [WOOL, *(f"{'@shop ' * (at >= first_call)}Question {at}?" for at in range(1, 30))]
    async with shop_hub(own) as hub:
        await converse(hub, said)

    for request in own.requests:
        shown = text_of(request)
        assert shown.count(WOOL) == 1
        assert all(shown.count(f"Report {number}.") <= 1 for number in range(30))
    assert [text_of(own.requests[-1]).count(f"Question {at}?") for at in range(1, 30)] == [1] * 29
    assert [it.name for it in own.requests[-1].tools] == ["stock", "hand_back", "read_message"]


async def test_a_specialist_hears_of_a_return_to_an_earlier_choice(shop_hub):
    own = ScriptedModel(lambda _: "We have three.")
    said = [
        "Ship to my office.",
        "@shop Any hats?",
        "Ship to my home.",
        "Ship to my office.",
        "@shop Any coats?",
    ]
    async with shop_hub(own) as hub:
        await converse(hub, said)

    assert re.findall(r"Ship to my (\w+)", text_of(own.requests[-1])) == ["office", "home", "office"]


async def test_an_old_yes_is_not_told_to_a_specialist_again_but_a_new_one_is(shop_hub):
    own = ScriptedModel(lambda _: "We have three.")
    said = ["Yes", "@shop Any hats?", "@shop Any coats?", "@shop Any socks?", "Yes", "@shop Any ties?"]
    async with shop_hub(own) as hub:
        await converse(hub, said)

    assert [text_of(request).count('"Yes"') for request in own.requests] == [1, 1, 1, 2]
