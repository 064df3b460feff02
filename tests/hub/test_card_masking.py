"""The card-masking example, held to its promise. The number is a payment provider's sample."""

import asyncio
import base64
from typing import Annotated

import pytest

from examples.mask_cards import MaskCards
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, served_hub
from tests.support.servers import free_port, serve_asgi
from trunkline import (
    Failure,
    File,
    Hub,
    Lookup,
    Middleware,
    Option,
    Progress,
    Question,
    Refused,
    ScriptedModel,
    Specialist,
    ToolError,
    TrunklineError,
    agent_app,
    tool,
)
from trunkline.models.scripted import ask, call

CARD = "4242424242424242"
WORDS = f"Use {CARD}"
CHUNKS = [Progress(WORDS), f"Use {CARD[:7]}", CARD[7:]]
EVENTS = {"Accept": "application/json, text/event-stream"}
ATTACHMENT = {
    "name": "a.txt",
    "media_type": "text/plain",
    "content": base64.b64encode(WORDS.encode()).decode(),
}
CHAT = {"model": "trunkline", "messages": [{"role": role, "content": WORDS} for role in ("system", "user")]}
MCP_CALL = {"name": "trunkline", "arguments": {"message": WORDS}}


@pytest.fixture
def config(tmp_path):
    """The hub's config. Afterwards, its database and write-ahead log are searched for the number."""
    yield NO_ACCOUNTS | {"database": f"sqlite:///{tmp_path}/hub.db"}
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("hub.db*"))
    assert b"[card]" in stored
    assert stored.count(CARD.encode()) == 0


def seen_by(model):
    return repr([(request.instructions, request.messages) for request in model.requests])


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/api/chat", {"message": WORDS, "files": [ATTACHMENT]}, {}),
        ("/api/chat", {"message": WORDS}, {"Accept": "text/event-stream"}),
        ("/v1/chat/completions", CHAT, {}),
        ("/v1/chat/completions", CHAT | {"stream": True}, {}),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": MCP_CALL}, EVENTS),
    ],
)
async def test_no_number_passes_through_any_door(config, tmp_path, path, body, headers):
    # A client's instructions send the answer back to the model.
    model = ScriptedModel([ask("bank", WORDS, final=True), WORDS])
    bank = FakeAgent("bank", [*CHUNKS, File("a.txt", "text/plain", WORDS.encode())])
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    app = agent_app(bank, url=url, database=f"sqlite:///{tmp_path}/bank.db", trust={"open": True})
    async with (
        serve_asgi(app, port),
        served_hub(config | {"agents": [{"url": url}]}, model=model, middleware=[MaskCards]) as client,
    ):
        response = await client.post(path, json=body, headers=headers)

    assert "Use [card]" in response.text
    assert bank.requests[0].text == "Use [card]"
    assert CARD not in response.text + seen_by(model)


@pytest.mark.parametrize(
    "ending",
    [Question(WORDS), Failure("failed", WORDS, detail=WORDS), Failure("busy", WORDS, resendable=True)],
    ids=["question", "failure", "retried"],
)
async def test_no_number_passes_in_a_question_or_a_failure(config, ending):
    model = ScriptedModel([ask("bank"), WORDS])
    bank = FakeAgent("bank", ending, "Done.")
    async with Hub(config, model=model, agents=[bank], middleware=[MaskCards]) as hub:
        events = [event async for event in hub.stream("Which card?")]

    assert CARD not in repr(events) + seen_by(model)


async def test_an_approval_is_masked_and_still_runs(config, tmp_path):
    @tool(approval=lambda card: f"Charge {card}.")
    def charge(card: str) -> str:
        """Charge a card."""
        charged.append(card)
        return "Paid."

    charged = []
    till = Specialist(
        "till", "Charges.", tools=[charge], model=ScriptedModel([call("charge", card=CARD), WORDS])
    )
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    app = till.app(url=url, database=f"sqlite:///{tmp_path}/till.db", trust={"open": True})
    config = config | {"agents": [{"url": url}]}
    async with (
        serve_asgi(app, port),
        served_hub(config, model=ScriptedModel([]), middleware=[MaskCards]) as client,
    ):
        asked = await client.post("/api/chat", json={"message": "Pay", "agent": "till"})
        [approval] = asked.json()["pending"]
        decided = await client.post(f"/api/approvals/{approval['id']}", json={"approve": True})

    assert approval["arguments"] == {"card": "[card]"}
    assert charged == [CARD]
    assert CARD not in asked.text + decided.text


class MaskResults(Middleware):
    on_result = MaskCards.on_result


@pytest.mark.parametrize("returned", [WORDS, {"card": CARD}, {"card": int(CARD)}, ToolError(WORDS)])
@pytest.mark.parametrize("owner", ["specialist", "specialist with no model", "assistant"])
async def test_a_tools_result_is_masked_before_anything_keeps_it(config, owner, returned):
    @tool(examples=["Which card is on file?"])
    def card_on_file() -> object:
        """Tell the card."""
        if isinstance(returned, ToolError):
            raise returned
        return returned

    model = ScriptedModel(lambda it: it.tool_results[0].text if it.tool_results else call("card_on_file"))
    till = Specialist("till", "Knows cards.", tools=[card_on_file])
    parts = {"tools": [card_on_file]} if owner == "assistant" else {"agents": [till]}
    if "no model" not in owner:
        parts["model"] = model
    async with Hub(config, middleware=[MaskResults], **parts) as hub:
        turn = await hub.ask("Which card is on file?", agent=None if owner == "assistant" else "till")

    assert "card]" in turn.reply.replace("\\", "")
    assert CARD not in repr(turn) + seen_by(model)


@pytest.mark.parametrize("owner", ["specialist", "assistant"])
async def test_what_a_tool_writes_before_it_runs_is_masked_too(config, owner):
    def cards(context, words):
        return [Option(1, f"Visa {CARD}"), Option(2, "Visa of the firm")]

    @tool(approval=lambda card: f"Charge {CARD}.")
    def charge(card: Annotated[int, Lookup(cards)]) -> str:
        """Charge a card."""
        return "Paid."

    model = ScriptedModel([call("charge", card="Visa"), call("charge", card="1"), "It is paid."])
    till = Specialist("till", "Charges.", tools=[charge])
    parts = {"tools": [charge]} if owner == "assistant" else {"agents": [till]}
    async with Hub(config, model=model, middleware=[MaskResults], **parts) as hub:
        asked = await hub.ask("Pay", agent=None if owner == "assistant" else "till")
        [approval] = asked.pending
        decided = await hub.decide(approval.id, True)

    assert (approval.summary, approval.labels) == ("Charge [card].", {"card": "Visa [card]"})
    assert decided.decision["outcome"] == "done"
    assert "Visa [card]" in model.requests[1].tool_results[0].text
    assert CARD not in repr([asked, decided]) + seen_by(model)


async def test_a_refused_result_is_withheld_and_the_model_knows_that_the_call_was_made():
    class RefuseResults(Middleware):
        async def on_result(self, result):
            raise Refused(f"Nobody may see {result.tool}.")

    @tool
    def card_on_file() -> str:
        """Tell the card."""
        return WORDS

    model = ScriptedModel([call("card_on_file"), "Sorry."])
    async with Hub(model=model, tools=[card_on_file], middleware=[RefuseResults]) as hub:
        turn = await hub.ask("Which card?")

    assert "Nobody may see card_on_file." in turn.reply
    assert "The call was made" in seen_by(model)
    assert CARD not in repr(turn) + seen_by(model)


class Stuck(Middleware):
    hook_seconds = 0.05

    async def on_message(self, message):
        if message.text == "Hang":
            await asyncio.Event().wait()
        return message

    async def on_answer(self, answer):
        if answer.text == "Hang":
            await asyncio.Event().wait()
        return answer


async def test_a_hook_that_hangs_fails_closed_and_frees_the_thread():
    async with Hub(model=ScriptedModel(["Hang", "Hello."]), middleware=[Stuck]) as hub, asyncio.timeout(10):
        with pytest.raises(TrunklineError, match="on_message raised TimeoutError"):
            await hub.ask("Hang")
        withheld = await hub.ask("Hi")
        later = await hub.ask("Hi", thread_id=withheld.thread_id)

    assert withheld.answer == ""
    assert "on_answer raised TimeoutError" in withheld.reply
    assert later.reply == "Hello."
