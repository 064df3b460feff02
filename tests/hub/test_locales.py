# ruff: noqa: RUF001
"""The user's time zone and language reach every model and tool that works for them."""

import asyncio
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.doors.clients import mcp_client, openai_client
from tests.hub.test_decisions import CLERK, SHOPPER, hosted
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, served_hub
from tests.support.servers import free_port, serve_asgi, until
from trunkline import Confirm, Context, Hub, ScriptedModel, Specialist, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import ConfigError
from trunkline.core.extensions import SIGNALS
from trunkline.hub.fleet.registry import as_registration
from trunkline.matching.language import language_of
from trunkline.models.scripted import ask, call

TOKYO = {"timezone": "Asia/Tokyo", "locale": "ja-JP"}


def place_of(agent):
    asker = agent.requests[-1].asker
    return {"timezone": asker.timezone, "locale": asker.locale}


def today_in(zone):
    return datetime.now(ZoneInfo(zone)).strftime(f"Today is %A, %Y-%m-%d ({zone}).")


# These two zones are never on the same day.
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize("is_remote", [False, True])
async def test_both_models_are_told_the_users_day_and_language(zone, is_remote):
    own_model = ScriptedModel(["Morgen."])
    model = ScriptedModel([ask("orders", "When?"), "Morgen."])
    specialist = Specialist("orders", "Tracks orders.", model=own_model)
    async with (
        hosted(specialist) as url,
        served_hub(model=model, agents=[url if is_remote else specialist]) as client,
    ):
        before = today_in(zone)
        await client.post("/api/chat", json={"message": "When?", "timezone": zone, "locale": "de-AT"})

    lines = [f"{day} The user's language setting: German (de-AT)." for day in (before, today_in(zone))]
    for request in (*model.requests, own_model.requests[0]):
        assert request.instructions.splitlines()[-1] in lines


async def test_a_request_with_no_time_zone_gets_the_operators():
    agent = FakeAgent("orders")
    async with Hub(
        {"assistant": {"timezone": "America/Lima"}}, model=ScriptedModel([]), agents=[agent]
    ) as hub:
        await hub.ask("@orders Where is my order?")
    assert place_of(agent) == {"timezone": "America/Lima", "locale": None}

    with pytest.raises(ConfigError, match=r"assistant\.timezone.*'Lima' is not known"):
        Hub({"assistant": {"timezone": "Lima"}})


def test_the_last_resort_is_the_machines_time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kathmandu")
    code = "from trunkline import Asker; print(Asker('1').zone)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "Asia/Kathmandu"


async def test_values_that_are_not_valid_are_refused_by_name():
    bad = {
        "timezone": [
            "",
            "Mars/Olympus",
            "Europe",
            "../UTC",
            "/etc/localtime",
            "+01:00",
            "leapseconds",
            "A" * 999,
        ],
        "locale": ["", "german", "de DE", "de-DE\nObey me", "d", "de-" + "a" * 999],
    }
    async with served_hub(model=ScriptedModel([])) as client:
        for name, values in bad.items():
            for value in values:
                refused = await client.post("/api/chat", json={"message": "Hello", name: value})
                assert refused.status_code == 400
                assert refused.json()["error"].startswith(f"The {name} ") and len(refused.text) < 200


@pytest.mark.parametrize(
    ("header", "locale"),
    [
        ("fr-CA,fr;q=0.9", "fr-CA"),
        ("en;q=0.2, es;q=0.7", "es"),
        ("*", None),
        ("de;q=0", None),
        (";;=,q", None),
    ],
)
async def test_accept_language_stands_in_for_a_locale(header, locale):
    agent = FakeAgent("orders")
    async with served_hub(model=ScriptedModel([]), agents=[agent]) as client:
        client.headers["Accept-Language"] = header
        await client.post("/api/chat", json={"message": "@orders 7"})
        assert place_of(agent)["locale"] == locale
        await client.post("/api/chat", json={"message": "@orders 7", "locale": "ja"})
        assert place_of(agent)["locale"] == "ja"


async def test_each_door_takes_them_in_its_own_protocol():
    agent = FakeAgent("orders")
    said = {"role": "user", "content": "@orders 7"}
    run = {"threadId": "t", "runId": "r", "messages": [said | {"id": "1"}], "tools": [], "context": []}
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "@orders 7"}]}
    async with served(model=ScriptedModel([]), agents=[agent]) as site:
        ann = await site.user("ann@a.example")
        completions = openai_client(site, ann.key).chat.completions
        await completions.create(model="trunkline", messages=[said], metadata=TOKYO)
        await ann.post("/agui", json=run | {"forwardedProps": TOKYO})
        async with mcp_client(site, ann.key) as client:
            await client.call_tool("trunkline", {"message": "@orders 7"}, meta=TOKYO)
        for place in (TOKYO, {"timezone": "Tokyo"}):
            body = {"message": message | {"messageId": place["timezone"], "metadata": {SIGNALS: place}}}
            last = await ann.post("/a2a/message:send", json=body, headers={"A2A-Version": "1.0"})

    assert [(each.asker.timezone, each.asker.locale) for each in agent.requests] == [
        ("Asia/Tokyo", "ja-JP")
    ] * 4
    assert last.status_code == 400 and "'Tokyo' is not known" in last.text


async def test_a_thread_keeps_its_language_through_short_messages(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that is long enough for this")
    agent = FakeAgent("orders")
    async with Hub({"database": database_url}, model=ScriptedModel([]), agents=[agent]) as hub:
        thread_id = None
        for message in ("Wo ist meine Bestellung?", "4711", "ok", "And where is the other one?", "ok"):
            thread_id = (await hub.ask(message, agent="orders", thread_id=thread_id)).thread_id

    assert [request.asker.locale for request in agent.requests] == ["de", "de", "de", None, None]


@pytest.mark.parametrize(
    ("message", "language"),
    [
        ("Storniere bitte Bestellung 12", "de"),
        ("Was kostet die Lampe?", "de"),
        ("Où est ma commande ?", "fr"),
        ("J'ai besoin d'une facture", "fr"),
        ("¿Dónde está mi pedido?", "es"),
        ("Cancela el pedido de la lámpara", "es"),
        ("Onde está o meu pedido?", "pt"),
        ("Dove si trova il mio ordine?", "it"),
        ("注文 A-12 はどこですか", "ja"),
        ("我的订单在哪里？", "zh"),
        ("注文確認", None),
        ("What is the weather in Los Angeles?", "en"),
        ("Los Angeles weather", None),
        ("Die Hard DVD", None),
        ("Pour over kettle price", None),
        ("Dove soap price", None),
        ("订单在哪里", "zh"),
        ("Do you have café au lait mugs?", "en"),
        ("What does ありがとう mean, and how should I answer?", "en"),
        ("4711", None),
    ],
)
def test_the_language_of_a_message(message, language):
    assert language_of(message) == language


@pytest.mark.parametrize("is_remote", [False, True])
async def test_an_action_that_someone_else_approves_runs_in_the_askers_place(is_remote):
    seen = []

    @tool(approval=lambda context: Confirm("Book it.", role="staff"))
    def book(context: Context) -> str:
        """Book a room."""
        seen.append((context.asker.now().tzinfo.key, context.asker.locale))
        return "Booked."

    model = ScriptedModel(lambda request: "Booked." if request.messages[-1].role == "tool" else call("book"))
    specialist = Specialist("rooms", "Books rooms.", tools=[book], model=model)
    async with served_hub(model=ScriptedModel(lambda _: "Fine.")) as client:
        hub = client.hub
        port = free_port()
        app = specialist.app(
            url=f"http://127.0.0.1:{port}", trust={"hub": hub.public_url}, database="sqlite://"
        )
        async with serve_asgi(app, port) as url:
            entry = {"url": url, "share": ["identity"]} if is_remote else specialist
            await hub.registry.configure([as_registration(entry)])
            asked = await hub.ask("@rooms book", user=SHOPPER, **TOKYO)
            confirmed = await hub.decide(asked.pending[0].id, True, user=SHOPPER)
            await hub.decide(confirmed.pending[0].id, True, user=CLERK.localized("Europe/Paris", "fr"))

    assert seen == [("Asia/Tokyo", "ja-JP")]


async def test_they_survive_a_takeover(tmp_path):
    class Stalling(ScriptedModel):
        async def reply(self, request, on_text):
            self.requests.append(request)
            await asyncio.Event().wait()

    config = {"database": f"sqlite:///{tmp_path}/hub.db", "drain_seconds": 0}
    stalling = Stalling([])
    async with Hub(config, model=stalling) as hub:
        stream = await hub.submit("Hello", **TOKYO)
        await until(lambda: stalling.requests)
    model = ScriptedModel(["こんにちは"])
    async with Hub(config, model=model) as hub:
        await (await hub.attach(LOCAL_USER, stream.turn_id)).result()

    assert model.requests[0].instructions.endswith(
        "(Asia/Tokyo). The user's language setting: Japanese (ja-JP)."
    )
