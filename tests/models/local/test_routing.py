import pytest

from trunkline import Context, Request, Skill
from trunkline.core.tools import Tool
from trunkline.models.base import Message, ModelRequest, ToolCall
from trunkline.models.local import LocalModel


class Delegate(Tool):
    async def run(self, arguments, context):
        raise AssertionError("The model only names tools.")


def agent(name, *examples, tags=()):
    return Delegate(
        name=name, description="", parameters={}, skills=[Skill(name, "", examples, tags)], delegates=True
    )


AGENTS = [
    agent("weather", "Will it rain tomorrow?", "What is the forecast for Oslo?", "What is its climate like?"),
    agent(
        "trains",
        "When is the next train to Bergen?",
        "Book a train ticket",
        "Is my train delayed?",
        tags=("Flytoget",),
    ),
]


@pytest.fixture
def reply(matcher):
    async def reply(*messages, tools=AGENTS):
        messages = [Message("user", each) if isinstance(each, str) else each for each in messages]
        written = []
        request = ModelRequest("", messages, tools, Context(Request(""), print))
        message = (await LocalModel(matcher).reply(request, written.append)).message
        assert "".join(written) == message.text
        return message.text or {call.name: call.arguments for call in message.calls}

    return reply


def called(name, answer, **result):
    return Message("assistant", calls=[ToolCall(name, name, {})]), Message(
        "tool", call_id=name, value=answer, **result
    )


async def test_a_sole_agent_gets_the_whole_message_and_the_last_word(reply):
    assert await reply("Is it going to rain?") == {
        "weather": {"request": "Is it going to rain?", "final": True}
    }


async def test_a_clause_that_leans_on_another_carries_the_whole_message(reply):
    message = "When does the train to Narvik leave, and what is its weather forecast?"
    calls = await reply(message)
    assert "forecast" not in calls["trains"]["request"]
    assert calls["weather"]["request"].startswith("what is its weather forecast")
    assert calls["weather"]["request"].endswith(message)
    assert not any(call["final"] for call in calls.values())


async def test_a_short_reply_goes_to_the_agent_that_asked(reply):
    asked = ("Book a train", *called("trains", "Why are you travelling?", extra={"asks": True}))
    assert list(await reply(*asked, "the rain")) == ["trains"]
    assert list(await reply(*asked, "What is the weather forecast for tomorrow?")) == ["weather"]


async def test_a_yes_goes_only_to_an_agent_that_has_just_spoken(reply):
    asked = ("Book a train", *called("trains", "Shall I?", extra={"asks": True}))
    assert list(await reply(*asked, "yes")) == ["trains"]
    assert "no open question" in await reply(*asked, "hello", Message("assistant", "Hello!"), "yes")


async def test_a_row_is_not_counted_by_an_agent_that_missed_the_last_list(reply):
    def listing(name):
        return (f"Ask {name}", *called(name, "", text="1. Bergen\n2. Oslo"))

    message = "Book a train ticket for the second one"
    assert list(await reply(*listing("weather"), *listing("trains"), message)) == ["trains"]
    assert "Which one" in await reply(*listing("trains"), *listing("weather"), message)


async def test_answers_and_failures_are_joined(reply):
    results = (*called("weather", "Rain."), *called("trains", "trains could not be reached.", failed=True))
    assert await reply("Both, please", *results) == "Rain.\n\ntrains could not be reached."


async def test_a_greeting_gets_help_without_an_apology(reply):
    text = await reply("Hi there!")
    assert "Sorry" not in text
    assert "- Will it rain tomorrow?" in text


async def test_help_stays_short_for_a_large_fleet(reply):
    fleet = [agent(f"line{at}", f"Is line {at} running?") for at in range(40)]
    text = await reply("recipe for banana bread", tools=fleet)
    assert text.startswith("Sorry")
    assert text.count("\n- ") == 8


async def test_a_tag_catches_what_fits_no_example(reply):
    assert (await reply("colour of velvet cushions")).startswith("Sorry")
    assert list(await reply("colour of Flytoget velvet cushions")) == ["trains"]


async def test_someone_who_may_use_nothing_is_told_so(reply):
    assert "that you may use" in await reply("Will it rain?", tools=[])


async def test_two_close_agents_are_offered_and_the_message_goes_to_the_one_picked(matcher):
    tools = [agent(side, f"When does the ferry leave the {side} pier?") for side in ("east", "west")]
    messages = [Message("user", "when does the east west ferry leave")]

    async def reply():
        request = ModelRequest("", messages, tools, Context(Request(""), print))
        return await LocalModel(matcher).reply(request, print)

    question = await reply()
    assert question.asks
    messages += [question.message, Message("user", "2")]
    [call] = (await reply()).message.calls
    assert question.message.text.endswith(f"2. {call.name}")
    assert call.arguments["request"] == messages[0].text
