"""What the hub does for a kind that offers tools."""

import pytest

from tests.connectors.bots import add, say
from tests.connectors.toolbox import ToolboxConnector, toolbox
from tests.fleet.desks import ON_LOOPBACK, audited, edit, ok, refusal
from tests.support.accounts import served
from trunkline import Hub
from trunkline.connectors.kinds import KINDS
from trunkline.core.askers import LOCAL_USER
from trunkline.models.scripted import ScriptedModel, call


def use_the_named_tool(request):
    names = sorted(tool.name for tool in request.tools)
    if request.messages[-1].role == "tool":
        return request.messages[-1].text
    return call(request.messages[-1].text) if request.messages[-1].text in names else " ".join(names)


@pytest.fixture(autouse=True)
def kind(monkeypatch):
    monkeypatch.setitem(KINDS, "toolbox", ToolboxConnector())


@pytest.fixture
async def site():
    async with served(ON_LOOPBACK, model=ScriptedModel(use_the_named_tool)) as site:
        yield site


async def test_only_chosen_tools_are_used_and_only_an_admin_chooses_more(site, ann, bob):
    async with toolbox({"look": True, "pay": False}) as url:
        added = ok(await add(ann, url, tools=["pay"], instructions="Be brief.", owners=["bob@a.example"]))
        assert (added["kind"], [tool["name"] for tool in added["tools"]]) == ("toolbox", ["look", "pay"])
        assert "look" not in (await say(bob, "@toolbox look"))["reply"]
        instructions = site.hub.services.model.requests[0].instructions
        assert "never guess" in instructions and "Be brief." in instructions
        held = await say(bob, "@toolbox pay")
        assert "Only an admin" in refusal(await edit(bob, "toolbox", tools=None), 403)
        ok(await edit(ann, "toolbox", tools=["look", "pay"]))
        assert (await say(bob, "@toolbox look"))["reply"] == "It ran."
        assert "It ran." in (await say(bob, f"approve {held['pending'][0]['code']}", held))["reply"]
    assert (await audited(ann))[-1]["details"]["tools"] == ["look", "pay"]


async def test_a_tool_that_is_new_or_newly_read_only_waits_for_an_admin(ann, bob):
    tools = {"look": True, "pay": False, "old": True}
    async with toolbox(tools) as url:
        ok(await add(ann, url, owners=["bob@a.example"]))
        tools |= {"look": False, "pay": True, "new": True}
        del tools["old"]
        pending = ok(await ann.post("/api/agents/toolbox/refresh"))["pending"]
        assert [tool["name"] for tool in pending["tools"]] == ["pay", "new"]
        assert {"new", "old"}.isdisjoint((await say(bob, "@toolbox which"))["reply"].split())
        assert (await say(bob, "@toolbox look"))["pending"] and (await say(bob, "@toolbox pay"))["pending"]

        approval = {"digest": pending["digest"]}
        assert "Only an admin" in refusal(await bob.post("/api/agents/toolbox/approve", json=approval), 403)
        tools["newer"] = True
        refusal(await ann.post("/api/agents/toolbox/approve", json=approval), 409)
        del tools["newer"]
        assert ok(await ann.post("/api/agents/toolbox/approve", json=approval))["pending"] is None
        assert [(await say(bob, f"@toolbox {name}"))["reply"] for name in ("pay", "new")] == ["It ran."] * 2


async def test_the_operators_new_tool_waits_for_a_restart():
    tools = {"look": True}
    async with toolbox(tools) as url, Hub(model=ScriptedModel(use_the_named_tool), agents=[url]) as hub:
        member = (await hub.agents(LOCAL_USER)).listed[0].member
        await member.refresh()
        tools["new"] = True
        await member.refresh()
        assert member.proposed and "new" not in (await hub.ask("@toolbox which")).reply
