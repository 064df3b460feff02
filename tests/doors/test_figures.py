"""Where an agent failed, every door says which figures no agent gave."""

import pytest

from tests.doors.clients import A2aChat, McpChat, OpenAiChat, agui_runs
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import Failure, ScriptedModel
from trunkline.models.scripted import ask

WARNING = "No agent gave these figures: $19.99."


@pytest.fixture(params=[["stock", "prices"], ["prices"]], ids=["one fails", "all fail"])
async def site(request):
    agents = [FakeAgent("stock", "Some are left."), FakeAgent("prices", Failure("failed", "its task failed"))]
    model = ScriptedModel([list(map(ask, request.param)), "They cost $19.99."])
    async with served(model=model, agents=agents) as site:
        site.key = (await site.user("ann@a.example")).key
        yield site


@pytest.mark.parametrize("client", [OpenAiChat, A2aChat, McpChat])
async def test_the_reply_names_them(site, client):
    assert (await client(site, site.key).say("What do they cost?")).text.count(WARNING) == 1


async def test_an_agui_app_is_told(site, node):
    assert WARNING in str(await agui_runs(node, site, site.key, "What do they cost?"))
