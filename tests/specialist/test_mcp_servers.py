"""The MCP client against servers on the JavaScript SDK, and against servers that stray from the protocol."""

import asyncio
import base64
import json
import sys
from contextlib import asynccontextmanager
from functools import partial

import pytest
from aiohttp import web

from tests.specialist.test_mcp_client import named, opened, run
from tests.support.node import NODE_FOLDER
from tests.support.servers import free_port, serve_routes, until
from trunkline.core.events import File

EVERYTHING = NODE_FOLDER / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
GOOD = {"name": "good", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
WRITE = {"name": "write", "inputSchema": {"type": "object"}}
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "scripted", "version": "1"},
}
BYTE_BY_BYTE = """
import json, sys, time
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = json.loads(sys.argv[1]).get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
        for character in json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}) + "\\n":
            print(character, end="", flush=True)
            time.sleep(0.001)
"""


@asynccontextmanager
async def counter(node, port, refusal, calls):
    script = NODE_FOLDER / "tools" / "counter.mjs"
    process = await asyncio.create_subprocess_exec(
        node, script, str(port), refusal, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await process.stdout.readline()
        yield
    finally:
        if process.returncode is None:
            process.kill()
        calls += (await process.communicate())[0].decode().split()


@asynccontextmanager
async def scripted(pages=None, reply=None):
    """Opens a server that gives these pages of tools, by cursor, and this reply to any call."""
    pages = pages or {None: {"tools": [GOOD, WRITE]}}

    async def answer(request):
        match message := await request.json():
            case {"method": "initialize"}:
                body = {"result": GREETING}
            case {"method": "tools/list"} if (at := message.get("params", {}).get("cursor")) in pages:
                body = {"result": pages[at]}
            case {"method": "tools/call"}:
                body = reply
            case {"id": _}:
                body = {"error": {"code": -32602, "message": "Unknown."}}
            case _:
                return web.Response(status=202)
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **body})

    async with serve_routes(web.post("/", answer)) as url, opened(url=url) as source:
        yield source


def text(said):
    return {"type": "text", "text": said}


@pytest.mark.parametrize("refusal", ["400", "404", "sdk"])
async def test_calls_go_on_at_once_after_a_restart_and_a_write_is_never_sent_twice(node, refusal):
    port, calls = free_port(), []
    async with opened(url=f"http://127.0.0.1:{port}/mcp") as source:
        async with counter(node, port, refusal, calls):
            await until(lambda: source.tools)
        async with counter(node, port, refusal, calls):
            reads = await asyncio.gather(*(run(source, "count") for _ in range(3)))
        async with counter(node, port, refusal, calls):
            written = await run(source, "add")
            crashed = await run(source, "crash")

    assert [result.value for result in (*reads, written)] == ["Ran count."] * 3 + ["Ran add."]
    assert "may or may not have been done" in crashed.notices[0].text
    assert calls == ["count"] * 3 + ["add", "crash"]


async def test_each_kind_of_content_from_the_reference_server_comes_through(node):
    files = []
    async with opened(command=node, args=[str(EVERYTHING), "stdio"]) as source:
        image = await run(source, "get-tiny-image", files.append)
        links = await run(source, "get-resource-links", count=2)
        blob = await run(source, "get-resource-reference", resourceType="Blob", resourceId=2)
        weather = await run(source, "get-structured-content", location="Chicago")
        refused = await run(source, "get-sum", a="one")

    assert [file.media_type for file in files] == ["image/png"] and "(image/png) was sent" in image.text
    assert "demo://resource/dynamic/text/2" in links.text and "plaintext resource" in links.text
    assert "Resource 2: This is a base64 blob" in blob.text
    assert weather.text.count("humidity") == 1 and "humidity" in weather.value
    assert refused.failed and "expected number" in refused.text


async def test_half_an_emoji_costs_no_tool_and_no_result(tmp_path):
    cut = "Whole \U0001f600, written \\ud83d, cut \ud83d"
    page = {"tools": [GOOD, WRITE | {"description": cut}]}
    result = {"content": [text(cut)]}
    (program := tmp_path / "server.py").write_text(BYTE_BY_BYTE)
    replies = json.dumps({"initialize": GREETING, "tools/list": page, "tools/call": result})
    over_stdio = partial(opened, command=sys.executable, args=[str(program), replies])

    for connect in (partial(scripted, {None: page}, {"result": result}), over_stdio):
        async with connect() as source:
            assert [tool.name for tool in source.tools] == ["good", "write"]
            assert (await run(source, "good")).value == cut.replace("\ud83d", "\ufffd")


async def test_an_odd_entry_costs_no_other_tool(caplog):
    unusable = [None, "tool", {}, {"name": 7}, {"name": ""}, {"name": "prose", "inputSchema": "a string"}]
    usable = {
        "no_schema": {},
        "null_schema": {"inputSchema": None, "description": None},
        "untyped": {"inputSchema": {"properties": {"a": True, "b": "string"}, "required": True}},
        "listed": {"inputSchema": {"type": ["object", "null"], "properties": [], "required": ["a", 1]}},
        "odd_output": {"outputSchema": {"type": "array"}, "icons": "none", "execution": 1, "_meta": []},
        "odd_hints": {"annotations": {"readOnlyHint": "perhaps"}, "description": {"en": "Hello"}},
    }
    entries = [*unusable, GOOD, *({"name": name, **rest} for name, rest in usable.items())]
    async with scripted({None: {"tools": entries}}, {"result": {"content": [text("Fine.")]}}) as source:
        said = {tool.name: (await run(source, tool.name)).value for tool in source.tools}

    assert said == dict.fromkeys(["good", *usable], "Fine.")
    assert named(source, "odd_hints").writes
    assert named(source, "untyped").parameters == {"type": "object", "properties": {"a": {}, "b": {}}}
    assert caplog.text.count("'prose'") == 1


async def test_a_name_that_is_listed_twice_is_read_only_only_if_both_say_so():
    twin = WRITE | {"name": "good"}
    entries = [GOOD, twin, WRITE, GOOD | {"name": "write"}]
    async with scripted({None: {"tools": entries}}) as source:
        assert [(tool.name, tool.writes) for tool in source.tools] == [("good", True), ("write", True)]


async def test_tools_that_are_named_in_another_script_can_be_told_apart():
    entries = [GOOD | {"name": name, "description": "Looks up."} for name in ("查询", "订单")]
    async with scripted({None: {"tools": entries}}) as source:
        first, second = source.tools

    assert first.name != second.name and "查询" in first.description and "订单" in second.description


@pytest.mark.parametrize("last_cursor", [None, "", "1", "refused"])
async def test_every_page_is_read_however_the_list_ends(last_cursor):
    cursors = [None, *map(str, range(1, 150)), last_cursor]
    pages = {
        cursors[at]: {"tools": [GOOD | {"name": f"tool{at}"}], "nextCursor": cursors[at + 1]}
        for at in range(150)
    }
    async with scripted(pages) as source:
        assert len(source.tools) == 150


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": [text("[1 row]")], "structuredContent": {"total": 41}}, ["[1 row]", '"total":41']),
        ({"content": [text('{"page": 1}')], "structuredContent": {"total": 41}}, ['"page"', '"total":41']),
        ({"content": [text("Found one.")], "structuredContent": {"result": [41]}}, ["Found one.", "41"]),
        ({"structuredContent": [41, 42]}, ["[41,42]"]),
        ({"content": [{"type": "chart", "series": [41]}, text("Sales")]}, ['"series":[41]', "Sales"]),
        ({"content": [{"type": "text", "text": {"total": 41}}, None]}, ['"total":41']),
        ({"content": [text("Urgent") | {"annotations": {"priority": 9}}]}, ["Urgent"]),
        ({"content": "Just a string"}, ["Just a string"]),
        ({"toolResult": {"total": 41}}, ['"total":41']),
        ({"content": [{"type": "resource", "resource": {"uri": "a://b", "text": "Hi"}}]}, ["a://b", "Hi"]),
        ({"content": [{"type": "resource", "resource": {"text": "Hi"}}]}, ["Hi"]),
        ({"content": [{"type": "resource_link", "uri": "a://b", "description": "Q3"}]}, ["a://b", "Q3"]),
        ({"content": [{"type": "image", "data": "A"}, text("Sales")]}, ["could not be read", "Sales"]),
    ],
)
async def test_all_that_a_result_holds_reaches_the_model(result, expected):
    async with scripted(reply={"result": result}) as source:
        read = await run(source, "good")

    assert not read.failed and [part for part in expected if part not in read.text] == []


async def test_audio_is_attached_and_the_bytes_of_an_unknown_block_are_left_out():
    encoded = base64.b64encode(b"sound" * 999).decode()
    blocks = [{"type": kind, "data": encoded, "mimeType": "audio/mpeg"} for kind in ("audio", "hologram")]
    files = []
    async with scripted(reply={"result": {"content": blocks}}) as source:
        read = await run(source, "good", files.append)

    assert files == [File("good-1.mp3", "audio/mpeg", b"sound" * 999)]
    assert "hologram" in read.text and len(read.text) < 500


async def test_the_words_of_an_error_reach_the_model():
    error = {"code": -32603, "message": "The ledger is locked.", "data": {"until": "noon"}}
    async with scripted(reply={"error": error}) as source:
        read, written = await run(source, "good"), await run(source, "write")

    for result in (read, written):
        assert result.failed and error["message"] in result.text
        assert json.dumps(error["data"], separators=(",", ":")) in result.text
    assert "may or may not have been done" in written.notices[0].text
