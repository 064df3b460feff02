"""A real FastAPI app as an agent."""

import asyncio
import json

import pytest
from fastapi import FastAPI
from typer.testing import CliRunner

from tests.connectors.bots import add, say
from tests.connectors.openapi.apis import approve, crm, crm_app, use
from tests.fleet.desks import ON_LOOPBACK, audited, edit, ok, refusal
from tests.support.accounts import served
from tests.support.servers import serve_asgi
from trunkline import Hub
from trunkline.cli.app import app as commands
from trunkline.cli.commands import agents, check  # noqa: F401 (importing them adds the commands)

TOOLS = ["getCustomer", "search", "addNote", "deleteCustomer", "setTags", "logIn", "sendForm", "sendMail"]
ODD = 'a&b=c #?+%41 é"\r\n--'


@pytest.fixture
async def api(ann):
    async with crm() as api:
        ok(await add(ann, api.url, tools=TOOLS, owners=["bob@a.example"]))
        yield api


def requests_shown(reply):
    return [source["payload"]["query"]["text"] for source in reply["sources"]]


@pytest.mark.parametrize("path", ["", "/", "/docs", "/docs#/default/search", "/redoc", "/openapi.json"])
async def test_it_is_found_at_any_of_its_urls_and_no_operation_is_chosen(ann, path):
    async with crm() as api:
        found = ok(await ann.post("/api/agents/preview", json={"url": api.url + path}))
        assert (found["kind"], found["dialect"], found["endpoint"]) == ("openapi", "OpenAPI 3.1", api.url)
        assert found["skills"] == [] and "upload (it uploads a file)" in found["warnings"][0]
        assert "no operation is chosen" in refusal(await add(ann, api.url + path), 400)
        assert api.seen == []


@pytest.mark.parametrize(
    ("method", "path", "reply"),
    [
        ("GET", "/", {"name": "CRM", "version": "1.0"}),
        ("GET", "/", {"name": "CRM", "description": "Customers.", "version": "1.0", "docs": "/docs"}),
        ("GET", "/models", [{"id": "roadster"}]),
        ("POST", "/responses", {}),
        ("POST", "/{collection}", {}),
    ],
)
async def test_its_own_routes_do_not_make_it_another_kind(ann, method, path, reply):
    app = crm_app([])
    app.add_api_route(path, lambda: reply, methods=[method])
    async with serve_asgi(app) as url:
        assert ok(await ann.post("/api/agents/preview", json={"url": url}))["kind"] == "openapi"


async def test_a_bare_card_still_counts_where_nothing_else_is_found(ann):
    app = FastAPI(openapi_url=None)
    app.add_api_route("/", lambda: {"name": "Desk", "description": "A sample agent."})
    async with serve_asgi(app) as url:
        assert ok(await add(ann, url))["kind"] == "a2a"


async def test_a_chat_server_that_is_a_fastapi_app_is_a_bot(ann):
    app = FastAPI()
    app.add_api_route("/v1/chat/completions", lambda: {"choices": []}, methods=["POST"])
    async with serve_asgi(app) as url:
        assert ok(await ann.post("/api/agents/preview", json={"url": url}))["kind"] == "openai"


async def test_a_mounted_app_is_found_by_the_link_in_its_page(ann):
    outer = FastAPI()
    outer.mount("/crm", crm_app(seen := [], openapi_url="/meta/schema"))
    async with serve_asgi(outer) as url:
        assert ok(await add(ann, f"{url}/crm/docs", tools=["getCustomer"]))["endpoint"] == f"{url}/crm"
        await use(ann, "crm", "getCustomer", id="7")
    assert seen == ["7"]


async def test_a_read_runs_at_once_and_its_request_is_the_data_source(api, bob):
    reply = await use(bob, "crm", "getCustomer", id=42)
    assert "Ada Sample" in reply["answer"] and requests_shown(reply) == ["GET /customers/42"]
    assert "no tool named" in (await use(bob, "crm", "getSalary", id="42"))["answer"]
    assert "No such customer" in (await use(bob, "crm", "getCustomer", id="0"))["answer"]
    assert api.seen == ["42", "0"]


async def test_values_stay_values(api, bob):
    await use(bob, "crm", "getCustomer", id="a&b=c #?+%41 é;x")
    given = {"q": ODD, "tag": ["a,b", ODD], "active": False, "x-region": "EU, west", "view": "wide"}
    await use(bob, "crm", "search", **given, order=None)
    assert api.seen == ["a&b=c #?+%41 é;x", given]


@pytest.mark.parametrize(
    "id", ["..", ".", "", "/", "../search", "%2e%2e", "..;x", "1/salary", "1/debug", "export"]
)
async def test_a_path_value_cannot_lead_to_another_operation(api, bob, id):
    assert "nothing was sent" in (await use(bob, "crm", "getCustomer", id=id))["answer"]
    assert api.seen == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "'q' is a required property"),
        ({"q": "a", "admin": True}, "does not take admin"),
        ({"q": "a", "order": "salary"}, "order: 'salary' is not one of"),
        ({"q": "a", "x-region": "EU\r\nX-Admin: 1"}, "one line of ASCII"),
    ],
)
async def test_the_model_is_told_what_is_wrong_with_its_arguments(api, bob, arguments, cause):
    assert cause in (await use(bob, "crm", "search", **arguments))["answer"]
    assert api.seen == []


NOTE = {"text": ODD, "replies": [{"text": "a", "replies": [{"text": "b"}]}]}


@pytest.mark.parametrize(
    ("tool", "arguments", "arrived"),
    [
        ("addNote", {"id": 7, "field_id": None, **NOTE}, (7, {"id": None, **NOTE})),
        ("addNote", {"id": "7", "body": {"text": "a"}}, (7, {"text": "a"})),
        ("deleteCustomer", {"id": 7}, ("deleted", 7)),
        ("setTags", {"body": ["a", "b"]}, ["a", "b"]),
        ("sendForm", {"subject": ODD, "to": ["a", "b"]}, (ODD, ["a", "b"])),
        ("sendMail", {"subject": ODD, "to": ["a", "b"]}, (ODD, ["a", "b"])),
    ],
)
async def test_a_write_waits_for_approval_and_is_sent_once(api, bob, tool, arguments, arrived):
    held = await use(bob, "crm", tool, **arguments)
    assert api.seen == [] and held["sources"] == []
    assert requests_shown(await approve(bob, held))
    await bob.post("/api/chat", json={"message": f"approve {held['pending'][0]['code']}"})
    assert api.seen == [arrived]


async def test_a_variable_for_a_whole_path_takes_slashes(api, ann):
    ok(await edit(ann, "crm", tools=["readFile"]))
    for path in ("a/b.txt", "a/../../search"):
        await use(ann, "crm", "readFile", file_path=path)
    assert api.seen == ["a/b.txt"]


async def test_a_password_is_sent_and_not_shown(api, bob):
    held = await use(bob, "crm", "logIn", user="ada", password="planted-password")
    done = await approve(bob, held)
    assert api.seen == ["planted-password"] and '"user":"ada"' in requests_shown(done)[0]
    assert "planted" not in json.dumps([held["pending"], done["sources"]])


async def test_a_file_goes_to_the_user(api, ann):
    ok(await edit(ann, "crm", tools=["exportCustomers"]))
    assert [file["name"] for file in (await use(ann, "crm", "exportCustomers"))["files"]] == [
        "exportCustomers.pdf"
    ]


async def test_a_marked_read_waits_and_only_an_admin_unmarks_it(api, ann, bob):
    assert "not under tools: getcustomer" in refusal(await edit(ann, "crm", approval=["getcustomer"]), 400)
    ok(await edit(bob, "crm", approval=["getCustomer"]))
    held = await use(bob, "crm", "getCustomer", id="7")
    assert "GET /customers/7" in held["pending"][0]["summary"] and api.seen == []
    assert "Ada Sample" in (await approve(bob, held))["answer"]
    assert "Only an admin" in refusal(await edit(bob, "crm", approval=None), 403)
    assert (await audited(ann))[-1]["details"]["approval"] == ["getCustomer"]
    ok(await edit(ann, "crm", approval=None))
    assert not (await use(bob, "crm", "getCustomer", id="7"))["pending"]


async def test_the_commands_list_choose_and_mark_operations(site, ann):
    async def run(*arguments):
        return (await asyncio.to_thread(CliRunner().invoke, commands, arguments)).stdout

    async with crm() as api:
        assert "getCustomer  GET /customers/{id}" in await run("check", api.url)
        choices = ("--set", "tools=getCustomer,search", "--set", "approval=search")
        said = await run("agents", "add", api.url, *choices, "--url", site.url, "--key", ann.key)
        assert "approval  search" in said
        assert (await say(ann, '@crm search {"q": "a"}'))["pending"]


async def test_the_operators_api_is_used_with_no_language_model():
    async with crm() as api:
        agent = {"url": api.url, "tools": ["getCustomer", "deleteCustomer"]}
        async with Hub({"routing": {"embeddings": "none"}}, agents=[agent]) as hub:
            assert "Ada Sample" in (await hub.ask("Look up customer 4711")).reply
    assert api.seen == ["4711"]


async def test_with_no_model_a_file_or_an_empty_response_is_worded_for_a_person():
    async with crm() as api, served(ON_LOOPBACK) as site:
        ann = await site.user("ann@a.example", role="admin")
        ok(await add(ann, api.url, tools=["exportCustomers", "deleteCustomer"]))
        exported = await say(ann, "@crm Export")
        deleted = await approve(ann, await say(ann, "@crm Delete customer 7"))
    assert (exported["answer"], len(exported["files"]), exported["outcome"]) == ("Done.", 1, "completed")
    assert deleted["reply"] == "Done."
