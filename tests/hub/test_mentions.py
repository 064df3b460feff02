# ruff: noqa: RUF001
"""Naming an agent, and typing a decision, in any script."""

import unicodedata

import pytest

from tests.support.hubs import FakeAgent
from trunkline import Confirm, Hub, ScriptedModel, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.hub.fleet.names import NameIndex
from trunkline.models.scripted import call

TITLES = ["orders", "注文", "注文履歴", "주문", "वेतन", "Bücher", "الطلبات"]


@pytest.mark.parametrize(
    ("message", "title", "request_text"),
    [
        ("@orders: where is it?", "orders", "where is it?"),
        ("＠ｏｒｄｅｒｓ\u3000どこ", "orders", "どこ"),
        ("@orders我的订单在哪里", "orders", "我的订单在哪里"),
        ("@注文、どこですか", "注文", "どこですか"),
        ("@注文履歴を見せて", "注文履歴", "を見せて"),
        ("@주문 어디예요", "주문", "어디예요"),
        ("@वेतन कब आएगा", "वेतन", "कब आएगा"),
        (unicodedata.normalize("NFD", "@BÜCHER, was gibt es"), "Bücher", "was gibt es"),
        ("\u200f@الطلبات، أين طلبي", "الطلبات", "أين طلبي"),
    ],
)
async def test_a_mention_goes_straight_to_its_agent(message, title, request_text):
    agents = {each: FakeAgent(each) for each in TITLES}
    async with Hub(model=ScriptedModel([]), agents=list(agents.values())) as hub:
        await hub.ask(message)

    assert [request.text for request in agents[title].requests] == [request_text]


async def test_a_longer_latin_name_is_another_name():
    async with Hub(model=ScriptedModel([]), agents=[FakeAgent("orders")]) as hub:
        assert "no agent named 'ordersx'" in (await hub.ask("@ordersx hello")).reply


def test_names_are_found_within_a_message():
    names = NameIndex((title, title) for title in [*TITLES, "在庫 Agent"])

    assert names.found_in("请问ＯＲＤＥＲＳ和在庫") == ["orders", "在庫 Agent"]
    assert names.found_in("주문에게 물어봐") == ["주문"]
    assert names.found_in("वतन") == []


async def test_a_code_may_be_typed_at_full_width():
    @tool(approval=lambda: Confirm("Pay."))
    def pay() -> str:
        """Pay."""
        return "Paid."

    model = ScriptedModel(lambda request: call("pay") if len(request.messages) == 1 else "Paid.")
    async with Hub(model=model, tools=[pay]) as hub:
        turn = await hub.ask("Pay")
        wide = "\u3000".join(
            "".join(chr(ord(c) + 0xFEE0) for c in w) for w in ("approve", turn.pending[0].code)
        )
        await hub.ask(f"{wide}。", thread_id=turn.thread_id)
        thread = await hub.threads.get(LOCAL_USER, turn.thread_id)

    assert thread["messages"][1]["pending"][0]["state"] == "approved"
