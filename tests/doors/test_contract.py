import ast
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

import trunkline
from tests.support.accounts import Site
from tests.support.hubs import FakeAgent
from tests.support.servers import serve_asgi
from tests.test_docs import ROOT, blocks, file_name

DOORS = Path(trunkline.__file__).parent / "doors"
EXTENDING = ROOT / "docs/extending.md"
CHAT_FILES = ["api/chat.py", "api/threads.py", "web/chat_routes.py", "web/answers.py"]
WORKINGS = {"services", "registry", "turns", "replica", "accounts"}


def workings_used(file):
    """Import contracts cannot see what a door reaches through the hub's attributes."""
    return [
        f"{file.name}:{node.lineno}"
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in WORKINGS and "hub" in ast.unparse(node.value)
    ]


@pytest.mark.parametrize("pattern", ["openai/*.py", "a2a/*.py", "mcp/*.py", "agui/*.py", *CHAT_FILES])
def test_a_door_uses_only_the_public_side_of_the_hub(pattern):
    files = list(DOORS.glob(pattern))

    assert files
    assert [place for file in files for place in workings_used(file)] == []


async def test_the_door_in_the_docs_keeps_a_thread_for_each_ticket_and_user():
    example = {}
    exec(next(block for block in blocks(EXTENDING, "python") if file_name(block) == "tickets.py"), example)
    hub = trunkline.Hub({"routing": {"embeddings": "none"}}, agents=[FakeAgent("orders")])
    app = trunkline.create_app(hub)
    app.include_router(example["router"])

    async with serve_asgi(app) as url, AsyncExitStack() as stack:
        site = Site(hub, url, stack)
        ann = await site.user("ann@example.com")
        ben = await site.user("ben@example.com")

        async def comment(client, ticket):
            return await client.post(f"/tickets/{ticket}/comments", json={"text": "@orders Hello"})

        async def threads_of(client):
            return [thread["thread_id"] for thread in (await client.get("/api/threads")).json()]

        assert (await comment(site.client(), 7)).status_code == 401
        for client in (ann, ann, ben):
            assert (await comment(client, 7)).json() == {"comment": "All is well at orders."}
        (thread_id,) = await threads_of(ann)
        assert len((await ann.get(f"/api/threads/{thread_id}")).json()["messages"]) == 4
        assert await threads_of(ben) not in ([], [thread_id])

        await ann.delete(f"/api/threads/{thread_id}")
        assert (await comment(ann, 7)).is_success
        assert (await comment(ann, 8)).is_success
        assert len(await threads_of(ann)) == 2
