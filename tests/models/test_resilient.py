import asyncio

import pytest

from tests.models.asking import QUESTION, ask, failure_of
from tests.support.model_server import delta, error, model_server, stream
from tests.support.servers import free_port
from trunkline.models.base import Message
from trunkline.models.tokens import estimate_tokens

EARLIER = [Message(role, f"{role} {n} " * 200) for n in range(4) for role in ("user", "assistant")]


async def test_a_busy_model_is_tried_again_after_the_time_that_it_names(monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    with model_server([error(429, retry_after=7), error(503), "Three."]) as server:
        assert (await ask(server.settings)).message.text == "Three."

    assert pauses[0] == 7 and 0 < pauses[1] <= 1


@pytest.mark.parametrize(
    ("step", "tries"), [(error(503, retry_after=0), 3), (error(429, retry_after=600), 1), (error(401), 1)]
)
async def test_a_fallback_answers_once_the_first_model_is_not_worth_another_try(step, tries):
    with model_server(lambda _: step) as first, model_server(["Three."]) as second:
        fallbacks = [second.settings | {"name": "spare"}]
        reply = await ask(first.settings | {"api_key": "first-key", "fallbacks": fallbacks})

    assert (reply.model, len(first.requests)) == ("spare", tries)
    assert "authorization" not in second.headers[0]


async def test_nothing_is_tried_again_once_text_has_gone_out():
    heard = []
    with model_server(lambda _: stream(delta(content="We"), done=False)) as server:
        await failure_of(server.settings | {"fallbacks": [server.settings]}, on_text=heard.append)

    assert (heard, len(server.requests)) == (["We"], 1)


async def test_when_every_model_fails_the_first_ones_trouble_is_told():
    down = {"base_url": f"http://127.0.0.1:{free_port()}", "retries": 0}
    with model_server([error(401)]) as spare:
        failure = await failure_of(down | {"fallbacks": [spare.settings]})

    assert failure.text == "the model could not be reached, and no fallback model answered"


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum context length is 8192 tokens.",
        "request (3000 tokens) exceeds the available context size (2048 tokens), try increasing it",
        "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ],
)
async def test_old_answers_are_cut_until_the_request_fits(said):
    with model_server(lambda body: error(400, said) if len(str(body)) > 11_000 else "Three.") as server:
        await ask(server.settings, [*EARLIER, QUESTION])

    kept = [message["content"] for message in server.requests[-1]["messages"][1:]]
    assert kept[0].startswith("user 0") and "left out" in kept[1] and kept[-1] == QUESTION.text


async def test_a_turn_that_cannot_fit_says_so():
    with model_server(lambda _: error(400, "context_length_exceeded")) as server:
        assert (await failure_of(server.settings, [*EARLIER, QUESTION])).kind == "context_full"


async def test_a_fallback_with_a_small_window_gets_less_history():
    with model_server([error(401), "Three."]) as server:
        await ask(server.settings | {"fallbacks": [server.settings | {"window": 2000}]}, [*EARLIER, QUESTION])

    whole, fitted = ("".join(each["content"] for each in request["messages"]) for request in server.requests)
    assert estimate_tokens(fitted) < 1500 < estimate_tokens(whole)
    assert "user 0" in fitted and "left out" in fitted and "left out" not in whole
