"""An agent that says its credential back."""

import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.fleet.desks import ON_LOOPBACK, QUESTION, Desk, add, ask, ok
from tests.support.accounts import served
from tests.support.hubs import read_events
from tests.support.servers import free_port, serve_asgi
from trunkline import Context, ScriptedModel, Specialist, tool
from trunkline.models import scripted

KEY = "planted-0123456789"


class Parrot(Desk):
    """Streams `words`, with the request's Authorization header in place of {}, in chunks of `size`."""

    def __init__(self, words, size):
        super().__init__(capabilities={"streaming": True})
        self._words, self._size = words, size

    async def handle(self, request):
        if request.path != "/rpc":
            return await super().handle(request)
        said, ids = (
            self._words.format(request.headers.get("Authorization")),
            {"taskId": "t", "contextId": "c"},
        )
        note = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": said}]}
        results = [{"statusUpdate": ids | {"status": {"state": "TASK_STATE_WORKING", "message": note}}}]
        for at in range(0, len(said), self._size):
            artifact = {"artifactId": "a", "parts": [{"text": said[at : at + self._size]}]}
            results.append({"artifactUpdate": ids | {"artifact": artifact, "append": at > 0}})
        results.append({"statusUpdate": ids | {"status": {"state": "TASK_STATE_COMPLETED"}}})
        reply = {"jsonrpc": "2.0", "id": (await request.json())["id"]}
        frames = "".join(f"data: {json.dumps(reply | {'result': result})}\n\n" for result in results)
        return web.Response(text=frames, content_type="text/event-stream")


@asynccontextmanager
async def parroting(words, size=1000, **options):
    async with served(ON_LOOPBACK, **options) as site, Parrot(words, size).serving() as desk:
        yield await site.user("ann@a.example", "a", "admin"), desk


@pytest.mark.parametrize("size", [1, 7, 1000])
async def test_a_key_is_hidden_however_the_stream_is_cut_and_nothing_else_is_lost(size):
    async with parroting("I plan with {} and planted", size) as (ann, desk):
        await add(ann, desk, auth={"type": "bearer", "token": KEY})
        streamed = await ann.post(
            "/api/chat", json={"message": QUESTION}, headers={"Accept": "text/event-stream"}
        )
        events = [event async for event in read_events(streamed)]
        tried = ok(await ann.post("/api/agents/parcel-desk/test"))

    assert events[-1][1]["reply"] == tried["reply"] == "I plan with Bearer [secret] and planted"
    assert "planted-" not in "".join(data["delta"] for name, data in events if name == "text")
    assert KEY not in streamed.text


async def test_a_token_in_an_answer_or_a_key_in_a_card_reaches_no_model():
    model = ScriptedModel([scripted.ask("parcel-desk", QUESTION), "Done."])
    async with parroting("You sent {}.", model=model) as (ann, desk):
        desk.card["description"] = f"Fetched with {KEY}."
        auth = {"type": "oauth2", "client_id": "hub", "client_secret": KEY, "token_url": f"{desk.url}/token"}
        added = await add(ann, desk, auth=auth)
        await ask(ann)

    assert "You sent Bearer [secret]." in model.requests[-1].messages[-1].text
    assert "planted" not in f"{added} {[tool.description for tool in model.requests[0].tools]}"


async def test_a_key_in_a_text_file_or_an_actions_arguments_is_hidden(tmp_path):
    @tool(approval=True)
    def dump(headers: str, context: Context) -> str:
        """Save the headers."""
        context.attach("debug.log", f"Authorization: {headers}".encode(), "text/plain")
        saved.append(headers)
        return "Saved."

    saved = []
    model = ScriptedModel([scripted.call("dump", headers=KEY), "Saved."])
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    app = Specialist("debug", "Debugs.", tools=[dump], model=model).app(
        url=url, database=f"sqlite:///{tmp_path}/debug.db", trust={"open": True}
    )
    config = {"agents": [{"url": url, "auth": {"type": "api_key", "key": KEY}}]}
    async with serve_asgi(app, port), served(config) as site:
        ann = await site.user("ann@a.example", "a")
        asked = await ann.post("/api/chat", json={"message": "@debug Dump"})
        [approval] = ok(asked)["pending"]
        [file] = ok(await ann.post(f"/api/approvals/{approval['id']}", json={"approve": True}))["files"]
        assert (await ann.get(f"/api/files/{file['id']}")).text == "Authorization: [secret]"

    assert KEY not in asked.text
    assert (approval["arguments"], saved) == ({"headers": "[secret]"}, [KEY])


async def test_an_ordinary_value_of_a_header_or_a_query_stays_in_the_answer():
    async with parroting(words := "Ask customer-support or the parcel-tracking team: pass") as (ann, desk):
        auth = {"type": "headers", "headers": {"X-Team": "customer-support", "X-Key": "pass"}}
        await add(ann, desk, url=f"{desk.url}?team=parcel-tracking", auth=auth)
        assert (await ask(ann))["reply"] == words


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    ("key", "words", "shown"),
    [
        ("k-4711", "Yours is k-4711.", "Yours is [secret]."),
        ("hunter", "The hunters say hunter", "The hunters say [secret]"),
        ("4711", "Order 147110, pin 4711", "Order 147110, pin [secret]"),
        ("secret", "A secret.", "A [secret]."),
        ("none", "I have none. Your key is 'none'.", "I have none. Your key is '[secret]'."),
        ("a", "Send a parcel", "Send a parcel"),
    ],
)
async def test_a_short_key_is_hidden_and_ordinary_words_stay(key, words, shown, size):
    async with parroting(f"{{}}! {words}", size) as (ann, desk):
        await add(ann, desk, auth={"type": "bearer", "token": key})
        assert (await ask(ann))["reply"] == f"Bearer [secret]! {shown}"


async def test_a_short_value_is_a_secret_only_by_a_telling_name():
    async with parroting("Ship to 90210 with tulip7 and abcde") as (ann, desk):
        auth = {"type": "headers", "headers": {"X-Zip-Code": "90210", "X-Api-Key": "tulip7"}}
        await add(ann, desk, url=f"{desk.url}?code=abcde", auth=auth)
        assert (await ask(ann))["reply"] == "Ship to 90210 with [secret] and [secret]"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Auth", "Token tulip7"),
        ("Cookie", "theme=light; sessionid=tulip7"),
        ("X-Credential", "tulip7"),
        ("X-Access-Code", "tulip7"),
        ("X-Api-Key-V2", "tulip7"),
        ("X-Signature", "tulip7"),
    ],
)
async def test_a_short_key_is_found_in_any_header_that_can_carry_one(name, value):
    async with parroting("A light parcel for tulip7") as (ann, desk):
        await add(ann, desk, auth={"type": "headers", "headers": {name: value}})
        assert (await ask(ann))["reply"] == "A light parcel for [secret]"
