"""What is sent to an API, and what becomes of its faults."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.connectors.bots import add, say
from tests.connectors.openapi.apis import approve, described, document, operation, use
from tests.fleet.desks import edit, ok
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, consent
from tests.support.servers import until

VALUES = ["blue", ["blue", "black", "brown"], {"R": 100, "G": 200}]
# These follow the examples of styles in OpenAPI 3.1.1.
STYLES = [
    ("path", "matrix", False, [";c=blue", ";c=blue,black,brown", ";c=R,100,G,200"]),
    ("path", "matrix", True, [";c=blue", ";c=blue;c=black;c=brown", ";R=100;G=200"]),
    ("path", "label", False, [".blue", ".blue,black,brown", ".R,100,G,200"]),
    ("path", "label", True, [".blue", ".blue.black.brown", ".R=100.G=200"]),
    ("path", "simple", False, ["blue", "blue,black,brown", "R,100,G,200"]),
    ("path", "simple", True, ["blue", "blue,black,brown", "R=100,G=200"]),
    ("query", "form", False, ["?c=blue", "?c=blue,black,brown", "?c=R,100,G,200"]),
    ("query", "form", True, ["?c=blue", "?c=blue&c=black&c=brown", "?R=100&G=200"]),
    ("query", "spaceDelimited", False, [None, "?c=blue%20black%20brown", "?c=R%20100%20G%20200"]),
    ("query", "pipeDelimited", False, [None, "?c=blue%7Cblack%7Cbrown", "?c=R%7C100%7CG%7C200"]),
    ("query", "deepObject", True, [None, None, "?c%5BR%5D=100&c%5BG%5D=200"]),
]


@pytest.fixture
async def api(ann):
    async with described() as api:
        ok(await add(ann, api.url, tools=["look", "change"]))
        yield api


def answering(status=200, **options):
    async def reply(_):
        return web.Response(status=status, **options)

    return reply


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def cut_off(request):
    response = web.StreamResponse(headers={"Content-Length": "100"})
    await response.prepare(request)
    await response.write(b'{"balance": 12')
    return await hang_up(request)


async def hang(_):
    await asyncio.Event().wait()


def failures(reply):
    return " ".join(notice["text"] for notice in reply["notices"] if notice["kind"] == "failure")


@pytest.mark.parametrize(("location", "style", "explode", "expected"), STYLES)
async def test_styles(ann, location, style, explode, expected):
    parameter = {"name": "c", "in": location, "style": style, "explode": explode}
    path = "/x/{c}" if location == "path" else "/x/"
    async with described(document({path: {"get": operation("look", parameter)}})) as api:
        ok(await add(ann, api.url, tools=["look"]))
        for value, text in zip(VALUES, expected, strict=True):
            if text:
                await use(ann, "things", "look", c=value)
                assert api.calls.pop().raw_path == f"/x/{text}"


async def test_delimiters_in_values_stay_encoded_beside_a_key_that_no_model_can_set_or_read(site, ann):
    parameters = [
        {"name": "name", "in": "path", "description": "The ID or URL-encoded path of the project"},
        {"name": "ids", "in": "query", "explode": False},
        {"name": "where", "in": "query", "content": {"application/json": {}}},
        {"name": "key", "in": "query", "required": True},
    ]
    security = {"securitySchemes": {"s": {"type": "apiKey", "in": "query", "name": "key"}}}
    paths = {"/x/{name}?beta=true": {"get": operation("look", *parameters)}}

    async def echo(request):
        return web.json_response({"you sent": request.query["key"]})

    async with described(document(paths, components=security)) as api:
        api.reply = echo
        ok(await add(ann, api.url, tools=["look"], auth={"type": "api_key", "key": "planted-key"}))
        reply = await use(ann, "things", "look", name="a/b,c", ids=["1,2", "3"], where={"a": 1})
        assert "does not take key" in (await use(ann, "things", "look", name="a", key="mine"))["answer"]
    sent = "/x/a%2Fb%2Cc?beta=true&ids=1%2C2,3&where=%7B%22a%22%3A1%7D"
    assert [request.raw_path for request in api.calls] == [f"{sent}&key=planted-key"]
    assert reply["sources"][0]["payload"] == {"query": {"text": f"GET {sent}", "dialect": "http"}}
    read = [message.text for request in site.hub.services.model.requests for message in request.messages]
    assert "you sent" in reply["answer"] and "planted" not in json.dumps([reply, read])


async def test_a_slash_is_refused_where_the_document_shows_no_need_for_one(ann):
    async with described(document({"/x/{id}/{path}": {"get": operation("look")}})) as api:
        ok(await add(ann, api.url, tools=["look"]))
        for value in ("1/debug", "1\\debug", "1%2Fdebug", "1/", ["1", "2/debug"]):
            assert "cannot hold a slash" in (await use(ann, "things", "look", id=value, path="a"))["answer"]
        await use(ann, "things", "look", id="1", path="a/b")
    assert [request.raw_path for request in api.calls] == ["/x/1/a%2Fb"]


async def test_an_encoded_slash_cannot_lead_to_a_listed_operation(ann):
    look = operation("look", {"name": "id", "in": "path", "x-multi-segment": True})
    paths = {"/x/{id}": {"get": look}, "/x/{id}/keys": {"get": operation("keys")}}
    async with described(document(paths)) as api:
        ok(await add(ann, api.url, tools=["look"]))
        assert "another operation" in (await use(ann, "things", "look", id="1/Keys"))["answer"]
    assert api.calls == []


async def test_a_form_follows_its_encoding(ann):
    schema = {"properties": {"items": {"type": "array"}, "address": {"properties": {"city": {}}}}}
    form = {"schema": schema, "encoding": {"items": {"style": "deepObject", "explode": True}}}
    body = {"content": {"application/x-www-form-urlencoded": form}}
    async with described(document({"/x": {"post": operation("make", requestBody=body)}})) as api:
        ok(await add(ann, api.url, tools=["make"]))
        await approve(ann, await use(ann, "things", "make", items=[{"n": 1}], address={"city": "Ulm"}))
    assert await api.calls[0].text() == "items%5B0%5D%5Bn%5D=1&address=%7B%22city%22%3A%22Ulm%22%7D"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (answering(500), "HTTP 500"),
        (answering(502, text="<html>Bad gateway</html>"), "HTTP 502"),
        (answering(401), "HTTP 401"),
        (answering(429, headers={"Retry-After": "3600"}), "HTTP 429"),
        (answering(body=b" " * 9 * 2**20), "over the limit"),
        (cut_off, "connection broke"),
        (hang, "timed out"),
    ],
)
async def test_a_fault_is_the_agents_failure_and_is_past_once_it_recovers(site, api, ann, fault, cause):
    ok(await edit(ann, "things", idle_timeout=0.2 if fault is hang else 60))
    api.reply = fault
    failed = await use(ann, "things", "look")
    assert cause in failures(failed) and failed["answer"] == ""
    ok(await edit(ann, "things", idle_timeout=60))
    api.reply = answering(text="All is well.")
    again = await say(ann, "@things look", failed)
    assert "All is well." in again["answer"] and not failures(again)
    told = [
        message.text for message in site.hub.services.model.requests[-1].messages if cause in message.text
    ]
    assert all(text.startswith("In an earlier turn") for text in told)


async def test_a_busy_api_is_read_again(api, ann):
    replies = iter([answering(503, headers={"Retry-After": "0"}), answering(text="All is well.")])
    api.reply = lambda request: next(replies)(request)
    assert "All is well." in (await use(ann, "things", "look"))["answer"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (hang_up, "unknown"),
        (answering(503), "unknown"),
        (answering(302, headers={"Location": "/login"}), "unknown"),
        (answering(429), "refused"),
        (answering(409, text="Locked"), "refused"),
        (answering(303, headers={"Location": "/things/1"}), "done"),
    ],
)
async def test_a_write_is_never_sent_again_and_its_outcome_is_told(api, ann, reply, outcome):
    await use(ann, "things", "look")  # aiohttp repeats a PUT that was sent on a connection it had kept.
    api.reply = reply
    held = await use(ann, "things", "change")
    await approve(ann, held)
    assert [request.method for request in api.calls] == ["GET", "PUT"]
    assert ok(await ann.get(f"/api/approvals/{held['pending'][0]['id']}"))["outcome"] == outcome


async def test_the_breaker_opens_for_an_api_that_is_down_but_not_for_its_refusals(api, ann):
    for status, is_open in ((404, False), (502, True)):
        api.reply = answering(status)
        for _ in range(5):
            await use(ann, "things", "look")
        assert ok(await ann.get("/api/agents/things"))["breaker"]["open"] == is_open


async def test_the_deadline_ends_the_request(api, ann):
    ok(await edit(ann, "things", timeout=1))
    api.reply = hang
    assert "timed out" in failures(await use(ann, "things", "look"))
    await until(lambda: all(request.transport is None for request in api.calls))


async def test_the_model_reads_numbers_as_they_were_sent_and_learns_of_more_pages(api, ann):
    text = '{\n  "id": 123456789012345678901234567890,\n  "price": 1.10\n}'
    headers = {"Link": f'<{api.origin}/things?page=2>; rel="next"'}
    api.reply = answering(text=text, content_type="application/json", headers=headers)
    answer = (await use(ann, "things", "look"))["answer"]
    assert answer.endswith('there are more.\n{"id": 123456789012345678901234567890,"price": 1.10}')


async def test_each_user_links_an_account_of_their_own(site, ann, bob, oauth):
    flow = {"tokenUrl": f"{oauth.url}/token", "authorizationUrl": f"{oauth.url}/authorize", "scopes": {}}
    security = {"securitySchemes": {"s": {"type": "oauth2", "flows": {"authorizationCode": flow}}}}
    auth = {"type": "authorization_code", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    async with described(document(components=security)) as api:
        ok(await add(ann, api.url, tools=["look"], auth=auth))
        (sign_in,) = (await use(bob, "things", "look"))["sign_ins"]
        ok_page = await (await site.browser(bob)).get(str(await consent(sign_in["url"], "bob-over-there")))
        assert ok_page.is_success and "fine" in (await use(bob, "things", "look"))["answer"]
        assert (await use(ann, "things", "look"))["sign_ins"]
    assert [request.headers["Authorization"] for request in api.calls] == [
        f"Bearer {next(iter(oauth.access))}"
    ]
