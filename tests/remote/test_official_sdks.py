from contextlib import aclosing
from functools import partial

import pytest

from tests.remote.wire import connect
from tests.support.sdk_agents import ANSWER, js_agent, python_agent
from trunkline import File, Hub, Request, ScriptedModel
from trunkline.core.answers import Answer
from trunkline.models.scripted import ask


@pytest.fixture(params=["python", "js"])
def serve(request):
    return python_agent if request.param == "python" else partial(js_agent, request.getfixturevalue("node"))


@pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "polled"])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_every_kind_of_exchange_works_with_an_official_sdk(serve, version, binding, streaming):
    async with serve(version, binding, streaming) as url, connect(url) as agent:
        first = await agent.answer("Portugal?")
        assert (first.failure, first.text) == (None, ANSWER)
        assert (agent.dialect, agent.streamed) == (f"{version} {binding}", streaming)

        bare = await agent.answer(Request("bare", context_id=first.context_id))
        assert (bare.text, bare.context_id, bare.task_id) == (ANSWER, first.context_id, None)

        asked = await agent.answer("ask")
        assert (asked.text, asked.question.text) == ("There are many capitals.", "Which country?")
        resumed = await agent.answer(Request("Portugal", context_id=asked.context_id, task_id=asked.task_id))
        assert (resumed.outcome, resumed.text, resumed.task_id) == ("completed", ANSWER, asked.task_id)

        late = await agent.answer(Request("Spain?", context_id=asked.context_id, task_id=asked.task_id))
        assert (late.text, late.context_id) == (ANSWER, asked.context_id)

        failed = await agent.answer("fail")
        assert "secret" in failed.failure.detail
        assert "secret" not in failed.failure.text

        slow = Answer()
        async with aclosing(agent.ask(Request("slow"))) as events:
            slow.add(await anext(events))
        await agent.cancel(Request("", task_id=slow.task_id))
        followed = [event async for event in agent.follow(Request("", task_id=slow.task_id))]
        assert followed[-1].kind == "canceled"

        # Over 0.3's HTTP+JSON the Python SDK takes a file only if it is encoded twice, unlike the proto.
        if (serve, version, binding) != (python_agent, "0.3", "HTTP+JSON"):
            content = bytes(range(256))
            copied = await agent.answer(Request("file", files=[File("map.png", "image/png", content)]))
            assert [(file.media_type, file.content) for file in copied.files] == [("image/png", content)]
            assert copied.text == "- pages: 2"


@pytest.mark.parametrize("version", ["1.0", "0.3"])
@pytest.mark.parametrize("message", ["Portugal?", "bare, please"])
async def test_the_hub_relays_an_official_sdks_answer(serve, version, message):
    model = ScriptedModel([ask("geography", message, final=True)])
    async with serve(version) as url, Hub(model=model, agents=[url]) as hub:
        turn = await hub.ask("What is the capital?")
    assert turn.reply == ANSWER
