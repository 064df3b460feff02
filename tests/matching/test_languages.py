# ruff: noqa: RUF001
"""Messages that are not English. All of them are model-written and model-labelled."""

import numpy as np
import pytest

from tests.support.hubs import FakeAgent
from tests.support.matching import known, shop
from trunkline import Hub, ScriptedModel, Specialist
from trunkline.matching import probes
from trunkline.matching.encoder import Encoded
from trunkline.matching.semantic import meanings_of
from trunkline.models.scripted import call

FOREIGN = [
    "Wo ist meine Bestellung?",
    "Ich suche einen Laptop",
    "Bestellung 1042 stornieren",
    "Quiero cancelar mi pedido",
    "Je cherche un laptop pas cher",
    "Waar is mijn order",
    "Missä tilaukseni on",
    "Nasaan ang order ko",
    "Где мой заказ?",
    "أين طلبي؟",
    "मेरा ऑर्डर कहाँ है",
    "我想买一台 laptop",
    "注文",
    "내 주문 어디 있어요",
    "คำสั่งซื้อของฉันอยู่ที่ไหน",
]


def foreign_cards():
    return [
        known(
            "urlaub",
            ("Urlaub", "Urlaubsanträge.", "Ich möchte Urlaub beantragen", "Wie ist mein Resturlaub?"),
        ),
        known("pogoda", ("Погода", "Прогноз погоды.", "Какая завтра погода?")),
        known("kaigi", ("会議室", "会議室の予約。", "会議室を予約したい")),
        known("vetan", ("वेतन", "वेतन की जानकारी", "मेरा वेतन कब आएगा")),
    ]


@pytest.mark.parametrize("cards", [list, foreign_cards])
async def test_another_language_gets_no_agent_shortcut_or_shortlist(either, cards):
    index = either.index([*shop(), *cards()])

    for message in FOREIGN:
        found = [await index.choose(message), await index.certain(message), await index.shortlist(message, 3)]
        assert not await index.can_read(message), message
        assert not any(found), message


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ("Bitte trag mir nächste Woche Urlaub ein", "urlaub"),
        ("Погоду в Москве, пожалуйста", "pogoda"),
        ("明日の会議室は空いていますか", "kaigi"),
        ("इस महीने का वेतन", "vetan"),
    ],
)
async def test_a_card_in_the_language_is_matched_by_words_and_never_by_shortcut(either, message, name):
    index = either.index([*shop(), *foreign_cards()])

    assert [choice.item.name for choice in await index.choose(message)] == [name]
    assert [agent.name for agent in await index.shortlist(message, 3)] == [name]
    assert await index.certain(message) is None


@pytest.mark.parametrize(
    "message",
    [
        "Is the Fjällräven Kånken in stock?",
        "kettle stock",
        "Track order 1042 for 山田太郎",
        "What do people think of the blender? Das ist wirklich ein sehr schlechtes Gerät, finde ich, leider",
        "1042",
    ],
)
async def test_names_jargon_and_pasted_text_leave_english_readable(either, message):
    assert await either.index(shop()).can_read(message)


async def test_a_rare_word_of_an_english_card_or_name_finds_its_agent(either):
    agents = [*shop(), known("zyxcorp-bags", ("bags", "Sells the bags of Fjällräven."))]

    for query in ("Fjällräven", "zyxcorp"):
        assert agents[-1] in await either.index(agents).shortlist(query, 3)


async def test_a_follow_up_may_be_only_a_name_but_not_another_language(either):
    agents = shop()
    index = either.index(agents)

    assert await index.can_read("Zoë Müller", follows=True)
    assert await index.choose("Wie wird das Wetter?", previous=agents[0]) == []


def test_a_model_is_multilingual_if_it_goes_by_meaning(matcher):
    class Translator:
        def encode(self, text):
            is_other = any(text == other for _, _, other in probes.PROBES)
            return Encoded(np.eye(2)[int(is_other)], [], np.empty(0))

    assert probes.is_multilingual(Translator())
    assert not probes.is_multilingual(matcher.encoder)


async def test_a_multilingual_model_reads_everything(matcher, monkeypatch):
    monkeypatch.setattr(meanings_of(matcher.encoder), "multilingual", True)
    index = matcher.index(shop())

    assert await index.can_read("Где мой заказ?") and len(await index.shortlist("Где мой заказ?", 3)) == 3


async def test_with_no_language_model_the_hub_and_a_specialist_say_that_they_cannot_tell(matcher):
    def track_order() -> str:
        """Say where my order is."""
        return "On its way."

    agents = [Specialist("orders", "Tracks orders.", tools=[track_order]), FakeAgent("weather")]
    async with Hub(agents=agents) as hub:
        english = await hub.ask("Where is my order?")
        replies = [
            await hub.ask("Waar is mijn order?"),
            await hub.ask("Какая завтра погода?", thread_id=english.thread_id),
            await hub.ask("@orders Wo ist meine Order?", locale="en"),
        ]

    assert english.reply == "On its way."
    assert all("cannot tell" in turn.reply for turn in replies) and not agents[1].requests


async def test_a_model_reaches_the_right_agent_of_a_large_fleet_with_no_shortlist(matcher):
    agents = [FakeAgent(f"room{n}", examples=["Book a room"]) for n in range(60)]
    agents.append(FakeAgent("orders", "On its way.", examples=["Where is my order?"]))
    model = ScriptedModel(
        [
            call("find_agents", query="Где мой заказ?"),
            call("find_agents", query="where is my order"),
            call("call_specialist_agent", agent_name="orders", message="Где мой заказ?"),
            "В пути.",
        ]
    )
    async with Hub({"routing": {"shortcut": True}}, model=model, agents=agents) as hub:
        await hub.services.matcher.prepare()
        turn = await hub.ask("Где мой заказ?")

    unread, found = (request.messages[-1].text for request in model.requests[1:3])
    assert [tool.name for tool in model.requests[0].tools] == [
        "find_agents",
        "call_specialist_agent",
        "read_message",
    ]
    assert "Search again" in unread and "orders" in unread
    assert "Where is my order?" in found and [made.agent for made in turn.calls] == ["orders"]


async def test_english_typed_at_full_width_is_matched(either):
    choices = await either.index(shop()).choose("ｗｈｅｒｅ　ｉｓ　ｍｙ　ｏｒｄｅｒ")

    assert [choice.item.name for choice in choices] == ["orders"]


async def test_a_foreign_word_is_not_taken_for_a_misspelt_english_one(matcher):
    accounts = FakeAgent("accounts", examples=["Show my account", "What is its balance?"])
    async with Hub(agents=[accounts, FakeAgent("weather")]) as hub:
        turn = await hub.ask("Mein Account ist gesperrt")

    assert "verstehe ich das nicht" in turn.reply and not accounts.requests


async def test_a_search_for_a_rare_english_word_gives_the_nearest_cards_as_a_guess(matcher):
    agents = [FakeAgent(f"room{n}", examples=["Book a room"]) for n in range(40)]
    agents.append(FakeAgent("audio", examples=["Find wireless headphones"]))
    model = ScriptedModel([call("find_agents", query="earbuds"), "Done."])
    async with Hub(model=model, agents=agents) as hub:
        await hub.services.matcher.prepare()
        await hub.ask("Earbuds?")

    found = model.requests[1].messages[-1].text
    assert "Find wireless headphones" in found and "Search again" in found
