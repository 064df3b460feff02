import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.hubs import NO_ACCOUNTS, FakeAgent, TaskAgent, served_hub
from tests.support.servers import until
from trunkline import (
    Accepted,
    Answer,
    ConfigError,
    Context,
    Effect,
    Failure,
    Hub,
    Middleware,
    Progress,
    Question,
    Refused,
    ScriptedModel,
    Specialist,
    Text,
    TrunklineError,
)
from trunkline.core.askers import LOCAL_USER
from trunkline.core.events import Approval, CallStarted
from trunkline.core.masking import MASK
from trunkline.models.scripted import ask, call

SECRET = "swordfish"


def masked(text):
    return text.replace(SECRET, "***")


class MaskMessages(Middleware):
    async def on_message(self, message):
        if "forbidden" in message.text:
            raise Refused("Not here.")
        message.text = masked(message.text)
        return message


class MaskCalls(Middleware):
    async def call_agent(self, call, proceed):
        call.text = masked(call.text)
        answer = await proceed(call)
        answer.text = masked(answer.text)
        if answer.question:
            answer.question.text = masked(answer.question.text)
        return answer


class MaskModels(Middleware):
    async def call_model(self, request, proceed):
        request.instructions += " Be kind."
        reply = await proceed(request)
        reply.message.text = masked(reply.message.text)
        return reply


class MaskAnswers(Middleware):
    async def on_answer(self, answer):
        answer.text = masked(answer.text)
        return answer


@pytest.fixture
def config(tmp_path):
    return NO_ACCOUNTS | {"database": f"sqlite:///{tmp_path}/hub.db", "drain_seconds": 0}


def stored(config):
    with closing(sqlite3.connect(config["database"].removeprefix("sqlite:///"))) as connection:
        return repr(
            [connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables(connection)]
        )


def tables(connection):
    return connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()


def chat(*messages):
    return {"model": "trunkline", "messages": [{"role": role, "content": text} for role, text in messages]}


WORDS = f"Use {SECRET}"
HISTORY = [("system", WORDS), ("user", WORDS), ("assistant", WORDS), ("user", "forbidden"), ("user", WORDS)]
A2A_MESSAGE = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": WORDS}]}
AGUI_MESSAGES = [{"id": str(at), "role": role, "content": text} for at, (role, text) in enumerate(HISTORY)]
AGUI_REST = {"state": {}, "tools": [], "context": [], "forwardedProps": {}}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"message": WORDS}),
        ("/v1/chat/completions", chat(*HISTORY)),
        ("/v1/chat/completions", chat(*HISTORY, ("user", "Write a title for this conversation."))),
        ("/a2a", {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": A2A_MESSAGE}}),
        ("/agui", {"threadId": "t", "runId": "r", "messages": AGUI_MESSAGES, **AGUI_REST}),
    ],
)
async def test_a_message_is_changed_before_it_is_stored_or_sent_through_any_door(config, path, body):
    model = ScriptedModel(["Noted."])
    async with served_hub(config, model=model, middleware=[MaskMessages]) as client:
        response = await client.post(path, json=body, headers={"A2A-Version": "1.0"})

    assert "Noted." in response.text
    seen = repr([model.requests[0].instructions, model.requests[0].messages]) + stored(config)
    assert "Use ***" in seen
    assert SECRET not in seen
    assert "forbidden" not in seen


async def test_a_refused_message_is_not_stored(config):
    async with served_hub(config, model=ScriptedModel([]), middleware=[MaskMessages]) as client:
        for path, body in [
            ("/api/chat", {"message": "forbidden"}),
            ("/v1/chat/completions", chat(("user", "Hi"), ("assistant", "Hello"), ("user", "forbidden"))),
        ]:
            response = await client.post(path, json=body)
            assert (response.status_code, "Not here." in response.text) == (400, True)
    assert "forbidden" not in stored(config)


async def test_what_is_stored_as_sent_is_what_was_sent(config):
    agent = FakeAgent("vault")
    async with Hub(config, model=ScriptedModel([]), agents=[agent], middleware=[MaskCalls]) as hub:
        events = [event async for event in hub.stream(f"@vault {WORDS}")]

    assert agent.requests[0].text == "Use ***"
    assert [event.request for event in events if isinstance(event, CallStarted)] == ["Use ***"]
    assert "'vault', 'Use ***'" in stored(config)


@pytest.mark.parametrize("middleware", [MaskCalls, MaskAnswers])
async def test_an_answer_is_held_back_from_readers_and_replicas(config, middleware):
    go_on = asyncio.Event()
    steps = [Progress(SECRET), "It is sword", "fish.", Question(f"Is {SECRET} right?"), go_on]
    agent = FakeAgent("vault", steps)
    options = {"model": ScriptedModel([]), "agents": [agent], "middleware": [middleware]}
    async with Hub(config, **options) as hub, Hub(config, **options) as replica:
        stream = await hub.submit("@vault open")
        elsewhere = await replica.turns.attach(LOCAL_USER, stream.turn_id)
        readers = asyncio.gather(read_all(stream), read_all(elsewhere))
        await until(lambda: "call_started" in stored(config))
        assert "sword" not in stored(config)
        go_on.set()

        for events in await readers:
            assert "sword" not in repr(events)
            assert "".join(event.delta for event in events if isinstance(event, Text)) == events[-1].reply
            assert events[-1].reply == "It is ***.\n\nIs *** right?"
            assert events[-1].questions[0].text == "Is *** right?"
    assert "sword" not in stored(config)


async def read_all(stream):
    return [event async for event in stream]


@pytest.mark.parametrize("middleware", [MaskCalls, MaskAnswers])
async def test_a_stop_does_not_release_what_was_held_back(config, middleware):
    agent = FakeAgent("vault", [Effect("done"), WORDS, asyncio.Event()])
    async with Hub(config, model=ScriptedModel([]), agents=[agent], middleware=[middleware]) as hub:
        stream = await hub.submit("@vault open")
        await until(lambda: agent.requests)
        await hub.turns.stop(LOCAL_USER, stream.thread_id)
        events = await read_all(stream)

    assert (events[-1].outcome, events[-1].wrote) == ("stopped", True)
    assert SECRET not in repr(events)


async def test_an_observer_lets_the_answer_stream():
    seen = []

    class Observer(Middleware):
        observes_only = True

        async def call_agent(self, call, proceed):
            answer = await proceed(call)
            seen.append(answer.text)
            return answer

        async def on_answer(self, answer):
            seen.append(answer.text)
            return answer

    go_on = asyncio.Event()
    agent = FakeAgent("vault", ["One", go_on, " two"])
    async with Hub(model=ScriptedModel([]), agents=[agent], middleware=[Observer]) as hub:
        async for event in hub.stream("@vault count"):
            if event == Text("One"):
                go_on.set()

    assert seen == ["One two", "One two"]


async def test_calls_to_models_include_those_of_specialists_and_for_titles(config):
    own_model = ScriptedModel([WORDS])
    model = ScriptedModel([ask("vault"), WORDS, WORDS])
    vault = Specialist("vault", "Keeps passwords.", model=own_model)
    async with served_hub(config, model=model, agents=[vault], middleware=[MaskModels]) as client:
        events = await read_all(await client.hub.submit("Password?"))
        body = chat(("user", "Write a title for this conversation."))
        title = await client.post("/v1/chat/completions", json=body)

    assert events[-1].reply == "Use ***"
    assert SECRET not in repr(events) + title.text + stored(config)
    assert [request.instructions[-8:] for request in model.requests + own_model.requests] == ["Be kind."] * 4


@pytest.mark.parametrize("middleware", [MaskCalls, MaskAnswers])
@pytest.mark.parametrize("restarts", [False, True])
async def test_it_applies_in_the_background_and_after_a_takeover(config, middleware, restarts):
    config |= {"delegation": {"foreground": 0}}
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        options = {"model": ScriptedModel([]), "agents": [{"url": worker.url, "slow": True}]}
        hub = Hub(config, **options, middleware=[] if restarts else [middleware])
        await hub.ask(f"@worker {WORDS}")
        await until(lambda: len(hub.turns.running) == 1)
        [turn_id] = hub.turns.running
        if restarts:
            await hub.close()
            hub = Hub(config, **options, middleware=[middleware])
        async with hub:
            worker.release.set()
            turn = await (await hub.turns.attach(LOCAL_USER, turn_id)).result()

    assert turn.reply.endswith("Done: Use ***")


def raising(hook, error):
    async def fail(self, given, proceed=None):
        if proceed:
            await proceed(given)
        raise error

    return type("Guard", (Middleware,), {hook: fail})


@pytest.mark.parametrize("hook", ["call_agent", "call_model", "on_answer"])
@pytest.mark.parametrize("error", [Refused("Not here."), KeyError(SECRET)])
async def test_an_exception_withholds_the_answer_and_says_why(hook, error):
    model = ScriptedModel([ask("vault", final=True) if hook != "call_model" else WORDS])
    agent = FakeAgent("vault", [WORDS, Question(WORDS)])
    async with Hub(model=model, agents=[agent], middleware=[raising(hook, error)]) as hub:
        events = await read_all(await hub.submit("Password?"))

    assert SECRET not in repr(events)
    assert events[-1].outcome == "failed"
    assert ("Not here" if isinstance(error, Refused) else f"Guard.{hook} raised KeyError") in events[-1].reply


async def test_a_hook_that_returns_nothing_fails_closed():
    class Forgetful(Middleware):
        async def on_message(self, message):
            message.text = masked(message.text)

    async with Hub(model=ScriptedModel([]), middleware=[Forgetful]) as hub:
        with pytest.raises(TrunklineError, match="on_message did not return"):
            await hub.ask(WORDS)


async def test_a_call_can_be_refused_answered_or_sent_again(config):
    class Switchboard(Middleware):
        async def call_agent(self, call, proceed):
            if call.text == "refuse":
                raise Refused("Not here.")
            if call.text == "cached":
                answer = Answer()
                answer.text = "From the cache."
                return answer
            await proceed(call)
            call.text = "once more"
            return await proceed(call)

    agent = FakeAgent(
        "vault", [Accepted("c", "t"), Effect("done"), "Half", Failure("failed", "it broke")], "Whole"
    )
    async with Hub(config, model=ScriptedModel([]), agents=[agent], middleware=[Switchboard]) as hub:
        refused = await hub.ask("@vault refuse")
        assert (refused.reply, refused.wrote) == ("vault failed: Not here.", False)
        assert (await hub.ask("@vault cached")).reply == "From the cache."
        assert agent.requests == []
        repeated = await hub.ask("@vault twice")
        assert (repeated.reply, repeated.wrote) == ("Whole", True)

    assert len({request.message_id for request in agent.requests}) == 2
    assert "'vault', 'once more'" in stored(config)


async def test_an_operators_tool_cannot_reach_agents_through_its_context():
    states = []

    def look(context: Context) -> str:
        """Look around."""
        states.append(context.state)
        return "Nothing."

    async with Hub(model=ScriptedModel([call("look"), "Done."]), tools=[look]) as hub:
        await hub.ask("Look")

    assert states == [None]


async def test_the_config_names_classes_and_instances_and_the_first_is_outermost(tmp_path):
    (tmp_path / "stamps.py").write_text(
        "from trunkline import Middleware\n"
        "class Stamp(Middleware):\n"
        "    def __init__(self, mark='a'): self.mark = mark\n"
        "    async def on_message(self, it):\n"
        "        it.text += self.mark\n"
        "        return it\n"
        "    on_answer = on_message\n"
        "second = Stamp('b')\n"
    )
    (tmp_path / "trunkline.yaml").write_text('middleware: ["stamps:Stamp", "stamps:second"]')
    echo = ScriptedModel(lambda request: request.messages[-1].text)
    async with Hub(tmp_path / "trunkline.yaml", model=echo) as hub:
        assert (await hub.ask("-")).reply == "-abba"


async def test_what_is_not_middleware_stops_the_start():
    class Blocking(Middleware):
        def on_message(self, message):
            return message

    for given, cause in [(masked, "not a subclass of Middleware"), (Blocking, "async def")]:
        with pytest.raises(ConfigError, match=cause):
            await Hub(model=ScriptedModel([]), middleware=[given]).start()


async def test_a_request_that_held_a_secret_is_forgotten_even_if_its_answer_is_refused(tmp_path):
    class RefuseAnswers(Middleware):
        async def on_answer(self, answer):
            raise Refused("Not shown.")

    approval = Approval("a", "set_password", {"password": MASK}, "d", "Set the password.", 4e9)
    config = {"database": f"sqlite:///{tmp_path}/hub.db"}
    agents = [FakeAgent("logins", approval)]
    async with Hub(config, model=ScriptedModel([]), agents=agents, middleware=[RefuseAnswers]) as hub:
        turn = await hub.ask(f"@logins Set my password to {SECRET}")

    assert (turn.outcome, turn.pending) == ("failed", [])
    with closing(sqlite3.connect(tmp_path / "hub.db")) as database:
        [kept] = database.execute("select request, title from calls, threads").fetchall()
    assert SECRET not in str(kept)
    assert approval.summary not in kept


async def test_a_withheld_answer_still_says_that_the_turn_was_stopped():
    agent = FakeAgent("vault", [WORDS, asyncio.Event()])
    guard = raising("on_answer", Refused("Not here."))
    async with Hub(model=ScriptedModel([]), agents=[agent], middleware=[guard]) as hub:
        stream = await hub.submit("Password?", agent="vault")
        await until(lambda: agent.requests)
        await hub.stop(LOCAL_USER, stream.thread_id)
        turn = await stream.result()

    assert turn.outcome == "stopped"
    assert {"failure", "stopped"} <= {notice.kind for notice in turn.notices}
    assert SECRET not in turn.reply
