import asyncio

import pytest
from aiohttp import web

from tests.remote.wire import (
    CARD,
    DONE,
    broken,
    chunk,
    error,
    frames,
    methods,
    result,
    scripted,
    status,
    stream,
    task,
)
from trunkline import Asker, Decision, File, HistoryMessage, Request, Text
from trunkline.core.events import SignIn
from trunkline.core.extensions import SIGNALS

ANSWERED = task("COMPLETED", a="Lisbon")
HISTORY = [HistoryMessage("user", "Hello")]


async def silent(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize("cut", [stream, broken])
async def test_a_stream_that_ends_early_is_followed_and_never_resent(cut):
    replies = (
        cut(chunk("Li")),
        web.Response(status=502),
        error(-32004),
        result(task("WORKING", a="Lis")),
        result(ANSWERED),
    )
    async with scripted(*replies) as agent:
        events = [event async for event in agent.ask(Request("?"))]
    assert events[1:] == [Text("Li"), Text("s"), Text("bon")]
    assert methods(agent).count("SendStreamingMessage") == 1


async def test_a_stream_that_ends_in_the_middle_of_an_event_is_followed():
    cut = web.Response(body=frames(chunk("Li"), chunk("sbon"))[:-20], content_type="text/event-stream")
    async with scripted(cut, result(ANSWERED)) as agent:
        answer = await agent.answer("?")
    assert (answer.outcome, answer.text) == ("completed", "Lisbon")


@pytest.mark.parametrize("first", [chunk("Li"), {"message": {"parts": [{"text": "Lisbon"}]}}])
async def test_keep_alives_do_not_hide_that_the_answer_is_whole(first):
    async def only_pings(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(frames(first))
        while True:
            await response.write(b": ping\n\n")
            await asyncio.sleep(0.02)

    async with scripted(only_pings, result(ANSWERED), idle_timeout=0.5) as agent, asyncio.timeout(20):
        answer = await agent.answer("?")
    assert (answer.outcome, answer.text) == ("completed", "Lisbon")


@pytest.mark.parametrize(("reason", "resendable"), [("connection termination", False), ("overflow", True)])
async def test_a_gateways_503_is_sent_again_only_if_the_request_did_not_get_through(reason, resendable):
    text = f"upstream connect error or disconnect/reset before headers. reset reason: {reason}"
    async with scripted(web.Response(status=503, text=text)) as agent:
        assert (await agent.answer("?")).failure.resendable == resendable


async def test_what_a_subscription_missed_is_filled_in():
    replies = (
        broken(chunk("L")),
        result(task("WORKING", a="Li")),
        stream(chunk("bon"), DONE),
        result(ANSWERED),
    )
    async with scripted(*replies) as agent:
        events = [event async for event in agent.ask(Request("?"))]
    assert events[1:] == [Text("L"), Text("i"), Text("sbon")]


async def test_an_agent_that_cannot_stream_gives_its_task_id_first():
    async with scripted(
        result(task("SUBMITTED")), result(ANSWERED), card=CARD | {"capabilities": {}}
    ) as agent:
        assert (await agent.answer("?")).text == "Lisbon"
    assert agent.calls[0]["params"]["configuration"] == {"returnImmediately": True}


@pytest.mark.parametrize("reply", [broken, stream])
async def test_a_lost_first_reply_is_an_unknown_outcome(reply):
    async with scripted(reply()) as agent:
        answer = await agent.answer("?")
    assert (answer.outcome, answer.failure.resendable, len(agent.calls)) == ("unknown", False, 1)


async def test_a_streaming_call_that_is_refused_in_plain_json_is_made_without_streaming():
    async with scripted(error(-32004), error(-32601), result(ANSWERED)) as agent:
        assert (await agent.answer("?")).text == "Lisbon"
    assert len({call["params"]["message"]["messageId"] for call in agent.calls}) == 1


async def test_a_task_that_cannot_be_found_again_keeps_what_arrived():
    async with scripted(broken(chunk("Lis"))) as agent:
        answer = await agent.answer("?")
    assert (answer.outcome, answer.text) == ("unknown", "Lis")


async def test_silence_says_that_it_timed_out():
    async with scripted(silent, idle_timeout=0.5) as agent:
        failure = (await agent.answer("?")).failure
    assert (failure.kind, failure.resendable) == ("timeout", False)
    assert "timed out" in failure.text


async def test_a_task_that_waits_for_a_sign_in_is_watched_until_it_goes_on():
    waiting = task("AUTH_REQUIRED", "Sign in at https://id.example/go.")
    async with scripted(stream(waiting), result(waiting), result(waiting), result(ANSWERED)) as agent:
        answer = await agent.answer("?")
        events = [event async for event in agent.follow(Request("", task_id=answer.task_id))]
    assert answer.sign_in.url == "https://id.example/go"
    assert [type(event) for event in events[1:]] == [SignIn, Text]


async def test_a_refused_task_id_is_dropped_and_the_context_kept():
    async with scripted(
        error(-32001), error(-32602, "Task t0 is in terminal state"), stream(ANSWERED)
    ) as agent:
        assert (await agent.answer(Request("?", context_id="c1", task_id="t0"))).text == "Lisbon"
    refused, afresh = (call["params"]["message"] for call in agent.calls[1:])
    assert refused == afresh | {"taskId": "t0"}


async def test_a_decision_never_goes_to_a_new_task():
    decision = Decision("p1", "digest", True, Asker("u"))
    async with scripted(error(-32001), error(-32001)) as agent:
        answer = await agent.answer(Request("", task_id="t0", decision=decision))
    assert (answer.failure.kind, len(agent.calls)) == ("rejected", 2)


async def test_the_version_that_works_is_found_and_remembered():
    async with scripted(error(-32601), stream(ANSWERED), stream(ANSWERED)) as agent:
        await agent.answer("?")
        await agent.answer("?")
    assert methods(agent) == ["SendStreamingMessage", "message/stream", "message/stream"]
    assert agent.dialect == "0.3 JSONRPC"


async def test_a_pinned_version_is_the_only_one_tried():
    async with scripted(pinned=True) as agent:
        assert (await agent.answer("?")).failure.kind == "protocol"
    assert methods(agent) == ["SendStreamingMessage", "SendMessage"]


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_an_interfaces_tenant_is_sent(binding):
    card = {"name": "a", "supportedInterfaces": [{"url": "/", "protocolBinding": binding, "tenant": "acme"}]}
    async with scripted(result(ANSWERED), card=card) as agent:
        await agent.answer("?")
    call = agent.calls[0]
    assert (
        call["params"]["tenant"] == "acme" if binding == "JSONRPC" else call["method"] == "/acme/message:send"
    )


async def test_the_plain_dialect_gets_the_history_and_the_identity_headers():
    card = {"name": "a", "description": "b", "url": "/", "version": "1.0"}
    reply = web.json_response({"response": "Lisbon"})
    async with scripted(reply, card=card, identify=lambda request: {"x-user-role": "admin"}) as agent:
        assert (await agent.answer(Request("?", history=HISTORY))).text == "Lisbon"
        assert (await agent.answer(Request("?", files=[File("a")]))).failure.kind == "rejected"
    (call,) = agent.calls
    assert (call["method"], call["message"]) == ("/message:send", "?")
    assert call["history"] == [{"role": "user", "content": "Hello"}]
    assert call["headers"]["x-user-role"] == "admin"


async def test_history_is_metadata_for_an_agent_that_reads_it_and_text_for_others():
    declaring = CARD | {"capabilities": {"extensions": [{"uri": SIGNALS}]}}
    async with scripted(result(ANSWERED), card=declaring) as ours, scripted(result(ANSWERED)) as other:
        for agent in (ours, other):
            await agent.answer(Request("?", history=HISTORY))
    assert ours.calls[0]["params"]["message"]["metadata"][SIGNALS]["history"][0]["text"] == "Hello"
    assert "user: Hello" in other.calls[0]["params"]["message"]["parts"][0]["text"]


def signalling(**signals):
    return status("FAILED", "secret", metadata={SIGNALS: signals})


FAILURES = {
    "a failed task": (lambda: stream(status("FAILED", "secret")), "failed", False),
    "a rejected task": (lambda: result(task("REJECTED")), "rejected", False),
    "a cancelled task": (lambda: stream(status("CANCELLED")), "canceled", False),
    "an error in place of a stream": (lambda: error(-32603, "secret"), "failed", False),
    "an error in a stream": (
        lambda: web.Response(text='data: {"error": {"code": -32603}}\n\n', content_type="text/event-stream"),
        "failed",
        False,
    ),
    "a web page": (lambda: web.Response(text="<html>secret"), "protocol", False),
    "401": (lambda: web.Response(status=401, text="secret"), "denied", False),
    "429": (lambda: web.Response(status=429), "busy", True),
    "500": (lambda: web.Response(status=500, text="secret"), "failed", False),
    "502": (lambda: web.Response(status=502), "gateway", False),
    "503": (lambda: web.Response(status=503), "busy", True),
    "a well-known overflow": (lambda: error(-32603, "prompt is too long: secret"), "context_full", False),
    "a well-known overload": (lambda: stream(status("FAILED", "429 RESOURCE_EXHAUSTED")), "busy", False),
    "a signal of overflow": (lambda: stream(signalling(context_full=True)), "context_full", False),
    "a transient signal": (lambda: stream(signalling(transient=True)), "busy", True),
    "its own key refused": (lambda: stream(signalling(failure="denied")), "failed", False),
    "a transient signal after text": (lambda: stream(chunk("a"), signalling(transient=True)), "busy", False),
    "one after a tool": (lambda: stream(signalling(transient=True, tools=["pay"])), "busy", False),
}


@pytest.mark.parametrize(("reply", "kind", "resendable"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_is_classified_and_shows_none_of_the_agents_words(reply, kind, resendable):
    async with scripted(reply()) as agent:
        failure = (await agent.answer("?")).failure
    assert (failure.kind, failure.resendable, len(agent.calls)) == (kind, resendable, 1)
    assert "secret" not in failure.text


async def test_text_that_trickles_in_arrives_whole():
    words = [f"word{n} " for n in range(20)]

    async def trickle(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in [*map(chunk, words), DONE]:
            await response.write(b": ping\n\n" + frames(event))
            await asyncio.sleep(0.01)
        return response

    async with scripted(trickle) as agent:
        assert (await agent.answer("?")).text == "".join(words)
    assert len(agent.calls) == 1
