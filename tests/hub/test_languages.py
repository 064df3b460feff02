# ruff: noqa: RUF001
"""What code adds to a reply is in the user's language."""

import asyncio
import re

import pytest
from aiohttp import web

from tests.doors.clients import openai_client
from tests.hub.test_decisions import CLERK, SHOPPER, hosted
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent, served_hub
from tests.support.servers import free_port
from trunkline import Asker, Hub, ScriptedModel, Specialist, tool
from trunkline.core.translation import LANGUAGES

MANAGER = Asker("3", "shop", "manager@example.com", "manager")


@pytest.mark.parametrize("locale", LANGUAGES)
@pytest.mark.parametrize(("choice", "state"), [(0, "approved"), (1, "declined")])
async def test_typing_what_the_sentence_says_decides(locale, choice, state):
    payer, paid = refunds()
    async with Hub(model=ScriptedModel([]), agents=[payer]) as hub:
        asked = await hub.ask("@refunds 40", locale=locale)
        command = re.findall(r"`(\w+ [A-Z2-7]{6})`", asked.reply)[choice]
        decided = await hub.ask(f"「{command}」", thread_id=asked.thread_id)

    assert ("Approval needed" in asked.reply) == (locale == "en")
    assert decided.decision["state"] == state and len(paid) == 1 - choice
    assert ("Declined" in decided.reply) == (locale == "en" and state == "declined")


async def test_a_remote_specialist_words_its_own_sentences_for_the_user():
    async with hosted(refunds()[0]) as url, Hub(model=ScriptedModel([]), agents=[url]) as hub:
        asked = await hub.ask("@refunds 40", locale="fr")
        declined = await hub.decide(asked.pending[0].id, False)

    assert declined.reply == "Refusé, rien n’a donc été fait\xa0: Refund 40"


async def test_the_asker_and_the_approver_each_read_their_own_language():
    async with Hub(model=ScriptedModel([]), agents=[refunds()[0]]) as hub:
        asked = await hub.ask("@refunds 400", user=SHOPPER, locale="ja")
        waiting = await hub.decide(asked.pending[0].id, True, user=SHOPPER)
        receipt = await hub.decide(waiting.pending[0].id, False, user=MANAGER.localized(locale="es"))
        thread = await hub.threads.get(SHOPPER.localized(locale="de"), asked.thread_id)

    assert waiting.reply.startswith("**manager の承認待ち：** Refund 400")
    assert receipt.reply == "Ha rechazado: Refund 400"
    replies = [message["text"] for message in thread["messages"] if message["role"] == "assistant"]
    assert replies == [asked.reply, waiting.reply, "却下されたため、何も実行されませんでした：Refund 400"]


async def test_a_withdrawal_is_told_in_the_language_of_the_request():
    async with Hub(model=ScriptedModel([]), agents=[refunds()[0]]) as hub:
        asked = await hub.ask("@refunds 40", user=CLERK, locale="zh-CN")
        withdrawn = await hub.withdraw(asked.pending[0].id, user=CLERK)

    assert withdrawn.reply == "已撤回，因此不会执行：Refund 40"


@pytest.mark.parametrize("auth", [None, {"type": "bearer", "token": "a-token-for-the-test"}])
async def test_a_cause_is_translated_for_the_user_but_not_for_programs_or_the_log(auth, caplog):
    class Broken(TaskAgent):
        async def _call(self, request):
            return web.Response(status=500)

    async with Broken().serving() as agent:
        config = {"agents": [{"url": agent.url, "auth": auth}]}
        async with Hub(config, model=ScriptedModel([])) as hub:
            german, english = await asyncio.gather(*(hub.ask("@worker Go", locale=it) for it in ("de", "en")))

    cause = "it answered with an error (HTTP 500)"
    assert english.reply == f"worker failed: {cause}. Trying again may help."
    assert german.reply == (
        "worker ist fehlgeschlagen: die Antwort war ein Fehler (HTTP 500). Ein neuer Versuch kann helfen."
    )
    assert german.failures[0].text == cause and "Fehler" not in caplog.text


async def test_with_no_locale_a_failure_of_the_model_is_told_in_the_language_of_the_message():
    away = {"base_url": f"http://127.0.0.1:{free_port()}/v1", "name": "away", "api_key": "none", "retries": 0}
    async with Hub({"model": away}) as hub:
        spanish = await hub.ask("¿Dónde está mi pedido?")
        english = await hub.ask("Where is my order?")

    assert spanish.reply.startswith("El asistente falló: el modelo no respondió: no se pudo conectar.")
    assert english.reply.startswith("The assistant failed: the model could not be reached.")


async def test_a_refusal_follows_the_locale_or_else_the_header():
    async with served_hub(model=ScriptedModel([])) as client:

        async def error(body, **headers):
            return (await client.post("/api/chat", json=body, headers=headers)).json()["error"]

        french = {"Accept-Language": "sw, fr;q=0.5"}
        assert await error({"message": " ", "locale": "de"}, **french) == "Die Nachricht ist leer."
        assert await error({"message": " "}, **french) == "Le message est vide."
        assert (await error({"message": "Hi", "thread_id": "x"}, **french)).startswith("Cette discussion")
        assert await error({"message": " "}) == "The message is empty."


@pytest.mark.parametrize(
    ("locale", "yes", "no"),
    [
        ("de", "Ja, bitte", "nein"),
        ("ja", "はい。", "いいえ"),
        ("zh", "是", "否"),
        ("es", "Sí", "no"),
        ("fr", "oui", "Non"),
    ],
)
async def test_with_no_model_the_translated_yes_and_no_are_understood(locale, yes, no):
    emptied = []

    @tool(writes=True, examples=["Empty the bin"])
    def empty_bin() -> None:
        """Empty the bin."""
        emptied.append(True)

    specialist = Specialist("bin", "Looks after bins.", tools=[empty_bin])
    async with Hub({"routing": {"embeddings": "none"}}, agents=[specialist]) as hub:
        for answer, times in ((no, 0), (yes, 1)):
            asked = await hub.ask("@bin Empty the bin", locale=locale)
            assert "Say yes or no" not in asked.reply and asked.questions
            done = await hub.ask(answer, thread_id=asked.thread_id, locale=locale)
            assert len(emptied) == times and not done.questions


async def test_an_answer_that_was_cut_off_is_continued_in_any_language():
    whole = "Eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf."
    async with served(model=ScriptedModel([]), agents=[FakeAgent("orders", whole)]) as site:
        create = openai_client(site, (await site.user("ann@a.example")).key).chat.completions.create
        options = {"model": "orders", "metadata": {"locale": "de"}}
        messages = [{"role": "user", "content": "Zähle"}]
        start = (await create(messages=messages, max_tokens=5, **options)).choices[0].message.content
        rest = await create(messages=[*messages, {"role": "assistant", "content": start}], **options)

    head, note = start.split("\n\n")
    assert note == "*Diese Antwort wurde bei max_tokens abgeschnitten.*"
    assert "".join((head + rest.choices[0].message.content).split()) == "".join(whole.split())
