# ruff: noqa: RUF001
"""Searching threads and users in any script, on both databases."""

import asyncio
import unicodedata

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import Asker, Hub, ScriptedModel
from trunkline.store import search

ANN, BOB = Asker("ann", "a"), Asker("bob", "a")
# What was written, and queries that find only that.
FINDS = {
    "Die Überweisung an die Hauptstraße": ["überweisung", "UBERWEISUNG", "hauptstrasse", "U\u0308berweisung"],
    unicodedata.normalize("NFD", "Un café à Noël"): ["CAFÉ", "noel café"],
    "Где мой ЗАКАЗ?": ["заказ", "мой где"],
    "Η ΟΔΌΣ Αθηνών": ["οδός", "οδος"],
    "İstanbul ılık": ["istanbul", "ILIK"],
    "ｼｬﾂの在庫はＡＢＣ１２３です": ["シャツ", "abc123", "在庫\u3000シャツ"],
    "外套的库存还有多少": ["库存 外套", "外套，库存", "外套库存", "「库存」"],
    "コートの価格とiPadの配送": ["コート価格", "ipad配送"],
    "Łódź, Tromsø, Đà Nẵng": ["lodz tromso", "da nang", "«Łódź»"],
    "کیف من": ["كيف"],
    "주문을 취소해 주세요": ["주문 취소", unicodedata.normalize("NFD", "주문")],
    "أَيْنَ طَلَبِي": ["طلبي"],
    "मेरा ऑर्डर कहाँ है": ["ऑर्डर"],
    "It’s 100% wool_blend": ["it's", "%", "_"],
}


async def found(hub, query, user=ANN, **options):
    return [thread["thread_id"] for thread in await hub.threads.latest(user, query, **options)]


async def test_case_accents_width_and_form_do_not_matter(database_url):
    async with Hub({"database": database_url}, model=ScriptedModel(lambda _: "Noted.")) as hub:
        threads = {text: (await hub.ask(text, user=ANN)).thread_id for text in FINDS}
        expected = {query: [threads[text]] for text, queries in FINDS.items() for query in queries}

        assert {query: await found(hub, query) for query in expected} == expected
        assert await found(hub, "заказ", BOB) == []


async def test_each_word_may_be_anywhere_in_the_thread(database_url, monkeypatch):
    monkeypatch.setattr(search, "BATCH", 2)
    shop = FakeAgent("shop", "It is red.", "Three in stock.", "Fine.")
    async with Hub({"database": database_url}, model=ScriptedModel([]), agents=[shop]) as hub:
        first = (await hub.ask("@shop Tell me of the coat", user=ANN)).thread_id
        await hub.ask("@shop How many?", user=ANN, thread_id=first)
        await hub.threads.rename(ANN, first, "Winter")
        later = [(await hub.ask("@shop Another coat", user=ANN)).thread_id for _ in range(4)]
        page = await hub.threads.latest(ANN, "coat", limit=3)

        assert await found(hub, "coat stock") == await found(hub, " winter, RED  many? ") == [first]
        assert await found(hub, "coat hat") == []
        assert [thread["thread_id"] for thread in page] == later[:0:-1]
        assert await found(hub, "coat", before=page[-1]["updated"]) == [later[0], first]


async def test_users_are_found_in_any_script(database_url):
    async with served({"database": database_url}) as site:
        admin = await site.user("ann@a.example", role="admin")
        for email in ("jürgen@a.example", "юля@a.example"):
            (await admin.post("/api/users", json={"email": email})).raise_for_status()

        for query, email in (("JÜRGEN", "jürgen@a.example"), ("ЮЛЯ", "юля@a.example")):
            users = (await admin.get("/api/users", params={"q": query})).json()
            assert [user["email"] for user in users] == [email]


async def test_long_searches_let_other_reads_through(database_url, monkeypatch):
    monkeypatch.setattr(search, "BATCH", 1)
    async with Hub({"database": database_url}, model=ScriptedModel(lambda _: "Noted.")) as hub:
        for _ in range(40):
            await hub.ask("Hello", user=ANN)
        searches = [asyncio.create_task(found(hub, "zebra")) for _ in range(4)]
        await asyncio.sleep(0)

        assert await found(hub, "", BOB) == []
        assert not any(task.done() for task in searches)
        assert await asyncio.gather(*searches) == [[]] * 4
